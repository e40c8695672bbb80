"""Whole sessions in Chromium: every paradigm and input device, timing, and interruptions."""

import json

import numpy as np
import pytest
from browsers import (
    PHONE,
    TOUCH_SETTINGS,
    Keyboard,
    Mouse,
    Touch,
    play_session,
    read_server_trials,
    save_screenshot,
    wait_for_state,
)
from designs import write_experiment
from pseudo_language import PSEUDO_TEXT, find_untranslated_words

import glancelab as gl
from glancelab.experiments.registry import PARADIGMS
from glancelab.experiments.trials import count_frames

pytestmark = pytest.mark.filterwarnings("ignore::glancelab.errors.GlancelabWarning")
# An entry only saves time: a paradigm without one runs its short preset.
SHORT_SETTINGS = {
    "masked-choice": {"images_a_class": 1, "blocks": {"practice": 1, "catch_trials": 1, "size": 2}},
    "dual-task": {"trials_a_block": 1, "test_blocks": 1, "training_blocks": 0, "release_ms": 300},
    "category-learning": {
        "experiment": 3,
        "trials_a_block": 1,
        "stages": [{}, {"day": 2, "tests": "trained"}],
    },
    "gist": {"count": 1},
    "part-cuts": {"count": 1},
    "shape-jnd": {"changes": "jitter", "staircase": {"max_trials": 1}},
    "shape-learning": {"trials": 1, "look_ms": 300},
    "abx": {"training_trials": 2, "tests": [{"trials": 2}]},
    "go-no-go": {"trials_per_cell": 2, "timeout_ms": 300},
    "same-different": {"trials_per_cell": 2},
    "odd-one-out": {"image_count": 3, "triplets_per_pair": 1},
    "rating": {"image_count": 3},
    "visual-search": {"trials_per_cell": 2, "set_sizes": [2]},
}
REFRESH_RATES = [60, 144, *(pytest.param(rate, marks=pytest.mark.slow) for rate in (75, 120))]
DEVICES = {Mouse: {}, Keyboard: {}, Touch: PHONE}


@pytest.fixture
def server(tmp_path, image_directory):
    settings = {"images_a_class": 1, "blocks.practice": 0}
    path = write_experiment(tmp_path, "masked-choice", image_directory, **settings)
    with gl.serve(path, port=0) as server:
        yield server


@pytest.mark.parametrize("paradigm", PARADIGMS)
def test_a_paradigm_runs_to_its_end_by_mouse_keyboard_and_touch_without_untranslated_text(
    open_page, tmp_path, image_directory, paradigm
):
    settings = {"text": PSEUDO_TEXT, "blocks.practice": 0, **TOUCH_SETTINGS}
    settings |= SHORT_SETTINGS.get(paradigm, {})
    path = write_experiment(tmp_path, paradigm, image_directory, **settings)
    class_names = "|".join(directory.name for directory in image_directory.iterdir())
    with gl.serve(path, port=0) as server:
        for device_class, options in DEVICES.items():
            page = open_page(server.url, **options)
            play_session(page, f"{paradigm}-{device_class.__name__}", device=device_class(page))
            assert page.text_content("h1") == PSEUDO_TEXT["strings"]["session.end_title"]
            assert not find_untranslated_words(page, ignored_pattern=class_names)
        trials = read_server_trials(server)
    assert trials["observer"].nunique() == len(DEVICES) and trials["complete"].all()
    assert trials["response"].notna().all() and not trials["voided"].any()
    assert "[]" not in set(trials["response"])


def test_the_pointer_window_ends_with_its_shape(open_page, tmp_path, image_directory):
    path = write_experiment(
        tmp_path, "shape-learning", image_directory, **SHORT_SETTINGS["shape-learning"]
    )
    with gl.serve(path, port=0) as server:
        page = open_page(server.url)
        play_session(page, until=lambda state: state == "choice")
        images = [count for _, count in page.evaluate("paintLog")]
    assert max(images) == 3 and images[-1] == 0


@pytest.mark.parametrize("refresh_hz", REFRESH_RATES)
def test_exposures_last_the_planned_frames_at_every_refresh_rate(
    open_page, tmp_path, image_directory, refresh_hz
):
    settings = {
        "durations_ms": (27, 40, 53, 67, 80, 107),
        "blocks__practice": 0,
        "images_a_class": 2,
    }
    with gl.serve(
        write_experiment(tmp_path, "masked-choice", image_directory, **settings), port=0
    ) as server:
        page = open_page(server.url, refresh_hz)
        play_session(page)
        trials = read_server_trials(server)
    planned = [count_frames(duration, refresh_hz) for duration in trials["duration_ms"]]
    assert trials["planned_frames"].tolist() == trials["achieved_frames"].tolist() == planned
    assert set(trials["dropped_frames"]) == {0} and set(trials["refresh_hz"]) == {refresh_hz}
    frame_numbers, images = np.array(page.evaluate("paintLog")).T
    onsets = np.flatnonzero(images)[::2]
    frame_counts = np.diff(frame_numbers)[onsets[:, None] + (-1, 0, 1)]
    assert frame_counts.tolist() == [
        [count_frames(500, refresh_hz), n, count_frames(500, refresh_hz)] for n in planned
    ]


