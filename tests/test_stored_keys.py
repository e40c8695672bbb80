"""Names that stored files or reproducible results depend on must survive any rename.

`stored/keys.json` is a snapshot. Add to it for a new model, paradigm or stream, and never remove.
"""

import ast
import importlib
import json
from pathlib import Path

import pytest

import glancelab as gl
from glancelab.data.model_file import STORED_PARTS
from glancelab.experiments.registry import PARADIGMS, get_paradigm_class
from glancelab.experiments.settings import Experiment
from glancelab.models.registry import MODELS, get_model_class

SNAPSHOT_PATH = Path(__file__).parent / "stored" / "keys.json"
SEED_FUNCTIONS = {"make_rng", "derive_seed", "_seed", "_derive_seed", "rng"}


def list_model_keys():
    # A part is registered when its module is imported.
    package_directory = Path(gl.__file__).parent
    for path in package_directory.rglob("*.py"):
        if b"@storable(" in path.read_bytes():
            parts = path.relative_to(package_directory.parent).with_suffix("").parts
            importlib.import_module(".".join(parts))
    parameters = [
        f"{name}: {key}" for name in MODELS for key in get_model_class(name)().get_params()
    ]
    keys = [f"{name}: {key}" for name, part in STORED_PARTS.items() for key in part.keys.values()]
    return parameters + keys


def list_schema_keys(schema, prefix):
    def iterate_keys(node, path):
        if isinstance(node, list):
            for item in node:
                yield from iterate_keys(item, path)
        elif isinstance(node, dict):
            if "$ref" in node:
                yield from iterate_keys(document["$defs"][node["$ref"].rpartition("/")[2]], path)
            for key, child in node.get("properties", {}).items():
                yield f"{path}.{key}"
                yield from iterate_keys(child, f"{path}.{key}")
            yield from iterate_keys([node.get("anyOf"), node.get("items")], path)

    document = schema.model_json_schema()
    return list(iterate_keys(document, prefix))


def list_experiment_keys():
    designs = [list_schema_keys(get_paradigm_class(name).Design, name) for name in PARADIGMS]
    return list_schema_keys(Experiment, "experiment") + [key for keys in designs for key in keys]


def list_seed_purposes():
    purposes = []
    for path in Path(gl.__file__).parent.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if (
                isinstance(node, ast.Call)
                and ast.unparse(node.func).rpartition(".")[2] in SEED_FUNCTIONS
            ):
                constants = [
                    argument.value for argument in node.args if isinstance(argument, ast.Constant)
                ]
                purposes += [value for value in constants if isinstance(value, str)]
    return purposes


COLLECTORS = {
    "model files": list_model_keys,
    "experiment files": list_experiment_keys,
    "seed purposes": list_seed_purposes,
}


@pytest.mark.parametrize("kind", COLLECTORS)
def test_stored_keys_equal_the_snapshot(kind):
    expected = json.loads(SNAPSHOT_PATH.read_text("utf-8"))[kind]
    assert sorted(set(COLLECTORS[kind]())) == expected
