"""Two global baselines from Fei-Fei (2005, section 7.2.1): the power spectrum, and the sky."""

from dataclasses import dataclass
from typing import ClassVar, Literal

import cv2
import numpy as np
from scipy import fft

from glancelab.data.image_records import ImageRecord
from glancelab.data.images import rescale_image
from glancelab.data.model_file import storable
from glancelab.features.descriptors import standardise_rows
from glancelab.models.base import ImageModel
from glancelab.models.classifiers.choice import ClassifierChoice, ClassifierName
from glancelab.models.classifiers.distances import Distance
from glancelab.models.classifiers.linear import learn_nearest_mean
from glancelab.models.classifiers.margins import Margin
from glancelab.models.classifiers.protocol import Classifier
from glancelab.models.explanation import Panel, compute_occlusion_evidence

Cue = Literal["log-power", "power", "sky"]
_SIDE = 128
_HANN_WINDOW = np.outer(np.hanning(_SIDE), np.hanning(_SIDE)).astype(np.float32)
# A tenth of the power of 8-bit quantisation noise.
_POWER_FLOOR = 3e-4
# Three horizontal bands: bright, middle and dark.
_SKY_TEMPLATE = standardise_rows(np.repeat(1.0 - np.arange(_SIDE) * 3 // _SIDE, _SIDE)[None])[0]


@storable("spectrum encoder")
@dataclass(frozen=True)
class SpectrumEncoder:
    """Computes one global `cue` of an image. It learns nothing."""

    cue: Cue

    def get_input_pixels(self, record: ImageRecord) -> np.ndarray:
        """Return the central square, or for `sky` the whole image, resized to 128 × 128."""
        grey = record.pixels(grey=True)
        if self.cue == "sky":
            return cv2.resize(grey, (_SIDE, _SIDE), interpolation=cv2.INTER_AREA)
        side = min(grey.shape)
        top, left = ((extent - side) // 2 for extent in grey.shape)
        return rescale_image(grey[top : top + side, left : left + side], _SIDE / side)

    def _encode_square(self, square: np.ndarray) -> np.ndarray:
        if self.cue == "sky":
            return (standardise_rows(square.reshape(1, -1)) @ _SKY_TEMPLATE).astype(np.float32)
        power = np.abs(fft.rfft2((square - square.mean()) * _HANN_WINDOW)).ravel() ** 2
        return np.log(power + _POWER_FLOOR) if self.cue == "log-power" else power

    def encode_images(self, records: list[ImageRecord]) -> np.ndarray:
        """Return the (images, features) vectors."""
        return np.array([self._encode_square(self.get_input_pixels(record)) for record in records])

    def explain_margin(self, record: ImageRecord, margin: Margin) -> list[Panel]:
        """Return the margin lost by fading each window to the mean, and the log spectrum."""
        square = self.get_input_pixels(record)
        coordinates = (np.arange(_SIDE) + 0.5) / _SIDE

        def encode_without_window(x: float, y: float, radius: float) -> np.ndarray:
            fade_weights = np.exp(
                -((coordinates - x) ** 2 + (coordinates[:, None] - y) ** 2) / (2 * radius**2)
            )
            faded = square + fade_weights * (square.mean() - square)
            return self._encode_square(faded.astype(np.float32))

        vector = self._encode_square(square)
        evidence = compute_occlusion_evidence(margin, vector, encode_without_window)
        panels = [Panel("Evidence", square, evidence)]
        if self.cue != "sky":
            power = np.abs(fft.fftshift(fft.fft2((square - square.mean()) * _HANN_WINDOW))) ** 2
            log_power = cv2.normalize(np.log(power + _POWER_FLOOR), None, 0, 1, cv2.NORM_MINMAX)
            panels.append(Panel("Log power", log_power))
        return panels


@dataclass(eq=False, repr=False, kw_only=True)
class SpectrumModel(ClassifierChoice, ImageModel):
    """Correlate the central square's power spectrum with each class's mean spectrum.

    Parameters
    ----------
    cue : {"log-power", "power", "sky"}
        The features. `sky` is one value: the image's correlation with bright, middle and dark
        horizontal bands.
    classifier : str
        Any classifier of `ClassifierChoice` that accepts negative features.
    distance : {"l2", "cosine"}
        The distance of the `nearest` classifier.
    """

    name: ClassVar[str] = "spectrum"
    learns_features: ClassVar[bool] = False

    cue: Cue = "log-power"
    classifier: ClassifierName = "template"
    distance: Distance = "l2"

    def validate_parameters(self) -> None:
        """Validate the parameters, and refuse a classifier that needs histograms."""
        super().validate_parameters()
        self._require_signed_classifier("spectra")

    def _learn_encoder(self, records: list[ImageRecord], seed: int) -> SpectrumEncoder:
        return SpectrumEncoder(self.cue)

    def _learn_classifier(self, vectors: np.ndarray, labels: np.ndarray, seed: int) -> Classifier:
        if self.cue == "sky" and self.classifier == "template":  # One value has no correlation.
            return learn_nearest_mean(vectors, labels)
        return super()._learn_classifier(vectors, labels, seed)
