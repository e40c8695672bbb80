import json

import numpy as np
import pandas as pd
import pytest
from designs import write_experiment
from samples import write_gratings
from scipy import optimize, special, stats

import glancelab as gl
from glancelab.analysis import fit_psychometric
from glancelab.analysis.confusions import apply_luce_rule
from glancelab.analysis.dual_task import normalize_accuracy
from glancelab.analysis.psychometric import PsychometricFit, fit_curves, prepare_curve
from glancelab.analysis.signal_detection import compute_sensitivity
from glancelab.analysis.threshold_tables import estimate_reversal_threshold
from glancelab.stats.inference import apply_holm_correction, run_f_test, run_t_test

pytestmark = pytest.mark.filterwarnings("ignore::glancelab.errors.GlancelabWarning")
LEVELS = np.linspace(1, 9, 9)


@pytest.fixture(scope="module")
def images(tmp_path_factory):
    return write_gratings(tmp_path_factory.mktemp("images") / "gratings", 62)


def test_one_observers_accuracy_has_wilsons_interval():
    row = gl.analysis.accuracy(pd.DataFrame({"correct": np.arange(96) < 77})).iloc[0]
    assert row[["trials", "n_correct"]].tolist() == [96, 77]
    assert (row["low"], row["high"]) == pytest.approx((0.7114, 0.8695), abs=5e-5)


def test_d_prime_and_criterion_match_their_closed_forms():
    result = compute_sensitivity(80, 100, 30, 100, "edges")
    assert (result["d_prime"], result["criterion"]) == pytest.approx((1.3660, -0.1586), abs=5e-5)


@pytest.mark.parametrize(("rule", "expected"), [("log-linear", 3.9615), ("edges", 3.9199)])
def test_each_rule_corrects_perfect_rates(rule, expected):
    assert compute_sensitivity(20, 20, 0, 20, rule)["d_prime"] == pytest.approx(expected, abs=5e-5)


def test_luces_rule_recovers_many_way_probabilities():
    correct_counts = np.tile([0, 2e9 / 3, 6e9 / 7], (3, 1))
    probabilities = apply_luce_rule(correct_counts, np.full((3, 3), 1e9))
    assert probabilities[0] == pytest.approx([0.6, 0.3, 0.1])


def test_dual_task_accuracy_is_normalised_by_equation_2_1():
    assert normalize_accuracy(0.781, 0.672) == pytest.approx(0.806, abs=5e-4)


def test_holms_correction_skips_missing_p_values():
    assert apply_holm_correction([0.01, np.nan, 0.04, 0.03])[[0, 2, 3]] == pytest.approx(
        [0.03, 0.06, 0.06]
    )


def test_t_and_f_tests_agree_with_scipy(rng):
    first = rng.normal(0, 1, 5)
    second = rng.normal(1, 2, 5)
    welch = stats.ttest_ind(first, second, equal_var=False)
    assert run_t_test(first, second)["p"] == pytest.approx(welch.pvalue)
    interval = stats.ttest_1samp(first, 0).confidence_interval()
    assert run_t_test(first)["low"] == pytest.approx(interval.low)
    anova = run_f_test(first, second)
    assert (anova["F"], anova["p"]) == pytest.approx(tuple(stats.f_oneway(first, second)))


def test_roc_and_d_prime_match_those_of_unit_normals(rng):
    truth = rng.random(40_000) < 0.5
    evidence = rng.normal(truth - 0.5)
    trials = pd.DataFrame({"truth": truth, "response": evidence > 0}).replace(
        {True: "yes", False: "no"}
    )
    trials = trials.assign(correct=truth == (evidence > 0), confidence=abs(evidence))
    result = gl.analysis.rating_roc(trials).iloc[0]
    assert (result["area"], result["equal_error"]) == pytest.approx((0.7602, 0.3085), abs=0.006)
    assert gl.analysis.detection(trials)["d_prime"][0] == pytest.approx(1, abs=0.04)


@pytest.mark.parametrize("sigmoid", ["normal", "logistic", "weibull"])
@pytest.mark.parametrize("sign", [1, -1])
def test_exact_curves_are_recovered(sigmoid, sign):
    expected = PsychometricFit(
        4.5, width=sign * 2.0, lapse=0.03, guess=0.25, sigmoid=sigmoid, log=sigmoid == "weibull"
    )
    fit = fit_psychometric(LEVELS, 1e4 * expected(LEVELS), 1e4, guess=0.25, sigmoid=sigmoid)
    assert (fit.threshold, fit.width, fit.lapse) == pytest.approx((4.5, 2 * sign, 0.03), abs=0.01)
    low, high = (fit.find_level(0.25 + 0.72 * fraction) for fraction in (0.05, 0.95))
    assert (np.log(high / low) if fit.log else high - low) == pytest.approx(fit.width, rel=0.01)


