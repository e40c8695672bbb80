from pathlib import Path

import numpy as np
from PIL import Image
from samples import save_image
from sklearn.dummy import DummyClassifier

from glancelab.data.image_sets import read_image_set
from glancelab.studies import error_consistency


def write_noise_images(directory):
    rng = np.random.default_rng(0)
    for label in ("a", "b"):
        for index in range(7):
            pixels = rng.integers(0, 256, (8, 8), np.uint8).repeat(8, axis=0).repeat(8, axis=1)
            save_image(directory / label / f"{index}.png", pixels)


def record_test_folds(monkeypatch, images):
    """Cross-fit a classifier on `images`, and return each fold's test images as LABEL/STEM."""
    folds = []

    def record_fold(model, records, classes):
        paths = [Path(record.name) for record in records]
        folds.append([f"{path.parent.name}/{path.stem}" for path in paths])
        return np.zeros((len(records), len(classes)))

    monkeypatch.setattr(error_consistency, "compute_class_scores", record_fold)
    error_consistency._predict_cross_fitted(DummyClassifier(), images, seed=0)
    return folds


def test_distinct_images_are_assigned_to_folds_round_robin(tmp_path, monkeypatch):
    write_noise_images(tmp_path)
    names = [f"{label}/{index}" for label in "ab" for index in range(7)]
    folds = record_test_folds(monkeypatch, read_image_set(tmp_path))
    assert folds == [names[start::5] for start in range(5)]


def test_an_image_and_its_duplicates_are_in_one_fold(tmp_path, monkeypatch):
    write_noise_images(tmp_path)
    with Image.open(tmp_path / "a/0.png") as image:
        image.save(tmp_path / "a/7.png")
        image.save(tmp_path / "a/8.jpg", quality=90)
    images = read_image_set(tmp_path)
    folds = record_test_folds(monkeypatch, images)
    assert sum(map(len, folds)) == len(images) == 16
    assert {"a/0", "a/7", "a/8"} <= set(folds[0])
