"""Supplying a language that is not shipped."""

from glancelab.compute.context import issue_warning
from glancelab.errors import GlancelabError, format_list
from glancelab.experiments.catalog import (
    SHIPPED_LANGUAGES,
    Catalog,
    CatalogEntry,
    get_shipped_strings,
    has_words,
)
from glancelab.experiments.registry import PARADIGMS
from glancelab.experiments.settings import Experiment


def list_english_strings(paradigm: str) -> dict[str, CatalogEntry]:
    """Return the English entries by key, without the sections of other paradigms."""
    other_sections = {name.replace("-", "_") for name in PARADIGMS if name != paradigm}
    return {
        key: entry
        for key, entry in get_shipped_strings().items()
        if key.partition(".")[0] not in other_sections
    }


def _is_shipped(catalog: Catalog) -> bool:
    return catalog.primary_language in SHIPPED_LANGUAGES


def add_strings_to_translate(experiment: Experiment) -> Experiment:
    """Return `experiment` with every string in `text.strings`, unless its language is shipped."""
    text = experiment.text
    if _is_shipped(text.catalog):
        return experiment
    strings = list_english_strings(experiment.paradigm) | text.strings
    return experiment.model_copy(update={"text": text.model_copy(update={"strings": strings})})


def check_translation(experiment: Experiment) -> None:
    """Raise `GlancelabError` if no string is in `text.language`, and warn if some are not."""
    catalog = experiment.text.catalog
    if _is_shipped(catalog):
        return
    english = list_english_strings(experiment.paradigm)
    # A string without words, such as "{title}: {mark}", may be the same in every language.
    keys = [key for key, entry in english.items() if has_words(entry)]
    untranslated = [key for key in keys if catalog.get_entry(key) == english[key]]
    if untranslated == keys:
        raise GlancelabError(
            f"text.language = {catalog.language!r} is not one of {', '.join(SHIPPED_LANGUAGES)}, "
            "and [text.strings] has no translations. `glancelab new` with "
            f"--set text.language={catalog.language} writes the strings to translate."
        )
    if untranslated:
        issue_warning(
            f"{len(untranslated)} of {len(keys)} strings are shown in English, because "
            f"[text.strings] does not translate them: {format_list(untranslated)}."
        )
