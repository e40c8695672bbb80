"""A star of parts about a hidden frame (a position and a scale), over dense regions.

Given the frame, parts are independent. Each is hidden with probability `occlusion`, or else lies at
a Gaussian offset in x, y and log scale, so the sum over all hypotheses is three short convolutions:

    R = mean over frames of Π_p [occlusion + (1 − occlusion) Σ_r P(r | frame) f_p(A_r) / f_bg(A_r)].

Offsets are in steps of the lattice. Student's t is approximated by the Gaussian of the same width.
In the kernels, c indexes components, p parts and s scales.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from glancelab.compute.kernels import compile_kernel, exp_negative, log_positive, log_sum_exp
from glancelab.data.model_file import storable
from glancelab.models.constellation.category import CategoryStatistics, Mixture
from glancelab.models.constellation.distributions import Density, SufficientStatistics
from glancelab.models.constellation.regions import (
    DENSE_REGION_SIDES,
    LATTICE_STEP,
    SCALE_STEP,
    Regions,
    extract_dense_regions,
    make_dense_frame,
)

# P(r | frame) for each component and part: integer offsets (levels, 2), spatial filter taps
# (levels, 2, taps), and the weights (3,) of the adjacent scales.
type _Filters = tuple[np.ndarray, np.ndarray, np.ndarray]

F32 = np.float32
# The size of each level's frame, relative to the middle level.
LEVEL_SCALES = SCALE_STEP ** (np.arange(len(DENSE_REGION_SIDES)) - len(DENSE_REGION_SIDES) // 2)
_FILTER_RADIUS = 2
_TAP_COUNT = 2 * _FILTER_RADIUS + 1
# Log ratios are clipped here, so that their exponentials fit in float32.
_MAX_LOG_RATIO = 60.0
# An image's statistics come from its best frames, above a probability relative to the best.
_MAX_FRAMES = 6
_MIN_RELATIVE_POSTERIOR = 0.02
# Parts overlap, so their appearance terms are down-weighted.
_APPEARANCE_WEIGHT = 0.5
# The fraction of a frame's width and height that the anchors span.
_ANCHOR_EXTENT = 0.75


class StarParameters(NamedTuple):
    """A mixture as arrays. An appearance term is `coefficients` · [A, A²] + `intercepts`."""

    log_weights: np.ndarray
    filters: _Filters
    coefficients: np.ndarray
    intercepts: np.ndarray


@compile_kernel
def _add_part_factor(
    part_ratios: np.ndarray,
    offsets: np.ndarray,
    taps: np.ndarray,
    scale_weights: np.ndarray,
    occlusion: float,
    scratch: np.ndarray,
    out: np.ndarray,
) -> None:
    """Add one part's log factor to `out`; like `part_ratios`, it is (scales, rows, columns)."""
    scale_count, height, width = part_ratios.shape
    size = height * width
    scale_filtered = scratch[0]
    row_filtered = scratch[1]
    flat_ratios = part_ratios.reshape(scale_count, size)
    start = (len(scale_filtered) - size) // 2
    for level in range(scale_count):
        target = scale_filtered[start : start + size]
        target[:] = 0
        for s in range(max(level - 1, 0), min(level + 2, scale_count)):
            weight = scale_weights[s - level + 1]
            source = flat_ratios[s]
            for i in range(size):
                target[i] += weight * source[i]
        dx = min(max(offsets[level, 0], -width), width)
        dy = min(max(offsets[level, 1], -height), height)
        # Rows are contiguous, so each tap masks the columns that would read an adjacent row.
        target = row_filtered[start : start + size]
        target[:] = 0
        for tap in range(_TAP_COUNT):
            shift = dx + tap - _FILTER_RADIUS
            weight = taps[level, 0, tap]
            source = scale_filtered[start + shift :]
            columns = scratch[2]
            lower = F32(-shift)
            upper = F32(width - shift)
            for i in range(size):
                is_inside = (columns[i] >= lower) & (columns[i] < upper)
                target[i] += weight * source[i] if is_inside else F32(0)
        # The vertical filter is unrolled over its five taps.
        first = start + (dy - _FILTER_RADIUS) * width
        weights = taps[level, 1]
        total = out.reshape(scale_count, size)[level]
        row0 = row_filtered[first:]
        row1 = row_filtered[first + width :]
        row2 = row_filtered[first + 2 * width :]
        row3 = row_filtered[first + 3 * width :]
        row4 = row_filtered[first + 4 * width :]
        w0, w1, w2, w3, w4 = weights[0], weights[1], weights[2], weights[3], weights[4]
        for i in range(size):
            visible = w0 * row0[i] + w1 * row1[i] + w2 * row2[i] + w3 * row3[i] + w4 * row4[i]
            total[i] += log_positive(F32(occlusion) + visible)


