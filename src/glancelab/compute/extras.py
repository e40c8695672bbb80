"""Importing the modules of optional extras."""

import importlib
from types import ModuleType

from glancelab.errors import GlancelabError


def import_optional(module: str, extra: str, purpose: str) -> ModuleType:
    """Import `module`, or raise `GlancelabError` with the command that installs `extra`."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise GlancelabError(
            f"{purpose} needs {module}, from the extra `{extra}`. "
            f'In glancelab\'s source directory, run: pip install ".[{extra}]"'
        ) from error
