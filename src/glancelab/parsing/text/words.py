"""Word proposals: competing groupings of linked letters, each with its log odds."""

from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import numpy as np
from scipy import sparse, special

from glancelab.data.boxes import compute_iou_matrix
from glancelab.parsing.fitted import Perceptron, read_parameters
from glancelab.parsing.proposals import Proposal
from glancelab.parsing.text.components import measure_sizes
from glancelab.parsing.text.glyphs import GlyphFits, GlyphModels, include_dots, render_word
from glancelab.parsing.text.letters import SEVERAL, Letters, convert_to_bounds, find_letters
from glancelab.parsing.text.links import describe_pairs, find_pairs, measure_gap_ink
from glancelab.parsing.text.planes import (
    MAGNIFICATION,
    magnify_image,
    make_chroma_planes,
    make_luma_planes,
)
from glancelab.parsing.text.reading import read_word

TEXT_MODEL_PATH = Path(__file__).with_name("text.parameters")
# Each threshold on the links' log odds gives one grouping, so the groupings are nested.
_LINK_THRESHOLDS = (-2.5, -1.2, 0.0, 1.2, 2.5)
_MAX_LOGIT = 8
# The training images hold about 11 words each, and ordinary photographs hold fewer.
_PRIOR_LOG_ODDS = -1.2
_MIN_LOG_ODDS = -4.0
# Proposals that overlap more than this are one hypothesis, which must not count twice.
_DUPLICATE_IOU = 0.8


@dataclass(frozen=True, eq=False)
class WordCandidates:
    """Groups of letter indices in reading order, with `bounds` in working pixels and `features`."""

    groups: list[np.ndarray]
    bounds: np.ndarray
    features: np.ndarray


def _group_letters(
    letters: Letters, pairs: np.ndarray, link_logits: np.ndarray
) -> list[np.ndarray]:
    edges = letters.components["edges"]
    reading_order = np.argsort(edges[:, 0] + edges[:, 2], kind="stable")
    groups: dict[tuple[int, ...], None] = {}
    for threshold in _LINK_THRESHOLDS:
        links = pairs[link_logits > threshold]
        graph = sparse.coo_array((np.ones(len(links)), tuple(links.T)), (len(edges), len(edges)))
        labels = sparse.csgraph.connected_components(graph, directed=False)[1]
        members = reading_order[np.argsort(labels[reading_order], kind="stable")]
        for group in np.split(members, np.cumsum(np.bincount(labels))[:-1]):
            if letters.text_logits[group].max() > (0 if len(group) > 1 else 1):
                groups[tuple(group.tolist())] = None
    return [np.array(group) for group in groups]


def _describe_links(group: np.ndarray, pairs: np.ndarray, link_logits: np.ndarray) -> list[float]:
    """Return the weakest and mean link within `group`, and the strongest out of each side."""
    position_by_letter = {letter: position for position, letter in enumerate(group.tolist())}
    # The strongest link across the gap after each letter but the last.
    bridges = np.full(max(len(group) - 1, 1), -_MAX_LOGIT if len(group) > 1 else 0.0, float)
    outward = [-_MAX_LOGIT, -_MAX_LOGIT]
    for (left, right), logit in zip(pairs.tolist(), link_logits.tolist(), strict=True):
        if left in position_by_letter and right in position_by_letter:
            span = bridges[position_by_letter[left] : position_by_letter[right]]
            np.maximum(span, logit, out=span)
        else:
            side = int(left in position_by_letter)
            outward[side] = max(outward[side], logit)
    return [bridges.min(), bridges.mean(), bridges[0], bridges[-1], *outward]


def _describe_letters(letters: Letters, fits: GlyphFits, group: np.ndarray) -> list[float]:
    """Return the group's bottom-up scores, the fit of its glyphs, and its regularity."""
    components = letters.components[group]
    edges = components["edges"]
    widths, heights = measure_sizes(edges)
    height = heights.max()
    width = edges[:, 2].max() - edges[:, 0].min()
    contrast = components["contrast"].mean()
    logits = letters.text_logits[group] / 3
    log_probabilities = letters.log_probabilities[group, :SEVERAL]
    advantages = 3 * fits.advantages[group]
    return [
        len(group) == 1,
        len(group) == 2,
        np.log(len(group)),
        np.log(height / 24),
        np.log(width / height),
        np.log(contrast / 60),
        widths.sum() / width,
        np.mean(widths < 0.4 * heights),
        len(set(log_probabilities.argmax(axis=1).tolist())) / len(group),
        logits.mean(),
        logits.min(),
        logits.max(),
        logits[0],
        logits[-1],
        np.exp(log_probabilities.max(axis=1)).mean() * 2,
        np.exp(log_probabilities).sum(axis=1).mean() * 2,
        advantages.mean(),
        advantages.min(),
        advantages.max(),
        5 * components["ink"].std() / contrast,
        5 * components["darkest"].std() / contrast,
        4 * components["ink_deviation"].mean() / contrast,
        3 * components["surround_deviation"].mean() / contrast,
        3 * np.log(components["stroke_width"]).std(),
        np.log(6 * components["stroke_width"].mean() / height),
        5 * np.abs(edges[:, 3] - np.median(edges[:, 3])).mean() / height,
        5 * np.abs(edges[:, 1] - np.median(edges[:, 1])).mean() / height,
    ]


