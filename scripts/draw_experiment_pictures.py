"""Draw the manual's pictures of experiments and analyses.

    PYTHONPATH=tests python -m scripts.draw_experiment_pictures [NAME...]

Without a name, all are drawn. Each picture shows the worked example of its page, and the example's
result is printed. Plots of published data need the directory `people` in `GLANCELAB_DATA` and the
extra `deep`, and show no stimulus. Screenshots need Chromium.
"""

import argparse
import io
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import chdir, contextmanager
from pathlib import Path

import browsers
import numpy as np
from matplotlib.figure import Figure
from participants import Participant
from PIL import Image
from playwright.sync_api import Browser, sync_playwright
from samples import DATA

import glancelab as gl
from glancelab.studies.built_in_images import write_demo_images
from scripts.draw_manual_pictures import make_panels, save_picture

PEOPLE_DIRECTORY = DATA.resolve() / "people"
NETWORKS = ["microsoft/resnet-50", "facebook/dinov2-small"]
PUBLIC_DOMAIN_CLASSES = ["brick", "cat", "coffee", "grass", "gravel"]
WINDOW = {"viewport": {"width": 820, "height": 600}}
NOISY_CONDITION = '\n[[conditions]]\nname = "noisy"\nnoise = 0.2\n'
FACTORIAL_CONDITIONS = """
[[conditions]]
name = "noisy"
noise = [0.05, 0.1, 0.2, 0.4, 0.8]
upside_down = [false, true]

[[conditions]]
name = "blurred"
low_pass = [2, 4, 8, 16, 32]
"""


def write_tile_experiment(conditions: str = "", settings: Mapping | None = None) -> Path:
    """Write a `masked-choice` experiment on the demo's tiles, and append `conditions` to it."""
    path = Path("glance.toml")
    images = write_demo_images(Path("images"))
    gl.new_experiment("masked-choice", path, images=images, settings=settings)
    path.write_text(path.read_text("utf-8") + conditions, "utf-8")
    return path


def print_and_get_figure(result, name: str) -> Figure:
    print(result)
    return result.figures[name]


def draw_benchmark():
    data_sets = ["edges", "silhouettes"]
    result = gl.benchmark(NETWORKS, data_sets, data=PEOPLE_DIRECTORY)
    print(result)
    panels = np.reshape(make_panels(2, 9.5, 3.8, row_count=2), (2, 2))
    for row, name in zip(panels, data_sets, strict=True):
        gl.plots.plot_benchmark_scores(result, name, ax=row)
        row[0].set_title(name.capitalize(), loc="left")
        row[0].set_xlim(-0.02, 0.52)
    return panels[0, 0].figure


def draw_benchmark_depth():
    result = gl.benchmark(NETWORKS, "edges", layers="all", data=PEOPLE_DIRECTORY)
    return print_and_get_figure(result, "edges_depth")


def draw_recorded_trials():
    directory = PEOPLE_DIRECTORY / "geirhos2019"
    people = directory / "raw-data" / "edge-experiment"
    stimuli = directory / "stimuli" / "edges"
    answers = gl.run(people, NETWORKS[0], stimuli=stimuli, settings={"framing": "none"})
    return print_and_get_figure(gl.compare([people, answers]), "error consistency")


def draw_dual_task():
    findings = gl.reproduce("dual-task", data=PEOPLE_DIRECTORY / "matthews2018")
    return print_and_get_figure(findings, next(iter(findings.figures)))


def draw_rehearsal():
    path = write_tile_experiment(NOISY_CONDITION)
    trials = gl.run(path, "simulated", settings={"people": 12, "costs.noisy": 2})
    return print_and_get_figure(gl.analyze(trials, by="condition"), "accuracy by condition")


def draw_power():
    path = write_tile_experiment(NOISY_CONDITION)
    result = gl.plan(path, by="condition", settings={"costs.noisy": 1.5})
    return print_and_get_figure(result, "power")


def draw_level_curves():
    path = write_tile_experiment(
        FACTORIAL_CONDITIONS, {"durations_ms": [100], "images_a_class": 10}
    )
    simulated = gl.run(path, "simulated", settings={"costs.upside_down": 1.5})
    result = gl.compare([simulated, gl.run(path, "spectrum")], draws=200)
    return print_and_get_figure(result, "pooled thresholds")


