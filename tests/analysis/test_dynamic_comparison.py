import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import glancelab as gl
from glancelab.analysis.held_out_likelihood import _score_accuracy, _score_times
from glancelab.data.images import write_image
from glancelab.report.disagreements import render_gallery

IMAGE_COUNT = 80
STRENGTHS, OTHER_STRENGTHS = np.random.default_rng(0).normal(1, 1.2, (2, IMAGE_COUNT))


def make_trials(names, strengths, seed, **columns):
    """Return observers who are faster and more accurate on strong images and at 80 ms."""
    rng = np.random.default_rng(seed)
    index = pd.MultiIndex.from_product([names, range(IMAGE_COUNT), [20, 80]])
    trials = index.to_frame(False, ["observer", "stimulus", "duration_ms"])
    drifts = strengths[trials["stimulus"]] + trials["duration_ms"] / 80 - 0.5
    return trials.assign(
        stimulus=trials["stimulus"].map("image{}".format),
        correct=rng.random(len(trials)) < special.expit(drifts),
        rt=np.exp(rng.normal(-0.5 - 0.1 * drifts, 0.2)),
        **columns,
    )


def make_dynamic_model(name, strengths, seed):
    names = [f"{name} {number}" for number in range(8)]
    return make_trials(names, strengths, seed, observer_kind="model", model=name)


def make_static_model(name, strengths):
    columns = {"correct": strengths > 0, "confidence": np.abs(strengths)}
    stimuli = [f"image{index}" for index in range(IMAGE_COUNT)]
    return pd.DataFrame(
        {"observer": name, "observer_kind": "model", "stimulus": stimuli, **columns}
    )


PEOPLE = make_trials([f"p{number}" for number in range(10)], STRENGTHS, 1)
MODELS = [
    make_dynamic_model("true", STRENGTHS, 2),
    make_dynamic_model("other", OTHER_STRENGTHS, 3),
    make_static_model("static", STRENGTHS),
]


@pytest.fixture(scope="module")
def comparison():
    return gl.compare([PEOPLE, *MODELS], draws=200)


def test_the_observers_of_a_dynamic_model_are_one_row(comparison):
    assert set(comparison["error consistency"]["observer"]) == {"people", "true", "other", "static"}
    accuracies = comparison["accuracy by condition"].set_index(["group", "duration_ms"])["accuracy"]
    expected = MODELS[0].groupby("duration_ms")["correct"].mean()
    assert accuracies["true"].to_numpy() == pytest.approx(expected.to_numpy())
    assert comparison.trials["observer"].nunique() == 27


def test_a_dynamic_model_has_no_equivalent_exposure(comparison):
    reasons = comparison["equivalent exposure"].set_index("model")["undefined"]
    assert reasons.str.contains("its own accuracy").to_dict() == {
        "other": True,
        "static": False,
        "true": True,
    }


def test_static_models_with_a_model_column_are_not_pooled():
    models = [make_static_model(name, STRENGTHS).assign(model="net") for name in ("a", "b")]
    assert set(gl.analysis.accuracy(pd.concat(models))["group"]) == {"a", "b"}


def test_a_static_models_time_correlation_is_that_of_its_margin(comparison):
    correct = PEOPLE[PEOPLE["correct"]]
    times = np.log(correct["rt"])
    for column in ("observer", "duration_ms"):
        times -= times.groupby(correct[column]).transform("mean")
    means = times.groupby([correct["stimulus"], correct["observer"]]).mean().groupby(level=0).mean()
    margins = STRENGTHS[means.index.str.removeprefix("image").astype(int)]
    row = comparison["per-image correlation"].query("model == 'static'").iloc[1]
    assert (row["measure"], row["predictor"]) == ("response time", "margin")
    assert row["r"] == pytest.approx(stats.pearsonr(-margins, means).statistic, abs=1e-5)
    # The margin is the generating strength, so it should reach the ceiling.
    assert row["r"] == pytest.approx(row["ceiling"], abs=0.05)


