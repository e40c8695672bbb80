"""The contract that every registered model fulfils."""

import pickle
import zipfile
from types import SimpleNamespace

import numpy as np
import pytest
from samples import SMALL, make_examples, make_grating, save_image
from sklearn.base import clone, is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_checks

import glancelab as gl
from glancelab.compute.cache import UncacheableError
from glancelab.models.incremental import IncrementalModel
from glancelab.models.registry import MODELS, get_model_class

# scikit-learn's other checks fit on tabular data. The tests below cover them with images.
SKLEARN_CHECKS = [
    estimator_checks.check_do_not_raise_errors_in_init_or_set_params,
    estimator_checks.check_estimator_cloneable,
    estimator_checks.check_estimator_repr,
    estimator_checks.check_estimator_tags_renamed,
    estimator_checks.check_estimators_unfitted,
    estimator_checks.check_get_feature_names_out_error,
    estimator_checks.check_get_params_invariance,
    estimator_checks.check_mixin_order,
    estimator_checks.check_no_attributes_set_in_init,
    estimator_checks.check_parameters_default_constructible,
    estimator_checks.check_set_params,
    estimator_checks.check_transformers_unfitted,
    estimator_checks.check_valid_tag_types,
]
INCREMENTAL_MODELS = [
    name for name in MODELS if issubclass(get_model_class(name), IncrementalModel)
]


def make_small_model(name):
    return gl.make_model(name, **SMALL.get(name, {}))


@pytest.fixture(scope="module", params=MODELS)
def data(request):
    train, labels = make_examples(request.param, 6)
    test, truth = make_examples(request.param, 4, seed=1)
    return SimpleNamespace(name=request.param, train=train, labels=labels, test=test, truth=truth)


@pytest.fixture(scope="module")
def fitted(data):
    return make_small_model(data.name).fit(data.train, data.labels)


@pytest.mark.parametrize("check", SKLEARN_CHECKS, ids=lambda check: check.__name__)
@pytest.mark.parametrize("name", MODELS)
def test_model_passes_scikit_learn_check(name, check):
    model = gl.make_model(name)
    check(type(model).__name__, model)


def test_model_classifies_held_out_images(fitted, data):
    assert is_classifier(fitted)
    assert fitted.score(data.test, data.truth) > 0.9
    class_indices = fitted.decision_function(data.test).argmax(axis=1)
    np.testing.assert_array_equal(fitted.classes_[class_indices], fitted.predict(data.test))


def test_clone_is_unfitted(fitted, data):
    unfitted = clone(fitted)
    assert unfitted.get_params() == fitted.get_params()
    assert fitted.has_encoder and fitted.has_classifier
    assert not unfitted.has_encoder and not unfitted.has_classifier
    for method in (unfitted.predict, unfitted.transform, unfitted.decision_function):
        with pytest.raises(NotFittedError):
            method(data.test)


def test_prediction_does_not_modify_the_model(fitted, data):
    attributes = dict(vars(fitted))
    fitted.predict(data.test[:2])
    fitted.transform(data.test[:2])
    assert vars(fitted).keys() == attributes.keys()
    assert all(vars(fitted)[name] is value for name, value in attributes.items())


def test_scores_do_not_depend_on_n_jobs_or_an_earlier_fit(fitted, data):
    global_state = np.random.get_state()[1].copy()  # noqa: NPY002
    expected = fitted.decision_function(data.test)
    for n_jobs in (1, 3):
        model = clone(fitted).set_params(n_jobs=n_jobs)
        model.fit(data.test[:8], data.truth[:8])
        model.fit(data.train, data.labels)
        np.testing.assert_array_equal(model.decision_function(data.test), expected)
    np.testing.assert_array_equal(global_state, np.random.get_state()[1])  # noqa: NPY002


def test_negative_n_jobs_gives_the_same_scores(fitted, data):
    model = pickle.loads(pickle.dumps(fitted)).set_params(n_jobs=-2)
    model.validate_parameters()
    np.testing.assert_array_equal(model.class_scores(data.test), fitted.class_scores(data.test))


def test_seed_changes_only_learned_features(fitted, data):
    reseeded = clone(fitted).set_params(random_state=5).fit(data.train, data.labels)
    is_unchanged = np.array_equal(reseeded.transform(data.test), fitted.transform(data.test))
    assert is_unchanged != fitted.learns_features


def test_equal_random_state_instances_give_equal_scores(fitted, data, tmp_path):
    first, second = (
        clone(fitted).set_params(random_state=np.random.RandomState(3)) for _ in range(2)
    )
    first.fit(data.train[::3], data.labels[::3])
    second.fit(data.train[::3], data.labels[::3])
    expected = first.class_scores(data.test[:3])
    np.testing.assert_array_equal(second.class_scores(data.test[:3]), expected)
    with pytest.raises(UncacheableError):
        first.get_cache_content()
    first.save(tmp_path / "model.glance")
    loaded = gl.load(tmp_path / "model.glance")
    assert loaded.random_state is None
    np.testing.assert_array_equal(loaded.class_scores(data.test[:3]), expected)


