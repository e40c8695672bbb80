"""Plots of a dynamic observer's predictions for held-out images."""

import pandas as pd
from matplotlib.axes import Axes

from glancelab.observers.dynamic.cross_validation import ObserverFit, summarize_images
from glancelab.plots.canvas import PanelAxes, get_panels
from glancelab.plots.labels import add_legend, format_percent_axis
from glancelab.plots.marks import Curve, draw_points
from glancelab.plots.styles import PEOPLE, REFERENCE_COLOUR, Style, get_colour, get_line_width

_PANEL_INCHES = 3.6


def _draw_agreement(
    ax: Axes, predicted: pd.Series, observed: pd.Series, measure: str, style: Style
) -> None:
    draw_points(ax, [Curve("", style, predicted, observed)])
    center = (observed.mean(), observed.mean())
    ax.axline(center, slope=1, color=REFERENCE_COLOUR, linestyle=":", linewidth=get_line_width(0.7))
    ax.set(xlabel=f"Predicted {measure}", ylabel=f"Observed {measure}")


def plot_observer_fit(fit: ObserverFit, *, ax: PanelAxes = None) -> list[Axes]:
    """Plot each image's observed accuracy and response time against its held-out prediction.

    The last panel shows the deciles of correct response times.

    Parameters
    ----------
    fit : ObserverFit
        The result of `fit_observer`.
    ax : Axes or sequence of Axes, optional
        The plot has three panels, or one without response times. One axes is divided among the
        panels. By default, a new figure is made.

    Returns
    -------
    list of Axes
    """
    has_times = fit.displays["rt"].notna().any()
    panels = get_panels(ax, 3 if has_times else 1, 3, _PANEL_INCHES, _PANEL_INCHES)
    style = Style(get_colour(fit.observer.name))
    images = summarize_images(fit.displays)
    percentages = 100 * images
    _draw_agreement(
        panels[0], percentages["predicted_accuracy"], percentages["accuracy"], "accuracy (%)", style
    )
    if not has_times:
        return panels
    times_ms = 1000 * images.dropna()
    _draw_agreement(
        panels[1], times_ms["predicted_rt"], times_ms["rt"], "response time (ms)", style
    )
    deciles_ms = 1000 * fit.deciles
    observed_options = Style(get_colour(PEOPLE)).to_kwargs(linestyle="none")
    (observed,) = panels[2].plot(deciles_ms["observed"], deciles_ms.index, **observed_options)
    predicted_options = style.to_kwargs(marker="none")
    (predicted,) = panels[2].plot(deciles_ms["predicted"], deciles_ms.index, **predicted_options)
    panels[2].set_xlabel("Response time (ms)")
    format_percent_axis(panels[2], "Faster correct responses")
    add_legend(panels[2], {"observed": observed, fit.observer.name: predicted})
    return panels
