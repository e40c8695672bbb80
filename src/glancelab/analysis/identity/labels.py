"""When two spellings are one label."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import pandas as pd

from glancelab.data.categoricals import (
    list_labels,
    replace_labels,
)
from glancelab.data.trial_table import TEXT_COLUMNS
from glancelab.errors import GlancelabError, format_list

# Each group of columns shares one vocabulary, in which the first column's spellings are preferred.
_VOCABULARIES = (("truth", "response", "texture"), ("stimulus", "source_image"))
_UNCHANGED_COLUMNS = (
    "observer_kind",
    "source_file",
    "stimulus_file",
    "choices",
    "excluded",
    "outline",
    "described",
    "accurate",
)
# In these columns, near-equal spellings in one source may be typing errors, which change results.
_STRICT_COLUMNS = ("observer", "condition", "truth")
_WHOLE_NUMBER = re.compile(r"(-?\d+)[.,]0")


def normalize_label(text: str) -> str:
    """Remove the differences that are invisible: Unicode composition and spacing."""
    return " ".join(unicodedata.normalize("NFC", text).split()) or text


def fold_label(text: str) -> str:
    """Return the key of a label: without letter case, letter form, spacing or a trailing `.0`."""
    folded = normalize_label(unicodedata.normalize("NFKC", text).casefold())
    number = _WHOLE_NUMBER.fullmatch(folded)
    return number[1] if number else folded


def match_labels(labels: Iterable[str], vocabulary: Iterable[str]) -> dict[str, str]:
    """Map each label to its spelling in `vocabulary`. Labels without a unique match are omitted."""
    exact = {normalize_label(word): word for word in vocabulary}
    key_counts = Counter(map(fold_label, exact))
    folded = {key: word for word in exact.values() if key_counts[key := fold_label(word)] == 1}
    matches = {
        label: exact.get(normalize_label(label)) or folded.get(fold_label(label))
        for label in labels
    }
    return {label: word for label, word in matches.items() if word is not None}


def unify_labels(
    trials: pd.DataFrame, source_index: np.ndarray, descriptions: Sequence[str]
) -> tuple[pd.DataFrame, list[str]]:
    """Give each label one spelling in all sources.

    Parameters
    ----------
    trials : DataFrame
        The concatenated sources.
    source_index : ndarray of shape (n_rows,)
        Each row's index into `descriptions`.
    descriptions : sequence of str
        The sources' names for error messages.

    Returns
    -------
    trials : DataFrame
    notes : list of str
    """
    trials = trials.copy(deep=False)
    text_columns = []
    for name in trials.columns.difference(list(_UNCHANGED_COLUMNS), sort=False):
        is_encoded = isinstance(trials[name].dtype, pd.CategoricalDtype)
        content = pd.api.types.infer_dtype(
            trials[name].cat.categories if is_encoded else trials[name]
        )
        if name in TEXT_COLUMNS and content.startswith("mixed"):
            trials[name] = _convert_to_text(trials[name])
            text_columns.append(name)
        elif content == "string":
            text_columns.append(name)
    vocabularies = [[name for name in group if name in text_columns] for group in _VOCABULARIES]
    grouped_columns = {name for group in _VOCABULARIES for name in group}
    vocabularies += [[name] for name in text_columns if name not in grouped_columns]
    is_typed_by_user = trials["paradigm"].isna().to_numpy()
    notes = []
    for columns in filter(None, vocabularies):
        spellings = _choose_spellings(trials[columns], source_index)
        for name in columns:
            if spellings:
                trials[name] = replace_labels(trials[name], spellings)
            if name in _STRICT_COLUMNS and _has_similar_labels(trials[name]):
                labels = trials[name].where(is_typed_by_user)
                _check_spellings(labels, source_index, descriptions)
        if spellings and "truth" in columns and "choices" in trials:
            trials["choices"] = _respell_choices(trials["choices"], spellings)
        if spellings:
            examples = [f"{old!r} as {new!r}" for old, new in sorted(spellings.items())]
            notes.append(
                f"In {columns[0]}, read {format_list(examples, 3)}: the spellings differ only in "
                "letter case, Unicode form or spacing."
            )
    return trials, notes


def _convert_to_text(labels: pd.Series) -> pd.Series:
    """Convert numbers to text: a file gives the label "1" where a DataFrame gives 1 or 1.0."""
    texts = {
        label: f"{label:.15g}" if isinstance(label, float) else str(label)
        for label in list_labels(labels)
    }
    return replace_labels(labels, texts)


def _choose_spellings(labels: pd.DataFrame, source_index: np.ndarray) -> dict[str, str]:
    """Return the replacement of each spelling that changes."""
    variants: dict[str, list[str]] = defaultdict(list)
    for label in set().union(*(list_labels(labels[name]) for name in labels)):
        variants[fold_label(label)].append(label)
    variants = {key: group for key, group in variants.items() if len(group) > 1}
    if not variants:
        return {}
    row_counts = {name: labels[name].value_counts().to_dict() for name in labels}
    distinguished_keys = _find_distinguished_keys(labels, source_index, variants)

    def rank_spelling(label: str) -> tuple[bool, list[int], str]:
        counts = [-column_counts.get(label, 0) for column_counts in row_counts.values()]
        return label != normalize_label(label), counts, label

    spellings = {}
    for key, group in variants.items():
        preferred = min(group, key=rank_spelling)
        for label in group:
            spellings[label] = normalize_label(label if key in distinguished_keys else preferred)
    return {old: new for old, new in spellings.items() if old != new}


def _find_distinguished_keys(
    labels: pd.DataFrame, source_index: np.ndarray, variants: Mapping[str, list[str]]
) -> set[str]:
    """Return the keys that one source spells in visibly different ways, such as `a` and `A`.

    The first column that has a key decides, so that responses `F` and `f` both match the truth `f`.
    """
    keys = {label: key for key, group in variants.items() for label in group}
    visible = {label: normalize_label(label) for label in keys}
    decided_keys: set[str] = set()
    distinguished_keys: set[str] = set()
    for name in labels:
        uses = pd.DataFrame(
            {"source": source_index, "label": labels[name].astype(object).map(visible)}
        )
        uses = uses.dropna().drop_duplicates()
        uses["key"] = uses["label"].map({visible[label]: key for label, key in keys.items()})
        distinguished_keys |= (
            set(uses.loc[uses.duplicated(["source", "key"]), "key"]) - decided_keys
        )
        decided_keys |= set(uses["key"])
    return distinguished_keys


def _get_loose_key(label: str) -> str:
    return fold_label(label).rstrip(".")


def _has_similar_labels(labels: pd.Series) -> bool:
    distinct_labels = list_labels(labels)
    return len(set(map(_get_loose_key, distinct_labels))) < len(distinct_labels)


def _check_spellings(
    labels: pd.Series, source_index: np.ndarray, descriptions: Sequence[str]
) -> None:
    """Refuse near-equal labels in one source. Letters such as `a`, `A` and `Aa` are deliberate."""
    uses = pd.DataFrame({"source": source_index, "label": labels}).dropna().drop_duplicates()
    keys = {label: _get_loose_key(label) for label in uses["label"].unique()}
    first_spellings: dict[tuple[int, str], str] = {}
    for source, label in sorted(uses.itertuples(index=False)):
        key = keys[label]
        first = first_spellings.setdefault((source, key), label)
        is_letter = key.isalpha() and len(set(key)) == 1
        if first != label and key and not is_letter:
            raise GlancelabError(
                f"{descriptions[source]}: in {labels.name}, {first!r} and {label!r} differ only in "
                "letter case, letter form or a full stop. Spell them alike if they are one, or "
                "rename one."
            )


def _respell_choices(choices: pd.Series, spellings: Mapping[str, str]) -> pd.Series:
    respelled = {
        options: "|".join(spellings.get(option, option) for option in str(options).split("|"))
        for options in list_labels(choices)
    }
    return replace_labels(choices, respelled)
