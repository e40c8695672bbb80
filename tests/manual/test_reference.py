"""The reference pages are generated from docstrings, so those must be complete."""

import dataclasses
import inspect

import pytest
import typer

import glancelab as gl
from glancelab.cli import app
from glancelab.experiments.registry import PARADIGMS, get_paradigm_class
from glancelab.experiments.settings import Experiment
from glancelab.models.registry import MODELS, get_model_class
from glancelab.stimuli.registry import KINDS, get_stimulus_class
from scripts import reference_pages

PUBLIC_OBJECTS = {
    name: value
    for module_name in reference_pages.PUBLIC_MODULES
    for name, value in reference_pages.list_public_objects(module_name)
}
PUBLIC_FUNCTIONS = [name for name, value in PUBLIC_OBJECTS.items() if not isinstance(value, type)]
PYTHON_NAMES = {
    "cache": "cache_info",
    "features": "extract_features",
    "fit-observer": "fit_observer",
    "new": "new_experiment",
    "stimuli": "make_stimuli",
}


def test_every_public_name_and_result_has_a_docstring():
    results = {result.__name__: result for result in reference_pages.list_result_classes()}
    assert {"Analysis", "Evaluation"} <= results.keys()
    documented = PUBLIC_OBJECTS | results
    # A dataclass without a docstring gets its signature as one.
    assert not [
        name
        for name, value in documented.items()
        if not value.__doc__ or value.__doc__.startswith(f"{value.__name__}(")
    ]


@pytest.mark.parametrize("name", PUBLIC_FUNCTIONS)
def test_a_public_function_documents_every_parameter(name):
    function = PUBLIC_OBJECTS[name]
    parameters = set(inspect.signature(function).parameters)
    assert parameters <= reference_pages.parse_descriptions(function).keys()


@pytest.mark.parametrize("schema", [*map(get_model_class, MODELS), *map(get_stimulus_class, KINDS)])
def test_a_model_or_stimulus_documents_every_parameter(schema):
    parameters = {field.name for field in dataclasses.fields(schema) if field.init}
    assert parameters <= reference_pages.parse_descriptions(schema).keys()


@pytest.mark.parametrize(
    "schema", [Experiment, *(get_paradigm_class(name).Design for name in PARADIGMS)]
)
def test_every_experiment_key_has_a_description(schema):
    assert not [
        key for key, *_, description in reference_pages.list_keys(schema) if not description
    ]


def test_a_command_has_the_defaults_of_its_python_function():
    compared_count = 0
    for name, command in typer.main.get_command(app).commands.items():
        parameters = inspect.signature(getattr(gl, PYTHON_NAMES.get(name, name))).parameters
        for option in command.params:
            if option.name in parameters and option.default not in (None, ""):
                assert option.default == parameters[option.name].default, (name, option.name)
                compared_count += 1
    assert compared_count > 30
