"""Exceptions, warnings and message formatting. A message is one line: the cause and the remedy."""

import difflib
from collections.abc import Iterable, Sequence


class GlancelabError(ValueError):
    """An error that the user can correct, such as invalid input or a missing file."""


class ImageError(GlancelabError):
    """One or more images cannot be read."""


class ModelFileError(GlancelabError):
    """A model file is missing, damaged or from a newer release."""


class GlancelabWarning(UserWarning):
    """The job continued, but input was skipped or a result needs a qualification."""


def make_unknown_name_error(
    kind: str, name: str, choices: Iterable[str], displayed_choices: Iterable[str] | None = None
) -> GlancelabError:
    """Return the error for a `name` that is not in `choices`, with the closest match.

    The message lists `displayed_choices` in place of `choices`, if they are not None.
    """
    valid_names = list(choices)
    matches = difflib.get_close_matches(name.lower(), valid_names, n=1)
    hint = f" Did you mean {matches[0]!r}?" if matches else ""
    choice_list = ", ".join(displayed_choices or valid_names)
    return GlancelabError(f"Unknown {kind} {name!r}.{hint} Choose from: {choice_list}.")


def _pluralize_noun(noun: str) -> str:
    for singular, plural in (("stimulus", "stimuli"), ("person", "people"), ("ry", "ries")):
        if noun.endswith(singular):
            return noun.removesuffix(singular) + plural
    return noun + ("es" if noun.endswith(("s", "ch", "x")) else "s")


def format_count(count: int, noun: str) -> str:
    """Return `count` with the inflected `noun`: '1 image', '1,200 images', '3 classes'."""
    return f"{count:,} {noun if count == 1 else _pluralize_noun(noun)}"


def format_list(names: Sequence[object], max_count: int = 10) -> str:
    """Join the first `max_count` names with commas, and append the number omitted."""
    remainder = f" and {len(names) - max_count:,} more" if len(names) > max_count else ""
    return ", ".join(map(str, names[:max_count])) + remainder
