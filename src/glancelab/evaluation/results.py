"""The results of an evaluation."""

from dataclasses import dataclass, field
from functools import cached_property
from pkgutil import resolve_name
from typing import Any

import numpy as np
lazy import pandas as pd

from glancelab.data.figures import LazyFigures
from glancelab.data.image_sets import ImageSet
from glancelab.models.protocols import Estimator, is_zero_shot
from glancelab.stats.accuracy import compute_accuracy_interval, compute_class_mean, count_confusions
lazy from glancelab.data.trial_table import TrainingRegime


@dataclass(frozen=True)
class SplitPredictions:
    """One model's predictions for the test images of one split.

    Attributes
    ----------
    rows : ndarray of shape (images,)
        The indices of the test images in their image set.
    truth, response : ndarray of shape (images,)
        The true and the predicted class, as indices into the result's `classes`.
    rank : ndarray of shape (images,)
        The rank of the true class by score; 1 is a correct prediction.
    margin : ndarray of shape (images,)
        The predicted class's score minus the true class's.
    seconds : float
        The time for training and testing.
    """

    rows: np.ndarray
    truth: np.ndarray
    response: np.ndarray
    rank: np.ndarray
    margin: np.ndarray
    seconds: float

    @classmethod
    def from_scores(
        cls, rows: np.ndarray, truth: np.ndarray, scores: np.ndarray, seconds: float
    ) -> SplitPredictions:
        """Rank the classes of each image. A tie goes to the class with the lower index.

        Parameters
        ----------
        rows, truth : ndarray of shape (images,)
            The indices of the images and of their true classes.
        scores : ndarray of shape (images, classes)
            The model's scores.
        seconds : float
            The time for training and testing.

        Returns
        -------
        SplitPredictions
        """
        order = np.argsort(-scores, axis=1, kind="stable")
        rank = 1 + np.argmax(order == truth[:, None], axis=1)
        response = order[:, 0]
        indices = np.arange(len(truth))
        margin = scores[indices, response] - scores[indices, truth]
        return cls(rows, truth, response, rank, margin, seconds)


