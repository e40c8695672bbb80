"""The player in Firefox."""

import pytest
from browsers import SIMULATED_CLOCK, Keyboard, play_session, read_server_trials
from designs import write_experiment
from firefox import find_firefox, open_firefox

import glancelab as gl
from glancelab.experiments.trials import count_frames

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not find_firefox(), reason="needs firefox-esr or firefox on PATH"),
    pytest.mark.filterwarnings("ignore::glancelab.errors.GlancelabWarning"),
]


def play_in_firefox(path, refresh_hz=None):
    """Return the trials of one session by keyboard, and the simulated clock's `paintLog`."""
    with gl.serve(path, port=0) as server, open_firefox(path.with_name("profile")) as page:
        if refresh_hz:
            page.add_init_script(SIMULATED_CLOCK % refresh_hz)
        page.goto(server.url)
        play_session(page, device=Keyboard(page))
        return read_server_trials(server), page.evaluate("() => window.paintLog ?? null")


def test_exposures_last_the_planned_frames(tmp_path, image_directory):
    settings = {"durations_ms": (27, 40, 53, 67, 80, 107), "images_a_class": 2}
    path = write_experiment(
        tmp_path, "masked-choice", image_directory, blocks__practice=0, **settings
    )
    trials, paint_log = play_in_firefox(path, refresh_hz=144)
    planned = [count_frames(duration, 144) for duration in trials["duration_ms"]]
    assert trials["planned_frames"].tolist() == trials["achieved_frames"].tolist() == planned
    # The paintings with an image alternate between a target and its mask.
    onset_frames = [frame for frame, image_count in paint_log if image_count]
    pairs = zip(onset_frames[::2], onset_frames[1::2], strict=True)
    assert [mask_onset - target_onset for target_onset, mask_onset in pairs] == planned


def test_a_paradigm_runs_to_its_end_on_the_browser_clock(tmp_path):
    settings = {"count": 2, "text.language": "zh", "display.min_refresh_hz": 0}
    trials, _ = play_in_firefox(write_experiment(tmp_path, "part-cuts", **settings))
    assert len(trials) == 2 and trials["complete"].all()
    assert "[]" not in set(trials["response"]) and not trials["voided"].any()