@compile_kernel
def _score_frames(terms: np.ndarray, filters: _Filters, occlusion: float) -> np.ndarray:
    """Return each frame's log ratio, from (components, parts, scales, rows, columns) `terms`."""
    offsets, taps, scale_weights = filters
    component_count, part_count, scale_count, height, width = terms.shape
    out = np.zeros((component_count, scale_count, height, width), F32)
    part_ratios = np.empty((scale_count, height, width), F32)
    # Two zero-padded filter buffers, and the column index of each position.
    scratch = np.zeros((3, (3 * height + 2 * _TAP_COUNT) * (width + 1)), F32)
    for i in range(height * width):
        scratch[2, i] = i % width
    flat_ratios = part_ratios.ravel()
    max_ratio = F32(np.exp(_MAX_LOG_RATIO))
    for c in range(component_count):
        for p in range(part_count):
            part_terms = terms[c, p].ravel()
            for i in range(flat_ratios.size):
                exponent = min(part_terms[i] - F32(_MAX_LOG_RATIO), F32(0))
                flat_ratios[i] = max_ratio * exp_negative(exponent)
            _add_part_factor(
                part_ratios,
                offsets[c, p],
                taps[c, p],
                scale_weights[c, p],
                occlusion,
                scratch,
                out[c],
            )
    return out


@compile_kernel
def _sum_over_frames(frame_scores: np.ndarray) -> np.ndarray:
    """Return each component's log of the sum of exp `frame_scores`."""
    return np.array([log_sum_exp(frame_scores[c].ravel()) for c in range(len(frame_scores))])


@compile_kernel
def _accumulate_posterior(
    terms: np.ndarray,
    filters: _Filters,
    occlusion: float,
    frame: np.ndarray,
    frame_weight: float,
    offset_moments: np.ndarray,
    region_weights: np.ndarray,
) -> None:
    """Add each part's posterior in one `frame` to `offset_moments` and `region_weights`."""
    offsets, taps, scale_weights = filters
    c, level, y0, x0 = frame
    _, part_count, scale_count, height, width = terms.shape
    for p in range(part_count):
        posterior = np.zeros((3, _TAP_COUNT, _TAP_COUNT))
        left = x0 + offsets[c, p, level, 0] - _FILTER_RADIUS
        top = y0 + offsets[c, p, level, 1] - _FILTER_RADIUS
        for s, j, i in np.ndindex(posterior.shape):
            if 0 <= level + s - 1 < scale_count and 0 <= top + j < height and 0 <= left + i < width:
                prior = scale_weights[c, p, s] * taps[c, p, level, 1, j] * taps[c, p, level, 0, i]
                term = min(terms[c, p, level + s - 1, top + j, left + i], _MAX_LOG_RATIO)
                posterior[s, j, i] = prior * np.exp(term)
        posterior *= frame_weight / (occlusion + posterior.sum())
        for s, j, i in np.ndindex(posterior.shape):
            if posterior[s, j, i] > 0:
                region_weights[c, p, level + s - 1, top + j, left + i] += posterior[s, j, i]
                scale = LEVEL_SCALES[level]
                offset = (left + i - x0) / scale, (top + j - y0) / scale, s - 1.0
                for axis in range(3):
                    for power in range(3):
                        offset_moments[power, c, p, axis] += (
                            posterior[s, j, i] * offset[axis] ** power
                        )


