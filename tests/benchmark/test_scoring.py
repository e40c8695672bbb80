from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from benchmark_samples import MarginObserver, get_row, write_experiment
from scipy import stats
from scipy.spatial.distance import pdist, squareform
from sklearn.linear_model import Ridge
from sklearn.metrics import cohen_kappa_score

import glancelab as gl
from glancelab.benchmark.correlations import compute_split_half_ceiling
from glancelab.benchmark.datasets.custom import make_custom_data_set
from glancelab.benchmark.layer_selection import combine_best_layers
from glancelab.benchmark.protocol import DataSet, HumanData
from glancelab.benchmark.readouts import READOUTS, cross_fit_readout, score_with_ridge
from glancelab.benchmark.responses import Responses, make_similarity_responses
from glancelab.benchmark.task import prepare_tasks
from glancelab.data.trial_table import TrainingRegime

STIMULUS_COUNT = 40


@pytest.fixture(scope="module")
def data_set(tmp_path_factory):
    directory = tmp_path_factory.mktemp("stimuli")
    trials = write_experiment(directory, STIMULUS_COUNT // 2, people_count=6)
    return make_custom_data_set("test", gl.read_trials(trials), directory)


def prepare_task(data_set, data=None):
    return prepare_tasks([(data_set, data or data_set.load())], seed=0)[0]


def score_margins(data_set, **margins_by_model):
    observers = {name: MarginObserver(layers) for name, layers in margins_by_model.items()}
    return gl.benchmark(observers, data_set, draws=200)


def test_metrics_equal_their_definitions(data_set, rng):
    margins = rng.normal(0.3, 1, STIMULUS_COUNT)
    result = score_margins(data_set, model={"only": margins})
    scores = result.table.set_index("metric")["score"]
    trials = data_set.load().trials
    correct = trials.pivot(index="stimulus", columns="observer", values="correct")
    kappas = [cohen_kappa_score(correct[person] == 1, margins > 0) for person in correct]
    hits = trials[trials["correct"] == 1].assign(time=np.log(trials["rt"]))
    centred = hits["time"] - hits.groupby("observer")["time"].transform("mean")
    times = centred.groupby(hits["stimulus"]).mean()
    expected = {
        "accuracy": np.mean(margins > 0),
        "error_consistency": np.mean(kappas),
        "image_accuracy_correlation": stats.pearsonr(margins, correct.mean(axis=1))[0],
        "rt_correlation": pd.Series(-margins, correct.index).corr(times),
    }
    assert scores.to_dict() == pytest.approx(expected, abs=1e-5)
    assert result.table.eval("low < score < high").all()
    assert get_row(result, metric="accuracy")["ceiling"] == pytest.approx(trials["correct"].mean())


def test_the_interval_of_kappa_is_that_of_compare(data_set, rng):
    margins = rng.normal(0.3, 1, STIMULUS_COUNT)
    data = data_set.load()
    model = data.stimuli[["stimulus", "truth"]].assign(
        observer="model", observer_kind="model", correct=margins > 0
    )
    people = data.trials[["observer", "observer_kind", "stimulus", "truth", "correct"]]
    comparison = gl.compare([people, model], draws=200)
    table = next(table for table in comparison.tables.values() if {"kappa", "low"} <= set(table))
    expected = table[table.eq("model").any(axis=1)].iloc[0]
    row = get_row(score_margins(data_set, model={"only": margins}), metric="error_consistency")
    assert row["interval"] == pytest.approx([expected["low"], expected["high"]], abs=0.03)


def test_pairing_resolves_a_difference_that_overlapping_intervals_hide(data_set):
    better = np.where(np.arange(STIMULUS_COUNT) < 24, 1.0, -1.0)
    worse = np.where(np.arange(STIMULUS_COUNT) < 17, 1.0, -1.0)
    result = score_margins(data_set, a={"x": better}, b={"x": worse}, c={"x": better[::-1]})
    first, second = (get_row(result, metric="accuracy", model=name) for name in "ab")
    assert first["interval"][0] < second["interval"][1]
    resolved = result.differences.set_index(["metric", "first", "second"])["resolved"]
    assert resolved["accuracy", "a", "b"] and not resolved["accuracy", "a", "c"]


def test_a_perfect_model_has_an_interval(data_set):
    result = score_margins(data_set, model={"only": np.ones(STIMULUS_COUNT)})
    low, high = get_row(result, metric="accuracy")["interval"]
    assert 0.85 < low < high == pytest.approx(1)
    assert "do not vary" in get_row(result, metric="rt_correlation")["reason"]


def test_only_the_best_of_several_layers_is_ranked(data_set):
    layers = {"early": -np.ones(STIMULUS_COUNT), "late": np.ones(STIMULUS_COUNT)}
    table = score_margins(replace(data_set, metrics=("accuracy",)), model=layers).table
    ranked = table.loc[table["ranked"], ["layer", "score", "selected_layers"]]
    assert ranked.to_numpy().tolist() == [["best", 1, ["late"]]]


def test_the_layer_of_a_fold_does_not_depend_on_that_fold(data_set):
    task = prepare_task(replace(data_set, metrics=("accuracy",)))
    # Each layer is correct on one fold only, so that fold never selects it.
    margins = {f"layer{fold}": np.where(task.folds == fold, 1.0, -1.0) for fold in range(5)}
    best, _ = combine_best_layers(task, MarginObserver(margins).answer_task(task))
    assert not best.get_probabilities(task.truth).any()


def test_a_stochastic_observer_is_scored_by_its_probabilities_and_times(data_set):
    trials = data_set.load().trials

    class StochasticObserver:
        def answer_task(self, task):
            choices = np.where(task.truth[:, None] == np.arange(2), 0.8, 0.2)
            times = trials.groupby("stimulus")["rt"].mean().to_numpy()
            regime = TrainingRegime.FITTED_TO_PEOPLE
            return [Responses("output", regime, choices, choices[:, 0], times)]

    result = gl.benchmark(StochasticObserver(), data_set, draws=100)
    assert get_row(result, metric="accuracy")["score"] == pytest.approx(0.8)
    assert get_row(result, metric="error_consistency")["score"] == pytest.approx(0, abs=1e-5)
    assert get_row(result, metric="rt_correlation")["score"] > 0.9


@pytest.mark.parametrize("unit_count", [5, 80])
def test_ridge_equals_scikit_learn_in_both_forms(rng, unit_count):
    train, test = rng.normal(1, 1, (2, 30, unit_count))
    targets = np.eye(3)[rng.integers(3, size=30)]
    expected = Ridge().fit(train, targets).predict(test)
    np.testing.assert_allclose(score_with_ridge(train, targets, test), expected, atol=1e-9)


@pytest.mark.parametrize("name", READOUTS)
def test_a_readout_learns_nothing_from_its_test_fold(data_set, rng, name):
    task = prepare_task(data_set)
    features = rng.normal(size=(STIMULUS_COUNT, 9)) + 3 * task.truth[:, None]
    scores = cross_fit_readout(READOUTS[name], features, task)
    assert (scores.argmax(axis=1) == task.truth).all()
    row, *other_rows = task.splits[0].test
    features[other_rows] *= 100
    changed_scores = cross_fit_readout(READOUTS[name], features, task)
    np.testing.assert_allclose(changed_scores[row], scores[row])


def test_versions_and_duplicates_of_a_photograph_share_a_fold(data_set):
    data = data_set.load()
    stimuli = data.stimuli.copy()
    stimuli.loc[1:5, "source_image"] = stimuli["source_image"][0]
    stimuli.loc[6:9, "image"] = stimuli["image"][5]
    task = prepare_task(data_set, replace(data, stimuli=stimuli))
    assert len(set(task.folds[:10])) == 1
    assert len(set(task.folds)) == 5


def test_the_split_half_ceiling_estimates_the_correlation_with_the_true_values(rng):
    truth = rng.normal(size=600)
    values = truth + rng.normal(0, 3, (10, 600))
    expected = stats.pearsonr(truth, values.mean(axis=0))[0]
    assert compute_split_half_ceiling(values) == pytest.approx(expected, abs=0.04)


def make_similarity_data_set(rng, points):
    people = [squareform(pdist(points + rng.normal(0, 0.5, points.shape))) for _ in range(4)]
    names = [f"item{index}" for index in range(len(points))]
    stimuli = pd.DataFrame({"stimulus": names, "truth": "", "condition": "", "source_image": names})
    images = pd.Series(list(rng.random((len(points), 48, 48))), dtype=object)
    data = HumanData(stimuli.assign(image=images), dissimilarities=np.array(people))
    return DataSet("judgments", "", None, lambda _: data, ("rsa",))


def test_rsa_is_the_mean_spearman_correlation_and_selects_the_informative_layer(rng):
    points = rng.normal(size=(20, 3))
    data_set = make_similarity_data_set(rng, points)
    distances = {"noise": pdist(rng.normal(size=(20, 3))), "signal": pdist(points)}

    class Observer:
        def answer_task(self, task):
            return [
                make_similarity_responses(layer, TrainingRegime.ZERO_SHOT, squareform(values))
                for layer, values in distances.items()
            ]

    result = gl.benchmark(Observer(), data_set, draws=100)
    people = map(squareform, data_set.load().dissimilarities)
    expected = np.mean([stats.spearmanr(distances["signal"], values)[0] for values in people])
    assert get_row(result, layer="signal")["score"] == pytest.approx(expected)
    best = get_row(result, layer="best")
    assert (best["score"], best["selected_layers"]) == (pytest.approx(expected), ["signal"])


def test_learned_features_never_come_from_the_pair_that_they_compare(rng):
    class Encoder:
        def fit(self, images, labels):
            self.learned = {image.tobytes() for image in images}
            return self

        def transform(self, images):
            assert self.learned.isdisjoint(image.tobytes() for image in images)
            return np.array([image[0] for image in images])

    data_set = make_similarity_data_set(rng, rng.normal(size=(15, 3)))
    with pytest.warns(gl.GlancelabWarning, match="fragments has no score"):
        result = gl.benchmark([Encoder(), "fragments"], data_set, draws=100)
    row = get_row(result, model="Encoder")
    assert (row["reason"], row["regime"]) == (None, "cross-fitted on the stimuli")
    assert "labels" in get_row(result, model="fragments")["reason"]