def test_uninformative_data_give_a_reason_or_a_warning():
    for correct_count, reason in (
        (20, "every answer was right"),
        (10, "at chance"),
        (15, "does not clearly change"),
    ):
        fit = fit_psychometric(LEVELS, np.full(9, correct_count), 20)
        assert np.isnan(fit.threshold)
        assert reason in fit.undefined
    assert "three levels" in fit_psychometric([1], [1]).undefined
    beyond = fit_psychometric(LEVELS, 200 + 200 * special.ndtr((LEVELS - 10) / 2), 400)
    assert "beyond the levels" in beyond.warnings[0]


def fit_together(curves):
    """Fit (levels, correct, trials) triples in one batch, with the default settings."""
    settings = {"guess": 0.5, "sigmoid": "normal", "log": False, "level_range": None}
    return fit_curves([prepare_curve(*curve, **settings, max_lapse=0.1) for curve in curves])


def simulate_counts(rng, levels, trial_count):
    return rng.binomial(trial_count, 0.5 + 0.48 * special.ndtr(3.2897 * (levels - 5) / 5))


def test_a_fit_does_not_depend_on_the_other_curves(rng):
    curves = [
        (levels, simulate_counts(rng, levels, 30), 30) for levels in [LEVELS, LEVELS[::2]] * 3
    ]
    curves.insert(2, (LEVELS, np.full(9, 15), 30))
    fits = fit_together(curves)
    assert list(map(repr, fits)) == [repr(fit_psychometric(*curve)) for curve in curves]


@pytest.mark.parametrize("trial_count", [30, 20_000])
def test_a_fit_and_its_interval_agree_with_a_general_optimiser(rng, trial_count):
    counts = simulate_counts(rng, LEVELS, trial_count)
    fit = fit_psychometric(LEVELS, counts, trial_count)

    def compute_cost(threshold, width, lapse):
        accuracies = 0.5 + (0.5 - lapse) * special.ndtr(3.289707 * (LEVELS - threshold) / width)
        return -stats.binom.logpmf(counts, trial_count, accuracies).sum()

    def minimize_cost(threshold_bounds):
        bounds = [threshold_bounds, (0.1, 50), (1e-9, 0.1)]
        start = [np.mean(threshold_bounds), 5, 0.02]
        return optimize.minimize(
            lambda values: compute_cost(*values), start, method="Nelder-Mead", bounds=bounds
        ).fun

    min_cost = compute_cost(fit.threshold, fit.width, fit.lapse)
    assert min_cost == pytest.approx(minimize_cost((1, 9)), abs=1e-3)
    for limit in fit.interval:
        increase = minimize_cost((limit, limit)) - min_cost
        assert 2 * increase == pytest.approx(stats.chi2.ppf(0.95, 1), abs=0.03)


def test_threshold_intervals_have_nominal_coverage(rng):
    fits = fit_together([(LEVELS, simulate_counts(rng, LEVELS, 40), 40) for _ in range(500)])
    coverage = np.mean([fit.interval[0] <= 5 <= fit.interval[1] for fit in fits])
    assert 0.92 <= coverage <= 0.99


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([[1, 2]], [[1, 1]]), r"levels must be one-dimensional; got shape \(1, 2\)"),
        (([1, 2], [1]), r"correct must have the shape of levels, \(2,\); got \(1,\)"),
        (([1, np.inf], [1, 1]), "levels must be finite; got inf"),
        (([1, 2], [1, 5], 4), "got 5 of 4"),
    ],
)
def test_an_invalid_fit_argument_is_named_with_its_value(arguments, message):
    with pytest.raises(gl.GlancelabError, match=message):
        fit_psychometric(*arguments)


def test_a_staircase_threshold_is_the_geometric_mean_of_late_reversals():
    levels = np.array([9, 8, 9, 9, 4, 2, 2, 8, 2, 8, 4.0])
    assert estimate_reversal_threshold(levels)["threshold"] == pytest.approx(4)
    assert estimate_reversal_threshold(np.ones(20))["undefined"] == "fewer than four reversals"


