"""A benchmark's plots: scores with their ceiling, score against depth, accuracy by condition."""

import textwrap
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes

from glancelab.analysis.benchmark_scores import (
    METRIC_LABELS,
    BenchmarkTables,
    list_metrics,
    select_ranked,
)
from glancelab.data.figures import Plot
from glancelab.data.trial_table import TrainingRegime
from glancelab.errors import GlancelabError, make_unknown_name_error
from glancelab.plots.canvas import (
    PanelAxes,
    compute_rows_height,
    compute_rows_width,
    get_axes,
    get_panels,
)
from glancelab.plots.labels import (
    add_legend,
    draw_reference_line,
    escape_text,
    format_percent_axis,
    set_row_labels,
)
from glancelab.plots.marks import Curve, compute_error_bars, draw_curves, draw_estimates
from glancelab.plots.series import get_row_offset
from glancelab.plots.styles import PEOPLE, Style, get_colour, get_line_width, make_observer_styles

# These metrics are fractions of trials, and the tables show them in percent.
_FRACTION_METRICS = ("accuracy", "shape_bias", "ood_accuracy")


def _get_style(result: BenchmarkTables, model: object, regime: object) -> Style:
    """Return the style of `model`. Zero-shot markers are open."""
    style = make_observer_styles([PEOPLE, *result.table["model"].unique()])[str(model)]
    return replace(style, is_open=regime == TrainingRegime.ZERO_SHOT)


def _label_model(model: object, regime: object) -> str:
    return f"{model} ({str(regime).removesuffix(' on the stimuli')})"


def _format_metric_axis(ax: Axes, metric: str, axis: str) -> None:
    """Label the "x" or "y" `axis` with `metric`, and show a fraction in percent."""
    label = METRIC_LABELS[metric]
    if axis == "x":
        label = textwrap.fill(label, 24)
    if metric in _FRACTION_METRICS:
        format_percent_axis(ax, label, axis)
    else:
        ax.set(**{f"{axis}label": label})


def _check_data_set(result: BenchmarkTables, data_set: str) -> None:
    names = result.data_sets["dataset"].tolist()
    if data_set not in names:
        raise make_unknown_name_error("data set of this benchmark", data_set, names)


def _draw_ceiling(ax: Axes, rows: pd.DataFrame, axis: str) -> dict[str, Artist]:
    """Draw people's ceiling on the "x" or "y" `axis`, and return its legend handle, if any."""
    ceilings = rows["ceiling"].dropna()
    if ceilings.empty:
        return {}
    draw_line = ax.axhline if axis == "y" else ax.axvline
    options = {"color": get_colour(PEOPLE), "linestyle": "--", "linewidth": get_line_width(0.7)}
    line = draw_line(ceilings.iloc[0], **options)
    # Matplotlib adds no margin for a line that lies within the current limits.
    ax.autoscale(axis=axis)
    return {PEOPLE: line}


def _list_ranked_models(result: BenchmarkTables, data_set: str) -> pd.DataFrame:
    ranking = select_ranked(result, data_set, list_metrics(result, data_set)[0])
    return ranking[["model", "regime"]].dropna().reset_index(drop=True)


def plot_benchmark_scores(
    result: BenchmarkTables, data_set: str, *, ax: PanelAxes = None
) -> list[Axes]:
    """Plot the ranked scores with their 95% intervals, and people's ceiling.

    Zero-shot scores have open markers.

    Parameters
    ----------
    result : BenchmarkResult
        The result of `benchmark`.
    data_set : str
        The name of one of its data sets.
    ax : Axes or sequence of Axes, optional
        The plot has one panel per metric. One axes is divided among the panels. By default, a new
        figure is made.

    Returns
    -------
    list of Axes
    """
    _check_data_set(result, data_set)
    metrics = list_metrics(result, data_set)
    models = _list_ranked_models(result, data_set)
    labels = list(map(_label_model, models["model"], models["regime"], strict=True))
    width = (compute_rows_width(labels) - 2) / len(metrics) + 2
    panels = get_panels(ax, len(metrics), len(metrics), width, compute_rows_height(len(models) + 1))
    for panel, metric in zip(panels, metrics, strict=True):
        # A left join keeps each model in the same row of every panel.
        rows = models.merge(select_ranked(result, data_set, metric), how="left")
        errors = compute_error_bars(rows, "score")
        for index, row in enumerate(rows.itertuples()):
            style = _get_style(result, row.model, row.regime)
            draw_estimates(panel, [row.score], errors[:, [index]], [index], style)
        set_row_labels(panel, labels)
        panel.tick_params(labelleft=panel is panels[0])
        draw_reference_line(panel, 0, "x", "-")
        for label, line in _draw_ceiling(panel, rows, "x").items():
            transform = panel.get_xaxis_transform()
            panel.text(line.get_xdata()[0], 1, label, transform=transform, ha="center", va="bottom")
        _format_metric_axis(panel, metric, "x")
    return panels


