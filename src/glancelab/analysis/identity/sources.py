"""Input tables, their canonical order, and what their paths say about sessions and sites."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

_SESSION_TOKEN = re.compile(
    r"(?<![a-z])(?:(?:session|sess|ses|block|day|visit|week|wave)[-_ ]?(?:\d+|(?<=[-_ ])[a-z]\b)"
    r"|(?<=\d[-_ ])(?:run|part)[-_ ]?\d+|(?:pre|post)(?:[-_ ]?test)?(?![a-z])|retest)",
    re.IGNORECASE,
)
_SITE_TOKEN = re.compile(
    r"(?<![A-Za-z])(?i:site|lab|cent(?:re|er)|cohort)(?:[-_ ][^\W_]+|[A-Z\d][^\W_]*)"
)
# "s1" may be a session, so that prefix counts only at the start and with two digits.
_PARTICIPANT_TOKEN = re.compile(
    r"(?<![^\W_])(?:(?:pp?|vp|id|sub|subj|subject|participant|obs|observer)[-_ ]?\d+|^s\d{2,})"
    r"(?![^\W_])",
    re.IGNORECASE,
)
_BIDS_SUBJECT = re.compile(r"sub-[A-Za-z0-9]+(?=_)")


@dataclass(frozen=True, eq=False)
class TrialSource:
    """The trials of one input.

    Parameters
    ----------
    trials : DataFrame
        One row per response, with the trial table's column names. `observer`, `observer_kind` and
        `trial` are evidence of identity, so a reader omits them unless the input states them.
    path : Path, optional
        The file that was read; None for a table in memory.
    is_primary : bool
        True for a lab database, whose rows are preferred to equal rows of an export.
    """

    trials: pd.DataFrame
    path: Path | None = None
    is_primary: bool = False


@dataclass(frozen=True, eq=False)
class NamedSource:
    """A source with the names that are derived from its path.

    `description` identifies it in messages, and `name` in observer ids. `series` is the name
    without session tokens: files such as p1_day1.csv and p1_day2.csv share it. `site` holds the
    site tokens of the path, or "". `default_id` is the observer id of rows that have none.
    """

    source: TrialSource
    description: str
    name: str
    series: str
    site: str
    default_id: str


def name_sources(sources: Sequence[TrialSource]) -> list[NamedSource]:
    """Return the sources with their names, in an order that does not depend on the input order."""
    files = sorted((source for source in sources if source.path), key=_get_sort_key)
    paths = [_split_path(source) for source in files]
    names = _shorten_paths(paths)
    series = _shorten_paths([_remove_session_tokens(parts) for parts in paths])
    shared_parts = set.intersection(*map(set, paths)) if paths else set()
    sites = [_find_site(parts, shared_parts) for parts in paths]
    default_ids = _shorten_paths([_reduce_to_participant(parts) for parts in paths])
    if len(set(default_ids)) == len(set(series)):
        # No participant token joins two series, so the complete names are kept.
        default_ids = series
    named_files = [
        NamedSource(source, str(source.path), *derived_names)
        for source, *derived_names in zip(files, names, series, sites, default_ids, strict=True)
    ]
    named_tables = []
    for position, source in enumerate(sources, 1):
        if source.path is None:
            name = f"table {_compute_digest(source.trials)}" if len(sources) > 1 else "observer"
            named_tables.append(NamedSource(source, f"DataFrame {position}", name, name, "", name))
    return named_files + sorted(named_tables, key=lambda named: named.name)


def _split_path(source: TrialSource) -> tuple[str, ...]:
    path = Path(source.path or "").resolve()
    return *path.parent.parts, path.stem


def _get_sort_key(source: TrialSource) -> tuple[str, str]:
    """Sort by path, with numbers in numeric order."""
    path = Path(source.path or "").resolve().as_posix()
    return re.sub(r"\d+", lambda number: number[0].zfill(20), path), path


def _remove_session_tokens(parts: tuple[str, ...]) -> tuple[str, ...]:
    if subject := _BIDS_SUBJECT.match(parts[-1]):
        depth = parts.index(subject[0]) if subject[0] in parts else -1
        return *parts[:depth], subject[0]
    stripped = (_SESSION_TOKEN.sub("", part).strip("-_ ") for part in parts)
    return tuple(part for part in stripped if part)


def _reduce_to_participant(parts: tuple[str, ...]) -> tuple[str, ...]:
    """Remove session tokens, and replace a file name such as p1_easy by its participant token."""
    parts = _remove_session_tokens(parts)
    tokens = _PARTICIPANT_TOKEN.findall(parts[-1])
    return (*parts[:-1], tokens[0]) if len(tokens) == 1 else parts


def _shorten_paths(paths: list[tuple[str, ...]]) -> list[str]:
    """Return each path's shortest suffix that no different path has."""
    suffix_counts = Counter(
        parts[start:] for parts in dict.fromkeys(paths) for start in range(len(parts))
    )
    names = []
    for parts in paths:
        suffixes = (parts[start:] for start in reversed(range(len(parts))))
        unique = next((suffix for suffix in suffixes if suffix_counts[suffix] == 1), parts)
        names.append("/".join(unique))
    return names


def _find_site(parts: tuple[str, ...], shared_parts: set[str]) -> str:
    tokens = (_SITE_TOKEN.findall(part) for part in parts if part not in shared_parts)
    return " ".join(token for part_tokens in tokens for token in part_tokens)


def _compute_digest(trials: pd.DataFrame) -> str:
    """Return 8 hexadecimal digits that depend on the rows but not on their order."""
    columns = (
        "observer",
        "experiment",
        "session",
        "trial",
        "stimulus",
        "response",
        "correct",
        "rt",
    )
    values = trials[[name for name in columns if name in trials]].assign(constant=0)
    return f"{int(pd.util.hash_pandas_object(values, index=False).sum()) % 2**32:08x}"