@dataclass(frozen=True, eq=False)
class ClassificationResult:
    """The accuracy of one model, at one training size, on one image set, over all splits.

    Attributes
    ----------
    model : str
        The model's name.
    train : int
        The number of training images per class.
    test_on : str or None
        The name of a second image set, or None for the held-out part of the first.
    images : ImageSet
        The set from which the test images were taken.
    classes : ndarray of shape (classes,)
        The sorted labels.
    groups : ndarray of shape (images,)
        Each image's duplicate group.
    splits : list of SplitPredictions
        The predictions of each split.
    """

    model: str
    train: int
    test_on: str | None
    images: ImageSet = field(repr=False)
    classes: np.ndarray = field(repr=False)
    groups: np.ndarray = field(repr=False)
    splits: list[SplitPredictions] = field(repr=False, default_factory=list)

    @property
    def accuracies(self) -> list[float]:
        """Each split's accuracy, as the mean over classes."""
        return self._compute_split_accuracies(1)

    def _compute_split_accuracies(self, count: int) -> list[float]:
        return [compute_class_mean(split.rank <= count, split.truth) for split in self.splits]

    @property
    def accuracy(self) -> float:
        """The mean of `accuracies`, from 0 to 1."""
        return self.compute_top_accuracy(1)

    @property
    def interval(self) -> tuple[float, float]:
        """The 95% confidence interval of `accuracy`."""
        return self.compute_top_interval(1)

    def compute_top_interval(self, count: int) -> tuple[float, float]:
        """Compute the 95% confidence interval of the top-`count` accuracy.

        Parameters
        ----------
        count : int
            The worst rank of the true class that counts as correct.

        Returns
        -------
        low, high : float
            The images of one duplicate group count as one observation.
        """
        rows = np.unique(np.concatenate([split.rows for split in self.splits]))
        labels = self.images.labels[rows]
        group_counts = [
            len(np.unique(self.groups[rows[labels == label]])) for label in np.unique(labels)
        ]
        return compute_accuracy_interval(self._compute_split_accuracies(count), group_counts)

    @property
    def seconds(self) -> float:
        """The mean time per split for training and testing."""
        return float(np.mean([split.seconds for split in self.splits]))

    @property
    def confusion(self) -> np.ndarray:
        """The (true class, predicted class) fractions. The row of each tested class sums to 1."""
        class_count = len(self.classes)
        counts = np.sum(
            [count_confusions(split.truth, split.response, class_count) for split in self.splits],
            axis=0,
        )
        return counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)

    def compute_top_accuracy(self, count: int) -> float:
        """Compute how often the true class is among the `count` highest scores.

        Parameters
        ----------
        count : int
            The worst rank of the true class that counts as correct.

        Returns
        -------
        float
            The mean over classes and splits.
        """
        return float(np.mean(self._compute_split_accuracies(count)))

    def to_dict(self) -> dict[str, object]:
        """Return the summary that `--json` prints.

        Returns
        -------
        dict
            `model`, `train`, `test_on`, `accuracy`, `interval` and `seconds`; and for each split,
            its accuracy in `splits` and its number of `test_images`.
        """
        return {
            "model": self.model,
            "train": self.train,
            "test_on": self.test_on,
            "accuracy": self.accuracy,
            "interval": list(self.interval),
            "seconds": self.seconds,
            "splits": self.accuracies,
            "test_images": [len(split.rows) for split in self.splits],
        }


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation:
    """The results of `evaluate`.

    Attributes
    ----------
    images : ImageSet
        The evaluated images.
    results : list of ClassificationResult or DetectionResult
        One for each model, training size and test set.
    models : dict of str to estimator
        Each model as fitted on the first split, at the largest training size.
    first_training : ImageSet
        The images on which `models` were fitted.
    seed : int
        The seed of the splits and the models.
    group_by : str or None
        The pattern that grouped images, if any.
    notes : list of str
        The warnings about the data.
    sweeps : list
        For each grid search, its validation accuracies and the selected parameters.
    """

    images: ImageSet
    results: list[Any]
    models: dict[str, Estimator]
    first_training: ImageSet
    seed: int
    group_by: str | None
    notes: list[str]
    sweeps: list[Any] = field(default_factory=list)

    def to_dict(self) -> dict[str, object]:
        """Return the summary that `--json` prints.

        Returns
        -------
        dict
            `images`, `classes`, `seed`, `results` and `notes`; after a grid search, also `grid`.
        """
        summary: dict[str, object] = {
            "images": self.images.name,
            "classes": self.images.classes.tolist(),
            "seed": self.seed,
            "results": [result.to_dict() for result in self.results],
            "notes": self.notes,
        }
        if self.sweeps:
            summary["grid"] = [sweep.to_dict() for sweep in self.sweeps]
        return summary

    @property
    def table(self) -> pd.DataFrame:
        """One row per result.

        The columns are `model`, `train`, `test_on`, `accuracy`, its 95% limits `low` and `high`,
        the ROC `area`, and `seconds` per split. A column without values is omitted.
        """
        table = pd.DataFrame([result.to_dict() for result in self.results])
        table[["low", "high"]] = table["interval"].tolist()
        columns = ["model", "train", "test_on", "accuracy", "low", "high", "area", "seconds"]
        return table.reindex(columns=columns).dropna(axis="columns", how="all")

    @cached_property
    def trials(self) -> pd.DataFrame:
        """The trial table: one row per prediction, and one `session` per split.

        It has the standard columns, and also `train`, `test_on`, `duplicate_group` and `regime`.
        """
        blocks = []
        for result in self.results:
            names = np.array([record.name for record in result.images.images], object)
            regime = TrainingRegime.OTHER_IMAGES
            if is_zero_shot(self.models.get(result.model)):
                regime = TrainingRegime.ZERO_SHOT
            for session, split in enumerate(result.splits, 1):
                columns = {
                    "observer": result.model,
                    "observer_kind": "model",
                    "experiment": self.images.name,
                    "paradigm": "evaluate",
                    "session": session,
                    "block": 1,
                    "trial": np.arange(len(split.rows)) + 1,
                    "task": "categorise",
                    "source_image": names[split.rows],
                    "stimulus": names[split.rows],
                    "truth": result.classes[split.truth],
                    "response": result.classes[split.response],
                    "correct": split.rank == 1,
                    "rt": np.nan,
                    "voided": False,
                    "train": result.train,
                    "test_on": result.images.name,
                    "duplicate_group": result.groups[split.rows],
                    "regime": regime.value,
                }
                blocks.append(pd.DataFrame(columns))
        return pd.concat(blocks, ignore_index=True)

    @cached_property
    def figures(self) -> LazyFigures:
        """The Matplotlib figures, such as "accuracy", "learning curve" and "confusion: fisher"."""
        # `plots` is a higher layer, so it is referenced by name.
        return LazyFigures(resolve_name("glancelab.plots.evaluation:list_evaluation_plots")(self))

    def __repr__(self) -> str:
        return self.table.round(3).to_string(index=False)

    def _repr_html_(self) -> str:
        return self.table.round(3).to_html(index=False) + self.figures._repr_html_()
