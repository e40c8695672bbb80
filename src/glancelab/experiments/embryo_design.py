"""The image sets with which `abx` runs the fragment experiment (Hegdé, Bart and Kersten 2008)."""

from dataclasses import replace
from pathlib import Path

import numpy as np
lazy import pandas as pd

from glancelab.compute.seeds import make_rng
from glancelab.compute.workers import parallel_map
from glancelab.data.images import as_float, write_image
from glancelab.data.tables.csv_output import write_table
from glancelab.features.correlation import FragmentMatcher
from glancelab.models.fragments.information import find_best_thresholds
from glancelab.models.fragments.model import cut_candidates
from glancelab.stimuli.embryos import Embryos

_IMAGE_SIDE = 128
_FRAGMENT_SIDE = 20
# The following counts are per class.
_SHOWN_IMAGE_COUNT = 60
_UNSHOWN_IMAGE_COUNT = 80
# Of the unshown images, these yield the candidate fragments, and the others score them.
_SOURCE_IMAGE_COUNT = 10
_CANDIDATE_COUNT = 250
_FRAGMENT_COUNT = 5
_MIN_FRAGMENT_CONTRAST = 0.1


def make_embryo_settings(directory: str, trial_count: int) -> dict[str, object]:
    """Return the `abx` settings for the stimuli in `directory`, with `trial_count` per test."""
    probe_scale = _FRAGMENT_SIDE / _IMAGE_SIDE
    tests: dict[str, dict[str, object]] = {
        "new exemplars": {},
        "informative fragments": {"probes": f"{directory}/informative", "probe_scale": probe_scale},
        "control fragments": {"probes": f"{directory}/control", "probe_scale": probe_scale},
        "new task": {"samples": f"{directory}/sizes"},
        "new class": {"samples": f"{directory}/new-class"},
    }
    return {
        "images": f"{directory}/wholes",
        "tests": [{"name": name, "trials": trial_count, **test} for name, test in tests.items()],
        "display.pixels": _IMAGE_SIDE,
        "size_degrees": 6.0,
    }


def write_embryo_stimuli(directory: Path, seed: int) -> None:
    """Write the image sets of every test. Participants are trained on the classes A and B."""
    embryos = Embryos(pixels=_IMAGE_SIDE)
    large_embryos = replace(embryos, size=(0.85, 0.95))
    small_embryos = replace(embryos, size=(0.6, 0.7))
    for label in "AB":
        _write_images(directory / "wholes" / label, embryos, label, range(_SHOWN_IMAGE_COUNT), seed)
        _write_images(directory / "sizes" / "big", large_embryos, label, range(100, 110), seed)
        _write_images(directory / "sizes" / "little", small_embryos, label, range(110, 120), seed)
    # Another seed generates other classes.
    for new_label, label in ("CA", "DB"):
        _write_images(directory / "new-class" / new_label, embryos, label, range(20), seed + 1)
    _write_fragments(directory, embryos, seed)


def _write_images(directory: Path, embryos: Embryos, label: str, numbers: range, seed: int) -> None:
    stimuli = parallel_map(lambda number: embryos.draw_stimulus(label, number, seed), numbers)
    for number, stimulus in zip(numbers, stimuli, strict=True):
        write_image(directory / f"{label}-{number}.png", stimulus.pixels)


def _write_fragments(directory: Path, embryos: Embryos, seed: int) -> None:
    """Write each class's most and least informative fragments, cut from unshown images."""
    numbers = range(1000, 1000 + _UNSHOWN_IMAGE_COUNT)
    images = {
        label: [as_float(embryos.draw_stimulus(label, number, seed).pixels) for number in numbers]
        for label in "AB"
    }
    rows = []
    for label, other_label in ("AB", "BA"):
        candidates = cut_candidates(
            images[label][:_SOURCE_IMAGE_COUNT],
            4 * _CANDIDATE_COUNT,
            [(_FRAGMENT_SIDE, _FRAGMENT_SIDE)],
            make_rng(seed, "pieces", label),
        )[0]
        fragments = [patch for patch in candidates if patch.std() > _MIN_FRAGMENT_CONTRAST]
        fragments = fragments[:_CANDIDATE_COUNT]
        bits, separation = _score_fragments(
            fragments,
            images[label][_SOURCE_IMAGE_COUNT:],
            images[other_label][_SOURCE_IMAGE_COUNT:],
        )
        # The sign ranks last the fragments that are evidence for the other class.
        rankings = {
            "informative": np.argsort(-bits * np.sign(separation) - 1e-3 * separation),
            "control": np.argsort(bits),
        }
        for kind, ranking in rankings.items():
            for rank, index in enumerate(ranking[:_FRAGMENT_COUNT], 1):
                relative_path = f"{kind}/{label}/{rank}.png"
                write_image(directory / relative_path, fragments[index])
                rows.append(
                    {
                        "image": relative_path,
                        "label": label,
                        "kind": kind,
                        "bits": bits[index],
                        "contrast": fragments[index].std(),
                    }
                )
    write_table(directory / "fragments.csv", pd.DataFrame(rows))


def _score_fragments(
    fragments: list[np.ndarray], positives: list[np.ndarray], negatives: list[np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    """Return each fragment's mutual information in bits, and its signed class separation."""
    matches = parallel_map(
        FragmentMatcher(fragments).find_best_matches, positives + negatives, "Choosing fragments"
    )
    scores = np.array([best_scores for best_scores, _ in matches])
    positive_scores, negative_scores = np.split(scores, [len(positives)])
    bits = find_best_thresholds(scores, np.arange(len(scores)) < len(positives))[1]
    difference = positive_scores.mean(axis=0) - negative_scores.mean(axis=0)
    spread = positive_scores.std(axis=0) + negative_scores.std(axis=0) + 1e-9
    return bits, difference / spread
