"""Trials as stored in the lab database."""

import json
from collections.abc import Callable

from glancelab.experiments.trials import Drawing, Layer, Question, Trial
from glancelab.lab.store import JsonObject, encode_json

# Makes the drawing for a stored description: `name`, `source`, `digest` and `original`.
type DrawingLoader = Callable[[JsonObject], Drawing]


def _describe_drawing(drawing: Drawing) -> JsonObject:
    original = drawing.original and _describe_drawing(drawing.original)
    return {
        "name": drawing.name,
        "source": drawing.source,
        "digest": drawing.digest,
        "original": original,
    }


def encode_trial(trial: Trial) -> str:
    """Return `trial` as JSON. Its drawings are named; their pixels are stored separately."""
    layers = [
        vars(layer) | {"content": _describe_drawing(layer.content)}
        if isinstance(layer.content, Drawing)
        else vars(layer)
        for layer in trial.layers
    ]
    questions = [vars(question) for question in trial.questions]
    return encode_json(vars(trial) | {"layers": layers, "questions": questions})


def _convert_lists_to_tuples(fields: JsonObject) -> JsonObject:
    return {
        key: tuple(value) if isinstance(value, list) else value for key, value in fields.items()
    }


def decode_trial(text: str, load_drawing: DrawingLoader) -> Trial:
    """Return the trial that `encode_trial` wrote as `text`."""
    fields = json.loads(text)
    for layer in fields["layers"]:
        if isinstance(layer["content"], dict):
            layer["content"] = load_drawing(layer["content"])
    for question in fields["questions"]:
        question["classes"] = _convert_lists_to_tuples(question["classes"])
    fields["layers"] = [Layer(**_convert_lists_to_tuples(layer)) for layer in fields["layers"]]
    fields["questions"] = [
        Question(**_convert_lists_to_tuples(question)) for question in fields["questions"]
    ]
    return Trial(**_convert_lists_to_tuples(fields))
