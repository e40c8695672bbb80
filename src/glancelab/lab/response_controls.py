"""The labels and keys of a question's options, after `text.labels` and `text.keys` are applied."""

from collections.abc import Mapping, Sequence

from glancelab.errors import GlancelabError, format_list, make_unknown_name_error
from glancelab.experiments.settings import Text
from glancelab.experiments.trials import Question

_DEFAULT_KEYS = "123456789abcdefghijklmnopqrstuvwxyz"


def _list_overrides(question: Question, table: Mapping[str, str]) -> list[str | None]:
    """Return each option's value in `table`, by its default label or else by its name."""
    pairs = zip(question.labels or question.options, question.options, strict=False)
    return [table.get(label, table.get(option)) for label, option in pairs]


def _get_default_keys(question: Question) -> tuple[str, ...]:
    """Return the keys of `question`. Only the first 35 options get one."""
    if question.kind == "press":
        return question.keys or ("space",)
    if question.kind != "choice":
        return ()
    option_count = len(question.options)
    default_keys = "fj" if option_count == 2 else _DEFAULT_KEYS[:option_count]
    return tuple(key.lower() for key in question.keys or default_keys)


def get_labels(question: Question, text: Text) -> list[str]:
    """Return the text of each option's button."""
    overrides = _list_overrides(question, text.labels)
    defaults = question.labels or question.options
    return [override or default for override, default in zip(overrides, defaults, strict=False)]


def get_keys(question: Question, text: Text) -> list[str]:
    """Return each option's key, in lower case. A default key that is taken is replaced."""
    defaults = _get_default_keys(question)
    if isinstance(text.keys, tuple):
        return list(text.keys if len(text.keys) == len(defaults) else defaults)
    overrides = _list_overrides(question, text.keys)
    if question.kind != "choice":
        overrides = overrides[: len(defaults)]
    spare_keys = iter(key for key in _DEFAULT_KEYS if key not in (*overrides, *defaults))
    keys = []
    for index, override in enumerate(overrides):
        default = defaults[index] if index < len(defaults) else ""
        keys.append(override or (next(spare_keys, "") if default in overrides else default))
    return keys


def check_controls(questions: Sequence[Question], text: Text) -> None:
    """Raise `GlancelabError` if `text.labels` or `text.keys` does not fit a study's `questions`."""
    names: set[str] = set()
    for question in questions:
        names.update(question.labels, question.options, *question.classes.values())
    tables = {"text.labels": text.labels, "text.keys": text.keys}
    for key, table in tables.items():
        if isinstance(table, dict) and (unknown_names := sorted(table.keys() - names)):
            raise make_unknown_name_error(f"option in {key}", unknown_names[0], sorted(names))
    key_counts = {len(_get_default_keys(question)) for question in questions} - {0}
    if isinstance(text.keys, tuple) and text.keys and len(text.keys) not in key_counts:
        expected = " or ".join(map(str, sorted(key_counts))) or "none"
        raise GlancelabError(
            f"text.keys needs one key per option of a question, so {expected}; "
            f"got {len(text.keys)}."
        )
    for question in questions if text.keys or text.labels else ():
        values = {"text.labels": get_labels(question, text), "text.keys": get_keys(question, text)}
        for key, items in values.items():
            duplicates = [item for item in items if item and items.count(item) > 1]
            if tables[key] and duplicates:
                raise GlancelabError(
                    f"{key} gives {duplicates[0]!r} to several of the options "
                    f"{format_list(question.options)}. Give each its own."
                )
