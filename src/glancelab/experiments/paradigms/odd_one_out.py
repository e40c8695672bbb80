"""Choosing the photograph that fits least among three (Hebart et al. 2020)."""

import math
from collections.abc import Mapping
from itertools import combinations
from pathlib import Path

import numpy as np

from glancelab.compute.seeds import make_rng
from glancelab.data.trial_table import ODD_ONE_OUT_TASK
from glancelab.experiments.paradigms.judgement_task import (
    JudgementTask,
    JudgementTaskDesign,
    Stimulus,
)
from glancelab.experiments.settings import PositiveCount, setting
from glancelab.experiments.trials import Question

_POSITIONS = ("left", "middle", "right")


class OddOneOutDesign(JudgementTaskDesign):
    """The `[design]` table of `odd-one-out`."""

    triplets_per_pair: PositiveCount = setting(
        3, "Each pair of images is in at least this many triplets, or in all that exist."
    )


def select_triplets(
    item_count: int, triplets_per_pair: int, rng: np.random.Generator
) -> list[tuple[int, ...]]:
    """Return distinct sorted triplets that contain each pair `triplets_per_pair` times or more.

    The selection is greedy: a pair that is short of triplets takes the third item with which its
    members have occurred least.
    """
    if triplets_per_pair >= item_count - 2:
        return list(combinations(range(item_count), 3))
    pairs = list(combinations(range(item_count), 2))
    order = rng.permutation(len(pairs))
    # The third items with which each pair has occurred.
    partners: dict[tuple[int, ...], list[int]] = {pair: [] for pair in pairs}
    # The fractional parts break ties at random.
    costs = rng.random((item_count, item_count)) / 4
    triplets = []
    for required_count in range(1, triplets_per_pair + 1):
        for pair in (pairs[index] for index in order):
            if len(partners[pair]) >= required_count:
                continue
            totals = costs[pair[0]] + costs[pair[1]]
            totals[[*pair, *partners[pair]]] = np.inf
            triplet = tuple(sorted((*pair, int(totals.argmin()))))
            triplets.append(triplet)
            for first, second in combinations(triplet, 2):
                partners[first, second].append(sum(triplet) - first - second)
                costs[[first, second], [second, first]] += 1
    return triplets


class OddOneOut(JudgementTask):
    """Triplet odd-one-out choices, from which a dissimilarity matrix follows."""

    Design = OddOneOutDesign
    design: OddOneOutDesign

    @classmethod
    def get_preset(
        cls, published: bool, design: Mapping[str, object], path: Path
    ) -> dict[str, object]:
        """Return the settings of a full-length or a short session."""
        if published:
            return {"image_count": 24, "triplets_per_pair": 4}
        return {"image_count": 6, "triplets_per_pair": 2, "blocks.practice": 2}

    def list_stimuli(self, rows: list[int]) -> list[Stimulus]:
        """Return the triplets, which are the same for every participant."""
        self.instructions = self.translate_text("odd_one_out.instructions")
        per_pair = min(self.design.triplets_per_pair, max(len(rows) - 2, 0))
        self.check_stimulus_count(math.ceil(math.comb(len(rows), 2) * per_pair / 3))
        rng = make_rng(self.experiment.seed, "odd-one-out")
        return [
            tuple(rows[index] for index in triplet)
            for triplet in select_triplets(len(rows), per_pair, rng)
        ]

    def make_question(self, stimulus: Stimulus, layer_names: tuple[str, ...]) -> Question:
        """Return a choice among the layers, whose buttons are labelled by position."""
        return Question(
            ODD_ONE_OUT_TASK,
            options=layer_names,
            labels=tuple(self.translate_text(f"odd_one_out.{name}") for name in _POSITIONS),
            prompt=self.translate_text("odd_one_out.prompt"),
            extra={"option_layers": list(layer_names)},
            operation="odd",
        )
