"""Creating and encoding figures, without pyplot and without changing Matplotlib's settings."""

import io
import math
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
lazy from matplotlib.backends.backend_pdf import PdfPages

from glancelab.data.output_kinds import PNG_METADATA
from glancelab.errors import GlancelabError

# One axes per panel, or a single axes whose area the panels share.
type PanelAxes = Axes | Sequence[Axes] | np.ndarray | None

DEFAULT_WIDTH, DEFAULT_HEIGHT = mpl.rcParamsDefault["figure.figsize"]
_PNG_DPI = 130
_MAX_GRID_WIDTH = 12
_ROW_INCHES = 0.28
_CHARACTER_INCHES = 0.075
MAX_ROW_LABEL_LENGTH = 60
# Type 42 embeds a TrueType font, whose text an editor can change and a journal accepts.
_TEXT_SETTINGS = frozendict({"svg.fonttype": "none", "pdf.fonttype": 42, "ps.fonttype": 42})


class PlotFigure(Figure):
    """A Matplotlib figure that saves text as text in SVG and PDF, and displays in a notebook.

    Pass it to `matplotlib.pyplot.subplots` as `FigureClass` to save your own layouts likewise.
    """

    # Whether one plot function created the figure, and so may place a legend outside its axes.
    _has_one_plot = False

    def savefig(self, fname: object, **kwargs: object) -> None:
        """Save the figure, as `matplotlib.figure.Figure.savefig` does."""
        # PdfPages embeds its fonts on closing, which must use the font type of its pages.
        is_page = not isinstance(fname, str | io.IOBase) and isinstance(fname, PdfPages)
        with mpl.rc_context({} if is_page else dict(_TEXT_SETTINGS)):
            super().savefig(fname, **kwargs)

    def _repr_png_(self) -> bytes:
        return encode_figure(self, "png")


@contextmanager
def _ignore_missing_glyphs() -> Iterator[None]:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield


def encode_figure(figure: Figure, figure_format: str) -> bytes:
    """Encode `figure` as "png", "svg" or "pdf", without warnings about missing glyphs."""
    options: dict[str, object] = {}
    if figure_format == "png":
        options = {"dpi": _PNG_DPI, "metadata": PNG_METADATA, "pil_kwargs": {"compress_level": 3}}
    buffer = io.BytesIO()
    with _ignore_missing_glyphs():
        figure.savefig(buffer, format=figure_format, **options)
    return buffer.getvalue()


def freeze_layout(figure: Figure) -> Figure:
    """Solve the layout once. Otherwise each saved format solves it again, and draws twice."""
    if (engine := figure.get_layout_engine()) is not None:
        with _ignore_missing_glyphs():
            engine.execute(figure)
        remove_layout_engine(figure)
    return figure


def remove_layout_engine(figure: Figure) -> None:
    """Keep the axes of `figure` where they are."""
    # With None, Matplotlib would otherwise install the engine that these settings name.
    with mpl.rc_context({"figure.autolayout": False, "figure.constrained_layout.use": False}):
        figure.set_layout_engine(None)


def is_own_figure(ax: Axes) -> bool:
    """Return whether the figure of `ax` was created by a plot function, for that plot alone."""
    return getattr(ax.figure, "_has_one_plot", False)


def get_font_scale() -> float:
    """Return the current `font.size` relative to Matplotlib's default."""
    return mpl.rcParams["font.size"] / mpl.rcParamsDefault["font.size"]


def compute_rows_height(row_count: int) -> float:
    """Return the nominal height in inches of a plot with `row_count` labelled rows."""
    height_scale = mpl.rcParams["figure.figsize"][1] / DEFAULT_HEIGHT
    return (1 + _ROW_INCHES * row_count) * get_font_scale() / height_scale


def compute_rows_width(labels: Iterable[object]) -> float:
    """Return the nominal width in inches of a plot whose rows have these `labels`."""
    label_length = min(max((len(str(label)) for label in labels), default=0), MAX_ROW_LABEL_LENGTH)
    return max(DEFAULT_WIDTH, 4.6 + _CHARACTER_INCHES * label_length * get_font_scale())


def _create_figure(width: float, height: float) -> PlotFigure:
    """Return a figure of this nominal size in inches, scaled as `figure.figsize` is."""
    user_width, user_height = mpl.rcParams["figure.figsize"]
    size = (user_width * (width / DEFAULT_WIDTH), user_height * (height / DEFAULT_HEIGHT))
    figure = PlotFigure(figsize=size, layout="constrained")
    figure._has_one_plot = True
    return figure


def get_axes(ax: Axes | None, width: float = DEFAULT_WIDTH, height: float = DEFAULT_HEIGHT) -> Axes:
    """Return `ax`, or the axes of a new figure of this nominal size in inches."""
    return get_panels(ax, 1, 1, width, height)[0]


def get_panels(
    ax: PanelAxes, panel_count: int, column_count: int, width: float, height: float
) -> list[Axes]:
    """Return `panel_count` axes: those in `ax`, a grid in place of one `ax`, or a new figure's.

    `width` and `height` are the nominal size of one panel of a new figure, in inches.
    """
    if panel_count == 0:
        raise GlancelabError("There is nothing to plot: the data have no rows.")
    column_count = min(column_count, panel_count)
    row_count = math.ceil(panel_count / column_count)
    if ax is None:
        figure = _create_figure(width * column_count, height * row_count)
        grid = figure.add_gridspec(row_count, column_count)
        panels = [figure.add_subplot(grid[index]) for index in range(panel_count)]
        for panel in panels:
            panel.spines[["top", "right"]].set_visible(False)
        return panels
    panels = list(np.ravel(np.array(ax, object)))
    if not all(isinstance(panel, Axes) for panel in panels):
        raise GlancelabError(f"ax must be Matplotlib axes; got {type(ax).__name__}.")
    if len(panels) >= panel_count:
        return panels[:panel_count]
    if len(panels) != 1 or panels[0].get_subplotspec() is None:
        raise GlancelabError(
            f"This plot has {panel_count} panels, but ax has {len(panels)}. "
            f"Pass {panel_count} axes, or one subplot to divide."
        )
    figure = panels[0].figure
    grid = panels[0].get_subplotspec().subgridspec(row_count, column_count)
    panels[0].remove()
    return [figure.add_subplot(grid[index]) for index in range(panel_count)]


def get_panel_grid(
    ax: PanelAxes, panel_count: int, width: float = 3.6, height: float = 3
) -> list[Axes]:
    """Return `panel_count` axes in up to four columns; a single panel has the default size."""
    if panel_count == 1:
        return get_panels(ax, 1, 1, DEFAULT_WIDTH, DEFAULT_HEIGHT)
    column_count = 2 if panel_count == 4 else 4 if panel_count > 9 else 3
    return get_panels(
        ax, panel_count, column_count, min(width, _MAX_GRID_WIDTH / column_count), height
    )
