"""The catalogue of the strings that participants read.

Each file in `strings/` is one section, with one table per shipped language. A string's key is
`section.name`. Its value is a text with `{placeholders}`, or a table of such texts by CLDR plural
category, from which the placeholder `count` selects.
"""

import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from importlib import resources
from typing import cast

lazy import babel

from glancelab.errors import make_unknown_name_error

# Not a `type` statement, which would add a definition to the schema of the experiment file.
CatalogEntry = str | dict[str, str]

DEFAULT_LANGUAGE = "en"
SHIPPED_LANGUAGES = ("en", "de", "fr", "es", "zh")
PLURAL_CATEGORIES = frozenset({"zero", "one", "two", "few", "many", "other"})
# The same pattern as in lab/player/catalog.js. Other braces are literal text.
_PLACEHOLDER = re.compile(r"\{(\w+)\}")


@cache
def _read_sections() -> dict[str, dict[str, dict[str, CatalogEntry]]]:
    paths = resources.files("glancelab.experiments").joinpath("strings").iterdir()
    return {
        path.name.removesuffix(".toml"): tomllib.loads(path.read_text(encoding="utf-8"))
        for path in sorted(paths, key=lambda path: path.name)
        if path.name.endswith(".toml")
    }


@cache
def get_shipped_strings(language: str = DEFAULT_LANGUAGE) -> Mapping[str, CatalogEntry]:
    """Return the entries of `language` by key; empty unless it is in `SHIPPED_LANGUAGES`."""
    return {
        f"{section}.{name}": entry
        for section, tables in _read_sections().items()
        for name, entry in tables.get(language, {}).items()
    }


def find_placeholders(entry: CatalogEntry) -> set[str]:
    """Return the names of the placeholders in any form of `entry`."""
    texts = [entry] if isinstance(entry, str) else entry.values()
    return {name for text in texts for name in _PLACEHOLDER.findall(text)}


def has_words(entry: CatalogEntry) -> bool:
    """Return whether `entry` has letters outside its placeholders."""
    return not isinstance(entry, str) or any(map(str.isalpha, _PLACEHOLDER.sub("", entry)))


def check_override(key: str, entry: CatalogEntry) -> None:
    """Raise `ValueError` unless `entry` can replace the shipped string `key`."""
    english_strings = get_shipped_strings()
    if key not in english_strings:
        raise ValueError(str(make_unknown_name_error("string", key, english_strings)))
    allowed = find_placeholders(english_strings[key])
    if unknown := sorted(find_placeholders(entry) - allowed):
        names = ", ".join(f"{{{name}}}" for name in sorted(allowed)) or "none"
        raise ValueError(f"{key} has no placeholder {{{unknown[0]}}}; it has {names}.")
    if isinstance(entry, str):
        return
    if "count" not in allowed:
        raise ValueError(f"{key} has no {{count}}, so it must be one text; got a table.")
    if "other" not in entry or not entry.keys() <= PLURAL_CATEGORIES:
        raise ValueError(
            f"{key} needs the plural form other, and may have zero, one, two, few and many; "
            f"got {', '.join(entry) or 'none'}."
        )


@cache
def _find_locale(language: str) -> babel.Locale | None:
    try:
        return babel.Locale.parse(language, sep="-")
    except ValueError, babel.UnknownLocaleError:
        return None


@dataclass(frozen=True)
class Catalog:
    """The strings of one experiment.

    Parameters
    ----------
    language
        A BCP 47 tag, such as "de" or "pt-BR".
    overrides
        Entries by key. They take precedence over the shipped language, and that over English.
    """

    language: str = DEFAULT_LANGUAGE
    overrides: Mapping[str, CatalogEntry] = field(default_factory=dict)

    @property
    def primary_language(self) -> str:
        """The first subtag of `language`."""
        return self.language.partition("-")[0].lower()

    def get_direction(self) -> str:
        """Return the writing direction of `language`: "ltr" or "rtl"."""
        if self.language in SHIPPED_LANGUAGES:
            return "ltr"
        locale = _find_locale(self.language)
        return locale.text_direction if locale else "ltr"

    def get_entry(self, key: str) -> CatalogEntry:
        """Return the entry of `key`, with its placeholders unfilled."""
        for strings in (self.overrides, get_shipped_strings(self.primary_language)):
            if key in strings:
                return strings[key]
        return get_shipped_strings()[key]

    def translate(self, key: str, /, **values: object) -> str:
        """Return the string `key`, with `values` in its placeholders."""
        entry = self.get_entry(key)
        if not isinstance(entry, str):
            locale = _find_locale(self.language)
            category = locale.plural_form(cast(float, values["count"])) if locale else "other"
            entry = entry.get(category, entry["other"])
        return _PLACEHOLDER.sub(lambda match: str(values[match[1]]), entry)

    def translate_default(self, key: str, text: str) -> str:
        """Return the string `key` if `text` is its English version, and otherwise `text`.

        This translates a setting that still has its default value.
        """
        return self.translate(key) if text == get_shipped_strings()[key] else text
