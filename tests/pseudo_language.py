"""A right-to-left pseudo-language without Latin letters, in which untranslated text stands out."""

import re

from glancelab.experiments.catalog import get_shipped_strings


def _replace_letter(match):
    if match[0].startswith("{"):
        return match[0]
    return chr(ord("א") + ord(match[0].lower()) - ord("a"))


def _translate_entry(entry):
    if isinstance(entry, dict):
        return {category: _translate_entry(text) for category, text in entry.items()}
    return re.sub(r"\{\w+\}|[A-Za-z]", _replace_letter, entry)


PSEUDO_TEXT = {
    "language": "he",
    "strings": {key: _translate_entry(entry) for key, entry in get_shipped_strings().items()},
}


def find_untranslated_words(page, ignored_pattern="$^"):
    """Return the Latin words that `page` has shown. Links and single keys are not words."""
    text = " ".join(page.evaluate("[...shownTexts]"))
    text = re.sub(f"http://[!-~]+|{ignored_pattern}", " ", text)
    return set(re.findall(r"[A-Za-z][a-z]+", text))
