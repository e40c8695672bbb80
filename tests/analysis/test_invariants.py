"""Properties of every table that `analyze` and `compare` return."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import glancelab as gl
from glancelab.analysis.results import select_output_columns

SEEDS = st.integers(0, 2**32 - 1)
RANGES = {
    "accuracy": (0, 1),
    "shape_bias": (0, 1),
    "kappa": (-1, 1),
    "rho": (-1, 1),
    "mean": (0, np.inf),
    "ms": (0, np.inf),
    "threshold": (0, np.inf),
    "d_prime": (-np.inf, np.inf),
    "difference": (-np.inf, np.inf),
    "gain": (-np.inf, np.inf),
    "r": (-1, 1),
}


def simulate_trials(seed, people_count, class_count):
    """Return trials in which people see 24 stimuli at three durations, and two models once."""
    rng = np.random.default_rng(seed)
    classes = list("abcd")[:class_count]
    stimuli = pd.DataFrame(
        {
            "stimulus": [f"s{index}" for index in range(24)],
            "truth": np.resize(classes, 24),
            "texture": rng.choice(classes, 24),
            "condition": np.repeat(["intact", "noisy"], 12),
            "task": "categorise",
        }
    )
    parts = [stimuli.assign(observer=name, observer_kind="model") for name in ("m1", "m2")]
    for index in range(people_count):
        for frame_count in (1, 3, 9):
            timing = {
                "duration_ms": frame_count * 17,
                "achieved_frames": frame_count,
                "refresh_hz": 58 + index,
                "rt": rng.lognormal(rng.normal(-1, 0.7), 0.5, 24),
            }
            parts.append(stimuli.assign(observer=f"p{index}", observer_kind="person", **timing))
    trials = pd.concat(parts, ignore_index=True)
    difficulty = np.resize(rng.random(24), len(trials))
    ability = (trials["duration_ms"].fillna(51) / 200) ** 0.5
    guesses = rng.choice(classes, len(trials))
    trials["response"] = trials["truth"].where(ability > difficulty, guesses)
    trials["trial"] = trials.groupby("observer").cumcount() + 1
    return trials.assign(correct=trials["response"] == trials["truth"])


def compute_tables(trials):
    analyses = gl.analyze(trials, by="condition"), gl.compare(trials, draws=100)
    return {
        (analysis.title, name): select_output_columns(table)
        for analysis in analyses
        for name, table in analysis.tables.items()
    }


@settings(max_examples=3)
@given(SEEDS, st.integers(1, 3), st.sampled_from([2, 4]))
def test_intervals_contain_their_estimate_and_stay_in_range(seed, people_count, class_count):
    interval_count = 0
    for key, table in compute_tables(simulate_trials(seed, people_count, class_count)).items():
        if "low" not in table:
            continue
        name = table.columns[table.columns.get_loc("low") - 1]
        minimum, maximum = RANGES[name]
        for estimate, low, high in table[[name, "low", "high"]].dropna().to_numpy():
            assert minimum <= low <= estimate <= high <= maximum, key
            interval_count += 1
    assert interval_count > 10


@settings(max_examples=2)
@given(SEEDS)
@pytest.mark.parametrize("class_count", [pytest.param(2, marks=pytest.mark.slow), 4])
@pytest.mark.slow
def test_row_order_changes_no_statistic(class_count, seed):
    trials = simulate_trials(seed, 3, class_count)
    expected = compute_tables(trials)
    actual = compute_tables(trials.sample(frac=1, random_state=seed))
    assert list(actual) == list(expected)
    for key, table in expected.items():
        pd.testing.assert_frame_equal(actual[key], table, obj=str(key))


def test_an_empty_task_removes_no_table():
    trials = simulate_trials(0, 3, 4)
    expected = gl.compare(trials, draws=100)
    trials.loc[trials["observer"] == "m1", "task"] = None
    actual = gl.compare(trials, draws=100)
    assert list(actual.tables) == list(expected.tables)
    for name in ("confusion similarity", "representational similarity"):
        pd.testing.assert_frame_equal(actual[name], expected[name])


def test_each_task_gets_its_similarity_rows_or_a_note():
    first = simulate_trials(0, 3, 4)
    second = simulate_trials(1, 3, 2).assign(task="detect", session="2")
    analysis = gl.compare(pd.concat([first, second]), draws=100)
    assert analysis["representational similarity"]["task"].tolist() == ["categorise"] * 2
    assert any("omitted for the task 'detect'" in note for note in analysis.notes)


def test_methods_describe_only_what_was_computed():
    trials = simulate_trials(0, 3, 2).drop(columns=["texture", "duration_ms", "achieved_frames"])
    methods = gl.compare(trials, draws=100).methods
    assert "Fisher's z" in methods
    assert "percentile" not in methods
    methods = gl.analyze(trials[trials["observer"] == "p0"]).methods
    assert "Wilson's interval" in methods
    for unused in ("across observers", "Missed", "Psychometric", "Contrasts"):
        assert unused not in methods