@pytest.mark.parametrize("refresh_hz", REFRESH_RATES)
def test_the_peripheral_mask_starts_no_later_than_the_central_mask(open_page, tmp_path, refresh_hz):
    settings = SHORT_SETTINGS["dual-task"] | {"central_soa_ms": 139}
    with gl.serve(write_experiment(tmp_path, "dual-task", **settings), port=0) as server:
        play_session(open_page(server.url, refresh_hz))
        trials = read_server_trials(server)
    for layers in map(json.loads, trials["timeline"]):
        assert layers["mask 0"][1] <= layers["letter masks"][1]
        for count, onset, offset in layers.values():
            assert (offset - onset) * refresh_hz / 1000 == pytest.approx(count, abs=0.01)


def test_a_stall_is_logged(open_page, server):
    page = open_page(server.url)
    play_session(page, until=lambda state: state == "choice")
    page.evaluate(
        "() => { window.shouldStall = () => paintLog.at(-1)[1] && !(window.shouldStall = null); }"
    )
    play_session(page)
    assert read_server_trials(server)["dropped_frames"].tolist() == [0, 2, 0]


def test_a_held_key_answers_once(open_page, server):
    page = open_page(server.url)
    play_session(page, until=lambda state: state == "choice")
    with page.expect_response("**/api/answer"):
        page.keyboard.down("f")
    wait_for_state(page, "choice")
    page.keyboard.down("f")
    page.wait_for_timeout(300)
    assert len(read_server_trials(server)) == 1


@pytest.mark.parametrize(
    ("action", "reason"),
    [
        ("dispatchEvent(new Event('blur'))", "left"),
        ("document.dispatchEvent(new Event('visibilitychange'))", "left"),
        ("document.exitFullscreen()", "left"),
        (None, "reload"),
    ],
)
def test_an_interrupted_trial_is_voided_and_replaced(open_page, server, action, reason):
    page = open_page(server.url)
    play_session(page, until=lambda state: state == "choice")
    if action:
        page.evaluate(action)
    else:
        page.reload()
    wait_for_state(page, "page")
    play_session(page, "interrupted")
    trials = read_server_trials(server)
    assert trials["void_reason"].dropna().tolist() in (["left"], [reason])  # A reload also blurs.
    assert len(trials) == trials["source_image"].nunique() == 4


def test_a_dropped_connection_loses_nothing_and_ends_in_a_ready_page(open_page, server):
    page = open_page(server.url)
    play_session(page, until=lambda state: state == "choice")
    page.context.set_offline(True)
    page.keyboard.press("j")
    wait_for_state(page, "offline")
    save_screenshot(page, "offline")
    with page.expect_download() as download:
        page.click("text=Download my last answer")
    assert json.loads(download.value.path().read_text())["answer"]["replies"][0]["response"] == "1"
    page.context.set_offline(False)
    assert wait_for_state(page, "page", "showing", "choice") == "page"
    play_session(page)
    assert read_server_trials(server)["trial"].tolist() == [1, 2, 3]


def test_a_second_tab_is_refused(open_page, server):
    first = open_page(server.url)
    play_session(first, until=lambda state: state == "choice")
    second = open_page(f"{server.url}?code={server.lab.store.list_participants()[0]['code']}")
    play_session(second, "second")
    assert "already open" in second.text_content(".sheet")


def test_an_early_release_is_voided_and_a_timely_release_means_yes(open_page, tmp_path):
    path = write_experiment(
        tmp_path, "dual-task", training_blocks=0, blocks__practice=2, release_ms=2000
    )
    with gl.serve(path, port=0) as server:
        page = open_page(server.url, refresh_hz=None)
        play_session(page, "dual", until=lambda state: state == "hold")
        page.keyboard.press("Space")
        wait_for_state(page, "page")
        play_session(page, "early", until=lambda state: state == "hold")
        page.mouse.move(20, 20)
        page.mouse.down()
        wait_for_state(page, "release")
        save_screenshot(page, "dual-stimuli")
        page.mouse.up()
        wait_for_state(page, "choice")
        with page.expect_response("**/api/answer"):
            page.keyboard.press("s")
        wait_for_state(page, "hold")
        shown_text = " ".join(page.evaluate("[...shownTexts]"))
        trials = read_server_trials(server)
    assert "Side: " in shown_text and "Letters: " in shown_text
    assert trials["void_reason"][0] == "early"
    assert trials["response"][2:].tolist() == ["yes", "same"] and 0 <= trials["rt"][2] < 2


def test_the_researcher_page_links_to_a_scorer_page_that_stores_scores(
    open_page, tmp_path, image_directory
):
    with gl.serve(
        write_experiment(tmp_path, "gist", image_directory, count=2, mismatched=0), port=0
    ) as server:
        play_session(open_page(server.url))
        page = open_page(server.researcher_url)
        page.wait_for_selector("td:text('finished')")
        save_screenshot(page, "researcher")
        page.goto(server.url + page.get_attribute("text=Scoring page", "href"))
        page.fill("input", "first scorer")
        page.click("text=Begin")
        assert page.text_content("blockquote") == "<b>a street</b>, =maybe"
        for label in ("outdoor", "man-made", "street", "accurate"):
            page.locator(f"label:visible:has-text('{label}')").first.click()
        save_screenshot(page, "scorer")
        page.click("text=Save, and next")
        page.wait_for_selector("text=1 to score")
        row = read_server_trials(server).iloc[-1]
    assert row["described"] == "outdoor;outdoor/man-made;outdoor/man-made/street"
    assert row["accurate"] == "outdoor" and "pixels_per_degree" not in row
