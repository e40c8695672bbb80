"""Bounding boxes for one or several instances of each category."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from scipy import ndimage

from glancelab.data.boxes import Boxes, suppress_non_maxima
from glancelab.models.constellation.calibration import (
    Candidates,
    compute_calibrated_scores,
    load_coefficients,
)
from glancelab.models.constellation.encoder import ConstellationEncoder
from glancelab.models.constellation.ordered import OrderedStructure
from glancelab.models.constellation.regions import extract_salient_regions, make_dense_frame
from glancelab.models.constellation.star import LEVEL_SCALES, StarParameters, StarStructure

_MAX_ORDERED_INSTANCES = 20
# An octave has this many peaks per category times its zoom squared, up to the maximum.
_PEAKS_PER_FRAME = 4
_MAX_PEAKS_PER_OCTAVE = 100
# A star is searched for down to this fraction of the image's size, and this side in pixels.
_MIN_SIZE_FRACTION = 1 / 8
_MIN_SIDE = 48


def _iterate_zooms(grey: np.ndarray) -> Iterator[int]:
    """Yield 1, 2, 4, ... while an instance of 1 / zoom of the image is large enough."""
    yield 1
    zoom = 2
    while 1 / zoom >= _MIN_SIZE_FRACTION and grey.size**0.5 / zoom >= _MIN_SIDE:
        yield zoom
        zoom *= 2


def _convert_corners(
    corners: np.ndarray, frame: np.ndarray, grey: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Clip (left, top, right, bottom) to `frame`; return bounds in `grey`, and area fractions."""
    frame_size = np.tile(frame.shape[::-1], 2)
    fractions = np.clip(corners / frame_size, 0, 1)
    fractions[:, 2:] -= fractions[:, :2]
    return fractions * np.tile(grey.shape[::-1], 2), fractions[:, 2:].prod(axis=1)


def _match_star_parts(
    terms: np.ndarray, parameters: StarParameters, components: np.ndarray, peaks: np.ndarray
) -> np.ndarray:
    """Return the (peaks, parts) rows of each part's most probable region; −1 outside the image."""
    offsets, taps, scale_weights = parameters.filters
    part_count, *lattice = terms.shape[1:]
    levels, ys, xs = np.unravel_index(peaks, lattice)
    peak_offsets = offsets[components, :, levels]
    peak_taps = taps[components, :, levels]
    steps = np.arange(taps.shape[-1]) - taps.shape[-1] // 2
    # For each axis of the lattice, the (peaks, parts, neighbours) coordinates and their priors.
    axes = [
        (levels[:, None, None] + np.arange(-1, 2), scale_weights[components]),
        (ys[:, None, None] + peak_offsets[..., 1:] + steps, peak_taps[:, :, 1]),
        (xs[:, None, None] + peak_offsets[..., :1] + steps, peak_taps[:, :, 0]),
    ]
    shape = (len(peaks), part_count, -1)
    rows = np.zeros((len(peaks), part_count, 1), int)
    log_priors = np.zeros(rows.shape)
    for length, (coordinates, priors) in zip(lattice, axes, strict=True):
        clipped = coordinates.clip(0, length - 1)
        axis_log_priors = np.where(clipped == coordinates, np.log(priors + 1e-30), -np.inf)
        rows = (length * rows[..., None] + clipped[:, :, None]).reshape(shape)
        log_priors = (log_priors[..., None] + axis_log_priors[:, :, None]).reshape(shape)
    flat_terms = terms.reshape(len(terms), part_count, -1)
    part_indices = np.arange(part_count)[:, None]
    log_posteriors = log_priors + flat_terms[components[:, None, None], part_indices, rows]
    best_rows = np.take_along_axis(rows, log_posteriors.argmax(axis=2, keepdims=True), 2)[..., 0]
    return np.where(np.isfinite(log_priors).any(axis=2), best_rows, -1)


