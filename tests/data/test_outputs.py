"""An output replaces only an earlier output of its own kind."""

import json
import os
import shutil

import numpy as np
import pandas as pd
import pytest
from command_line import run_command
from samples import write_gratings

import glancelab as gl
from glancelab.data import output_kinds
from glancelab.data.outputs import atomic_write, check_outputs
from glancelab.models.spectrum import SpectrumModel

# Each command line, with the kind of its output. OUT stands for the output path.
COMMANDS = {
    "analyze": ("report", "analyze person.csv --report OUT"),
    "compare": ("report", "compare person.csv run --draws 100 --report OUT"),
    "evaluate report": ("report", "evaluate images --model spectrum --repeats 1 --report OUT"),
    "evaluate trials": ("evaluation", "evaluate images --model spectrum --repeats 1 --trials OUT"),
    "learn": ("model", "learn images --model spectrum -o OUT"),
    "features": ("features", "features images --model spectrum -o OUT"),
    "run": ("run", "run study.toml --observer spectrum -o OUT"),
    "detect coco": ("detections", "detect model images/level/0.png --top 1 --coco OUT"),
    "detect report": ("report", "detect model images/level/0.png --top 1 --report OUT"),
    "index": (None, "index images -o OUT"),
    "new": (None, "new masked-choice --images images -o OUT"),
    "plan": (None, "plan study.toml --report OUT"),
    "parse": (None, "parse images/level/0.png --report OUT"),
    "reproduce": (None, "reproduce spatial-relations --quick --report OUT"),
}
USER_FILES = [
    "person.csv",
    "resaved.csv",
    "study.toml",
    "photograph.png",
    "page.html",
    "arrays.npz",
    "boxes.json",
    "study.lab.sqlite",
]
EARLIER_OUTPUTS = ["report", "evaluation", "model", "features", "run", "detections"]


@pytest.fixture(scope="module")
def workspace(tmp_path_factory, request):
    """Return a directory with users' files, and one earlier output of each kind."""
    directory = tmp_path_factory.mktemp("outputs")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(directory)
        patch.setenv("GLANCELAB_CACHE", str(directory / "cache"))
        write_gratings(directory / "images", 8)
        gl.new_experiment("masked-choice", "study.toml", images="images")
        trials = gl.run("study.toml", "simulated", settings={"people": 3})
        trials.to_csv("resaved.csv", index=False, lineterminator="\n")
        people = trials.assign(observer_kind="person")
        people.to_csv("person.csv", index=False, lineterminator="\r\n")
        shutil.copy("images/level/0.png", "photograph.png")
        (directory / "page.html").write_text("<p>Made with glancelab 0.1.0, then edited.</p>")
        np.savez("arrays.npz", features=np.zeros(3))
        box = {"image_id": 1, "category_id": 1, "bbox": [0, 0, 1, 1], "score": 1}
        (directory / "boxes.json").write_text(json.dumps([box]))
        gl.learn("images", "model", "spectrum")
        gl.extract_features("images", "model", output="features")
        gl.run("study.toml", "spectrum", "run")
        gl.evaluate("images", "spectrum", repeats=1, report="report", trials="evaluation")
        gl.detect("model", "images/level/0.png", top=1, coco="detections")
    shutil.copy(request.path.parents[1] / "stored/lab/abx.lab.sqlite", directory / "other.sqlite")
    return directory


def run_with_output(command_line, output):
    return run_command(*(output if word == "OUT" else word for word in command_line.split()))


@pytest.mark.parametrize("command", COMMANDS)
def test_a_file_of_another_kind_is_refused_before_the_work(command, workspace, monkeypatch):
    monkeypatch.chdir(workspace)
    monkeypatch.setattr(SpectrumModel, "fit_features", None)
    kind, command_line = COMMANDS[command]
    is_report = "--report" in command_line
    for name in USER_FILES + EARLIER_OUTPUTS:
        if name == kind or (is_report and name == "report"):
            continue
        target = shutil.copy(name.replace("study.lab", "other"), f"copy-{name}")
        contents = (workspace / target).read_bytes()
        result = run_with_output(command_line, target)
        assert result.exit_code == 2, name
        assert target in result.stderr.splitlines()[-1]
        assert (workspace / target).read_bytes() == contents


@pytest.mark.parametrize("command", [name for name, (kind, _) in COMMANDS.items() if kind])
def test_an_earlier_output_is_replaced(command, workspace, tmp_path, monkeypatch):
    monkeypatch.chdir(workspace)
    kind, command_line = COMMANDS[command]
    target = shutil.copy(kind, tmp_path / "output")
    os.utime(target, (0, 0))
    result = run_with_output(command_line, target)
    assert result.exit_code == 0, result.stderr
    assert target.stat().st_mtime > 0


def test_drawings_replace_drawings_and_not_a_users_image(workspace, tmp_path):
    model, image = workspace / "model", workspace / "photograph.png"
    for _ in range(2):
        gl.detect(model, image, top=1, draw=tmp_path)
        gl.recognize(model, image, explain=tmp_path)
    for name in ("boxes", "evidence"):
        shutil.copy(image, tmp_path / f"photograph.{name}.png")
    with pytest.raises(gl.GlancelabError, match=r"photograph\.boxes\.png: it exists"):
        gl.detect(model, image, top=1, draw=tmp_path)
    with pytest.raises(gl.GlancelabError, match=r"photograph\.evidence\.png: it exists"):
        gl.recognize(model, image, explain=tmp_path)
    assert {path.read_bytes() for path in tmp_path.iterdir()} == {image.read_bytes()}


@pytest.mark.parametrize("name", ["report.html", "fisher.csv", "images/cat/cat-1.png"])
def test_the_demo_keeps_a_users_file(name, workspace, tmp_path):
    (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(workspace / "photograph.png", tmp_path / name)
    with pytest.raises(gl.GlancelabError, match="it exists and is not"):
        gl.demo(tmp_path)
    assert [path for path in tmp_path.rglob("*") if path.is_file()] == [tmp_path / name]


def test_save_keeps_a_users_file(workspace, tmp_path):
    target = shutil.copy(workspace / "person.csv", tmp_path / "p1.csv")
    with pytest.raises(gl.GlancelabError, match="not a glancelab model file"):
        gl.load(workspace / "model").save(target)
    assert pd.read_csv(target)["observer_kind"].eq("person").all()


def test_a_file_that_appears_during_the_work_is_kept(tmp_path):
    target = tmp_path / "output"
    with pytest.raises(gl.GlancelabError), atomic_write(target, output_kinds.REPORT):
        target.write_text("new data")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["new data"]


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_special_file_is_refused(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(gl.GlancelabError, match="regular"), atomic_write(tmp_path / "pipe"):
        pass


def test_an_interrupted_write_leaves_the_earlier_output_and_nothing_else(workspace, tmp_path):
    target = shutil.copy(workspace / "report", tmp_path / "report")
    with pytest.raises(KeyboardInterrupt), atomic_write(target, output_kinds.REPORT) as file:
        file.write(b"half")
        raise KeyboardInterrupt
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [
        (workspace / "report").read_bytes()
    ]


def test_an_output_never_replaces_an_input_of_its_own_kind(workspace):
    with pytest.raises(gl.GlancelabError, match="also uses it"):
        check_outputs((workspace / "run", output_kinds.RUN_TRIALS), inputs=[workspace / "run"])
