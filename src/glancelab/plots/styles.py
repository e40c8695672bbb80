"""The colours, markers and dashes of observers and conditions."""

import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace

import matplotlib as mpl
import pandas as pd
from matplotlib.colors import is_color_like
from matplotlib.lines import Line2D

from glancelab.analysis.selection import GROUP_NAMES, get_column
from glancelab.errors import GlancelabError
lazy from glancelab.analysis.held_out_likelihood import BASELINE

# Six colours of Okabe and Ito. Each further colour is the farthest in CIELAB from the earlier ones
# and from people's, for normal vision and the three dichromacies of Machado et al. (2009).
PALETTE = (
    *("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9"),
    *("#663311", "#99BB66", "#4433AA", "#880077", "#9988FF", "#AA5544"),
    *("#991144", "#775500", "#EE7788", "#995588", "#999933"),
)
REFERENCE_COLOUR = "#888888"
# Translucent, so that it suits light and dark backgrounds.
BAND_COLOUR = "#88888840"
PEOPLE = GROUP_NAMES["person"]
_SIMULATED_COLOUR = "#666666"
_MARKERS = "osD^vPX<>*phd"
_LINE_STYLES = ("-", "--", "-.", ":", (0, (6, 1.5, 1, 1.5, 1, 1.5)), (0, (8, 2)))
# The built-in models take the palette in this order, so that no two share a colour.
_BUILT_IN_MODELS = (
    *("fisher", "hmax", "words", "deep", "spectrum", "constellation", "fragments"),
    *("textons", "themes", "configural", "deformable", "hmax-serre", "detector"),
)
# Networks of published comparisons, which are often plotted together, have distinct colours too.
_NETWORK_INDICES = frozendict(
    {
        "alexnet": 7,
        "resnet50": 8,
        "resnet50-trained-on-SIN": 9,
        "resnet50-trained-on-SIN-and-IN": 10,
        "microsoft/resnet-50": 11,
        "vgg16": 12,
        "googlenet": 13,
        "cornet-s": 14,
        "resnet50-trained-on-SIN-and-IN-then-finetuned-on-IN": 16,
    }
)
_colour_overrides: ContextVar[Mapping[str, str]] = ContextVar("colours", default=frozendict())


@dataclass(frozen=True)
class Style:
    """The appearance of one series. `weight` multiplies `lines.linewidth`."""

    colour: str
    marker: str = "o"
    line_style: str | tuple = "-"
    weight: float = 1
    is_open: bool = False

    def to_kwargs(self, **overrides: object) -> dict[str, object]:
        """Return the keyword arguments of `Axes.plot` and `Axes.errorbar`."""
        return {
            "color": self.colour,
            "marker": self.marker,
            "linestyle": self.line_style,
            "linewidth": get_line_width(self.weight),
            "markersize": get_marker_size(),
            "markerfacecolor": "none" if self.is_open else self.colour,
        } | overrides

    def make_handle(self, **overrides: object) -> Line2D:
        """Return a legend handle."""
        return Line2D([], [], **self.to_kwargs(**overrides))


def get_line_width(weight: float) -> float:
    """Return `weight` times the current `lines.linewidth`, in points."""
    return weight * mpl.rcParams["lines.linewidth"]


def get_marker_size() -> float:
    """Return the size of a data marker in points, which follows `lines.markersize`."""
    return 0.85 * mpl.rcParams["lines.markersize"]


def get_palette_colour(index: int) -> str:
    """Return a colour of the user's `axes.prop_cycle` if they set one, or else of the palette."""
    cycle = mpl.rcParams["axes.prop_cycle"]
    is_default = cycle == mpl.rcParamsDefault["axes.prop_cycle"]
    colours = PALETTE if is_default else cycle.by_key().get("color", PALETTE)
    return colours[index % len(colours)]


def _is_people(name: str) -> bool:
    return name.partition(" (")[0] == PEOPLE


def _is_reference_group(name: str) -> bool:
    return _is_people(name) or name in GROUP_NAMES.values()


def _get_name_index(name: str) -> int:
    """Return a number that is the same for `name` in every process."""
    if name in _BUILT_IN_MODELS:
        return _BUILT_IN_MODELS.index(name)
    return _NETWORK_INDICES.get(name, zlib.crc32(name.encode(errors="replace")))


