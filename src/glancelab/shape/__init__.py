"""Shape: parts, fixations, gaze and distances between landmarks."""

lazy from glancelab.shape.events import detect_fixations
lazy from glancelab.shape.fixations import Viewer
lazy from glancelab.shape.gaze_files import read_gaze
lazy from glancelab.shape.landmark_files import read_landmarks
lazy from glancelab.shape.outlines import read_mask
lazy from glancelab.shape.part_annotations import pair_scores
lazy from glancelab.shape.parts import segment_parts
lazy from glancelab.shape.procrustes import (
    align_shapes,
    distance_matrix,
    mean_shape,
    perturb,
    shape_distance,
    tangent_pca,
)

__all__ = [
    "Viewer",
    "align_shapes",
    "detect_fixations",
    "distance_matrix",
    "mean_shape",
    "pair_scores",
    "perturb",
    "read_gaze",
    "read_landmarks",
    "read_mask",
    "segment_parts",
    "shape_distance",
    "tangent_pca",
]
