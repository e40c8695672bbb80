"""The main reports in Chromium, on a laptop's screen and on paper."""

import re

import numpy as np
import pandas as pd
import pytest
from benchmark_samples import write_experiment as write_benchmark_trials
from browsers import find_chromium, launch_browser
from designs import write_experiment
from samples import write_gratings
lazy from playwright.sync_api import sync_playwright

import glancelab as gl

# A4 is 210 mm wide, and the page's margins are 15 mm.
WIDTHS = {"screen": 1280, "print": int(180 / 25.4 * 96)}
LONG_NAME = "resnet50-trained-on-SIN-and-IN-then-finetuned-on-IN"
INSPECT_PAGE = """() => {
  const select = (selector) => [...document.querySelectorAll(selector)];
  const right = document.body.getBoundingClientRect().right + 1;
  return {
    overflowing: select("body *")
      .filter((element) => element.getBoundingClientRect().right > right)
      .map((element) => element.textContent.slice(0, 80)),
    hiddenRowCount: select("tr").filter((row) => !row.checkVisibility()).length,
    headings: select("h2, th").map((element) => element.textContent),
    text: document.body.textContent,
    answer: document.querySelector("h1 + p").textContent,
    hasLeadingFigure: document.querySelector("h2, figure").tagName === "FIGURE",
  };
}"""


def write_comparison(directory, report):
    rng = np.random.default_rng(0)
    observers = {
        "p1": "person",
        "p2": "person",
        "p3": "person",
        LONG_NAME: "model",
        "W" * 30: "model",
    }
    stimuli = pd.DataFrame({"stimulus": range(60), "duration_ms": np.repeat([33, 500], 30)})
    trials = [
        stimuli.assign(observer=name, observer_kind=kind, correct=rng.random(60) < 0.7)
        for name, kind in observers.items()
    ]
    gl.compare(trials, draws=100, report=report)


def write_gist_analysis(directory, report):
    experiment = write_experiment(directory, "gist", write_gratings(directory / "images", 24))
    gl.analyze(gl.run(experiment, observer="simulated", settings={"people": 4}), report=report)


def write_dual_task_analysis(directory, report):
    experiment = write_experiment(directory, "dual-task", write_gratings(directory / "images", 24))
    trials = gl.run(experiment, observer="simulated", settings={"people": 2})
    gl.analyze(trials, by="attention", report=report)


def write_evaluation(directory, report):
    gl.evaluate(write_gratings(directory / "images", 8), "spectrum", train=2, report=report)


def write_benchmark(directory, report):
    write_benchmark_trials(directory / "images", 9).to_csv(directory / "people.csv", index=False)
    inputs = {"trials": directory / "people.csv", "stimuli": directory / "images"}
    gl.benchmark({LONG_NAME: "spectrum"}, **inputs, draws=100, report=report)


def write_plan(directory, report):
    images = write_gratings(directory / "images", 24)
    gl.plan(write_experiment(directory, "masked-choice", images), report=report)


@pytest.fixture(scope="module")
def page():
    if not find_chromium():
        pytest.skip("needs chromium on PATH, or GLANCELAB_CHROMIUM")
    with sync_playwright() as playwright:
        yield launch_browser(playwright).new_page()


@pytest.mark.parametrize(
    "write_report",
    [
        write_comparison,
        write_evaluation,
        *(
            pytest.param(function, marks=pytest.mark.slow)
            for function in (
                write_gist_analysis,
                write_dual_task_analysis,
                write_benchmark,
                write_plan,
            )
        ),
    ],
)
def test_a_report_leads_with_its_answer_and_fits_screen_and_paper(page, tmp_path, write_report):
    report = tmp_path / "report.html"
    write_report(tmp_path, report)
    page.goto(report.as_uri())
    for media, width in WIDTHS.items():
        page.emulate_media(media=media)
        page.set_viewport_size({"width": width, "height": 800})
        contents = page.evaluate(INSPECT_PAGE)
        assert contents["overflowing"] == [], media
    assert contents["hiddenRowCount"] == 0
    assert "`" not in contents["text"]
    assert [heading for heading in contents["headings"] if "_" in heading] == []
    assert re.search(r"\d\.\d", contents["answer"])
    assert contents["hasLeadingFigure"]
