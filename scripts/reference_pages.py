"""An MkDocs hook that generates the reference pages from the code."""

import dataclasses
import importlib
import inspect
import re
from collections.abc import Iterable, Iterator, Sequence
from types import ModuleType
from typing import get_args, get_type_hints

import griffe
import typer
from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files
from pydantic import BaseModel, PydanticUserError, TypeAdapter

import glancelab as gl
from glancelab.cli import app
from glancelab.data.figures import LazyFigures
from glancelab.experiments.catalog import get_shipped_strings
from glancelab.experiments.registry import PARADIGMS, get_paradigm_class
from glancelab.experiments.settings import Experiment
from glancelab.models.registry import MODELS, get_model_class
from glancelab.stimuli.registry import KINDS, get_stimulus_class
from glancelab.validation.sections import find_section_type

PUBLIC_MODULES = ("", "analysis", "experiments", "features", "models", "plots", "shape")
BOUND_SIGNS = {"minimum": "≥", "exclusiveMinimum": ">", "maximum": "≤", "exclusiveMaximum": "<"}
PARAMETER_HEADER = ("Name", "Values", "Default", "Meaning")


def format_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Return a Markdown table."""
    lines = [header, ["---"] * len(header), *rows]
    cells = ([" ".join(cell.split()).replace("|", "\\|") for cell in line] for line in lines)
    return "\n".join(f"| {' | '.join(line)} |" for line in cells)


def describe_schema(schema: dict) -> str:
    """Return the values that a JSON schema allows, in words."""
    if options := schema.get("anyOf") or schema.get("oneOf"):
        return ", or ".join(map(describe_schema, options))
    if values := schema.get("enum", [schema["const"]] if "const" in schema else []):
        return ", ".join(f"`{value}`" for value in values)
    if "$ref" in schema or schema.get("type") == "object":
        return "table"
    if schema.get("type") == "array":
        item_schema = schema.get("items") or next(iter(schema.get("prefixItems", [])), {})
        return f"list ({describe_schema(item_schema)})"
    bounds = [f"{sign} {schema[key]:g}" for key, sign in BOUND_SIGNS.items() if key in schema]
    type_name = {"null": "none", "string": "text"}.get(schema.get("type"), schema.get("type"))
    return f"{type_name or 'any'} {' and '.join(bounds)}".strip()


def describe_annotation(annotation: object) -> str:
    """Return the values that a type annotation allows, in words."""
    try:
        schema = TypeAdapter(annotation).json_schema()
    except PydanticUserError:
        return "object"
    definitions = schema.get("$defs", {})
    return describe_schema(definitions.get(schema.get("$ref", "").rpartition("/")[2], schema))


def parse_descriptions(documented: object) -> dict[str, str]:
    """Return each parameter's text in the NumPy-style docstring of a function or class."""
    descriptions = {}
    for owner in reversed(getattr(documented, "__mro__", [documented])):
        docstring = griffe.Docstring(owner.__doc__ or "")
        for section in docstring.parse("numpy", warnings=False):
            if section.kind.value in ("parameters", "attributes"):
                for item in section.value:
                    descriptions[item.name.lstrip("*")] = item.description
    return descriptions


def format_dataclass(name: str, schema: type) -> str:
    """Return a section with the parameters of a model or a stimulus generator."""
    annotations = get_type_hints(schema, include_extras=True)
    descriptions = parse_descriptions(schema)
    rows = [
        (
            f"`{field.name}`",
            describe_annotation(annotations[field.name]),
            "" if field.default is dataclasses.MISSING else f"`{field.default}`",
            descriptions.get(field.name, ""),
        )
        for field in dataclasses.fields(schema)
        if field.init
    ]
    summary = (inspect.getdoc(schema) or "").partition("\n\n")[0]
    return f"## {name}\n\n{summary}\n\n{format_table(PARAMETER_HEADER, rows)}"


def list_keys(schema: type[BaseModel], prefix: str = "") -> Iterator[tuple[str, ...]]:
    """Yield a table row for each key of a settings class and of its sections."""
    properties = schema.model_json_schema()["properties"]
    for name, field in schema.model_fields.items():
        if section := find_section_type(field.annotation):
            yield from list_keys(section, f"{prefix}{name}.")
        else:
            default = "required" if field.is_required() else f"`{field.default}`"
            default = default if len(default) < 60 and not field.default_factory else "see the file"
            values = describe_schema(properties[name])
            yield f"`{prefix}{name}`", values, default, field.description or ""


