"""Improved Fisher vectors (Perronnin, Sánchez and Mensink 2010).

With posteriors q_nk and u_nk = (x_n − μ_k) / σ_k, the vector is every component's

    Σ_n q_nk u_nk / (N √w_k),   then every component's   Σ_n q_nk (u_nk² − 1) / (N √(2 w_k)).

That is VLFeat's order and sign, 2KD values. scikit-image adds K weight terms and negates the second
block. The improved vector takes signed square roots, and is then scaled to unit L2 norm.
"""

import numpy as np

from glancelab.compute.kernels import compile_kernel
from glancelab.features.mixture import Mixture


@compile_kernel
def _compute_gradients(
    statistics: np.ndarray,
    weights: np.ndarray,
    means: np.ndarray,
    variances: np.ndarray,
    out: np.ndarray,
) -> None:
    """Write the (2, K, D) gradients for the means and the variances to `out`."""
    dimension_count = means.shape[1]
    count = max(statistics[:, -1].sum(), np.float32(1))
    for k in range(len(weights)):
        first_moments = statistics[k]
        second_moments = statistics[k, dimension_count:]
        mass = statistics[k, -1]
        scale = np.float32(1) / (count * np.sqrt(weights[k]))
        for d in range(dimension_count):
            mean = means[k, d]
            precision = np.float32(1) / variances[k, d]
            mean_term = first_moments[d] - mass * mean
            variance_term = (
                second_moments[d] - mean * first_moments[d] - mean * mean_term
            ) * precision - mass
            out[0, k, d] = scale * mean_term * np.sqrt(precision)
            out[1, k, d] = scale * variance_term * np.float32(0.5**0.5)


@compile_kernel
def _normalise_gradients(gradients: np.ndarray, balance: float, norm: float) -> None:
    """In place: take signed square roots, balance the components, and scale to L2 `norm`."""
    component_count, dimension_count = gradients.shape[1:]
    gains = np.zeros(component_count)
    total = 0.0
    for k in range(component_count):
        energy = np.float32(0)
        for d in range(dimension_count):
            energy += abs(gradients[0, k, d]) + abs(gradients[1, k, d])
        if energy > 0:
            gains[k] = energy ** (-balance / 2)
            total += energy * gains[k] ** 2
    for k in range(component_count):
        gain = np.float32(gains[k] * norm / np.sqrt(total) if total > 0 else 0)
        for order in range(2):
            row = gradients[order, k]
            for d in range(dimension_count):
                row[d] = np.copysign(np.sqrt(abs(row[d])) * gain, row[d])


def fisher_vector(
    descriptors: np.ndarray,
    mixture: Mixture,
    *,
    cells: np.ndarray | None = None,
    cell_count: int = 1,
    improved: bool = True,
    balance: float = 0,
    occupancy: float = 0,
) -> np.ndarray:
    """Encode the descriptors of one image as a Fisher vector, in VLFeat's order and sign.

    Parameters
    ----------
    descriptors : ndarray of shape (n_descriptors, D)
        Float descriptors. With none, the vector is zero.
    mixture : Mixture
        A mixture of K components in D dimensions.
    cells : ndarray of shape (n_descriptors,), optional
        The index of each descriptor's spatial cell, from 0 to `cell_count` − 1.
    cell_count : int, default=1
        With several cells, the whole image's vector is followed by each cell's, and the cells
        together have the same norm as the whole.
    improved : bool, default=True
        Whether to take signed square roots and scale to unit L2 norm.
    balance : float, default=0
        With `improved`, each component's values are divided by their L2 norm to this power, which
        reduces the weight of repeated texture. 1 is intra-normalisation.
    occupancy : float, default=0
        If not 0, append the square root of the fraction of descriptors in each cell and component,
        times this weight. The gradients omit these fractions, which are what distinguishes simple
        stimuli.

    Returns
    -------
    ndarray of shape (n_features,) and dtype float32
        2KD values for one cell, or 2KD (`cell_count` + 1) for several. `occupancy` adds
        K × `cell_count` values.

    References
    ----------
    Perronnin, Sánchez and Mensink (2010). Improving the Fisher kernel for large-scale image
    classification. ECCV.

    Arandjelović and Zisserman (2013). All about VLAD. CVPR.
    """
    if cells is not None and len(cells) != len(descriptors):
        raise ValueError(f"cells must have length {len(descriptors)}; got {len(cells)}.")
    if cells is not None and (cells // cell_count != 0).any():
        raise ValueError(
            f"cells must be from 0 to {cell_count - 1}; got {cells.min()} to {cells.max()}."
        )
    cell_statistics = mixture.compute_statistics(descriptors, cells, cell_count)
    if cell_count == 1:
        block_statistics = [cell_statistics[0]]
        norms = [1.0]
    else:
        block_statistics = [cell_statistics.sum(axis=0), *cell_statistics]
        norms = [0.5**0.5] + [(0.5 / cell_count) ** 0.5] * cell_count
    blocks = np.empty((len(norms), 2, *mixture.means.shape), np.float32)
    for statistics, norm, block in zip(block_statistics, norms, blocks, strict=True):
        _compute_gradients(statistics, mixture.weights, mixture.means, mixture.variances, block)
        if improved:
            _normalise_gradients(block, float(balance), norm)
    if not occupancy:
        return blocks.reshape(-1)
    fractions = cell_statistics[..., -1].ravel() / max(len(descriptors), 1)
    return np.concatenate([blocks.reshape(-1), np.float32(occupancy) * np.sqrt(fractions)])
