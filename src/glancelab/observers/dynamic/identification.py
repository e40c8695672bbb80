"""Which parameters a design identifies."""

import numpy as np

from glancelab.observers.dynamic.displays import FINE, Attention, Displays, get_retinal_eccentricity
from glancelab.observers.dynamic.process import SPREAD_NAMES, Responses

_MIN_OBSERVER_COUNT = 3
_MIN_TIME_COUNT = 20
# Longer exposures and gaps have the same effect as this one.
_SATURATED_MS = 500.0
_TIME_NAMES = ("bound", "precision", "non_decision_ms", "non_decision_sd_ms", *SPREAD_NAMES[1:])


def _explain_exposure_parameters(displays: Displays) -> dict[str, str]:
    """One exposure identifies the gain, and each further exposure at most one more parameter."""
    viewing = displays.viewing
    exposures = np.column_stack([viewing["duration_ms"], viewing["mask_gap_ms"]])
    exposures[exposures[:, 0] >= _SATURATED_MS] = _SATURATED_MS
    exposures = np.unique(np.minimum(exposures, _SATURATED_MS).round(), axis=0)
    brief_gaps = exposures[exposures[:, 0] < _SATURATED_MS, 1]
    reasons = {}
    if len(np.unique(brief_gaps)) < 2:
        reasons["persistence_ms"] = "brief images are not shown both with and without a mask"
    if len({stage.resolution for stage in displays.stages}) < 2:
        reasons["stage_delay_ms"] = "the evidence has one resolution"
    names = ("persistence_ms", "integration_ms", "latency_ms", "stage_delay_ms")
    candidates = [name for name in names if name not in reasons]
    reason = "the trials have " + (
        "one exposure" if len(exposures) == 1 else f"only {len(exposures)} different exposures"
    )
    return reasons | dict.fromkeys(candidates[len(exposures) - 1 :], reason)


def explain_fixed_parameters(displays: Displays, responses: Responses) -> dict[str, str]:
    """Return, for each parameter that the trials cannot identify, the reason."""
    displays = displays.select_rows(np.unique(responses.displays))
    viewing = displays.viewing
    resolutions = {stage.resolution for stage in displays.stages}
    reasons = {"lapse_time_ms": "it is twice the median response time"}
    if len(np.unique(responses.observers)) < _MIN_OBSERVER_COUNT:
        reasons |= dict.fromkeys(SPREAD_NAMES, f"there are under {_MIN_OBSERVER_COUNT} observers")
    if (time_count := np.isfinite(responses.times).sum()) < _MIN_TIME_COUNT:
        quantity = f"under {_MIN_TIME_COUNT}" if time_count else "no"
        reason = f"the trials have {quantity} response times"
        reasons |= dict.fromkeys((*_TIME_NAMES, "lapse_time_ms"), reason)
    if not viewing["is_go_no_go"].any():
        reasons["bias"] = "no task is go/no-go"
    for resolution, name in enumerate(("coarse_weight", "medium_weight")):
        if not {resolution, FINE} <= resolutions:
            reasons[name] = "the evidence lacks that resolution"
    if len({stage.is_middle_layer for stage in displays.stages}) < 2:
        reasons["middle_layer_weight"] = "the evidence comes from one layer"
    is_single = viewing["attention"] == Attention.SINGLE
    if len(np.unique(get_retinal_eccentricity(viewing)[is_single].round(1))) < 2:
        reasons["blur_degrees"] = "the trials have one eccentricity"
    for attention, name in (
        (Attention.PERIPHERAL, "attention"),
        (Attention.CENTRAL, "central_attention"),
    ):
        if not (is_single.any() and (viewing["attention"] == attention).any()):
            reasons[name] = "no task is done both alone and with another"
    return reasons | _explain_exposure_parameters(displays)
