import numpy as np
import pytest
from scipy import fft
from skimage import data

from glancelab.data.images import as_grey
from glancelab.stimuli.degradations import Degradation, SetMeans, compute_frequencies
from glancelab.stimuli.masks import make_noise_mask

GREY = (0.35 + 0.3 * data.camera()[::8, ::8] / 255).astype(np.float32)
COLOUR = (0.35 + 0.3 * data.astronaut()[::8, ::8] / 255).astype(np.float32)


def degrade_image(image, means=None, seed=0, **steps):
    return Degradation(**steps).degrade_image(image, np.random.default_rng(seed), means)[0]


@pytest.mark.parametrize("image", [GREY, COLOUR])
def test_each_step_has_its_stated_effect(image):
    np.testing.assert_allclose(degrade_image(image), image, atol=1e-6)
    assert degrade_image(image, contrast=0.2).std() == pytest.approx(0.2 * image.std(), rel=1e-3)
    assert (degrade_image(image, noise=0.05) - image).std() == pytest.approx(0.05, rel=0.05)
    np.testing.assert_allclose(
        degrade_image(image, negative=True, upside_down=True), 1 - image[::-1, ::-1], atol=1e-6
    )
    scrambled = degrade_image(image, phase_coherence=0.3)
    np.testing.assert_allclose(
        abs(fft.rfft2(scrambled, axes=(0, 1))), abs(fft.rfft2(image, axes=(0, 1))), atol=2e-3
    )
    assert np.corrcoef(scrambled.flat, image.flat)[0, 1] < 0.7


def test_filters_halve_their_frequency():
    row = 0.5 + 0.2 * np.sin(2 * np.pi * 8 * np.arange(64) / 64)
    wave = np.tile(row, (40, 1)).astype(np.float32)
    for step in ("low_pass", "high_pass"):
        assert degrade_image(wave, **{step: 8}).std() == pytest.approx(wave.std() / 2, rel=1e-3)


def test_noise_comes_after_contrast_and_clipping_is_reported():
    assert degrade_image(GREY, contrast=0, noise=0.1).std() == pytest.approx(0.1, rel=0.05)
    clipped = Degradation(contrast=0, noise=0.5).degrade_image(GREY, np.random.default_rng(0))[1]
    assert clipped == pytest.approx(0.317, abs=0.03)


def test_matching_equalizes_luminance_and_spectra_across_a_set():
    images = [GREY, COLOUR, GREY.T[::-1] ** 1.2]
    means = SetMeans.from_images(images)

    def match_images(**steps):
        return [as_grey(degrade_image(image, means, **steps)) for image in images]

    assert (
        np.ptp(
            [(image.mean(), image.std()) for image in match_images(match_luminance="mean")], axis=0
        ).max()
        < 1e-4
    )
    assert (
        np.ptp(
            [np.sort(image, None) for image in match_images(match_luminance="histogram")], axis=0
        ).max()
        < 1e-4
    )
    assert (
        np.ptp(
            [abs(fft.rfft2(image)) for image in match_images(match_spectrum="full")], axis=0
        ).max()
        < 0.01
    )
    rings = np.rint(compute_frequencies(GREY.shape)).astype(int).ravel()
    profiles = [
        np.bincount(rings, abs(fft.rfft2(image)).ravel())
        for image in match_images(match_spectrum="radial")
    ]
    np.testing.assert_allclose(profiles[0], profiles[1], rtol=0.01)


def test_a_mask_has_equal_power_in_each_octave(rng):
    power = abs(fft.rfft2(make_noise_mask((128, 128), 0.5, 0.05, rng))) ** 2
    frequencies = compute_frequencies((128, 128))
    octaves = [
        power[(low <= frequencies) & (frequencies < 2 * low)].sum() for low in (2, 4, 8, 16, 32)
    ]
    np.testing.assert_allclose(octaves, octaves[0], rtol=1e-3)