def _describe_ends(letters: Letters, groups: list[np.ndarray], edges: np.ndarray) -> np.ndarray:
    """Return the darkness beside each word, where an undetected letter would be."""
    columns = []
    left, top, right, bottom = edges.T
    margin = 0.6 * (bottom - top)
    for end, start in ((0, left - margin), (-1, right)):
        components = letters.components[[group[end] for group in groups]]
        windows = np.column_stack([start, top, start + margin, bottom])
        ink = components["ink"]
        columns.append(2 * measure_gap_ink(letters.plane, windows, ink, components["contrast"]) - 1)
    return np.hstack(columns)


def find_word_candidates(
    letters: Letters, fits: GlyphFits, link_classifier: Perceptron
) -> WordCandidates | None:
    """Return the groupings of `letters` into words, or None if there is none."""
    if not len(letters.components):
        return None
    pairs = find_pairs(letters.components["edges"])
    link_logits = link_classifier.compute_logits(describe_pairs(letters, pairs))[:, 0]
    link_logits = link_logits.clip(-_MAX_LOGIT, _MAX_LOGIT)
    groups = _group_letters(letters, pairs, link_logits)
    if not groups:
        return None
    pairs_by_letter: list[list[int]] = [[] for _ in letters.components]
    for index, letter in enumerate(pairs.ravel().tolist()):
        pairs_by_letter[letter].append(index // 2)
    letter_edges = include_dots(letters.components["edges"], letters.classes)
    edges = np.empty((len(groups), 4))
    rows = []
    for index, group in enumerate(groups):
        edges[index] = *letter_edges[group, :2].min(axis=0), *letter_edges[group, 2:].max(axis=0)
        incident = [pair for letter in group for pair in pairs_by_letter[letter]]
        links = np.divide(_describe_links(group, pairs[incident], link_logits[incident]), 3)
        rows.append([*links, *_describe_letters(letters, fits, group)])
    edges[:, 1] = edges[:, 1].clip(0)
    features = np.hstack([rows, _describe_ends(letters, groups, edges)]).clip(-6, 6)
    return WordCandidates(groups, convert_to_bounds(edges) / MAGNIFICATION, features)


@cache
def _load_glyph_models() -> GlyphModels:
    return GlyphModels(read_parameters(TEXT_MODEL_PATH)["glyphs"])


def _propose_in_plane(plane: np.ndarray) -> list[Proposal]:
    parameters = read_parameters(TEXT_MODEL_PATH)
    letters = find_letters(plane, Perceptron(parameters["letters"]))
    fits = _load_glyph_models().fit_letters(letters)
    candidates = find_word_candidates(letters, fits, Perceptron(parameters["links"]))
    if candidates is None:
        return []
    log_odds = Perceptron(parameters["words"]).compute_logits(candidates.features)[:, 0]
    log_odds += _PRIOR_LOG_ODDS
    proposals = []
    for index in np.flatnonzero(log_odds > _MIN_LOG_ODDS):
        group = candidates.groups[index]
        proposal = Proposal(
            "text",
            read_word(letters.log_probabilities[group]),
            candidates.bounds[index],
            score=float(special.expit(letters.text_logits[group]).mean()),
            energy=-float(log_odds[index]),
            render=partial(render_word, fits.windows[group], fits.coverages[group]),
        )
        proposals.append(proposal)
    return proposals


def propose_words(source: np.ndarray, working_shape: tuple[int, ...]) -> list[Proposal]:
    """Return the word proposals of `source`, with boxes in an image of `working_shape`."""
    pixels = magnify_image(source, working_shape)
    planes = make_luma_planes(pixels) + make_chroma_planes(pixels)
    proposals = [proposal for plane in planes for proposal in _propose_in_plane(plane)]
    proposals.sort(key=lambda proposal: proposal.energy)
    bounds = np.reshape([proposal.bounds for proposal in proposals], (-1, 4))
    selected: list[int] = []
    for index in range(len(proposals)):
        if np.all(compute_iou_matrix(bounds[[index]], bounds[selected]) <= _DUPLICATE_IOU):
            selected.append(index)
    return [proposals[index] for index in selected]
