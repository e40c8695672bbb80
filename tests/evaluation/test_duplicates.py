"""The duplicate detector, and every place where copies of an image must not cross a split."""

import io
from pathlib import Path

import cv2
import numpy as np
import pytest
from designs import write_experiment
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageEnhance
from samples import get_reference_path, make_gratings
from sklearn.base import BaseEstimator, ClassifierMixin

import glancelab as gl
from glancelab.data.image_records import open_images
from glancelab.data.image_sets import ImageSet
from glancelab.evaluation.duplicates import group_duplicates
from glancelab.evaluation.priors import check_prior_overlap
from glancelab.evaluation.splits import assign_folds, make_splits
from glancelab.stimuli.letters import draw_disc

STORED = Path(__file__).parents[1] / "stored"
pytestmark = pytest.mark.filterwarnings("ignore::glancelab.errors.GlancelabWarning")


def make_texture(seed, side=96):
    """Return a colour image with structure at several scales, as a photograph has."""
    rng = np.random.default_rng(seed)
    luma = sum(cv2.resize(rng.normal(size=(n, n)), (side, side)) for n in (3, 6, 12, 24))
    tint = cv2.resize(rng.normal(size=(3, 3, 3)), (side, side))
    return Image.fromarray(np.clip(125 + 30 * luma[..., None] + 12 * tint, 0, 255).astype("u1"))


def recompress_image(image, file_format="JPEG", quality=40):
    buffer = io.BytesIO()
    image.save(buffer, file_format, quality=quality)
    return Image.open(buffer)


COPIES = {
    "jpeg": recompress_image,
    "webp": lambda image: recompress_image(image, "WEBP"),
    "smaller": lambda image: recompress_image(image.resize((60, 60)), quality=75),
    "stretched": lambda image: image.resize((224, 150)),
    "grey": lambda image: image.convert("L"),
    "brighter": lambda image: ImageEnhance.Brightness(image).enhance(1.2),
    "fainter": lambda image: ImageEnhance.Contrast(image).enhance(0.8),
}
ALIASED_COPIES = {
    "bilinear": lambda image: cv2.resize(np.asarray(image), None, fx=0.25, fy=0.25),
    "nearest-64": lambda image: image.resize((64, 64), Image.Resampling.NEAREST),
    "nearest-100": lambda image: image.resize((100, 100), Image.Resampling.NEAREST),
}


def count_groups(images):
    return len(set(group_duplicates(open_images(images))))


def write_textures(directory, seeds, make_copy=lambda image: image, prefix=""):
    for seed in seeds:
        class_directory = directory / "ab"[seed % 2]
        class_directory.mkdir(parents=True, exist_ok=True)
        make_copy(make_texture(seed)).save(class_directory / f"{prefix}{seed}.png")
    return directory


class LeakDetector(ClassifierMixin, BaseEstimator):
    """Fails if a test image correlates with a training image; it shares no code with ours."""

    @staticmethod
    def make_thumbnails(images):
        pixels = [gl.read_image(image, grey=True) for image in images]
        return np.array(
            [cv2.resize(p, (12, 12), interpolation=cv2.INTER_AREA).flat for p in pixels]
        )

    def __init__(self, unused=0):
        self.unused = unused

    def fit(self, X, y):
        self.training_ = self.make_thumbnails(X)
        self.classes_ = np.unique(y)
        return self

    def predict(self, X):
        assert np.corrcoef(self.make_thumbnails(X), self.training_)[: len(X), len(X) :].max() < 0.95
        return np.repeat(self.classes_[0], len(X))


@pytest.fixture
def originals(tmp_path):
    return write_textures(tmp_path / "originals", range(16))


@pytest.fixture
def with_copies(tmp_path):
    write_textures(tmp_path / "with-copies", range(16))
    return write_textures(tmp_path / "with-copies", range(16), COPIES["smaller"], "copy")


@pytest.mark.parametrize("kind", COPIES)
def test_a_copy_is_grouped_with_its_original_only(kind):
    images = [make_texture(seed) for seed in range(20)]
    groups = group_duplicates(open_images([*images, *map(COPIES[kind], images)]))
    assert len(set(groups[:20])) == 20
    np.testing.assert_array_equal(groups[:20], groups[20:])


@pytest.mark.parametrize("kind", ALIASED_COPIES)
def test_an_aliased_copy_is_grouped_with_its_original_only(kind):
    pixels = np.array([make_texture(seed, 256).convert("L") for seed in range(20)])
    # Subsampling turns these stripes, whose period is 4 pixels, into a patch of another mean luma.
    pixels[:, 100:124, 100:124] = np.resize([65, 65, 185, 185], 24)
    images = [Image.fromarray(image) for image in pixels]
    groups = group_duplicates(open_images([*images, *map(ALIASED_COPIES[kind], images)]))
    assert len(set(groups[:20])) == 20
    np.testing.assert_array_equal(groups[:20], groups[20:])


