"""The unbounded scale on which each parameter is fitted."""

from collections.abc import Sequence

import numpy as np
from scipy import special

from glancelab.observers.dynamic.parameters import Dynamics

# The standard deviation of the Gaussian prior around a parameter's starting value, on its scale.
PRIOR_SD = 2.0
# A starting value of 0 or 1 is moved this far inside its range.
_MARGIN = 1e-4
_MAX_LOG_VALUE = 25.0


def encode_value(name: str, value: float) -> float:
    """Return `value` on the scale of the parameter `name`: linear, log-odds or logarithmic."""
    if name == "bias":
        return value
    if name == "lapse":
        return float(special.logit(np.clip(value, _MARGIN, 1 - _MARGIN)))
    return float(np.log(max(value, _MARGIN)))


def decode_value(name: str, encoded: float) -> float:
    """Invert `encode_value`."""
    if name == "bias":
        return float(encoded)
    if name == "lapse":
        return float(special.expit(encoded))
    return float(np.exp(np.clip(encoded, -_MAX_LOG_VALUE, _MAX_LOG_VALUE)))


def encode_parameters(dynamics: Dynamics, names: Sequence[str]) -> np.ndarray:
    """Return the parameters `names` as a vector."""
    return np.array([encode_value(name, getattr(dynamics, name)) for name in names])


def decode_parameters(dynamics: Dynamics, names: Sequence[str], vector: np.ndarray) -> Dynamics:
    """Return `dynamics` with the parameters `names` taken from `vector`, without validation."""
    values = {name: decode_value(name, value) for name, value in zip(names, vector, strict=True)}
    return dynamics.model_copy(update=values)
