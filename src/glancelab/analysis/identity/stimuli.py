"""When two file names or paths are one stimulus."""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from glancelab.analysis.identity.extensions import add_extensions
from glancelab.analysis.identity.labels import fold_label
from glancelab.data.categoricals import (
    decode_labels,
    encode_labels,
    list_labels,
)
from glancelab.errors import format_count, format_list

# A condition may follow the extension, as in "cat1.png 0.35".
_FILE_NAME = re.compile(r"[^/\\]*\.[A-Za-z]\w{1,4}(?: [^/\\]*)?$")
_ROOT = re.compile(r"[/\\~]|\.\.|[A-Za-z]+:")
_HOME_DIRECTORY = re.compile(r"^(?:[A-Za-z]:)?/(?:home|Users)/[^/]+/")


@dataclass(eq=False)
class _StimulusPath:
    """One spelling of a stimulus. `scopes` holds the (source, is_model) pairs that use it."""

    text: str
    parts: tuple[str, ...]
    scopes: set[tuple[int, bool]] = field(default_factory=set)
    truths: set[str] = field(default_factory=set)

    @property
    def is_seen_by_people(self) -> bool:
        return not all(is_model for _, is_model in self.scopes)


type _Replacements = dict[tuple[str, str], str]


def unify_stimuli(trials: pd.DataFrame, source_index: np.ndarray) -> tuple[pd.DataFrame, list[str]]:
    """Replace each path in `stimulus` and `source_image` by the longest path of the same file.

    Parameters
    ----------
    trials : DataFrame
        The concatenated sources, with `observer_kind` filled in.
    source_index : ndarray of shape (n_rows,)
        Each row's source.

    Returns
    -------
    trials : DataFrame
    notes : list of str
    """
    trials = trials.copy(deep=False)
    has_separate_images = not trials["source_image"].equals(trials["stimulus"])
    trials["stimulus"], notes = _unify_paths(trials["stimulus"], trials, source_index)
    if has_separate_images:
        trials["source_image"], _ = _unify_paths(trials["source_image"], trials, source_index)
    else:
        trials["source_image"] = trials["stimulus"]
    return trials, notes


def _unify_paths(
    texts: pd.Series, trials: pd.DataFrame, source_index: np.ndarray
) -> tuple[pd.Series, list[str]]:
    scopes = 2 * source_index + (trials["observer_kind"] == "model").to_numpy()
    texts, notes = add_extensions(texts, scopes)
    candidates = _find_candidates(list_labels(texts))
    if not candidates:
        return texts, notes
    texts = decode_labels(texts)
    uses = pd.DataFrame(
        {
            "text": texts,
            "truth": trials["truth"].astype(object).fillna(""),
            "source": source_index,
            "is_model": trials["observer_kind"] == "model",
        }
    )
    uses = uses[texts.isin(candidates)]
    replacements, ambiguous = _match_paths(uses.drop_duplicates())
    keys = zip(uses["text"].tolist(), uses["truth"].tolist(), strict=True)
    texts.loc[uses.index] = [replacements.get(key, key[0]) for key in keys]
    return encode_labels(texts), notes + _describe_matches(replacements, ambiguous)


def _find_candidates(stimuli: Iterable[object]) -> list[str]:
    """Return the stimuli that share their file name with another."""
    # "a.png|b.png" is a display of several images, not another path of b.png.
    texts = [stimulus for stimulus in stimuli if isinstance(stimulus, str) and "|" not in stimulus]
    if not any("/" in text or "\\" in text for text in texts):
        return []
    by_file_name = defaultdict(list)
    for text in texts:
        file_name = text.replace("\\", "/").rpartition("/")[2]
        if _FILE_NAME.match(file_name):
            by_file_name[fold_label(file_name)].append(text)
    return [text for group in by_file_name.values() if len(group) > 1 for text in group]


def split_path(text: str) -> tuple[str, ...]:
    """Return the directories and the file name in `text`, without a home directory."""
    relative = _HOME_DIRECTORY.sub("", text.replace("\\", "/"))
    return tuple(part for part in relative.split("/") if part not in ("", ".", "..", "~"))


def _match_paths(uses: pd.DataFrame) -> tuple[_Replacements, list[str]]:
    """Return the new text by (text, truth), and the texts that fit several files."""
    paths: dict[str, _StimulusPath] = {}
    for text, truth, source, is_model in uses.itertuples(index=False):
        if text not in paths:
            paths[text] = _StimulusPath(text, split_path(text))
        paths[text].scopes.add((source, is_model))
        paths[text].truths.add(truth)
    by_file_name = defaultdict(list)
    for text in sorted(paths):
        by_file_name[fold_label(paths[text].parts[-1])].append(paths[text])
    replacements: _Replacements = {}
    ambiguous: list[str] = []
    for group in by_file_name.values():
        matcher = _PathMatcher(group)
        replacements |= matcher.get_replacements()
        ambiguous += matcher.ambiguous
    return replacements, sorted(ambiguous)


