"""Fit the shipped parameters of dynamic observers to published data, and write them.

    python scripts/fit_dynamics.py DATA_DIRECTORY

The directory is that of `glancelab benchmark --data`. It also needs `tang2018/trials.csv` (Tang,
Schrimpf, Lotter et al., 2018, converted to CSV) and `matthews2018/`, the two files of Matthews,
Schröder, Kaunitz, van Boxtel and Tsuchiya (2018) in the Confidence Database.
"""

import json
import os
import sys
from pathlib import Path

import numpy as np
import pandas as pd

from glancelab.benchmark.datasets.registry import load_data_set
from glancelab.compute.memo import memoization_scope
from glancelab.observers.dynamic.condition_means import ConditionMeans, fit_condition_means
from glancelab.observers.dynamic.cross_validation import make_responses
from glancelab.observers.dynamic.displays import Attention, Stage, Viewing, make_displays
from glancelab.observers.dynamic.estimation import estimate_dynamics
from glancelab.observers.dynamic.parameters import (
    SHIPPED_PATH,
    WEIGHT_NAMES,
    Dynamics,
    update_dynamics,
)
from glancelab.observers.dynamic.resolution import resolve_group
from glancelab.observers.dynamic.tables import make_table_displays
from glancelab.observers.table_questions import make_table_questions

NETWORKS = {
    "animals": "facebook/dinov2-small",
    "edges": "microsoft/resnet-50",
    "silhouettes": "microsoft/resnet-50",
    "cue-conflict": "microsoft/resnet-50",
}
EXPOSURE_NAMES = ("latency_ms", "integration_ms", "persistence_ms")
ATTENTION_NAMES = {"central": "central_attention", "peripheral": "attention"}


def make_means_without_images(summary, option_count, viewings):
    """Return conditions in which one stage of medium latency favours the correct option."""
    evidence = [np.eye(option_count)[:1]] * len(summary)
    return ConditionMeans(
        make_displays([Stage(resolution=1)], evidence, viewings),
        truth_indices=np.zeros(len(summary), int),
        conditions=np.arange(len(summary)),
        accuracies=summary["mean"].to_numpy(),
        trial_counts=summary["size"].to_numpy(),
    )


def read_masking_means(directory):
    """Return the ten accuracies of Tang et al., whose images last until the SOA."""
    trials = pd.read_csv(Path(directory) / "tang2018" / "trials.csv").query("occluded == 1")
    summary = trials.groupby(["masked", "soa"])["correct"].agg(["mean", "size"])
    viewings = [Viewing(1000 * soa, 0 if masked else np.inf) for masked, soa in summary.index]
    return make_means_without_images(summary, trials["truth"].nunique(), viewings)


def fit_masking(directory):
    return fit_condition_means(read_masking_means(directory), Dynamics(), ("gain", *EXPOSURE_NAMES))


def fit_attention(directory, task):
    """Return the dual task's factor on the gain, for faces and discs together."""
    paths = sorted((Path(directory) / "matthews2018").glob("*.csv"))
    trials = pd.concat(map(pd.read_csv, paths)).query("Training == 0")
    trials = trials[trials["Condition_Report"] != "partial_report"]
    column = "Accuracy_1" if task == "central" else "Accuracy_2"
    trials = trials.dropna(subset=column)
    summary = trials.groupby(trials["Task"] == "dual_tasks")[column].agg(["mean", "size"])
    viewings = [Viewing(), Viewing(attention=Attention[task.upper()])]
    name = ATTENTION_NAMES[task]
    means = make_means_without_images(summary, 2, viewings)
    return getattr(fit_condition_means(means, Dynamics(), ("gain", name)), name)


def load_displays(name, directory, **options):
    """Return a data set's `ObserverGroup` and `TableDisplays`. `options` are those of `run`."""
    data = load_data_set(name, directory)
    stimulus_directory = os.path.commonpath(data.stimuli["image"].tolist())
    viewing = {"duration_ms": data.viewing.duration_ms, "masked": data.viewing.is_masked}
    settings = viewing | options.pop("settings", {})
    group = resolve_group(NETWORKS[name], settings=settings, **options)
    return group, make_table_displays(make_table_questions(data.trials, stimulus_directory), group)


def main(directory):
    masking = fit_masking(directory)
    values = {name: getattr(masking, name) for name in EXPOSURE_NAMES}
    values |= {name: fit_attention(directory, task) for task, name in ATTENTION_NAMES.items()}
    dynamics = update_dynamics(Dynamics(), values)
    with memoization_scope():
        _, table = load_displays("animals", directory)
    # The best weights differ widely between data sets, so equal weights are shipped.
    overrides = dict.fromkeys(WEIGHT_NAMES, 1.0)
    responses = make_responses(table.trials)
    dynamics = estimate_dynamics(table.displays, responses, dynamics, overrides=overrides).dynamics
    document = json.dumps({name: float(f"{value:.4g}") for name, value in dynamics}, indent=2)
    SHIPPED_PATH.write_text(f"{document}\n", "utf-8")
    print(document)


if __name__ == "__main__":
    main(*sys.argv[1:])
