"""Validation of parameters against their annotations, so that each range is declared once."""

import dataclasses
from collections.abc import Mapping
from functools import cache
from typing import Annotated, get_type_hints

import numpy as np
from pydantic import Field, TypeAdapter, ValidationError

from glancelab.errors import GlancelabError, make_unknown_name_error
from glancelab.validation.messages import format_invalid_value

Count = Annotated[int, Field(ge=1, le=100_000)]
Counts = Count | Annotated[tuple[Count, ...], Field(min_length=1)]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]
Finite = Annotated[float, Field(allow_inf_nan=False)]
Fraction = Annotated[float, Field(ge=0, le=1)]
Seed = Annotated[int, Field(ge=0)]


@cache
def _get_adapters(dataclass_type: type) -> dict[str, TypeAdapter[object]]:
    hints = get_type_hints(dataclass_type, include_extras=True)
    return {
        field.name: TypeAdapter(hints[field.name])
        for field in dataclasses.fields(dataclass_type)
        if field.init
    }


def _convert_to_builtin(value: object) -> object:
    """Convert NumPy scalars to Python's, and sequences to tuples, for strict validation."""
    if isinstance(value, list | tuple | np.ndarray):
        return tuple(_convert_to_builtin(item) for item in value)
    if isinstance(value, dict):
        return {key: _convert_to_builtin(item) for key, item in value.items()}
    return value.item() if isinstance(value, np.generic) else value


def check_parameters(dataclass_type: type, name: str, values: Mapping[str, object]) -> None:
    """Raise `GlancelabError` for the first of `values` that violates its field's annotation.

    `name` identifies the model or stimulus in the message.
    """
    adapters = _get_adapters(dataclass_type)
    for key, value in values.items():
        if key not in adapters:
            raise make_unknown_name_error(f"parameter of {name}", key, adapters)
        try:
            adapters[key].validate_python(_convert_to_builtin(value), strict=True)
        except ValidationError as error:
            message = format_invalid_value(key, value, error.errors())
            raise GlancelabError(f"{name}: {message}") from None
