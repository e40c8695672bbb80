"""Groups of white dots, on black or in a black disc: Van Horn's (2011) classes, or a user's.

The thesis gives no dimensions, so the defaults are ours. Points are x + iy, with y up.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from pathlib import Path
from typing import Annotated, ClassVar, Literal

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field

from glancelab.data.images import as_bytes
from glancelab.data.tables.files import read_table
from glancelab.data.tables.values import parse_numbers
from glancelab.errors import GlancelabError
from glancelab.stimuli.base import Stimulus, StimulusKind
from glancelab.stimuli.raster import add_polygon
from glancelab.validation.options import format_entry
from glancelab.validation.parameters import Finite, Positive

Quadrant = Literal["upper-left", "upper-right", "lower-left", "lower-right"]
NonNegative = Annotated[float, Field(ge=0, allow_inf_nan=False)]
Point = tuple[Finite, Finite]
# Dot positions, and the values that were sampled for them.
type _Layout = tuple[np.ndarray, dict[str, object]]

MAX_SIDE = 4096
MAX_DOTS = 200
# The range of axis angles that are more than 45° from the default, trained one.
ROTATED_ANGLES = (86, 174)
# Default lengths in pixels. All scale with the image's side.
_DEFAULT_SIDE = 140
_DEFAULT_SPAN = (10, 15)
_DEFAULT_DISC_RADIUS = 28
_DEFAULT_WANDER = 30
_DISC_MARGIN = 2
# Whether the middle dot is shifted along the axis, and across it.
_SHIFTS = {"even": (0, 0), "bisection": (1, 0), "vernier": (0, 1), "both": (1, 1)}


def _sample_outline(
    radius: float, jaggedness: float, vertex_count: int, rng: np.random.Generator
) -> np.ndarray:
    """Return a polygon about 0 with radii `radius * (1 ± jaggedness)`; a circle at jaggedness 0."""
    scales = 1 + jaggedness * rng.uniform(-1, 1, vertex_count)
    phase = rng.random()
    if not jaggedness:
        vertex_count = 4 * int(8 + 3 * radius**0.5)
        phase = 0
        scales = np.sqrt(1 / np.sinc(2 / vertex_count))  # Gives the polygon the circle's area.
    return radius * scales * np.exp(2j * np.pi * (np.arange(vertex_count) + phase) / vertex_count)


def _sample_disc_points(radius: float, count: int, rng: np.random.Generator) -> np.ndarray:
    """Return `count` points, uniform in a disc about 0."""
    area_fractions, revolutions = rng.random((2, count))
    return radius * area_fractions**0.5 * np.exp(2j * np.pi * revolutions)


@dataclass(frozen=True, kw_only=True)
class DotDisplay(StimulusKind):
    """The geometry of all dot stimuli.

    Lengths are in pixels, or in degrees if `pixels_per_degree` is given. Default lengths are those
    for a side of 140 pixels, and scale with `size`.

    Parameters
    ----------
    size : float, optional
        The side of the image: 140 pixels by default, and at most 4,096.
    pixels_per_degree : float, optional
        Converts every length that is given from degrees.
    span : float or (float, float), optional
        The distance from the group's centre to its outermost dots, or a range. Default (10, 15).
    dot_radius : float, default 0.2
        As a fraction of the span.
    jaggedness : float, default 0.0
        The maximum relative variation of a dot's radius.
    disc : bool, default False
        Draw a black disc on white behind the dots.
    disc_radius : float, optional
        The group lies within this radius, whether or not the disc is drawn. Default 28.
    wander : float, optional
        The maximum offset of the disc's centre, in x and in y. Default 30.
    quadrant : {"upper-left", "upper-right", "lower-left", "lower-right"}, optional
        Confines the disc to one quadrant.
    """

    size: Positive | None = None
    pixels_per_degree: Positive | None = None
    span: Positive | tuple[Positive, Positive] | None = None
    dot_radius: Annotated[float, Field(gt=0, le=1)] = 0.2
    jaggedness: Annotated[float, Field(ge=0, le=0.9)] = 0.0
    disc: bool = False
    disc_radius: Positive | None = None
    wander: NonNegative | None = None
    quadrant: Quadrant | None = None

    def _to_pixels(self, length: ArrayLike | None, default: ArrayLike = 0) -> np.ndarray:
        """Convert `length` to pixels; if it is None, scale `default` to the image's side."""
        if length is None:
            return np.multiply(default, self._side / _DEFAULT_SIDE)
        return np.multiply(length, self.pixels_per_degree or 1)

    @cached_property
    def _side(self) -> int:
        return _DEFAULT_SIDE if self.size is None else round(float(self._to_pixels(self.size)))

    @cached_property
    def _span_range(self) -> np.ndarray:
        return np.sort(np.broadcast_to(self._to_pixels(self.span, _DEFAULT_SPAN), 2))

    @cached_property
    def _disc_radius(self) -> float:
        return float(self._to_pixels(self.disc_radius, _DEFAULT_DISC_RADIUS))

    @cached_property
    def _max_wander(self) -> float:
        """The largest offset that keeps the disc in the image, or in its quadrant."""
        half_extent = self._side / (4 if self.quadrant else 2)
        return half_extent - self._disc_radius * (1 + self.jaggedness / 5)

    @cached_property
    def _wander(self) -> float:
        wander = float(self._to_pixels(self.wander, _DEFAULT_WANDER))
        return min(wander, self._max_wander) if self.wander is None else wander

    def _compute_max_offset(self, extent: float, span: float) -> float:
        """Return how far a group can move in the disc, if dot centres lie within `extent` spans."""
        margin = float(self._to_pixels(None, _DISC_MARGIN))
        inner_radius = self._disc_radius * (1 - self.jaggedness / 5) - margin
        return inner_radius - span * (extent + self.dot_radius * (1 + self.jaggedness))

    def _check_geometry(self, min_distance: float, extent: float) -> None:
        """Check dots that are at least `min_distance` spans apart, and within `extent` spans."""
        if not 16 <= self._side <= MAX_SIDE:
            problem = f"the image would be {self._side} pixels across, not 16 to {MAX_SIDE}"
        elif min_distance <= 2 * self.dot_radius * (1 + self.jaggedness):
            problem = "dots could overlap. Lower dot_radius or jaggedness, or move them apart"
        elif self._span_range[0] * self.dot_radius < 0.5:
            problem = "dots would be under a pixel wide. Raise size, span or dot_radius"
        elif self._compute_max_offset(extent, self._span_range[1]) < 0:
            problem = "dots could leave their disc. Lower span, or raise disc_radius"
        elif not 0 <= self._wander <= self._max_wander:
            region = "its quadrant" if self.quadrant else "the image"
            problem = f"the dots' disc could leave {region}. Lower wander or disc_radius"
        else:
            return
        raise GlancelabError(f"{self.name}: {problem}.")

    def _sample_disc_centre(self, rng: np.random.Generator) -> complex:
        offset = complex(*rng.uniform(-1, 1, 2)) * self._wander
        if not self.quadrant:
            return offset
        corner = complex("right" in self.quadrant, "upper" in self.quadrant) - (0.5 + 0.5j)
        return offset + corner * self._side / 2

    def _render_dots(
        self, disc_centre: complex, dots: np.ndarray, radius: float, rng: np.random.Generator
    ) -> np.ndarray:
        image = np.full((self._side,) * 2, self.disc, np.float32)
        origin = self._side / 2
        rim = disc_centre + _sample_outline(self._disc_radius, self.jaggedness / 5, 64, rng)
        if self.disc:
            add_polygon(image, origin + rim.real, origin - rim.imag, -1.0)
        for dot in dots:
            outline = dot + _sample_outline(radius, self.jaggedness, 16, rng)
            add_polygon(image, origin + outline.real, origin - outline.imag, 1.0)
        return as_bytes(image)


