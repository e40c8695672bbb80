"""Generative models of glyphs: per character, a mean and principal components across fonts."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from glancelab.parsing.fitted import LinearAppearance
from glancelab.parsing.proposals import Rendering, make_window
from glancelab.parsing.text.components import measure_sizes, pad_edges, sample_windows
from glancelab.parsing.text.letters import ALPHABET, Letters
from glancelab.parsing.text.planes import MAGNIFICATION

GLYPH_SIDE = 16
# A dot is a component of its own. These are its heights above the stem, in stem heights.
_DOT_HEIGHTS = np.array([{"i": 0.4, "j": 0.28}.get(character, 0) for character in ALPHABET])
# In units of the letter's height.
_WINDOW_MARGIN = 0.06
_NOISE_VARIANCE = 0.3
_MIN_COVERAGE = 0.15


def include_dots(edges: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Return `edges` (left, top, right, bottom), extended over the dot of each i and j."""
    extended = edges.astype(float)
    extended[:, 1] -= _DOT_HEIGHTS[classes] * measure_sizes(edges)[1]
    return extended


def make_glyph_windows(edges: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Return the rectangles that the glyph models of letters with `edges` cover."""
    margins = _WINDOW_MARGIN * measure_sizes(edges)[1]
    return pad_edges(include_dots(edges, classes), margins, margins)


def sample_glyphs(plane: np.ndarray, windows: np.ndarray) -> np.ndarray:
    """Return a row of pixels per window, in which ink has the higher level."""
    return -sample_windows(plane, windows, GLYPH_SIDE, GLYPH_SIDE).reshape(-1, GLYPH_SIDE**2)


@dataclass(frozen=True, eq=False)
class GlyphFits:
    """The glyph model of each letter, fitted to its pixels.

    Attributes
    ----------
    windows : ndarray of shape (n_letters, 4)
    coverages : ndarray of shape (n_letters, GLYPH_SIDE, GLYPH_SIDE)
        The fitted ink coverage, from 0 to 1.
    advantages : ndarray of shape (n_letters,)
        The log likelihood per pixel of the glyph, minus that of quadratic shading.
    """

    windows: np.ndarray
    coverages: np.ndarray
    advantages: np.ndarray


class GlyphModels:
    """The models of `bases`: per character, the mean coverage and then its components, as rows."""

    def __init__(self, bases: np.ndarray) -> None:
        ridge = np.append([0, 0], np.full(bases.shape[1] - 1, _NOISE_VARIANCE))
        offset = np.ones(GLYPH_SIDE**2)
        self._models = [
            LinearAppearance.from_basis(np.vstack([offset, basis]).T, ridge) for basis in bases
        ]
        y, x = np.indices((GLYPH_SIDE, GLYPH_SIDE)).reshape(2, -1) / GLYPH_SIDE
        terms = np.column_stack([offset, x, y, x * x, x * y, y * y])
        self._shading = LinearAppearance.from_basis(terms, 0)

    def fit_letters(self, letters: Letters) -> GlyphFits:
        """Fit each letter with the model of its most probable character."""
        classes = letters.classes
        windows = make_glyph_windows(letters.components["edges"], classes)
        patches = sample_glyphs(letters.plane, windows)
        errors = np.zeros(len(patches))
        coverages = np.zeros(patches.shape)
        for index in np.unique(classes):
            model = self._models[index]
            is_class = classes == index
            errors[is_class] = model.compute_errors(patches[is_class])
            weights = model.fit_weights(patches[is_class])[:, 1:]
            # The weight of the mean glyph is the contrast of the ink.
            coverages[is_class] = weights @ model.basis[:, 1:].T / np.maximum(weights[:, :1], 1)
        advantages = np.log((self._shading.compute_errors(patches) + 4) / (errors + 4)) / 2
        coverages = coverages.clip(0, 1).reshape(-1, GLYPH_SIDE, GLYPH_SIDE)
        return GlyphFits(windows, coverages, advantages)


def render_word(
    windows: np.ndarray, coverages: Sequence[np.ndarray] | np.ndarray, image: np.ndarray
) -> Rendering:
    """Draw the fitted glyphs, in the ink and background colours that best explain `image`."""
    edges = np.append(windows[:, :2].min(axis=0), windows[:, 2:].max(axis=0)) / MAGNIFICATION
    window = make_window(edges, image.shape)
    observed = image[window]
    size = np.array(observed.shape[1::-1])
    origin = MAGNIFICATION * np.array([window[1].start, window[0].start])
    magnified = np.zeros(MAGNIFICATION * size[::-1])
    for letter_window, coverage in zip(windows, coverages, strict=True):
        scale = (letter_window[2:] - letter_window[:2]) / GLYPH_SIDE
        transform = np.column_stack([np.diag(scale), letter_window[:2] - origin + (scale - 1) / 2])
        magnified = np.maximum(magnified, cv2.warpAffine(coverage, transform, MAGNIFICATION * size))
    alpha = cv2.resize(magnified, size, interpolation=cv2.INTER_AREA)
    design = np.column_stack([alpha.ravel(), 1 - alpha.ravel()])
    colours = np.linalg.lstsq(design, observed.reshape(alpha.size, -1))[0]
    mask = alpha >= min(_MIN_COVERAGE, alpha.max())
    return Rendering(window, mask, (design @ colours).reshape(observed.shape))
