"""`plan` and `true_threshold`, against studies that are run and analysed."""

import numpy as np
import pytest
from designs import write_experiment
from samples import write_gratings
from scipy import stats

import glancelab as gl
from glancelab.experiments.paradigms.shape_jnd import ShapeJnd
from glancelab.observers import observer_pools
from glancelab.observers.power import ObserverPool, estimate_power

pytestmark = pytest.mark.filterwarnings("ignore::glancelab.errors.GlancelabWarning")
CONDITIONS = [{"name": "intact"}, {"name": "inverted", "upside_down": True}]


@pytest.fixture(scope="module")
def images(tmp_path_factory):
    return write_gratings(tmp_path_factory.mktemp("images") / "gratings", 20)


def get_power(plan, people, length_index=1):
    return plan["power"].query(f"people == {people}")["power"].iloc[length_index]


def make_staircase_design(directory, images, varies, **settings):
    if varies == "shape":
        return write_experiment(
            directory, "shape-jnd", changes=["jitter"], views=["same", "rotated"], **settings
        )
    settings["staircase__varies"] = varies
    conditions = [{"name": "same"}, {"name": "rotated", "upside_down": True}]
    return write_experiment(directory, "masked-choice", images, conditions=conditions, **settings)


@pytest.mark.parametrize("slot_count", [1, 2, 4])
def test_power_matches_the_noncentral_t_distribution(slot_count):
    quantiles = stats.norm.ppf((np.arange(2000) + 0.5) / 2000)
    scores = np.full((2, slot_count, 2000), np.nan)
    scores[0, 0] = quantiles + 0.7
    is_within = slot_count == 1
    scores[1, -1] = 0 if is_within else quantiles
    group_size = 24 // slot_count
    degrees_of_freedom = (group_size - 1) * (1 if is_within else 2)
    noncentrality = 0.7 * np.sqrt(group_size / (1 if is_within else 2))
    expected = stats.nct.sf(
        stats.t.ppf(0.975, degrees_of_freedom), degrees_of_freedom, noncentrality
    )
    result = estimate_power(ObserverPool({}, scores), 24, np.random.default_rng(0))
    assert result["power"] == pytest.approx(expected, abs=0.035)


@pytest.mark.parametrize("varies", ["duration_ms", "contrast", "phase_coherence", "noise", "shape"])
@pytest.mark.slow
def test_long_staircases_converge_on_true_threshold(tmp_path, images, varies):
    path = make_staircase_design(
        tmp_path, images, varies, staircase__reversals=1000, staircase__max_trials=700
    )
    settings = {"people": 1, "costs.rotated": 1.5}
    # Keep the levels away from the staircase limits.
    settings["threshold"] = {"duration_ms": 120, "phase_coherence": 0.2}.get(varies)
    trials = gl.run(path, "simulated", settings=settings).query("phase == 'test' and trial > 100")
    staircases = trials.groupby("condition")
    expected = staircases["true_threshold"].first()
    observed = staircases["level"].agg(stats.gmean)
    assert observed.tolist() == pytest.approx(expected.tolist(), rel=0.15)
    assert expected["rotated"] / expected["same"] == pytest.approx(
        1 / 1.5 if varies == "noise" else 1.5
    )


def test_true_threshold_includes_costs_at_fixed_durations(tmp_path, images):
    path = write_experiment(tmp_path, "masked-choice", images, conditions=CONDITIONS)
    settings = {"people": 1, "person_spread": 0, "threshold": 50, "costs.inverted": 2}
    trials = gl.run(path, "simulated", settings=settings)
    thresholds = trials.groupby("condition")["true_threshold"].mean()
    assert thresholds.to_dict() == {"intact": 50, "inverted": 100}


@pytest.mark.slow
def test_a_staircase_design_is_planned_on_thresholds(tmp_path, images):
    plan = gl.plan(
        make_staircase_design(tmp_path, images, "noise"), settings={"costs.rotated": 1.5}
    )
    assert "t-test (paired) on threshold" in plan.methods
    assert plan["people needed"].set_index("reversals").loc[12, "people"] <= 12


