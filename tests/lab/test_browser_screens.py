"""Single screens in Chromium: calibration, refusals, repeated presses, keys and layout."""

import json

import pytest
from browsers import (
    DESKTOP,
    LAPTOP,
    PHONE,
    PHONE_SIDEWAYS,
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
from PIL import Image
from pseudo_language import PSEUDO_TEXT, find_untranslated_words

import glancelab as gl

pytestmark = pytest.mark.filterwarnings("ignore::glancelab.errors.GlancelabWarning")
STRINGS = PSEUDO_TEXT["strings"]
# An observer who presses when the dot reaches each of `offsets` in turn, and then the last again.
BLIND_SPOT_OBSERVER = """([offsets, isTouch]) => {
  window.sweepCount = 0;
  const { arc } = CanvasRenderingContext2D.prototype;
  CanvasRenderingContext2D.prototype.arc = function (x, ...rest) {
    arc.call(this, x, ...rest);
    if (innerWidth - 40 - x < (offsets[sweepCount] ?? offsets.at(-1))) return;
    sweepCount++;
    // Each press follows a different one, so that it is not part of a double press.
    dispatchEvent(new KeyboardEvent("keydown", { code: "ShiftLeft" }));
    if (isTouch) dispatchEvent(new PointerEvent("pointerdown", { pointerType: "touch" }));
    else dispatchEvent(new KeyboardEvent("keydown", { code: "Space" }));
  };
}"""


@pytest.fixture
def serve_choice(tmp_path, image_directory):
    """Return a function that serves three trials of masked-choice with further settings."""

    def serve(**settings):
        defaults = {"images_a_class": 1, "blocks.practice": 0, **TOUCH_SETTINGS}
        path = write_experiment(tmp_path, "masked-choice", image_directory, **defaults | settings)
        return gl.serve(path, port=0)

    return serve


def play_until_text(page, text, name="", device=None):
    state = play_session(page, name, lambda _: text in page.text_content("main"), device)
    assert text in page.text_content("main")
    return state


def set_card_width(page, width_px, device=None):
    play_session(page, "card", lambda _: page.locator(".card").count(), device)
    page.fill("input", str(width_px))


@pytest.mark.parametrize(("calibration", "expected"), [("card", 43.6), ("monitor", 27.9)])
def test_degrees_are_reported_only_after_calibration(
    open_page, serve_choice, calibration, expected
):
    display = {"calibration": calibration, "distance_cm": 49.98, "width_cm": 40, "pixels": 64}
    with serve_choice(display=display) as server:
        page = open_page(server.url, device_scale_factor=2, **DESKTOP)
        if calibration == "card":
            set_card_width(page, 428)
        play_session(page, "card")
        row = read_server_trials(server).iloc[0]
    assert (row["pixels_per_degree"], row["pixel_ratio"]) == (
        pytest.approx(2 * expected, abs=0.1),
        2,
    )
    assert row["drawn_px"] == pytest.approx(8 * 2 * expected, rel=0.005)


def test_card_calibration_on_a_phone_uses_the_short_edge_and_a_distance_that_fits(
    open_page, serve_choice
):
    with serve_choice(display__calibration="card") as server:
        page = open_page(server.url, **PHONE)
        touch = Touch(page)
        set_card_width(page, 324, touch)
        assert "short edge" in page.text_content(".sheet")
        # At 6 pixels per millimetre, 8 degrees fill the width of 390 pixels at 46.5 cm.
        play_until_text(page, "46 cm", "phone-card", touch)
        play_session(page, device=touch)
        row = read_server_trials(server).iloc[0]
    assert row["pixels_per_degree"] == pytest.approx(6 * 460 * 0.017454, abs=0.1)
    assert row["drawn_px"] <= 390


@pytest.mark.parametrize(
    ("device_class", "options", "offsets", "sweep_count"),
    [
        # Presses after 0.06 s and after 7 s are repeated.
        (Mouse, DESKTOP, [107, 600, 940, 600], 7),
        (Touch, PHONE_SIDEWAYS, [400], 5),
    ],
)
def test_blind_spot_calibration_uses_five_consistent_sweeps(
    open_page, serve_choice, device_class, options, offsets, sweep_count
):
    with serve_choice(display__calibration="blind-spot", text=PSEUDO_TEXT) as server:
        page = open_page(server.url, **options)
        device = device_class(page)
        set_card_width(page, 428, device)
        page.evaluate(BLIND_SPOT_OBSERVER, [offsets, device_class is Touch])
        play_until_text(page, STRINGS["player.uncover_eye"], "spot", device)
        assert page.evaluate("sweepCount") == sweep_count
        assert not find_untranslated_words(page)
        play_session(page, device=device)
        pixels_per_degree = read_server_trials(server)["pixels_per_degree"][0]
    # The blind spot is 13.5 degrees from fixation.
    assert pixels_per_degree == pytest.approx(offsets[-1] / 0.24008 * 0.017454, abs=0.2)


def test_calibration_that_keeps_failing_ends_with_a_message(open_page, serve_choice):
    with serve_choice(display__calibration="blind-spot", text=PSEUDO_TEXT) as server:
        page = open_page(server.url)
        page.evaluate(BLIND_SPOT_OBSERVER, [[107], False])
        assert play_until_text(page, STRINGS["player.calibration_failed"]) == "over"
    assert not find_untranslated_words(page)


def test_a_ready_page_follows_a_repeated_calibration(open_page, serve_choice):
    with serve_choice(display__calibration="card") as server:
        page = open_page(server.url)
        play_session(page, until=lambda state: state == "choice")
        page.reload()
        play_until_text(page, "Please keep your eyes")
        Keyboard(page).activate_button({})
        assert wait_for_state(page, "page", "showing", "choice") == "page"
        assert "The next trial begins" in page.text_content(".sheet")


@pytest.mark.parametrize(
    ("settings", "options", "key"),
    [
        ({}, {"refresh_hz": 30}, "needs_refresh_rate"),
        ({"display.allow_touch": False}, PHONE, "needs_computer"),
        ({"display.min_width_px": 800}, PHONE, "needs_width"),
        ({"display.calibration": "blind-spot"}, PHONE, "needs_larger_screen"),
        ({"display.calibration": "card", "size_degrees": 30}, PHONE, "needs_larger_screen"),
    ],
)
def test_an_unsuitable_device_is_refused_before_consent(
    open_page, serve_choice, settings, options, key
):
    with serve_choice(text=PSEUDO_TEXT, **settings) as server:
        page = open_page(server.url, **options)
        assert wait_for_state(page, "page", "over") == "over"
        save_screenshot(page, key)
    assert STRINGS[f"player.{key}"].partition("{")[0] in page.text_content(".sheet")
    assert not find_untranslated_words(page)


def test_the_pages_of_interruptions_are_translated(open_page, serve_choice):
    with serve_choice(text=PSEUDO_TEXT, recruitment__completion_code="C1") as server:
        page = open_page(server.url)
        assert page.get_attribute("html", "lang") == "he"
        assert page.get_attribute("html", "dir") == "rtl"
        play_session(page, until=lambda state: state == "choice")
        left_edges = [option.bounding_box()["x"] for option in page.locator(".option").all()]
        assert left_edges == sorted(left_edges)
        page.reload()
        play_session(page, until=lambda state: state == "choice")
        page.context.set_offline(True)
        page.evaluate("dispatchEvent(new Event('blur'))")
        wait_for_state(page, "offline")
        page.context.set_offline(False)
        play_session(page)
        unknown_page = open_page(f"{server.url}?code=unknown")
        wait_for_state(unknown_page, "over")
    assert not find_untranslated_words(page, "level|slanted|upright")
    assert not find_untranslated_words(unknown_page)


def press_twice(page, method, selector, key):
    """Press twice in one task of the page, with the next screen displayed in between."""
    page.evaluate(
        """async ([method, selector, key]) => {
          const { x, y } = document.querySelector(selector).getBoundingClientRect();
          const position = { clientX: x + 9, clientY: y + 9, bubbles: true, cancelable: true };
          // The clock stands still, so that a slow machine gives the same intervals.
          const time = performance.now();
          performance.now = () => time;
          Object.defineProperty(Event.prototype, "timeStamp", { value: time + 150 });
          const press = () => {
            if (method === "key") {
              return dispatchEvent(new KeyboardEvent("keydown", { ...key, ...position }));
            }
            const target = document.querySelector(selector);
            target.dispatchEvent(new PointerEvent("pointerdown", position));
            target.dispatchEvent(new PointerEvent("click", { ...position, detail: 1 }));
          };
          press();
          while (!document.querySelector(selector)) await new Promise((done) => setTimeout(done));
          press();
        }""",
        [method, selector, key],
    )


@pytest.mark.parametrize(
    ("paradigm", "state", "method", "selector", "key"),
    [
        ("part-cuts", "cuts", "pointer", "button.main", None),
        ("shape-jnd", "choice", "pointer", ".option", None),
        ("shape-jnd", "choice", "key", ".option", {"key": "f", "code": "KeyF"}),
    ],
)
def test_a_double_press_answers_one_trial(
    open_page, tmp_path, paradigm, state, method, selector, key
):
    with gl.serve(write_experiment(tmp_path, paradigm, blocks__practice=0), port=0) as server:
        page = open_page(server.url)
        play_session(page, until=lambda current_state: current_state == state)
        press_twice(page, method, selector, key)
        wait_for_state(page, state)
        assert len(read_server_trials(server)) == 1


def test_a_double_click_on_consent_leaves_the_instructions_open(open_page, serve_choice):
    with serve_choice(display__full_screen=False) as server:
        page = open_page(server.url)
        wait_for_state(page, "page")
        press_twice(page, "pointer", "button.main", None)
        assert page.text_content("h1") == "What to do"


def test_keys_are_found_on_other_keyboard_layouts(open_page, serve_choice):
    cases = [
        (["f", "j"], "а", "KeyF", 0),  # Russian
        (["f", "j"], "Process", "KeyJ", 1),  # A Chinese input method
        (["f", "j"], "J", "KeyJ", 1),  # Caps Lock
        (["f", "j"], "j", "KeyC", 1),  # Dvorak: the key that is labelled J
        (["f", "j"], "u", "KeyF", -1),  # Dvorak: the key that is labelled U
        (["1", "2"], "é", "Digit2", 1),  # French
        (["a", "q"], "a", "KeyQ", 0),  # French
        (["a", "ö"], "ö", "Semicolon", 1),  # German
        (["1", "2"], "End", "Numpad1", 0),  # Without Num Lock
        (["space", "arrowleft"], " ", "Space", 0),
        (["space", "arrowleft"], "ArrowLeft", "ArrowLeft", 1),
    ]
    with serve_choice() as server:
        indices = open_page(server.url).evaluate(
            """async (cases) => {
              const { findKeyIndex } = await import("./player/input.js");
              return cases.map(([keys, key, code]) => findKeyIndex(keys, { key, code }));
            }""",
            cases,
        )
    assert indices == [case[-1] for case in cases]


def test_configured_keys_and_labels_select_the_same_options(open_page, tmp_path):
    text = {"keys": ["ArrowLeft", "ArrowRight"], "labels": {"right": "<b>this one</b>"}}
    with gl.serve(write_experiment(tmp_path, "shape-jnd", text=text), port=0) as server:
        page = open_page(server.url)
        play_session(page, until=lambda state: state == "choice")
        assert page.locator(".option").all_text_contents() == ["left←", "<b>this one</b>→"]
        page.keyboard.press("f")
        with page.expect_response("**/api/answer"):
            page.keyboard.press("ArrowRight")
        assert read_server_trials(server)["response"].tolist() == ["right"]


def test_a_go_no_go_page_names_the_key_or_the_touch(open_page, tmp_path, image_directory):
    path = write_experiment(
        tmp_path, "go-no-go", image_directory, text__keys=["b"], **TOUCH_SETTINGS
    )
    with gl.serve(path, port=0) as server:
        play_until_text(open_page(server.url), "To respond, press B or click.")
        phone_page = open_page(server.url, **PHONE)
        play_until_text(phone_page, "To respond, tap the screen.", device=Touch(phone_page))


def test_each_of_13_choices_has_a_key(open_page, tmp_path, rng):
    for index in range(13):
        directory = tmp_path / "images" / f"class {index:02}"
        directory.mkdir(parents=True)
        Image.fromarray(rng.integers(256, size=(96, 96), dtype="uint8")).save(directory / "0.png")
    settings = {"images_a_class": 1, "choices": 13, "blocks.practice": 0}
    path = write_experiment(tmp_path, "masked-choice", tmp_path / "images", **settings)
    with gl.serve(path, port=0) as server:
        page = open_page(server.url, **LAPTOP)
        play_session(page, "13-choices", until=lambda state: state == "choice")
        assert "".join(page.locator("kbd").all_text_contents()) == "123456789ABCD"
        label = page.locator(".option").last.text_content().removesuffix("D")
        with page.expect_response("**/api/answer"):
            page.keyboard.press("d")
        assert read_server_trials(server)["response"].tolist() == [label]


@pytest.mark.parametrize(
    ("paradigm", "state", "settings", "options"),
    [
        ("part-cuts", "cuts", {}, LAPTOP),
        ("part-cuts", "cuts", {"display.calibration": "card"}, LAPTOP),
        ("part-cuts", "cuts", {}, PHONE_SIDEWAYS),
        ("category-learning", "choice", {"size_degrees": 30}, LAPTOP),
    ],
)
def test_the_stimulus_is_above_its_controls(
    open_page, tmp_path, paradigm, state, settings, options
):
    settings = settings | TOUCH_SETTINGS | {"text.language": "de"}
    with gl.serve(write_experiment(tmp_path, paradigm, **settings), port=0) as server:
        page = open_page(server.url, **options)
        play_session(page, until=lambda current_state: current_state == state)
        assert page.evaluate("imageBottom") <= page.locator(".panel > p").bounding_box()["y"]


def test_the_dual_task_shows_examples_and_asks_a_holder_to_let_go(open_page, tmp_path):
    settings = {"training_blocks": 0, "blocks.practice": 2, "release_ms": 100, **TOUCH_SETTINGS}
    with gl.serve(write_experiment(tmp_path, "dual-task", **settings), port=0) as server:
        page = open_page(server.url)
        play_until_text(page, "Next: both tasks")
        page.wait_for_function("[...document.images].filter((i) => i.naturalWidth).length === 4")
        play_session(page, until=lambda state: state == "hold")
        page.keyboard.down("Space")
        wait_for_state(page, "choice")
        page.keyboard.press("s")
        assert wait_for_state(page, "hold", "let-go") == "let-go"
        page.keyboard.up("Space")
        wait_for_state(page, "hold")
        phone_page = open_page(server.url, **PHONE)
        touch = Touch(phone_page)
        play_session(phone_page, until=lambda state: state == "choice", device=touch)
        touch.release()
    phone_text = " ".join(phone_page.evaluate("[...shownTexts]"))
    assert "Touch the screen" in phone_text
    assert "space" not in phone_text and "mouse" not in phone_text
    assert not phone_page.locator("kbd").count()


def test_a_cut_by_keyboard_joins_two_points_of_the_outline(open_page, tmp_path):
    with gl.serve(write_experiment(tmp_path, "part-cuts", count=1), port=0) as server:
        page = open_page(server.url)
        play_session(page, device=Keyboard(page))
        row = read_server_trials(server).iloc[0]
    outline = json.loads(row["outline"])
    assert json.loads(row["response"]) == [outline[10] + outline[30]]
