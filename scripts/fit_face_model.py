"""Refit the face model of `parse`: python -m scripts.fit_face_model DATA.

The generative model is fitted to the first 70 faces of scikit-image's subset of Labeled Faces in
the Wild (Huang et al. 2007); the study uses the other 30. The log odds are fitted to the training
split of Caltech's portraits, with changes of pose and lighting, and to scenes without faces.
"""

import sys
from pathlib import Path

import cv2
import numpy as np
from skimage.data import lfw_subset
from sklearn.linear_model import LogisticRegression

from glancelab.data.images import as_grey, rescale_image
from glancelab.data.model_file import write_model_file
from glancelab.features.patches import resample_window
from glancelab.parsing.face_detection import detect_faces, sample_pose
from glancelab.parsing.face_model import FACE_SIDE, FaceModel, make_ellipse_mask
from glancelab.parsing.faces import FACE_MODEL_PATH, find_face_candidates
from scripts.parsing_data import list_objects, list_portraits, list_scenes, read_photograph

COMPONENT_COUNT = 20
VIEWS_PER_PORTRAIT = 5


def fit_basis(crops, *, include_mean):
    """Return principal components scaled by their standard deviations, after the mean if used."""
    is_inside = make_ellipse_mask(FACE_SIDE, FACE_SIDE).ravel()
    rows = np.reshape([*crops, *np.flip(crops, axis=2)], (-1, FACE_SIDE**2))
    inside = rows[:, is_inside]
    rows = (rows - inside.mean(axis=1, keepdims=True)) / inside.std(axis=1, keepdims=True)
    mean = rows.mean(axis=0)
    if include_mean:
        rows = rows - mean
    scores = np.linalg.svd(rows[:, is_inside], full_matrices=False)[0][:, : COMPONENT_COUNT + 1]
    axes = scores.T @ rows / len(rows) ** 0.5
    planes = np.vstack([mean, axes[:-1]]) if include_mean else axes
    return planes.T.reshape(FACE_SIDE, FACE_SIDE, -1).astype(np.float16)


def sample_patches(scenes, rng):
    """Return ten random patches per scene, without those of low contrast."""
    patches = [
        resample_window(scene, (*rng.uniform(0, 140, 2), 50, 50), (FACE_SIDE,) * 2)
        for scene in scenes * 10
    ]
    return [patch for patch in patches if patch.std() > 0.05]


def vary_portrait(grey, pose, rng):
    """Return the face at a random size, rotation, width and lighting, centred in a square."""
    side = np.exp(rng.uniform(np.log(30), np.log(80)))
    factor = side / pose[2]
    rotated_pose = pose * (factor, factor, factor, 1) + (0, 0, 0, rng.normal(0, 0.2))
    size = np.full(2, round(1.8 * side))
    crop = sample_pose(rescale_image(grey, factor), rotated_pose, size, side)
    crop = cv2.resize(crop, None, fx=rng.uniform(0.85, 1.1), fy=1)
    gain = np.exp(rng.normal(0, 0.6) * np.linspace(-1, 1, crop.shape[1]) - rng.uniform(0, 0.7))
    crop = cv2.GaussianBlur(crop, (0, 0), rng.uniform(0.3, 1.2)) ** rng.uniform(0.6, 1.5) * gain
    return np.float32(np.clip(crop + rng.normal(0, 0.015, crop.shape), 0, 1)), side


def collect_face_features(portraits, model, rng):
    """Return the features of the candidates that match a face, which is the largest cluster."""
    rows = []
    for grey in portraits:
        pose = detect_faces(grey)[0][0]
        for _ in range(VIEWS_PER_PORTRAIT):
            crop, side = vary_portrait(grey, pose, rng)
            poses, features = find_face_candidates(crop, model)
            errors = np.abs(poses[:, :3] - (crop.shape[1] / 2, len(crop) / 2, side)).max(axis=1)
            rows.append(features[errors < 0.3 * side][:1])
    return np.vstack(rows)


def fit_classifier(face_features, other_features):
    features = np.vstack([face_features, other_features])
    is_face = np.arange(len(features)) < len(face_features)
    regression = LogisticRegression(alpha=1 / 0.3).fit(features, is_face)
    return [np.append(regression.coef_, regression.intercept_)[:, None]]


def read_grey_images(paths):
    return [as_grey(read_photograph(path)) for path in paths]


def collect_examples(data_directory):
    """Return the two bases, and the features of faces and of other candidates."""
    rng = np.random.default_rng(0)
    scenes = read_grey_images(list_scenes(data_directory, "training")[:130])
    objects = read_grey_images(list_objects(data_directory, "training")[:50])
    portraits = read_grey_images(list_portraits(data_directory, "training"))
    face_basis = fit_basis(list(lfw_subset()[:70]), include_mean=True)
    patch_basis = fit_basis(sample_patches(scenes, rng), include_mean=False)
    model = FaceModel(face_basis, patch_basis)
    other_features = np.vstack([find_face_candidates(grey, model)[1] for grey in scenes + objects])
    return face_basis, patch_basis, collect_face_features(portraits, model, rng), other_features


def main(data_directory):
    face_basis, patch_basis, *features = collect_examples(data_directory)
    classifier = fit_classifier(*features)
    contents = {"faces": face_basis, "patches": patch_basis, "classifier": classifier}
    write_model_file(FACE_MODEL_PATH, "face model", contents)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