def test_random_state_instance_advances_between_fits():
    images, labels = make_examples("words", 2)
    model = make_small_model("words").set_params(random_state=np.random.RandomState(3))
    first_vectors = model.fit_transform(images, labels)
    assert not np.array_equal(model.fit_transform(images, labels), first_vectors)


def test_features_do_not_depend_on_batch_or_input_type(fitted, data, tmp_path):
    batch_vectors = fitted.transform(data.test)
    assert batch_vectors.dtype == np.float32
    image = data.test[5]
    for source in (image, image / 255, save_image(tmp_path / "a.png", image)):
        np.testing.assert_allclose(fitted.transform([source])[0], batch_vectors[5], atol=1e-6)


def test_model_file_and_pickle_preserve_scores(fitted, data, tmp_path):
    fitted.save(tmp_path / "a.glance")
    member_names = zipfile.ZipFile(tmp_path / "a.glance").namelist()
    assert all(name.endswith((".json", ".npy")) for name in member_names)
    for restored in (gl.load(tmp_path / "a.glance"), pickle.loads(pickle.dumps(fitted))):
        assert restored.get_params() == fitted.get_params()
        assert restored.classes_.tolist() == fitted.classes_.tolist()
        np.testing.assert_array_equal(
            restored.decision_function(data.test), fitted.decision_function(data.test)
        )


@pytest.mark.slow
def test_model_works_in_grid_search_pipeline_and_cross_validation(fitted, data):
    search = GridSearchCV(clone(fitted), {"random_state": np.arange(2)}, cv=2, error_score="raise")
    assert search.fit(data.train, data.labels).best_score_ > 0.8
    pipeline = make_pipeline(clone(fitted), KNeighborsClassifier(1))
    assert pipeline.fit(data.train, data.labels).score(data.test, data.truth) > 0.8
    roc_areas = cross_val_score(
        clone(fitted), data.train[:12], data.labels[:12], cv=2, scoring="roc_auc"
    )
    assert roc_areas.min() > 0.8


def test_pipeline_set_output_gives_named_columns(fitted, data):
    pipeline = make_pipeline(clone(fitted), KNeighborsClassifier(1)).set_output(transform="pandas")
    pipeline.fit(data.train, data.labels)
    frame = pipeline[0].transform(data.test)
    expected = fitted.transform(data.test)
    np.testing.assert_array_equal(frame.to_numpy(), expected)
    assert list(frame.columns) == [f"{data.name}{index}" for index in range(expected.shape[1])]
    assert list(pipeline[1].feature_names_in_) == list(frame.columns)
    assert isinstance(pipeline[0].compute_activations(data.test[:1])["features"], np.ndarray)


@pytest.mark.parametrize("name", INCREMENTAL_MODELS)
def test_partial_fit_accepts_declared_classes(name):
    images, labels = make_examples(name, 2)
    classes = np.unique(labels)
    declared = make_small_model(name).partial_fit(images[::2], labels[::2], classes=classes)
    declared.partial_fit(images[1::2], labels[1::2], classes=classes)
    undeclared = make_small_model(name).partial_fit(images[::2], labels[::2])
    undeclared.partial_fit(images[1::2], labels[1::2])
    assert declared.classes_.tolist() == classes.tolist()
    np.testing.assert_array_equal(declared.class_scores(images), undeclared.class_scores(images))
    with pytest.raises(gl.GlancelabError, match=f"not in classes: '{classes[0]}'"):
        declared.partial_fit(images, labels, classes=classes[1:])


@pytest.mark.parametrize("labels", [["10", "2", "1"], [10, 2, 1]])
def test_one_example_per_class_suffices_and_labels_keep_their_type(fitted, data, labels):
    images = data.train[::6]
    assert clone(fitted).fit(images, labels).predict(images).tolist() == labels


@pytest.mark.filterwarnings("ignore::glancelab.errors.GlancelabWarning")
def test_blank_tiny_and_elongated_images_get_finite_rows(fitted):
    images = [
        np.zeros((64, 64)),
        np.ones((80, 60, 3)),
        make_grating(0, 0, (1, 1)),
        make_grating(0, 0, (3, 90)),
    ]
    assert np.isfinite(fitted.transform(images)).all()
    assert np.isfinite(fitted.decision_function(images)).all()


def test_explanation_names_the_two_best_classes(fitted, data):
    explanation = fitted.explain_prediction(data.test[0])
    scores = fitted.class_scores(data.test[:1])[0]
    ranked_labels = fitted.classes_[np.argsort(-scores, kind="stable")]
    assert explanation.label == data.truth[0] == ranked_labels[0]
    assert explanation.runner_up == ranked_labels[1]
    assert explanation.score == scores.max()
    assert any(np.ptp(panel.image) > 0 for panel in explanation.panels)


def test_invalid_labels_are_refused(fitted, data):
    cases = [(["a", "b"], "one label each"), ([1, 2, None], "missing")]
    if not fitted.has_background_model:
        cases.append((["a"] * 3, "one class"))
    for labels, message in cases:
        with pytest.raises(gl.GlancelabError, match=message):
            clone(fitted).fit(data.train[:3], labels)
