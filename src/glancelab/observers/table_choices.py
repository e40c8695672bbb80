"""The choices of a trial table, and the classes of a model that each stands for."""

import re
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import pandas as pd

from glancelab.data.tables.table import normalize_column_name
from glancelab.errors import GlancelabError, format_list, make_unknown_name_error
from glancelab.observers.table_questions import TASK_COLUMNS
from glancelab.validation.options import format_entry

# The classes that a choice stands for: a sequence, or names separated by commas.
type ChoiceClasses = Mapping[str, str | Sequence[str]]

# Responses whose meaning is in the instructions: answers to a question, keys and numeric codes.
_RESPONSE_CODE = re.compile(
    r"(no.?)?go|yes|no|true|false|present|absent|(non.?)?target|distractor|old|new|same|different"
    r"|(arrow)?(left|right|up|down)|space|.|[\d.-]+",
    re.IGNORECASE,
)


def is_response_code(choice: str) -> bool:
    """Return whether `choice` is a response such as "go" or "f", which names no visual class."""
    return _RESPONSE_CODE.fullmatch(choice) is not None


def list_options(questions: pd.DataFrame) -> list[tuple[str, ...]]:
    """Return each question's sorted options, in the labels of `truth`.

    Where `choices` lacks the truth, it holds keys or positions, and the task's classes are used.
    """
    task_numbers = questions.groupby(TASK_COLUMNS, dropna=False).ngroup()
    truths = questions["truth"].astype(str)
    task_classes = truths.groupby(task_numbers).unique()
    options = []
    for text, truth, number in zip(questions["choices"], truths, task_numbers, strict=True):
        choices = {normalize_column_name(choice): choice for choice in str(text).split("|")}
        classes = {normalize_column_name(label): label for label in task_classes[number]}
        keys = choices if normalize_column_name(truth) in choices else classes
        options.append(tuple(sorted({(choices | classes)[key] for key in keys})))
    return options


def parse_choice_classes(classes: ChoiceClasses, choices: Iterable[str]) -> dict[str, list[str]]:
    """Return the class names of each choice. A choice that `classes` omits is its own class."""
    parsed = {choice: [choice] for choice in choices}
    spellings = {normalize_column_name(choice): choice for choice in parsed}
    for choice, names in classes.items():
        if normalize_column_name(choice) not in spellings:
            raise make_unknown_name_error("choice", choice, parsed)
        labels = names.split(",") if isinstance(names, str) else names
        parsed[spellings[normalize_column_name(choice)]] = [str(label).strip() for label in labels]
    return parsed


def find_class_indices(
    options: Sequence[str], choice_classes: Mapping[str, list[str]], model_classes: np.ndarray
) -> list[list[int]]:
    """Return, for each of the `options`, the indices of its classes in `model_classes`.

    If one option is given classes and the only other has none, that one stands for the rest.
    """
    indices = {normalize_column_name(str(label)): i for i, label in enumerate(model_classes)}
    groups = []
    for option in options:
        labels = choice_classes[option]
        unknown_labels = [label for label in labels if normalize_column_name(label) not in indices]
        if unknown_labels and labels != [option]:
            raise make_unknown_name_error("class", unknown_labels[0], list(map(str, model_classes)))
        groups.append([] if unknown_labels else [indices[normalize_column_name(x)] for x in labels])
    has_given_classes = any(choice_classes[option] != [option] for option in options)
    if len(options) == 2 and has_given_classes:
        other_indices = sorted(set(indices.values()).difference(*groups))
        groups = [group or other_indices for group in groups]
    if unmatched := [option for option, group in zip(options, groups, strict=True) if not group]:
        raise GlancelabError(
            f"The model has no class for the choices {format_list(unmatched, 5)}; it has "
            f"{format_list(list(model_classes), 5)}. Say which classes a choice stands for, with "
            f"{format_entry('classes', unmatched[0], 'CLASS,CLASS')}, or give a model's name alone."
        )
    return groups
