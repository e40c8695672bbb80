"""Settings that come from a TOML file: their base class, their fields and their validation."""

from typing import Annotated, Any, TypedDict, TypeVar, Unpack

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError
from pydantic_core import ErrorDetails

from glancelab.errors import GlancelabError, make_unknown_name_error
from glancelab.validation.messages import format_invalid_value
from glancelab.validation.sections import find_section_type


def _wrap_in_list(value: object) -> object:
    return value if isinstance(value, list | tuple) else [value]


Item = TypeVar("Item")
# A tuple that also accepts a single item without brackets.
Several = Annotated[tuple[Item, ...], BeforeValidator(_wrap_in_list), Field(max_length=1000)]


class Settings(BaseModel):
    """An immutable table of settings that rejects unknown keys."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True
    )


class _Constraints(TypedDict, total=False):
    gt: float
    ge: float
    lt: float
    le: float
    min_length: int
    max_length: int


def setting(
    default: object, description: str, example: object = None, **constraints: Unpack[_Constraints]
) -> Any:  # Like pydantic's `Field`, the result is assigned to fields of every type.
    """Return a field whose `description` is its comment in a TOML template.

    Parameters
    ----------
    default : object
        The value of a key that the file omits.
    description : str
        The key's comment in the template, and its text in the reference.
    example : object, optional
        While the field has its default, the template shows this value commented out.
    **constraints
        Bounds such as `ge` and `le`, as for `pydantic.Field`.
    """
    examples = None if example is None else [example]
    return Field(default, description=description, examples=examples, **constraints)


def _format_error(error: ErrorDetails, settings_type: type[BaseModel], prefix: str) -> str:
    """Return the message for one of pydantic's errors, with its key as a dotted TOML path."""
    key = prefix
    section_type = settings_type
    for part in error["loc"]:
        if isinstance(part, int):
            key += f"[{part + 1}]"
        elif part in section_type.model_fields:
            key += f".{part}"
            annotation = section_type.model_fields[part].annotation
            section_type = find_section_type(annotation) or section_type
    key = key.lstrip(".")
    match error["type"]:
        case "extra_forbidden":
            kind = f"key in [{key}]" if key else "key"
            unknown_key = str(error["loc"][-1])
            return str(make_unknown_name_error(kind, unknown_key, section_type.model_fields))
        case "missing":
            return f"{key} is missing."
        case "value_error":
            return f"{key}: {error['ctx']['error']}".removeprefix(": ")
        case _:
            return format_invalid_value(key, error["input"], [error], separator=" = ")


def validate_settings[Model: BaseModel](
    settings_type: type[Model], values: object, source: object, prefix: str = ""
) -> Model:
    """Return `values` as a `settings_type`, or raise `GlancelabError` for the first invalid key.

    The message starts with `source`, such as a path, and `prefix` is the name of the table.
    """
    try:
        return settings_type.model_validate(values)
    except ValidationError as error:
        message = _format_error(error.errors()[0], settings_type, prefix)
        raise GlancelabError(f"{source}: {message}") from None