@dataclass(frozen=True, kw_only=True)
class DotGroup(DotDisplay):
    """A rigid group of dots, at a random position, scale and angle.

    Parameters
    ----------
    angles : float or (float, float), default 0.0
        Degrees clockwise from vertical, or a range, which is sampled in steps of one degree.
    wedge : (float, float), optional
        A range within `angles` that is excluded.
    in_wedge : bool, default False
        Use only the angles in `wedge`.
    """

    angles: Finite | tuple[Finite, Finite] = 0.0
    wedge: tuple[Finite, Finite] | None = None
    in_wedge: bool = False

    def _sample_layout(self, label: str, rng: np.random.Generator) -> _Layout:
        """Return the dots of an upright group of span 1."""
        raise NotImplementedError

    @cached_property
    def _allowed_angles(self) -> np.ndarray:
        low, high = np.sort(np.broadcast_to(self.angles, 2))
        angles = low + np.arange(min(np.floor(high - low) + 1, 360))
        if self.wedge is None:
            return angles[:0] if self.in_wedge else angles
        is_in_wedge = (angles - min(self.wedge)) % 360 <= np.ptp(self.wedge)
        return angles[is_in_wedge == self.in_wedge]

    def _check_settings(self) -> None:
        if not self._allowed_angles.size:
            raise GlancelabError(
                f"{self.name}: no angle is left with angles={self.angles} and wedge={self.wedge}. "
                "Put the wedge within angles."
            )

    def _sample_stimulus(self, label: str, rng: np.random.Generator) -> Stimulus:
        layout, values = self._sample_layout(label, rng)
        span = rng.uniform(*self._span_range)
        disc_centre = self._sample_disc_centre(rng)
        angle = float(self._allowed_angles[int(rng.random() * len(self._allowed_angles))])
        max_offset = self._compute_max_offset(max(np.abs(layout).max(), 1), span)
        offset = max_offset * rng.random() ** 0.5 * np.exp(2j * np.pi * rng.random())
        dots = disc_centre + offset + span * layout * np.exp(-1j * np.radians(angle))
        radius = span * self.dot_radius
        values |= {"angle": angle, "span": span, "dot_radius": radius}
        values |= {"disc": self.disc, "jaggedness": self.jaggedness}
        origin = (self._side - 1) / 2
        positions = {f"dot{number}": dot for number, dot in enumerate(dots, 1)}
        for name, position in ({"disc": disc_centre} | positions).items():
            values |= {f"{name}_x": origin + position.real, f"{name}_y": origin - position.imag}
        return Stimulus(label, self._render_dots(disc_centre, dots, radius, rng), values)


