from dataclasses import replace
from itertools import permutations, product

import numpy as np
import pandas as pd
import pytest
from designs import write_experiment
from samples import get_reference_path, write_gratings
from scipy import stats
from sklearn.metrics import cohen_kappa_score

import glancelab as gl
from glancelab.analysis import compare_dissimilarities, dissimilarities, rank_models
from glancelab.analysis.alignment import align_responses
from glancelab.analysis.consistency import compute_min_kappa_variance, iterate_kappas
from glancelab.analysis.similarity import compute_weighted_spearman
from glancelab.data.trial_table import make_trial_table


def make_trials(correct_by_observer, **columns):
    """Return a trial table. An observer whose name begins with "m" is a model."""
    tables = [
        pd.DataFrame({"correct": np.asarray(correct, bool), **columns}).assign(
            observer=name,
            observer_kind="model" if name.startswith("m") else "person",
            stimulus=[f"s{index}" for index in range(len(correct))],
        )
        for name, correct in correct_by_observer.items()
    ]
    return pd.concat(tables, ignore_index=True)


def test_kappa_is_cohens_and_ignores_row_order(rng):
    correct = {name: rng.random(80) < np.linspace(0.2, 1, 80) for name in "abm"}
    result = gl.analysis.error_consistency(make_trials(correct).sample(frac=1, random_state=0))
    expected = [[cohen_kappa_score(a, b) for b in correct.values()] for a in correct.values()]
    np.testing.assert_allclose(result, expected, atol=1e-6)


def test_a_pair_gets_its_kappa_bounds_and_overlap_counts():
    row = gl.analysis.consistency_pairs(
        make_trials({"a": np.arange(10) < 9, "b": np.arange(10) < 6})
    ).iloc[0]
    assert (row["kappa_min"], row["kappa"], row["kappa_max"]) == pytest.approx(
        (-0.1905, 0.2857, 0.2857), abs=5e-5
    )
    assert row[["both_correct", "only_first", "only_second", "both_wrong"]].tolist() == [6, 3, 0, 1]


def test_easy_and_hard_conditions_do_not_make_observers_alike(rng):
    accuracies = np.repeat([0.95, 0.2], 2000)
    correct = {name: rng.random(4000) < accuracies for name in "ab"}
    assert gl.analysis.error_consistency(make_trials(correct)).loc["a", "b"] > 0.5
    for columns in ({"condition": accuracies.astype(str)}, {"duration_ms": 100 * accuracies}):
        assert (
            abs(gl.analysis.error_consistency(make_trials(correct, **columns)).loc["a", "b"]) < 0.05
        )


def test_undefined_pairs_have_reasons_and_are_counted(tmp_path):
    trials = make_trials({"a": [1] * 6, "b": [1] * 6, "c": [1, 0] * 3, "m": [1, 0] * 3})
    trials.loc[trials["observer"] == "m", "stimulus"] += "x"
    result = gl.analysis.error_consistency(trials)
    assert np.isnan(result.loc["a", "b"])
    assert result.attrs["undefined"]["a", "b"] == "both were always right"
    result = gl.compare(trials, report=tmp_path / "a.html")
    people, model = result["error consistency"].to_dict("records")
    assert (people["pairs"], people["pairs_omitted"]) == (2, 1)
    assert "share no" in model["undefined"]
    assert "m shares 0 stimuli" in result.notes[0]


def test_the_ranking_names_the_indistinguishable_models(rng):
    item_accuracies = rng.beta(2, 1, 600)
    people = {f"p{index}": rng.random(600) < item_accuracies for index in range(8)}
    models = {
        "m1": item_accuracies > 0.6,
        "m2": (item_accuracies > 0.6) ^ (np.arange(600) < 2),
        "m3": rng.random(600) < 0.7,
    }
    result = rank_models(make_trials(people | models), draws=400).set_index("observer")
    assert result.index[[0, -1]].tolist() == ["people", "m3"]
    assert result["not_told_from"][["m1", "m3"]].tolist() == ["m2", ""]


