"""Self-contained HTML pages, built from a few kinds of block. All text is escaped."""

import base64
import io
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property

import jinja2
import numpy as np
from markupsafe import Markup, escape
from PIL import Image
lazy from matplotlib.figure import Figure

from glancelab.data import output_kinds
from glancelab.data.figures import CSS_DPI, LazyFigures, Plot, draw_figure
from glancelab.data.images import as_bytes
from glancelab.data.outputs import write_text
from glancelab.data.paths import PathLike, make_distinct_names
from glancelab.report.table_layout import ColumnLayout, FittedTable, fit_table
from glancelab.version import __version__
lazy from glancelab.plots.canvas import encode_figure, freeze_layout

# The characters that fit across A4 paper, at the template's font size for printed tables.
_TABLE_WIDTH = 104
# On screen, a table with more rows is collapsed until the reader opens it.
_MAX_EXPANDED_ROWS = 60
_CODE_SPAN = re.compile(r"`([^`]+)`")


@dataclass(frozen=True)
class Text:
    """A paragraph; a note is highlighted."""

    text: str
    is_note: bool = False


@dataclass(frozen=True)
class Table:
    """A table of formatted cells. Its first `key_count` columns identify a row."""

    header: list[str]
    rows: list[list[str]]
    key_count: int = 1

    @property
    def is_long(self) -> bool:
        """Whether a page collapses the table on screen."""
        return len(self.rows) > _MAX_EXPANDED_ROWS

    def fit_to_page(self) -> FittedTable:
        """Return the table in parts that each fit the width of a printed page."""
        return fit_table(self.header, self.rows, self.key_count, _TABLE_WIDTH)


@dataclass(frozen=True)
class EmbeddedImage:
    """An image as a data URI, with its caption. `width` is in CSS pixels."""

    uri: str
    width: int
    caption: str


@dataclass(frozen=True)
class EmbeddedFigure:
    """A plot, which is drawn when the page is rendered.

    `name` is its key in a result's `figures`. With a `file_stem`, the page also offers it as SVG.
    """

    name: str
    draw: Plot
    caption: str
    file_stem: str | None = None

    @cached_property
    def _figure(self) -> Figure:
        return freeze_layout(draw_figure(self.draw))

    @cached_property
    def uri(self) -> str:
        """The data URI of the figure as PNG."""
        return make_data_uri(encode_figure(self._figure, "png"), "png")

    @property
    def width(self) -> int:
        """The width in CSS pixels."""
        return round(CSS_DPI * self._figure.get_figwidth())

    @cached_property
    def svg(self) -> bytes:
        """The figure as an SVG file."""
        return encode_figure(self._figure, "svg")


@dataclass(frozen=True)
class Gallery:
    """A row of thumbnails."""

    images: list[EmbeddedImage]


@dataclass(frozen=True)
class Downloads:
    """The contents of downloadable files, by file name."""

    files: dict[str, bytes]


Block = Text | Table | EmbeddedImage | EmbeddedFigure | Gallery | Downloads


@dataclass(frozen=True)
class Section:
    """A heading and its blocks."""

    title: str
    blocks: list[Block]


def _mark_code(text: str) -> Markup:
    """Escape `text`, and set the names that it quotes with backticks as code."""
    return Markup(_CODE_SPAN.sub(r"<code>\1</code>", escape(text)))


def _format_column_class(column: ColumnLayout) -> Markup:
    if column.is_numeric:
        return Markup(' class="number"')
    return Markup(' class="long"' if column.has_long_words else "")


@cache
def _load_template(name: str) -> jinja2.Template:
    loader = jinja2.PackageLoader("glancelab.report")
    environment = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True)
    environment.filters["kind"] = lambda block: type(block).__name__
    environment.filters["base64"] = lambda contents: base64.b64encode(contents).decode()
    environment.filters["mark_code"] = _mark_code
    environment.filters["column_class"] = _format_column_class
    return environment.get_template(name)


def render_fragment(blocks: Iterable[Block]) -> str:
    """Return `blocks` as HTML without styles, for a notebook."""
    return _load_template("fragment.html").render(blocks=blocks)


@dataclass(frozen=True)
class Page:
    """An HTML report that needs no other file.

    Attributes
    ----------
    title : str
    summary : str
        The answer, in the paragraph below the title.
    sections : list of Section
    lead : list of Block
        What directly follows the summary: warnings that change the answer, and the main figure.
    """

    title: str
    summary: str
    sections: list[Section] = field(repr=False)
    lead: list[Block] = field(default_factory=list, repr=False)

    def render_html(self) -> str:
        """Return the complete HTML document."""
        return _load_template("page.html").render(page=self, version=__version__)

    def write(self, path: PathLike) -> None:
        """Write the HTML document to `path` atomically."""
        write_text(path, self.render_html(), output_kinds.REPORT)


def make_data_uri(encoded: bytes, image_format: str) -> str:
    """Return the data URI of an `encoded` image; `image_format` is a MIME subtype such as "png"."""
    return f"data:image/{image_format};base64,{base64.b64encode(encoded).decode()}"


def embed_image(pixels: np.ndarray, caption: str, *, lossless: bool = False) -> EmbeddedImage:
    """Encode grey or RGB `pixels` as JPEG, or as PNG if `lossless`."""
    image_format = "png" if lossless else "jpeg"
    buffer = io.BytesIO()
    Image.fromarray(as_bytes(pixels)).save(buffer, image_format, quality=85)
    return EmbeddedImage(make_data_uri(buffer.getvalue(), image_format), pixels.shape[1], caption)


def embed_figure(figures: LazyFigures, name: str, caption: str) -> EmbeddedFigure:
    """Return the figure `name` of a result's `figures` as a page block."""
    return EmbeddedFigure(name, figures.plots[name], caption)


def collect_figures(sections: Iterable[Section]) -> LazyFigures:
    """Return the figures of `sections`. A name that repeats gets its section's title."""
    titled_blocks = [
        (section.title, block)
        for section in sections
        for block in section.blocks
        if isinstance(block, EmbeddedFigure)
    ]
    name_counts = Counter(block.name for _, block in titled_blocks)
    names = make_distinct_names(
        block.name if name_counts[block.name] == 1 else f"{block.name} ({title})"
        for title, block in titled_blocks
    )
    plots = [block.draw for _, block in titled_blocks]
    return LazyFigures(dict(zip(names, plots, strict=True)))


def remove_block(sections: Iterable[Section], removed_block: Block) -> list[Section]:
    """Return `sections` without `removed_block`, and without the sections that are then empty."""
    remaining_sections = [
        replace(section, blocks=[block for block in section.blocks if block is not removed_block])
        for section in sections
    ]
    return [section for section in remaining_sections if section.blocks]


def extract_figure(
    sections: Sequence[Section], preferred_names: Sequence[str] = ()
) -> tuple[list[EmbeddedFigure], list[Section]]:
    """Return the main figure in a list, which is empty without one, and `sections` without it.

    The main figure is the first of `preferred_names` that exists, or else the first figure.
    """
    figures = [
        block
        for section in sections
        for block in section.blocks
        if isinstance(block, EmbeddedFigure)
    ]
    if not figures:
        return [], list(sections)
    candidates = (figure for name in preferred_names for figure in figures if figure.name == name)
    main_figure = next(candidates, figures[0])
    return [main_figure], remove_block(sections, main_figure)


def make_notes_sections(notes: Iterable[str]) -> list[Section]:
    """Return the section "Notes", or no section if there are no `notes`."""
    blocks: list[Block] = [Text(note) for note in notes]
    return [Section("Notes", blocks)] if blocks else []
