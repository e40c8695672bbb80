"""The decision rule of each operation, and what a model may learn before it applies them."""

import numpy as np
import pytest
from designs import write_experiment
from samples import save_image, write_gratings
from sklearn.base import BaseEstimator

import glancelab as gl
from glancelab.data.images import as_bytes, read_image
from glancelab.errors import GlancelabError
from glancelab.experiments import Drawing, Layer, Question, Trial, read_experiment
from glancelab.observers.evidence import ImageEvidence
from glancelab.observers.option_scores import score_options
from glancelab.observers.questions import TrialQuestion

EVIDENCE = ImageEvidence(
    classes=("cat", "dog"),
    class_scores={"a": np.array([3.0, 0]), "b": np.array([1.0, 0]), "c": np.array([0, 2.0])},
    features={"a": np.array([0, 1, 2.0]), "b": np.array([0, 1, 3.0]), "c": np.array([2, 1, 0.0])},
)


@pytest.fixture(scope="module")
def images(tmp_path_factory):
    return write_gratings(tmp_path_factory.mktemp("images") / "gratings", 10)


def make_item(names, operation, options, **fields):
    layers = tuple(Layer(name, Drawing(name, None), 1) for name in names)
    question = Question(
        "task", options=tuple(options), targets=tuple(names), operation=operation, **fields
    )
    return TrialQuestion(Trial(layers, (question,)), question)


def list_responses(*items):
    return [scores.select_option().response for scores in score_options(EVIDENCE, items)]


def test_one_target_of_the_class_is_enough():
    classes = {"y": ("dog",), "n": ("cat",)}
    items = [make_item(names, "classify", "yn", classes=classes) for names in ("abc", "ab")]
    assert list_responses(*items) == ["y", "n"]


def test_same_class_compares_the_best_joint_labels():
    (result,) = score_options(EVIDENCE, [make_item("ac", "same-class", "sd")])
    assert result.scores.tolist() == [3, 5]


def test_an_image_is_the_same_if_no_reference_is_nearer():
    items = [make_item(names, "same-image", "sd") for names in ("aa", "cb")]
    assert list_responses(*items) == ["s", "d"]


@pytest.mark.parametrize("options", ["abc", "cab"])
def test_the_odd_target_is_outside_the_closest_pair(options):
    assert list_responses(make_item("abc", "odd", options)) == ["c"]


def test_ratings_spread_over_the_scale_in_order():
    pairs = [make_item(names, "rate", "123") for names in ("ac", "ab", "bc")]
    assert list_responses(*pairs) == ["1", "3", "2"]
    classes = {"1": ("dog",), "3": ("cat",)}
    singles = [make_item(name, "rate", "123", classes=classes) for name in "abc"]
    assert list_responses(*singles) == ["3", "2", "1"]


def make_thumbnails(images):
    return np.array([read_image(image)[::4, ::4].ravel() for image in images])


class LeakDetector(BaseEstimator):
    """Fails if it is asked about an image that correlates with a training image."""

    def fit(self, X, y):
        self.classes_ = np.unique(y)
        self.thumbnails_ = make_thumbnails(X)
        return self

    def transform(self, X):
        thumbnails = make_thumbnails(X)
        assert np.corrcoef(thumbnails, self.thumbnails_)[: len(X), len(X) :].max() < 0.99
        return thumbnails

    def decision_function(self, X):
        return self.transform(X)[:, : len(self.classes_)]


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize("paradigm", ["visual-search", "same-different", "odd-one-out", "rating"])
def test_no_image_is_judged_by_a_model_that_learned_it_or_its_copy(tmp_path, paradigm, dynamic):
    directory = write_gratings(tmp_path / "gratings", 8)
    for file in list(directory.glob("*/*.png")):
        save_image(file.with_suffix(".jpg"), as_bytes(read_image(file)), quality=98)
    path = write_experiment(tmp_path, paradigm, directory)
    settings = {"people": 1} if dynamic else {}
    trials = gl.run(path, LeakDetector(), dynamic=dynamic, settings=settings)
    assert len(trials) >= 8
    is_similarity = paradigm in ("odd-one-out", "rating")
    expected = "trained on other images" if is_similarity else "cross-fitted on the stimuli"
    assert set(trials["regime"]) == {expected}


def test_a_model_that_learns_features_needs_unshown_images(tmp_path, images):
    path = write_experiment(tmp_path, "rating", images, image_count=25)
    with pytest.raises(GlancelabError, match="leaves 5 images unshown"):
        gl.run(path, LeakDetector())


@pytest.mark.slow
@pytest.mark.parametrize(
    ("paradigm", "settings", "table"),
    [
        ("go-no-go", {}, "mean sensitivity"),
        ("same-different", {"same": "image"}, "mean sensitivity"),
        ("visual-search", {}, "search by set size"),
        ("odd-one-out", {}, "judgement similarity"),
        ("rating", {"stimulus": "single"}, "ratings"),
    ],
)
def test_a_model_takes_the_task_and_is_compared(tmp_path, images, paradigm, settings, table):
    design = read_experiment(write_experiment(tmp_path, paradigm, images, **settings))
    model_trials = gl.run(design, "spectrum")
    simulated_trials = gl.run(design, "simulated", settings={"people": 2})
    assert set(model_trials["stimulus"]) == set(
        simulated_trials.query("phase == 'test'")["stimulus"]
    )
    assert model_trials["correct"].all()
    result = gl.compare([simulated_trials, model_trials], draws=100)
    assert "spectrum" in result[table].to_numpy()
    assert result.figures[table]._repr_png_()
