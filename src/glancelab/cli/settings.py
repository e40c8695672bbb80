"""Parsing the values of `--set` and `--grid`."""

import dataclasses
import json
from collections.abc import Iterable, Iterator
from typing import Any, get_args, get_type_hints

lazy from pydantic import BaseModel, TypeAdapter, ValidationError

from glancelab.cli.options import parse_pairs, split_list
from glancelab.models.registry import MODELS, NETWORK_MODEL, get_model_class, is_network_name

_KEYWORDS = {"true": True, "false": False, "none": None}


def parse_value(text: str) -> object:
    """Return a number, a Boolean, None, JSON, a comma-separated tuple, or else `text` itself."""
    text = text.strip()
    if text.lower() in _KEYWORDS:
        return _KEYWORDS[text.lower()]
    for parse in (int, float, json.loads):
        try:
            return parse(text)
        except ValueError, RecursionError:
            continue
    return tuple(map(parse_value, split_list(text.strip("()")))) if "," in text else text


def get_model_classes(names: str | None) -> list[type]:
    """Return the classes of the built-in models among the comma-separated `names`."""
    model_names = [NETWORK_MODEL if is_network_name(name) else name for name in split_list(names)]
    return [get_model_class(name) for name in model_names if name in MODELS]


def _find_annotations(schema: object, name: str) -> Iterator[object]:
    """Yield the annotation of each field called `name` in `schema` and in its nested sections."""
    if isinstance(schema, type) and issubclass(schema, BaseModel):
        for field_name, field in schema.model_fields.items():
            if field_name == name:
                yield field.annotation
            yield from _find_annotations(field.annotation, name)
    elif isinstance(schema, type) and dataclasses.is_dataclass(schema):
        if name in schema.__dataclass_fields__:
            yield get_type_hints(schema, include_extras=True)[name]
    else:
        for argument in get_args(schema):
            yield from _find_annotations(argument, name)


def _is_valid(value: object, annotation: Any) -> bool:
    try:
        TypeAdapter(annotation).validate_python(value)
    except ValidationError:
        return False
    return True


def _parse_setting(key: str, text: str, schemas: Iterable[type]) -> object:
    """Return the first reading of `text` that the field's type accepts.

    So `none`, `007` and `Look, then press` stay text where the field holds text.
    """
    parsed = parse_value(text)
    if isinstance(parsed, str):
        return parsed
    prefix, _, name = key.rpartition(".")
    annotations = [
        annotation
        for schema in (*schemas, *get_model_classes(prefix))
        for annotation in _find_annotations(schema, name)
    ]
    for value in (parsed, text, tuple(split_list(text)), text.lower()):
        if any(_is_valid(value, annotation) for annotation in annotations):
            return value
    return parsed


def parse_settings(pairs: list[str] | None, schemas: Iterable[type] = ()) -> dict[str, Any]:
    """Parse `--set KEY=VALUE` options for the dataclasses or pydantic models in `schemas`."""
    texts = parse_pairs("--set", pairs)
    return {key: _parse_setting(key, text, schemas) for key, text in texts.items()}


def parse_grid(pairs: list[str] | None, schemas: Iterable[type] = ()) -> dict[str, list[object]]:
    """Parse `--grid KEY=A,B` options. In the JSON form, a value may itself be a list."""
    grid = {}
    for key, text in parse_pairs("--grid", pairs).items():
        parsed = parse_value(text)
        if isinstance(parsed, list):
            grid[key] = parsed
        else:
            parts = split_list(text.strip("()")) if isinstance(parsed, tuple) else [text]
            grid[key] = [_parse_setting(key, part, schemas) for part in parts]
    return grid