def _select_layer_rows(result: BenchmarkTables, data_set: str) -> pd.DataFrame:
    table = result.table
    is_first_metric = table["metric"] == list_metrics(result, data_set)[0]
    return table[~table["ranked"] & (table["dataset"] == data_set) & is_first_metric]


def plot_benchmark_depth(result: BenchmarkTables, data_set: str, *, ax: Axes | None = None) -> Axes:
    """Plot each layer's score in a data set's first metric against its relative depth.

    Parameters
    ----------
    result : BenchmarkResult
        The result of `benchmark` with several `layers`.
    data_set : str
        The name of one of its data sets.
    ax : Axes, optional
        The axes to draw in. By default, those of a new figure.

    Returns
    -------
    Axes
    """
    _check_data_set(result, data_set)
    rows = _select_layer_rows(result, data_set)
    if rows.empty:
        raise GlancelabError(f"{data_set} has no scores by layer. Run benchmark with layers='all'.")
    ax = get_axes(ax, 8, 4.4)
    curves = []
    for (model, regime), layers in rows.groupby(["model", "regime"], sort=False):
        depths = np.arange(1, len(layers) + 1) / len(layers)
        style = _get_style(result, model, regime)
        curves.append(Curve(_label_model(model, regime), style, depths, layers["score"]))
        bounds = layers[["low", "high"]].to_numpy(float).T
        ax.fill_between(depths, *bounds, color=style.colour, alpha=0.1, linewidth=0)
    add_legend(ax, draw_curves(ax, curves) | _draw_ceiling(ax, rows, "y"))
    ax.set_xlabel("Depth (fraction of the scored layers)")
    ax.set_xlim(0, 1.05)
    _format_metric_axis(ax, rows["metric"].iloc[0], "y")
    return ax


def plot_benchmark_conditions(
    result: BenchmarkTables, data_set: str, *, ax: Axes | None = None
) -> Axes:
    """Plot people's and models' accuracy in each condition, from people's easiest to hardest.

    Parameters
    ----------
    result : BenchmarkResult
        The result of `benchmark`.
    data_set : str
        The name of one of its data sets that has several conditions.
    ax : Axes, optional
        The axes to draw in. By default, those of a new figure.

    Returns
    -------
    Axes
    """
    _check_data_set(result, data_set)
    rows = result.conditions[result.conditions["dataset"] == data_set]
    if rows.empty:
        raise GlancelabError(f"{data_set} has one condition. Use plot_benchmark_scores.")
    people = rows[rows["regime"].isna()].sort_values("accuracy", ascending=False, kind="stable")
    series = {PEOPLE: (_get_style(result, PEOPLE, None), people["accuracy"])}
    for (model, regime), model_rows in rows.groupby(["observer", "regime"], sort=False):
        accuracies = model_rows.set_index("condition")["accuracy"].reindex(people["condition"])
        series[_label_model(model, regime)] = (_get_style(result, model, regime), accuracies)
    ax = get_axes(ax, 8, compute_rows_height(len(people) + 4))
    for index, (label, (style, accuracies)) in enumerate(series.items()):
        positions = np.arange(len(people)) + 0.7 * get_row_offset(index, len(series))
        ax.plot(accuracies.to_numpy(), positions, label=escape_text(label), **style.to_kwargs())
    set_row_labels(ax, [str(name) for name in people["condition"]], are_separated=True)
    format_percent_axis(ax, axis="x")
    add_legend(ax, {label: style.make_handle() for label, (style, _) in series.items()})
    return ax


def list_data_set_plots(result: BenchmarkTables, data_set: str) -> dict[str, Plot]:
    """Return those of the plots `scores`, `depth` and `conditions` that `data_set` has."""
    if _list_ranked_models(result, data_set).empty:
        return {}
    plots: dict[str, Plot] = {"scores": partial(plot_benchmark_scores, result, data_set)}
    if len(_select_layer_rows(result, data_set)):
        plots["depth"] = partial(plot_benchmark_depth, result, data_set)
    if (result.conditions["dataset"] == data_set).any():
        plots["conditions"] = partial(plot_benchmark_conditions, result, data_set)
    return plots


def list_benchmark_plots(result: BenchmarkTables) -> dict[str, Plot]:
    """Return the plots of every data set, under names such as `edges_scores`."""
    return {
        f"{data_set}_{kind}": plot
        for data_set in result.data_sets["dataset"]
        for kind, plot in list_data_set_plots(result, data_set).items()
    }
