"""The loaders, against values that were computed from the sources with pandas."""

import shutil
from dataclasses import replace
from functools import cache
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from benchmark_samples import MarginObserver, get_row
from samples import DATA, save_image
from scipy import stats
from sklearn.metrics import cohen_kappa_score

import glancelab as gl
from glancelab.analysis.cue_conflict import shape_bias
from glancelab.benchmark.correlations import centre_log_times, compute_split_half_ceiling
from glancelab.benchmark.datasets.registry import get_data_set, load_data_set, resolve_data_sets
from glancelab.benchmark.metrics import METRICS
from glancelab.benchmark.task import BenchmarkTask

PEOPLE = DATA / "people"
needs_data = pytest.mark.skipif(not PEOPLE.is_dir(), reason="needs the published human data")


@cache
def load_published(name):
    return load_data_set(name, PEOPLE)


def compute_ceiling(name, metric):
    data = load_published(name)
    rows = np.arange(len(data.stimuli))
    task = BenchmarkTask(get_data_set(name), data, [None] * len(rows), rows, 0)
    return METRICS[metric].compute_ceiling(task)


@needs_data
@pytest.mark.parametrize(
    ("name", "metric", "expected"),
    [
        ("edges", "error_consistency", "0.31844"),
        ("edges", "accuracy", "0.871"),
        ("silhouettes", "error_consistency", "0.47571"),
        ("silhouettes", "accuracy", "0.753"),
        ("cue-conflict", "error_consistency", "0.300"),
        ("similarity", "rsa", "0.478"),
        ("omniglot", "accuracy", "0.955"),
    ],
)
def test_ceilings_equal_the_reference_values(name, metric, expected):
    assert f"{compute_ceiling(name, metric):.{len(expected) - 2}f}" == expected


@needs_data
def test_cue_conflict_keeps_the_trials_of_missing_images():
    data = load_published("cue-conflict")
    assert len(data.stimuli) + data.missing_stimulus_count == 1280
    assert round(shape_bias(data.trials, draws=1)["shape_bias"][0], 4) == 0.9587


@needs_data
@pytest.mark.slow
def test_animals_equals_the_reference_values():
    trials = load_published("animals").trials
    is_go = trials["response"] == "go"
    rates = is_go.groupby(trials["truth"]).mean().round(3)
    assert (len(trials), round(trials["correct"].mean(), 4)) == (6799, 0.9365)
    assert rates.to_dict() == {"go": 0.925, "no-go": 0.052}
    assert trials.loc[is_go & (trials["truth"] == "go"), "rt"].median() == pytest.approx(0.4)
    for values, expected in ((trials["correct"], 0.91), (centre_log_times(trials), 0.86)):
        table = values.set_axis(pd.MultiIndex.from_frame(trials[["observer", "stimulus"]]))
        # The reference does not state its splits, between which the value varies by about 0.03.
        ceiling = compute_split_half_ceiling(table.unstack().to_numpy())
        assert ceiling == pytest.approx(expected, abs=0.015)


@needs_data
def test_the_shipped_condition_means_equal_the_published_ones():
    data = load_published("degradations")
    published = pd.read_csv(PEOPLE / "maniquet2025" / "human_by_condition.csv", index_col=0)
    expected = published[["accuracy", "mask accuracy", "no mask accuracy"]]
    actual = data.conditions[["accuracy", "masked_accuracy", "unmasked_accuracy"]]
    np.testing.assert_allclose(actual, expected, atol=1e-5)
    assert set(data.stimuli.groupby("source_image").size()) == {17}


@needs_data
def test_two_people_agree_on_similarity_as_in_the_reference():
    values = load_published("similarity").dissimilarities[:, *np.triu_indices(92, 1)]
    correlations = stats.spearmanr(values.T)[0]
    assert round(correlations[np.triu_indices(16, 1)].mean(), 3) == 0.344


@needs_data
def test_omniglot_has_twenty_runs_of_twenty_classes():
    data = load_published("omniglot")
    labels = data.stimuli["truth"].to_numpy()
    assert len(data.splits) == 20
    for train_rows, test_rows in data.splits:
        assert sorted(labels[train_rows]) == sorted(labels[test_rows]) == list(data.classes)


@needs_data
def test_condition_correlation_is_that_of_the_condition_means(rng):
    data = load_published("degradations")
    images = pd.Series(list(rng.random((len(data.stimuli), 8, 8))), dtype=object)
    data = replace(data, stimuli=data.stimuli.assign(image=images))
    data_set = replace(get_data_set("degradations"), source=None, read=lambda _: data)
    margins = rng.normal(size=len(data.stimuli))
    result = gl.benchmark(MarginObserver({"only": margins}), data_set, draws=100)
    accuracies = pd.Series(margins > 0).groupby(data.stimuli["condition"]).mean()
    expected = accuracies.corr(data.conditions["accuracy"])
    row = get_row(result, metric="condition_correlation")
    assert row["score"] == pytest.approx(expected, abs=1e-5)


