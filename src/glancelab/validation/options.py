"""Spelling an option in a message as its caller writes it: a Python parameter or a flag."""

import shlex
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar

_uses_flags: ContextVar[bool] = ContextVar("uses command-line flags", default=False)
# The parameters whose flag is not derived from their name.
_FLAGS = {"settings": "--set", "columns": "--column"}


@contextmanager
def use_flag_names() -> Iterator[None]:
    """Spell options as command-line flags inside the block."""
    with _uses_flags.set(True):
        yield


def _quote_argument(argument: str) -> str:
    # Windows' cmd does not know single quotes, so double quotes are used where they are safe.
    if shlex.quote(argument) != argument and set(argument).isdisjoint('"$`!\\'):
        return f'"{argument}"'
    return shlex.quote(argument)


def format_option(parameter: str, value: object = None) -> str:
    """Return `test_on` or `--test-on`; with a `value`, `device='cpu'` or `--device cpu`."""
    if not _uses_flags.get():
        return parameter if value is None else f"{parameter}={value!r}"
    flag = _FLAGS.get(parameter, f"--{parameter.replace('_', '-')}")
    return flag if value is None or value is True else f"{flag} {_quote_argument(str(value))}"


def format_entry(parameter: str, key: str, value: object) -> str:
    """Return one entry of a mapping option: `settings={'log': True}` or `--set log=true`."""
    return format_entries(parameter, {key: value})


def format_entries(parameter: str, entries: Mapping[str, object]) -> str:
    """Return entries of a mapping option: one dictionary in Python, or one flag for each."""
    if not _uses_flags.get():
        return format_option(parameter, dict(entries))
    texts = {
        key: str(value).lower() if isinstance(value, bool | None) else value
        for key, value in entries.items()
    }
    return " ".join(format_option(parameter, f"{key}={text}") for key, text in texts.items())
