"""What every function of `glancelab.plots` promises."""

import io
from xml.etree import ElementTree

import matplotlib as mpl
import numpy as np
import pytest
from matplotlib._pylab_helpers import Gcf
from matplotlib.text import Text
from plot_samples import NAME, get_plot_samples

import glancelab as gl

PLOT_NAMES = [name for name in gl.plots.__all__ if name.startswith("plot_")]
# These plots show no name that a user chose.
UNNAMED_PLOTS = {
    "plot_fragment_information",
    "plot_go_times",
    "plot_matches",
    "plot_power",
    "plot_word_sharing",
}
# The rows or columns of these grids share their labels.
GRID_PLOTS = {"plot_class_profiles", "plot_contact_sheet"}


def draw_plot(name, ax=None):
    return list(np.ravel(getattr(gl.plots, name)(*get_plot_samples()[name], ax=ax)))


def read_svg_texts(figure):
    buffer = io.BytesIO()
    figure.savefig(buffer, format="svg")
    elements = ElementTree.fromstring(buffer.getvalue()).iterfind(".//{*}text")
    return ["".join(element.itertext()) for element in elements]


def read_settings():
    # Looking up "backend" would import pyplot.
    return {key: mpl.rcParams[key] for key in mpl.rcParams if key != "backend"}


def has_axis_labels(panel):
    has_row_names = any(label.get_text().strip("−.0123456789") for label in panel.get_yticklabels())
    return panel.get_xlabel() and (panel.get_ylabel() or has_row_names)


@pytest.mark.parametrize("name", PLOT_NAMES)
def test_a_plot_draws_labelled_text_in_the_users_axes_and_follows_their_settings(name):
    with mpl.rc_context({"font.size": 30, "font.family": "serif"}):
        figure = gl.plots.PlotFigure(figsize=(30, 20))
        ax, neighbour = (figure.add_subplot(1, 2, index, xticks=[], yticks=[]) for index in (1, 2))
        settings = read_settings()
        figure_count = Gcf.get_num_fig_managers()
        panels = draw_plot(name, ax)
        assert not neighbour.has_data() and not figure.legends and not figure.texts
        neighbour.remove()
        texts = read_svg_texts(figure)
        assert read_settings() == settings
    assert Gcf.get_num_fig_managers() == figure_count
    assert panels == [ax] or (len(panels) > 1 and all(panel.figure is figure for panel in panels))
    assert figure.get_size_inches().tolist() == [30, 20]
    assert panels[0].has_data()
    if name not in GRID_PLOTS:
        assert all(has_axis_labels(panel) for panel in panels if panel.axison)
    assert texts
    if name not in UNNAMED_PLOTS:
        assert any(NAME in text for text in texts)
    labels = [text for text in figure.findobj(Text) if text.get_text()]
    assert min(text.get_fontsize() for text in labels) > 15
    assert {text.get_fontfamily()[0] for text in labels} == {"serif"}


@pytest.mark.slow
@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", PLOT_NAMES)
def test_a_plot_without_axes_lays_out_a_figure_of_its_own(name):
    figure_count = Gcf.get_num_fig_managers()
    texts = read_svg_texts(draw_plot(name)[0].figure)
    assert name in UNNAMED_PLOTS or any(NAME in text for text in texts)
    assert Gcf.get_num_fig_managers() == figure_count