class _PathMatcher:
    """Matches the paths that have one file name. Paths that one source tells apart stay apart."""

    def __init__(self, paths: list[_StimulusPath]) -> None:
        self.ambiguous: list[str] = []
        self._parents: dict[_StimulusPath, _StimulusPath] = {}
        self._targets: dict[tuple[_StimulusPath, str], _StimulusPath] = {}
        self._paths = paths
        for equal_paths in self._group_paths(paths, lambda path: path.parts):
            self._merge_paths(equal_paths)
        if not self._is_case_sensitive():
            for path in paths:
                path.parts = tuple(map(fold_label, path.parts))
            for equal_paths in self._group_paths(paths, lambda path: path.parts):
                self._merge_paths(equal_paths)
        self._match_suffixes()

    def get_replacements(self) -> _Replacements:
        replacements = {}
        for path in self._paths:
            root = self._find_root(path)
            for truth in path.truths:
                target = self._find_root(self._targets.get((root, truth), root))
                if target is not path:
                    replacements[path.text, truth] = target.text
        return replacements

    def _find_root(self, path: _StimulusPath) -> _StimulusPath:
        while path in self._parents:
            path = self._parents[path]
        return path

    def _group_paths(
        self, paths: Iterable[_StimulusPath], get_key: Callable[[_StimulusPath], Hashable]
    ) -> list[list[_StimulusPath]]:
        groups = defaultdict(list)
        for path in paths:
            if path not in self._parents:
                groups[get_key(path)].append(path)
        return [group for group in groups.values() if len(group) > 1]

    def _is_case_sensitive(self) -> bool:
        groups = self._group_paths(self._paths, lambda path: tuple(map(fold_label, path.parts)))
        return not all(map(_have_disjoint_scopes, groups))

    def _merge_paths(self, paths: Sequence[_StimulusPath]) -> None:
        root = min(paths, key=lambda path: (-len(path.parts), "\\" in path.text, path.text))
        for path in paths:
            if path is not root:
                self._parents[path] = root
                root.scopes |= path.scopes
                root.truths |= path.truths

    def _match_suffixes(self) -> None:
        paths = [path for path in self._paths if path not in self._parents]
        extensions = defaultdict(list)
        for path in paths:
            for start in range(1, len(path.parts)):
                extensions[path.parts[start:]].append(path)
        longer_paths = {
            path: [
                other for other in extensions[path.parts] if path.scopes.isdisjoint(other.scopes)
            ]
            for path in paths
        }
        self._merge_relocated([path for path in paths if not longer_paths[path]])
        for path in paths:
            self._resolve_path(
                path, [other for other in longer_paths[path] if not longer_paths[other]]
            )

    def _merge_relocated(self, paths: list[_StimulusPath]) -> None:
        """Merge the paths of one image directory that is stored in several locations."""
        for group in self._group_paths(paths, lambda path: path.parts[-2:]):
            seen_by_people = [path for path in group if path.is_seen_by_people]
            is_relocated = len(seen_by_people) < 2 or _have_different_roots(seen_by_people)
            if is_relocated and _have_disjoint_scopes(group):
                self._merge_paths(group)
        labelled = [path for path in paths if path.truths != {""}]
        for group in self._group_paths(labelled, lambda path: frozenset(path.truths)):
            if _have_different_roots(group) and _have_disjoint_scopes(group):
                self._merge_paths(group)

    def _resolve_path(self, path: _StimulusPath, extensions: list[_StimulusPath]) -> None:
        """Match a short path with the longer ones that end in it; `truth` selects among several."""
        candidates = list(dict.fromkeys(map(self._find_root, extensions)))
        by_truth = defaultdict(list)
        for candidate in candidates:
            for truth in (candidate.truths & path.truths) - {""}:
                by_truth[truth].append(candidate)
        for truth in sorted(path.truths, key=str):
            matches = by_truth.get(truth, []) if by_truth else candidates
            matches = list(dict.fromkeys(map(self._find_root, matches)))
            if len(matches) == 1 or (matches and by_truth and _have_disjoint_scopes(matches)):
                self._merge_paths(matches)
                self._targets[path, truth] = matches[0]
            elif matches and path.text not in self.ambiguous:
                self.ambiguous.append(path.text)


def _have_disjoint_scopes(paths: Sequence[_StimulusPath]) -> bool:
    scopes = [scope for path in paths for scope in path.scopes]
    return len(scopes) == len(set(scopes))


def _have_different_roots(paths: Sequence[_StimulusPath]) -> bool:
    """Return whether the paths start in different directories, as on different computers."""
    is_rooted = any(_ROOT.match(path.text) for path in paths)
    return is_rooted and len({path.parts[0] for path in paths}) == len(paths)


def _describe_matches(replacements: _Replacements, ambiguous: list[str]) -> list[str]:
    notes = []
    if pairs := sorted({(old, new) for (old, _), new in replacements.items()}):
        old, new = pairs[0]
        notes.append(
            f"Matched {format_count(len(pairs), 'stimulus name')} with other paths of the same "
            f"file, such as {old!r} with {new!r}."
        )
    if ambiguous:
        notes.append(
            f"The stimulus names {format_list(ambiguous, 3)} fit files in several directories and "
            "are not matched. Add the directory to each name."
        )
    return notes