@pytest.mark.parametrize("kind", ALIASED_COPIES)
def test_aliased_copies_of_photographs_are_detected(kind):
    images = [
        Image.open(path) for path in sorted(get_reference_path("scenes13/office").iterdir())[:40]
    ]
    groups = group_duplicates(open_images([*images, *map(ALIASED_COPIES[kind], images)]))
    assert len(set(groups[:40])) == count_groups(images)
    assert np.mean(groups[:40] == groups[40:]) >= 0.95


@pytest.mark.parametrize("kind", ALIASED_COPIES)
def test_aliased_copies_join_no_generated_stimuli(kind):
    pictures = gl.stimulus_kind("dots", disc=True).image_set(15).images
    images = [Image.fromarray(picture.cached_pixels) for picture in pictures]
    groups = group_duplicates(open_images([*images, *map(ALIASED_COPIES[kind], images)]))
    assert len(set(groups[: len(images)])) == len(images)


def test_resized_copies_join_no_curbs_with_a_similar_layout():
    pictures = gl.stimulus_kind("curbs").image_set(250, seed=1).images
    images = [
        Image.fromarray(pictures[index].cached_pixels) for index in (222, 371, 290, 310, 63, 392)
    ]
    assert count_groups([*images, *(image.resize((115, 115)) for image in images)]) == 6


def test_a_chain_of_copies_is_one_group():
    chain = [ImageEnhance.Contrast(make_texture(0)).enhance(0.75**step) for step in range(5)]
    assert count_groups([chain[0], chain[-1]]) == 2
    assert count_groups(chain) == 1


def test_clusters_larger_than_the_neighbour_count_are_joined():
    versions = [make_texture(0), make_texture(0).resize((40, 40))]
    assert (
        count_groups([recompress_image(v, quality=q) for v in versions for q in range(80, 100)])
        == 1
    )


@pytest.mark.parametrize(
    ("kind", "parameters"), [("dots", {}), ("dots", {"disc": True}), ("curbs", {})]
)
def test_generated_stimuli_stay_distinct(kind, parameters):
    images = gl.stimulus_kind(kind, **parameters).image_set(25).images
    assert count_groups(images) == len(images)


def test_gratings_blank_images_and_colours_stay_distinct():
    assert count_groups(make_gratings(40)[0]) == 120
    assert count_groups([np.full((8, 8), level, np.uint8) for level in (0, 1, 200, 200)]) == 3
    assert count_groups([draw_disc(True, 64), draw_disc(False, 64)]) == 2


@pytest.mark.slow
def test_embryos_stay_distinct_beside_their_copies():
    pictures = gl.stimulus_kind("embryos").image_set(15).images
    images = [Image.fromarray(picture.cached_pixels) for picture in pictures]
    assert count_groups([*images, *(recompress_image(image, quality=75) for image in images)]) == 45


def test_line_drawings_stay_distinct():
    images = gl.read_image_set(get_reference_path("geirhos/edges/stimuli")).images
    assert count_groups(images) == 160


@settings(max_examples=12)
@given(st.lists(st.integers(0, 3), min_size=10, max_size=14), st.integers(0, 99), st.booleans())
def test_splits_and_folds_are_disjoint_by_duplicate_group(copy_counts, seed, use_column):
    rng = np.random.default_rng(seed)
    sources = np.repeat(np.arange(len(copy_counts)), np.add(copy_counts, 1))
    kinds = rng.choice(list(COPIES), len(sources))
    pictures = open_images(
        [COPIES[kind](make_texture(source)) for source, kind in zip(sources, kinds, strict=True)]
    )
    labels = sources % 2
    images = ImageSet("set", pictures, labels, {"site": np.arange(len(sources)).astype(str)})
    for split in make_splits(images, 3, seed=seed, group_by="site" if use_column else None):
        assert set(sources[split.train.ravel()]).isdisjoint(sources[split.test])
        assert set(labels[split.test]) == {0, 1}

    groups = group_duplicates(pictures)
    folds = assign_folds(labels, groups, 3, rng)
    assert len(set(zip(sources, folds, strict=True))) == len(copy_counts)
    order = rng.permutation(len(pictures))
    np.testing.assert_array_equal(group_duplicates(images.select_rows(order).images), groups[order])


