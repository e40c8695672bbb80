"""Refit the text model of `parse`: python -m scripts.fit_text_model DATA FONTS.

DATA holds scenes13 and caltech101, and FONTS the packages that `scripts.parsing_data` names. The
classifiers of links and words are fitted on other photographs than that of letters, so that they
see its real error rate.
"""

import sys
from pathlib import Path

import numpy as np

from glancelab.data.boxes import compute_iou_matrix
from glancelab.data.model_file import write_model_file
from glancelab.parsing.fitted import Perceptron
from glancelab.parsing.text.glyphs import GlyphModels, make_glyph_windows, sample_glyphs
from glancelab.parsing.text.letters import ALPHABET, convert_to_bounds, find_letters
from glancelab.parsing.text.links import describe_pairs, find_pairs
from glancelab.parsing.text.planes import MAGNIFICATION, magnify_image, make_luma_planes
from glancelab.parsing.text.words import TEXT_MODEL_PATH, find_word_candidates
from scripts.fit_letter_classifier import (
    collect_letter_examples,
    fit_letter_classifier,
    fit_perceptron,
)
from scripts.lettering import iterate_letterings, load_font, render_glyph
from scripts.parsing_data import list_fonts

GLYPH_COMPONENT_COUNT = 8
LETTER_IMAGES = range(450)
WORD_IMAGES = range(450, 790)


def fit_glyph_bases(families):
    """Return each character's mean coverage and principal components, times their deviations."""
    samples = [[] for _ in ALPHABET]
    for path in (path for family in families for path in family[:: len(family) // 6 + 1]):
        font = load_font(path, 36)
        for index, character in enumerate(ALPHABET):
            coverage, _, edges, _ = render_glyph(font, character)
            plane = np.pad(np.uint8(255 * (1 - coverage)), 12, constant_values=255)
            windows = make_glyph_windows(edges[None] + 12, np.array([index]))
            samples[index].append(1 + sample_glyphs(plane, windows)[0] / 255)
    coverages = np.array(samples)
    means = coverages.mean(axis=1, keepdims=True)
    _, values, axes = np.linalg.svd(coverages - means, full_matrices=False)
    components = values[..., None] * axes / coverages.shape[1] ** 0.5
    return np.concatenate([means, components[:, :GLYPH_COMPONENT_COUNT]], 1).astype(np.float16)


def _assign_words(lettering, sign, letters):
    """Return the index of the word that each letter candidate belongs to, or −1."""
    true_edges = MAGNIFICATION * lettering.full_edges
    edges = letters.components["edges"]
    word_indices = np.full(len(edges), -1)
    for word_index in np.unique(lettering.word_indices):
        members = true_edges[lettering.word_indices == word_index]
        left, top, right, bottom = members[0] // MAGNIFICATION
        if sign * lettering.coverage[top:bottom, left:right].sum() <= 0:
            continue
        corners = np.maximum(edges[:, None, :2], members[:, :2])
        sizes = np.minimum(edges[:, None, 2:], members[:, 2:]) - corners
        areas = convert_to_bounds(edges)[:, 2:].prod(axis=1)
        word_indices[sizes.clip(0).prod(axis=2).sum(axis=1) > 0.55 * areas] = word_index
    return word_indices


def _find_word_bounds(lettering):
    words = [
        lettering.full_edges[lettering.word_indices == index]
        for index in np.unique(lettering.word_indices)
    ]
    edges = [[*word[:, :2].min(axis=0), *word[:, 2:].max(axis=0)] for word in words]
    return convert_to_bounds(np.reshape(edges, (-1, 4)))


def collect_planes(letterings, letter_layers):
    """Return the letters of each plane, their true words, and the bounds of the true words."""
    planes = []
    for lettering in letterings:
        pixels = magnify_image(lettering.pixels, lettering.pixels.shape)
        for sign, plane in zip((1, -1), make_luma_planes(pixels), strict=True):
            letters = find_letters(plane, Perceptron(letter_layers))
            word_indices = _assign_words(lettering, sign, letters)
            planes.append((letters, word_indices, _find_word_bounds(lettering)))
    return planes


def fit_link_classifier(planes):
    features = []
    labels = []
    for letters, word_indices, _ in planes:
        pairs = find_pairs(letters.components["edges"])
        left, right = word_indices[pairs.T]
        features.append(describe_pairs(letters, pairs))
        labels.append((left == right) & (left >= 0))
    schedule = [(5e-3, 20), (5e-4, 5)]
    return fit_perceptron(np.vstack(features), np.hstack(labels), (48, 24), schedule, alpha=0.02)


def collect_word_examples(planes, glyph_bases, link_layers):
    """Return features, and whether each candidate is about the best match of a true word."""
    glyph_models = GlyphModels(glyph_bases)
    features = []
    labels = []
    for letters, word_indices, true_bounds in planes:
        fits = glyph_models.fit_letters(letters)
        candidates = find_word_candidates(letters, fits, Perceptron(link_layers))
        if candidates is None:
            continue
        is_ink = [np.mean(word_indices[group] >= 0) >= 0.5 for group in candidates.groups]
        ious = compute_iou_matrix(candidates.bounds, true_bounds) * np.array(is_ink)[:, None]
        features.append(candidates.features)
        labels.append(np.any((ious >= 0.5) & (ious >= ious.max(axis=0) - 0.05), axis=1))
    return np.vstack(features), np.hstack(labels)


def fit_word_classifier(features, labels):
    return fit_perceptron(features, labels, (32,), [(5e-3, 40), (5e-4, 10)], alpha=0.05)


def main(data_directory, font_directory):
    families = list_fonts(font_directory, "training")
    dense_letterings = iterate_letterings(data_directory, families, LETTER_IMAGES, 14)
    letter_layers = fit_letter_classifier(*collect_letter_examples(dense_letterings))
    sparse_letterings = iterate_letterings(data_directory, families, WORD_IMAGES, 7)
    planes = collect_planes(sparse_letterings, letter_layers)
    glyph_bases = fit_glyph_bases(families)
    link_layers = fit_link_classifier(planes)
    word_layers = fit_word_classifier(*collect_word_examples(planes, glyph_bases, link_layers))
    contents = {
        "letters": letter_layers,
        "glyphs": glyph_bases,
        "links": link_layers,
        "words": word_layers,
    }
    write_model_file(TEXT_MODEL_PATH, "text model", contents)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
