"""The parameters of a dynamic observer, and their shipped values."""

import json
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Annotated

from pydantic import Field

from glancelab.validation.parameters import Fraction
from glancelab.validation.settings import Settings, setting, validate_settings

SHIPPED_PATH = Path(__file__).with_name("shipped.json")
WEIGHT_NAMES = ("coarse_weight", "medium_weight", "middle_layer_weight")
Weight = Annotated[float, Field(ge=0, le=1e6)]
Milliseconds = Annotated[float, Field(ge=0, le=1e7)]
PositiveMilliseconds = Annotated[float, Field(ge=1e-3, le=1e7)]
Spread = Annotated[float, Field(ge=0, le=3)]


class Dynamics(Settings):
    """The parameters of a population of dynamic observers.

    The defaults are the starting values of `scripts/fit_dynamics.py`. `load_shipped_dynamics`
    returns the fitted ones.
    """

    gain: float = setting(2.0, "The drift rate per unit of evidence, per second.", gt=0, le=1e9)
    bound: float = setting(0.5, "The distance from the start to each bound.", ge=1e-3, le=100)
    precision: float = setting(
        1.0, "The factor on the log odds of a choice; 1 is a plain diffusion.", gt=0, le=1e9
    )
    bias: float = setting(0.0, "The drift rate toward responding, in go/no-go.", ge=-1e3, le=1e3)
    non_decision_ms: Milliseconds = setting(300.0, "The mean time of encoding and movement.")
    non_decision_sd_ms: PositiveMilliseconds = setting(
        30.0, "The standard deviation of that time between trials."
    )
    lapse: Fraction = setting(0.02, "The fraction of trials that are guesses at a random time.")
    lapse_time_ms: PositiveMilliseconds = setting(800.0, "The mean response time of a lapse.")
    coarse_weight: Weight = setting(1.0, "The weight of the coarse resolution; the fine has 1.")
    medium_weight: Weight = setting(1.0, "The weight of the medium resolution.")
    middle_layer_weight: Weight = setting(
        1.0, "The weight of a network's middle blocks; its late blocks have 1."
    )
    latency_ms: Milliseconds = setting(15.0, "The exposure at which the coarse stage starts.")
    stage_delay_ms: Milliseconds = setting(10.0, "The further delay of the fine stage.")
    integration_ms: PositiveMilliseconds = setting(
        50.0, "The time constant with which a stage's evidence saturates."
    )
    persistence_ms: Milliseconds = setting(
        50.0, "The time constant with which an image fades, unless a mask follows."
    )
    blur_degrees: float = setting(
        0.004, "The standard deviation of the retinal blur at the fovea.", ge=0, le=10
    )
    attention: Weight = setting(0.5, "The factor on the gain of a dual task's peripheral task.")
    central_attention: Weight = setting(1.0, "The factor on the gain of its central task.")
    gain_spread: Spread = setting(0.2, "The standard deviation of log gain between observers.")
    bound_spread: Spread = setting(0.1, "The same for the bound.")
    non_decision_spread: Spread = setting(0.1, "The same for the non-decision time.")


def update_dynamics(dynamics: Dynamics, values: Mapping[str, object]) -> Dynamics:
    """Return `dynamics` with `values` validated and applied."""
    return validate_settings(Dynamics, dynamics.model_dump() | dict(values), "dynamic observer")


@cache
def load_shipped_dynamics() -> Dynamics:
    """Return the parameters that `scripts/fit_dynamics.py` fitted to published data."""
    return Dynamics(**json.loads(SHIPPED_PATH.read_text("utf-8")))