def test_the_effect_of_duration_does_not_count_as_agreement_on_images(comparison):
    for name in ("per-image correlation", "held-out log likelihood"):
        assert (comparison[name].query("model == 'other'")["low"].fillna(0) <= 0).all()


def test_held_out_likelihood_prefers_the_generating_strengths(comparison):
    for _, rows in comparison["held-out log likelihood"].groupby("measure"):
        assert set(rows["model"][:2]) == {"true", "static"}
        assert (rows["low"][:2] > 0).all()
        assert "other" not in rows["not_told_from"].iloc[0]


@pytest.mark.parametrize("score", [_score_accuracy, _score_times])
def test_a_held_out_trial_does_not_affect_the_score_of_another(score):
    rng = np.random.default_rng(0)
    predictor = rng.normal(size=100)
    trials = pd.DataFrame({"cell": 0, "person": 0, "correct": predictor > 0, "log_time": predictor})
    changed = trials.copy()
    changed.loc[99, ["correct", "log_time"]] = [not trials["correct"][99], 9.0]
    first, second = (score(table, predictor, np.arange(100) < 80) for table in (trials, changed))
    assert np.flatnonzero(first != second).tolist() == [99]


def test_the_scores_approach_the_true_log_likelihoods():
    rng = np.random.default_rng(0)
    predictor = rng.normal(size=20_000)
    probabilities = special.expit(1 + predictor)
    correct = rng.random(20_000) < probabilities
    log_times = rng.normal(0.1 * predictor - 0.7, 0.2)
    trials = pd.DataFrame({"cell": 0, "person": 0, "correct": correct, "log_time": log_times})
    is_training = np.arange(20_000) < 10_000
    expected = {
        _score_accuracy: stats.bernoulli.logpmf(correct, probabilities),
        _score_times: stats.lognorm.logpdf(
            np.exp(log_times), 0.2, 0, np.exp(0.1 * predictor - 0.7)
        ),
    }
    for score, values in expected.items():
        assert score(trials, predictor, is_training).mean() == pytest.approx(
            values.mean(), abs=2e-3
        )


def test_deciles_and_quintiles_are_those_of_the_trials(comparison):
    row = comparison["response time distribution"].query("group == 'people'").iloc[1]
    assert row["q30"] == pytest.approx(np.quantile(PEOPLE["rt"][~PEOPLE["correct"]], 0.3))
    bins = comparison["speed against accuracy"].set_index(["group", "bin"])
    fastest = PEOPLE.sort_values("rt").groupby("observer").head(2 * IMAGE_COUNT // 5)
    assert bins.loc[("people", 1), "accuracy"] == pytest.approx(fastest["correct"].mean())
    assert bins.loc[("static", 1), "accuracy"] == 1
    assert bins.loc["static", "rt"].isna().all()


def test_without_times_or_margins_only_accuracy_is_scored():
    model = MODELS[2].drop(columns="confidence")
    tables = gl.compare([PEOPLE.drop(columns="rt"), model], draws=100).tables
    assert set(tables["per-image correlation"]["measure"]) == {"accuracy"}
    assert "speed against accuracy" not in tables


def test_staircase_trials_are_binned_by_level():
    levels = np.random.default_rng(0).uniform(10, 100, len(PEOPLE))
    people = PEOPLE.drop(columns="duration_ms").assign(staircase="a", level=levels)
    table = gl.compare([people, MODELS[2]], draws=100)["accuracy by level"]
    assert table.query("group == 'people'")["trials"].between(265, 268).tolist() == [True] * 6


def test_the_gallery_shows_a_dynamic_models_most_frequent_response(comparison, tmp_path):
    path = tmp_path / "image.png"
    write_image(path, np.zeros((8, 8)))
    responses = np.where(comparison.trials["observer"] == "other 0", "rare", "frequent")
    trials = comparison.trials.assign(stimulus_file=str(path), response=responses)
    table = comparison["disagreements"].query("model == 'other'")
    _, gallery = render_gallery(table, trials)
    assert all("other said frequent." in image.caption for image in gallery.images)
