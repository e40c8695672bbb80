import shutil

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from report_pages import read_captions
from samples import SMALL, save_image, write_gratings
from scipy import ndimage
from sklearn.base import BaseEstimator
from sklearn.metrics import balanced_accuracy_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import glancelab as gl
from glancelab.data.image_records import open_images
from glancelab.data.image_sets import ImageSet
from glancelab.evaluation.splits import make_splits
from glancelab.evaluation.transfer import find_sources
from glancelab.models.adapters import resolve_models


class Spy(BaseEstimator):
    """Records its training and test paths, and always predicts the first class."""

    calls: list = []  # noqa: RUF012

    def fit(self, paths, labels):
        self.training_paths_, self.first_label_ = set(paths), labels[0]
        return self

    def predict(self, paths):
        Spy.calls.append((self.training_paths_, set(paths)))
        return [self.first_label_] * len(paths)


@pytest.fixture
def calls():
    Spy.calls.clear()
    return Spy.calls


def test_models_share_the_same_nested_splits(image_directory, calls):
    result = gl.evaluate(image_directory, {"a": Spy(), "b": Spy()}, train=[4, 2], test=3, repeats=2)
    assert calls[:4] == calls[4:]
    small, other, large, _ = calls[:4]
    assert small[0] < large[0] and small[1] == large[1] and small != other
    assert (len(large[0]), len(large[1])) == (12, 9) and not large[0] & large[1]
    assert [r.accuracy for r in result.results] == pytest.approx([1 / 3] * 4)


def test_the_trials_give_the_reported_accuracy_and_shuffled_labels_give_chance(tmp_path, rng):
    paths = sorted(write_gratings(tmp_path, 40).rglob("*.png"))
    table = pd.DataFrame({"image": paths, "label": rng.choice(list("abc"), 120, p=[0.5, 0.3, 0.2])})
    table.to_csv(tmp_path / "set.csv", index=False)
    (result,) = gl.evaluate(
        tmp_path / "set.csv", "spectrum", trials=tmp_path / "trials.csv"
    ).results
    sessions = pd.read_csv(tmp_path / "trials.csv").groupby("session")
    expected = [balanced_accuracy_score(rows.truth, rows.response) for _, rows in sessions]
    assert result.accuracies == pytest.approx(expected)
    assert result.interval[0] < 1 / 3 < result.interval[1]
    assert result.compute_top_accuracy(3) == 1


def test_identical_images_are_reported_and_never_tested(image_directory, calls):
    for number in range(4):
        Image.open(image_directory / "level" / f"{number}.png").save(
            image_directory / "level" / f"{number}.bmp"
        )
    with pytest.warns(gl.GlancelabWarning, match=r"Identical.*\.bmp = .*\.png"):
        result = gl.evaluate(image_directory, Spy(), train=4)
    assert "Identical" in result.notes[0]
    for training_paths, test_paths in calls:
        assert not {path[:-4] for path in training_paths} & {path[:-4] for path in test_paths}


@pytest.mark.parametrize("across_classes", [False, True])
def test_a_group_stays_on_one_side(image_directory, across_classes):
    paths = sorted(image_directory.rglob("*.png"))
    groups = [f"{int(p.stem) // 2}{'' if across_classes else p.parent.name}" for p in paths]
    table = pd.DataFrame(
        {"image": paths, "label": [p.parent.name for p in paths], "Object": groups}
    )
    table.to_csv(image_directory / "set.csv", index=False)
    images = gl.read_image_set(image_directory / "set.csv")
    for split in make_splits(images, 3, repeats=20, group_by="object"):
        assert split.train.shape == (3, 3) and len(split.test) == 12
        assert not {groups[i] for i in split.train.ravel()} & {groups[i] for i in split.test}
    with pytest.raises(gl.GlancelabError, match="nothing is left to test"):
        make_splits(images, 7, group_by="object")


