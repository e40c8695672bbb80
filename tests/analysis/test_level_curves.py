"""Psychometric curves and contrasts of factorial designs."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from designs import write_experiment
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import write_gratings
from scipy import special

import glancelab as gl
from glancelab.analysis import contrasts, fit_psychometric, staircase_thresholds, thresholds
from glancelab.analysis.design import find_condition_columns
from glancelab.experiments.staircase_rules import LevelStaircaseRule
from glancelab.experiments.staircases import make_staircase

# The variable, its levels in no order, the threshold, and the sign of the slope.
CURVES = {
    "blurred": ("low_pass", [32, 4, 16, 2, 8, 64], 10, 1),
    "noisy, low_pass=16": ("noise", [0.8, 0.1, 0.2, 0.4, 0.05], 0.3, -1),
    "noisy, low_pass=8": ("noise", [0.8, 0.1, 0.2, 0.4, 0.05], 0.2, -1),
}


def make_exact_trials(observer, kind="person", ceiling=0.98, image_count=100):
    """Return trials whose accuracies lie on the curves, to the nearest image."""
    rows = []
    for condition, (varies, levels, threshold, sign) in CURVES.items():
        for level, image in product(levels, range(image_count)):
            accuracy = 0.5 + (ceiling - 0.5) * special.ndtr(sign * np.log(level / threshold) / 0.5)
            stimulus = f"{image}.png {condition} {level}"
            is_correct = image + 0.5 < accuracy * image_count
            rows.append((condition, varies, level, f"{image}.png", stimulus, is_correct))
    columns = ["condition", "varies", "level", "source_image", "stimulus", "correct"]
    return pd.DataFrame(rows, columns=columns).assign(
        observer=observer, observer_kind=kind, choices="a|b"
    )


def test_compare_fits_people_and_models_in_one_panel_per_condition():
    tables = [make_exact_trials("p1"), make_exact_trials("net", "model", ceiling=0.8)]
    comparison = gl.compare(tables, draws=100)
    table = comparison["pooled thresholds"]
    ordered_conditions = ["blurred", "noisy, low_pass=8", "noisy, low_pass=16"]
    assert table["condition"].tolist() == ordered_conditions * 2
    assert table["threshold"].tolist() == pytest.approx([10, 0.2, 0.3] * 2, rel=0.06)
    assert table["lapse"].tolist() == pytest.approx([0.2] * 3 + [0.02] * 3, abs=0.015)
    panels = comparison.figures["pooled thresholds"].axes
    assert [axes.get_title() for axes in panels] == ordered_conditions
    assert [len(axes.collections) for axes in panels] == [2, 2, 2]
    assert panels[0].get_xlabel() == "Low-pass cutoff (cycles per image)"
    blurred_panel = comparison.figures["accuracy by condition"].axes[0]
    assert blurred_panel.lines[0].get_xdata().tolist() == [2, 4, 8, 16, 32, 64]


@pytest.mark.slow
def test_error_consistency_is_not_inflated_by_the_levels(rng):
    trials = pd.concat(
        [make_exact_trials(*names, image_count=200) for names in (("p1",), ("net", "model"))],
        ignore_index=True,
    )
    cells = trials.groupby(["observer", "condition", "level"])["correct"]
    trials["correct"] = cells.transform(rng.permutation)
    kappas = gl.compare(trials, draws=100)["error consistency"].set_index("observer")["kappa"]
    assert kappas["net"] == pytest.approx(0, abs=0.05)


def test_degradations_are_never_pooled_or_contrasted():
    trials = make_exact_trials("p1", image_count=40)
    assert thresholds(trials)["varies"].tolist() == ["low_pass", "noise"]
    threshold_rows = contrasts(trials, "condition").query("measure == 'threshold'")
    assert threshold_rows[["first", "second"]].to_numpy().tolist() == [list(CURVES)[1:]]
    assert contrasts(trials, "level").groupby("varies").size().tolist() == [15, 10]


def test_crossed_durations_have_separate_curves_and_intact_images_a_duration_curve():
    trials = make_exact_trials("p1", image_count=60).query("condition == 'blurred'")
    intact = trials.assign(condition="intact", duration_ms=trials["level"] * 10.0)
    tables = [
        trials.assign(duration_ms=50),
        trials.assign(duration_ms=100, level=trials["level"] / 2),
        intact.drop(columns=["varies", "level"]),
    ]
    table = gl.analyze(pd.concat(tables, ignore_index=True))["thresholds"]
    assert table["varies"].tolist() == ["low_pass", "low_pass", "duration_ms"]
    assert table["threshold"].tolist() == pytest.approx([10, 5, 100], rel=0.06)


def test_the_analysis_recomputes_the_estimate_of_quest_plus(tmp_path, image_directory):
    rule = {"varies": "noise", "method": "quest+", "max_trials": 20, "max_level": 2}
    path = write_experiment(tmp_path, "masked-choice", image_directory, staircase=rule, choices=3)
    trials = gl.run(path, "simulated", settings={"people": 1})
    staircase = make_staircase(LevelStaircaseRule(**rule), 3)
    for is_correct in trials.query("phase == 'test'")["correct"]:
        staircase.update(is_correct)
    [threshold] = staircase_thresholds(trials)["threshold"]
    assert threshold == pytest.approx(staircase.estimate_threshold())


@pytest.mark.parametrize("staircase", ["noisy", None], ids=["person", "static model"])
def test_fixed_levels_stay_separate_beside_a_staircase(rng, staircase):
    fixed = make_exact_trials("p1", image_count=10).query("condition == 'blurred'")
    adaptive = fixed.assign(
        condition="noisy", staircase=staircase, varies="noise", level=rng.random(len(fixed))
    )
    adaptive["stimulus"] += " noisy"
    analysis = gl.analyze(pd.concat([fixed, adaptive], ignore_index=True))
    table = analysis["accuracy by condition"]
    assert table["level"].fillna(0).tolist() == [2, 4, 8, 16, 32, 64, 0]
    expected = [*fixed.groupby("level")["correct"].mean(), adaptive["correct"].mean()]
    assert table["accuracy"].tolist() == pytest.approx(expected)
    assert len(analysis["for R"]) == 7


def test_over_30_factorial_cells_are_not_pooled():
    cells = pd.DataFrame(
        [(f"noisy, contrast={index}", index + step) for index in range(31) for step in (0, 0.5)],
        columns=["condition", "level"],
    )
    assert find_condition_columns(cells.assign(varies="noise")) == ["condition", "varies", "level"]


NOISE_LEVELS = [0.05, 0.2, 0.8]
NOISY = {"conditions": [{"name": "noisy", "noise": NOISE_LEVELS}]}


@pytest.mark.slow
def test_the_dual_task_has_a_curve_for_each_kind_of_attention(tmp_path):
    images = write_gratings(tmp_path / "gratings", 30)
    path = write_experiment(tmp_path, "dual-task", images, trials_a_block=8, **NOISY)
    analysis = gl.analyze(gl.run(path, "simulated", settings={"people": 2}))
    curves = analysis["pooled thresholds"]
    assert curves["attention"].tolist() == ["dual", "single"]
    assert [fit.data[:, 0].tolist() for fit in curves["fit"]] == [NOISE_LEVELS] * 2
    assert sorted(analysis["dual task"]["level"].dropna().unique()) == NOISE_LEVELS


@pytest.mark.slow
def test_gist_counts_each_description_once_at_its_level(tmp_path, image_directory):
    path = write_experiment(tmp_path, "gist", image_directory, count=6, **NOISY)
    trials = gl.run(path, "simulated", settings={"people": 2})
    table = gl.analyze(trials)["attributes by level"].query("task == 'shape'")
    assert table["level"].tolist() == NOISE_LEVELS
    assert table["trials"].tolist() == [4, 4, 4]


@settings(max_examples=15)
@given(st.lists(st.integers(5, 20), min_size=4, max_size=4), st.booleans())
def test_an_interval_is_not_negative_unless_a_level_is(correct_counts, is_falling):
    fit = fit_psychometric([0, 0.1, 0.2, 0.4], sorted(correct_counts, reverse=is_falling), 20)
    assert fit.undefined or 0 <= fit.interval[0] <= fit.threshold <= fit.interval[1]


def test_the_range_of_possible_levels_bounds_the_interval():
    data = [0.02, 0.1, 0.2, 0.4], [15, 18, 19, 20], 20
    assert fit_psychometric(*data).interval[0] == 0
    assert fit_psychometric(*data, level_range=(-np.inf, np.inf)).interval[0] < 0
    rising_late = [0.3, 0.5, 0.7, 0.9], [20, 20, 22, 31], 40
    assert fit_psychometric(*rising_late).interval[1] > 1
    assert fit_psychometric(*rising_late, level_range=(0, 1)).interval[1] == 1