def draw_dynamic_observers():
    path = write_tile_experiment()
    trials = gl.run(path, "spectrum", dynamic=True, settings={"people": 12})
    result = gl.analyze(trials, by="duration_ms")
    print(result)
    panels = make_panels(2, 9, 3.4)
    result.figures.plot("accuracy by condition", ax=panels[0])
    panels[0].get_legend().set_loc("lower right")
    result.figures.plot("response time", ax=panels[1])
    return panels[0].figure


def draw_comparison():
    path = write_tile_experiment()
    people = gl.run(path, "simulated", settings={"people": 12})
    static = gl.run(path, "spectrum")
    dynamic = gl.run(path, "spectrum", dynamic=True, settings={"people": 40})
    result = gl.compare([people, static, dynamic])
    return print_and_get_figure(result, "accuracy by condition")


@contextmanager
def open_browser() -> Iterator[Browser]:
    with sync_playwright() as playwright, browsers.launch_browser(playwright) as browser:
        yield browser


def capture_screen(browser: Browser, paradigm: str, state: str, settings: Mapping, skip_count=0):
    """Return a screenshot of the player in `state`, after passing that state `skip_count` times."""
    path = Path(f"{paradigm}.toml")
    gl.new_experiment(paradigm, path, images=settings.get("images"), settings=settings)
    with gl.serve(path, port=0) as server:
        page = browsers.open_page(browser, server.url, **WINDOW)
        occurrences = iter(range(skip_count + 1))
        browsers.play_session(
            page, until=lambda current: current == state and next(occurrences) == skip_count
        )
        screenshot = Image.open(io.BytesIO(page.screenshot()))
        page.context.close()
    return screenshot


def arrange_screens(screens: Mapping[str, Image.Image]) -> Figure:
    row_count = len(screens) // 2
    panels = make_panels(2, 10, 3.9 * row_count, row_count)
    for panel, (title, screen) in zip(panels, screens.items(), strict=True):
        panel.imshow(screen)
        panel.set(title=title, xticks=[], yticks=[])
    return panels[0].figure


def draw_player():
    with open_browser() as browser:
        screens = {
            "category-learning": capture_screen(browser, "category-learning", "choice", {}),
            "part-cuts": capture_screen(browser, "part-cuts", "cuts", {}),
        }
    return arrange_screens(screens)


def draw_paradigms():
    images = {"images": str(write_demo_images(Path("images"))), "classes": PUBLIC_DOMAIN_CLASSES}
    designs = {
        "same-different": {"presentation": "simultaneous"},
        "visual-search": {"targets": "cat", "set_sizes": 8},
        "odd-one-out": {},
        "rating": {},
    }
    with open_browser() as browser:
        screens = {
            name: capture_screen(browser, name, "choice", settings | images)
            for name, settings in designs.items()
        }
    return arrange_screens(screens)


def draw_languages():
    with open_browser() as browser:
        screens = {
            'language = "de"': capture_screen(
                browser, "dual-task", "page", {"text.language": "de"}, skip_count=1
            ),
            'language = "fr"': capture_screen(
                browser, "part-cuts", "cuts", {"text.language": "fr"}
            ),
        }
    return arrange_screens(screens)


def draw_researcher_page():
    path = write_tile_experiment(settings={"images_a_class": 3, "display.pixels": 96})
    with gl.serve(path, port=0) as server, open_browser() as browser:
        for step_count in (1000, 1000, 20):
            Participant(server).answer_steps(step_count).close_tab()
        viewport = {"width": 1200, "height": 570}
        page = browsers.open_page(browser, server.researcher_url, None, viewport=viewport)
        page.wait_for_selector("tbody tr")
        screenshot = Image.open(io.BytesIO(page.screenshot()))
    (panel,) = make_panels(1, 10, 4.8)
    panel.imshow(screenshot)
    panel.set(xticks=[], yticks=[])
    return panel.figure


PICTURES = {
    "benchmark": draw_benchmark,
    "benchmark-depth": draw_benchmark_depth,
    "recorded-trials": draw_recorded_trials,
    "dual-task": draw_dual_task,
    "rehearsal": draw_rehearsal,
    "power": draw_power,
    "level-curves": draw_level_curves,
    "dynamic-observers": draw_dynamic_observers,
    "comparison": draw_comparison,
    "player": draw_player,
    "paradigms": draw_paradigms,
    "languages": draw_languages,
    "researcher-page": draw_researcher_page,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", choices=list(PICTURES))
    for name in parser.parse_args().names or PICTURES:
        with tempfile.TemporaryDirectory() as directory, chdir(directory):
            print(save_picture(PICTURES[name](), name))


if __name__ == "__main__":
    main()
