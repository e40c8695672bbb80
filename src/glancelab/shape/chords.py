"""The candidate straight cuts of an outline, their features, and the parts that cuts produce."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from glancelab.compute.kernels import compile_kernel
from glancelab.shape.outlines import compute_signed_area

# A cut is a pair of indices into an outline.
type Cuts = list[tuple[int, int]]

OUTLINE_POINT_COUNT = 128


@compile_kernel
def _cross_product(a: complex, b: complex) -> float:
    return a.real * b.imag - a.imag * b.real


@compile_kernel
def _compute_visibility(points: np.ndarray, tolerance: float) -> np.ndarray:
    """Return whether the segment between each pair of points lies inside the polygon."""
    count = len(points)
    visibility = np.zeros((count, count), np.bool_)
    for i in range(count):
        for j in range(i + 1, count):
            direction = points[j] - points[i]
            direction /= max(abs(direction), 1e-12)
            is_inside = True
            # At each end, the segment must leave within the interior angle.
            for end, ray in ((i, direction), (j, -direction)):
                next_edge = points[(end + 1) % count] - points[end]
                previous_edge = points[end - 1] - points[end]
                is_inside_next = _cross_product(next_edge, ray) >= -tolerance
                is_inside_previous = _cross_product(ray, previous_edge) >= -tolerance
                if _cross_product(next_edge, previous_edge) >= 0:
                    is_inside &= is_inside_next and is_inside_previous
                else:
                    is_inside &= is_inside_next or is_inside_previous
            if not is_inside:
                continue
            previous_side = _cross_product(direction, points[count - 1] - points[i])
            for k in range(count):
                side = _cross_product(direction, points[k] - points[i])
                if side * previous_side < 0 and (k - j) % count > 1 and (k - i) % count > 1:
                    edge = points[k] - points[k - 1]
                    start_side = _cross_product(edge, points[i] - points[k])
                    end_side = _cross_product(edge, points[j] - points[k])
                    if start_side * end_side < 0:
                        is_inside = False
                        break
                previous_side = side
            visibility[i, j] = visibility[j, i] = is_inside
    return visibility


@compile_kernel
def _compute_nearest_distances(points: np.ndarray, queries: np.ndarray) -> np.ndarray:
    distances = np.empty(len(queries))
    for index, query in enumerate(queries):
        min_square = np.inf
        for point in points:
            square = (point.real - query.real) ** 2 + (point.imag - query.imag) ** 2
            min_square = min(min_square, square)
        distances[index] = np.sqrt(min_square)
    return distances


@dataclass(frozen=True, eq=False)
class Chords:
    """The candidate cuts of one outline.

    Attributes
    ----------
    points : ndarray of complex, shape (n_points,)
        The outline, centred and scaled to an area of 1.
    visibility : ndarray of bool, shape (n_points, n_points)
        Whether the segment between two points lies inside the outline.
    start, end : ndarray of int, shape (n_chords,)
        Point indices. The arc from `start` to `end` encloses the smaller side.
    area : ndarray of shape (n_chords,)
        The area of the smaller side.
    """

    points: np.ndarray
    visibility: np.ndarray
    start: np.ndarray
    end: np.ndarray
    area: np.ndarray

    @classmethod
    def from_outline(cls, outline: np.ndarray) -> Chords:
        """Find the interior chords that have a concave end and cut off a protrusion."""
        points = (outline - outline.mean()) / max(compute_signed_area(outline), 1e-9) ** 0.5
        visibility = _compute_visibility(points, 0.05 * np.abs(np.diff(points)).mean())
        first, second = np.nonzero(np.triu(visibility, 2))
        shoelace_sums = np.append(0, np.cumsum((points.conj() * np.roll(points, -1)).imag))
        closing_terms = (points[second].conj() * points[first]).imag
        area = (shoelace_sums[second] - shoelace_sums[first] + closing_terms) / 2
        start = np.where(area < 0.5, first, second)
        end = np.where(area < 0.5, second, first)
        chords = cls(points, visibility, start, end, np.minimum(area, 1 - area))

        shorter_arcs = np.minimum(chords.steps, len(points) - chords.steps) * chords.spacing
        is_selected = (chords.area > 0.001) & (shorter_arcs > 1.3 * chords.length)
        is_selected &= chords.compute_turning(3)[chords.ends].min(axis=0, initial=0) < -0.1
        return cls(
            points, visibility, start[is_selected], end[is_selected], chords.area[is_selected]
        )

    @cached_property
    def ends(self) -> np.ndarray:
        """`start` and `end`, shape (2, n_chords)."""
        return np.array([self.start, self.end])

    @cached_property
    def spacing(self) -> float:
        """The mean distance between consecutive points."""
        return float(np.abs(np.diff(self.points)).mean())

    @cached_property
    def vector(self) -> np.ndarray:
        """Each chord's displacement from start to end."""
        return self.points[self.end] - self.points[self.start]

    @cached_property
    def length(self) -> np.ndarray:
        """Each chord's length."""
        return np.maximum(np.abs(self.vector), 1e-6)

    @cached_property
    def steps(self) -> np.ndarray:
        """The number of outline edges from each chord's start to its end."""
        return (self.end - self.start) % len(self.points)

    @property
    def protrusion(self) -> np.ndarray:
        """Arc length divided by chord length."""
        return self.steps * self.spacing / self.length

    def _compute_secants(self, offset: int) -> np.ndarray:
        """Return the vector from each point to the one `offset` indices later."""
        return np.roll(self.points, -offset) - self.points

    def compute_turning(self, radius: int) -> np.ndarray:
        """Return each point's turning angle over ± `radius` points; negative where concave."""
        return np.angle(-self._compute_secants(radius) * self._compute_secants(-radius).conj())

    def compute_bends(self, radius: int, side: int) -> np.ndarray:
        """Return the angles (2, n_chords) at which the outline continues into each chord.

        `side` is 1 for the outline of the larger side, and -1 for that of the smaller.
        """
        at_start = self.vector * -self._compute_secants(-side * radius)[self.start].conj()
        at_end = self.vector.conj() * self._compute_secants(side * radius)[self.end]
        return np.angle([at_start, at_end])

    def compute_clearance(self, offset: float = 0) -> np.ndarray:
        """Return the distance from each chord's midpoint to the outline, in half chord lengths.

        The midpoint is first moved sideways by `offset` chord lengths.
        """
        centres = self.points[self.start] + self.vector * (0.5 + 1j * offset)
        return 2 * _compute_nearest_distances(self.points, centres) / self.length

    def compute_features(self) -> np.ndarray:
        """Return one row per chord, invariant to reflection. The shipped forests fix the order."""
        turning = {radius: self.compute_turning(radius) for radius in (1, 2, 3, 6, 12)}
        outline_features = (
            self.spacing,
            self.visibility.mean(),
            np.mean(np.abs(self.points) ** 2),
            np.mean(turning[2] < -0.4),
        )
        columns = [
            *self._compute_chord_features(turning),
            *self._compute_end_features(turning),
            *(np.full(len(self.start), value) for value in outline_features),
        ]
        return np.column_stack(columns).astype(np.float32)

    def _compute_chord_features(self, turning: dict[int, np.ndarray]) -> list[np.ndarray]:
        midpoints = self.points[self.ends].mean(axis=0)
        tips = self.points[(self.start + self.steps // 2) % len(self.points)]
        visibility_sums = np.append(0, np.cumsum(np.tile(self.visibility.mean(axis=1), 2)))
        return [
            self.length,
            self.area,
            self.protrusion,
            self.area / self.length**2,
            self.steps / len(self.points),
            self.area / (self.steps * self.spacing + self.length) ** 2,
            np.abs(midpoints),
            np.abs(tips - midpoints) / self.length,
            (visibility_sums[self.start + self.steps] - visibility_sums[self.start]) / self.steps,
            *(self.compute_clearance(offset) for offset in (0, 0.5, -0.5, 1, -1)),
            turning[3][self.ends].sum(axis=0),
        ]

    def _compute_end_features(self, turning: dict[int, np.ndarray]) -> list[np.ndarray]:
        """Return two columns per feature, with the more concave end first."""
        min_lengths = np.full(len(self.points), np.inf)
        np.minimum.at(min_lengths, self.ends.ravel(), np.tile(self.length, 2))
        min_turning = np.min([np.roll(turning[2], shift) for shift in range(-4, 5)], axis=0)
        point_features = (*turning.values(), turning[2] - min_turning, min_turning)
        pairs = [feature[self.ends] for feature in point_features]
        pairs.append(self.length / min_lengths[self.ends])
        pairs += [self.compute_bends(radius, side) for radius in (3, 10) for side in (1, -1)]
        order = np.argsort(turning[3][self.ends], axis=0)
        return [column for pair in pairs for column in np.take_along_axis(pair, order, 0)]

    def compute_distances(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """Return the summed end distances from each chord to each segment (`first`, `second`)."""
        start, end = self.points[self.start, None], self.points[self.end, None]
        return np.minimum(
            np.abs(start - first) + np.abs(end - second),
            np.abs(start - second) + np.abs(end - first),
        )

    def select_cuts(
        self,
        scores: np.ndarray,
        min_score: float,
        min_distance: float = 0.3,
        *,
        allow_common_ends: bool = True,
    ) -> Cuts:
        """Select chords greedily by score, suppressing those that cross or lie near a selection."""
        remaining = np.where(scores > min_score, scores, -np.inf)
        cuts = []
        while np.isfinite(remaining.max(initial=-np.inf)):
            best = remaining.argmax()
            start, end = int(self.start[best]), int(self.end[best])
            cuts.append((start, end))
            offsets = (self.ends - start) % len(self.points)
            is_inside = (offsets > 0) & (offsets < self.steps[best])
            is_outside = offsets > self.steps[best]
            distances = self.compute_distances(self.points[start], self.points[end])[:, 0]
            is_crossing = is_inside.any(axis=0) & is_outside.any(axis=0)
            is_suppressed = is_crossing | (distances < min_distance)
            if not allow_common_ends:
                is_suppressed |= ~(is_inside | is_outside).all(axis=0)
            remaining[is_suppressed] = -np.inf
        return cuts


def split_indices(point_count: int, cuts: Cuts) -> list[list[int]]:
    """Return the point indices of each part. A cut that crosses an earlier one is skipped."""
    parts = [list(range(point_count))]
    for cut in cuts:
        for part in parts:
            if not set(cut) <= set(part):
                continue
            first, last = sorted(map(part.index, cut))
            if 1 < last - first < len(part) - 1:
                parts.append(part[first : last + 1])
                del part[first + 1 : last]
                break
    return parts
