"""A trial as data: what to show, where and when, and which responses are allowed."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from glancelab.data.images import as_bytes

MAX_TEXT_LENGTH = 10_000
CROSS = "+"
# A time, as milliseconds to sum after each term is rounded to whole frames.
Times = tuple[float, ...]
# A row of the trial table, or some of its columns. Paradigms define their own columns.
type Row = dict[str, Any]
type Columns = Mapping[str, Any]
# An image and its caption.
type Example = tuple[Drawing, str]
type Feedback = Literal["none", "brief", "lesson"]


def count_frames(milliseconds: float, hertz: float) -> int:
    """Return the duration in frames, at least 1. Halves round up, as in the player."""
    return max(1, math.floor(milliseconds * hertz / 1000 + 0.5 + 1e-9))


@dataclass(frozen=True, eq=False)
class Drawing:
    """An image that is rendered on demand.

    Parameters
    ----------
    name
        Identifies the pixels within an experiment. The lab stores them under it.
    draw
        Returns the pixels, of shape (height, width) or (height, width, 3), as floats in [0, 1] or
        as uint8. It may return (pixels, columns) to add columns to the trial table.
    source
        The name of the photograph of which this is a version, if any.
    digest
        The content hash of that photograph.
    original
        The undegraded drawing, if this one is degraded.
    """

    name: str
    draw: Callable[[], np.ndarray | tuple[np.ndarray, Row]]
    source: str = ""
    digest: str = ""
    original: Drawing | None = None

    def render_pixels(self) -> tuple[np.ndarray, Row]:
        """Call `draw`.

        Returns
        -------
        pixels : numpy.ndarray
            uint8, of shape (height, width) or (height, width, 3).
        columns : dict
            The trial-table columns that `draw` returned, if any.
        """
        result = self.draw()
        pixels, columns = result if isinstance(result, tuple) else (result, {})
        return as_bytes(pixels), columns

    @property
    def source_name(self) -> str:
        """`source`, or `name` if this is not a version of a photograph."""
        return self.source or self.name


@dataclass(frozen=True)
class Layer:
    """One element of a trial's display, with its position and timing.

    A time is a tuple of milliseconds. Each term is rounded to whole frames before the sum, so that
    a duration does not depend on the intervals before it.

    Parameters
    ----------
    name
        Unique within the trial. Questions refer to it.
    content
        A `Drawing`, "+" for a fixation cross, or a text.
    width
        In degrees of visual angle.
    start
        The onset, from the start of the trial.
    end
        The offset. If None, the layer stays until the last response.
    x, y
        The centre, in degrees from the centre of the screen; `y` points up.
    height
        In degrees. If None, it equals `width`.
    latest
        An upper bound on the onset after rounding.
    """

    name: str
    content: Drawing | str
    width: float
    start: Times = ()
    end: Times | None = None
    x: float = 0
    y: float = 0
    height: float | None = None
    latest: Times | None = None


@dataclass(frozen=True)
class Question:
    """One response, which becomes one row of the trial table.

    Parameters
    ----------
    task
        The value of the column `task`.
    kind
        "choice" among `options`; "release" of a held button within `timeout_ms` ("yes", otherwise
        "no"); "press" of one button within `timeout_ms` (the first option, otherwise the second);
        free "text"; "cuts" across an outline; or a "window" that follows the pointer.
    options
        The allowed responses.
    truth
        The correct response, if there is one.
    prompt
        The text shown with the question.
    keys, labels, colours
        For each option: its keyboard key, its button's text, and its button's CSS colour.
    opens
        The time from which a response is accepted, as in `Layer`.
    timeout_ms
        The time allowed for the response. If None, there is no limit.
    targets
        The names of the layers that the question is about.
    mask
        The name of the layer whose onset ends the targets' exposure.
    extra
        JSON data for the player's module for `kind`.
    category
        For models: the target's class, if it is not `truth`.
    classes
        For models: the classes that each option stands for, if not the class of its own name.
    samples
        For models: the layer that each option refers to, which is matched with the target.
    strength
        For simulated observers: the stimulus strength, in the unit of `Paradigm.usual_threshold`.
    values
        Additional columns of this question's row.
    operation
        For models: how the targets determine the response. "classify" selects the option whose
        class fits a target best (with `samples`, the best match). "same-class" and "same-image"
        compare two targets, with the options (same, different). "odd" selects the least similar
        target, and each option is a target's name. "rate" has options from low to high, for the
        similarity of two targets or the class evidence of one.
    """

    task: str
    kind: Literal["choice", "release", "press", "text", "cuts", "window"] = "choice"
    options: tuple[str, ...] = ()
    truth: str | None = None
    prompt: str = ""
    keys: tuple[str, ...] = ()
    labels: tuple[str, ...] = ()
    colours: tuple[str, ...] = ()
    opens: Times = ()
    timeout_ms: float | None = None
    targets: tuple[str, ...] = ("target",)
    mask: str | None = None
    extra: Mapping[str, object] = field(default_factory=dict)
    category: str | None = None
    classes: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    samples: Mapping[str, str] = field(default_factory=dict)
    strength: float | None = None
    values: Columns = field(default_factory=dict)
    operation: Literal["classify", "same-class", "same-image", "odd", "rate"] = "classify"

    def is_correct(self, response: str | None) -> bool | None:
        """Score a response.

        Parameters
        ----------
        response
            The response, or None after a timeout.

        Returns
        -------
        bool or None
            Whether it equals `truth`; None if `truth` is None.
        """
        return None if self.truth is None else response == self.truth


@dataclass(frozen=True)
class Trial:
    """A display and the questions about it.

    Parameters
    ----------
    layers
        What is shown.
    questions
        Asked in order.
    values
        Additional columns of every row of this trial.
    begins
        The trial starts automatically ("auto"), on the space bar ("space"), or when a button is
        held ("hold").
    background
        The grey level of the screen, from 0 (black) to 1 (white).
    feedback
        "brief" states whether the response was correct. "lesson" shows the stimulus again with
        the correct response, points and a sound.
    """

    layers: tuple[Layer, ...]
    questions: tuple[Question, ...]
    values: Columns = field(default_factory=dict)
    begins: Literal["auto", "space", "hold"] = "auto"
    background: float = 0.5
    feedback: Feedback = "none"

    def get_drawings(self, names: tuple[str, ...] | None = None) -> list[Drawing]:
        """Return the trial's drawings, in the order of its layers.

        Parameters
        ----------
        names
            The names of the layers to include. If None, all are included.

        Returns
        -------
        list of Drawing
            Crosses and texts are omitted.
        """
        contents = (layer.content for layer in self.layers if names is None or layer.name in names)
        return [content for content in contents if isinstance(content, Drawing)]

    def map_drawings(self, transform: Callable[[Drawing], Drawing]) -> Trial:
        """Replace every drawing.

        Parameters
        ----------
        transform
            Returns the replacement of a drawing.

        Returns
        -------
        Trial
            A copy with the replaced drawings.
        """
        layers = tuple(
            replace(layer, content=transform(layer.content))
            if isinstance(layer.content, Drawing)
            else layer
            for layer in self.layers
        )
        return replace(self, layers=layers)


@dataclass(frozen=True)
class Page:
    """Text to read, above `examples`, which are images with captions.

    A "day" page ends a session, and an "end" page ends the experiment.
    """

    title: str
    text: str
    kind: Literal["read", "day", "end"] = "read"
    examples: tuple[Example, ...] = ()


Step = Trial | Page
Measurement = Annotated[float, Field(ge=0, le=1e8)]


class _PlayerReport(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)


class Reply(_PlayerReport):
    """One response and its target's timing. `rt` is in seconds from `Question.opens`."""

    response: Annotated[str, Field(max_length=20 * MAX_TEXT_LENGTH)] | None = None
    rt: Measurement | None = None
    planned_ms: Measurement | None = None
    planned_frames: Measurement | None = None
    achieved_ms: Measurement | None = None
    achieved_frames: Measurement | None = None
    drawn_px: Measurement | None = None


class Screen(_PlayerReport):
    """The player's measurements of the display. `pixels_per_degree` requires calibration."""

    refresh_hz: Annotated[float, Field(ge=1, le=2000)] | None = None
    dropped_frames: Measurement | None = None
    pixel_ratio: Measurement | None = None
    pixels_per_degree: Measurement | None = None
    # For each layer: planned frames, onset and offset in milliseconds from the first frame.
    timeline: Annotated[str, Field(max_length=4000)] | None = None


class Answer(_PlayerReport):
    """The result of one step: a reply per question, or the reason why the trial was voided."""

    replies: Annotated[list[Reply], Field(max_length=16)] = []
    screen: Screen = Screen()
    void_reason: Literal["left", "reload", "early", "resized"] | None = None