def _propose_star_instances(
    encoder: ConstellationEncoder, star: StarStructure, grey: np.ndarray
) -> Iterator[Candidates]:
    """Yield the best frames of each octave and category, with ln R for the box's crop."""
    extractor = encoder.region_extractor
    mixtures = [encoder.make_category_mixture(index) for index in range(len(encoder.categories))]
    packed_mixtures = [star.pack_parameters(mixture) for mixture in mixtures]
    for zoom in _iterate_zooms(grey):
        frame = make_dense_frame(grey, zoom)
        regions = extractor.project_appearances(star.extract_regions(frame))
        regions = extractor.standardise_appearances(regions)
        if not star.has_enough_regions(regions):
            continue
        peak_count = min(_PEAKS_PER_FRAME * zoom**2, _MAX_PEAKS_PER_OCTAVE)
        for category_index, parameters in enumerate(packed_mixtures):
            terms = star.compute_appearance_terms(regions, parameters)
            component_scores = star.score_frames(terms, parameters)
            scores = component_scores.max(axis=0) + 2 * np.log(zoom)
            peaks = np.flatnonzero(scores == ndimage.maximum_filter(scores, 3))
            peaks = peaks[np.argsort(-scores.flat[peaks], kind="stable")[:peak_count]]
            components = component_scores.reshape(-1, scores.size)[:, peaks].argmax(axis=0)
            rows = _match_star_parts(terms, parameters, components, peaks)
            levels = peaks // scores[0].size
            sizes = LEVEL_SCALES[levels, None] * encoder.frame_sizes[category_index, ::-1]
            centres = regions.geometry[peaks, :2]
            corners = np.hstack([centres - sizes / 2, centres + sizes / 2])
            yield Candidates(
                category_index,
                *_convert_corners(corners, frame, grey),
                scores.flat[peaks],
                regions.appearances[rows] * (rows >= 0)[..., None],
                mixtures[category_index].appearance.mean[components, ..., 0],
            )


def _propose_ordered_instances(
    encoder: ConstellationEncoder, structure: OrderedStructure, grey: np.ndarray
) -> Iterator[Candidates]:
    """Repeatedly yield the box of the best hypothesis and remove the regions inside it."""
    extractor = encoder.region_extractor
    frame = structure.make_frame(grey)
    all_regions = extract_salient_regions(frame, 4 * structure.regions)
    all_regions = extractor.standardise_appearances(extractor.project_appearances(all_regions))
    for category_index in range(len(encoder.categories)):
        mixture = encoder.make_category_mixture(category_index)
        parameters = structure.pack_parameters(mixture)
        remaining = all_regions
        for _ in range(_MAX_ORDERED_INSTANCES):
            regions = remaining.select_rows(np.arange(len(remaining.geometry))[: structure.regions])
            if not structure.has_enough_regions(regions):
                break
            component, rows = structure.find_best_hypothesis(regions, parameters)
            parts = regions.geometry[rows]
            top_left = (parts[:, :2] - parts[:, 2:] / 2).min(axis=0)
            bottom_right = (parts[:, :2] + parts[:, 2:] / 2).max(axis=0)
            log_ratios = structure.compute_log_ratios(structure.pack_regions(regions), parameters)
            yield Candidates(
                category_index,
                *_convert_corners(np.append(top_left, bottom_right)[None], frame, grey),
                np.logaddexp.reduce(log_ratios, keepdims=True),
                regions.appearances[None, rows],
                mixture.appearance.mean[None, component, ..., 0],
            )
            centres = remaining.geometry[:, :2]
            is_outside = np.any((centres < top_left) | (centres > bottom_right), axis=1)
            remaining = remaining.select_rows(is_outside)


def propose_instances(encoder: ConstellationEncoder, grey: np.ndarray) -> Iterator[Candidates]:
    """Return the candidate boxes of every category, before calibration and suppression."""
    structure = encoder.region_extractor.structure
    if isinstance(structure, StarStructure):
        return _propose_star_instances(encoder, structure, grey)
    return _propose_ordered_instances(encoder, structure, grey)


def _suppress_across_classes(boxes: Boxes) -> Boxes:
    """Apply non-maximum suppression regardless of the label, so that a region has one class."""
    # Suppression is per label, so it runs on one label with the negated ranks as scores.
    ranked = boxes.sort_by_score()
    maxima = suppress_non_maxima(Boxes.from_arrays(ranked.bounds, -np.arange(len(ranked)), 0))
    return ranked[(-maxima.scores).astype(int)]


def select_instances(
    proposals: Iterable[Candidates],
    coefficients: dict[str, float],
    labels: Sequence[object],
    min_score: float,
) -> Boxes:
    """Calibrate `proposals`, and return the local maxima above `min_score`, best first."""
    boxes = Boxes.from_parts(
        Boxes.from_arrays(
            candidates.bounds,
            compute_calibrated_scores(candidates, coefficients, len(labels)),
            labels[candidates.category_index],
        )
        for candidates in proposals
    )
    return _suppress_across_classes(boxes[boxes.scores > min_score])


def locate_instances(
    encoder: ConstellationEncoder, grey: np.ndarray, labels: Sequence[object], min_score: float
) -> Boxes:
    """Return the boxes in `grey` whose calibrated score exceeds `min_score`, best first."""
    is_star = isinstance(encoder.region_extractor.structure, StarStructure)
    coefficients = load_coefficients("star" if is_star else "ordered")
    return select_instances(propose_instances(encoder, grey), coefficients, labels, min_score)
