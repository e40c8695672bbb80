"""The two kinds of fitted model that faces and text share: a classifier and a generative model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from glancelab.data.model_file import read_model_file


@cache
def read_parameters(path: Path) -> Mapping[str, Any]:
    """Return the named arrays, and sequences of arrays, of a shipped parameter file."""
    return read_model_file(path, lambda name: dict)


@dataclass(frozen=True, eq=False)
class Perceptron:
    """A network of rectified linear layers. The last row of each matrix in `layers` is its bias."""

    layers: Sequence[np.ndarray]

    def compute_logits(self, features: np.ndarray) -> np.ndarray:
        """Return the (n, outputs) logits of (n, inputs) `features`."""
        activations = np.asarray(features, np.float32)
        for index, layer in enumerate(self.layers):
            if index:
                activations = np.maximum(activations, 0)
            weights = layer.astype(np.float32)
            activations = activations @ weights[:-1] + weights[-1]
        return activations


@dataclass(frozen=True, eq=False)
class LinearAppearance:
    """A generative model: pixels are a weighted sum of basis images, plus Gaussian noise.

    Attributes
    ----------
    basis : ndarray of shape (n_pixels, n_weights)
    projection : ndarray of shape (n_weights, n_pixels)
        Maps pixels to the most probable weights.
    """

    basis: np.ndarray
    projection: np.ndarray

    @classmethod
    def from_basis(cls, basis: np.ndarray, ridge: np.ndarray | float) -> LinearAppearance:
        """Return the model in which `ridge` is the noise variance over each weight's variance."""
        basis = basis.astype(float)
        precision = basis.T @ basis + (ridge + 1e-6) * np.eye(basis.shape[1])
        return cls(basis, np.linalg.solve(precision, basis.T))

    def fit_weights(self, patches: np.ndarray) -> np.ndarray:
        """Return the most probable weights of each row of `patches`."""
        return patches @ self.projection.T

    def compute_errors(self, patches: np.ndarray) -> np.ndarray:
        """Return each row's mean squared residual, including the penalty on its weights."""
        centred = patches - patches.mean(axis=-1, keepdims=True)
        # At the ridge solution, |y − Bw|² + wᵀRw equals y·(y − Bw).
        residuals = centred - self.fit_weights(centred) @ self.basis.T
        return np.mean(centred * residuals, axis=-1)
