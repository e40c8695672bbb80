"""Plots of the results of `evaluate`."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import cast

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from glancelab.data.figures import Plot
from glancelab.evaluation.detection_results import DetectionResult
from glancelab.evaluation.results import ClassificationResult, Evaluation
from glancelab.evaluation.sweeps import Sweep
from glancelab.models.fragments.model import FragmentClassifier, FragmentsModel
from glancelab.plots.canvas import compute_rows_height, compute_rows_width, get_axes
from glancelab.plots.labels import add_legend, escape_text, format_percent_axis, set_row_labels
from glancelab.plots.marks import Curve, draw_curves, draw_estimates
from glancelab.plots.performance import format_roc_axes, plot_confusion
from glancelab.plots.series import Series, get_row_offset, make_series, plot_accuracy_curves
from glancelab.plots.styles import (
    REFERENCE_COLOUR,
    Style,
    apply_variant,
    get_colour,
    get_condition_style,
    make_observer_styles,
)

type Result = ClassificationResult | DetectionResult


def _get_chance(result: Result) -> float:
    return 0.5 if isinstance(result, DetectionResult) else 1 / len(result.classes)


def _select_largest_training[T: Result](results: Sequence[T]) -> list[T]:
    max_size = max(result.train for result in results)
    return [result for result in results if result.train == max_size]


def plot_model_accuracies(results: Sequence[Result], *, ax: Axes | None = None) -> Axes:
    """Plot each model's accuracy on each test set, at the largest training size.

    Parameters
    ----------
    results : sequence
        The `results` of `evaluate`.
    ax : Axes, optional
        The axes to draw in. By default, those of a new figure.

    Returns
    -------
    Axes
    """
    results = _select_largest_training(results)
    models = list(dict.fromkeys(result.model for result in results))
    test_sets = list(dict.fromkeys(result.test_on for result in results))
    ax = get_axes(ax, compute_rows_width(models), compute_rows_height(len(results) + 1))
    for result in results:
        index = test_sets.index(result.test_on)
        position = models.index(result.model) + get_row_offset(index, len(test_sets))
        series = make_series([result])
        style = apply_variant(Style(get_colour(result.model)), index)
        draw_estimates(ax, series.values, series.get_error_bars(), [position], style)
    set_row_labels(ax, models, are_separated=len(test_sets) > 1)
    format_percent_axis(ax, axis="x", chance=_get_chance(results[0]))
    if len(test_sets) > 1:
        styles = {
            name or "held-out images": apply_variant(Style(REFERENCE_COLOUR), index)
            for index, name in enumerate(test_sets)
        }
        add_legend(
            ax, {name: style.make_handle(linestyle="none") for name, style in styles.items()}
        )
    return ax


def plot_learning_curves(results: Sequence[Result], *, ax: Axes | None = None) -> Axes:
    """Plot each model's accuracy on held-out images against the training size.

    Parameters
    ----------
    results : sequence
        The `results` of `evaluate`, or those of several evaluations joined.
    ax : Axes, optional
        The axes to draw in. By default, those of a new figure.

    Returns
    -------
    Axes

    Examples
    --------
    >>> evaluation = gl.evaluate("photos", "spectrum", train=[2, 4], repeats=2)
    >>> gl.plots.plot_learning_curves(evaluation.results).get_ylabel()
    'Accuracy (%)'
    """
    held_out = {(result.model, result.train): result for result in results if not result.test_on}
    sizes = sorted({size for _, size in held_out})
    series = {
        model: make_series([held_out.get((model, size)) for size in sizes])
        for model in dict.fromkeys(model for model, _ in held_out)
    }
    return plot_accuracy_curves(
        sizes,
        series,
        "Training images per class",
        chance=_get_chance(results[0]),
        log=sizes[0] > 0,
        ax=ax,
    )


def plot_model_confusion(result: ClassificationResult, *, ax: Axes | None = None) -> Axes:
    """Plot one model's confusion matrix in percent.

    Parameters
    ----------
    result : ClassificationResult
        One of the `results` of `evaluate`.
    ax : Axes, optional
        The axes to draw in. By default, those of a new figure.

    Returns
    -------
    Axes
    """
    return plot_confusion(pd.DataFrame(result.confusion, result.classes, result.classes), ax=ax)


def plot_validation_curve(sweep: Sweep, parameter: str, *, ax: Axes | None = None) -> Axes:
    """Plot validation accuracy against one parameter, with the other parameters at their best.

    Parameters
    ----------
    sweep : Sweep
        One of the `sweeps` of `evaluate`.
    parameter : str
        A key of the grid.
    ax : Axes, optional
        The axes to draw in. By default, those of a new figure.

    Returns
    -------
    Axes
    """
    point_values = np.array([str(point[parameter]) for point in sweep.points])
    point_means = sweep.accuracies.mean(axis=1)
    values = list(dict.fromkeys(point_values.tolist()))
    series = {sweep.model: Series([point_means[point_values == value].max() for value in values])}
    ax = plot_accuracy_curves(range(len(values)), series, parameter, ax=ax)
    rotation = 45 if len(values) > 8 else 0
    ax.set_xticks(range(len(values)), list(map(escape_text, values)), rotation=rotation)
    format_percent_axis(ax, "Validation accuracy")
    return ax


def plot_detection_roc(results: Sequence[DetectionResult], *, ax: Axes | None = None) -> Axes:
    """Plot each model's ROC curve at the largest training size, averaged over classes and splits.

    The dotted line marks equal error rates.

    Parameters
    ----------
    results : sequence of DetectionResult
        The `results` of `evaluate` with `background`.
    ax : Axes, optional
        The axes to draw in. By default, those of a new figure.

    Returns
    -------
    Axes
    """
    results = _select_largest_training(results)
    ax = get_axes(ax, 4.8, 4.8)
    styles = make_observer_styles(result.model for result in results)
    rates = np.linspace(0, 1, 201)
    curves = []
    for result in results:
        rocs = (category.roc for split in result.splits for category in split)
        hit_rates = np.mean([np.interp(rates, roc.false_alarms, roc.hits) for roc in rocs], axis=0)
        curves.append(Curve(result.model, styles[result.model], [0, *rates], [0, *hit_rates]))
    add_legend(ax, draw_curves(ax, curves, is_x_measured=True))
    format_roc_axes(ax, diagonal=(1, 0))
    return ax


def plot_fragment_information(model: FragmentsModel, *, ax: Axes | None = None) -> Axes:
    """Plot the information of candidate fragments against their size, on the training images.

    Parameters
    ----------
    model : FragmentsModel
        A fitted model "fragments".
    ax : Axes, optional
        The axes to draw in. By default, those of a new figure.

    Returns
    -------
    Axes
    """
    areas, bits = cast(FragmentClassifier, model.classifier_).candidate_statistics.T
    by_area = pd.Series(bits).groupby(100 * areas)
    summaries = {"best candidate": by_area.max(), "mean": by_area.mean()}
    ax = get_axes(ax, 5.6, 4)
    curves = []
    for index, (label, values) in enumerate(summaries.items()):
        style = replace(get_condition_style(index), colour=get_colour("fragments"))
        curves.append(Curve(label, style, values.index, values))
    add_legend(ax, draw_curves(ax, curves))
    ax.set(xlabel="Fragment area (% of the image)", ylabel="Information (bits)", ylim=(0, None))
    return ax


def name_sweep_figure(sweep: Sweep, parameter: str) -> str:
    """Return the key of a validation curve in `Evaluation.figures`."""
    return f"grid search: {sweep.model}, {parameter}, {sweep.train} per class"


def list_evaluation_plots(evaluation: Evaluation) -> dict[str, Plot]:
    """Return the plots of `Evaluation.figures`."""
    results = evaluation.results
    is_detection = isinstance(results[0], DetectionResult)
    plots: dict[str, Plot] = {
        "accuracy": partial(plot_model_accuracies, results),
        "learning curve": partial(plot_learning_curves, results),
    }
    if is_detection:
        plots["ROC"] = partial(plot_detection_roc, results)
    for sweep in evaluation.sweeps:
        for parameter in sweep.points[0]:
            name = name_sweep_figure(sweep, parameter)
            plots[name] = partial(plot_validation_curve, sweep, parameter)
    # Training sizes ascend, so each model's last result has the largest.
    final_results = {result.model: result for result in results if result.test_on is None}
    for name, result in final_results.items():
        if not is_detection:
            plots[f"confusion: {name}"] = partial(plot_model_confusion, result)
        if isinstance(model := evaluation.models[name], FragmentsModel):
            plots[f"fragment information: {name}"] = partial(plot_fragment_information, model)
    return plots
