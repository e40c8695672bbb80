"""Coverage of the 95% intervals of `analyze` and `compare`, with simulated observers.

python benchmarks/interval_coverage.py [--repeats 1000] [--people 3 5 20]
"""

import argparse
from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy import special

from glancelab.analysis import accuracy, rank_models, response_times

IMAGE_COUNT = 160
TRIAL_COUNT = 40
BOOTSTRAP_DRAWS = 300
# An observer follows the images' difficulty with a weight drawn uniformly from this range.
WEIGHT_RANGE = (0.4, 1.0)


def check_kappa(
    rng: np.random.Generator, people_count: int, repeats: int
) -> Iterator[tuple[str, float, pd.DataFrame]]:
    """With Beta(2, 1) success probabilities, a pair's κ is 1/4 times both observers' weights."""
    observers = [f"p{index}" for index in range(people_count)] + ["model"]
    design = pd.DataFrame(
        {
            "observer": np.repeat(observers, IMAGE_COUNT),
            "observer_kind": np.repeat(["person"] * people_count + ["model"], IMAGE_COUNT),
            "stimulus": [f"s{index}" for index in range(IMAGE_COUNT)] * len(observers),
        }
    )
    rankings = []
    for seed in range(repeats):
        weights = np.append(rng.uniform(*WEIGHT_RANGE, people_count), 1)
        probabilities = 2 / 3 + np.outer(weights, rng.beta(2, 1, IMAGE_COUNT) - 2 / 3)
        trials = design.assign(correct=rng.random(len(design)) < probabilities.ravel())
        rankings.append(rank_models(trials, draws=BOOTSTRAP_DRAWS, seed=seed))
    results = pd.concat(rankings)
    mean_weight = float(np.mean(WEIGHT_RANGE))
    yield "κ among people", mean_weight**2 / 4, results[results["observer"] == "people"]
    yield "κ of a model with people", mean_weight / 4, results[results["observer"] == "model"]


def check_means(
    rng: np.random.Generator, people_count: int, repeats: int
) -> Iterator[tuple[str, float, pd.DataFrame]]:
    """Observers have probit-normal accuracies and log-normal response times."""
    shape = repeats, people_count, TRIAL_COUNT
    repeat_indices, observer_indices, _ = np.indices(shape).reshape(3, -1)
    design = pd.DataFrame({"repeat": repeat_indices, "observer": observer_indices.astype(str)})
    for expected in (0.75, 0.95):
        probits = rng.normal(special.ndtri(expected) * np.hypot(1, 0.4), 0.4, (*shape[:2], 1))
        trials = design.assign(correct=(rng.normal(size=shape) < probits).ravel())
        yield f"accuracy of {expected}", expected, accuracy(trials, "repeat")
    log_times = rng.normal(-0.5, 0.3, (*shape[:2], 1)) + rng.normal(0, 0.4, shape)
    trials = design.assign(rt=np.exp(log_times).ravel())
    expected = np.exp(-0.5 + (0.3**2 + 0.4**2) / 2)
    yield "response time", expected, response_times(trials, "repeat")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=1000)
    parser.add_argument("--people", type=int, nargs="+", default=[3, 5, 20])
    arguments = parser.parse_args()
    for people_count in arguments.people:
        rng = np.random.default_rng(people_count)
        for check in (check_kappa, check_means):
            for measure, expected, table in check(rng, people_count, arguments.repeats):
                coverage = ((table["low"] <= expected) & (expected <= table["high"])).mean()
                width = (table["high"] - table["low"]).median()
                print(
                    f"{people_count:3} people, {measure}: coverage {coverage:.1%}, "
                    f"median width {width:.3f}",
                    flush=True,
                )


if __name__ == "__main__":
    main()