@dataclass(frozen=True, kw_only=True)
class ThreeDots(DotGroup):
    """Van Horn's (2011) four classes of three dots.

    The middle dot is centred (`even`), or shifted along the axis (`bisection`), across it
    (`vernier`) or `both`.

    Parameters
    ----------
    angles : float or (float, float), default 40.0
        Degrees clockwise from vertical, or a range.
    shift : float, default 0.4
        The middle dot's displacement in either direction, as a fraction of the span.
    """

    name: ClassVar[str] = "dots"

    angles: Finite | tuple[Finite, Finite] = 40.0
    shift: Annotated[float, Field(gt=0, lt=1)] = 0.4

    @property
    def labels(self) -> list[str]:
        """The four classes."""
        return list(_SHIFTS)

    def _check_settings(self) -> None:
        super()._check_settings()
        self._check_geometry(1 - self.shift, max(1, self.shift * 2**0.5))

    def _sample_layout(self, label: str, rng: np.random.Generator) -> _Layout:
        signs = 2 * rng.integers(2, size=2) - 1
        along, across = self.shift * signs * np.array(_SHIFTS[label])
        return np.array([-1j, complex(across, along), 1j]), {"along": along, "across": across}


@dataclass(frozen=True, kw_only=True)
class DotPatterns(DotGroup):
    """One class for each of a user's dot patterns.

    Each pattern is centred. All are scaled by one factor, which puts the outermost dot at one span.

    Parameters
    ----------
    patterns : path or dict of str to sequence of (x, y)
        A table with the columns `label`, `x` and `y`, or the points by label. Required.
    dot_radius : float, default 0.15
        As a fraction of the span.
    jitter : float, default 0.0
        The maximum random displacement of each dot, as a fraction of the span.
    """

    name: ClassVar[str] = "dot-patterns"

    patterns: str | Path | dict[str, tuple[Point, ...]] | None = None
    dot_radius: Annotated[float, Field(gt=0, le=1)] = 0.15
    jitter: Annotated[float, Field(ge=0, le=1)] = 0.0

    def _load_patterns(self) -> Mapping[str, Sequence[Point]]:
        if not self.patterns:
            option = format_entry("settings", "patterns", "FILE.csv")
            raise GlancelabError(
                f"dot-patterns needs coordinates: give {option}, with the columns label, x and y."
            )
        if isinstance(self.patterns, dict):
            return self.patterns
        table = read_table(self.patterns, {"label": ("class", "pattern", "name"), "x": (), "y": ()})
        points = zip(parse_numbers(table, "x"), parse_numbers(table, "y"), strict=True)
        patterns: dict[str, list[Point]] = {}
        for label, point in zip(table.get_required("label"), points, strict=True):
            patterns.setdefault(label, []).append(point)
        return patterns

    @cached_property
    def _layouts(self) -> dict[str, np.ndarray]:
        layouts = {}
        for label, points in self._load_patterns().items():
            if not 2 <= len(points) <= MAX_DOTS:
                raise GlancelabError(
                    f"dot-patterns: {label!r} has {len(points)} dots; give 2 to {MAX_DOTS}."
                )
            dots = np.array([complex(*point) for point in points])
            layouts[label] = dots - dots.mean()
        max_radius = max(np.abs(layout).max() for layout in layouts.values())
        return {label: layout / (max_radius or 1) for label, layout in layouts.items()}

    @property
    def labels(self) -> list[str]:
        """The labels of the patterns."""
        return list(self._layouts)

    def _check_settings(self) -> None:
        super()._check_settings()
        min_distance = min(
            abs(first - second)
            for layout in self._layouts.values()
            for first, second in combinations(layout, 2)
        )
        self._check_geometry(min_distance - 2 * self.jitter, 1 + self.jitter)

    def _sample_layout(self, label: str, rng: np.random.Generator) -> _Layout:
        layout = self._layouts[label]
        return layout + _sample_disc_points(self.jitter, len(layout), rng), {}


