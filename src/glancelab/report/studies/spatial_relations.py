"""The figures and tables of the spatial-relations study."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from glancelab.plots import plot_accuracy_categories, plot_accuracy_curves, plot_contact_sheet
from glancelab.plots.series import AccuracyEstimate, Series, make_series
from glancelab.report.number_text import format_percent
from glancelab.report.page import Block, EmbeddedFigure, Section, Table, Text
from glancelab.stimuli.dots import ThreeDots

_CHANCE = 0.25
# By learner and test condition.
type Scores = Mapping[tuple[str, str], AccuracyEstimate]


def make_stimulus_section(conditions: Mapping[str, ThreeDots]) -> Section:
    """Show one stimulus of each class in each of `conditions`."""
    examples = {
        name: _render_examples(kind, index) for index, (name, kind) in enumerate(conditions.items())
    }
    description = Text(
        "Four classes, from left to right: the middle dot is in line and midway, moved along the "
        "line, moved across it, or both."
    )
    sheet = EmbeddedFigure("stimuli", partial(plot_contact_sheet, examples), "")
    return Section("The stimuli", [description, sheet])


def make_transfer_blocks(
    scores: Scores, published: Mapping[str, float], human_accuracy: float
) -> list[Block]:
    """Plot simulation 1; `published` is the accuracy of the thesis' HMAX by condition."""
    tests = _list_tests(scores)
    series = _make_learner_series(scores)
    series["the thesis' HMAX"] = Series([published.get(test, np.nan) for test in tests])
    series["people (thesis)"] = Series(
        [human_accuracy if test in published else np.nan for test in tests]
    )
    plot = partial(plot_accuracy_categories, tests, series, chance=_CHANCE)
    return [
        EmbeddedFigure("transfer", plot, "Trained on plain dots, and tested in each condition.")
    ]


def make_within_condition_blocks(scores: Scores, published: Mapping[str, float]) -> list[Block]:
    """Plot and tabulate simulation 2, whose learners are named after their training condition."""
    tests = _list_tests(scores)
    series = {
        "hmax": make_series([scores[test, test] for test in tests]),
        "the thesis' HMAX": Series([published[test] for test in tests]),
    }
    plot = partial(plot_accuracy_categories, tests, series, chance=_CHANCE)
    caption = "Trained and tested in one condition. The thesis' first three are approximate."
    return [
        EmbeddedFigure("within condition", plot, caption),
        _tabulate_scores(scores, "Trained on"),
    ]


def make_incremental_training_blocks(scores: Scores) -> list[Block]:
    """Plot and tabulate simulation 3, whose test conditions are the steps."""
    steps = range(1, len(_list_tests(scores)) + 1)
    plot = partial(
        plot_accuracy_curves,
        steps,
        _make_learner_series(scores),
        "Step tested",
        chance=_CHANCE,
        are_observers=False,
    )
    caption = "Model k learns from steps 1 to k. Stimuli stay in the lower-left quadrant."
    return [EmbeddedFigure("incremental training", plot, caption), _tabulate_scores(scores, "")]


def make_small_shift_blocks(
    sizes: Sequence[int], curves: Mapping[str, Sequence[AccuracyEstimate]], shift: float
) -> list[Block]:
    """Plot each model's learning curve, which has one accuracy for each of `sizes`."""
    series = {name: make_series(curve) for name, curve in curves.items()}
    plot = partial(
        plot_accuracy_curves, sizes, series, "Training images per class", chance=_CHANCE, log=True
    )
    caption = (
        f"Jagged, at any rotation, with a shift of {shift} spans instead of 0.4. The thesis' "
        "model stayed near chance; half of its people came close to ceiling."
    )
    return [EmbeddedFigure("small shift", plot, caption)]


def make_search_blocks(
    curves: Mapping[str, Mapping[float, AccuracyEstimate]], selected: Mapping[str, object]
) -> list[Block]:
    """Plot accuracy against the value of each parameter, and name its `selected` value."""
    blocks: list[Block] = []
    for name, curve in curves.items():
        series = {"hmax": make_series(list(curve.values()))}
        plot = partial(
            plot_accuracy_curves,
            list(curve),
            series,
            name,
            chance=_CHANCE,
            log=name == "position_tolerance",
        )
        blocks.append(
            EmbeddedFigure(f"search: {name}", plot, f"Plain dots; selected {selected[name]}.")
        )
    return blocks


def make_geometry_blocks(scores: Scores, geometries: Mapping[str, ThreeDots]) -> list[Block]:
    """Plot simulation 1 for each of `geometries`, and show their stimuli with the disc."""
    plot = partial(
        plot_accuracy_categories, _list_tests(scores), _make_learner_series(scores), chance=_CHANCE
    )
    examples = {
        name: _render_examples(replace(plain, disc=True), 0) for name, plain in geometries.items()
    }
    return [
        EmbeddedFigure(
            "geometries", plot, "Simulation 1 with other radii, in pixels of a 140-pixel image."
        ),
        EmbeddedFigure(
            "geometry stimuli", partial(plot_contact_sheet, examples, 0.9), "The four geometries."
        ),
    ]


def _list_tests(scores: Scores) -> list[str]:
    return list(dict.fromkeys(test for _, test in scores))


def _group_by_learner(scores: Scores) -> dict[str, list[AccuracyEstimate]]:
    scores_by_learner: dict[str, list[AccuracyEstimate]] = {}
    for (learner, _), score in scores.items():
        scores_by_learner.setdefault(learner, []).append(score)
    return scores_by_learner


def _make_learner_series(scores: Scores) -> dict[str, Series]:
    return {learner: make_series(row) for learner, row in _group_by_learner(scores).items()}


def _tabulate_scores(scores: Scores, learner_heading: str) -> Table:
    rows = [
        [learner, *(format_percent(score.accuracy) for score in learner_scores)]
        for learner, learner_scores in _group_by_learner(scores).items()
    ]
    return Table([learner_heading, *_list_tests(scores)], rows)


def _render_examples(kind: ThreeDots, seed: int) -> list[np.ndarray]:
    return [kind.draw_stimulus(label, seed).pixels for label in kind.labels]
