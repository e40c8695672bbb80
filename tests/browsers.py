"""Driving the player in a browser, by mouse, keyboard or touch."""

import itertools
import os
import shutil
import time
from collections import defaultdict
from contextlib import closing
from pathlib import Path

from glancelab.lab.export import read_stored_trials
from glancelab.lab.store import Store

DESKTOP = {"viewport": {"width": 1280, "height": 800}}
# The default of `PagePool`, because painting costs in proportion to the area.
SMALL_WINDOW = {"viewport": {"width": 800, "height": 500}}
LAPTOP = {"viewport": {"width": 1280, "height": 650}}
PHONE = {"viewport": {"width": 390, "height": 750}, "has_touch": True, "is_mobile": True}
PHONE_SIDEWAYS = PHONE | {"viewport": {"width": 750, "height": 390}}
# Frames have timestamps at `refresh_hz`. They come as fast as the page consumes them, but slowly
# while it waits for a response. Two frames are dropped whenever `window.shouldStall()` is true.
SIMULATED_CLOCK = """
(refresh_hz => {
  const slowStates = ["choice", "text", "cuts", "release", "press", "window"];
  const callbacks = [];
  let frame = 0;
  Object.assign(window, { shouldStall: null, paintLog: [] });
  const runFrame = () => {
    frame += 1 + (window.shouldStall?.() ? 2 : 0);
    for (const callback of callbacks.splice(0)) callback((frame * 1000) / refresh_hz);
  };
  const channel = new MessageChannel();
  channel.port1.onmessage = runFrame;
  window.requestAnimationFrame = (callback) => {
    if (callbacks.push(callback) > 1) return;
    if (slowStates.includes(document.body.dataset.state)) setTimeout(runFrame, 30);
    else channel.port2.postMessage(0);
  };
  // Independent of the player's own log: the frame of each clearing, and the images drawn in it.
  const context = CanvasRenderingContext2D.prototype;
  const { fillRect, drawImage } = context;
  context.fillRect = function (x, y, ...rest) {
    if (x === 0 && y === 0) window.paintLog.push([frame, 0]);
    fillRect.call(this, x, y, ...rest);
  };
  context.drawImage = function (image, left, top) {
    window.paintLog.at(-1)[1]++;
    window.imageBottom = (top + image.height) / devicePixelRatio;
    drawImage.call(this, image, left, top);
  };
})(%s);
"""
# Collects, in `window.shownTexts`, every text that enters the page.
_TEXT_RECORDER = """
window.shownTexts = new Set();
new MutationObserver(() => {
  if (!document.body) return;
  shownTexts.add(document.title).add(document.body.textContent);
  for (const { ariaLabel } of document.querySelectorAll("[aria-label]")) shownTexts.add(ariaLabel);
}).observe(document, { childList: true, subtree: true });
"""
# Waits until the page's state is (or is not) among `states`, and describes the screen.
_WAIT_FOR_SCREEN = """async ([states, isAmong]) => {
  while (states.includes(document.body?.dataset.state) !== isAmong) {
    await new Promise((resolve, reject) => {
      const timer = setTimeout(() => reject(new Error(document.body.outerHTML)), 60000);
      const observer = new MutationObserver(() => {
        observer.disconnect();
        clearTimeout(timer);
        resolve();
      });
      observer.observe(document, { attributeFilter: ["data-state"], subtree: true });
    });
  }
  const button = document.querySelector("button.main, .option");
  button?.scrollIntoView({ block: "nearest" });
  return {
    state: document.body.dataset.state,
    title: document.querySelector("h1")?.textContent ?? "",
    button: button?.getBoundingClientRect().toJSON() ?? null,
    key: button?.querySelector("kbd")?.textContent ?? null,
    centre: [innerWidth / 2, innerHeight / 2],
  };
}"""
_INPUT_STATES = [
    "page",
    "space",
    "hold",
    "let-go",
    "release",
    "press",
    "choice",
    "text",
    "cuts",
    "window",
    "over",
]
_CHROMIUM_FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-quic",
    # These save about a third of each test's time, by starting fewer processes.
    "--process-per-site",
    "--disable-features=InitialWebUI,MediaRouter,OptimizationHints,OriginAgentClusterDefaultEnable,"
    "PaintHolding,ProactivelySwapBrowsingInstance,RenderDocument,SpareRendererForSitePerProcess,"
    "Translate,WebUIOmniboxAimPopup,WebUIOmniboxPopup",
]
_SESSION_TIMEOUT_SECONDS = 120
TOUCH_SETTINGS = {"display.allow_touch": True, "display.min_width_px": 300}
DESCRIPTION = "<b>a street</b>, =maybe"


def find_chromium():
    names = (os.environ.get("GLANCELAB_CHROMIUM", "chromium"), "chromium-browser", "google-chrome")
    return next(filter(None, map(shutil.which, names)), None)


def launch_browser(playwright):
    return playwright.chromium.launch(executable_path=find_chromium(), args=_CHROMIUM_FLAGS)


def open_page(browser, url, refresh_hz=60, **options):
    options = DESKTOP | options
    page = browser.new_context(screen=options["viewport"], **options).new_page()
    page.set_default_timeout(60_000)
    page.errors = []
    page.on("pageerror", lambda error: page.errors.append(error))
    page.add_init_script(_TEXT_RECORDER + (SIMULATED_CLOCK % refresh_hz if refresh_hz else ""))
    page.goto(url)
    return page


