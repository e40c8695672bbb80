import time

import numpy as np
import pytest
from browsers import PagePool, find_chromium, launch_browser
lazy from playwright.sync_api import sync_playwright

from glancelab.experiments.trials import Drawing
from glancelab.observers import simulated


# Not for the whole session, because Playwright occupies the thread's event loop.
@pytest.fixture(scope="module")
def page_pool():
    if not find_chromium():
        pytest.skip("needs chromium on PATH, or GLANCELAB_CHROMIUM")
    with sync_playwright() as playwright:
        yield PagePool(launch_browser(playwright))


@pytest.fixture
def open_page(page_pool):
    """Return a function that opens a URL in Chromium, with the options of `browsers.open_page`."""
    yield page_pool.open_page
    page_pool.release_pages()


@pytest.fixture
def change_random_streams(monkeypatch):
    """Return a function that makes every seed give other values, as a NumPy release may."""
    default_rng = np.random.default_rng

    def make_other_rng(seed=None):
        return np.random.Generator(default_rng(seed).bit_generator.jumped())

    yield lambda: monkeypatch.setattr(np.random, "default_rng", make_other_rng)
    for function in vars(simulated).values():
        if hasattr(function, "cache_clear"):
            function.cache_clear()


@pytest.fixture
def change_rendering(monkeypatch):
    """Return a function that inverts newly rendered pixels. Stored pixels are unaffected."""
    construct = Drawing.__init__

    def construct_inverted(self, name, draw, *args, **kwargs):
        def draw_inverted():
            result = draw()
            pixels, metadata = result if isinstance(result, tuple) else (result, None)
            inverted = (255 if pixels.dtype == np.uint8 else 1) - pixels
            return inverted if metadata is None else (inverted, metadata)

        is_stored = getattr(getattr(draw, "func", None), "__name__", "") == "_read_pixels"
        construct(self, name, draw if is_stored else draw_inverted, *args, **kwargs)

    return lambda: monkeypatch.setattr(Drawing, "__init__", construct_inverted)


@pytest.fixture
def advance_clock(monkeypatch):
    """Return a function that moves the server's wall clock forward."""

    def add_seconds(seconds):
        monkeypatch.setattr(time, "time", lambda get_time=time.time: get_time() + seconds)

    return add_seconds
