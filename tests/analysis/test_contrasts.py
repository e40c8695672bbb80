import numpy as np
import pandas as pd
import pytest
from scipy import stats

import glancelab as gl


def make_trials(rng, cells, trial_count=40):
    """Return trials for the (observer, condition) pairs in `cells`. Condition "a" is easier."""
    trials = pd.DataFrame(list(cells) * trial_count, columns=["observer", "condition"])
    probabilities = np.where(trials["condition"] == "a", 0.8, 0.6)
    return trials.assign(correct=rng.random(len(trials)) < probabilities)


def get_accuracies(trials, name="condition"):
    return trials.groupby(["observer", name])["correct"].mean().unstack()


@pytest.mark.parametrize("stray_count", [0, 2, 40])
def test_stray_rows_leave_a_between_observer_test_unchanged(rng, stray_count):
    trials = make_trials(rng, [(f"p{index}", "ab"[index % 2]) for index in range(40)])
    strays = trials[:stray_count].replace({"condition": {"a": "b", "b": "a"}})
    analysis = gl.analyze(pd.concat([trials, strays]), by="condition")
    row = analysis["contrasts"].iloc[0]
    expected = stats.ttest_ind(
        *get_accuracies(trials).T.to_numpy(), equal_var=False, nan_policy="omit"
    )
    assert row["design"] == "between"
    assert (row["t"], row["df"]) == pytest.approx((expected.statistic, expected.df))
    assert any("stray row" in note for note in analysis.notes) == (stray_count > 0)
    assert analysis["accuracy by condition"]["observers"].tolist() == [20, 20]
    assert "Welch" in analysis.methods
    assert "paired" not in analysis.methods


@pytest.mark.parametrize(("small_cell_count", "row_count"), [(4, 10), (2, 10), (4, 3)])
def test_small_cells_of_the_design_are_not_stray(rng, small_cell_count, row_count):
    observers = [f"p{index}" for index in range(6)]
    trials = pd.concat(
        [
            make_trials(rng, [(name, "a") for name in observers], 100),
            make_trials(rng, [(name, "b") for name in observers[:small_cell_count]], row_count),
            make_trials(rng, [(name, "b") for name in observers[small_cell_count:]], 100),
        ]
    )
    row = gl.analysis.contrasts(trials, "condition").iloc[0]
    assert row[["design", "observers"]].tolist() == ["within", 6]
    assert row["p"] == pytest.approx(stats.ttest_rel(*get_accuracies(trials).T.to_numpy()).pvalue)


def test_a_rare_level_and_a_dropout_keep_the_paired_test(rng):
    observers = [f"p{index}" for index in range(8)]
    common = make_trials(rng, [(observer, "a") for observer in observers], 100)
    rare = make_trials(rng, [(observer, "b") for observer in observers[1:]], 5)
    trials = pd.concat([common, rare])
    row = gl.analysis.contrasts(trials, "condition").iloc[0]
    assert row[["design", "observers", "omitted"]].tolist() == ["within", 7, 1]
    expected = stats.ttest_rel(*get_accuracies(trials).dropna().T.to_numpy())
    assert row["p"] == pytest.approx(expected.pvalue)


def test_a_few_observers_with_both_levels_do_not_displace_the_others(rng):
    cells = [(f"p{index}", "ab"[index % 2]) for index in range(40)] + [("p0", "b"), ("p1", "a")]
    trials = make_trials(rng, cells)
    row = gl.analysis.contrasts(trials, "condition").iloc[0]
    assert row[["design", "observers", "omitted"]].tolist() == ["mixed", 40, 0]
    means = get_accuracies(trials).mean()
    assert row["difference"] == pytest.approx(means["a"] - means["b"])
    assert row["p"] < 1e-6


def test_each_column_of_a_mixed_design_gets_its_own_test(rng):
    trials = make_trials(rng, [(f"p{index}", level) for index in range(8) for level in "ab"])
    trials["site"] = np.where(trials["observer"] < "p4", "east", "west")
    table = gl.analysis.contrasts(trials, ["site", "condition"])
    assert table["design"].tolist() == ["between", "within"]


def test_threshold_contrast_keeps_observers_whose_fits_are_undefined(rng):
    centres = rng.uniform(1, 2, (6, 2)) * [1, 2]
    staircases = [
        pd.DataFrame({"level": centre * np.resize([0.8, 1.25], 20), "trial": range(20)}).assign(
            observer=f"p{observer}", condition="ab"[index], staircase="ab"[index], correct=True
        )
        for (observer, index), centre in np.ndenumerate(centres)
    ]
    trials = pd.concat(staircases)
    assert gl.analysis.thresholds(trials, "condition")["threshold"].isna().all()
    row = gl.analysis.contrasts(trials, "condition").set_index("measure").loc["threshold"]
    assert row[["estimator", "observers", "omitted"]].tolist() == ["reversals", 6, 0]
    assert row["p"] == pytest.approx(stats.ttest_rel(*centres.T).pvalue)


def test_a_column_with_one_level_gets_a_note(rng):
    analysis = gl.analyze(make_trials(rng, [("p1", "a"), ("p2", "a")]), by="condition")
    assert any(note.startswith("Contrasts are omitted for condition") for note in analysis.notes)
