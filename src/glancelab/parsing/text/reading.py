"""The most probable spelling of a word, given that letter case and digits follow patterns."""

import numpy as np

from glancelab.parsing.text.letters import ALPHABET, SEVERAL

_LOWER, _UPPER, _DIGITS, _ANY = slice(0, 26), slice(26, 52), slice(52, 62), slice(0, 62)
# The characters allowed first and afterwards, and the log prior per letter.
_PATTERNS = (
    (_LOWER, _LOWER, 0.0),
    (_UPPER, _LOWER, -0.05),
    (_UPPER, _UPPER, -0.05),
    (_DIGITS, _DIGITS, -0.1),
    (_ANY, _ANY, -1.5),
)


def read_word(log_probabilities: np.ndarray) -> str:
    """Return the word for rows of class log probabilities, in reading order.

    The patterns decide between shapes such as l, I and 1, or o, O and 0. No lexicon is used.
    """
    readings = []
    for first, rest, log_prior in _PATTERNS:
        scores = np.full((len(log_probabilities), SEVERAL), -np.inf)
        scores[0, first] = log_probabilities[0, first]
        scores[1:, rest] = log_probabilities[1:, rest]
        word = "".join(ALPHABET[index] for index in scores.argmax(axis=1))
        readings.append((np.sum(scores.max(axis=1) + log_prior), word))
    return max(readings)[1]
