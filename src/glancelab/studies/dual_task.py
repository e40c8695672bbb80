"""Fei-Fei (2005): peripheral categorisation while attention is on a central task."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pandas as pd

from glancelab.analysis.selection import iterate_groups
from glancelab.commands.analysis import analyze
from glancelab.commands.run import run
from glancelab.data.paths import PathLike
from glancelab.stats.inference import estimate_mean
from glancelab.studies.behavioural import (
    contains_trials,
    get_required_table,
    make_findings,
    open_design_factory,
)
from glancelab.studies.findings import Findings, make_row
from glancelab.studies.matthews2018 import analyze_published_trials, find_trial_files
from glancelab.studies.protocol import Settings
from glancelab.validation.options import format_option
from glancelab.validation.parameters import Count

# Peripheral accuracy, by variant and condition.
PUBLISHED_PERIPHERAL = {
    ("photograph", ""): {"single": 0.76},
    ("letter", ""): {"single": 0.74, "dual": 0.51},
    ("disc", ""): {"single": 0.78, "dual": 0.51},
    ("transfer", ""): {"single": 0.836, "dual": 0.796},
    ("grey", ""): {"single": 0.751, "dual": 0.721},
    ("two-images", "one"): {"single": 0.812, "dual": 0.767},
    ("two-images", "two"): {"single": 0.720, "dual": 0.691},
    ("four-discs", "one"): {"single": 0.842, "dual": 0.503},
    ("four-discs", "four"): {"single": 0.860, "dual": 0.488},
    ("letter-rotations", "random"): {"single": 0.774, "dual": 0.567},
    ("letter-rotations", "fixed"): {"single": 0.788, "dual": 0.596},
    ("letter-rotations", "upright"): {"single": 0.849, "dual": 0.770},
}
_MEASURE_BOUNDS = {"single": (0, 1), "dual": (0, 1), "normalised": (-np.inf, np.inf)}
# The setting `costs.dual` of the simulated observers, by variant.
_SIMULATED_COSTS = {"photograph": 1.05, "letter": 4, "disc": 4}


@dataclass(frozen=True)
class DualTaskStudy:
    """Single-task and dual-task accuracy in each variant.

    Parameters
    ----------
    people : int
        The number of simulated observers per variant.
    blocks : int
        The number of their test blocks.
    """

    QUICK: ClassVar[Settings] = {"people": 3, "blocks": 3}

    people: Count = 5
    blocks: Count = 12

    def run(self, data: PathLike | None, seed: int) -> Findings:
        """Analyze the trials in `data`, or simulate observers on its images."""
        if data is not None and (paths := find_trial_files(data)):
            return analyze_published_trials(paths)
        if data is not None and contains_trials(data):
            analysis = analyze(data, seed=seed)
        else:
            analysis = analyze(self._simulate_trials(data, seed), by="variant", seed=seed)
        table = get_required_table(analysis, "dual task", "single and dual blocks")
        rows = []
        for key, group in iterate_groups(table, ["variant", "task", "condition"]):
            key_values = [str(value) for value in key.values()]
            published = _get_published_accuracies(*key_values)
            group_name = ", ".join(filter(None, key_values))
            for measure, bounds in _MEASURE_BOUNDS.items():
                if group[measure].notna().any():
                    estimate = estimate_mean(group[measure], bounds=bounds)
                    name = f"{group_name}: {measure}"
                    rows.append(make_row(name, published.get(measure), estimate, "mean"))
        remarks = ["With photographs, the thesis found no significant drop from single to dual."]
        if data is None:
            remarks.append(
                "For people's data, download data_Matthews_2018_exp1.csv and _exp2.csv from the "
                f"Confidence Database (osf.io/s46pr), and give their directory as "
                f"{format_option('data')}."
            )
        title = "Scenes with little attention (Fei-Fei 2005)"
        return make_findings("dual-task", title, analysis, rows, remarks)

    def _simulate_trials(self, image_directory: PathLike | None, seed: int) -> list[pd.DataFrame]:
        tables = []
        with open_design_factory(image_directory, seed) as make_design:
            for variant, cost in _SIMULATED_COSTS.items():
                design = make_design(
                    "dual-task",
                    variant=variant,
                    training_blocks=0,
                    central_soa_ms=180,
                    peripheral_soa_ms=60,
                    test_blocks=self.blocks,
                )
                settings = {"people": self.people, "costs.dual": cost}
                tables.append(run(design, "simulated", settings=settings, seed=seed))
        return tables


def _get_published_accuracies(variant: str, task: str, condition: str) -> dict[str, float]:
    if task == "central":
        return {"single": 0.66 if condition == "shortened" else 0.77}
    default = PUBLISHED_PERIPHERAL.get((variant, ""), {})
    return PUBLISHED_PERIPHERAL.get((variant, condition), default)
