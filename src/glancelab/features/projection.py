"""Principal components of descriptors."""

from dataclasses import dataclass

import numpy as np
lazy from sklearn.decomposition import PCA

from glancelab.data.model_file import storable


@storable("projection")
@dataclass(frozen=True, eq=False)
class Projection:
    """The affine map x ↦ x · `axes` − `shift`, with `axes` (D, d) and `shift` (d,)."""

    axes: np.ndarray
    shift: np.ndarray

    def __call__(self, descriptors: np.ndarray) -> np.ndarray:
        """Return the (n, d) projections of (n, D) `descriptors`."""
        projected = descriptors @ self.axes
        projected -= self.shift
        return projected


def learn_projection(descriptors: np.ndarray, dimensions: int) -> Projection:
    """Return the projection onto at most `dimensions` principal components of `descriptors`."""
    pca = PCA(min(dimensions, *descriptors.shape), svd_solver="covariance_eigh").fit(descriptors)
    axes = np.ascontiguousarray(pca.components_.T, dtype=np.float32)
    return Projection(axes, (pca.mean_ @ axes).astype(np.float32))
