"""How much of each stage's evidence reaches the decision, given the viewing conditions.

The trace of option j is Σₖ wₖ Aₖ Rₖ sₖⱼ, where sₖⱼ is the evidence of stage k, wₖ its weight, Aₖ
its availability and Rₖ its retinal attenuation. The trace outlasts the image, so the drift rate is
constant within a trial, and a shorter exposure lowers it.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from glancelab.observers.dynamic.parameters import Dynamics

# The side in pixels that is resolved at the coarse, medium and fine resolution.
RESOLUTION_SIDES = (56, 112, 224)
FINE = len(RESOLUTION_SIDES) - 1
# An image that is shown for this long is fixated, wherever it is.
FIXATION_MS = 300.0
# The eccentricity at which the blur doubles: the default `offset` of the model of fixations.
_DOUBLING_DEGREES = 0.8
# Rounds the onset of a stage, so that the likelihood is differentiable in `latency_ms`.
_ONSET_SMOOTHING_MS = 3.0


class Stage(NamedTuple):
    """A source of evidence: an index into `RESOLUTION_SIDES`, and the depth within a network."""

    resolution: int = FINE
    is_middle_layer: bool = False


class Attention(IntEnum):
    """Whether a task is done alone, or is the central or peripheral one of concurrent tasks."""

    SINGLE = 0
    CENTRAL = 1
    PERIPHERAL = 2


class Viewing(NamedTuple):
    """The conditions under which one question's images are seen and answered.

    Attributes
    ----------
    duration_ms : float
        The exposure; infinite if the image stays until the response.
    mask_gap_ms : float
        From the image's offset to the mask's onset; infinite without a mask.
    eccentricity, width : float
        The image's distance from the fixation point and its width, in degrees.
    attention : Attention
    is_go_no_go : bool
        If True, option 0 is the response and option 1 is withholding it.
    timeout_ms : float
        The time allowed for the response.
    """

    duration_ms: float = math.inf
    mask_gap_ms: float = math.inf
    eccentricity: float = 0.0
    width: float = 8.0
    attention: Attention = Attention.SINGLE
    is_go_no_go: bool = False
    timeout_ms: float = math.inf


VIEWING_DTYPE = np.dtype(
    [(name, bool if name == "is_go_no_go" else float) for name in Viewing._fields]
)


@dataclass(frozen=True, eq=False)
class Displays:
    """Questions, each reduced to its evidence and its viewing conditions.

    Attributes
    ----------
    stages : tuple of Stage
    evidence : ndarray of shape (n_displays, n_stages, n_options)
        Zero beyond a display's own options.
    option_counts : ndarray of shape (n_displays,)
    viewing : structured ndarray of shape (n_displays,)
        It has the fields of `Viewing`.
    """

    stages: tuple[Stage, ...]
    evidence: np.ndarray
    option_counts: np.ndarray
    viewing: np.ndarray

    def __len__(self) -> int:
        return len(self.evidence)

    def select_rows(self, rows: np.ndarray) -> Displays:
        """Return the displays at the indices `rows`."""
        arrays = [field.name for field in fields(self) if field.name != "stages"]
        return replace(self, **{name: getattr(self, name)[rows] for name in arrays})


def make_displays(
    stages: Sequence[Stage], evidence: Sequence[np.ndarray] | np.ndarray, viewing: Sequence[Viewing]
) -> Displays:
    """Combine each question's (n_stages, n_options) `evidence` with its `viewing`."""
    option_counts = np.array([scores.shape[1] for scores in evidence])
    padded = np.zeros((len(evidence), len(stages), option_counts.max()))
    for row, scores in zip(padded, evidence, strict=True):
        row[:, : scores.shape[1]] = scores
    conditions = np.array([tuple(row) for row in viewing], VIEWING_DTYPE)
    return Displays(tuple(stages), padded, option_counts, conditions)


def compute_stage_weights(dynamics: Dynamics, stages: Sequence[Stage]) -> np.ndarray:
    """Return the (n_stages,) weights, which sum to 1."""
    resolutions, is_middle_layer = np.array(stages).T
    weights = np.array([dynamics.coarse_weight, dynamics.medium_weight, 1])[resolutions]
    weights = weights * np.where(is_middle_layer, dynamics.middle_layer_weight, 1)
    return weights / weights.sum()


def _compute_availability(dynamics: Dynamics, displays: Displays) -> np.ndarray:
    """Return the (n_displays, n_stages) fraction of the evidence that the exposure allows."""
    viewing = displays.viewing
    exposure_ms = viewing["duration_ms"]
    if persistence_ms := dynamics.persistence_ms:
        exposure_ms = exposure_ms - persistence_ms * np.expm1(
            -viewing["mask_gap_ms"] / persistence_ms
        )
    resolutions = np.array([stage.resolution for stage in displays.stages])
    onsets_ms = dynamics.latency_ms + dynamics.stage_delay_ms * resolutions / FINE
    elapsed_ms = exposure_ms[:, None] - onsets_ms
    elapsed_ms = _ONSET_SMOOTHING_MS * np.logaddexp(0, elapsed_ms / _ONSET_SMOOTHING_MS)
    return -np.expm1(-elapsed_ms / dynamics.integration_ms)


def get_retinal_eccentricity(viewing: np.ndarray) -> np.ndarray:
    """Return each display's eccentricity, or 0 where there is time to fixate the image."""
    return np.where(viewing["duration_ms"] < FIXATION_MS, viewing["eccentricity"], 0)


def _compute_attenuation(dynamics: Dynamics, displays: Displays) -> np.ndarray:
    """Return the contrast that the blur, beyond the fovea's, leaves in each stage's top octave."""
    magnification = 1 + get_retinal_eccentricity(displays.viewing) / _DOUBLING_DEGREES
    variance = dynamics.blur_degrees**2 * (magnification**2 - 1)
    sides = np.array([RESOLUTION_SIDES[stage.resolution] for stage in displays.stages])
    cycles_per_degree = sides / 4 / displays.viewing["width"][:, None]
    return np.exp(-2 * np.pi**2 * variance[:, None] * cycles_per_degree**2)


def compute_drifts(dynamics: Dynamics, displays: Displays) -> np.ndarray:
    """Return the median observer's (n_displays, n_options) drift rates, padded with -inf."""
    weights = compute_stage_weights(dynamics, displays.stages)
    weights = weights * _compute_availability(dynamics, displays)
    weights *= _compute_attenuation(dynamics, displays)
    attention_factors = np.array([1, dynamics.central_attention, dynamics.attention])
    gains = dynamics.gain * attention_factors[displays.viewing["attention"].astype(int)]
    drifts = gains[:, None] * np.einsum("dk,dkj->dj", weights, displays.evidence)
    drifts[:, 0] += dynamics.bias * displays.viewing["is_go_no_go"]
    drifts[np.arange(drifts.shape[1]) >= displays.option_counts[:, None]] = -np.inf
    return drifts
