"""People's part annotations, and agreement with them over pairs of pixels (Renninger 2003)."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from glancelab.data.paths import PathLike
from glancelab.data.text_files import read_text
from glancelab.errors import GlancelabError
from glancelab.shape.chords import OUTLINE_POINT_COUNT
from glancelab.shape.outlines import extract_outline, fill_polygon, fit_to_square, paint_polygon
from glancelab.shape.parts import find_cuts, label_parts, split_outline

MAX_ANNOTATORS = 40
_RASTER_SIDE = 256


def compute_pair_agreement(first: Sequence[np.ndarray], second: Sequence[np.ndarray]) -> np.ndarray:
    """Return precision, recall and F between labellings, shape (3, len(first), len(second))."""
    labellings = np.array([*first, *second])
    # Pixels that have the same labels in every labelling are merged into one weighted pixel.
    hashes = np.random.default_rng(0).integers(1, 2**50, len(labellings)) @ labellings
    _, pixels, weights = np.unique(hashes, return_index=True, return_counts=True)
    memberships = [labels == np.unique(labels)[:, None] for labels in labellings[:, pixels]]
    starts = np.cumsum([0, *map(len, memberships[:-1])])
    one_hot = np.concatenate(memberships).astype(float)
    intersections = one_hot * weights @ one_hot.T
    pair_counts = np.add.reduceat(np.add.reduceat(intersections**2, starts, 0), starts, 1)
    common = pair_counts[: len(first), len(first) :]
    in_first = pair_counts.diagonal()[: len(first), None]
    in_second = pair_counts.diagonal()[len(first) :]
    return np.array([common / in_first, common / in_second, 2 * common / (in_first + in_second)])


def pair_scores(model: ArrayLike, person: ArrayLike) -> tuple[float, float, float]:
    """Score one segmentation against another, over pairs of pixels that lie in the same part.

    Parameters
    ----------
    model, person : array-like of int, shape (height, width)
        Label images. Only pixels that are above 0 in both are scored.

    Returns
    -------
    precision : float
        The fraction of the pairs of `model` that are also pairs of `person`.
    recall : float
        The fraction of the pairs of `person` that are also pairs of `model`.
    f_score : float
        Their harmonic mean.
    """
    model, person = np.asarray(model), np.asarray(person)
    if model.shape != person.shape:
        raise GlancelabError(
            f"model and person must be of one size; got {model.shape} and {person.shape}."
        )
    is_scored = (model > 0) & (person > 0)
    if not is_scored.any():
        raise GlancelabError("model and person must overlap; no pixel is above 0 in both.")
    scores = compute_pair_agreement([model[is_scored]], [person[is_scored]])
    precision, recall, f_score = scores.ravel().tolist()
    return precision, recall, f_score


@dataclass(frozen=True, eq=False)
class AnnotatedShape:
    """A shape with several people's segmentations.

    Attributes
    ----------
    name, category : str
        The shape's name and class.
    mask : ndarray of bool, shape (height, width)
    outline : ndarray of complex, shape (n_points,)
        In the mask's pixels.
    annotations : list of ndarray
        Per person, the part index of each True pixel of `mask`.
    cuts : list of ndarray of complex, shape (n_cuts, 2)
        Per person, the two ends of each cut.
    """

    name: str
    category: str
    mask: np.ndarray
    outline: np.ndarray
    annotations: list[np.ndarray]
    cuts: list[np.ndarray]

    def segment_with(self, method: str) -> np.ndarray:
        """Return the label image of `method`, which is not fitted to this shape's category."""
        cuts = find_cuts(self.outline, method, self.category)
        return label_parts(self.mask, split_outline(self.outline, cuts))

    def compute_human_agreement(self) -> np.ndarray:
        """Return precision, recall and F for each pair of people, shape (3, n_pairs)."""
        first, second = np.triu_indices(len(self.annotations), 1)
        return compute_pair_agreement(self.annotations, self.annotations)[:, first, second]


def read_annotated_shapes(path: PathLike) -> list[AnnotatedShape]:
    """Read Carlier et al.'s (2016) JSON: `points`, `triangles` and `annotations` by name."""
    text = read_text(path)
    try:
        entries = json.loads(text).items()
        return [_parse_shape(name, Path(path).stem, entry) for name, entry in entries]
    except (LookupError, TypeError, ValueError, AttributeError, RecursionError) as error:
        raise GlancelabError(
            f"{path}: not shapes with points, triangles and annotations ({error})."
        ) from error


def _find_adjacent_triangles(triangles: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the two triangle indices and the two vertex indices of each interior edge."""
    edges = np.sort(triangles[:, [[0, 1], [1, 2], [0, 2]]], axis=2).reshape(-1, 2)
    order = np.lexsort(edges.T)
    repeats = np.flatnonzero((edges[order[1:]] == edges[order[:-1]]).all(axis=1))
    return order[repeats] // 3, order[repeats + 1] // 3, edges[order[repeats]]


def _find_connected_parts(marks: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return part indices (n_people, n_triangles): adjacent triangles with equal marks join."""
    # One graph holds every person's triangles.
    person, edge = np.nonzero(marks[:, first] == marks[:, second])
    offsets = person * marks.shape[1]
    links = (offsets + first[edge], offsets + second[edge])
    graph = sparse.coo_array((np.ones(len(person)), links), (marks.size,) * 2)
    parts = sparse.csgraph.connected_components(graph, directed=False)[1].reshape(marks.shape)
    return (parts - parts.min(axis=1, keepdims=True)).astype(np.int16)


def _parse_shape(name: str, category: str, entry: dict[str, list]) -> AnnotatedShape:
    points = fit_to_square(np.array(entry["points"]) @ np.array([1, -1j]), _RASTER_SIDE)
    triangles = np.array(entry["triangles"])
    triangle_numbers = np.zeros((_RASTER_SIDE, _RASTER_SIDE), np.int32)
    for number, vertices in enumerate(points[triangles], 1):
        paint_polygon(triangle_numbers, vertices, number)
    mask = fill_polygon(points, triangle_numbers.shape) & (triangle_numbers > 0)
    marks = np.array([list(annotation) for annotation in entry["annotations"][:MAX_ANNOTATORS]])
    marks = marks.reshape(-1, len(triangles))
    first, second, edges = _find_adjacent_triangles(triangles)
    parts = _find_connected_parts(marks, first, second)
    return AnnotatedShape(
        name=name,
        category=category,
        mask=mask,
        outline=extract_outline(mask, OUTLINE_POINT_COUNT),
        annotations=list(parts[:, triangle_numbers[mask] - 1]),
        cuts=[points[edges[row[first] != row[second]]] for row in marks],
    )