@pytest.mark.slow
def test_planned_power_matches_analysed_studies(tmp_path, images):
    path = make_staircase_design(tmp_path, images, "duration_ms", staircase__max_trials=60)
    settings = {"costs.rotated": 1.4}
    trials = gl.run(path, "simulated", settings=settings | {"people": 360})
    study_numbers = (trials["observer"].str.split().str[-1].astype(int) - 1) // 6
    p_values = [
        gl.analysis.contrasts(study, "condition").query("measure == 'threshold'")["p"].item()
        for _, study in trials.groupby(study_numbers)
    ]
    expected = np.mean(np.array(p_values) < 0.05)
    assert get_power(gl.plan(path, settings=settings), 6) == pytest.approx(expected, abs=0.17)


@pytest.mark.slow
def test_people_at_other_between_observer_levels_count_towards_the_sample(tmp_path, images):
    design = {"durations_ms": (33, 37, 41, 50), "between_people": "duration", "images_a_class": 10}
    path = write_experiment(tmp_path, "masked-choice", images, **design)
    trials = gl.run(path, "simulated", settings={"people": 1600}).query("phase == 'test'")
    accuracy = trials.groupby(["duration_ms", "observer"])["correct"].mean().astype(float)
    groups = (accuracy[duration].to_numpy().reshape(100, 4) for duration in (33, 50))
    expected = np.mean(stats.ttest_ind(*groups, axis=1, equal_var=False).pvalue < 0.05)
    assert get_power(gl.plan(path), 16) == pytest.approx(expected, abs=0.13)


@pytest.mark.slow
def test_the_default_column_is_the_one_with_a_cost(tmp_path):
    path = write_experiment(tmp_path, "shape-jnd", views=["same", "rotated"])
    assert "where condition is rotated" in gl.plan(path, settings={"costs.rotated": 1.5}).methods


def test_a_cost_applies_to_degraded_peripheral_photographs(tmp_path, images):
    path = write_experiment(tmp_path, "dual-task", images, conditions=CONDITIONS)
    settings = {"people": 1, "person_spread": 0, "threshold": 50, "costs.inverted": 2}
    trials = gl.run(path, "simulated", settings=settings).query("task == 'peripheral'")
    is_inverted = trials["condition"].str.endswith("inverted")
    assert set(trials.loc[is_inverted, "true_threshold"]) == {100}


def test_a_misspelled_cost_is_refused(tmp_path, images):
    path = make_staircase_design(tmp_path, images, "contrast")
    with pytest.raises(gl.GlancelabError, match="rotated"):
        gl.plan(path, settings={"costs.rotatde": 1.5})
    with pytest.raises(gl.GlancelabError, match="rotated"):
        gl.run(path, "simulated", settings={"costs.rotatde": 1.5, "people": 1})


def test_one_staircase_has_no_levels_to_compare(tmp_path, images):
    with pytest.raises(gl.GlancelabError, match="no two levels"):
        gl.plan(
            write_experiment(tmp_path, "masked-choice", images, staircase__varies="duration_ms")
        )


@pytest.mark.slow
def test_levels_that_differ_only_in_their_images_have_no_effect(tmp_path):
    assert get_power(gl.plan(write_experiment(tmp_path, "category-learning")), 24) < 0.1


def test_a_paradigm_without_declared_staircases_is_planned_on_thresholds(tmp_path, monkeypatch):
    monkeypatch.setattr(ShapeJnd, "list_staircases", lambda self, slot: [])
    monkeypatch.setattr(observer_pools, "_TRIAL_BUDGET", 0)
    plan = gl.plan(write_experiment(tmp_path, "shape-jnd"), settings={"costs.affine": 3})
    assert "on threshold" in plan.methods
    assert plan["people needed"]["people"].item() <= 16
