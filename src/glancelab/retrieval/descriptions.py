"""What an index stores of an image: keypoints with words and signatures, and a global summary."""

from dataclasses import dataclass

import cv2
import numpy as np

from glancelab.compute.memo import get_or_compute
from glancelab.compute.seeds import make_rng
from glancelab.data.image_records import ImageRecord
from glancelab.data.images import as_bytes
from glancelab.features.codebooks import VocabularyTree, learn_tree
from glancelab.features.keypoints import extract_sift_keypoints
from glancelab.features.kmeans import find_distinct_rows

# x, y, width and height, as fractions of the image's size.
type Region = tuple[float, float, float, float]

# The stored layout of a keypoint. `geometry` is x, y, scale and orientation.
KEYPOINT_DTYPE = np.dtype([("geometry", "<f2", 4), ("word", "<u2"), ("signature", "<u8", 2)])
DESCRIPTOR_LENGTH = 128
_MAX_FRAME_SIDE = 640
_MIN_DISTINCT_DESCRIPTORS = 100
_DESCRIPTORS_PER_WORD = 24
_MIN_BRANCHING = 10
_MAX_BRANCHING = 250


@dataclass(frozen=True, eq=False)
class ImageDescription:
    """The `keypoints` of a frame of `size` (width, height), and a unit vector for the whole.

    `summary` is a colour histogram, or a network's features.
    """

    keypoints: np.ndarray
    summary: np.ndarray
    size: tuple[int, int]


def read_frame(record: ImageRecord, *, grey: bool = False) -> np.ndarray:
    """Return the image, reduced to the size at which keypoints are detected."""
    return record.pixels(grey=grey, sides=(1, _MAX_FRAME_SIDE))


def extract_sift(record: ImageRecord, count: int) -> np.ndarray:
    """Return up to `count` rows, each a keypoint's four geometry values and its descriptor."""
    key = "keypoints", count, record.digest
    return get_or_compute(
        key, lambda: np.hstack(extract_sift_keypoints(read_frame(record, grey=True), count))
    )


def crop_region(pixels: np.ndarray, region: Region | None) -> np.ndarray:
    """Return the pixels of `region`, at least 1×1; with None, the whole image."""
    x, y, width, height = np.multiply(region or (0, 0, 1, 1), pixels.shape[1::-1] * 2)
    bottom = max(int(y + height), int(y) + 1)
    right = max(int(x + width), int(x) + 1)
    return pixels[int(y) : bottom, int(x) : right]


def compute_colour_histogram(pixels: np.ndarray) -> np.ndarray:
    """Return the square roots of a centre-weighted 16×8×4 histogram of HSV values."""
    thumbnail = as_bytes(cv2.resize(pixels, (80, 60), interpolation=cv2.INTER_LINEAR))
    if thumbnail.ndim == 2:
        thumbnail = np.dstack([thumbnail] * 3)
    hsv = cv2.cvtColor(thumbnail, cv2.COLOR_RGB2HSV_FULL)
    bins = (hsv[..., 0] >> 4).astype(int) * 32 + (hsv[..., 1] >> 5) * 4 + (hsv[..., 2] >> 6)
    weights = np.outer(np.hanning(62)[1:-1], np.hanning(82)[1:-1])
    return np.sqrt(np.bincount(bins.ravel(), weights.ravel(), 512) / weights.sum())


@dataclass(frozen=True, eq=False)
class Vocabulary:
    """A vocabulary tree, and 128 `hyperplanes` through the mean descriptor for the signatures."""

    tree: VocabularyTree
    hyperplanes: np.ndarray

    def quantise_keypoints(self, sift_rows: np.ndarray) -> np.ndarray:
        """Convert the rows of `extract_sift` to an array of `KEYPOINT_DTYPE`."""
        descriptors = np.ascontiguousarray(sift_rows[:, 4:])
        keypoints = np.zeros(len(sift_rows), KEYPOINT_DTYPE)
        keypoints["geometry"] = sift_rows[:, :4]
        keypoints["word"] = self.tree.assign(descriptors)
        bits = (descriptors - self.tree.nodes[0]) @ self.hyperplanes > 0
        keypoints["signature"] = np.packbits(bits, axis=1).view("<u8")
        return keypoints


def _round_to_stored_precision(values: np.ndarray) -> np.ndarray:
    return values.astype(np.float16).astype(np.float32)


def learn_vocabulary(descriptors: np.ndarray, seed: int) -> Vocabulary:
    """Learn a two-level tree, whose branching factor grows with the number of `descriptors`."""
    rng = make_rng(seed, "planes")
    if len(find_distinct_rows(descriptors, _MIN_DISTINCT_DESCRIPTORS)) < _MIN_DISTINCT_DESCRIPTORS:
        # There are too few to cluster, so the words are learned from random descriptors.
        descriptors = np.sqrt(rng.dirichlet(np.ones(DESCRIPTOR_LENGTH), 2000)).astype(np.float32)
    word_count = len(descriptors) / _DESCRIPTORS_PER_WORD
    branching = int(np.clip(word_count**0.5, _MIN_BRANCHING, _MAX_BRANCHING))
    tree = learn_tree(descriptors, branching, 2, seed=seed, rounds=4)
    sample = descriptors[:: len(descriptors) // 20_000 + 1]
    variances, eigenvectors = np.linalg.eigh(np.cov(sample.T))
    # Partial whitening prevents the leading components from determining every bit.
    whitening = eigenvectors * (variances + variances.mean() / 10) ** -0.25
    rotation, _ = np.linalg.qr(rng.normal(size=(DESCRIPTOR_LENGTH, DESCRIPTOR_LENGTH)))
    return Vocabulary(
        VocabularyTree(_round_to_stored_precision(tree.nodes), tree.children),
        _round_to_stored_precision(whitening @ rotation),
    )