def make_experiment_page() -> list[str]:
    """Return the keys that all experiments share, and those of each paradigm."""
    blocks = ["# Experiment keys", "## Every paradigm"]
    blocks.append(format_table(PARAMETER_HEADER, list_keys(Experiment)))
    for name in PARADIGMS:
        rows = list_keys(get_paradigm_class(name).Design, "design.")
        blocks += [f"## {name}", format_table(PARAMETER_HEADER, rows)]
    return blocks


def make_strings_page() -> list[str]:
    """Return the key and the English text of every string that participants read."""
    rows = [
        (f"`{key}`", entry if isinstance(entry, str) else " / ".join(entry.values()))
        for key, entry in get_shipped_strings().items()
    ]
    introduction = "Replace any of them in [`[text.strings]`](../languages.md#replacing-a-string)."
    return ["# Participants' strings", introduction, format_table(("Key", "English text"), rows)]


def make_command_page() -> list[str]:
    """Return the help text of every command."""
    blocks = ["# Command line"]
    for name, command in typer.main.get_command(app).commands.items():
        context = typer.Context(command, info_name=f"glancelab {name}", terminal_width=100)
        blocks += [f"## {name}", f"```text\n{command.get_help(context)}\n```"]
    return blocks


def list_public_objects(module_name: str) -> Iterator[tuple[str, object]]:
    """Yield each public function and class of `glancelab` or of one of its public modules."""
    module = importlib.import_module(f"glancelab.{module_name}") if module_name else gl
    for name in module.__all__:
        if not isinstance(value := getattr(module, name), ModuleType):
            yield f"gl.{module_name}.{name}".replace("..", "."), value


def list_result_classes() -> list[type]:
    """Return the classes that public functions return, and that have no public name."""
    public_objects = [value for name in PUBLIC_MODULES for _, value in list_public_objects(name)]
    functions = [value for value in public_objects if inspect.isfunction(value)]
    annotations = [inspect.get_annotations(function).get("return") for function in functions]
    classes = {
        member
        for annotation in annotations
        for member in (annotation, *get_args(annotation))
        if isinstance(member, type) and member.__module__.startswith("glancelab")
    }
    classes.add(LazyFigures)
    return sorted(classes - set(public_objects), key=lambda result: result.__name__)


def format_directive(heading: str, value: object) -> str:
    """Return the mkdocstrings directive that documents `value`."""
    directive = f"::: {value.__module__}.{value.__qualname__}\n    options:\n"
    if isinstance(value, type):
        # For a class, the theme ignores `heading` and prints the internal module path.
        return f"### {heading}\n\n{directive}      show_root_heading: false\n      heading_level: 4"
    return f"{directive}      heading: {heading}\n      toc_label: {heading}"


def make_api_page() -> list[str]:
    """Return the Python API, by module."""
    blocks = ["# Python API", "The names assume `import glancelab as gl`."]
    for module_name in PUBLIC_MODULES:
        blocks.append(f"## {re.sub(r'\.$', '', f'gl.{module_name}')}")
        blocks += [format_directive(*item) for item in list_public_objects(module_name)]
    blocks.append("## Results")
    return blocks + [format_directive(result.__name__, result) for result in list_result_classes()]


def on_files(files: Files, config: MkDocsConfig) -> Files:
    """Add the reference pages to the site."""
    models = [format_dataclass(name, get_model_class(name)) for name in MODELS]
    stimuli = [format_dataclass(name, get_stimulus_class(name)) for name in KINDS]
    pages = {
        "python": make_api_page(),
        "command-line": make_command_page(),
        "models": ["# Model parameters", "Set them with `--set NAME=VALUE`.", *models],
        "stimuli": ["# Stimulus parameters", "Set them with `--set NAME=VALUE`.", *stimuli],
        "experiments": make_experiment_page(),
        "strings": make_strings_page(),
    }
    for name, blocks in pages.items():
        files.append(File.generated(config, f"reference/{name}.md", content="\n\n".join(blocks)))
    return files