@needs_data
def test_shape_bias_equals_the_analysis_of_the_same_responses(rng):
    data = load_published("cue-conflict")
    margins = rng.normal(size=len(data.stimuli))
    result = gl.benchmark(MarginObserver({"x": margins}), "cue-conflict", data=PEOPLE, draws=100)
    # A negative margin selects the first other class.
    errors = np.where(data.stimuli["truth"] == "airplane", "bear", "airplane")
    responses = data.stimuli["truth"].where(margins > 0, errors)
    trials = data.stimuli.assign(response=responses, correct=margins > 0)
    expected = shape_bias(trials, draws=1)["shape_bias"][0]
    assert get_row(result, metric="shape_bias")["score"] == pytest.approx(expected)


def write_run(directory, session, run, time):
    name = f"sub-001_ses-{session}_task-gonogo_run-{run}_events.tsv"
    path = directory / "sub-001" / f"ses-{session}" / "eeg" / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(
        "onset\tduration\ttrial_type\tresponse_time\tstim_file\tvalue\n"
        f"1\tn/a\tstimulus\t{time}\t1.jpg\tanimal_target\n"
        "1.4\tn/a\tresponse\tn/a\tn/a\tcorrect\n"
        "3\tn/a\tstimulus\tn/a\t2.jpg\tanimal_distractor\n"
    )
    return path


def test_copied_sessions_and_repeated_runs_never_count_twice(tmp_path, rng):
    directory = tmp_path / "delorme2004"
    write_run(directory, "01", 13, 350)
    shutil.copy(write_run(directory, "01", 2, 400), write_run(directory, "02", 2, 0))
    save_image(directory / "stimuli" / "1.jpg", rng.integers(0, 256, (16, 16), np.uint8))
    data = load_data_set("animals", tmp_path)
    assert data.trials["rt"].dropna().tolist() == [0.4]
    assert (len(data.trials), data.missing_stimulus_count) == (2, 1)
    assert list(data.dropped_rows.values()) == [2, 2]


def write_noise_experiment(directory, rng):
    """Write uniform-noise as model-vs-human lays it out. Return correctness by image and person."""
    names = [f"n0{index % 2}_{index}.png" for index in range(32)]
    conditions = np.repeat(["0.00", "0.10", "0.35", "0.60"], 8)
    classes = ["cat", "dog"] * 16
    correct = pd.DataFrame(rng.random((32, 3)) < 0.6, pd.Index(conditions, name="condition"))
    fields = list(zip(conditions, classes, names, strict=True))
    for condition, label, name in fields:
        file_name = f"0001_nse_dnn_{condition}_{label}_10_{name}"
        path = directory / "datasets/uniform-noise/dnn/session-1" / file_name
        save_image(path, rng.integers(0, 256, (16, 16), np.uint8))
    (directory / "raw-data/uniform-noise").mkdir(parents=True)
    for person in correct:
        table = pd.DataFrame({"subj": f"subject-0{person}", "rt": 0.5, "category": classes})
        table["object_response"] = np.where(correct[person], classes, "na")
        table["condition"] = conditions.astype(float)
        table["imagename"] = ["0001_nse_s01_{}_{}_10_{}".format(*values) for values in fields]
        file_name = f"uniform-noise_subject-0{person}_session_1.csv"
        table.to_csv(directory / "raw-data/uniform-noise" / file_name, index=False)
    return correct.assign(name=names)


def test_model_vs_human_averages_kappa_over_the_conditions_that_it_includes(tmp_path, rng):
    correct = write_noise_experiment(tmp_path / "model-vs-human", rng)
    correct = correct.sort_values("name").assign(model=rng.random(32) < 0.6)
    observer = MarginObserver({"only": np.where(correct["model"], 1.0, -1.0)})
    result = gl.benchmark(observer, "model-vs-human/uniform-noise", data=tmp_path, draws=100)
    included = correct.loc[["0.10", "0.35"]]

    def average_kappas(pairs):
        groups = [rows for _, rows in included.groupby("condition")]
        return np.mean([cohen_kappa_score(rows[a], rows[b]) for rows in groups for a, b in pairs])

    row = get_row(result, metric="per_condition_error_consistency")
    assert row["score"] == pytest.approx(average_kappas([("model", index) for index in range(3)]))
    assert row["ceiling"] == pytest.approx(average_kappas(list(combinations(range(3), 2))))
    assert get_row(result, metric="ood_accuracy")["score"] == included["model"].mean()
    assert result.data_sets["missing_stimuli"][0] == 0
    assert len(resolve_data_sets("model-vs-human")) == 17


@pytest.mark.parametrize(
    ("name", "file_name"),
    [("similarity", "mur2013/92_behavRDMs.mat"), ("omniglot", "omniglot/all_runs.zip")],
)
def test_a_damaged_file_is_named(tmp_path, name, file_name):
    (tmp_path / file_name).parent.mkdir()
    (tmp_path / file_name).write_text("<html>Not found</html>")
    with pytest.raises(gl.GlancelabError, match=f"Cannot read .*{file_name.partition('/')[2]}"):
        load_data_set(name, tmp_path)
