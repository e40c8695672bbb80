"""Nested sections of settings."""

from typing import get_args

from pydantic import BaseModel


def find_section_type(annotation: object) -> type[BaseModel] | None:
    """Return the settings class inside a field's annotation, such as `Text` in `Text | None`."""
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return annotation
    return next(filter(None, map(find_section_type, get_args(annotation))), None)
