"""Every command and model on the smallest input, a typical one and ten times that.

Each cell is a new process, so it includes start-up. The Python column is a call at the middle size,
in a process that has made it before.
"""

import contextlib
import shutil
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image
from skimage import data

import glancelab as gl
from benchmarks.harness import (
    DATA_DIRECTORY,
    format_duration,
    load_scenes,
    measure_command,
    time_call,
)
from glancelab.models.registry import MODELS

SIZES = (1, 50, 500)


def benchmark_command(name, make_arguments, call, sizes=SIZES):
    """Print one row. For a size, `make_arguments` gives the command, and `call` runs Python."""
    call(sizes[0], Path("warm"))
    python_seconds, _ = time_call(lambda: call(sizes[1], Path("python")))
    runs = [measure_command(*make_arguments(size).split()) for size in sizes]
    cells = [name, ", ".join(f"{n:,}" for n in sizes), *(format_duration(s) for s, _ in runs)]
    print(
        "|",
        " | ".join([*cells, format_duration(python_seconds), f"{runs[-1][1]:,.0f} MB"]),
        "|",
        flush=True,
    )
    for path in [Path("warm"), Path("python"), *Path().glob("out*")]:
        if path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink(missing_ok=True)


def copy_into_classes(files, directory):
    for number, file in enumerate(map(Path, files)):
        target = Path(directory, f"class-{number % 2}")
        target.mkdir(parents=True, exist_ok=True)
        shutil.copy(file, target / f"{number}{file.suffix}")


