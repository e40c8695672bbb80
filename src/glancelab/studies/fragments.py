"""Kersten's informative fragments of digital embryos, with a model observer."""

import tempfile
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import ClassVar

import numpy as np
import pandas as pd

from glancelab.commands.experiments import new_experiment
from glancelab.commands.run import run
from glancelab.compute.tasks import run_tasks
from glancelab.data.images import read_image
from glancelab.data.paths import PathLike
from glancelab.models.adapters import resolve_models
from glancelab.report.studies.fragments import make_fragment_sections
from glancelab.stats.accuracy import compute_accuracy_interval
from glancelab.studies.findings import Findings, Row
from glancelab.studies.protocol import ModelSetting, Settings
from glancelab.validation.parameters import Count


@dataclass(frozen=True)
class FragmentsStudy:
    """A model's accuracy in each test of the ABX experiment.

    Parameters
    ----------
    families : int
        The number of independently generated families of embryos.
    model : str or estimator
        The model observer.
    model_settings : dict
        Its parameters, as `MODEL.KEY`.
    """

    QUICK: ClassVar[Settings] = {"families": 1}

    families: Count = 5
    model: ModelSetting = "fragments"
    model_settings: dict[str, object] = field(default_factory=dict)

    def run(self, data: PathLike | None, seed: int) -> Findings:
        """Run the experiment once per family. The stimuli are generated, so `data` is ignored."""
        ((name, model),) = resolve_models([self.model], self.model_settings).items()

        def run_family(family: int) -> tuple[pd.DataFrame, dict[str, list[np.ndarray]]]:
            with tempfile.TemporaryDirectory() as directory:
                path = Path(directory, "embryos.toml")
                settings = {"preset": "published", "training_blocks": 1}
                new_experiment("abx", path, settings=settings, seed=seed + 2 * family)
                examples = _read_examples(Path(directory))
                trials = run(path, model, seed=seed)
            return trials.query("phase == 'test'").assign(family=family), examples

        outputs = run_tasks(run_family, range(self.families), "Families", (model, seed))
        tables, examples_by_family = zip(*outputs, strict=True)
        accuracies = {}
        intervals = {}
        for test, trials in pd.concat(tables).groupby("test"):
            family_accuracies = trials.groupby("family")["correct"].mean().astype(float).tolist()
            accuracies[str(test)] = float(np.mean(family_accuracies))
            # Each triplet appears twice, once in each order of the sides.
            intervals[str(test)] = compute_accuracy_interval(family_accuracies, [len(trials) // 2])
        rows = [
            Row(f"Model observer ({name}): {test}", None, accuracy, intervals[test])
            for test, accuracy in accuracies.items()
        ]
        make_sections = partial(
            make_fragment_sections, name, accuracies, intervals, examples_by_family[0]
        )
        summary = (
            f"{self.families} families of embryos, each with 40 training trials and 80 of each "
            f"test; seed {seed}."
        )
        remarks = [
            "These are a model's answers, and say nothing of people. `glancelab new abx` without "
            "images writes the same experiment for them.",
            "The slides give no numbers. Their observers could use informative fragments and not "
            "controls, and transferred to new exemplars and a new task, but not to a new class. "
            "A matching test, as here, does not need a class to have been learned.",
        ]
        title = "Informative fragments, with a model observer"
        return Findings("fragments", title, summary, rows, remarks, make_sections)


def _read_examples(experiment_directory: Path) -> dict[str, list[np.ndarray]]:
    """Read the first five generated stimuli of each test and class."""
    return {
        f"{directory.parent.name} {directory.name}": [
            read_image(file) for file in sorted(directory.iterdir())[:5]
        ]
        for directory in sorted(experiment_directory.glob("*/*/*"))
    }
