"""Each kind of observer, through `run`."""

import numpy as np
import pandas as pd
import pytest
from designs import write_experiment
from samples import SMALL, write_gratings
from sklearn.base import BaseEstimator, ClassifierMixin

import glancelab as gl

CONDITIONS = [{"name": "intact"}, {"name": "faint", "contrast": 0.5, "noise": 0.02}]
pytestmark = pytest.mark.filterwarnings("ignore::glancelab.errors.GlancelabWarning")


@pytest.fixture
def images(tmp_path):
    return write_gratings(tmp_path / "gratings", 8)


class LeakDetector(ClassifierMixin, BaseEstimator):
    """Fails the test if it has to classify any version of one of its training images."""

    def fit(self, X, y):
        self.training_pixels_ = np.array([image.ravel() for image in X])
        self.classes_ = np.unique(y)
        return self

    def predict(self, X):
        correlations = np.corrcoef([image.ravel() for image in X], self.training_pixels_)
        assert correlations[: len(X), len(X) :].max() < 0.985
        return np.repeat(self.classes_[0], len(X))


def test_a_model_answers_every_version_once_and_none_that_it_learned(tmp_path, images):
    path = write_experiment(tmp_path, "masked-choice", images, conditions=CONDITIONS)
    people = gl.run(path, "simulated")
    model = gl.run(path, LeakDetector())
    shown = people[people["phase"] == "test"].value_counts(["stimulus", "choices"]).index
    assert sorted(zip(model["stimulus"], model["choices"], strict=True)) == sorted(shown)
    assert "duration_ms" not in model
    assert model["trial"].tolist() == list(range(1, len(model) + 1))


def test_cross_fitted_trained_and_stored_models_answer_correctly(tmp_path, images):
    path = write_experiment(tmp_path, "masked-choice", images)
    training_images = write_gratings(tmp_path / "training", 4, seed=3)
    model_path = tmp_path / "stored.glance"
    output_path = tmp_path / "trials.csv"
    gl.learn(training_images, model_path, "spectrum")
    for observer, train in (("spectrum", None), ("spectrum", training_images), (model_path, None)):
        trials = gl.run(path, observer, output_path, train=train)
        assert len(trials) == 9
        assert trials["correct"].mean() > 0.7
    written = pd.read_csv(output_path)
    assert set(written["observer"]) == {"stored"}
    assert (tmp_path / written["source_file"][0]).exists()


@pytest.mark.parametrize("options", [{"train": "photos"}, {"settings": {"C": 1}}])
def test_a_fitted_model_refuses_training_options_by_name(tmp_path, images, options):
    model = LeakDetector().fit([np.zeros((2, 2))], ["level"])
    (parameter,) = options
    with pytest.raises(gl.GlancelabError, match=f"already fitted, and {parameter} requires"):
        gl.run(write_experiment(tmp_path, "masked-choice", images), model, **options)


def test_learned_images_and_uncovered_choices_are_refused(tmp_path, images):
    path = write_experiment(tmp_path, "masked-choice", images, conditions=CONDITIONS)
    with pytest.raises(gl.GlancelabError, match="learned from every image"):
        gl.run(path, gl.learn(images, model="spectrum"))
    training_images = write_gratings(tmp_path / "training", 2, seed=3)
    (training_images / "level").rename(training_images / "flat")
    with pytest.raises(gl.GlancelabError, match=r"no class for .* level"):
        gl.run(path, "spectrum", train=training_images)


def test_a_model_learns_categories_from_the_same_feedback(tmp_path):
    trials = gl.run(
        write_experiment(tmp_path, "category-learning", blocks__catch_trials=1), "configural"
    )
    block_accuracy = trials.groupby("block")["correct"].mean()
    assert block_accuracy[1] < 0.6
    assert block_accuracy[2] == block_accuracy[3] == 1


@pytest.mark.parametrize(
    ("paradigm", "task"), [("abx", "match"), ("gist", "describe"), ("dual-task", "peripheral")]
)
def test_a_model_answers_matching_description_and_release_tasks(tmp_path, images, paradigm, task):
    trials = gl.run(write_experiment(tmp_path, paradigm, images), "words", settings=SMALL["words"])
    assert trials.loc[trials["task"] == task, "correct"].mean() > 0.9


def test_simulated_observers_are_75_percent_correct_at_their_threshold(tmp_path, images):
    path = write_experiment(
        tmp_path, "masked-choice", images, durations_ms=(2, 50, 5000), images_a_class=6
    )
    settings = {"threshold": 50, "lapse": 0, "person_spread": 0, "image_spread": 0, "people": 200}
    trials = gl.run(path, "simulated", settings=settings).query("phase == 'test'")
    accuracy = trials.groupby("duration_ms")["correct"].mean().to_numpy(float)
    np.testing.assert_allclose(accuracy, [0.5, 0.75, 1], atol=0.04)


def test_make_stimuli_degrades_images_as_an_experiment_does(tmp_path, images):
    path = write_experiment(tmp_path, "masked-choice", images, conditions=CONDITIONS)
    planned = gl.make_stimuli(path, tmp_path / "planned").table.query("condition == 'faint'")
    settings = {"images": str(images), "pixels": 96, "contrast": 0.5, "noise": 0.02}
    gl.make_stimuli("degraded", tmp_path / "degraded", settings=settings)
    assert len(planned) == 9
    for name in planned["image"]:
        expected = gl.read_image(tmp_path / "degraded" / name.removeprefix("faint/"))
        np.testing.assert_array_equal(gl.read_image(tmp_path / "planned" / name), expected)
