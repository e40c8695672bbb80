"""The `figures` of results, and saving them."""

import io
import pickle
import re
from pathlib import Path

import matplotlib as mpl
import pandas as pd
import pytest
from matplotlib.backends.backend_pdf import PdfPages
from matplotlib.figure import Figure
from plot_samples import get_plot_samples

import glancelab as gl
from glancelab.data.figures import LazyFigures
from glancelab.report.page import EmbeddedFigure, Section, collect_figures
from glancelab.studies.built_in_images import write_demo_images


@pytest.fixture(scope="module")
def analysis():
    trials = {"observer": [*"aabb"], "stimulus": [*"xyxy"], "correct": [1, 1, 1, 0]}
    return gl.analyze(pd.DataFrame(trials))


def test_a_figure_is_drawn_on_first_use_only():
    drawn_axes = []

    def plot(ax=None):
        drawn_axes.append(Figure().add_subplot())
        return drawn_axes[-1]

    figures = LazyFigures({"a": plot})
    assert list(figures) == ["a"] and "a" in figures and not drawn_axes
    assert figures["a"] is figures["a"] is drawn_axes[0].figure
    assert figures.draw("a") is not figures["a"]
    with pytest.raises(KeyError, match=r"no figure 'b'.*\['a'\]"):
        figures["b"]


def test_a_result_lists_pickles_and_displays_its_figures(analysis):
    assert list(analysis.figures) == ["accuracy by observer"]
    assert isinstance(analysis.figures["accuracy by observer"], Figure)
    copy = pickle.loads(pickle.dumps(analysis))
    assert copy._repr_html_().count("data:image/png") == 1
    with mpl.rc_context({"axes.labelsize": 17}):
        assert copy.figures["accuracy by observer"].axes[0].xaxis.label.get_fontsize() == 17


@pytest.mark.parametrize(
    ("columns", "label"),
    [
        ({"duration_ms": [20, 40, 80]}, "Duration (ms)"),
        ({"level": [1, 2, 4], "varies": "riemannian"}, "Shape change (Riemannian distance)"),
    ],
)
def test_a_psychometric_function_has_the_unit_of_its_levels(columns, label):
    trials = pd.DataFrame(columns | {"observer": "a", "correct": [0, 1, 1], "guess_rate": 0.5})
    (ax,) = gl.plots.plot_thresholds(gl.analysis.thresholds(trials))
    assert ax.get_xlabel() == label


def test_a_pdf_embeds_truetype_text_unless_its_pages_are_shared(analysis):
    figure = analysis.figures["accuracy by observer"]
    buffer = io.BytesIO()
    figure.savefig(buffer, format="pdf")
    assert b"/FontFile2" in buffer.getvalue() and b"/Type3" not in buffer.getvalue()
    documents = []
    for save in (gl.plots.PlotFigure.savefig, Figure.savefig):
        buffer = io.BytesIO()
        with PdfPages(buffer, metadata={"CreationDate": None}) as pages:
            figure.set_layout_engine("none")
            save(figure, pages, format="pdf")
        documents.append(buffer.getvalue())
    assert documents[0] == documents[1]


def test_a_plot_with_panels_takes_one_axes_for_each():
    (table,) = get_plot_samples()["plot_search_functions"]
    axes = Figure().subplots(1, 2)
    assert gl.plots.plot_search_functions(table, ax=axes) == list(axes)
    with pytest.raises(gl.GlancelabError, match="4 panels, but ax has 2"):
        gl.plots.plot_parse(*get_plot_samples()["plot_parse"], ax=axes)
    with pytest.raises(gl.GlancelabError, match="ax must be Matplotlib axes; got Figure"):
        gl.plots.plot_search_functions(table, ax=Figure())


def test_figures_with_one_name_are_told_apart_by_section():
    sections = [Section(title, [EmbeddedFigure("accuracy", print, "")]) for title in "AB"]
    assert list(collect_figures(sections)) == ["accuracy (A)", "accuracy (B)"]


@pytest.mark.slow
def test_hmax_objects_plots_every_training_size(image_directory):
    settings = {"train": (1, 2), "test": 1, "repeats": 1, "features": 0.002}
    findings = gl.reproduce("hmax-objects", data=image_directory, settings=settings)
    (ax,) = findings.figures["learning curve"].axes
    assert [container.lines[0].get_xdata().tolist() for container in ax.containers] == [[1, 2]] * 3


@pytest.mark.slow
def test_the_manuals_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    mpl.use("agg")
    write_demo_images(tmp_path / "glancelab-demo" / "images")
    text = (Path(__file__).parents[2] / "docs" / "figures.md").read_text("utf-8")
    exec("\n".join(re.findall(r"```python\n(.*?)```", text, re.DOTALL)), {})
    assert "Training images per class</text>" in (tmp_path / "figure-1.svg").read_text("utf-8")