def test_evaluation_and_its_grid_search_test_no_copy(with_copies):
    evaluation = gl.evaluate(with_copies, LeakDetector(), train=12, grid={"unused": [0, 1]})
    assert "16 groups of duplicates" in evaluation.notes[0]
    trials = evaluation.trials
    assert trials["stimulus"].nunique() == 2 * trials["duplicate_group"].nunique()


def test_a_second_test_set_loses_copies_filed_under_another_class(tmp_path, originals):
    other = write_textures(tmp_path / "other", range(16), COPIES["smaller"])
    for old, new in ("ac", "ba", "cb"):
        (other / old).rename(other / new)
    result = gl.evaluate(originals, LeakDetector(), train=4, test_on=other).results[1]
    assert [len(split.rows) for split in result.splits] == [8, 8, 8]


def test_background_copies_stay_on_one_side_and_out_of_the_categories(tmp_path, with_copies):
    categories = write_textures(tmp_path / "categories", range(20, 28))
    write_textures(categories, [0], COPIES["grey"])
    evaluation = gl.evaluate(categories, LeakDetector(), background=with_copies)
    assert len(evaluation.images) == 9 + 30
    assert "Left out of the background" in evaluation.notes[0]


def test_a_prior_with_a_copy_of_a_test_image_is_refused(tmp_path, originals):
    prior = write_textures(tmp_path / "prior", [0], COPIES["smaller"])
    models = {"model": gl.make_model("constellation", prior=prior)}
    check_prior_overlap(models, [gl.read_image_set(originals)])
    (prior / "a").rename(prior / "other")
    with pytest.raises(gl.GlancelabError, match="is in the prior"):
        check_prior_overlap(models, [gl.read_image_set(originals)])


def test_cross_fitting_keeps_copies_in_one_fold(tmp_path, with_copies):
    experiment = write_experiment(tmp_path, "masked-choice", with_copies, design__images_a_class=16)
    assert len(gl.run(experiment, LeakDetector())) > 16


def test_an_observer_answers_no_copy_of_a_training_image(tmp_path, originals):
    experiment = write_experiment(tmp_path, "masked-choice", originals, design__images_a_class=8)
    training = write_textures(tmp_path / "training", range(8), COPIES["smaller"])
    gl.learn(training, tmp_path / "model.glance", "spectrum")
    for observer, train in ((LeakDetector(), training), (tmp_path / "model.glance", None)):
        trials = gl.run(experiment, observer, train=train)
        answered = {int(Path(name).stem) for name in trials["source_image"]}
        assert len(answered) >= 4
        assert answered <= set(range(8, 16))


def test_a_classifier_is_refused_a_same_different_question(tmp_path, originals):
    (originals / "a").rename(originals / "same")
    (originals / "b").rename(originals / "different")
    experiment = write_experiment(tmp_path, "shape-learning")
    for train in (None, originals):
        with pytest.raises(gl.GlancelabError, match="whether two images are the same"):
            gl.run(experiment, "spectrum", train=train)


@settings(max_examples=8)
@given(st.sets(st.integers(0, 50), min_size=4, max_size=8), st.sampled_from(list(COPIES)))
def test_a_model_file_round_trips_and_recognizes_copies(tmp_path_factory, seeds, kind):
    images = [make_texture(seed) for seed in seeds]
    model = gl.make_model("spectrum").fit(images, np.arange(len(images)) % 2)
    path = tmp_path_factory.mktemp("model") / "model.glance"
    model.save(path)
    loaded = gl.load(path)
    assert loaded.training_signatures_.tobytes() == model.training_signatures_.tobytes()
    np.testing.assert_array_equal(loaded.class_scores(images), model.class_scores(images))
    table = gl.recognize(path, [COPIES[kind](images[0]), make_texture(99)])
    assert table["in_training"].tolist() == [True, False]


@pytest.mark.parametrize(("name", "finds_copy"), [("spectrum", False), ("spectrum-format-2", True)])
def test_stored_files_recognize_their_training_images(tmp_path, name, finds_copy):
    image = make_gratings(3)[0][0]
    copy = recompress_image(Image.fromarray(image), quality=95)
    gl.load(STORED / f"{name}.glance").save(tmp_path / "saved.glance")
    for path in (STORED / f"{name}.glance", tmp_path / "saved.glance"):
        assert gl.recognize(path, [image])["in_training"].item()
        assert gl.recognize(path, [copy])["in_training"].item() == finds_copy


@pytest.mark.slow
def test_an_update_skips_copies_of_learned_images(tmp_path):
    path = tmp_path / "model.glance"
    gl.learn(write_textures(tmp_path / "first", range(2)), path, "constellation")
    second = write_textures(tmp_path / "second", range(3), COPIES["stretched"])
    assert len(gl.learn(second, update=path).training_signatures_) == 3
