"""The feature stage of the fragment model: each fragment's best correlation in an image."""

from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np

from glancelab.data.image_records import ImageRecord
from glancelab.data.images import rescale_to_area
from glancelab.data.model_file import storable
from glancelab.features.correlation import FragmentMatcher
from glancelab.models.classifiers.margins import Margin
from glancelab.models.explanation import Panel
from glancelab.models.fragments.orientations import (
    OVERSAMPLING,
    OrientationMatcher,
    compute_orientation_map,
    count_cells,
)

_MAX_EXPLAINED_FRAGMENTS = 10


def preprocess_image(record: ImageRecord, side: int, detail: float | None) -> np.ndarray:
    """Scale the grey image to an area of `side`², and subtract a blur of `detail` pixels."""
    grey = rescale_to_area(record.pixels(grey=True), side)
    return grey if detail is None else 0.5 + grey - cv2.GaussianBlur(grey, (0, 0), detail)


def describe_orientations(record: ImageRecord, side: int, detail: float | None) -> np.ndarray:
    """Return the orientation map that covers `preprocess_image` with the same arguments."""
    oversampled_detail = None if detail is None else OVERSAMPLING * detail
    return compute_orientation_map(
        preprocess_image(record, OVERSAMPLING * side, oversampled_detail)
    )


@storable("fragments", keys={"centres": "places"})
@dataclass(frozen=True, eq=False)
class FragmentEncoder:
    """Fragments, each in the top left corner of its plane of `pixels`.

    `shapes` has rows (height, width). `centres` has rows (x, y), as fractions of the source image.
    `orientations` holds the fragments' orientation maps, laid out like `pixels`. They are matched
    in place of `pixels`, unless they are None.
    The other fields are the parameters of `FragmentsModel`.
    """

    pixels: np.ndarray
    shapes: np.ndarray
    centres: np.ndarray
    side: int
    detail: float | None
    scales: tuple[float, ...]
    tolerance: float
    orientations: np.ndarray | None = None

    def get_patch(self, index: int) -> np.ndarray:
        """Return the pixels of one fragment."""
        height, width = self.shapes[index]
        return self.pixels[index, :height, :width]

    def select_rows(self, rows: np.ndarray) -> FragmentEncoder:
        """Return an encoder with only the fragments at `rows`."""
        return replace(
            self,
            pixels=self.pixels[rows],
            shapes=self.shapes[rows],
            centres=self.centres[rows],
            orientations=None if self.orientations is None else self.orientations[rows],
        )

    @cached_property
    def _matcher(self) -> FragmentMatcher | OrientationMatcher:
        if self.orientations is None:
            patches = [self.get_patch(index) for index in range(len(self.pixels))]
            return FragmentMatcher(patches, self.centres, self.tolerance)
        planes = zip(self.orientations, count_cells(self.shapes), strict=True)
        maps = [plane[:row_count, :column_count] for plane, (row_count, column_count) in planes]
        return OrientationMatcher(maps, self.centres, self.tolerance)

    def _match_scales(self, record: ImageRecord) -> tuple[np.ndarray, np.ndarray]:
        """Return the (scales, fragments) best scores, and their top left corners (x, y)."""
        describe_image = preprocess_image if self.orientations is None else describe_orientations
        matches = [
            self._matcher.find_best_matches(
                describe_image(record, round(self.side * scale), self.detail)
            )
            for scale in self.scales
        ]
        scores, corners = zip(*matches, strict=True)
        return np.array(scores), np.array(corners)

    def encode_images(self, records: list[ImageRecord]) -> np.ndarray:
        """Return the (images, fragments) best correlations over positions and scales."""
        return np.array([self._match_scales(record)[0].max(axis=0) for record in records])

    def get_input_pixels(self, record: ImageRecord) -> np.ndarray:
        """Return the preprocessed image at a scale of 1."""
        return preprocess_image(record, self.side, self.detail)

    def explain_margin(self, record: ImageRecord, margin: Margin) -> list[Panel]:
        """Return a panel of the fragments whose removal changes the margin most."""
        scores, corners = self._match_scales(record)
        scale_indices = scores.argmax(axis=0)
        best = scale_indices, np.arange(scores.shape[1])
        vector = scores[best]
        ablated_vectors = np.where(np.eye(len(vector), dtype=bool), -1, vector)
        contributions = margin(vector[None]) - margin(ablated_vectors)
        pixels = record.pixels()
        zoom = (
            len(pixels)
            / len(self.get_input_pixels(record))
            / np.array(self.scales)[scale_indices, None]
        )
        centres = (corners[best] + self.shapes[:, ::-1] / 2) * zoom
        sides = self.shapes.prod(axis=1) ** 0.5 * zoom[:, 0]
        rows = np.argsort(-np.abs(contributions))[:_MAX_EXPLAINED_FRAGMENTS]
        boxes = np.column_stack([centres, sides, contributions])[rows[contributions[rows] != 0]]
        return [Panel("Fragments: solid for the label, dashed against", pixels, boxes=boxes)]
