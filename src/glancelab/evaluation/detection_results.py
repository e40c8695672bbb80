"""Results of evaluating each category against background images."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
lazy import pandas as pd

from glancelab.data.boxes import BACKGROUND
from glancelab.data.trial_table import make_trial_table
from glancelab.evaluation.results import Evaluation
from glancelab.stats.accuracy import compute_accuracy_interval
from glancelab.stats.roc import RocCurve, compute_roc


@dataclass(frozen=True, eq=False)
class CategoryScores:
    """One category's detection scores in one split.

    Attributes
    ----------
    rows : ndarray of shape (test images,)
        Rows of the image set: the category's test images, then the background's.
    is_positive : bool ndarray of shape (test images,)
        Whether the image belongs to the category.
    scores : ndarray of shape (test images,)
        The category's score minus the background's.
    """

    rows: np.ndarray
    is_positive: np.ndarray
    scores: np.ndarray

    @cached_property
    def roc(self) -> RocCurve:
        """The receiver operating characteristic of `scores`."""
        return compute_roc(self.is_positive, self.scores)


@dataclass(frozen=True, eq=False)
class DetectionResult:
    """The detection performance of one model at one training size.

    Attributes
    ----------
    model : str
        The model's name.
    train : int
        Training images per class.
    classes : ndarray of shape (categories,)
        The category labels, without the background.
    splits : list of list of CategoryScores
        Indexed by split, then by category.
    times : list of float
        Seconds of training and testing in each split.
    test_on : None
        Detection has no second test set.
    groups : ndarray of shape (images,) or None
        Each image's duplicate group, which an interval counts once. With None, each image counts.
    """

    model: str
    train: int
    classes: np.ndarray = field(repr=False)
    splits: list[list[CategoryScores]] = field(repr=False, default_factory=list)
    times: list[float] = field(repr=False, default_factory=list)
    test_on: None = None
    groups: np.ndarray | None = field(repr=False, default=None)

    @property
    def by_category(self) -> np.ndarray:
        """1 − equal error rate, of shape (splits, categories)."""
        return np.array(
            [[category.roc.equal_error_accuracy for category in split] for split in self.splits]
        )

    @property
    def accuracy(self) -> float:
        """1 − equal error rate, averaged over splits and categories."""
        return float(self.by_category.mean())

    @property
    def area(self) -> float:
        """The area under the ROC curve, averaged over splits and categories."""
        return float(np.mean([category.roc.area for split in self.splits for category in split]))

    @property
    def seconds(self) -> float:
        """The mean time of training and testing per split."""
        return float(np.mean(self.times))

    @property
    def interval(self) -> tuple[float, float]:
        """The 95% confidence interval of `accuracy`."""
        return self.compute_interval(range(len(self.classes)))

    def compute_interval(self, categories: Sequence[int]) -> tuple[float, float]:
        """Return the 95% confidence interval of the mean accuracy of some categories.

        Parameters
        ----------
        categories : sequence of int
            Indices into `classes`.
        """
        selected = [split[index] for split in self.splits for index in categories]
        test_counts = []
        for is_positive in (True, False):
            rows = np.concatenate(
                [category.rows[category.is_positive == is_positive] for category in selected]
            )
            groups = rows if self.groups is None else self.groups[rows]
            test_counts.append(len(np.unique(groups)))
        return compute_accuracy_interval(
            self.by_category[:, list(categories)].mean(axis=1), test_counts
        )

    def to_dict(self) -> dict[str, object]:
        """Return the JSON form, with the accuracy of each of `splits` and `categories`."""
        category_accuracies = self.by_category.mean(axis=0).tolist()
        return {
            "model": self.model,
            "train": self.train,
            "accuracy": self.accuracy,
            "interval": list(self.interval),
            "area": self.area,
            "seconds": self.seconds,
            "splits": self.by_category.mean(axis=1).tolist(),
            "categories": dict(zip(self.classes.tolist(), category_accuracies, strict=True)),
        }


class DetectionEvaluation(Evaluation):
    """An `Evaluation` whose `results` are `DetectionResult`s.

    Its `images` are the categories' images followed by the background's.
    """

    @cached_property
    def trials(self) -> pd.DataFrame:
        """The trial table, with one row per test image, category and split.

        `response` is the category where `score` is positive, and otherwise "background".
        """
        names = np.array([record.name for record in self.images.images], object)
        blocks = []
        for result in self.results:
            for session, split in enumerate(result.splits, 1):
                for label, category in zip(result.classes, split, strict=True):
                    is_detected = category.scores > 0
                    columns = {
                        "observer": result.model,
                        "session": session,
                        "task": f"detect {label}",
                        "trial": np.arange(len(category.rows)) + 1,
                        "stimulus": names[category.rows],
                        "truth": self.images.labels[category.rows],
                        "response": np.where(is_detected, label, BACKGROUND),
                        "correct": is_detected == category.is_positive,
                        "score": category.scores,
                        "train": result.train,
                        "duplicate_group": result.groups[category.rows],
                    }
                    blocks.append(pd.DataFrame(columns))
        table = pd.concat(blocks, ignore_index=True)
        table = table.assign(
            observer_kind="model",
            experiment=self.images.name,
            paradigm="evaluate",
            block=1,
            source_image=table["stimulus"],
        )
        return make_trial_table(table)
