"""The 17 experiments of model-vs-human (Geirhos et al. 2021), from a local copy of its repository.

The copy holds people's trials in `raw-data/EXPERIMENT/` and the images in `datasets/EXPERIMENT/`.
"""

from dataclasses import replace
from functools import partial
from pathlib import Path

import pandas as pd

from glancelab.analysis.identity.image_files import StimulusKey, match_image_files
from glancelab.benchmark.datasets.cue_conflict import group_by_shape
from glancelab.benchmark.datasets.trial_data import (
    find_source_files,
    make_human_data,
    read_source_trials,
)
from glancelab.benchmark.protocol import DataSet, HumanData, Source, Viewing

GROUP_NAME = "model-vs-human"
_SOURCE = Source(
    GROUP_NAME,
    "Geirhos, Narayanappa, Mitzkus, Thieringer, Bethge, Wichmann & Brendel (2021), NeurIPS",
    "as stated in bethgelab/model-vs-human",
)
# Its leaderboard omits undistorted conditions, and those in which people score below 0.2.
_EXCLUDED_CONDITIONS: dict[str, tuple[str, ...]] = {
    "colour": ("cr",),
    "contrast": ("c100", "c03", "c01"),
    "high-pass": ("inf", "0.55", "0.45", "0.4"),
    "low-pass": ("0", "15", "40"),
    "phase-scrambling": ("0", "150", "180"),
    "power-equalisation": ("0",),
    "false-colour": ("true",),
    "rotation": ("0",),
    "eidolonI": ("1-10-10", "64-10-10", "128-10-10"),
    "eidolonII": ("1-3-10", "32-3-10", "64-3-10", "128-3-10"),
    "eidolonIII": ("1-0-10", "16-0-10", "32-0-10", "64-0-10", "128-0-10"),
    "uniform-noise": ("0", "0.6", "0.9"),
    "sketch": (),
    "stylized": (),
    "edge": (),
    "silhouette": (),
    "cue-conflict": (),
}


def _normalize_condition(condition: str) -> str:
    """Return one spelling for 0.6 and 0.60, and for True and true."""
    try:
        return f"{float(condition):g}"
    except ValueError:
        return condition.lower()


def _match_files(trials: pd.DataFrame, directory: Path) -> dict[str, Path]:
    texts = trials.reindex(columns=list(StimulusKey._fields)).astype(object).fillna("").astype(str)
    keys = [StimulusKey(*row) for row in texts.drop_duplicates().to_numpy().tolist()]
    return {key.stimulus: path for key, path in match_image_files(keys, directory).items()}


def _read(experiment: str, directory: Path) -> HumanData:
    paths = find_source_files(directory, f"raw-data/{experiment}/*_subject-*.csv")
    loaded = read_source_trials(paths)
    stimulus_directory = directory / "datasets" / experiment
    files = _match_files(loaded.trials, stimulus_directory)
    data = make_human_data(loaded, files, stimulus_directory, Viewing(200))
    if experiment == "cue-conflict":
        data = group_by_shape(data)
    excluded_conditions = tuple(
        condition
        for condition in data.stimuli["condition"].unique()
        if _normalize_condition(condition) in _EXCLUDED_CONDITIONS[experiment]
    )
    return replace(data, excluded_conditions=excluded_conditions)


def _make_data_set(experiment: str) -> DataSet:
    metrics = ["error_consistency", "accuracy", "per_condition_error_consistency", "ood_accuracy"]
    if experiment == "cue-conflict":
        metrics.append("shape_bias")
    return DataSet(
        f"{GROUP_NAME}/{experiment}",
        f"People chose one of 16 categories in the experiment {experiment} of model-vs-human.",
        _SOURCE,
        partial(_read, experiment),
        tuple(metrics),
    )


DATA_SETS = {data_set.name: data_set for data_set in map(_make_data_set, _EXCLUDED_CONDITIONS)}
