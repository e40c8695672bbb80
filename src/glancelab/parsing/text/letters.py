"""Letter candidates: the components that a classifier accepts, with touching letters cut apart."""

import string
from dataclasses import dataclass

import numpy as np
from scipy import special

from glancelab.data.boxes import Boxes, suppress_non_maxima
from glancelab.parsing.fitted import Perceptron
from glancelab.parsing.text.components import (
    MIN_HEIGHT,
    describe_components,
    find_components,
    measure_sizes,
)

ALPHABET = string.ascii_lowercase + string.ascii_uppercase + string.digits
# The classifier's other classes: touching letters, a damaged or partial letter, and no text.
SEVERAL, PARTIAL, CLUTTER = range(len(ALPHABET), len(ALPHABET) + 3)
# The threshold is low for recall; the verification of words removes the false letters.
_MIN_TEXT_PROBABILITY = 0.08
_MIN_PROBABILITY_TO_CUT = 0.25
# In units of the component's height.
_MIN_PIECE_WIDTH = 0.12
_MAX_PIECE_WIDTH = 1.7
_BATCH_SIZE = 4096


@dataclass(frozen=True, eq=False)
class Letters:
    """Letter candidates in one `plane`.

    Attributes
    ----------
    plane : ndarray of uint8, shape (height, width)
    components : ndarray of COMPONENT, shape (n_letters,)
    text_logits : ndarray of shape (n_letters,)
        The log odds that each is text.
    log_probabilities : ndarray of shape (n_letters, n_classes)
        Over `ALPHABET`, `SEVERAL`, `PARTIAL` and `CLUTTER`.
    """

    plane: np.ndarray
    components: np.ndarray
    text_logits: np.ndarray
    log_probabilities: np.ndarray

    @property
    def classes(self) -> np.ndarray:
        """The most probable index of `ALPHABET` for each letter."""
        return self.log_probabilities[:, :SEVERAL].argmax(axis=1)


