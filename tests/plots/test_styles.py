"""Colours, markers and dodging."""

import matplotlib as mpl
import numpy as np
import pytest
from matplotlib.colors import to_rgba_array
from plot_samples import GROUPS, make_estimates, make_table
from scipy.spatial.distance import pdist
from skimage.color import rgb2lab

import glancelab as gl
from glancelab.models.registry import MODELS
from glancelab.plots.styles import PALETTE, make_observer_styles

# Machado, Oliveira and Fernandes (2009), at severity 1, for linear RGB.
VISION_MATRICES = {
    "normal": np.eye(3),
    "protanopia": [[0.152, 1.053, -0.205], [0.115, 0.786, 0.099], [-0.004, -0.048, 1.052]],
    "deuteranopia": [[0.367, 0.861, -0.228], [0.280, 0.673, 0.047], [-0.012, 0.043, 0.969]],
    "tritanopia": [[1.256, -0.077, -0.179], [-0.078, 0.931, 0.148], [0.005, 0.691, 0.304]],
}


def plot_curves(groups):
    table = make_estimates("accuracy", {"group": groups, "duration_ms": [20, 80]})
    return gl.plots.plot_accuracy(table)


def get_data_lines(ax):
    return {container.get_label(): container.lines[0] for container in ax.containers}


@pytest.mark.parametrize("vision", VISION_MATRICES)
def test_colour_blind_readers_can_tell_all_colours_apart(vision):
    reference_colours = map(gl.plots.get_colour, ("people", "simulated observers"))
    rgb = to_rgba_array([*PALETTE, *reference_colours])[:, :3]
    linear = np.where(rgb <= 0.04045, rgb / 12.92, ((rgb + 0.055) / 1.055) ** 2.4)
    seen = (linear @ np.transpose(VISION_MATRICES[vision])).clip(0, 1)
    encoded = np.where(seen <= 0.0031308, 12.92 * seen, 1.055 * seen ** (1 / 2.4) - 0.055)
    assert pdist(rgb2lab(encoded)).min() > 13


def test_built_in_models_have_distinct_colours():
    assert len(set(map(gl.plots.get_colour, MODELS))) == len(MODELS)


def test_an_observer_keeps_its_colour_whatever_else_is_plotted():
    colours = {name: gl.plots.get_colour(name) for name in ("people", "my net")}
    for groups in (["people", "my net"], ["a net", "hmax", "my net", "people"]):
        lines = get_data_lines(plot_curves(groups))
        assert {name: lines[name].get_color() for name in colours} == colours
    rows = gl.plots.plot_shape_bias(make_estimates("shape_bias", {"group": list(colours)}))
    assert [container.lines[0].get_color() for container in rows.containers] == [*colours.values()]


def test_the_models_of_a_figure_have_distinct_markers():
    styles = make_observer_styles(["people", *(f"net {index}" for index in range(12))])
    assert len({style.marker for style in styles.values()}) == 13


def test_the_users_colours_and_sizes_replace_the_defaults():
    settings = {
        "axes.prop_cycle": mpl.cycler(color=["red", "green"]),
        "text.color": "white",
        "lines.linewidth": 4,
        "figure.figsize": (5, 3),
    }
    with mpl.rc_context(settings), gl.plots.use_colours({"words": "teal"}):
        ax = plot_curves(["fisher", "people", "words"])
    lines = get_data_lines(ax)
    assert [line.get_color() for line in lines.values()] == ["red", "white", "teal"]
    assert lines["fisher"].get_linewidth() == 4
    assert ax.figure.get_size_inches().tolist() == [5, 3]
    assert gl.plots.get_colour("words") in PALETTE


def test_an_invalid_colour_is_named():
    message = r"colours\['words'\].*'tael'"
    with pytest.raises(gl.GlancelabError, match=message), gl.plots.use_colours({"words": "tael"}):
        pass


def test_equal_values_are_dodged_but_keep_their_data():
    first, second = get_data_lines(plot_curves(["fisher", "hmax"])).values()
    assert first.get_xydata().tolist() == second.get_xydata().tolist() == [[20, 0.6], [80, 0.6]]
    pixels = [line.get_transform().transform(line.get_xydata()) for line in (first, second)]
    marker_pixels = first.get_markersize() * first.figure.dpi / 72
    assert pixels[1] - pixels[0] == pytest.approx(np.array([[marker_pixels, 0]] * 2))


def test_measured_positions_are_not_shifted():
    table = make_table({"group": GROUPS, "bin": [1, 2]}, accuracy=0.8).assign(
        rt=[0.4, 0.5, 0.6, 0.7]
    )
    ax = gl.plots.plot_speed_accuracy(table)[0]
    assert all(line.get_transform() == ax.transData for line in get_data_lines(ax).values())


def test_a_repeated_point_shows_its_count():
    keys = {"group": GROUPS, "observer": [1, 2, 3]}
    ax = gl.plots.plot_detection_rates(make_table(keys, hit_rate=1, false_alarm_rate=0))
    assert [text.get_text() for text in ax.texts] == ["×3", "×3"]


def test_omitted_rows_are_stated():
    table = make_estimates("mean", {"observer": range(61)})
    assert gl.plots.plot_response_times(table).figure.get_supxlabel() == "The first 60 of 61 rows"
