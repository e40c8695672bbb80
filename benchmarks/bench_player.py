"""Brief exposures in real Chromium on its own clock, against jsPsych's image plugin."""

import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from playwright.sync_api import sync_playwright

import glancelab as gl
from benchmarks.harness import locate_image_set
from glancelab.experiments.trials import count_frames
from tests.browsers import launch_browser, open_page, play_session

DURATIONS_MS = (17, 33, 50, 67)
EXPOSURE_COUNT = 500
# Counts the animation frames in which each of the plugin's images is in the page and visible.
JSPSYCH_SCRIPT = """async ([durations, count, image]) => {
  const frameCounts = Array(count).fill(0);
  const jsPsych = initJsPsych();
  let trialIndex = 0;
  const countFrame = () => {
    const stimulus = document.querySelector("#jspsych-image-keyboard-response-stimulus");
    if (stimulus && stimulus.style.visibility !== "hidden") frameCounts[trialIndex]++;
    requestAnimationFrame(countFrame);
  };
  countFrame();
  await jsPsych.pluginAPI.preloadImages([image]);
  await jsPsych.run(frameCounts.map((_, i) => ({
    type: jsPsychImageKeyboardResponse, stimulus: image, choices: "NO_KEYS", post_trial_gap: 100,
    stimulus_duration: durations[i % durations.length], trial_duration: 150,
    on_start: () => (trialIndex = i),
  })));
  return frameCounts;
}"""


def measure_player(browser, directory):
    settings = {
        "durations_ms": DURATIONS_MS,
        "images_a_class": 39,
        "cross_ms": 100,
        "mask_ms": 50,
        "blocks.practice": 0,
        "blocks.size": 1000,
    }
    experiment = directory / "brief.toml"
    images = locate_image_set("scenes13", "scenes15")
    gl.new_experiment("masked-choice", experiment, images=images, settings=settings)
    with gl.serve(experiment, port=0) as server:
        page = open_page(browser, server.url, refresh_hz=None)
        play_session(page)
        page.context.close()
    trials = gl.read_trials(experiment)[:EXPOSURE_COUNT]
    exact_count = (trials["achieved_frames"] == trials["planned_frames"]).sum()
    print(
        f"| glancelab | {exact_count} of {len(trials)} | {trials['refresh_hz'].median():.0f} Hz |"
    )
    return trials["refresh_hz"].median(), trials["source_file"][0]


def measure_jspsych(browser, directory, refresh_hz, image):
    packages = ["jspsych", "@jspsych/plugin-image-keyboard-response"]
    command = [shutil.which("npm"), "install", "--ignore-scripts", "--prefix", directory, *packages]
    subprocess.run(command, check=True, capture_output=True)
    scripts = (
        f'<script src="node_modules/{package}/dist/index.browser.js"></script>'
        for package in packages
    )
    (directory / "index.html").write_text("".join(scripts) + "<body></body>")
    page = open_page(browser, (directory / "index.html").as_uri(), refresh_hz=None)
    frame_counts = page.evaluate(
        JSPSYCH_SCRIPT, [DURATIONS_MS, EXPOSURE_COUNT, Path(image).resolve().as_uri()]
    )
    frame_errors = frame_counts - np.resize(
        [count_frames(ms, refresh_hz) for ms in DURATIONS_MS], EXPOSURE_COUNT
    )
    print(
        f"| jsPsych | {np.sum(frame_errors == 0)} of {EXPOSURE_COUNT} | "
        f"{np.sum(frame_errors > 0)} too long |"
    )


def main():
    with tempfile.TemporaryDirectory() as temporary_directory, sync_playwright() as playwright:
        browser = launch_browser(playwright)
        refresh_hz, image_path = measure_player(browser, Path(temporary_directory))
        measure_jspsych(browser, Path(temporary_directory), refresh_hz, image_path)
