"""Same-different d′, search slopes and judgements, against closed forms and SciPy."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import glancelab as gl
from glancelab.analysis.same_different import convert_d_prime
from glancelab.analysis.similarity import compare_ratings
from glancelab.errors import GlancelabError

IMAGES = [f"set/{letter}.png" for letter in "abcdefgh"]
SCALE = "1|2|3|4|5"


def simulate_same_different(model, d_prime, count, rng):
    """Return the trials of an observer who applies the decision rule to Gaussian samples."""
    classes = rng.integers(2, size=(count, 2))
    samples = d_prime * (classes - 0.5) + rng.standard_normal((count, 2))
    if model == "independent":
        says_different = samples.prod(axis=1) < 0
    else:
        says_different = np.abs(samples[:, 0] - samples[:, 1]) > 2
    truth = np.where(classes[:, 0] != classes[:, 1], "different", "same")
    response = np.where(says_different, "different", "same")
    trials = pd.DataFrame({"truth": truth, "response": response, "correct": truth == response})
    if model == "independent":
        trials["category"] = [f"{first}|{second}" for first, second in classes]
    return trials


@pytest.mark.parametrize("model", ["differencing", "independent"])
def test_same_different_d_prime_is_recovered_under_the_model_of_the_design(model, rng):
    result = gl.analysis.detection(simulate_same_different(model, 2, 20_000, rng)).iloc[0]
    assert result["decision_model"] == model
    assert result["d_prime"] == pytest.approx(2, abs=0.06)


@pytest.mark.parametrize("d_prime", [0.3, 1, 4])
@pytest.mark.parametrize("bound", [0.5, 2.5])
def test_the_differencing_model_inverts_the_folded_normal(d_prime, bound):
    hit_rate, false_alarm_rate = (
        stats.foldnorm.sf(bound, mean / 2**0.5, scale=2**0.5) for mean in (d_prime, 0)
    )
    z = stats.norm.ppf([hit_rate, false_alarm_rate])
    assert convert_d_prime(z[0] - z[1], -z.sum() / 2, "differencing") == pytest.approx(d_prime)
    assert convert_d_prime(z[1] - z[0], -z.sum() / 2, "differencing") == pytest.approx(-d_prime)


@pytest.mark.parametrize("model", ["differencing", "independent"])
def test_same_different_intervals_cover_the_true_d_prime(model, rng):
    trials = simulate_same_different(model, 2.5, 100 * 160, rng)
    table = gl.analysis.detection(trials.assign(observer=np.arange(len(trials)) // 160))
    assert ((table["low"] < 2.5) & (table["high"] > 2.5)).mean() >= 0.9


def test_the_yes_no_formula_can_be_requested_and_applies_to_the_central_letter_task(rng):
    trials = simulate_same_different("differencing", 2, 200, rng)
    requested = gl.analyze(trials, settings={"same_different": "yes-no"})["sensitivity"]
    central = gl.analysis.detection(trials.assign(task="central"))
    assert "decision_model" not in requested
    assert requested["d_prime"][0] == central["d_prime"][0]
    assert requested["d_prime"][0] < gl.analysis.detection(trials)["d_prime"][0]


def make_search_trials(observer_count, rng):
    index = pd.MultiIndex.from_product(
        [range(observer_count), ["absent", "present"], [4, 8, 16], range(10)],
        names=["observer", "truth", "set_size", "trial"],
    )
    trials = index.to_frame(index=False)
    is_correct = rng.random(len(trials)) > 0.1
    rt = 0.5 + 0.03 * trials["set_size"] + rng.normal(0, 0.1, len(trials))
    return trials.assign(correct=is_correct, rt=rt.where(is_correct, 9.0))


def test_search_slopes_are_the_mean_regression_of_correct_times(rng):
    trials = make_search_trials(5, rng)
    result = gl.analysis.search_slopes(trials).set_index("truth").loc["present"]
    slopes = [
        stats.linregress(rows["set_size"], 1000 * rows["rt"]).slope
        for _, rows in trials.query("correct and truth == 'present'").groupby("observer")
    ]
    expected = [np.mean(slopes), *stats.ttest_1samp(slopes, 0).confidence_interval()]
    assert result[["ms_per_item", "low", "high"]].tolist() == pytest.approx(expected)


def test_one_observers_slope_has_the_sandwich_interval(rng):
    trials = make_search_trials(1, rng).query("correct and truth == 'absent'")
    predictors = np.column_stack([np.ones(len(trials)), trials["set_size"]])
    times = 1000 * trials["rt"].to_numpy()
    inverse = np.linalg.pinv(predictors)
    residuals = (times - predictors @ inverse @ times) / (1 - np.diag(predictors @ inverse))
    variance = (inverse @ np.diag(residuals**2) @ inverse.T)[1, 1]
    expected = stats.t.interval(0.95, len(times) - 2, (inverse @ times)[1], variance**0.5)
    result = gl.analysis.search_slopes(trials).iloc[0]
    assert (result["low"], result["high"]) == pytest.approx(expected)


def test_a_slope_without_two_set_sizes_is_undefined(rng):
    table = gl.analysis.search_slopes(make_search_trials(2, rng).query("set_size == 4"))
    assert table["ms_per_item"].isna().all()
    assert table["undefined"].str.contains("two set sizes").all()


def make_judgements(task, stimuli, responses, observer="p1", kind="person"):
    choices = "first|second|third" if task == "odd-one-out" else SCALE
    sources = ["|".join(stimulus) for stimulus in stimuli]
    columns = {"source_image": sources, "stimulus": sources, "response": list(map(str, responses))}
    return pd.DataFrame(columns).assign(
        task=task, choices=choices, observer=observer, observer_kind=kind
    )


def test_a_pair_is_dissimilar_in_the_triplets_in_which_a_member_is_chosen():
    a, b, c, d = IMAGES[:4]
    trials = make_judgements("odd-one-out", [(a, b, c), (d, b, a)], ["third", "second"])
    matrix = gl.analysis.judged_dissimilarities(trials)
    assert matrix.loc[a].tolist() == [0, 0.5, 1, 0]
    assert np.isnan(matrix.loc[c, d])
    np.testing.assert_array_equal(matrix, matrix.T)


def test_similarity_ratings_are_reversed_and_both_orders_are_one_pair():
    a, b, c = IMAGES[:3]
    trials = make_judgements("similarity", [(a, b), (b, a), (a, c)], [5, 4, 1])
    assert gl.analysis.judged_dissimilarities(trials).loc[a].tolist() == [0, 0.125, 1]


def test_a_matrix_needs_a_task_with_pairs():
    with pytest.raises(GlancelabError, match="got neither"):
        gl.analysis.judged_dissimilarities(make_judgements("rating", [IMAGES[:1]], [1]))


@pytest.fixture
def pair_ratings(rng):
    """Return the ratings of a model and four people, of shape (5, 28), and their trials."""
    pairs = list(combinations(IMAGES, 2))
    ratings = (rng.integers(1, 6, 28) + rng.integers(-1, 2, (5, 28))).clip(1, 5)
    tables = [
        make_judgements("similarity", pairs, row, f"o{index}", "person" if index else "model")
        for index, row in enumerate(ratings)
    ]
    return ratings, pd.concat(tables)


def test_ceilings_and_model_correlations_equal_scipys(pair_ratings):
    (model, *people), trials = pair_ratings
    ranks = stats.zscore(stats.rankdata(people, axis=1), axis=1).round(12)
    expected = [
        np.mean([stats.spearmanr(row, np.round(get_reference(row), 9)).statistic for row in ranks])
        for get_reference in (
            lambda _: model,
            lambda row: ranks.sum(0) - row,
            lambda _: ranks.sum(0),
        )
    ]
    result = gl.compare(trials, draws=100)["judgement similarity"].iloc[0]
    assert result[["rho", "ceiling_low", "ceiling_high"]].tolist() == pytest.approx(expected)
    ceilings = gl.analyze(trials)["noise ceiling"].iloc[0]
    assert ceilings[["ceiling_low", "ceiling_high"]].tolist() == pytest.approx(expected[1:])


def test_a_participant_who_left_early_removes_no_pairs(pair_ratings):
    _, trials = pair_ratings
    dropout = make_judgements("similarity", [IMAGES[:2]], [3], "dropout")
    result = gl.compare(pd.concat([trials, dropout]), draws=100)
    expected = gl.compare(trials, draws=100)["judgement similarity"]
    assert result["judgement similarity"].equals(expected)
    assert any("omit dropout" in note for note in result.notes)


def test_ratings_of_single_images_are_correlated_as_in_scipy(rng):
    ratings = pd.DataFrame(rng.integers(1, 8, (20, 1)) + rng.integers(0, 3, (20, 4)))
    result = compare_ratings(ratings[[0]], ratings[[1, 2, 3]], draws=200, seed=0).iloc[0]
    assert result["rho"] == pytest.approx(stats.spearmanr(ratings).statistic[0, 1:].mean())
    assert result["low"] < result["rho"] < result["high"]
    assert result["p"] == 1 / 201


def test_choice_agreement_counts_equal_choices(rng):
    triplets = list(combinations(IMAGES, 3))
    choices = rng.choice(["first", "second", "third"], (4, len(triplets)))
    trials = pd.concat(
        make_judgements("odd-one-out", triplets, row, f"o{index}", "person" if index else "model")
        for index, row in enumerate(choices)
    )
    table = gl.compare(trials, draws=200)["choice agreement"]
    between_people = np.mean([first == second for first, second in combinations(choices[1:], 2)])
    expected = [between_people, np.mean(choices[1:] == choices[0])]
    assert table["agreement"].tolist() == pytest.approx(expected)
    assert ((table["low"] < 1 / 3) & (table["high"] > 1 / 3)).all()


def test_displays_that_end_in_one_image_stay_different_stimuli():
    a, b, c = (f"set/class/{letter}.png" for letter in "abc")
    tables = [
        make_judgements("similarity", [(a, c)], [1]),
        make_judgements("similarity", [(b, c)], [5], "network", "model"),
        make_judgements("rating", [(c,)], [3], "p2"),
    ]
    assert set(gl.read_trials(tables)["source_image"]) == {f"{a}|{c}", f"{b}|{c}", c}
