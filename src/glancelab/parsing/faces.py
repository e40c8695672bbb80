"""Face proposals: cascade detections, aligned and verified by the generative model."""

from functools import cache, partial
from pathlib import Path

import numpy as np

from glancelab.parsing.face_detection import (
    convert_poses_to_bounds,
    detect_faces,
    sample_pose,
    scan_cascade,
)
from glancelab.parsing.face_model import FaceModel, crop_around
from glancelab.parsing.fitted import Perceptron, read_parameters
from glancelab.parsing.proposals import Proposal

FACE_MODEL_PATH = Path(__file__).with_name("faces.parameters")
# At most one cluster per this many pixels is verified, besides the first few.
_AREA_PER_CANDIDATE = 4000
_MIN_CANDIDATE_COUNT = 5
# The training set has more faces per scene than ordinary photographs do.
_PRIOR_LOG_ODDS = -0.6
_MIN_LOG_ODDS = -8.0
# The cascade is run again on an upright crop of this size, in which the face has this side.
_RESCAN_SIZE = np.array([38, 38])
_RESCAN_SIDE = 25
_MAX_RESCAN_WINDOW = 30
# The number of windows at which the bottom-up score is one half.
_HALF_SCORE_COUNT = 10


def _count_upright_hits(grey: np.ndarray, pose: np.ndarray) -> int:
    """Return the number of windows that pass the cascade in the aligned face and its mirror."""
    upright = sample_pose(*crop_around(grey, pose, _RESCAN_SIDE), _RESCAN_SIZE, _RESCAN_SIDE)
    views = (upright, np.ascontiguousarray(upright[:, ::-1]))
    return sum(len(scan_cascade(view, _MAX_RESCAN_WINDOW)) for view in views)


def find_face_candidates(grey: np.ndarray, model: FaceModel) -> tuple[np.ndarray, np.ndarray]:
    """Return the aligned poses of an image from 0 to 1, and a row of features for each."""
    poses, hit_counts = detect_faces(grey)
    poses = poses[: _MIN_CANDIDATE_COUNT + grey.size // _AREA_PER_CANDIDATE]
    features = np.empty((len(poses), 5))
    for index, pose in enumerate(poses):
        poses[index], advantage, contrast = model.refine_pose(grey, pose)
        features[index] = (
            np.log(hit_counts[index]),
            np.log1p(_count_upright_hits(grey, poses[index])),
            10 * advantage,
            np.log(min(contrast, 0.08) + 0.005),
            np.log(min(pose[2], 80) / 40),
        )
    return poses, features


@cache
def _load_face_model() -> FaceModel:
    parameters = read_parameters(FACE_MODEL_PATH)
    return FaceModel(parameters["faces"], parameters["patches"])


def propose_faces(grey: np.ndarray) -> list[Proposal]:
    """Return the face proposals of a float32 image from 0 to 1."""
    model = _load_face_model()
    poses, features = find_face_candidates(grey, model)
    classifier = Perceptron(read_parameters(FACE_MODEL_PATH)["classifier"])
    log_odds = classifier.compute_logits(features)[:, 0] + _PRIOR_LOG_ODDS
    hit_counts = np.exp(features[:, 0])
    bounds = convert_poses_to_bounds(poses)
    is_inside = np.all((poses[:, :2] > 0) & (poses[:, :2] < grey.shape[::-1]), axis=1)
    return [
        Proposal(
            "face",
            "face",
            bounds[index],
            score=float(hit_counts[index] / (hit_counts[index] + _HALF_SCORE_COUNT)),
            energy=-float(log_odds[index]),
            render=partial(model.render_face, poses[index]),
        )
        for index in np.flatnonzero(is_inside & (log_odds > _MIN_LOG_ODDS))
    ]
