"""Degradations of grey or colour photographs, applied in a fixed order.

Matching across a set follows the SHINE toolbox (Willenbockel et al. 2010), and changes only the
luminance of a colour image. Operations apply to pixel values, without gamma correction.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
from pydantic import Field
from scipy import fft

from glancelab.data.images import as_grey
from glancelab.validation.parameters import Fraction, Positive
from glancelab.validation.settings import Settings, setting

Amount = Annotated[float, Field(ge=0, le=10)]


@dataclass(frozen=True, eq=False)
class SetMeans:
    """The mean amplitude spectrum, sorted luminances and standard deviation of an image set."""

    amplitude: np.ndarray
    levels: np.ndarray
    deviation: float

    @classmethod
    def from_images(cls, images: Iterable[np.ndarray]) -> SetMeans:
        """Average over `images`, which have one size, in a single pass."""
        count = 0
        amplitude = levels = deviation = 0.0
        for grey in map(as_grey, images):
            amplitude += np.abs(fft.rfft2(grey)).astype(float)
            levels += np.sort(grey, axis=None).astype(float)
            deviation += float(grey.std())
            count += 1
        return cls(np.divide(amplitude, count), np.divide(levels, count), deviation / count)


def compute_frequencies(shape: tuple[int, ...]) -> np.ndarray:
    """Return the radial frequency of each `rfft2` coefficient, in cycles per image width."""
    return np.hypot(fft.fftfreq(shape[0])[:, None], fft.rfftfreq(shape[1])) * shape[1]


class Degradation(Settings):
    """Degradation steps, which run in the order of the fields. The result is clipped to [0, 1]."""

    match_spectrum: Literal["radial", "full"] | None = setting(
        None, "Give each image the set's mean amplitude spectrum: radial or full.", "radial"
    )
    match_luminance: Literal["mean", "histogram"] | None = setting(
        None, "Give each image the set's mean and contrast (mean), or its histogram.", "mean"
    )
    low_pass: Positive | None = setting(
        None, "Half-amplitude frequency of a Gaussian low-pass, in cycles per image width.", 8
    )
    high_pass: Positive | None = setting(None, "The same for a Gaussian high-pass.", 24)
    phase_coherence: Fraction = setting(1.0, "1 keeps the Fourier phases; 0 scrambles them.", 0.5)
    contrast: Amount = setting(1.0, "Contrast factor, about the image's mean.", 0.2)
    noise: Amount = setting(
        0.0, "Standard deviation of Gaussian luminance noise; black to white is 1.", 0.1
    )
    negative: bool = setting(False, "Swap black and white.", True)
    upside_down: bool = setting(False, "Rotate the image by 180 degrees.", True)

    @property
    def needs_set(self) -> bool:
        """Whether `degrade_image` needs the `SetMeans` of the whole image set."""
        return bool(self.match_spectrum or self.match_luminance)

    def degrade_image(
        self, image: np.ndarray, rng: np.random.Generator, means: SetMeans | None = None
    ) -> tuple[np.ndarray, float]:
        """Return the degraded image, and the fraction of its values that were clipped."""
        # Both are always sampled, so that all conditions of one photograph have the same noise.
        phase_noise, noise = rng.standard_normal((2, *image.shape[:2]), np.float32)
        channels = np.atleast_3d(image).astype(np.float32)
        if means is not None and self.needs_set:
            grey = as_grey(image)
            channels += (self._match_set(grey, means, noise) - grey)[..., None]
        if self.low_pass or self.high_pass or self.phase_coherence < 1:
            channels = self._filter_channels(channels, phase_noise)
        mean = as_grey(channels.reshape(image.shape)).mean()
        channels = mean + self.contrast * (channels - mean) + self.noise * noise[..., None]
        if self.negative:
            channels = 1 - channels
        if self.upside_down:
            channels = channels[::-1, ::-1]
        clipped_fraction = float(np.mean(np.abs(channels - 0.5) > 0.5 + 0.5 / 255))
        return np.clip(channels, 0, 1).reshape(image.shape), clipped_fraction

    def _filter_channels(self, channels: np.ndarray, phase_noise: np.ndarray) -> np.ndarray:
        shape = channels.shape[:2]
        gain = np.exp(1j * (1 - self.phase_coherence) * _compute_phase_offsets(phase_noise))
        if self.low_pass:
            gain *= 0.5 ** ((compute_frequencies(shape) / self.low_pass) ** 2)
        if self.high_pass:
            gain *= 1 - 0.5 ** ((compute_frequencies(shape) / self.high_pass) ** 2)
        gain[0, 0] = 1
        spectrum = fft.rfft2(channels, axes=(0, 1)) * gain[..., None]
        return fft.irfft2(spectrum, shape, axes=(0, 1))

    def _match_set(self, grey: np.ndarray, means: SetMeans, tie_breaker: np.ndarray) -> np.ndarray:
        if self.match_spectrum:
            spectrum = fft.rfft2(grey.astype(float))
            amplitude = means.amplitude
            if self.match_spectrum == "radial":
                rings = np.rint(compute_frequencies(grey.shape)).astype(int)
                image_profile = np.bincount(rings.flat, abs(spectrum).flat)
                target_profile = np.bincount(rings.flat, amplitude.flat)
                ring_gains = target_profile / np.maximum(image_profile, 1e-6)
                amplitude = abs(spectrum) * ring_gains[rings]
            grey = fft.irfft2(amplitude * np.exp(1j * np.angle(spectrum)), grey.shape)
        if self.match_luminance == "mean":
            scale = means.deviation / max(grey.std(), 1e-4)
            grey = means.levels.mean() + scale * (grey - grey.mean())
        elif self.match_luminance == "histogram":
            ranks = np.argsort(np.lexsort((tie_breaker.ravel(), grey.ravel())))
            grey = means.levels[ranks].reshape(grey.shape)
        return grey


def _compute_phase_offsets(noise: np.ndarray) -> np.ndarray:
    """Return the phases of real `noise`, which keep an image real; 0 for purely real terms."""
    spectrum = fft.rfft2(noise.astype(float))
    return np.where(np.abs(spectrum.imag) < 1e-9, 0, np.angle(spectrum))
