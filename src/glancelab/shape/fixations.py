"""Fixations that learn a shape (Renninger 2003; Renninger, Verghese and Coughlan 2007).

The outline is a sequence of edgelets, each with one of 8 orientations. At an eccentricity of E
degrees, an edgelet is pooled with those within r = slope × (E + offset). The pool's orientation
histogram is the likelihood that updates the edgelet's posterior.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, Any

import cv2
import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field
from scipy import ndimage, optimize

from glancelab.compute.kernels import compile_kernel, log_positive
from glancelab.errors import GlancelabError, make_unknown_name_error
from glancelab.shape.outlines import (
    MaskSource,
    fill_polygon,
    find_contours,
    measure_bounds,
    read_mask,
    resample_outline,
    smooth_outline,
)
from glancelab.validation.parameters import check_parameters

STRATEGIES = ("global", "local", "saliency", "random")
MAX_FIXATIONS = 200
ORIENTATION_COUNT = 8
# In degrees.
EDGELET_SPACING = 0.1
RADIUS_STEP = 0.05
_LIKELIHOOD_FLOOR = 0.01
_MAX_EDGELETS = 3000
_TIE_TOLERANCE = 1e-9


@compile_kernel
def _compute_likelihoods(
    edgelets: np.ndarray, orientations: np.ndarray, radius_count: int
) -> np.ndarray:
    """Return each pool's histogram, shape (n_edgelets, n_orientations, `radius_count`)."""
    likelihoods = np.zeros((len(edgelets), ORIENTATION_COUNT, radius_count), np.float32)
    for i in range(len(edgelets)):
        for j in range(len(edgelets)):
            radius = int(np.ceil(abs(edgelets[i] - edgelets[j]) / RADIUS_STEP - 1e-9))
            if radius < radius_count:
                likelihoods[i, orientations[j], radius] += 1
        counts = np.zeros(ORIENTATION_COUNT, np.float32)
        for radius in range(radius_count):
            for orientation in range(ORIENTATION_COUNT):
                counts[orientation] += likelihoods[i, orientation, radius]
            total = counts.sum()
            for orientation in range(ORIENTATION_COUNT):
                frequency = counts[orientation] / total
                likelihoods[i, orientation, radius] = frequency + _LIKELIHOOD_FLOOR
    return likelihoods


@compile_kernel
def _compute_remaining_entropy(
    likelihoods: np.ndarray,
    posterior: np.ndarray,
    edgelets: np.ndarray,
    x: np.ndarray,
    y: np.ndarray,
    slope: float,
    offset: float,
) -> np.ndarray:
    """Return the total entropy in bits after a fixation at each candidate (`x`, `y`).

    An edgelet's entropy depends only on its pooling radius, so it is tabulated by radius.
    """
    radius_count = likelihoods.shape[2]
    totals = np.zeros(x.size, np.float32)
    evidence = np.empty(radius_count, np.float32)
    entropy = np.empty(radius_count, np.float32)
    radii = np.empty(x.size, np.uint32)
    radius_slope = np.float32(slope / RADIUS_STEP)
    radius_intercept = np.float32(slope * offset / RADIUS_STEP + 0.5)
    max_radius = np.float32(radius_count - 1)
    log2_e = np.float32(1.4426950409)
    for i in range(len(edgelets)):
        evidence[:] = 0
        entropy[:] = 0
        for orientation in range(ORIENTATION_COUNT):
            probability = np.float32(posterior[i, orientation] + 1e-20)
            likelihood = likelihoods[i, orientation]
            for radius in range(radius_count):
                joint = probability * likelihood[radius]
                evidence[radius] += joint
                entropy[radius] -= joint * log_positive(joint)
        for radius in range(radius_count):
            nats = entropy[radius] / evidence[radius] + log_positive(evidence[radius])
            entropy[radius] = nats * log2_e
        edgelet_x, edgelet_y = np.float32(edgelets[i].real), np.float32(edgelets[i].imag)
        for j in range(x.size):
            eccentricity = np.sqrt((x[j] - edgelet_x) ** 2 + (y[j] - edgelet_y) ** 2)
            radii[j] = np.int32(min(radius_slope * eccentricity + radius_intercept, max_radius))
        for j in range(x.size):
            totals[j] += entropy[radii[j]]
    return totals