class PagePool:
    """Reuses pages between tests, since opening one costs more than a short session."""

    def __init__(self, browser):
        self._browser = browser
        self._idle_pages = defaultdict(list)
        self._used_pages = []

    def open_page(self, url, refresh_hz=60, **options):
        options = SMALL_WINDOW | options
        key = repr((refresh_hz, options))
        if self._idle_pages[key]:
            page = self._idle_pages[key].pop()
            page.goto(url)
        else:
            page = open_page(self._browser, url, refresh_hz, **options)
        self._used_pages.append((key, page))
        return page

    def release_pages(self):
        while self._used_pages:
            key, page = self._used_pages.pop()
            page.goto("about:blank")
            page.context.set_offline(False)
            page.mouse.up()
            for held_key in ("Space", "f"):
                page.keyboard.up(held_key)
            page.errors.clear()
            self._idle_pages[key].append(page)


def wait_for_state(page, *states):
    """Wait until the page's state is one of `states`, and return it."""
    return page.evaluate(_WAIT_FOR_SCREEN, [list(states), True])["state"]


def read_server_trials(server):
    with closing(Store(server.database)) as store:
        return read_stored_trials(store)


def save_screenshot(page, name):
    if directory := os.environ.get("GLANCELAB_SCREENSHOTS"):
        path = Path(directory) / f"{name}.png"
        if not path.exists():
            page.screenshot(path=path)


class Mouse:
    """Answers screens with the mouse alone, apart from typed text."""

    def __init__(self, page):
        self.page = page
        # Successive presses differ in position, so that none is part of a double click.
        self._fractions = itertools.cycle((0.15, 0.85))

    def press_at(self, x, y):
        self.page.mouse.move(x, y)
        self.page.mouse.down()

    def move_to(self, x, y):
        self.page.mouse.move(x, y)

    def release(self):
        self.page.mouse.up()

    def hold(self, screen):
        self.press_at(200 * next(self._fractions), 20)

    def activate_button(self, screen):
        box = screen["button"]
        self.press_at(box["x"] + box["width"] * next(self._fractions), box["y"] + box["height"] / 2)
        self.release()

    def choose_option(self, screen):
        self.activate_button(screen)

    def drag_across(self, screen):
        x, y = screen["centre"]
        self.press_at(x - 60, y - 110)
        self.move_to(x + 60, y + 40)
        # An instantaneous drag would end in a fling, and Chromium ignores the tap that stops one.
        self.page.wait_for_timeout(200)
        self.release()


class Touch(Mouse):
    """Answers screens with one emulated finger."""

    def __init__(self, page):
        super().__init__(page)
        self._session = page.context.new_cdp_session(page)
        self._is_touching = False

    def _send_event(self, kind, *points):
        touch_points = [{"x": x, "y": y} for x, y in points]
        self._session.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": touch_points})
        self._is_touching = bool(points)

    def press_at(self, x, y):
        self.release()
        self._send_event("touchStart", (x, y))

    def move_to(self, x, y):
        self._send_event("touchMove", (x, y))

    def release(self):
        if self._is_touching:
            self._send_event("touchEnd")


class Keyboard:
    """Answers screens with the keyboard alone."""

    def __init__(self, page):
        self.page = page

    def _press_keys(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)

    def hold(self, screen):
        self.page.keyboard.down("Space")

    def release(self):
        self.page.keyboard.up("Space")

    def activate_button(self, screen):
        for _ in range(10):
            self._press_keys("Tab")
            if self.page.evaluate("() => document.activeElement.matches('button.main')"):
                return self._press_keys("Enter")
        raise AssertionError(f"Tab does not reach the main button of {screen}")

    def choose_option(self, screen):
        # Another key in between, so that this is not part of a double press.
        self._press_keys("Shift", screen["key"].lower())

    def drag_across(self, screen):
        self._press_keys("ArrowUp", "Space", "ArrowUp", "ArrowUp", "Space")


def _answer_screen(page, device, screen, name):
    match screen["state"]:
        case "page":
            device.activate_button(screen)
        case "choice":
            device.choose_option(screen)
        case "hold":
            device.hold(screen)
        case "space" | "press":
            device.hold(screen)
            device.release()
        case "let-go" | "release":
            device.release()
        case "text":
            page.keyboard.insert_text(DESCRIPTION)
            device.activate_button(screen)
        case "cuts":
            device.drag_across(screen)
            save_screenshot(page, f"{name}-cut")
            device.activate_button(screen)
        case "window":
            device.drag_across(screen)
            page.evaluate(_WAIT_FOR_SCREEN, [["window"], False])


def play_session(page, name="", until=lambda state: False, device=None):
    """Answer every step, up to the last page or to a state for which `until` is true."""
    device = device or Mouse(page)
    deadline = time.monotonic() + _SESSION_TIMEOUT_SECONDS
    while True:
        assert time.monotonic() < deadline, f"The session {name!r} does not end."
        screen = page.evaluate(_WAIT_FOR_SCREEN, [_INPUT_STATES, True])
        state = screen["state"]
        save_screenshot(page, f"{name}-{state}-{screen['title']}")
        if state == "over" or until(state):
            assert not page.errors
            return state
        _answer_screen(page, device, screen, name)
