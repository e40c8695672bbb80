"""The dual-task trials of Matthews et al. (2018), beside the findings of Fei-Fei (2005)."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats

from glancelab.analysis.dual_task import normalize_accuracy
from glancelab.analysis.selection import select_scored_trials
from glancelab.commands.analysis import read_trials
from glancelab.data.paths import PathLike
from glancelab.errors import GlancelabError
from glancelab.report.studies.dual_task import make_attention_sections
from glancelab.stats.equivalence import Verdict, compare_with_reference
from glancelab.stats.inference import estimate_mean
from glancelab.studies.findings import Findings, Row, make_row
from glancelab.studies.protocol import find_data_directory

# The peripheral stimulus of each experiment's file.
VARIANTS = {"data_Matthews_2018_exp1.csv": "face gender", "data_Matthews_2018_exp2.csv": "disc"}
_TASKS = {"task 1": "central", "task 2": "peripheral"}
_SIGNIFICANCE_LEVEL = 0.05
# What the thesis found, by variant and task.
_THESIS_ACCURACIES = {
    ("face gender", "central"): {"single": 0.77},
    ("disc", "central"): {"single": 0.77},
    ("disc", "peripheral"): {"single": 0.78, "dual": 0.51},
}
_THESIS_CLAIMS = {
    ("face gender", "peripheral"): (False, "which cites face gender as needing little attention"),
    ("disc", "peripheral"): (True, "in which discs need attention"),
    ("face gender", "central"): (False, "in which central accuracy holds up"),
    ("disc", "central"): (False, "in which central accuracy holds up"),
}


def find_trial_files(data: PathLike) -> list[Path]:
    """Return the published files that `data` is or holds, if any."""
    if Path(data).name in VARIANTS:
        return [Path(data)]
    directory = find_data_directory(data, "matthews2018")
    return [directory / name for name in VARIANTS if (directory / name).is_file()]


def analyze_published_trials(paths: list[Path]) -> Findings:
    """Return each task's single-task and dual-task accuracy, as means over people."""
    table = pd.concat(map(_tabulate_observers, paths), ignore_index=True)
    rows = []
    remarks = []
    for (variant, task), observers in table.groupby(["variant", "task"], sort=False):
        key = str(variant), str(task)
        rows += _make_rows(key, observers)
        remarks.append(_describe_drop(key, observers))
    remarks.append(
        "These are other people and stimuli than the thesis's, so the accuracies are not "
        "directly comparable. Training and partial-report trials are left out."
    )
    counts = table.groupby("variant", sort=False)["observer"].nunique()
    samples = " and ".join(
        f"{count} people in the {variant} experiment" for variant, count in counts.items()
    )
    summary = f"The trials of Matthews et al. (2018): {samples}."
    title = "Little attention (Fei-Fei 2005), on the data of Matthews et al. (2018)"
    sections = partial(make_attention_sections, table)
    return Findings("dual-task", title, summary, rows, remarks, sections)


def _tabulate_observers(path: Path) -> pd.DataFrame:
    """Return one row per task and person, with `single`, `dual`, `normalised` and `p_drop`."""
    trials = select_scored_trials(read_trials(path))
    if "attention" not in trials or set(trials["task"]) != set(_TASKS):
        raise GlancelabError(f"{path}: it lacks single or dual trials. Give the published file.")
    if "condition" in trials:
        # The thesis asks for both responses on every dual-task trial.
        trials = trials[trials["condition"] != "partial_report"]
    rows = []
    for (task, observer), observer_trials in trials.groupby(["task", "observer"]):
        counts = pd.crosstab(observer_trials["attention"], observer_trials["correct"])
        counts = counts.reindex(index=["single", "dual"], columns=[1.0, 0.0], fill_value=0)
        trial_counts = counts.sum(axis=1)
        if not trial_counts.all():
            continue
        single, dual = counts[1.0] / trial_counts
        rows.append(
            {
                "variant": VARIANTS[path.name],
                "task": _TASKS[str(task)],
                "observer": observer,
                "single": single,
                "dual": dual,
                "normalised": normalize_accuracy(single, dual),
                "dual_trials": trial_counts["dual"],
                # The files record no blocks, on which the thesis's t-tests are based.
                "p_drop": stats.fisher_exact(counts).pvalue,
            }
        )
    return pd.DataFrame(rows).sort_values("task", ascending=False, kind="stable")


def _make_rows(key: tuple[str, str], observers: pd.DataFrame) -> list[Row]:
    prefix = ", ".join(key)
    published = _THESIS_ACCURACIES.get(key, {})
    estimates = {
        "single": estimate_mean(observers["single"], bounds=(0, 1)),
        "dual": estimate_mean(observers["dual"], bounds=(0, 1)),
        "drop": estimate_mean(observers["single"] - observers["dual"]),
        "normalised": estimate_mean(observers["normalised"]),
    }
    rows = [
        replace(
            make_row(f"{prefix}: {name}", published.get(name), estimate, "mean"), comparable=False
        )
        for name, estimate in estimates.items()
    ]
    if observers["dual_trials"].nunique() > 1:
        pooled = float(np.average(observers["dual"], weights=observers["dual_trials"]))
        rows.insert(2, Row(f"{prefix}: dual, pooled over trials", None, pooled))
    return rows


def _relate_to_claim(interval: tuple[float, float], expects_drop: bool) -> str:
    """Return how the `interval` of a drop relates to the claim that there is one, or none."""
    verdict = compare_with_reference(interval, 0)
    if verdict is Verdict.INCONCLUSIVE:
        return "is inconclusive with regard to"
    return "agrees with" if (verdict is Verdict.HIGHER) == expects_drop else "disagrees with"


def _describe_drop(key: tuple[str, str], observers: pd.DataFrame) -> str:
    """State whether accuracy drops in the dual task, and whether the thesis found the same."""
    drops = observers["single"] - observers["dual"]
    drop = make_row("drop", None, estimate_mean(drops), "mean")
    prefix = f"{key[0].capitalize()} experiment, {key[1]} task"
    if drop.interval is None:
        reason = "one person gives" if len(drops) == 1 else "equal drops give"
        return f"{prefix}: accuracy drops by {100 * drops.mean():.1f} points; {reason} no interval."
    low, high = drop.interval
    expects_drop, claim = _THESIS_CLAIMS[key]
    relation = _relate_to_claim(drop.interval, expects_drop)
    significant_count = int(((observers["p_drop"] < _SIGNIFICANCE_LEVEL) & (drops > 0)).sum())
    return (
        f"{prefix}: accuracy drops by {100 * drops.mean():.1f} points (95% interval "
        f"{100 * low:.1f} to {100 * high:.1f}), significantly in {significant_count} of "
        f"{len(observers)} people. The mean {relation} the thesis, {claim}."
    )
