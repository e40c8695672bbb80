"""Checking the spelling of class labels."""

import unicodedata
from collections.abc import Iterable

from glancelab.data.paths import PathLike
from glancelab.errors import GlancelabError


def check_label_spelling(path: PathLike, noun: str, names: Iterable[str]) -> dict[str, str]:
    """Reject `names` that differ only in letter case, Unicode form or a final full stop.

    Return the names keyed by their case-folded form. `noun` is their plural noun in the message.
    """
    names_by_key: dict[str, str] = {}
    for name in dict.fromkeys(names):
        key = unicodedata.normalize("NFKC", name).casefold().rstrip(".")
        if names_by_key.setdefault(key, name) != name:
            raise GlancelabError(
                f"{path}: the {noun} {names_by_key[key]!r} and {name!r} differ only in letter "
                "case, letter form or a full stop. Spell them identically if they are the same, or "
                "rename one."
            )
    return {name.casefold(): name for name in names_by_key.values()}
