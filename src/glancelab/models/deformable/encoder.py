"""The feature stage of `deformable`, which learns nothing."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from glancelab.compute.workers import parallel_map
from glancelab.data.image_records import ImageRecord
from glancelab.data.model_file import storable
from glancelab.models.classifiers.margins import Margin
from glancelab.models.deformable.kernels import ORIENTATION_ROW
from glancelab.models.deformable.point_sets import make_point_set
from glancelab.models.deformable.tracing import Ink, ShapeKind, extract_ink
from glancelab.models.explanation import Panel

# Images are silhouettes if the median `Ink.thickness` exceeds this. Omniglot's is 0.18.
_SILHOUETTE_THICKNESS = 0.42
_IMAGES_PER_TASK = 16
# The histogram's cell centres on each axis, in RMS radii, and its doubled angles.
_CELL_CENTRES = np.linspace(-1.4, 1.4, 8, dtype=np.float32)
_CELL_WIDTH = 0.3
_BIN_DIRECTIONS = np.array([[1, 0], [0, 1], [-1, 0], [0, -1]], np.float32)


def read_ink(record: ImageRecord) -> Ink:
    """Return the figure of an image."""
    return extract_ink(record.pixels(grey=True))


def detect_shape_kind(records: Sequence[ImageRecord]) -> ShapeKind:
    """Return "silhouettes" if most of the images are solid figures, and otherwise "drawings"."""
    thicknesses = parallel_map(
        lambda record: read_ink(record).thickness, records, chunk_size=_IMAGES_PER_TASK
    )
    return "silhouettes" if np.median(thicknesses) > _SILHOUETTE_THICKNESS else "drawings"


def extract_point_set(record: ImageRecord, kind: ShapeKind) -> np.ndarray:
    """Return the (rows, points) point set of an image."""
    return make_point_set(read_ink(record).trace_curves(kind))


def extract_point_sets(records: Sequence[ImageRecord], kind: ShapeKind) -> np.ndarray:
    """Return the (images, rows, points) point sets, computed in parallel."""
    return np.array(
        parallel_map(
            lambda record: extract_point_set(record, kind), records, chunk_size=_IMAGES_PER_TASK
        )
    )


def compute_histogram(point_set: np.ndarray) -> np.ndarray:
    """Return the (256,) square roots of a histogram of positions and orientations."""
    x_weights, y_weights = np.exp(
        -((point_set[:2, None] - _CELL_CENTRES[:, None]) ** 2) / (2 * _CELL_WIDTH**2)
    )
    orientations = point_set[ORIENTATION_ROW : ORIENTATION_ROW + 2]
    bin_weights = np.maximum(_BIN_DIRECTIONS @ orientations, 0)
    histogram = np.einsum("yn,xn,bn->yxb", y_weights, x_weights, bin_weights).ravel()
    return np.sqrt(histogram / max(histogram.sum(), 1e-12))


@storable("deformable encoder")
@dataclass(frozen=True)
class DeformableEncoder:
    """Summarises curves as histograms, for the commands that need vectors. Warps read no vector."""

    kind: ShapeKind

    def get_input_pixels(self, record: ImageRecord) -> np.ndarray:
        """Return the cropped and resized ink, as black on white."""
        return 1 - read_ink(record).mask.astype(np.float32)

    def encode_images(self, records: list[ImageRecord]) -> np.ndarray:
        """Return the (images, 256) histograms."""
        point_sets = (extract_point_set(record, self.kind) for record in records)
        return np.array([compute_histogram(point_set) for point_set in point_sets], np.float32)

    def explain_margin(self, record: ImageRecord, margin: Margin) -> list[Panel]:
        """Return the ink. The model adds the panels of the warps."""
        title = "Edges of the photograph" if read_ink(record).is_edge_map else "Ink"
        return [Panel(title, self.get_input_pixels(record))]
