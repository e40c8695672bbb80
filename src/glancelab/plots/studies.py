"""Plots that single studies use: themes of scenes, divided attention, and go/no-go times."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
lazy from scipy.cluster import hierarchy

from glancelab.compute.seeds import make_rng
from glancelab.plots.canvas import PanelAxes, compute_rows_height, get_axes, get_panels
from glancelab.plots.images import show_image
from glancelab.plots.labels import (
    add_legend,
    escape_text,
    format_percent_axis,
    set_integer_ticks,
    set_title,
)
from glancelab.plots.pixels import make_mosaic
from glancelab.plots.styles import (
    PEOPLE,
    REFERENCE_COLOUR,
    Style,
    get_colour,
    get_condition_style,
    get_line_width,
)
lazy from glancelab.models.classifiers.dirichlet_themes import Themes

_BIN_EDGES_MS = np.arange(0, 1020, 20)
_ORDERING_COUNT = 50


def plot_attention_cost(table: pd.DataFrame, *, ax: PanelAxes = None) -> list[Axes]:
    """Plot each person's accuracy in single and dual tasks in grey, and their mean.

    Parameters
    ----------
    table : pandas.DataFrame
        One row per `variant`, `task` and observer, with the accuracies `single` and `dual`, as
        from `analysis.dual_task_performance`.
    ax : Axes or sequence of Axes, optional
        The plot has one panel per variant and task. One axes is divided among the panels. By
        default, a new figure is made.

    Returns
    -------
    list of Axes
    """
    groups = table.groupby(["variant", "task"], sort=False)
    panels = get_panels(ax, groups.ngroups, 4, 2.6, 3.2)
    for panel, ((variant, task), rows) in zip(panels, groups, strict=True):
        accuracies = rows[["single", "dual"]].to_numpy(float)
        panel.plot([0, 1], accuracies.T, color=REFERENCE_COLOUR, linewidth=get_line_width(0.5))
        mean_style = Style(get_colour(PEOPLE), weight=1.6)
        panel.plot([0, 1], accuracies.mean(axis=0), **mean_style.to_kwargs())
        format_percent_axis(panel, chance=0.5)
        panel.set_xticks([0, 1], ["single task", "dual task"])
        panel.set_xlabel("Attention")
        lowest_accuracy = table[["single", "dual"]].min(axis=None)
        panel.set(xlim=(-0.3, 1.3), ylim=(min(0.4, lowest_accuracy - 0.03), None))
        set_title(panel, f"{variant}: {task}" if variant else task)
    return panels


def plot_go_times(trials: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """Plot the histograms of the response times of hits and of false alarms, up to one second.

    Parameters
    ----------
    trials : pandas.DataFrame
        A trial table whose `truth` is "go" or "no-go", with `rt` in seconds for go responses.
    ax : Axes, optional
        The axes to draw in. By default, those of a new figure.

    Returns
    -------
    Axes
    """
    ax = get_axes(ax, 7, 3.4)
    handles = {}
    for index, (label, truth) in enumerate({"hits": "go", "false alarms": "no-go"}.items()):
        times_ms = 1000 * trials.loc[trials["truth"] == truth, "rt"].dropna()
        counts, _ = np.histogram(times_ms, _BIN_EDGES_MS)
        style = get_condition_style(index)
        options = {"linestyle": style.line_style, "linewidth": get_line_width(1)}
        handles[label] = ax.stairs(counts, _BIN_EDGES_MS, color=style.colour, **options)
    ax.set(xlabel="Response time (ms)", ylabel="Responses (count per 20 ms)")
    add_legend(ax, handles)
    return ax


def plot_class_profiles(
    themes: Themes, classes: Sequence[str], tiles: np.ndarray, *, ax: PanelAxes = None
) -> list[Axes]:
    """Plot each class's mixture of themes and of words, and its ten most typical words.

    Parameters
    ----------
    themes : Themes
        The `classifier_` of a fitted model "themes".
    classes : sequence of str
        Its `classes_`.
    tiles : ndarray of shape (words, height, width)
        An image of each word, from 0 to 1.
    ax : Axes or sequence of Axes, optional
        The plot has three panels per class. One axes is divided among the panels. By default, a new
        figure is made.

    Returns
    -------
    list of Axes
    """
    panels = get_panels(ax, 3 * len(classes), 3, 3.7, 0.55 + 0.8 / len(classes))
    typical_words = np.argsort(themes.word_weights.mean(axis=0) - themes.word_weights, axis=1)
    for index, name in enumerate(classes):
        theme_panel, word_panel, tile_panel = panels[3 * index : 3 * index + 3]
        theme_panel.stairs(themes.theme_weights[index], fill=True, color=get_colour("themes"))
        theme_panel.set_ylabel(escape_text(name), rotation=0, ha="right", va="center")
        word_panel.stairs(themes.word_weights[index], fill=True, color=get_colour("themes"))
        for panel in (theme_panel, word_panel):
            panel.set(xticks=[], yticks=[])
        show_image(tile_panel, make_mosaic(tiles[typical_words[index, :10]], 10))
    theme_panel.set_xlabel("Theme (index)")
    word_panel.set_xlabel("Word (index)")
    titles = ("Probability of each theme", "Probability of each word", "Typical words")
    for panel, title in zip(panels, titles, strict=False):
        set_title(panel, title)
    return panels


def plot_theme_words(
    themes: Themes, classes: Sequence[str], tiles: np.ndarray, *, ax: PanelAxes = None
) -> list[Axes]:
    """Plot the five most probable words of each class's four main themes.

    Parameters
    ----------
    themes : Themes
        The `classifier_` of a fitted model "themes".
    classes : sequence of str
        Its `classes_`.
    tiles : ndarray of shape (words, height, width)
        An image of each word, from 0 to 1.
    ax : Axes or sequence of Axes, optional
        The plot has one panel per class. One axes is divided among the panels. By default, a new
        figure is made.

    Returns
    -------
    list of Axes
    """
    panels = get_panels(ax, len(classes), 5, 2.2, 2.1)
    for panel, name, weights in zip(panels, classes, themes.theme_weights, strict=True):
        top_themes = np.argsort(-weights)[:4]
        top_words = np.argsort(-themes.beta[0, top_themes], axis=1)[:, :5]
        show_image(panel, make_mosaic(tiles[top_words.ravel()], 5))
        title = f"{name}\nthemes {', '.join(map(str, top_themes + 1))}"
        panel.set_title(escape_text(title), fontsize="small")
    return panels


def plot_class_dendrogram(
    themes: Themes, classes: Sequence[str], *, ax: Axes | None = None
) -> Axes:
    """Cluster classes by the Euclidean distance between their themes, with average linkage.

    Parameters
    ----------
    themes : Themes
        The `classifier_` of a fitted model "themes".
    classes : sequence of str
        Its `classes_`.
    ax : Axes, optional
        The axes to draw in. By default, those of a new figure.

    Returns
    -------
    Axes
    """
    ax = get_axes(ax, 5.6, compute_rows_height(len(classes)))
    tree = hierarchy.dendrogram(hierarchy.linkage(themes.theme_weights, "average"), no_plot=True)
    # SciPy puts leaf i at 10 i + 5.
    positions = (np.transpose(tree["icoord"]) - 5) / 10
    ax.plot(np.transpose(tree["dcoord"]), positions, color=get_colour("themes"))
    ax.set_yticks(range(len(classes)), [escape_text(classes[leaf]) for leaf in tree["leaves"]])
    ax.set(xlabel="Distance between theme probabilities (Euclidean)", xlim=(0, None))
    return ax


def count_significant_words(weights: np.ndarray) -> int:
    """Return the smallest number of words that hold 90% of the total of (words,) `weights`."""
    cumulative_weights = np.cumsum(np.sort(weights)[::-1])
    return int(np.searchsorted(cumulative_weights, 0.9 * weights.sum())) + 1


def plot_word_sharing(themes: Themes, seed: int = 0, *, ax: Axes | None = None) -> Axes:
    """Plot how many words hold 90% of the probability of a set of classes, against its size.

    The line is the mean over 50 random sets, and the band is their range.

    Parameters
    ----------
    themes : Themes
        The `classifier_` of a fitted model "themes".
    seed : int, default 0
        Determines the sets.
    ax : Axes, optional
        The axes to draw in. By default, those of a new figure.

    Returns
    -------
    Axes
    """
    rng = make_rng(seed, "sharing")
    class_count, word_count = themes.word_weights.shape
    counts = np.empty((_ORDERING_COUNT, class_count), int)
    for ordering_counts in counts:
        pooled_weights = np.cumsum(rng.permutation(themes.word_weights), axis=0)
        ordering_counts[:] = [count_significant_words(weights) for weights in pooled_weights]
    ax = get_axes(ax, 5.6, 4)
    set_sizes = np.arange(class_count) + 1
    style = Style(get_colour("themes"))
    bounds = counts.min(axis=0), counts.max(axis=0)
    ax.fill_between(set_sizes, *bounds, color=style.colour, alpha=0.15, linewidth=0)
    ax.plot(set_sizes, counts.mean(axis=0), **style.to_kwargs())
    ax.set(xlabel="Classes (count)", ylabel="Significant words (count)", ylim=(0, word_count))
    set_integer_ticks(ax)
    return ax
