"""Describing images with the settings of an index, and ranking an index for a query."""

import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Annotated

import numpy as np
from pydantic import Field

from glancelab.compute.seeds import make_rng
from glancelab.compute.tasks import map_batches
from glancelab.compute.workers import parallel_map
from glancelab.data.image_records import ImageRecord, open_images
from glancelab.retrieval.descriptions import (
    ImageDescription,
    Region,
    Vocabulary,
    compute_colour_histogram,
    crop_region,
    extract_sift,
    learn_vocabulary,
    read_frame,
)
from glancelab.retrieval.index_file import IndexFile, decode_summaries
from glancelab.retrieval.verification import HomographyFit, verify_keypoints
lazy from glancelab.models.deep.model import DeepModel, load_feature_model

_MAX_TRAINING_DESCRIPTORS = 800_000
# The numbers of images that are taken from the inverted file, and verified geometrically.
_SHORTLIST_SIZE = 200
_VERIFIED_COUNT = 20

# Worker threads share one SQLite connection.
_connection_lock = threading.Lock()


@dataclass(frozen=True)
class IndexSettings:
    """The settings of an index. The field names are stored in the file.

    Parameters
    ----------
    keypoints : int
        The maximum number of keypoints per image.
    network : str, optional
        A pretrained network whose features replace the colour histogram as an image's summary.
    revision : str, optional
        The revision of `network`.
    feature_version : int
        The version of the network's feature extraction. An index without this setting has 1.
    """

    keypoints: Annotated[int, Field(ge=20, le=20_000)] = 1000
    network: str | None = None
    revision: str | None = None
    feature_version: int = 1

    @cached_property
    def feature_model(self) -> DeepModel:
        """The model of `network`."""
        return load_feature_model(str(self.network), self.revision, self.feature_version)

    def fit_vocabulary(self, records: Sequence[ImageRecord], seed: int) -> Vocabulary:
        """Learn a vocabulary from a random sample of `records`."""
        rows = make_rng(seed, "vocabulary").permutation(len(records))
        sample = [records[row] for row in rows[: _MAX_TRAINING_DESCRIPTORS // self.keypoints]]

        def extract_descriptors(record: ImageRecord) -> np.ndarray:
            return extract_sift(record, self.keypoints)[:, 4:]

        descriptors = parallel_map(extract_descriptors, sample, "Finding keypoints", 4)
        return learn_vocabulary(np.concatenate(descriptors), seed)

    def _summarise_pixels(self, pixels: np.ndarray) -> np.ndarray:
        if self.network:
            return np.asarray(self.feature_model.transform(open_images([pixels])))[0]
        return compute_colour_histogram(pixels)

    def _describe_image(
        self, record: ImageRecord, vocabulary: Vocabulary, region: Region | None
    ) -> ImageDescription:
        frame = read_frame(record)
        size = frame.shape[1], frame.shape[0]
        sift_rows = extract_sift(record, self.keypoints)
        if region:
            positions = (sift_rows[:, :2] / size - region[:2]) / region[2:]
            sift_rows = sift_rows[np.all((positions >= 0) & (positions <= 1), axis=1)]
        summary = self._summarise_pixels(crop_region(frame, region))
        keypoints = vocabulary.quantise_keypoints(sift_rows)
        return ImageDescription(keypoints, summary / np.linalg.norm(summary), size)

    def describe_images(
        self, records: Sequence[ImageRecord], vocabulary: Vocabulary, region: Region | None = None
    ) -> Iterator[ImageDescription]:
        """Yield the description of each image, or of its `region`."""

        def describe_batch(batch: list[ImageRecord]) -> list[ImageDescription]:
            return [self._describe_image(record, vocabulary, region) for record in batch]

        for descriptions in map_batches(describe_batch, list(records), 4, "Describing"):
            yield from descriptions


@dataclass(frozen=True, eq=False)
class Match:
    """An indexed image, with its stored `path` and the `size` of its keypoints' frame."""

    path: str
    score: float
    similarity: float
    size: tuple[int, int]
    homography_fit: HomographyFit = field(repr=False)


def _find_top_indices(values: np.ndarray, count: int) -> np.ndarray:
    """Return the indices of the `count` largest non-negative `values`, largest first."""
    indices = np.sort(np.argpartition(-values, min(count, len(values)) - 1)[:count])
    indices = indices[values[indices] >= 0]
    return indices[np.argsort(-values[indices], kind="stable")]


def rank_images(index: IndexFile, query: ImageDescription, top: int) -> list[Match]:
    """Return the `top` best matches. Verified images come first, with scores above 1."""
    uses_network = bool(index.settings["network"])
    with _connection_lock:
        all_similarities = index.compute_similarities(query.keypoints)
        shortlist = _find_top_indices(all_similarities, max(_SHORTLIST_SIZE, top))
        if uses_network and len(shortlist):
            image_ids, summaries = index.summaries
            nearest = _find_top_indices(summaries @ query.summary + 1, _SHORTLIST_SIZE)
            shortlist = np.union1d(shortlist, image_ids[nearest])
        rows = index.read_image_rows(shortlist.tolist())
    if not rows:
        return []
    summary_similarities = np.clip(decode_summaries(rows) @ query.summary, 0, 1)
    word_similarities = all_similarities[[row["number"] for row in rows]]
    # In a product, each cue contributes by its ratios, whatever its range.
    scores = (0.01 + word_similarities) / 1.01 * (0.01 + summary_similarities) / 1.01
    if uses_network:
        scores = scores * summary_similarities**2
    candidates = np.union1d(
        _find_top_indices(scores, max(_VERIFIED_COUNT, min(top, _SHORTLIST_SIZE))),
        # An object under other lighting, or in a cluttered scene, matches only by its words.
        _find_top_indices(word_similarities, _VERIFIED_COUNT // 2),
    )
    fits = [HomographyFit(np.empty((0, 4)))] * len(rows)
    for i in candidates:
        with _connection_lock:
            keypoints = index.read_keypoints(rows[i]["number"])
        fits[i] = verify_keypoints(query.keypoints, keypoints)
        inlier_count = len(fits[i].inliers)
        if fits[i].is_verified:
            scores[i] = 1 + inlier_count + scores[i]
        else:
            odds = scores[i] * (1 + inlier_count / 4)
            scores[i] = odds / (1 + odds)
    return [
        Match(
            rows[i]["path"],
            float(scores[i]),
            float(word_similarities[i]),
            (rows[i]["width"], rows[i]["height"]),
            fits[i],
        )
        for i in _find_top_indices(scores, top)
    ]