def get_colour(name: str) -> str:
    """Return the colour that a model or a group of observers has in every figure.

    Parameters
    ----------
    name : str
        A model's name, "people" or "simulated observers".

    Returns
    -------
    str
        A Matplotlib colour, which depends on the name and not on the other models in a figure.
        People have the colour of text, which is black by default.

    Examples
    --------
    >>> gl.plots.get_colour("fisher"), gl.plots.get_colour("people")
    ('#0072B2', 'black')
    """
    if name in _colour_overrides.get():
        return _colour_overrides.get()[name]
    if _is_people(name):
        return mpl.rcParams["text.color"]
    if _is_reference_group(name):
        return _SIMULATED_COLOUR
    if name == BASELINE:
        return REFERENCE_COLOUR
    return get_palette_colour(_get_name_index(name))


@contextmanager
def use_colours(colours: Mapping[str, str]) -> Iterator[None]:
    """Set observers' colours in the figures and reports that are drawn within a `with` block.

    Parameters
    ----------
    colours : mapping of str to str
        A Matplotlib colour for each name. Other names keep their colours.

    Examples
    --------
    >>> with gl.plots.use_colours({"fisher": "teal"}):
    ...     gl.plots.get_colour("fisher")
    'teal'
    """
    for name, colour in colours.items():
        if not is_color_like(colour):
            raise GlancelabError(
                f"colours[{name!r}] must be a Matplotlib colour such as '#0072B2'; got {colour!r}."
            )
    token = _colour_overrides.set({**_colour_overrides.get(), **colours})
    try:
        yield
    finally:
        _colour_overrides.reset(token)


def get_condition_style(index: int) -> Style:
    """Return the style of the series at `index`, for series that are not observers."""
    return apply_variant(Style(get_palette_colour(index)), index)


def apply_variant(style: Style, index: int) -> Style:
    """Return `style` with the marker and the dashes at `index`."""
    return replace(
        style,
        marker=_MARKERS[index % len(_MARKERS)],
        line_style=_LINE_STYLES[index % len(_LINE_STYLES)],
    )


def make_observer_styles(names: Iterable[object]) -> dict[str, Style]:
    """Return each name's style. A model keeps its marker unless another in `names` has it."""
    distinct_names = list(dict.fromkeys(map(str, names)))
    styles = {}
    used_indices: set[int] = set()
    for name in sorted(distinct_names, key=lambda name: (not _is_reference_group(name), name)):
        is_reference = _is_reference_group(name)
        index = 0 if is_reference else _get_name_index(name) % len(_MARKERS)
        if len(used_indices) == len(_MARKERS):
            used_indices.clear()
        while index in used_indices:
            index = (index + 1) % len(_MARKERS)
        used_indices.add(index)
        styles[name] = apply_variant(
            Style(get_colour(name), weight=1.4 if is_reference else 1), index
        )
    return {name: styles[name] for name in distinct_names}


def get_row_groups(table: pd.DataFrame) -> pd.Series:
    """Return the model or the pooled group that each row of an analysis table describes."""
    groups = get_column(table, "observer_kind").astype(object).map(GROUP_NAMES).astype(object)
    for column in ("model", "group", "observer"):
        groups = groups.where(groups.notna(), get_column(table, column).astype(object))
    return groups


def make_series_styles(groups: Sequence[object], variants: Sequence[object]) -> list[Style]:
    """Return a style for each series, which has a group and a variant such as a condition.

    With several groups, colour shows the group, and marker and dashes show the variant. With one
    group in several variants, all three show the variant.
    """
    variant_names = list(map(str, variants))
    variant_indices = {name: index for index, name in enumerate(dict.fromkeys(variant_names))}
    group_styles = make_observer_styles(groups)
    if len(group_styles) == len(groups):
        return [group_styles[str(group)] for group in groups]
    if len(group_styles) == 1:
        return [get_condition_style(variant_indices[name]) for name in variant_names]
    return [
        apply_variant(group_styles[str(group)], variant_indices[name])
        for group, name in zip(groups, variant_names, strict=True)
    ]
