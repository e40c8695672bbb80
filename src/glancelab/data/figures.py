"""The `figures` of a result: Matplotlib figures by name, each drawn on first use."""

import base64
import html
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from pkgutil import resolve_name

lazy from matplotlib.axes import Axes
lazy from matplotlib.figure import Figure

from glancelab.errors import format_count, format_list

# A function of `glancelab.plots` with its data bound. It takes only the optional `ax`.
type Plot = Callable[..., Axes | Sequence[Axes]]

_MAX_DISPLAYED_FIGURES = 8
# CSS pixels per inch of a figure.
CSS_DPI = 90


def _call_plot(name: str, *arguments: object, ax: object = None) -> Axes | Sequence[Axes]:
    return resolve_name(f"glancelab.plots:{name}")(*arguments, ax=ax)


def bind_plot(name: str, *arguments: object) -> Plot:
    """Bind `arguments` to the function `name` of `glancelab.plots`, without importing it."""
    # Unlike a closure, a partial keeps the result picklable.
    return partial(_call_plot, name, *arguments)


def draw_figure(plot: Plot) -> Figure:
    """Call `plot`, and return the figure of its axes."""
    axes = plot()
    return (axes[0] if isinstance(axes, Sequence) else axes).figure


class LazyFigures(Mapping[str, "Figure"]):
    """A read-only mapping from names to Matplotlib figures, which a notebook displays.

    A figure is drawn on its first lookup, with the `rcParams` of that moment. Later lookups return
    the same object, so changes to it persist. Listing the names draws nothing.

    Parameters
    ----------
    plots : mapping of str to callable, optional
        For each name, a plot function that is bound to its data, and still takes `ax`.
    """

    def __init__(self, plots: Mapping[str, Plot] = frozendict()) -> None:
        self.plots = frozendict(plots)
        self._cache: dict[str, Figure] = {}

    def _get_plot(self, name: str) -> Plot:
        if name not in self.plots:
            raise KeyError(f"There is no figure {name!r}. The figures are {list(self)}.")
        return self.plots[name]

    def plot(self, name: str, *, ax: Axes | Sequence[Axes] | None = None) -> Axes | Sequence[Axes]:
        """Draw a figure's plot in your own axes.

        Parameters
        ----------
        name : str
            One of the keys.
        ax : Axes or sequence of Axes, optional
            One axes per panel, or one to divide among the panels. By default, a new figure is made.

        Returns
        -------
        Axes or list of Axes
        """
        return self._get_plot(name)(ax=ax)

    def draw(self, name: str) -> Figure:
        """Draw a new copy of a figure with the current `rcParams`.

        Parameters
        ----------
        name : str
            One of the keys.

        Returns
        -------
        matplotlib.figure.Figure
        """
        return draw_figure(self._get_plot(name))

    def __getitem__(self, name: str) -> Figure:
        if name not in self._cache:
            self._cache[name] = self.draw(name)
        return self._cache[name]

    def __contains__(self, name: object) -> bool:
        return name in self.plots

    def __iter__(self) -> Iterator[str]:
        return iter(self.plots)

    def __len__(self) -> int:
        return len(self.plots)

    def __getstate__(self) -> dict[str, object]:
        return {"plots": self.plots, "_cache": {}}

    def __repr__(self) -> str:
        return f"LazyFigures({list(self)})"

    def _format_image(self, name: str) -> str:
        # Displaying does not fill the cache, so a later lookup still follows new `rcParams`.
        figure = self._cache[name] if name in self._cache else self.draw(name)
        encoded = base64.b64encode(figure._repr_png_()).decode()
        width = round(CSS_DPI * figure.get_figwidth())
        label = html.escape(name)
        return (
            f'<figure><figcaption>{label}</figcaption><img alt="{label}" width="{width}" '
            f'src="data:image/png;base64,{encoded}"></figure>'
        )

    def _repr_html_(self) -> str:
        fragments = [self._format_image(name) for name in list(self)[:_MAX_DISPLAYED_FIGURES]]
        if omitted := list(self)[_MAX_DISPLAYED_FIGURES:]:
            text = (
                f"{format_count(len(omitted), 'more figure')} in .figures: {format_list(omitted)}."
            )
            fragments.append(f"<p>{html.escape(text)}</p>")
        return "".join(fragments)