def write_inputs():
    photographs = [record.name for record in load_scenes().images]
    silhouette_files = sorted(
        f for f in (DATA_DIRECTORY / "silhouettes").rglob("*") if f.suffix in (".png", ".gif")
    )
    rng = np.random.default_rng(0)
    for n in (*SIZES, 8):
        copy_into_classes(photographs[:: len(photographs) // n][:n], f"scenes{n}")
        copy_into_classes(silhouette_files[:n], f"shapes{n}")
    for n in (3, 200, 2000):
        landmarks = pd.DataFrame(rng.normal(0, 0.1, (16 * n, 2)), columns=["x", "y"])
        landmarks += np.tile(rng.normal(size=(16, 2)), (n, 1))
        landmarks.assign(specimen=np.arange(16 * n) // 16).to_csv(f"landmarks{n}.csv", index=False)
    for n in (1, 60, 600):
        x, y = np.repeat(rng.normal(0, 5, (2, 4 * n)), 250, 1) + rng.normal(0, 0.01, (2, 1000 * n))
        samples = {"time_ms": np.arange(1000 * n), "x_deg": x, "y_deg": y}
        pd.DataFrame(samples).to_csv(f"gaze{n}.csv", index=False)
    Image.fromarray(data.astronaut()).resize((4000, 3000)).save("large.jpg")
    for n in (1, 5, 50):
        copy_into_classes(["large.jpg"] * n, f"large{n}")


def benchmark_models():
    gl.make_stimuli("dots", "dots", count=4)
    for name in MODELS:
        gl.learn("dots" if name == "configural" else "scenes8", "m.glance", name)
        benchmark_command(
            f"`recognize`, `{name}`",
            lambda n: f"recognize m.glance scenes{n}",
            lambda n, _: gl.recognize("m.glance", f"scenes{n}"),
            (1, 8, 50) if name == "deep" else SIZES,
        )


def benchmark_image_commands():
    gl.learn("scenes50", "m.glance")
    gl.index("scenes50", "scenes.index")
    gl.learn(DATA_DIRECTORY / "uiuc-cars" / "train", "cars.glance", "detector", shots=50)
    training_sizes = (8, 50, 500)
    benchmark_command(
        "`learn`",
        lambda n: f"learn scenes{n} -o out",
        lambda n, output: gl.learn(f"scenes{n}", output),
        training_sizes,
    )
    benchmark_command(
        "`evaluate`",
        lambda n: f"evaluate scenes{n} --repeats 1",
        lambda n, _: gl.evaluate(f"scenes{n}", repeats=1),
        training_sizes,
    )
    benchmark_command(
        "`features`",
        lambda n: f"features scenes{n} --model m.glance -o out.npz",
        lambda n, _: gl.extract_features(f"scenes{n}", "m.glance"),
    )
    benchmark_command(
        "`recognize`, 12 megapixels in colour",
        lambda n: f"recognize m.glance large{n}",
        lambda n, _: gl.recognize("m.glance", f"large{n}"),
        (1, 5, 50),
    )
    benchmark_command(
        "`detect`",
        lambda n: f"detect cars.glance scenes{n}",
        lambda n, _: gl.detect("cars.glance", f"scenes{n}"),
    )
    benchmark_command(
        "`index`",
        lambda n: f"index scenes{n} -o out{n}",
        lambda n, output: gl.index(f"scenes{n}", output),
    )
    benchmark_command(
        "`search`",
        lambda n: f"search scenes.index scenes{n} --json",
        lambda n, _: gl.search("scenes.index", f"scenes{n}"),
    )
    benchmark_command(
        "`parse`, by longer side",
        lambda n: f"parse large.jpg --side {n} --json",
        lambda n, _: gl.parse("large.jpg", side=n),
        (64, 320, 1012),
    )
    benchmark_command(
        "`stimuli dots`, a class",
        lambda n: f"stimuli dots -o out{n} --count {n}",
        lambda n, output: gl.make_stimuli("dots", output, count=n),
    )


def benchmark_shape_commands():
    mask = next(Path("shapes1").rglob("*.*"))
    benchmark_command(
        "`parts`", lambda n: f"parts shapes{n} --json", lambda n, _: gl.parts(f"shapes{n}")
    )
    benchmark_command(
        "`fixations`",
        lambda n: f"fixations {mask} --count {n} --json",
        lambda n, _: gl.fixations(mask, count=n),
        (1, 8, 80),
    )
    benchmark_command(
        "`gaze`, seconds at 1 kHz",
        lambda n: f"gaze gaze{n}.csv --json",
        lambda n, _: gl.gaze(f"gaze{n}.csv"),
        (1, 60, 600),
    )
    benchmark_command(
        "`shapes`",
        lambda n: f"shapes landmarks{n}.csv --json",
        lambda n, _: gl.shapes(f"landmarks{n}.csv"),
        (3, 200, 2000),
    )


def benchmark_experiment_commands():
    participant_counts = (2, 20, 200)
    benchmark_command(
        "`new`",
        lambda n: f"new masked-choice --images scenes{n} -o out{n}.toml",
        lambda n, output: gl.new_experiment(
            "masked-choice", f"out-{output}.toml", images=f"scenes{n}"
        ),
        (8, 50, 500),
    )
    gl.new_experiment("masked-choice", "a.toml", images="scenes50")
    gl.run("a.toml", "spectrum").to_csv("model.csv", index=False)
    for n in participant_counts:
        gl.run("a.toml", "simulated", settings={"people": n}).to_csv(f"{n}.csv", index=False)
    benchmark_command(
        "`run`, simulated people",
        lambda n: f"run a.toml --observer simulated --set people={n} -o out.csv",
        lambda n, _: gl.run("a.toml", "simulated", settings={"people": n}),
        participant_counts,
    )
    benchmark_command(
        "`analyze`, people",
        lambda n: f"analyze {n}.csv --report out.html",
        lambda n, _: gl.analyze(f"{n}.csv", report="out.html"),
        participant_counts,
    )
    benchmark_command(
        "`compare`, people",
        lambda n: f"compare {n}.csv model.csv --report out.html",
        lambda n, _: gl.compare([f"{n}.csv", "model.csv"], report="out.html"),
        participant_counts,
    )


def benchmark_observer_commands():
    """Time `spectrum` on the trials that dynamic observers gave for 50 photographs."""
    participant_counts = (4, 20, 200)
    gl.new_experiment("masked-choice", "b.toml", images="scenes50", settings={"images_a_class": 21})

    def simulate_people(count):
        return gl.run("b.toml", "spectrum", dynamic=True, settings={"people": count})

    columns = ["observer", "phase", "truth", "response", "correct", "rt", "duration_ms"]
    for n in participant_counts:
        trials = simulate_people(n)
        table = trials[columns].assign(stimulus=trials["source_image"], observer_kind="simulated")
        table.to_csv(f"timed{n}.csv", index=False)
    benchmark_command(
        "`run --dynamic`, people",
        lambda n: f"run b.toml --observer spectrum --dynamic --set people={n} -o out.csv",
        lambda n, _: simulate_people(n),
        participant_counts,
    )
    benchmark_command(
        "`run` on recorded trials, people",
        lambda n: f"run timed{n}.csv --stimuli scenes50 --observer spectrum -o out.csv",
        lambda n, _: gl.run(f"timed{n}.csv", "spectrum", stimuli="scenes50"),
        participant_counts,
    )
    benchmark_command(
        "`benchmark`, people",
        lambda n: f"benchmark --model spectrum --trials timed{n}.csv --stimuli scenes50",
        lambda n, _: gl.benchmark("spectrum", trials=f"timed{n}.csv", stimuli="scenes50"),
        participant_counts,
    )
    benchmark_command(
        "`fit-observer`, people",
        lambda n: f"fit-observer timed{n}.csv --stimuli scenes50 --model spectrum -o out.glance",
        lambda n, _: gl.fit_observer(f"timed{n}.csv", "scenes50", "spectrum"),
        participant_counts,
    )


def main():
    with (
        tempfile.TemporaryDirectory() as temporary_directory,
        contextlib.chdir(temporary_directory),
    ):
        write_inputs()
        for benchmark in (
            benchmark_models,
            benchmark_image_commands,
            benchmark_shape_commands,
            benchmark_experiment_commands,
            benchmark_observer_commands,
        ):
            benchmark()
