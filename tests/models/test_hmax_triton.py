"""HMAX's Triton kernels against the CPU's, on a GPU or else in Triton's interpreter."""

import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from skimage import data

import glancelab as gl
from glancelab.data.image_records import open_images

pytest.importorskip("triton")

IS_INTERPRETED = os.environ.get("TRITON_INTERPRET") == "1"
SMALL = {"prototypes": 6, "side": 48, "prototype_sizes": (2, 5)}
VARIANTS = {
    "sparse, local": ("hmax", {"filter_size": 7}),
    "dense, local": ("hmax", {"filter_size": 5, "sparse": False, "orientations": 5}),
    "dense, global": ("hmax", {"filter_size": 5, "preset": "base"}),
    "serre": ("hmax-serre", {}),
}
# Shrunk colour, enlarged grey, blank, and float pixels, in four shapes.
IMAGES = [
    data.astronaut()[:130, 100:260],
    data.camera()[100:140, 200:233],
    np.zeros((48, 48), np.uint8),
    data.coins()[20:90, 20:100] / 256,
]


@pytest.fixture
def device(monkeypatch):
    import torch

    if IS_INTERPRETED:  # Its time grows with the number of blocks, not with their size.
        for name in ("_PIXEL_BLOCK", "_S1_BLOCK", "_C1_BLOCK_VALUES"):
            monkeypatch.setattr(f"glancelab.models.hmax.triton_encoder.{name}", 2048)
    if not IS_INTERPRETED and not torch.cuda.is_available():
        pytest.skip("needs a GPU; test_kernels_pass_in_the_interpreter runs it without one")
    return torch.device("cpu" if IS_INTERPRETED else "cuda")


def select_first_bands(encoder):
    """Return `encoder` with two bands, which the interpreter computes in a few seconds."""
    bands = encoder.architecture.bands[:2]
    channels = encoder.architecture.channels[: bands[-1].first_channel + 2]
    return replace(
        encoder, architecture=replace(encoder.architecture, channels=channels, bands=bands)
    )


@pytest.mark.parametrize("variant", VARIANTS)
def test_triton_matches_the_cpu_kernels(variant, device):
    from glancelab.models.hmax.triton_encoder import TritonHmax

    name, settings = VARIANTS[variant]
    records = open_images(IMAGES)
    encoder = gl.make_model(name, **SMALL | settings).fit_features(records[:2]).encoder_
    if IS_INTERPRETED:
        encoder = select_first_bands(encoder)
    actual = TritonHmax(encoder, device).encode_images(records)
    np.testing.assert_allclose(actual, encoder.encode_images(records), atol=1e-4)


def test_batch_does_not_change_a_result(device, monkeypatch):
    from glancelab.models.hmax import triton_encoder

    records = open_images(IMAGES[1::2])
    model = gl.make_model("hmax", filter_size=3, **SMALL).fit_features(records)
    encoder = select_first_bands(model.encoder_)
    expected = triton_encoder.TritonHmax(encoder, device).encode_images(records)
    monkeypatch.setattr(triton_encoder, "_MAX_BATCH_PIXELS", 1)
    actual = triton_encoder.TritonHmax(encoder, device).encode_images(records)
    np.testing.assert_array_equal(actual, expected)


@pytest.mark.parametrize(
    "selection",
    [
        "sparse or global",
        pytest.param("(dense and local) or serre or batch", marks=pytest.mark.slow),
    ],
)
def test_kernels_pass_in_the_interpreter(selection):
    # Triton reads the variable when it is imported, so this needs another process.
    keywords = f"({selection}) and not interpreter"
    process = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", __file__, "-k", keywords],
        cwd=Path(__file__).parents[2],
        env=os.environ | {"TRITON_INTERPRET": "1"},
        capture_output=True,
        text=True,
    )
    assert process.returncode == 0, process.stdout
    assert "skipped" not in process.stdout
