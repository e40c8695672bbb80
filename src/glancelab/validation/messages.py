"""The error message for a value that fails validation, in a parameter or in a setting."""

import re
import textwrap
from collections.abc import Iterable

from pydantic_core import ErrorDetails

_MAX_VALUE_LENGTH = 60
# pydantic words a constraint as "Input should be ..." or "Tuple should have ...".
_CONSTRAINT_PREFIX = re.compile(r"\w+ should ")


def _format_constraint(error: ErrorDetails) -> str:
    if match := _CONSTRAINT_PREFIX.match(error["msg"]):
        return f"it should {error['msg'][match.end() :]}"
    return error["msg"].removeprefix("Value error, ")


def format_invalid_value(
    key: str, value: object, errors: Iterable[ErrorDetails], *, separator: str = "="
) -> str:
    """Return a sentence that names `key`, its `value` and the constraints that it violates.

    A union type has one of the `errors` per alternative. `separator` is the assignment sign as the
    user writes it: "=" in Python and " = " in TOML.
    """
    constraints = dict.fromkeys(map(_format_constraint, errors))
    explanation = ", or ".join(constraints).replace(", or it should be ", ", or ")
    value_text = textwrap.shorten(repr(value), _MAX_VALUE_LENGTH)
    return f"{key}{separator}{value_text} is not valid; {explanation}."