@dataclass(frozen=True, kw_only=True)
class DotMasks(DotDisplay):
    """Non-overlapping jagged dots, scattered over every position that a group's dots can have.

    By default, `disc_radius` is the largest that fits the image or quadrant.

    Parameters
    ----------
    jaggedness : float, default 0.3
        The maximum relative variation of a dot's radius.
    disc : bool, default True
        Draw a black disc on white behind the dots.
    """

    name: ClassVar[str] = "dot-masks"

    jaggedness: Annotated[float, Field(ge=0, le=0.9)] = 0.3
    disc: bool = True

    @cached_property
    def _disc_radius(self) -> float:
        if self.disc_radius is not None:
            return float(self._to_pixels(self.disc_radius))
        return 0.98 * self._side / (4 if self.quadrant else 2) / (1 + self.jaggedness / 5)

    @property
    def labels(self) -> list[str]:
        """The single class, `mask`."""
        return ["mask"]

    def _check_settings(self) -> None:
        self._check_geometry(np.inf, 0)

    def _sample_stimulus(self, label: str, rng: np.random.Generator) -> Stimulus:
        span = self._span_range.mean()
        disc_centre = self._sample_disc_centre(rng)
        radius = span * self.dot_radius
        max_offset = self._compute_max_offset(0, span)
        candidate_count = min(int(2 * (max_offset / radius) ** 2) + 1, 20 * MAX_DOTS)
        dots = np.empty(0, complex)
        for candidate in disc_centre + _sample_disc_points(max_offset, candidate_count, rng):
            if np.all(np.abs(dots - candidate) > 2 * radius * (1 + self.jaggedness)):
                dots = np.append(dots, candidate)
        values = {"dots": len(dots), "dot_radius": radius}
        return Stimulus(label, self._render_dots(disc_centre, dots, radius, rng), values)