def compute_entropies(posterior: np.ndarray) -> np.ndarray:
    """Return the entropy in bits of each distribution along the last axis."""
    return -np.sum(posterior * np.log2(posterior + 1e-300), axis=-1)


@dataclass(frozen=True, eq=False)
class Viewer:
    """The fixation model for one shape. `Viewer.of` creates it from a silhouette.

    Positions are complex numbers x + iy, in degrees from the centre of the shape's bounding box,
    with y down.

    Parameters
    ----------
    outline : ndarray of complex, shape (n,)
        The closed outline.
    slope : float, default 0.1
        The increase of the pooling radius per degree of eccentricity.
    offset : float, default 0.8
        Degrees that are added to the eccentricity.
    grid : float, default 0.25
        The spacing of candidate fixations, in degrees.
    centre : complex, default 0
        The pixel of the source image that lies at position 0.
    scale : float, default 1.0
        Pixels of the source image per degree.
    """

    # `check_parameters` has no schema for arrays.
    outline: Any
    slope: Annotated[float, Field(gt=0, le=1)] = 0.1
    offset: Annotated[float, Field(ge=0, le=20)] = 0.8
    grid: Annotated[float, Field(ge=0.05, le=5)] = 0.25
    centre: complex = 0j
    scale: float = 1.0

    @classmethod
    def of(cls, mask: MaskSource, size_degrees: float = 12.5, **parameters: float) -> Viewer:
        """Create the model for the largest region of a silhouette.

        Parameters
        ----------
        mask : path, array-like or PIL.Image.Image
            A silhouette or an outline, as for `read_mask`.
        size_degrees : float, default 12.5
            The shape's longer extent, from 1 to 60.
        **parameters
            `slope`, `offset` and `grid`.

        Returns
        -------
        Viewer
        """
        check_parameters(cls, "fixations", parameters)
        if not isinstance(size_degrees, int | float) or not 1 <= size_degrees <= 60:
            raise GlancelabError(f"size_degrees must be between 1 and 60; got {size_degrees}.")
        contour = find_contours(read_mask(mask))[0]
        centre, extent = measure_bounds(contour)
        scale = (extent + 1) / size_degrees
        outline = (smooth_outline(contour, 1024) - centre) / scale
        return cls(outline, centre=centre, scale=scale, **parameters)

    @cached_property
    def edgelets(self) -> np.ndarray:
        """Positions along the outline, about 0.1° apart, shape (n_edgelets,)."""
        perimeter = np.abs(self.outline - np.roll(self.outline, 1)).sum()
        count = int(np.clip(perimeter / EDGELET_SPACING, 8, _MAX_EDGELETS))
        return resample_outline(self.outline, count)

    @cached_property
    def orientations(self) -> np.ndarray:
        """Each edgelet's orientation index, from 0 to 7."""
        tangents = np.roll(self.edgelets, -1) - np.roll(self.edgelets, 1)
        indices = np.rint(np.angle(tangents) / np.pi * ORIENTATION_COUNT).astype(np.int64)
        return indices % ORIENTATION_COUNT

    @cached_property
    def candidates(self) -> np.ndarray:
        """The grid of possible fixations, to 1° beyond the shape, shape (n_rows, n_columns)."""

        def make_axis(coordinates: np.ndarray) -> np.ndarray:
            step_count = np.ceil((np.abs(coordinates).max() + 1) / self.grid)
            return self.grid * np.arange(-step_count, step_count + 1)

        return make_axis(self.outline.real) + 1j * make_axis(self.outline.imag)[:, None]

    @cached_property
    def _likelihoods(self) -> np.ndarray:
        diagonal = 2 * abs(self.candidates[0, 0])
        max_radius = min(self.slope * (diagonal + self.offset), diagonal)
        radius_count = int(max_radius / RADIUS_STEP) + 2
        return _compute_likelihoods(self.edgelets, self.orientations, radius_count)

    def make_prior(self) -> np.ndarray:
        """Return the uniform distribution over orientations, shape (n_edgelets, 8)."""
        return np.full((len(self.edgelets), ORIENTATION_COUNT), 1 / ORIENTATION_COUNT)

    def update_posterior(self, posterior: np.ndarray, fixation: complex) -> np.ndarray:
        """Apply the evidence of one fixation.

        Parameters
        ----------
        posterior : ndarray of shape (n_edgelets, 8)
            The probability of each orientation before the fixation.
        fixation : complex
            Its position.

        Returns
        -------
        ndarray of shape (n_edgelets, 8)
            The probabilities after it.
        """
        radii = self.slope * (np.abs(self.edgelets - fixation) + self.offset)
        steps = np.minimum(np.floor(radii / RADIUS_STEP + 0.5), self._likelihoods.shape[2] - 1)
        joint = posterior * self._likelihoods[np.arange(len(steps)), :, steps.astype(int)]
        return joint / joint.sum(axis=1, keepdims=True)

    def iterate_posteriors(self, path: Iterable[complex]) -> Iterator[np.ndarray]:
        """Yield the prior, and then the posterior after each fixation.

        Parameters
        ----------
        path : iterable of complex
            The positions of the fixations.

        Yields
        ------
        ndarray of shape (n_edgelets, 8)
        """
        posterior = self.make_prior()
        yield posterior
        for fixation in path:
            posterior = self.update_posterior(posterior, fixation)
            yield posterior

    def compute_information(self, path: Iterable[complex]) -> np.ndarray:
        """Compute the fraction of the prior's entropy that fixations remove.

        Parameters
        ----------
        path : iterable of complex
            The positions of the fixations.

        Returns
        -------
        ndarray of shape (n_fixations + 1,)
            The fraction after 0, 1, 2, … fixations.
        """
        posteriors = self.iterate_posteriors(path)
        bits = np.array([compute_entropies(posterior).mean() for posterior in posteriors])
        return 1 - bits / np.log2(ORIENTATION_COUNT)

    def find_grid_indices(self, positions: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        """Find the nearest candidate to each position.

        Parameters
        ----------
        positions : complex or array-like of complex

        Returns
        -------
        rows, columns : ndarray of int
            Indices into `candidates`.
        """
        steps = (np.asarray(positions) - self.candidates[0, 0]) / self.grid
        row_count, column_count = self.candidates.shape
        rows = np.rint(steps.imag).astype(int).clip(0, row_count - 1)
        columns = np.rint(steps.real).astype(int).clip(0, column_count - 1)
        return rows, columns

    @cached_property
    def _saliency(self) -> np.ndarray:
        """Centre-surround contrast in intensity and in four orientations, after Itti and Koch."""
        polygon = (self.outline - self.candidates[0, 0]) / self.grid
        image = fill_polygon(polygon, self.candidates.shape).astype(np.float32)
        dy, dx = np.gradient(ndimage.gaussian_filter(image, 0.25 / self.grid))
        angles = np.arange(4) * np.pi / 4
        channels = [image, *(np.abs(dx * np.cos(angle) + dy * np.sin(angle)) for angle in angles)]
        saliency = np.zeros(image.shape)
        for channel, weight in zip(channels, (4, 1, 1, 1, 1), strict=True):
            for degrees in (0.25, 0.5, 1):
                centre = ndimage.gaussian_filter(channel, degrees / self.grid)
                surround = ndimage.gaussian_filter(channel, 4 * degrees / self.grid)
                contrast = np.abs(centre - surround)
                contrast = contrast / max(contrast.max(), 1e-9)
                saliency += weight * contrast * (1 - contrast.mean()) ** 2
        return saliency

    def _compute_information_gain(self, posterior: np.ndarray) -> np.ndarray:
        x = self.candidates.real.ravel().astype(np.float32)
        y = self.candidates.imag.ravel().astype(np.float32)
        remaining = _compute_remaining_entropy(
            self._likelihoods, posterior, self.edgelets, x, y, float(self.slope), float(self.offset)
        )
        return compute_entropies(posterior).sum() - remaining.reshape(self.candidates.shape)

    def _compute_local_entropy(self, posterior: np.ndarray) -> np.ndarray:
        """Return the summed entropy of the edgelets within 1° of each candidate."""
        entropy = np.zeros(self.candidates.shape)
        np.add.at(entropy, self.find_grid_indices(self.edgelets), compute_entropies(posterior))
        steps = np.arange(-int(1 / self.grid), int(1 / self.grid) + 1)
        disc = (np.hypot(steps, steps[:, None]) <= 1 / self.grid).astype(float)
        return cv2.filter2D(entropy, -1, disc, borderType=cv2.BORDER_CONSTANT)

    def compute_priority(
        self, strategy: str, posterior: np.ndarray, previous: Iterable[complex] = ()
    ) -> np.ndarray:
        """Compute a strategy's priority map for the next fixation.

        Parameters
        ----------
        strategy : {"global", "local", "saliency", "random"}
        posterior : ndarray of shape (n_edgelets, 8)
            The current probability of each orientation.
        previous : iterable of complex
            The fixations so far, near which "saliency" is inhibited.

        Returns
        -------
        ndarray of shape (n_rows, n_columns)
            One value per candidate. For "global", it is the information gain in bits.
        """
        match strategy:
            case "global":
                return self._compute_information_gain(posterior)
            case "local":
                return self._compute_local_entropy(posterior)
            case "saliency":
                distances = (np.abs(self.candidates - fixation) for fixation in previous)
                inhibitions = [1 - np.exp(-(distance**2) / 4.5) for distance in distances]
                return self._saliency * np.prod(inhibitions, axis=0)
            case "random":
                return np.ones(self.candidates.shape)
        raise make_unknown_name_error("strategy", strategy, STRATEGIES)

    def _find_best_candidates(self, priorities: np.ndarray) -> np.ndarray:
        return self.candidates[priorities >= priorities.max() - _TIE_TOLERANCE]

    def plan_fixations(
        self, strategy: str = "global", count: int = 8, seed: int | np.random.Generator = 0
    ) -> np.ndarray:
        """Fixate the candidate of highest priority, `count` times.

        Parameters
        ----------
        strategy : {"global", "local", "saliency", "random"}, default "global"
        count : int, default 8
            The number of fixations.
        seed : int or numpy.random.Generator, default 0
            Breaks ties.

        Returns
        -------
        ndarray of complex, shape (count,)
            The positions.
        """
        rng = np.random.default_rng(seed)
        posterior = self.make_prior()
        path: list[complex] = []
        for _ in range(count):
            priorities = self.compute_priority(strategy, posterior, path)
            path.append(rng.choice(self._find_best_candidates(priorities)))
            posterior = self.update_posterior(posterior, path[-1])
        return np.array(path)

    def score_fixations(
        self, strategy: str, path: np.ndarray, controls: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Score how well a strategy predicts each recorded fixation from the earlier ones.

        Parameters
        ----------
        strategy : {"global", "local", "saliency", "random"}
        path : ndarray of complex, shape (n_fixations,)
            The recorded positions.
        controls : ndarray of complex, optional
            The positions to compare with, such as fixations on other shapes. By default, all
            candidates.

        Returns
        -------
        roc_areas : ndarray of shape (n_fixations,)
            The fraction of `controls` with a lower priority than the fixation; ties count half.
        errors : ndarray of shape (n_fixations,)
            The distance in degrees from the candidate of highest priority.
        """
        roc_areas = []
        errors = []
        for index, posterior in zip(range(len(path)), self.iterate_posteriors(path), strict=False):
            priorities = self.compute_priority(strategy, posterior, path[:index])
            fixated = priorities[self.find_grid_indices(path[index])]
            others = (
                priorities if controls is None else priorities[self.find_grid_indices(controls)]
            )
            is_lower = others < fixated - _TIE_TOLERANCE
            is_tied = np.abs(others - fixated) <= _TIE_TOLERANCE
            roc_areas.append(np.mean(is_lower) + np.mean(is_tied) / 2)
            errors.append(np.abs(self._find_best_candidates(priorities) - path[index]).mean())
        return np.array(roc_areas), np.array(errors)

    def fit_slope(self, paths: list[np.ndarray]) -> tuple[float, float]:
        """Fit the slope at which the global strategy gains information as fast as `paths` do.

        Parameters
        ----------
        paths : list of ndarray of complex
            Recorded fixations. Their information is computed with this viewer's slope.

        Returns
        -------
        slope : float
            From 0.01 to 1.
        rms_error : float
            The root mean square difference between the information curves at that slope.
        """
        curves = [self.compute_information(path)[1:] for path in paths]
        max_length = max(map(len, paths))

        def compute_error(log_slope: float) -> float:
            viewer = replace(self, slope=float(np.exp(log_slope)))
            predicted = viewer.compute_information(viewer.plan_fixations("global", max_length))[1:]
            residuals = np.concatenate([curve - predicted[: len(curve)] for curve in curves])
            return float(np.mean(residuals**2))

        result = optimize.minimize_scalar(
            compute_error, bounds=np.log([0.01, 1]), options={"xatol": 0.02}
        )
        return float(np.exp(result.x)), float(result.fun**0.5)
