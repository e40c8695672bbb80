"""The thesis' hypotheses: each choice of P regions, assigned to the parts from left to right.

With X the other parts' positions minus the first's, over the first's radius s, and α an area,

    ℓ(ω, h) = ln π_ω − ln |H| + ln f(X) + (P − 1)(ln α − 2 ln s) + Σ_p ln f_p(A_p) / f_bg(A_p),

and ln R is the log of the sum of exp ℓ. The thesis omits the Jacobian and the background's density.
In the kernels, c indexes components ω, h hypotheses, p parts, k appearance dimensions and n
regions; d is the dimension of X.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import combinations
from typing import Literal

import numpy as np

from glancelab.compute.kernels import (
    compile_inner_kernel,
    compile_kernel,
    exp_negative,
    log_positive,
    log_sum_exp,
)
from glancelab.compute.lanes import (
    LANE_COUNT,
    is_any_less,
    load_lanes,
    multiply_add,
    store_lanes,
    zero_lanes,
)
from glancelab.data.model_file import storable
from glancelab.models.constellation.category import CategoryStatistics, Cues, Mixture
from glancelab.models.constellation.distributions import Density, SufficientStatistics
from glancelab.models.constellation.regions import (
    Regions,
    extract_salient_regions,
    make_salient_frame,
)

# The mean, whitener, constant and power of a `Density`.
type _PackedDensity = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]
# Log weights, shape, appearance, and whether shape and appearance are used.
type OrderedParameters = tuple[np.ndarray, _PackedDensity, _PackedDensity, bool, bool]
# The shapes of `_fill_shapes`, (dimensions, regions) appearances, and the hypotheses.
type PackedRegions = tuple[np.ndarray, np.ndarray, np.ndarray]

F32 = np.float32
# α, in square pixels of the frame.
AREA = 60_000
MAX_HYPOTHESES = 1_000_000
_DOUBLE_LANE_COUNT = 2 * LANE_COUNT
# Hypotheses with a smaller posterior probability are omitted from the statistics.
_MIN_POSTERIOR = 1e-7
_HALF_LOG_TWO_PI = 0.9189385332


@lru_cache(maxsize=16)
def enumerate_hypotheses(region_count: int, part_count: int) -> np.ndarray:
    """Return the (parts, hypotheses) region indices, in lexicographic order."""
    row_dtype = np.dtype((np.uint32, part_count))
    rows = np.fromiter(combinations(range(region_count), part_count), row_dtype)
    return np.ascontiguousarray(rows.T)


@lru_cache(maxsize=16)
def _enumerate_runs(region_count: int, part_count: int) -> np.ndarray:
    """Return a row for each run: its start index, followed by its first hypothesis.

    Within a run only the last part changes, through consecutive regions. A run is written one SIMD
    vector at a time; the next run overwrites the lanes beyond its end.
    """
    assignments = enumerate_hypotheses(region_count, part_count)
    starts = np.append(0, np.flatnonzero(assignments[-1, :-1] == region_count - 1) + 1)
    return np.ascontiguousarray(np.column_stack([starts, assignments[:, starts].T]), np.uint32)


@compile_inner_kernel
def _fill_shapes(
    geometry: np.ndarray, region_count: int, runs: np.ndarray, out: np.ndarray
) -> None:
    """Write a row for each coordinate of X, and a last row for the term in α and s.

    The rows of `geometry` are x, y, 1 / s and that term.
    """
    part_count = runs.shape[1] - 1
    zero = zero_lanes(LANE_COUNT)
    stride = out.shape[1]
    for run in range(len(runs)):
        first = runs[run, 1]
        last = np.int64(runs[run, part_count])
        for i in range(0, region_count - last, LANE_COUNT):
            h = np.int64(runs[run, 0]) + i
            for axis in range(2):
                origin = geometry[axis, first]
                scale = geometry[2, first]
                for p in range(1, part_count - 1):
                    offset = (geometry[axis, runs[run, p + 1]] - origin) * scale
                    store_lanes(out, (2 * p - 2 + axis) * stride + h, zero + offset)
                positions = load_lanes(geometry, axis * geometry.shape[1] + last + i, zero)
                store_lanes(
                    out, (2 * part_count - 4 + axis) * stride + h, (positions - origin) * scale
                )
            store_lanes(out, (2 * part_count - 2) * stride + h, zero + geometry[3, first])


@compile_kernel
def _pack_arrays(
    geometry: np.ndarray,
    appearances: np.ndarray,
    runs: np.ndarray,
    hypothesis_count: int,
    area: float,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the shapes and appearances of `PackedRegions`, for regions from left to right."""
    region_count, dimensions = appearances.shape
    part_count = runs.shape[1] - 1
    # Every row is padded, so that whole SIMD vectors can be read and written.
    padded_count = (region_count + 2 * LANE_COUNT - 2) // LANE_COUNT * LANE_COUNT
    packed_geometry = np.zeros((4, padded_count), F32)
    packed_appearances = np.zeros((dimensions, padded_count), F32)
    for n in range(region_count):
        inverse_radius = 2 / geometry[n, 2]
        packed_geometry[0, n] = geometry[n, 0]
        packed_geometry[1, n] = geometry[n, 1]
        packed_geometry[2, n] = inverse_radius
        packed_geometry[3, n] = (part_count - 1) * np.log(area * inverse_radius**2)
        for k in range(dimensions):
            packed_appearances[k, n] = appearances[n, k]
    shapes = np.empty((2 * part_count - 1, (hypothesis_count // LANE_COUNT + 3) * LANE_COUNT), F32)
    shapes[:, hypothesis_count:] = 0
    _fill_shapes(packed_geometry, region_count, runs, shapes)
    return shapes, packed_appearances


@compile_kernel
def _tabulate_appearance_terms(
    appearances: np.ndarray, density: _PackedDensity, c: int
) -> np.ndarray:
    """Return the (parts, regions) log ratios to the background, N(0, I)."""
    means, whiteners, constants, powers = density
    table = np.zeros((means.shape[1], appearances.shape[1]), F32)
    for p in range(len(table)):
        row = table[p]
        for k in range(len(appearances)):
            mean = F32(means[c, p, k, 0])
            scale = F32(whiteners[c, p, k, 0, 0])
            constant = F32(constants[c, p, k] + _HALF_LOG_TWO_PI)
            power = F32(powers[c, p, k])
            values = appearances[k]
            for n in range(row.size):
                q = ((values[n] - mean) * scale) ** 2
                penalty = power * log_positive(F32(1) + q) if power > 0 else F32(0.5) * q
                row[n] += constant - penalty + F32(0.5) * values[n] * values[n]
    return table


@compile_inner_kernel
def _fill_squared_distances(
    shapes: np.ndarray, affine: np.ndarray, hypothesis_count: int, out: np.ndarray
) -> None:
    """Write ‖W X + b‖², where `affine` is [W b] and W is lower triangular."""
    d = len(affine)
    zero = zero_lanes(_DOUBLE_LANE_COUNT)
    stride = shapes.shape[1]
    for h in range(0, hypothesis_count, _DOUBLE_LANE_COUNT):
        total = zero
        for i in range(0, d, 2):
            even = zero + affine[i, d]
            odd = zero + affine[i + 1, d]
            for j in range(i + 2):
                x = load_lanes(shapes, j * stride + h, zero)
                even = multiply_add(x, affine[i, j], even)
                odd = multiply_add(x, affine[i + 1, j], odd)
            total = multiply_add(even, even, multiply_add(odd, odd, total))
        store_lanes(out, h, total)


@compile_inner_kernel
def _fill_appearance_sums(
    table: np.ndarray, region_count: int, constant: float, scratch: np.ndarray, out: np.ndarray
) -> None:
    """Write `constant` plus the sum of each hypothesis' entries in `table`.

    The sums grow from the last part to the first. In lexicographic order, the choices for the
    later parts that follow region n are a suffix of all their choices.
    """
    part_count = len(table)
    zero = zero_lanes(LANE_COUNT)
    source, target = (out, scratch) if part_count % 2 else (scratch, out)
    count = region_count - part_count + 1
    for i in range(count):
        source[i] = F32(constant) + table[part_count - 1, part_count - 1 + i]
    for p in range(part_count - 2, -1, -1):
        later_part_count = part_count - 1 - p
        suffix_length = count
        start = 0
        for n in range(p, region_count - later_part_count):
            for i in range(0, suffix_length, LANE_COUNT):
                later_sums = load_lanes(source, count - suffix_length + i, zero)
                store_lanes(target, start + i, later_sums + table[p, n])
            start += suffix_length
            later_region_count = region_count - 1 - n
            suffix_length *= later_region_count - later_part_count
            suffix_length //= later_region_count
        count = start
        source, target = target, source


@compile_kernel
def _score_hypotheses(
    image: PackedRegions, parameters: OrderedParameters, c: int, q: np.ndarray, out: np.ndarray
) -> np.ndarray:
    """Return ℓ for each hypothesis under component `c`, as a view of `out`. `q` is scratch."""
    shapes, appearances, assignments = image
    log_weights, shape_density, appearance_density, uses_shape, uses_appearance = parameters
    count = assignments.shape[1]
    d = len(shapes) - 1
    table = _tabulate_appearance_terms(appearances, appearance_density, c)
    if not uses_appearance:
        table[:] = 0
    _fill_appearance_sums(table, assignments[-1, -1] + 1, log_weights[c] - np.log(count), q, out)
    if uses_shape:
        means, whiteners, constants, powers = shape_density
        affine = np.zeros((d, d + 1), F32)
        for i, j in np.ndindex(d, d):
            affine[i, j] = whiteners[c, i, j]
            affine[i, d] -= whiteners[c, i, j] * means[c, j]
        _fill_squared_distances(shapes, affine, count, q)
        constant = F32(constants[c])
        power = F32(powers[c])
        jacobians = shapes[d]
        if power > 0:
            for h in range(count):
                out[h] += constant + jacobians[h] - power * log_positive(F32(1) + q[h])
        else:
            for h in range(count):
                out[h] += constant + jacobians[h] - F32(0.5) * q[h]
    return out[:count]


@compile_kernel
def _compute_log_ratios(image: PackedRegions, parameters: OrderedParameters) -> np.ndarray:
    scratch = np.empty((2, image[0].shape[1]), F32)
    out = np.empty(len(parameters[0]))
    for c in range(len(out)):
        out[c] = log_sum_exp(_score_hypotheses(image, parameters, c, scratch[0], scratch[1]))
    return out


@compile_kernel
def _accumulate_statistics(
    image: PackedRegions,
    parameters: OrderedParameters,
    shape_sums: np.ndarray,
    appearance_sums: np.ndarray,
) -> float:
    """Add one image's [X 1]ᵀ[X 1] to `shape_sums`, A and A² to `appearance_sums`; return ln R."""
    shapes, appearances, assignments = image
    d = len(shapes) - 1
    count = assignments.shape[1]
    scratch = np.empty((1 + len(shape_sums), shapes.shape[1]), F32)
    selected = np.empty(count + 1, np.uint32)
    log_ratio = -np.inf
    for c in range(len(shape_sums)):
        component_scores = _score_hypotheses(image, parameters, c, scratch[-1], scratch[c])
        log_ratio = np.logaddexp(log_ratio, log_sum_exp(component_scores))
    zero = zero_lanes(LANE_COUNT)
    min_score = F32(log_ratio + np.log(_MIN_POSTERIOR))
    for c in range(len(shape_sums)):
        scores = scratch[c]
        selected_count = np.uint64(0)
        for start in range(0, count, LANE_COUNT):
            if not is_any_less(zero + min_score, load_lanes(scores, start, zero)):
                continue
            for h in range(start, min(start + LANE_COUNT, count)):
                # Branchless: the entry is overwritten unless the count advances.
                selected[selected_count] = h
                selected_count += np.uint64(scores[np.uint64(h)] > min_score)
        x = np.empty((d + 2, np.int64(selected_count)), F32)
        region_weights = np.zeros((len(assignments), appearances.shape[1]))
        weights = x[d + 1]
        for h in range(weights.size):
            weights[h] = scores[selected[h]]
            x[d, h] = 1
        for i in range(d):
            for h in range(weights.size):
                x[i, h] = shapes[i, selected[h]]
        for h in range(weights.size):
            weights[h] = exp_negative(min(weights[h] - F32(log_ratio), F32(0)))
        for h in range(weights.size):
            for p in range(len(assignments)):
                region_weights[p, assignments[p, selected[h]]] += weights[h]
        weighted_row = np.empty(weights.size)
        for i in range(d + 1):
            for h in range(weights.size):
                weighted_row[h] = np.float64(weights[h]) * x[i, h]
            for j in range(i + 1):
                product = 0.0
                for h in range(weights.size):
                    product += weighted_row[h] * x[j, h]
                shape_sums[c, i, j] += product
                shape_sums[c, j, i] = shape_sums[c, i, j]
        for p in range(len(assignments)):
            for k in range(len(appearances)):
                first = second = 0.0
                for n in range(appearances.shape[1]):
                    first += region_weights[p, n] * appearances[k, n]
                    second += region_weights[p, n] * appearances[k, n] * appearances[k, n]
                appearance_sums[0, c, p, k] += first
                appearance_sums[1, c, p, k] += second
    return log_ratio


def _pack_density(density: Density) -> _PackedDensity:
    return density.mean, density.whitener, density.constant, density.power


def _order_left_to_right(regions: Regions) -> np.ndarray:
    return np.lexsort(regions.geometry[:, 1::-1].T)


@storable("ordered constellation")
@dataclass(frozen=True)
class OrderedStructure:
    """The structure of the preset `thesis`: `parts` parts among at most `regions` regions."""

    parts: int
    regions: int
    cues: Cues

    def make_frame(self, grey: np.ndarray) -> np.ndarray:
        """Scale `grey` to the size at which regions are extracted."""
        return make_salient_frame(grey)

    def extract_regions(self, frame: np.ndarray) -> Regions:
        """Return the most salient regions of `frame`."""
        return extract_salient_regions(frame, self.regions)

    def normalise_appearances(self, appearances: np.ndarray) -> np.ndarray:
        """Return `appearances` unchanged."""
        return appearances

    def has_enough_regions(self, regions: Regions) -> bool:
        """Return whether there is at least one hypothesis."""
        return len(regions.geometry) >= self.parts

    def pack_regions(self, regions: Regions, area: float = AREA) -> PackedRegions:
        """Return the arrays of one image in the layout of the kernels."""
        order = _order_left_to_right(regions)
        count = len(order)
        assignments = enumerate_hypotheses(count, self.parts)
        runs = _enumerate_runs(count, self.parts)
        shapes, appearances = _pack_arrays(
            regions.geometry[order], regions.appearances[order], runs, assignments.shape[1], area
        )
        return shapes, appearances, assignments

    def pack_parameters(
        self, mixture: Mixture, cues: Cues | Literal["neither"] | None = None
    ) -> OrderedParameters:
        """Return `mixture` in the layout of the kernels. `cues` overrides the structure's."""
        cues = cues or self.cues
        return (
            mixture.log_weights,
            _pack_density(mixture.shape),
            _pack_density(mixture.appearance),
            cues in ("both", "shape"),
            cues in ("both", "appearance"),
        )

    def compute_log_ratios(self, image: PackedRegions, parameters: OrderedParameters) -> np.ndarray:
        """Return the log of each component's term in R."""
        return _compute_log_ratios(image, parameters)

    def find_best_hypothesis(
        self, regions: Regions, parameters: OrderedParameters
    ) -> tuple[int, np.ndarray]:
        """Return the component of the best hypothesis, and each part's row in `regions`."""
        image = self.pack_regions(regions)
        shapes, _, assignments = image
        component_count = len(parameters[0])
        scratch = np.empty((1 + component_count, shapes.shape[1]), F32)
        scores = np.array(
            [
                _score_hypotheses(image, parameters, c, scratch[-1], scratch[c])
                for c in range(component_count)
            ]
        )
        component, hypothesis = np.unravel_index(scores.argmax(), scores.shape)
        return int(component), _order_left_to_right(regions)[assignments[:, hypothesis]]

    def run_e_step(
        self, images: Sequence[PackedRegions], parameters: OrderedParameters
    ) -> tuple[float, CategoryStatistics]:
        """Return Σ ln R, and the statistics under each image's posterior over hypotheses."""
        d = 2 * self.parts - 2
        appearance_means = parameters[2][0]
        component_count, _, dimensions, _ = appearance_means.shape
        shape_sums = np.zeros((component_count, d + 1, d + 1))
        appearance_sums = np.zeros((2, component_count, self.parts, dimensions))
        log_ratio_sum = sum(
            _accumulate_statistics(image, parameters, shape_sums, appearance_sums)
            for image in images
        )
        counts = shape_sums[:, d, d]
        shape = SufficientStatistics(counts, shape_sums[:, d, :d], shape_sums[:, :d, :d])
        appearance = SufficientStatistics(
            counts[:, None, None] + np.zeros(appearance_sums.shape[1:]),
            appearance_sums[0, ..., None],
            appearance_sums[1, ..., None, None],
        )
        return log_ratio_sum, CategoryStatistics(counts, shape, appearance)
