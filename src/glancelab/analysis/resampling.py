"""The bootstrap over people and source images that all comparisons with models share."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from glancelab.analysis.alignment import AlignedResponses
from glancelab.analysis.consistency import compute_min_kappa_variance, iterate_kappas
from glancelab.analysis.selection import GROUP_NAMES, get_reference_kind
from glancelab.compute.limits import check_array_size
from glancelab.compute.seeds import make_rng
from glancelab.stats.inference import (
    average_defined,
    compute_crossed_interval,
    divide_or_nan,
    draw_bootstrap_counts,
    widen_draws,
)
from glancelab.stats.intervals import UNBOUNDED, Bounds

DEFAULT_DRAW_COUNT = 2000


@dataclass(frozen=True, eq=False)
class Bootstrap:
    """One set of draws for all models. Along the axis of draws, index 0 is the observed data."""

    aligned: AlignedResponses
    draw_count: int = DEFAULT_DRAW_COUNT
    seed: int = 0

    @cached_property
    def people_kind(self) -> str:
        """The `observer_kind` that models are compared with."""
        return get_reference_kind(self.aligned.observers)

    @property
    def people_name(self) -> str:
        """The name of their group: "people" or "simulated observers"."""
        return GROUP_NAMES[self.people_kind]

    @cached_property
    def people_indices(self) -> np.ndarray:
        """Their rows in `aligned.correct`."""
        return self.aligned.get_observer_indices(self.people_kind)

    @cached_property
    def model_indices(self) -> dict[str, int]:
        """Each model's row in `aligned.correct`, by name."""
        indices = self.aligned.get_observer_indices("model")
        return dict(zip(self.aligned.observers["observer"].iloc[indices], indices, strict=True))

    @cached_property
    def observer_weights(self) -> np.ndarray:
        """How often each observer is drawn, of shape (1 + draw_count, n_observers)."""
        weights = np.ones((1 + self.draw_count, len(self.aligned.observers)), np.float32)
        weights[:, self.people_indices] = draw_bootstrap_counts(
            len(self.people_indices), self.draw_count, make_rng(self.seed, "people")
        )
        return weights

    @cached_property
    def source_weights(self) -> np.ndarray:
        """How often each source image is drawn, of shape (1 + draw_count, n_source_images)."""
        source_count = self.aligned.items["source"].max() + 1
        byte_count = 8 * source_count * self.draw_count
        check_array_size(byte_count, "Resampling these images", "ask for fewer draws")
        return draw_bootstrap_counts(source_count, self.draw_count, make_rng(self.seed, "images"))

    @property
    def _sample_sizes(self) -> tuple[int, int]:
        return len(self.people_indices), self.source_weights.shape[1]

    def get_observer_weights(self, names: pd.Index) -> np.ndarray:
        """Return the columns of `observer_weights` for the observers `names`."""
        indices = pd.Index(self.aligned.observers["observer"]).get_indexer(names)
        return self.observer_weights[:, indices]

    def get_sources(self, stimuli: pd.Series) -> np.ndarray:
        """Return the column of `source_weights` for each name in `stimuli`."""
        sources = self.aligned.items.groupby("stimulus")["source"].first()
        return sources.reindex(stimuli).to_numpy(int)

    def compute_mean_kappa(self, pairs: np.ndarray) -> np.ndarray:
        """Return the mean κ over the defined `pairs`, of shape (3, 1 + draw_count).

        The rows resample people and images, people alone, and images alone. No observer is paired
        with a copy of themselves.
        """
        kappa_sums, weight_sums = np.zeros((2, 3, 1 + self.draw_count))
        for block, kappas in iterate_kappas(self.aligned, pairs, self.source_weights):
            first, second = pairs[block].T
            pair_weights = self.observer_weights[:, first] * self.observer_weights[:, second]
            schemes = (pair_weights, kappas), (pair_weights, kappas[:1]), (pair_weights[:1], kappas)
            for index, (weights, values) in enumerate(schemes):
                weights = weights * ~np.isnan(values)
                kappa_sums[index] += np.sum(weights * np.nan_to_num(values), axis=1)
                weight_sums[index] += weights.sum(axis=1)
        min_variance = compute_min_kappa_variance(self.aligned, pairs)
        return widen_draws(divide_or_nan(kappa_sums, weight_sums), self._sample_sizes, min_variance)

    def compute_interval(
        self, draws: np.ndarray, bounds: Bounds = UNBOUNDED
    ) -> tuple[float, float]:
        """Return the 95% interval for `draws`, of the shape that `compute_mean_kappa` returns."""
        return compute_crossed_interval(draws, self._sample_sizes, bounds)

    def compute_accuracy(
        self, observer_indices: np.ndarray | list[int], item_indices: np.ndarray
    ) -> np.ndarray:
        """Return these observers' mean accuracy on these items, of shape (1 + draw_count,)."""
        correct = self.aligned.correct[observer_indices][:, item_indices]
        sources = self.aligned.items["source"].to_numpy()[item_indices]
        item_weights = self.source_weights[:, sources]
        accuracies = divide_or_nan(
            item_weights @ np.nan_to_num(correct).T, item_weights @ ~np.isnan(correct).T
        )
        return average_defined(accuracies, self.observer_weights[:, observer_indices])