def test_transfer_uses_new_images_but_never_versions_of_training_ones(tmp_path, rng, calls):
    for label in "ab":
        for number in range(8):
            blobs, new = (rng.integers(60, 200, (8, 8)).repeat(8, 0).repeat(8, 1) for _ in range(2))
            noisy = blobs[::-1] + rng.integers(-50, 50, (8, 8)).repeat(8, 0).repeat(8, 1)
            save_image(tmp_path / "main" / label / f"{number}.png", np.uint8(blobs))
            save_image(tmp_path / "noisy" / label / f"{number}.png", np.uint8(noisy))
            save_image(tmp_path / "faint" / label / f"x{number}.jpg", np.uint8(blobs // 2))
            save_image(tmp_path / "new" / label / f"{number}.png", np.uint8(new))
    others = [tmp_path / name for name in ("noisy", "faint", "new")]
    with pytest.warns(gl.GlancelabWarning, match="excluded up to 10 images"):
        result = gl.evaluate(tmp_path / "main", Spy(), train=5, test_on=others, repeats=1)
    held_out, noisy, faint, new = (sorted(test_paths) for _, test_paths in calls)
    assert [path[-7:] for path in noisy] == [path[-7:] for path in held_out]
    assert [path[-5] for path in faint] == [path[-5] for path in held_out]
    assert len(new) == 16
    assert [r.test_on for r in result.results] == [None, *map(str, others)]


@pytest.mark.parametrize(
    "degrade",
    [
        np.fliplr,
        np.invert,
        lambda pixels: ndimage.gaussian_filter(pixels, 2),
        lambda pixels: np.uint8(0.6 * pixels + np.random.default_rng(0).uniform(0, 99, (140, 140))),
    ],
    ids=["mirrored", "negative", "blurred", "noisy"],
)
def test_transfer_separates_new_generated_stimuli_from_degraded_ones(degrade):
    kind = gl.stimulus_kind("dots", disc=True)
    main, new = (kind.image_set(10, seed=seed) for seed in (0, 1))

    def find_degraded_sources(images):
        records = open_images([degrade(record.get_decoded_pixels()) for record in images.images])
        return find_sources(main, ImageSet("degraded", records, images.labels, {}))

    assert not any(find_degraded_sources(new))
    assert all(row in rows for row, rows in enumerate(find_degraded_sources(main)))


def test_a_users_pipeline_is_evaluated(image_directory):
    def measure_roughness(paths):
        return [[np.diff(gl.read_image(path), axis=a).std() for a in (0, 1)] for path in paths]

    pipeline = make_pipeline(FunctionTransformer(measure_roughness), KNeighborsClassifier(1))
    assert gl.evaluate(image_directory, pipeline).results[0].accuracy == 1
    assert not hasattr(pipeline[-1], "classes_")


def test_settings_reach_the_models_that_have_them():
    models = resolve_models("words,themes,spectrum", {"themes.words": 7, "words": 9})
    assert (models["words"].words, models["themes"].words) == (9, 7)
    with pytest.raises(gl.GlancelabError, match="Did you mean 'words'"):
        resolve_models("words", {"wrds.C": 1})


def test_a_seed_fixes_the_result_for_any_number_of_workers(image_directory):
    def compute_scores(**options):
        evaluation = gl.evaluate(
            image_directory, "words", train=1, settings=SMALL["words"], **options
        )
        return evaluation.models["words"].class_scores(evaluation.images.images).tolist()

    assert (
        compute_scores(seed=3, jobs=1) == compute_scores(seed=3, jobs=2) != compute_scores(seed=4)
    )


def test_the_report_is_one_file_and_names_stay_text(image_directory, tmp_path):
    shutil.move(
        image_directory / "level", image_directory / "<img src=x onerror=alert(1)> $\\nope$"
    )
    gl.evaluate(
        image_directory, "textons", settings=SMALL["textons"], report=tmp_path / "a.html", repeats=1
    )
    gl.evaluate(image_directory, Spy(), report=tmp_path / "b.html", repeats=1)
    textons_captions = read_captions(tmp_path / "a.html")
    assert textons_captions[1].startswith("The learning curve")
    assert textons_captions[3].startswith("The codebook: 10 entries")
    spy_html = (tmp_path / "b.html").read_text()
    assert "&lt;img src=x" in spy_html and "<img src=x" not in spy_html
    assert ">Training images per class</th>" in spy_html
    assert ">Time per split (s)</th>" in spy_html
    _, _, confusion_caption, *error_captions = read_captions(tmp_path / "b.html")
    assert confusion_caption == "Confusion matrix (%), with 4 training images per class."
    # The spy always predicts the renamed class, so it fails on the other two.
    true_classes = sorted(caption.partition(" → <img src=x")[0] for caption in error_captions)
    assert true_classes == ["slanted"] * 4 + ["upright"] * 4


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"train": 0}, "train must be 1 or more; got 0."),
        ({"test": 0}, "test must be 1 or more; got 0."),
        ({"repeats": 1001}, "repeats must be between 1 and 1000; got 1001."),
        ({"grid": {"cue": []}}, "grid must have 1 to 10,000 combinations; got 0."),
        ({"grid": {"cue": ["sky"]}, "background": "a"}, "background cannot be combined with grid."),
    ],
)
def test_an_invalid_option_is_named_as_the_python_parameter(image_directory, options, message):
    with pytest.raises(gl.GlancelabError) as error:
        gl.evaluate(image_directory, "spectrum", **options)
    assert str(error.value) == message