def test_few_errors_and_none_shared_are_compatible_with_independence():
    indices = np.arange(40)
    correct = {"a": indices >= 4, "b": indices < 36, "m": indices // 4 != 5}
    table = rank_models(make_trials(correct))
    assert (table["kappa"] < 0).all() and (table["high"] > 0).all()


def test_the_minimum_variance_of_kappa_is_that_of_permutations_within_conditions():
    first, second = np.array([[1, 1, 0, 0, 1, 1, 0], [1, 0, 1, 0, 0, 1, 1]])
    trials = make_trials({"a": first, "b": second}, condition=list("xxxxyyy"))
    aligned = align_responses(make_trial_table(trials))
    pairs = np.array([[0, 1]])
    kappas = []
    for x_order, y_order in product(permutations(range(4)), permutations(range(4, 7))):
        correct = aligned.correct.copy()
        rows = np.argsort(aligned.items["stimulus"].to_numpy())
        correct[1, rows] = second[[*x_order, *y_order]]
        _, values = next(iterate_kappas(replace(aligned, correct=correct), pairs, np.ones((1, 7))))
        kappas.append(values.item())
    expected = np.var(kappas) * (1 - kappas[0] ** 2) ** 2
    assert compute_min_kappa_variance(aligned, pairs) == pytest.approx(expected)


@pytest.mark.slow
@pytest.mark.parametrize(("image_count", "people_count", "spread"), [(160, 10, 0), (400, 6, 0.6)])
def test_kappa_intervals_have_nominal_coverage(rng, image_count, people_count, spread):
    # With item accuracies from Beta(2, 1), κ = variance / (mean × (1 − mean)) = 1/4, times the
    # weight that each of the two observers gives to those accuracies.
    def simulate_trials():
        item_accuracies = rng.beta(2, 1, image_count)
        weights = rng.uniform(1 - spread, 1, people_count)
        probabilities = {
            f"p{index}": 2 / 3 + weight * (item_accuracies - 2 / 3)
            for index, weight in enumerate(weights)
        }
        probabilities["m"] = item_accuracies
        return make_trials({name: rng.random(image_count) < p for name, p in probabilities.items()})

    result = pd.concat([rank_models(simulate_trials(), draws=500) for _ in range(500)])
    expected = (1 - spread / 2) ** np.where(result["observer"] == "m", 1, 2) / 4
    is_covered = (result["low"] <= expected) & (result["high"] >= expected)
    coverage = is_covered.groupby(result["observer"]).mean()
    assert coverage.between(0.92, 0.99).all(), coverage.to_dict()


def test_equivalent_exposure_interpolates_in_log_time_within_the_tested_range():
    def make_observer(name, accuracy, **columns):
        return make_trials({name: np.arange(100) * 37 % 100 < 100 * accuracy}, **columns)

    people = [
        make_observer(name, accuracy, duration_ms=duration_ms)
        for name in "ab"
        for duration_ms, accuracy in ((20, 0.5), (80, 0.9))
    ]
    models = [make_observer(f"m{accuracy}", accuracy) for accuracy in (0.3, 0.7, 0.99)]
    result = gl.analysis.equivalent_exposure(pd.concat(people + models), draws=200)
    assert result["ms"][1] == pytest.approx(40)
    assert result["low"][1] < 40 < result["high"][1]
    assert "shortest" in result["undefined"][0]
    assert "longest" in result["undefined"][2]


def test_shape_bias_omits_and_counts_responses_without_a_conflicting_cue():
    trials = make_trials(
        {"a": [1, 1, 0, 0, 1]},
        truth="cat",
        texture=["dog"] * 4 + ["cat"],
        response=["cat", "cat", "dog", "car", "cat"],
    )
    row = gl.analysis.shape_bias(trials).iloc[0]
    assert row["shape_bias"] == 2 / 3
    assert row[["shape_or_texture", "neither", "no_conflict"]].tolist() == [3, 1, 1]


def test_weighted_spearman_is_spearman_of_the_resample(rng):
    values = rng.integers(6, size=(3, 30)).astype(float)
    weights = rng.integers(3, size=(1, 30))
    result = compute_weighted_spearman(values, np.argsort(values, axis=1), 1, weights.astype(float))
    expected = stats.spearmanr(np.repeat(values, weights[0], axis=1), axis=1).statistic[0, 1:]
    np.testing.assert_allclose(result[0, 0], expected)


def test_dissimilarities_align_by_name(rng):
    features = rng.normal(size=(12, 20))
    names = list("abcdefghijkl")
    people = {i: dissimilarities(features + rng.normal(0, 0.5, (12, 20)), names) for i in range(5)}
    models = {
        "same": dissimilarities(features, names),
        "other": dissimilarities(rng.normal(size=(12, 20)), names),
    }
    shuffled = {
        name: matrix.iloc[rng.permutation(12), rng.permutation(12)]
        for name, matrix in models.items()
    }
    result = compare_dissimilarities(models, people, draws=200)
    pd.testing.assert_frame_equal(compare_dissimilarities(shuffled, people, draws=200), result)
    assert result["p"][0] < 0.01 < result["p"][1]
    assert result["ceiling_low"][0] < result["ceiling_high"][0]
    incomplete = {"same": models["same"].iloc[1:, 1:]}
    notes = compare_dissimilarities(incomplete, people, draws=100).attrs["notes"]
    assert "not everyone has: a." in notes[0]


@pytest.mark.slow
def test_published_trials_give_the_published_statistics():
    edges = gl.compare(get_reference_path("geirhos") / "edges", draws=100)
    cues = gl.compare(get_reference_path("geirhos") / "cue-conflict", draws=100)

    edge_kappas = edges["error consistency"].set_index("observer")["kappa"]
    assert edge_kappas["people"] == pytest.approx(0.31844, abs=5e-6)
    assert edge_kappas["resnet50"] == pytest.approx(0.03626, abs=5e-6)
    accuracies = edges["accuracy"].set_index("group")["accuracy"]
    assert accuracies[["people", "resnet50"]].tolist() == pytest.approx([0.87125, 0.1375])

    cue_kappas = cues["error consistency"].set_index("observer")["kappa"]
    assert cue_kappas["people"] == pytest.approx(0.33105, abs=5e-6)
    assert cue_kappas["resnet50"] == pytest.approx(0.068, abs=5e-6)
    assert cue_kappas["cornet-s"] == pytest.approx(0.0665, abs=5e-5)
    biases = cues["shape bias"].set_index("group")["shape_bias"]
    groups = ["people", "resnet50", "alexnet", "resnet50-trained-on-SIN"]
    assert biases[groups].tolist() == pytest.approx([0.9587, 0.2139, 0.2394, 0.8137], abs=5e-5)


def test_discriminating_images_are_those_that_models_disagree_on(tmp_path):
    images = write_gratings(tmp_path / "images", 20)
    path = tmp_path / "a.toml"
    models = {"good": "spectrum", "poor": gl.make_model("spectrum", cue="sky")}
    summary = gl.new_experiment("masked-choice", path, images=images, discriminate=models)
    assert summary["disagreement"][0] == 1 > summary["disagreement"][1]
    assert summary["trials"] == 13
    correct = [gl.run(path, model).set_index("stimulus")["correct"] for model in models.values()]
    assert (correct[0] != correct[1][correct[0].index]).all()


def test_the_gallery_escapes_the_models_name(tmp_path, image_directory):
    path = write_experiment(tmp_path, "masked-choice", image_directory)
    gl.run(path, "simulated", tmp_path / "a.csv", settings={"threshold": 1})
    gl.run(path, "spectrum", tmp_path / "<b>.csv", settings={"cue": "sky"}, name="<b>")
    gl.compare([tmp_path / "a.csv", tmp_path / "<b>.csv"], report=tmp_path / "a.html")
    page = (tmp_path / "a.html").read_text()
    assert "&lt;b&gt; said" in page
    assert "<b>" not in page
    assert "observers are simulated" in page
