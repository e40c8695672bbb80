"""Reading a question's viewing conditions from the layers of its trial."""

import math

from glancelab.experiments.trials import Drawing, Layer, Question, Trial
from glancelab.observers.dynamic.displays import Attention, Viewing

# The kinds of question in which the second option is given by not responding.
_GO_NO_GO_KINDS = ("release", "press")


def _get_onset_ms(layer: Layer) -> float:
    return min(sum(layer.start), math.inf if layer.latest is None else sum(layer.latest))


def _overlaps(first: Layer, second: Layer) -> bool:
    heights = (first.height or first.width) + (second.height or second.width)
    return (
        abs(first.x - second.x) < (first.width + second.width) / 2
        and abs(first.y - second.y) < heights / 2
    )


def _measure_exposure(trial: Trial, layer: Layer) -> tuple[float, float]:
    """Return the duration of `layer`, and the gap until a later image covers it, in ms."""
    onset_ms = _get_onset_ms(layer)
    mask_onsets = [
        _get_onset_ms(other)
        for other in trial.layers
        if isinstance(other.content, Drawing)
        and _get_onset_ms(other) > onset_ms
        and _overlaps(layer, other)
    ]
    mask_onset_ms = min(mask_onsets, default=math.inf)
    offset_ms = min(math.inf if layer.end is None else sum(layer.end), mask_onset_ms)
    return offset_ms - onset_ms, mask_onset_ms - offset_ms if mask_onsets else math.inf


def _list_layers(trial: Trial, question: Question) -> list[Layer]:
    names = {*question.targets, *question.samples.values()}
    return [layer for layer in trial.layers if layer.name in names]


def _compute_eccentricity(layers: list[Layer]) -> float:
    return sum(math.hypot(layer.x, layer.y) for layer in layers) / len(layers)


def _find_attention(trial: Trial, question: Question) -> Attention:
    """Attention is divided between questions about different layers; the most central leads."""
    layers = _list_layers(trial, question)
    other_eccentricities = [
        _compute_eccentricity(other_layers)
        for other in trial.questions
        if (other_layers := _list_layers(trial, other))
        and set(other.targets).isdisjoint(question.targets)
    ]
    if not other_eccentricities:
        return Attention.SINGLE
    is_central = _compute_eccentricity(layers) < min(other_eccentricities)
    return Attention.CENTRAL if is_central else Attention.PERIPHERAL


def read_viewing(trial: Trial, question: Question) -> Viewing:
    """Return the viewing conditions. Of several images, the briefest sets the exposure."""
    layers = _list_layers(trial, question)
    duration_ms, mask_gap_ms = min(_measure_exposure(trial, layer) for layer in layers)
    return Viewing(
        duration_ms=duration_ms,
        mask_gap_ms=mask_gap_ms,
        eccentricity=_compute_eccentricity(layers),
        width=min(layer.width for layer in layers),
        attention=_find_attention(trial, question),
        is_go_no_go=question.kind in _GO_NO_GO_KINDS,
        timeout_ms=question.timeout_ms or math.inf,
    )
