"""The CPU time of a QUEST+ update with 1,000 interleaved participants, and of questplus's."""

import time

import numpy as np
import questplus

from glancelab.experiments.staircase_rules import LevelStaircaseRule
from glancelab.experiments.staircases import QuestPlusStaircase, make_staircase
from glancelab.stats.quest_plus import LAPSE_RATES, SLOPES

PARTICIPANT_COUNT = 1000
TRIAL_COUNT = 80
COMPARED_COUNT = 5


def sample_response(level: float, rng: np.random.Generator) -> bool:
    return bool(rng.random() < 0.98 - 0.48 * np.exp(-((level / 0.05) ** 2)))


def make_oracle(staircase: QuestPlusStaircase) -> questplus.QuestPlus:
    return questplus.QuestPlus(
        stim_domain={"intensity": np.log10(staircase.list_levels())},
        param_domain={
            "threshold": np.log10(staircase.grid.levels),
            "slope": SLOPES,
            "lower_asymptote": 0.5,
            "lapse_rate": LAPSE_RATES,
        },
        outcome_domain={"response": ["True", "False"]},
        func="weibull",
        stim_scale="log10",
    )


def main() -> None:
    rng = np.random.default_rng(0)
    rule = LevelStaircaseRule(varies="contrast", method="quest+", max_trials=TRIAL_COUNT)
    staircases = [make_staircase(rule, 2) for _ in range(PARTICIPANT_COUNT)]
    histories = [[] for _ in staircases]
    start = time.process_time()
    for _ in range(TRIAL_COUNT):
        for staircase, history in zip(staircases, histories, strict=True):
            history.append((staircase.level, sample_response(staircase.level, rng)))
            staircase.update(history[-1][1])
    update_seconds = (time.process_time() - start) / (PARTICIPANT_COUNT * TRIAL_COUNT)
    print(f"glancelab: {1e6 * update_seconds:.0f} µs per update")

    equal_count = 0
    start = time.process_time()
    for history in histories[:COMPARED_COUNT]:
        oracle = make_oracle(staircases[0])
        for level, is_correct in history:
            equal_count += np.isclose(10 ** oracle.next_stim["intensity"], level)
            oracle.update(
                stim={"intensity": np.log10(level)}, outcome={"response": str(is_correct)}
            )
    compared_count = COMPARED_COUNT * TRIAL_COUNT
    print(f"questplus: {1e6 * (time.process_time() - start) / compared_count:.0f} µs per update")
    print(f"Equal levels: {equal_count} of {compared_count}")