def _approximate_as_gaussian(density: Density) -> tuple[np.ndarray, np.ndarray]:
    """Return the (components, parts, dimensions) means and precisions."""
    degrees_of_freedom = np.where(density.power > 0, 2 * density.power - 1, 1)
    return density.mean[..., 0], density.whitener[..., 0, 0] ** 2 * degrees_of_freedom


def _make_gaussian_taps(distances: np.ndarray, precision: np.ndarray) -> np.ndarray:
    """Return Gaussian weights at `distances`, normalised along the last axis."""
    squares = precision[..., None] * distances**2
    weights = np.exp((squares.min(axis=-1, keepdims=True) - squares) / 2)
    return (weights / weights.sum(axis=-1, keepdims=True)).astype(F32)


def _select_probable_frames(frame_scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return rows (component, level, y, x) of the best frames, and their normalised weights."""
    scores = frame_scores.ravel()
    indices = np.argpartition(-scores, min(_MAX_FRAMES, scores.size) - 1)[:_MAX_FRAMES]
    weights = np.exp(scores[indices] - scores.max()).astype(float)
    is_probable = weights > _MIN_RELATIVE_POSTERIOR
    frames = np.column_stack(np.unravel_index(indices[is_probable], frame_scores.shape))
    return frames, weights[is_probable] / weights[is_probable].sum()


@storable("star constellation")
@dataclass(frozen=True)
class StarStructure:
    """The structure of the preset `strong`, with `parts` parts."""

    parts: int
    occlusion: float

    def make_frame(self, grey: np.ndarray) -> np.ndarray:
        """Scale `grey` to the size at which regions are extracted."""
        return make_dense_frame(grey)

    def extract_regions(self, frame: np.ndarray) -> Regions:
        """Return the dense regions of `frame`."""
        return extract_dense_regions(frame)

    def has_enough_regions(self, regions: Regions) -> bool:
        """Return whether the image has regions, which a flat image does not."""
        return len(regions.geometry) > 0

    def normalise_appearances(self, appearances: np.ndarray) -> np.ndarray:
        """Scale every row to the same norm, so that rare patterns do not dominate."""
        squared_norms = np.einsum("ij,ij->i", appearances, appearances)[:, None]
        return appearances * (appearances.shape[1] / (squared_norms + 1e-6)) ** 0.5

    def pack_regions(self, regions: Regions) -> Regions:
        """Return `regions`, which need no other layout."""
        return regions

    def compute_anchors(self, frame_size: np.ndarray) -> np.ndarray:
        """Return (parts, 3) offsets that spread the parts evenly over the centre of a frame."""
        height, width = frame_size / LATTICE_STEP * _ANCHOR_EXTENT
        row_count = int(np.clip(round((self.parts * height / width) ** 0.5), 1, self.parts))
        rows = np.array_split(np.arange(self.parts), row_count)
        return np.array(
            [
                [((i + 0.5) / len(row) - 0.5) * width, ((j + 0.5) / row_count - 0.5) * height, 0]
                for j, row in enumerate(rows)
                for i in range(len(row))
            ]
        )

    def _make_filters(self, shape: Density) -> _Filters:
        means, precisions = _approximate_as_gaussian(shape)
        centres = means[:, :, None, :2] * LEVEL_SCALES[:, None]
        offsets = np.rint(centres).astype(np.int64)
        taps = _make_gaussian_taps(
            (offsets - centres)[..., None] + np.arange(-_FILTER_RADIUS, _FILTER_RADIUS + 1),
            precisions[:, :, None, :2] / LEVEL_SCALES[:, None] ** 2,
        )
        scale_taps = _make_gaussian_taps(np.arange(-1, 2) - means[..., 2:], precisions[..., 2])
        return offsets, taps, (1 - F32(self.occlusion)) * scale_taps

    def pack_parameters(self, mixture: Mixture) -> StarParameters:
        """Return `mixture` in the layout of the kernels."""
        means, precisions = _approximate_as_gaussian(mixture.appearance)
        coefficients = np.concatenate([precisions * means, (1 - precisions) / 2], axis=-1)
        intercepts = np.sum(np.log(precisions) - precisions * means**2, axis=-1) / 2
        return StarParameters(
            mixture.log_weights,
            self._make_filters(mixture.shape),
            (_APPEARANCE_WEIGHT * coefficients.reshape(intercepts.size, -1)).astype(F32),
            (_APPEARANCE_WEIGHT * intercepts.reshape(-1, 1)).astype(F32),
        )

    def compute_appearance_terms(self, regions: Regions, parameters: StarParameters) -> np.ndarray:
        """Return the (components, parts, scales, rows, columns) log ratios of appearance."""
        terms = parameters.coefficients @ np.hstack([regions.appearances, regions.appearances**2]).T
        terms += parameters.intercepts
        return terms.reshape(-1, self.parts, *regions.lattice)

    def score_frames(self, terms: np.ndarray, parameters: StarParameters) -> np.ndarray:
        """Return the (components, scales, rows, columns) logs of each frame's term in R."""
        scores = _score_frames(terms, parameters.filters, self.occlusion)
        scores += (parameters.log_weights - np.log(scores[0].size)).astype(F32)[:, None, None, None]
        return scores

    def compute_log_ratios(self, regions: Regions, parameters: StarParameters) -> np.ndarray:
        """Return the log of each component's term in R."""
        terms = self.compute_appearance_terms(regions, parameters)
        return _sum_over_frames(self.score_frames(terms, parameters))

    def find_best_hypothesis(
        self, regions: Regions, parameters: StarParameters
    ) -> tuple[int, np.ndarray]:
        """Return the best frame's component, and each part's row; −1 if it is probably hidden."""
        terms = self.compute_appearance_terms(regions, parameters)
        scores = self.score_frames(terms, parameters)
        frame = np.unravel_index(scores.argmax(), scores.shape)
        component = int(frame[0])
        _, region_weights = self._compute_posterior(terms, parameters, [frame], [1.0])
        weights = region_weights[component]
        return component, np.where(weights.sum(axis=1) > 0.5, weights.argmax(axis=1), -1)

    def _compute_posterior(
        self,
        terms: np.ndarray,
        parameters: StarParameters,
        frames: Iterable[ArrayLike],
        frame_weights: Iterable[float],
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the offsets' moments 0 to 2, and the (components, parts, regions) weights."""
        moments = np.zeros((3, *terms.shape[:2], 3))
        weights = np.zeros(terms.shape, F32)
        filters = parameters.filters
        for frame, frame_weight in zip(frames, frame_weights, strict=True):
            _accumulate_posterior(
                terms, filters, self.occlusion, np.asarray(frame), frame_weight, moments, weights
            )
        return moments, weights.reshape(*terms.shape[:2], -1)

    def compute_statistics(
        self, regions: Regions, parameters: StarParameters, component: int | None = None
    ) -> CategoryStatistics:
        """Return one image's statistics. With a `component`, the frame is the whole image."""
        component_count = len(parameters.log_weights)
        if component is None:
            terms = self.compute_appearance_terms(regions, parameters)
            frames, frame_weights = _select_probable_frames(self.score_frames(terms, parameters))
        else:
            terms = np.zeros((component_count, self.parts, *regions.lattice), F32)
            frames = np.array([[component, *(np.array(regions.lattice) // 2)]])
            frame_weights = np.ones(1)
        moments, weights = self._compute_posterior(terms, parameters, frames, frame_weights)
        rows = np.flatnonzero(weights.any(axis=(0, 1)))
        weights = weights[..., rows].astype(float)
        appearances = regions.appearances[rows].astype(float)
        first = weights @ appearances
        second = weights @ appearances**2
        counts = weights.sum(axis=-1, keepdims=True) + np.zeros(first.shape)
        return CategoryStatistics(
            np.bincount(frames[:, 0], frame_weights, component_count),
            SufficientStatistics(moments[0], moments[1, ..., None], moments[2, ..., None, None]),
            SufficientStatistics(counts, first[..., None], second[..., None, None]),
        )
