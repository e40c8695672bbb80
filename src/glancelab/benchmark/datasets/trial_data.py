"""Reading people's trials, and pairing them with their stimulus files."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import cast

import pandas as pd

from glancelab.analysis.readers.loading import LoadedTrials, load_trials
from glancelab.analysis.selection import get_column, select_scored_trials
from glancelab.benchmark.protocol import HumanData, Viewing
from glancelab.compute import cache
from glancelab.errors import GlancelabError
from glancelab.validation.options import format_option


def find_source_files(directory: Path, pattern: str) -> list[Path]:
    """Return the sorted files under `directory` that match `pattern`; at least one must."""
    paths = sorted(path for path in directory.glob(pattern) if not path.name.startswith("."))
    if not paths:
        raise GlancelabError(
            f"{directory} holds no file that matches {pattern}. Give {format_option('data')} a "
            "directory in the layout of the source."
        )
    return paths


def read_source_trials(paths: Sequence[Path]) -> LoadedTrials:
    """Return the trials in `paths`. The result is cached by the files' names and contents."""
    key = cache.compute_key("benchmark trials", [(str(path), path.read_bytes()) for path in paths])
    if key and (cached := cache.load_entry(key)):
        return cast("LoadedTrials", cached)
    loaded = load_trials(paths, {})
    if key:
        cache.store_entry(key, loaded)
    return loaded


def make_human_data(
    loaded: LoadedTrials, files: Mapping[str, Path], stimulus_directory: Path, viewing: Viewing
) -> HumanData:
    """Return the scored trials of `loaded`, with the stimuli that are keys of `files`."""
    trials = select_scored_trials(loaded.trials).drop(columns="group").reset_index(drop=True)
    trials.attrs = {}
    described = trials.assign(
        condition=get_column(trials, "condition").astype(object).fillna("").astype(str),
        source_image=trials["source_image"].fillna(trials["stimulus"]),
    )
    columns = described.columns.intersection(["truth", "condition", "source_image", "texture"])
    stimuli = described.groupby("stimulus", as_index=False)[list(columns)].first()
    is_available = stimuli["stimulus"].isin(list(files))
    if not is_available.any():
        raise GlancelabError(
            f"{stimulus_directory} holds none of the {len(stimuli):,} stimuli of the trials, such "
            f"as {', '.join(stimuli['stimulus'][:1])}. Add the image files, under those names."
        )
    stimuli = stimuli[is_available].reset_index(drop=True)
    return HumanData(
        stimuli.assign(image=[files[name] for name in stimuli["stimulus"]]),
        trials,
        viewing=viewing,
        missing_stimulus_count=int((~is_available).sum()),
        dropped_rows=dict(loaded.reading.dropped_rows),
    )


def drop_trials(data: HumanData, is_dropped: pd.Series, reason: str) -> HumanData:
    """Return `data` without the trials that are marked in `is_dropped`, and count them."""
    if data.trials is None or not is_dropped.any():
        return data
    return replace(
        data,
        trials=data.trials[~is_dropped].reset_index(drop=True),
        dropped_rows={**data.dropped_rows, reason: int(is_dropped.sum())},
    )
