"""QUEST+, against the questplus package."""

import numpy as np
import pytest

from glancelab.experiments.staircase_rules import LevelStaircaseRule
from glancelab.experiments.staircases import make_staircase
from glancelab.experiments.trials import count_frames
from glancelab.stats.quest_plus import LAPSE_RATES, SLOPES


def make_quest(varies, choice_count=2, **settings):
    rule = LevelStaircaseRule(varies=varies, method="quest+", **settings)
    return make_staircase(rule, choice_count)


@pytest.mark.parametrize(
    ("varies", "choice_count", "grain", "threshold"),
    [
        ("contrast", 2, None, 0.05),
        pytest.param("noise", 4, None, 0.3, marks=pytest.mark.slow),
        pytest.param("duration_ms", 13, 1000 / 60, 70, marks=pytest.mark.slow),
    ],
)
def test_levels_and_estimate_equal_those_of_questplus(rng, varies, choice_count, grain, threshold):
    questplus = pytest.importorskip("questplus")
    staircase = make_quest(varies, choice_count, max_trials=60)
    sign = -1 if varies == "noise" else 1
    oracle = questplus.QuestPlus(
        stim_domain={"intensity": sign * np.log10(staircase.list_levels(grain))},
        param_domain={
            "threshold": sign * np.log10(staircase.grid.levels),
            "slope": SLOPES,
            "lower_asymptote": 1 / choice_count,
            "lapse_rate": LAPSE_RATES,
        },
        outcome_domain={"response": ["correct", "incorrect"]},
        func="weibull",
        stim_scale="log10",
    )
    while not staircase.is_done:
        stimulus = oracle.next_stim
        assert staircase.level == pytest.approx(10 ** (sign * stimulus["intensity"]))
        miss_rate = np.exp(-((staircase.level / threshold) ** (2 * sign)))
        is_correct = rng.random() < 1 - (1 - 1 / choice_count) * miss_rate
        staircase.update(is_correct, grain)
        oracle.update(stim=stimulus, outcome={"response": "correct" if is_correct else "incorrect"})
    assert staircase.trials == 60
    expected = 10 ** (sign * oracle.param_estimate["threshold"])
    assert staircase.estimate_threshold() == pytest.approx(expected)


def test_the_estimate_converges_on_the_threshold(rng):
    staircase = make_quest("low_pass", max_trials=1000)
    while not staircase.is_done:
        staircase.update(rng.random() < 0.97 - 0.47 * np.exp(-((staircase.level / 7) ** 2.25)))
    assert staircase.estimate_threshold() == pytest.approx(7, rel=0.1)


def test_durations_are_whole_frames_of_the_measured_screen():
    staircase = make_quest("duration_ms")
    for is_correct in [True, True, True, False] * 5:
        staircase.update(is_correct, 1000 / 143.9)
        frame_count = count_frames(staircase.level, 144)
        assert staircase.level == pytest.approx(frame_count * 1000 / 144, rel=1e-3)