@pytest.mark.slow
def test_simulated_thresholds_and_their_difference_are_recovered(tmp_path, images):
    conditions = [{"name": "intact"}, {"name": "noisy", "noise": 0.1}]
    path = write_experiment(
        tmp_path,
        "masked-choice",
        images,
        conditions=conditions,
        staircase={"reversals": 30, "max_trials": 200},
        choices=3,
    )
    trials = gl.run(path, "simulated", settings={"costs.noisy": 2, "people": 6, "person_spread": 0})
    result = gl.analyze(trials, by="Condition", output=tmp_path / "out", figures="pdf")
    assert result["pooled thresholds"]["threshold"].tolist() == pytest.approx([40, 80], rel=0.12)
    row = result["contrasts"].set_index("measure").loc["threshold"]
    # The staircases converge on 79.4% correct, which lies above the fitted threshold.
    intact, noisy = (fit.find_level(0.794) for fit in result["pooled thresholds"]["fit"])
    assert row["low"] < intact - noisy < row["high"]
    assert row["p"] < 0.01
    assert row[["design", "estimator"]].tolist() == ["within", "reversals"]
    assert result["staircases"]["threshold"].between(30, 160).all()
    assert (tmp_path / "out" / "staircases.pdf").read_bytes().startswith(b"%PDF")
    assert pd.read_csv(tmp_path / "out" / "for-R.csv")["n_trials"].sum() == len(trials) - 6 * 4


def test_a_dual_task_cost_lowers_only_the_peripheral_task(tmp_path):
    path = write_experiment(
        tmp_path, "dual-task", trials_a_block=48, test_blocks=5, training_blocks=0
    )
    trials = gl.run(path, "simulated", settings={"costs.dual": 20, "people": 2})
    table = gl.analyze(trials, report=tmp_path / "a.html")["dual task"].groupby("task")
    assert table["normalised"].mean().tolist() == pytest.approx([1, 0.5], abs=0.1)
    assert table["p_drop"].max()["peripheral"] < 0.001


def test_gist_scores_match_the_thesis_example():
    accurate = ["shape", "", "", "shape", "shape", ""]
    scores = pd.DataFrame({"duration_ms": [27] * 3 + [500] * 3, "accurate": accurate})
    scores = scores.assign(
        task="score", scorer="a", source_image="1", matched=True, described="shape;event"
    )
    table = gl.analysis.attribute_curves(scores).set_index(["attribute", "duration_ms"])
    assert table["score"]["shape"].tolist() == [0.5, 1]
    assert set(table["undefined"]["event"]) == {"never rightly described"}
    assert gl.analysis.attribute_curves(scores, "zero")["score"].min() == 0


@pytest.mark.parametrize(
    "paradigm", ["masked-choice", "gist", "category-learning", "abx", "dual-task"]
)
@pytest.mark.parametrize("size", ["whole", "one trial", "perfect"])
def test_every_missing_value_has_a_reason(tmp_path, images, paradigm, size):
    trials = gl.run(
        write_experiment(tmp_path, paradigm, images), "simulated", settings={"people": 4}
    )
    if size == "one trial":
        trials = trials[trials["phase"] == "test"][:1]
    elif size == "perfect":
        trials = trials.assign(correct=trials["correct"] | True, response=trials["truth"])
    report = tmp_path / "a.html" if size != "perfect" else None
    serialized = json.dumps(gl.analyze(trials, report=report).to_dict(), allow_nan=False)
    for name, rows in json.loads(serialized)["tables"].items():
        if name.startswith(("confusion", "for R")):
            continue
        for row in rows:
            missing = {key for key, value in row.items() if value is None}
            if missing - {"duration_ms", "condition"}:
                assert row.get("undefined") or row.get("warnings"), (name, row)


def test_each_kind_of_excluded_row_gets_a_note():
    trials = pd.DataFrame(
        {"observer": list("aaaab"), "correct": [True, False, False, False, False]}
    )
    trials = trials.assign(
        voided=[0, 1, 0, 0, 0], phase=["test", "test", "practice", "catch", "test"]
    )
    result = gl.analyze(trials.assign(excluded=["", "", "", "", "low accuracy"]))
    assert result["accuracy"]["trials"].tolist() == [1]
    assert len(result.notes) == 4


@pytest.mark.slow
def test_planning_agrees_with_running_the_studies(tmp_path, images):
    path = write_experiment(
        tmp_path, "masked-choice", images, durations_ms=(33, 50), images_a_class=10
    )
    grid = gl.plan(path, report=tmp_path / "a.html")["power"].set_index(["trials", "people"])[
        "power"
    ]
    trials = gl.run(path, "simulated", settings={"people": 800}).query("phase == 'test'")
    accuracies = (
        trials.groupby(["observer", "duration_ms"])["correct"].mean().astype(float).unstack()
    )
    p = stats.ttest_1samp(
        (accuracies[50] - accuracies[33]).to_numpy().reshape(100, 8), 0, axis=1
    ).pvalue
    assert grid[30, 8] == pytest.approx(np.mean(p < 0.05), abs=0.15)
    assert grid[15, 4] < grid[30, 8] < grid[120, 32]
