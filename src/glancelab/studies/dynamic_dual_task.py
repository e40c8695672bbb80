"""Fei-Fei's (2005) dual task, with dynamic observers in place of people."""

import math
from dataclasses import dataclass
from typing import ClassVar

import pandas as pd

from glancelab.commands.analysis import analyze
from glancelab.compute.memo import memoization_scope
from glancelab.data.paths import PathLike
from glancelab.errors import format_list
from glancelab.stats.inference import estimate_mean
from glancelab.studies.behavioural import get_required_table, open_design_factory
from glancelab.studies.dual_task import PUBLISHED_PERIPHERAL
from glancelab.studies.dynamic_observers import make_simulated_findings, simulate_people
from glancelab.studies.findings import Findings, make_row
from glancelab.studies.image_samples import open_image_sample
from glancelab.studies.protocol import ModelSetting, Settings
from glancelab.validation.parameters import Count

_STIMULUS_NAMES = {"photograph": "scenes", "letter": "rotated letters", "disc": "bisected discs"}
_CHANCE = 0.5
# The paradigm reserves a fifth of each class for training.
_IMAGES_PER_TEST_IMAGE = 5 / 4
_MIN_IMAGES_PER_CLASS = 10
# A task that is less accurate than this alone cannot show a cost of divided attention.
_MIN_SINGLE_ACCURACY = 0.6
# A task survives if it retains this fraction of its accuracy above chance.
_MIN_RETAINED_FRACTION = 0.5


@dataclass(frozen=True)
class DynamicDualTaskStudy:
    """Whether scenes survive divided attention while rotated letters and bisected discs do not.

    Parameters
    ----------
    model : str or estimator
        The model that the observers see through, or a file of `fit_observer`.
    targets : str, optional
        The class of photographs to detect. By default, the first.
    people : int
        The number of simulated observers per stimulus.
    training_blocks : int
        The maximum number of blocks in which each observer's SOAs are shortened.
    blocks : int
        The number of test blocks per task.
    trials : int
        The number of trials per block.
    """

    QUICK: ClassVar[Settings] = {
        "model": "spectrum",
        "people": 3,
        "training_blocks": 1,
        "blocks": 2,
        "trials": 16,
    }

    model: ModelSetting = "timm/resnet18.a1_in1k"
    targets: str | None = None
    people: Count = 8
    training_blocks: Count = 12
    blocks: Count = 2
    trials: Count = 48

    def run(self, data: PathLike | None, seed: int) -> Findings:
        """Simulate observers on the class directories in `data`, or on the built-in images."""
        analysis = analyze(self._simulate_trials(data, seed), by="variant", seed=seed)
        table = get_required_table(analysis, "dual task", "single and dual blocks")
        peripheral = table[table["task"] == "peripheral"]
        rows = []
        for variant, name in _STIMULUS_NAMES.items():
            observers = peripheral[peripheral["variant"] == variant]
            for measure in ("single", "dual"):
                published = PUBLISHED_PERIPHERAL[variant, ""].get(measure)
                estimate = estimate_mean(observers[measure], bounds=(0, 1))
                label = f"{name.capitalize()}: {measure} task"
                rows.append(make_row(label, published, estimate, "mean"))
        remarks = describe_dissociation(peripheral.set_index("variant")[["single", "dual"]])
        remarks.append(
            "The observers have one attention factor for every peripheral stimulus, so a "
            "dissociation could come only from the model's evidence. Each observer's SOAs were "
            "shortened after blocks above 85% correct, as people's were."
        )
        if data is None:
            remarks.append("The scenes are tiles of the built-in photographs.")
        title = "Scenes with little attention (Fei-Fei 2005)"
        return make_simulated_findings(
            "dynamic-dual-task", title, self.model, analysis, rows, remarks
        )

    def _count_images(self, classes: list[str]) -> dict[str, int]:
        """Return each class's image count, such that no observer's test repeats a photograph."""
        target_count = math.ceil(self.blocks * self.trials * _IMAGES_PER_TEST_IMAGE)
        distractor_count = math.ceil(target_count / max(len(classes) - 1, 1))
        return {
            label: max(
                target_count if label == (self.targets or classes[0]) else distractor_count,
                _MIN_IMAGES_PER_CLASS,
            )
            for label in classes
        }

    def _simulate_trials(self, image_directory: PathLike | None, seed: int) -> list[pd.DataFrame]:
        tables = []
        # The variants share the central letters, whose features are computed once.
        with (
            open_image_sample(image_directory, self._count_images, seed) as sample,
            open_design_factory(sample, seed) as make_design,
            memoization_scope(),
        ):
            for variant in _STIMULUS_NAMES:
                has_targets = variant == "photograph" and self.targets is not None
                design = make_design(
                    "dual-task",
                    variant=variant,
                    training_blocks=self.training_blocks,
                    test_blocks=self.blocks,
                    trials_a_block=self.trials,
                    **({"targets": self.targets} if has_targets else {}),
                )
                tables.append(simulate_people(design, self.model, {"people": self.people}, seed))
        return tables


def describe_dissociation(accuracies: pd.DataFrame) -> list[str]:
    """Return the overall verdict and each stimulus's, from `single` and `dual` by variant.

    `accuracies` has one row per observer, and the variant as its index.
    """
    sentences = []
    failures = []
    undecided_names = []
    for variant, name in _STIMULUS_NAMES.items():
        observers = accuracies[accuracies.index == variant]
        single, dual = observers[["single", "dual"]].mean()
        if not single >= _MIN_SINGLE_ACCURACY:
            failures.append(name)
            sentences.append(
                f"The observers cannot judge {name} even with full attention: they are below "
                f"{_MIN_SINGLE_ACCURACY:.0%} correct."
            )
            continue
        retained = (dual - _CHANCE) / (single - _CHANCE)
        criteria = _CHANCE + _MIN_RETAINED_FRACTION * (observers["single"] - _CHANCE)
        excess = estimate_mean(observers["dual"] - criteria)
        survives = excess["low"] >= 0
        if not (survives or excess["high"] < 0):
            undecided_names.append(name)
            sentences.append(
                f"{name.capitalize()} retain {retained:.0%} of their accuracy above chance, which "
                f"these data cannot distinguish from the criterion of {_MIN_RETAINED_FRACTION:.0%}."
            )
            continue
        should_survive = variant == "photograph"
        if survives != should_survive:
            failures.append(name)
        sentences.append(
            f"{name.capitalize()} {'survive' if survives else 'do not survive'} divided attention, "
            f"{'as in' if survives == should_survive else 'unlike in'} people: they retain "
            f"{retained:.0%} of their accuracy above chance, and the criterion is "
            f"{_MIN_RETAINED_FRACTION:.0%}."
        )
    verdict = "Reproduced: scenes survive divided attention, and letters and discs do not."
    if failures:
        verdict = f"Failure: the observers differ from people on {format_list(failures)}."
    elif undecided_names:
        verdict = f"Inconclusive: there are too few data on {format_list(undecided_names)}."
    return [verdict, *sentences]
