"""Whether an observer is a person or a model, where `observer_kind` does not say."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from glancelab.analysis.identity.records import RowGroups
from glancelab.analysis.identity.sources import NamedSource
from glancelab.data.categoricals import (
    fill_labels,
    make_categorical,
    replace_labels,
)
from glancelab.errors import GlancelabError, format_list

_KINDS = ("person", "model", "simulated")
_PARTICIPANT_ID = re.compile(
    r"(?:p|pp|s|vp|id|sub|subj|subject|participant|obs|observer|person|human)?[-_ ]?\d+"
    r"|[0-9a-f]{24}",
    re.IGNORECASE,
)
_ARCHITECTURE = re.compile(
    r"(?:res|alex|dense|efficient|mobile|squeeze|shuffle|reg|bag|google?|conv)net|resnext|convnext"
    r"|(?<![a-z])(?:hmax|cornet[-_]|vgg[-_]?\d|inception|simclr|dinov\d|siglip|gpt-?\d"
    r"|(?:vit|deit|beit|swin|clip|dino)[-_](?:[tsblh](?![a-z])|tiny|small|base|large|huge|vit))",
    re.IGNORECASE,
)
# These could also be a person's initials or part of a title, so they count only without times.
_MODEL_WORD = re.compile(r"(?<![a-z])(?:model|net|network|cnn|dnn|svm|vgg)(?![a-z])", re.IGNORECASE)
_PERSON_WORD = re.compile(r"human|people|person|participant|subject", re.IGNORECASE)


@dataclass(frozen=True)
class _Evidence:
    """An observer's kind in one source. `is_certain` is False where `person` is assumed."""

    observer: str
    description: str
    kind: str
    is_certain: bool
    has_times: bool


def infer_kinds(
    trials: pd.DataFrame,
    source_index: np.ndarray,
    sources: Sequence[NamedSource],
    *,
    expect_models: bool,
) -> tuple[pd.Series, list[str]]:
    """Fill in `observer_kind`.

    Parameters
    ----------
    trials : DataFrame
        The concatenated sources, with `observer` filled in.
    source_index : ndarray of shape (n_rows,)
        Each row's index into `sources`.
    sources : sequence of NamedSource
    expect_models : bool
        Refuse an observer who could be either kind, in place of assuming a person.

    Returns
    -------
    kinds : Series
        `person`, `model` or `simulated` for each row.
    notes : list of str
    """
    kinds = _parse_kinds(trials["observer_kind"], source_index, sources)
    groups = RowGroups.from_codes(source_index, trials["observer"].array.codes)
    kind_codes = np.maximum.reduceat(kinds.array.codes[groups.order], groups.starts)
    observers = pd.DataFrame(
        {
            "source": source_index[groups.first_rows],
            "observer": trials["observer"].array[groups.first_rows],
            "kind": pd.Categorical.from_codes(kind_codes, dtype=kinds.dtype),
            "has_times": groups.has_any(trials["rt"].to_numpy() > 0),
        }
    )
    observer_counts = observers["source"].value_counts().to_dict()
    evidence = []
    inferred_models = []
    for index, observer, kind, has_times in observers.itertuples(index=False):
        source = sources[index]
        if pd.isna(kind):
            file_name = source.name if observer_counts[index] == 1 else ""
            kind = _guess_kind(str(observer), file_name, has_times)
            if kind == "model":
                inferred_models.append(str(observer))
        evidence.append(
            _Evidence(str(observer), source.description, kind or "person", bool(kind), has_times)
        )
    notes = []
    if inferred_models:
        notes.append(
            f"Read {format_list(sorted(set(inferred_models)), 5)} as observer_kind 'model', from "
            "the name. A column observer_kind overrides this."
        )
    if expect_models:
        notes += _check_kinds(evidence)
    defaults = make_categorical([item.kind for item in evidence], groups.get_group_index())
    return fill_labels(kinds, defaults), notes


def _parse_kinds(
    kinds: pd.Series, source_index: np.ndarray, sources: Sequence[NamedSource]
) -> pd.Series:
    parsed = {kind: str(kind).strip().lower() for kind in kinds.dropna().unique()}
    for kind in sorted(parsed, key=str):
        if parsed[kind] not in _KINDS:
            source = sources[source_index[kinds.isin([kind]).argmax()]]
            raise GlancelabError(
                f"{source.description}: observer_kind should be person, model or simulated, not "
                f"{kind!r}."
            )
    return replace_labels(kinds, parsed)


def _guess_kind(observer: str, file_name: str, has_times: bool) -> str | None:
    if _ARCHITECTURE.search(observer):
        return "model"
    if _PARTICIPANT_ID.fullmatch(observer) or _PERSON_WORD.search(observer):
        return "person"
    if has_times or _PERSON_WORD.search(file_name):
        return None
    if _MODEL_WORD.search(f"{observer} {file_name}") or _ARCHITECTURE.search(file_name):
        return "model"
    return None


def _check_kinds(evidence: list[_Evidence]) -> list[str]:
    """Refuse where an observer who is assumed to be a person may be the model of a comparison."""
    has_model = any(item.kind == "model" for item in evidence)
    people = [item for item in evidence if item.kind != "model"]
    sources_of_people = {item.description for item in people if item.is_certain}
    sources_with_times = {item.description for item in people if item.has_times}
    assumed_people = [item for item in people if not item.is_certain]
    for item in assumed_people:
        is_outside = bool(sources_of_people) and item.description not in sources_of_people
        lacks_times = not item.has_times and bool(sources_with_times)
        if has_model:
            is_ambiguous = not item.has_times and (is_outside or lacks_times)
        else:
            is_ambiguous = not item.has_times or is_outside
        if is_ambiguous:
            raise GlancelabError(
                f"{item.description}: the observer {item.observer!r} could be a person or a model. "
                "Add a column observer_kind that holds person or model."
            )
    if not has_model:
        return [
            "No observer is a model, so observers are compared only with each other. A model's "
            "table needs the value model in a column observer_kind."
        ]
    if assumed_people:
        names = sorted({item.observer for item in assumed_people})
        return [f"Read {format_list(names, 5)} as people, since no observer_kind is given."]
    return []
