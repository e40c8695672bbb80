"""A data set that is ready for scoring: its decoded images, folds and resampling weights."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from glancelab.analysis.alignment import AlignedResponses, align_responses
from glancelab.analysis.selection import get_column
from glancelab.benchmark.protocol import DataSet, HumanData, Split
from glancelab.compute.seeds import make_rng
from glancelab.data.image_records import MAX_CACHED_BYTES, ImageRecord, open_images
from glancelab.evaluation.duplicates import group_duplicates, merge_groups
from glancelab.evaluation.splits import assign_folds

FOLD_COUNT = 5


@dataclass(frozen=True, eq=False)
class BenchmarkTask:
    """What an observer receives, and what metrics compare its responses with.

    Attributes
    ----------
    data_set : DataSet
    data : HumanData
    images : list of ImageRecord
        One per row of `data.stimuli`.
    groups : ndarray of shape (stimuli,)
        A number from 0 that versions and duplicates of one photograph share. Folds and bootstrap
        samples take whole groups.
    seed : int
    """

    data_set: DataSet
    data: HumanData
    images: list[ImageRecord]
    groups: np.ndarray
    seed: int

    @cached_property
    def classes(self) -> np.ndarray:
        """The sorted class labels."""
        return self.data.classes

    @cached_property
    def truth(self) -> np.ndarray:
        """Each stimulus's index in `classes`."""
        return np.searchsorted(self.classes, self.data.stimuli["truth"].to_numpy(str))

    @cached_property
    def is_offered(self) -> np.ndarray:
        """The (stimuli, classes) mask of the responses that people could give."""
        if "choices" not in self.data.stimuli:
            return np.ones((len(self.images), len(self.classes)), bool)
        choices = self.data.stimuli["choices"].str.get_dummies("|")
        return choices.reindex(columns=self.classes, fill_value=0).to_numpy(bool)

    @cached_property
    def folds(self) -> np.ndarray:
        """Each stimulus's fold, stratified by class."""
        return assign_folds(self.truth, self.groups, FOLD_COUNT, make_rng(self.seed, "folds"))

    @cached_property
    def splits(self) -> tuple[Split, ...]:
        """The data set's own splits, or else one for each fold."""
        is_training = get_column(self.data.stimuli, "is_training", True).to_numpy(bool)
        return self.data.splits or tuple(
            Split(
                np.flatnonzero(is_training & (self.folds != fold)),
                np.flatnonzero(self.folds == fold),
            )
            for fold in np.unique(self.folds)
        )

    @cached_property
    def is_tested(self) -> np.ndarray:
        """The (stimuli,) mask of those that are answered, and not only learned from."""
        test_rows = np.concatenate([split.test for split in self.splits])
        return np.isin(np.arange(len(self.images)), test_rows)

    @cached_property
    def trials(self) -> pd.DataFrame:
        """People's trials on the available stimuli. Only for data with trials."""
        assert self.data.trials is not None
        return self.data.trials[self.data.trials["stimulus"].isin(self.data.stimuli["stimulus"])]

    @cached_property
    def aligned(self) -> AlignedResponses:
        """People's accuracy by item. An item's `row` is its stimulus, and `source` its group."""
        aligned = align_responses(self.trials)
        rows = pd.Index(self.data.stimuli["stimulus"]).get_indexer(aligned.items["stimulus"])
        return replace(aligned, items=aligned.items.assign(row=rows, source=self.groups[rows]))

    @property
    def people_count(self) -> int:
        """The number of people with individual data; 1 where only means exist."""
        if self.data.dissimilarities is not None:
            return len(self.data.dissimilarities)
        return 1 if self.data.trials is None else len(self.aligned.observers)

    def tabulate_people(self, values: pd.Series) -> np.ndarray:
        """Return the (people, stimuli) means of `values`, which is indexed like `data.trials`."""
        means = values.groupby([self.trials["observer"], self.trials["stimulus"]]).mean()
        table = means.unstack().reindex(
            index=self.aligned.observers["observer"], columns=self.data.stimuli["stimulus"]
        )
        return table.to_numpy(float)

    @cached_property
    def people_conditions(self) -> pd.DataFrame:
        """People's `accuracy` and `accuracy_sem`, indexed by the available conditions."""
        conditions = self.data.stimuli["condition"].to_numpy()
        if self.data.conditions is not None:
            return self.data.conditions[self.data.conditions.index.isin(conditions)]
        if self.data.trials is None:
            return pd.DataFrame(columns=["accuracy", "accuracy_sem"])
        correct = pd.DataFrame(self.tabulate_people(self.trials["correct"]).T)
        means = correct.groupby(conditions).mean()
        return pd.DataFrame({"accuracy": means.mean(axis=1), "accuracy_sem": means.sem(axis=1)})


def _group_stimuli(data: HumanData, images: list[ImageRecord]) -> np.ndarray:
    sources = pd.factorize(data.stimuli["source_image"], sort=True)[0]
    if data.splits:
        return sources
    duplicates = group_duplicates(images)
    first_rows = np.unique(duplicates, return_index=True)[1]
    return merge_groups(sources, np.column_stack([sources, sources[first_rows[duplicates]]]))


def prepare_tasks(loaded: list[tuple[DataSet, HumanData]], seed: int) -> list[BenchmarkTask]:
    """Decode and group each data set's images. All of them share one budget of cached pixels."""
    tasks = []
    free_bytes = MAX_CACHED_BYTES
    for data_set, data in loaded:
        images = open_images(data.stimuli["image"].tolist())
        groups = _group_stimuli(data, images)
        free_bytes -= sum(getattr(image.cached_pixels, "nbytes", 0) for image in images)
        if free_bytes < 0:
            images = [replace(image, cached_pixels=None) for image in images]
        tasks.append(BenchmarkTask(data_set, data, images, groups, seed))
    return tasks
