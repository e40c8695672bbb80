"""Staircases, and the dual task's rule for shortening its SOAs."""

import numpy as np
import pytest

from glancelab.experiments import Staircase
from glancelab.experiments.staircase_rules import StaircaseRule
from glancelab.experiments.staircases import adapt_soa
from glancelab.experiments.trials import count_frames


@pytest.mark.parametrize(("down", "expected_accuracy"), [(2, 0.707), (3, 0.794)])
def test_a_staircase_converges_on_its_target_accuracy(rng, down, expected_accuracy):
    staircase = Staircase(StaircaseRule(down=down, factor=1.2), 10, 100, 0.01)
    outcomes = []
    for _ in range(6000):
        is_correct = rng.random() < 1 - 0.5 * np.exp(-(staircase.level**2))
        staircase.update(is_correct)
        outcomes.append(is_correct)
    assert np.mean(outcomes[200:]) == pytest.approx(expected_accuracy, abs=0.015)


def test_a_duration_staircase_moves_in_whole_frames():
    staircase = Staircase(StaircaseRule(down=1, factor=1.1), 50, 1000, 4)
    frame_counts = []
    for is_correct in (True, True, True, False):
        staircase.update(is_correct, 1000 / 60)
        frame_counts.append(count_frames(staircase.level, 60))
    assert frame_counts == [2, 1, 1, 2]


def test_the_soa_is_shortened_only_above_85_percent_correct():
    assert [adapt_soa(500, accuracy, 13.3, 80) for accuracy in (0.85, 0.86)] == [500, 450]


def test_the_soa_is_shortened_by_at_least_a_frame_down_to_its_minimum():
    assert [adapt_soa(soa_ms, 0.9, 13.3, 80) for soa_ms in (100, 85)] == [86.7, 80]