def _classify_components(
    classifier: Perceptron, plane: np.ndarray, order: np.ndarray, components: np.ndarray
) -> np.ndarray:
    batches = np.array_split(components, len(components) // _BATCH_SIZE + 1)
    logits = [classifier.compute_logits(describe_components(plane, order, b)) for b in batches]
    return special.log_softmax(np.vstack(logits), axis=1)


def cut_component(component: np.void, order: np.ndarray, plane_width: int) -> np.ndarray:
    """Return every letter-sized piece of `component` between two columns with little ink."""
    left, top, right, bottom = component["edges"].tolist()
    width = right - left
    height = bottom - top
    ys, xs = np.divmod(order[component["start"] :][: component["area"]], plane_width)
    mask = np.zeros((height, width), bool)
    mask[ys - top, xs - left] = True
    tops = top + mask.argmax(axis=0)
    bottoms = bottom - mask[::-1].argmax(axis=0)
    ink_counts = mask.sum(axis=0)
    # The ink on both sides of the cut before each column from the second.
    profile = ink_counts[1:] + ink_counts[:-1]
    min_width = max(2, round(_MIN_PIECE_WIDTH * height))
    cuts = [0, width]
    for cut in (np.argsort(profile, kind="stable")[: width // 2] + 1).tolist():
        if min(abs(cut - other) for other in cuts) >= min_width:
            cuts.append(cut)
    edges = [
        (left + start, tops[start:stop].min(), left + stop, bottoms[start:stop].max())
        for start in sorted(cuts)
        for stop in cuts
        if 0 < stop - start <= _MAX_PIECE_WIDTH * height
    ]
    pieces = np.repeat(np.asarray(component), len(edges))
    pieces["edges"] = np.reshape(edges, (-1, 4))
    return pieces[measure_sizes(pieces["edges"])[1] >= max(MIN_HEIGHT - 2, 0.4 * height)]


def _select_pieces(component: np.void, pieces: np.ndarray, scores: np.ndarray) -> list[int]:
    """Return the pieces that tile `component` with the greatest total score, if any do."""
    left, _, right, _ = component["edges"].tolist()
    best_tilings: dict[int, tuple[float, list[int]]] = {left: (0.0, [])}
    # `cut_component` sorts the pieces by their left edges.
    for index, (start, _, stop, _) in enumerate(pieces["edges"].tolist()):
        if start in best_tilings:
            total, indices = best_tilings[start]
            tiling = (total + float(scores[index]), [*indices, index])
            best_tilings[stop] = max(tiling, best_tilings.get(stop, tiling))
    return best_tilings.get(right, (0.0, []))[1]


def _cut_touching_letters(letters: Letters, order: np.ndarray, classifier: Perceptron) -> Letters:
    probabilities = np.exp(letters.log_probabilities)
    is_several = probabilities[:, SEVERAL] > probabilities[:, :SEVERAL].sum(axis=1)
    is_several &= probabilities[:, CLUTTER] < 1 - _MIN_PROBABILITY_TO_CUT
    sources = np.flatnonzero(is_several)
    if not len(sources):
        return letters
    plane = letters.plane
    piece_sets = [cut_component(letters.components[i], order, plane.shape[1]) for i in sources]
    counts = [len(pieces) for pieces in piece_sets]
    all_pieces = np.concatenate(piece_sets)
    log_probabilities = _classify_components(classifier, plane, order, all_pieces)
    scores = log_probabilities[:, :SEVERAL].max(axis=1)
    is_whole = np.ones(len(is_several), bool)
    selected = []
    for source, pieces, stop in zip(sources, piece_sets, np.cumsum(counts), strict=True):
        start = stop - len(pieces)
        indices = _select_pieces(letters.components[source], pieces, scores[start:stop])
        is_whole[source] = not indices
        selected += [start + index for index in indices]
    piece_logits = letters.text_logits[np.repeat(sources, counts)]
    return Letters(
        plane,
        np.concatenate([letters.components[is_whole], all_pieces[selected]]),
        np.concatenate([letters.text_logits[is_whole], piece_logits[selected]]),
        np.vstack([letters.log_probabilities[is_whole], log_probabilities[selected]]),
    )


def convert_to_bounds(edges: np.ndarray) -> np.ndarray:
    """Return rows (left, top, right, bottom) as float rows (x, y, width, height)."""
    return np.column_stack([edges[:, :2], *measure_sizes(edges)]).astype(float)


def find_letters(plane: np.ndarray, classifier: Perceptron) -> Letters:
    """Return the dark letter candidates of `plane`, each at its best threshold."""
    order, components = find_components(plane)
    log_probabilities = _classify_components(classifier, plane, order, components)
    probabilities = np.exp(log_probabilities)
    text_probabilities = probabilities[:, :CLUTTER].sum(axis=1)
    text_logits = np.log(text_probabilities + 1e-9) - log_probabilities[:, CLUTTER]
    # Of nested components, a whole letter is preferred to a part and to several letters.
    priorities = text_probabilities - probabilities[:, [SEVERAL, PARTIAL]] @ (0.3, 0.7)
    priorities += 0.1 * probabilities[:, :SEVERAL].max(axis=1)
    priorities *= components["area"] ** 0.1
    indices = np.flatnonzero(text_probabilities >= _MIN_TEXT_PROBABILITY)
    bounds = convert_to_bounds(components["edges"][indices])
    boxes = Boxes.from_arrays(bounds, priorities[indices], None)
    maxima = suppress_non_maxima(boxes, 0.5, 0.8, len(boxes))
    index_by_bounds = {tuple(bounds[i]): indices[i] for i in np.argsort(priorities[indices])}
    selected = [index_by_bounds[tuple(row)] for row in maxima.bounds]
    letters = Letters(
        plane, components[selected], text_logits[selected].clip(-8, 8), log_probabilities[selected]
    )
    return _cut_touching_letters(letters, order, classifier)
