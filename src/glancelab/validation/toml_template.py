"""Settings as TOML, with each field's description as a comment."""

import textwrap
from itertools import starmap

from pydantic import BaseModel
from pydantic.fields import FieldInfo
lazy import tomlkit

from glancelab.validation.sections import find_section_type

_COMMENT_WIDTH = 96
_MAX_INLINE_LENGTH = 80


def _format_comment(text: str | None) -> list[str]:
    return [f"# {line}" for line in textwrap.wrap(text or "", _COMMENT_WIDTH)]


def _format_assignment(key: str, value: object) -> str:
    if isinstance(value, str) and "\n" in value:
        value = tomlkit.string(value, multiline=True)
    elif isinstance(value, dict):
        table = tomlkit.inline_table()
        table.update(value)
        value = table
    elif isinstance(value, list) and len(str(value)) > _MAX_INLINE_LENGTH:
        value = tomlkit.array(tomlkit.item(value).as_string()).multiline(True)
    return f"{tomlkit.key(key).as_string()} = {tomlkit.item(value).as_string()}"


def _format_table_array(name: str, sections: tuple[BaseModel, ...]) -> list[str]:
    """Return one `[[name]]` table per section. Only the first has comments."""
    lines = []
    for index, section in enumerate(sections):
        if index > 0:
            lines.append("")
        lines += [f"[[{name}]]", *format_toml_template(section, name, brief=index > 0)]
    return lines


def _format_example_table(
    name: str, field: FieldInfo, section_type: type[BaseModel], *, is_array: bool
) -> list[str]:
    """Return the example of a section that is not set, commented out."""
    header = f"[[{name}]]" if is_array else f"[{name}]"
    example = section_type(**(field.examples or [{}])[0])
    return [f"# {line}" for line in (header, *format_toml_template(example, name))]


def format_toml_template(settings: BaseModel, path: str = "", *, brief: bool = False) -> list[str]:
    """Return the TOML lines of `settings` and its sections.

    `path` is the dotted name of the table. `brief` omits comments and default values.
    """
    lines: list[str] = []
    table_lines: list[str] = []
    json_values = settings.model_dump(mode="json", serialize_as_any=True)
    for key, field in type(settings).model_fields.items():
        value = getattr(settings, key)
        name = f"{path}.{key}".lstrip(".")
        comment = [] if brief else _format_comment(field.description)
        if isinstance(value, BaseModel):
            table_lines += ["", *comment, f"[{name}]", *format_toml_template(value, name)]
        elif section_type := find_section_type(field.annotation):
            if brief and not value:
                continue
            table_lines += ["", *comment]
            if value:
                table_lines += _format_table_array(name, value)
            else:
                is_array = value is not None
                table_lines += _format_example_table(name, field, section_type, is_array=is_array)
        elif brief and value == field.default:
            continue
        elif field.examples and value == field.default:
            lines += [*comment, f"# {_format_assignment(key, field.examples[0])}"]
        elif isinstance(value, dict) and len(str(value)) > _MAX_INLINE_LENGTH:
            items = json_values[key].items()
            table_lines += ["", *comment, f"[{name}]", *starmap(_format_assignment, items)]
        elif value is not None:
            lines += [*comment, _format_assignment(key, json_values[key])]
    return lines + table_lines
