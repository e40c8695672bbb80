"""The fragment model as an estimator."""

import math
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
from pydantic import Field
from scipy import special

from glancelab.compute.context import issue_warning
from glancelab.compute.limits import check_array_size
from glancelab.compute.seeds import make_rng
from glancelab.compute.workers import parallel_map
from glancelab.data.boxes import is_background
from glancelab.data.image_records import ImageRecord
from glancelab.data.model_file import storable
from glancelab.errors import GlancelabError, format_list
from glancelab.features.correlation import FragmentMatcher
from glancelab.models.base import ImageModel, Parameters
from glancelab.models.classifiers.linear import Linear
from glancelab.models.fragments.candidates import (
    cut_orientation_patches,
    cut_patches,
    sample_windows,
    stack_patches,
)
from glancelab.models.fragments.encoder import (
    FragmentEncoder,
    describe_orientations,
    preprocess_image,
)
from glancelab.models.fragments.information import find_best_thresholds, select_fragments
from glancelab.models.fragments.orientations import BIN_COUNT, count_cells
from glancelab.validation.parameters import Count, Fraction

FragmentSide = Annotated[int, Field(ge=3, le=256)]
Scale = Annotated[float, Field(ge=0.25, le=4)]
_MIN_CANDIDATES_PER_CLASS = 30
_MIN_SCORE_DEVIATION = 0.01
# Exceeding every one of 19 permutations is significant at p = 0.05.
_PERMUTATION_COUNT = 19
_MIN_TESTABLE_CLASS_SIZE = 8
# The values that a model file implies if it does not store these parameters.
_IMPLIED_PARAMETERS: Parameters = {"descriptor": "pixels", "softness": 0.0}


def cut_candidates(
    greys: list[np.ndarray], count: int, shapes: list[tuple[int, int]], rng: np.random.Generator
) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """Return up to `count` random non-flat patches, and their centres as fractions of the image."""
    return cut_patches(greys, sample_windows(greys, count, shapes, rng))


def _exceeds_chance(scores: np.ndarray, is_member: np.ndarray, bits: np.ndarray) -> bool:
    """Run a permutation test on the best fragment; with few images, any information passes."""
    if not bits.any():
        return False
    if min(is_member.sum(), (~is_member).sum()) < _MIN_TESTABLE_CLASS_SIZE:
        return True
    # A fragment's perfect match in its source image is no evidence.
    unbiased_scores = np.where(scores > 0.9999, np.median(scores, axis=0), scores)

    def compute_max_bits(labels: np.ndarray) -> float:
        return find_best_thresholds(unbiased_scores, labels)[1].max()

    rng = make_rng(0, "shuffles")
    observed = compute_max_bits(is_member)
    return all(
        observed > compute_max_bits(rng.permutation(is_member)) for _ in range(_PERMUTATION_COUNT)
    )


def _compute_presence(
    scores: np.ndarray, thresholds: np.ndarray, widths: np.ndarray | None
) -> np.ndarray:
    """Return each fragment's presence: a logistic function of its score, or a step if no widths."""
    if widths is None:
        return (scores > thresholds).astype(float)
    return special.expit((scores - thresholds) / widths).astype(float)


def _compute_log_odds(presence: np.ndarray, is_member: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each fragment's Laplace-smoothed log likelihood ratio when present, and absent."""
    member_rate, other_rate = (
        (np.sum(presence * subset, axis=0) + 1) / (subset.sum(axis=0) + 2)
        for subset in (is_member, ~is_member)
    )
    return np.log(member_rate / other_rate), np.log((1 - member_rate) / (1 - other_rate))


@storable("fragment votes", keys={"class_indices": "owners", "candidate_statistics": "survey"})
@dataclass(frozen=True, eq=False)
class FragmentClassifier:
    """Naive Bayes on which fragments exceed their `thresholds`.

    Each fragment belongs to the class in `class_indices`, about which it carries `bits`.
    `candidate_statistics` has a row (area as a fraction of the image, bits) for every candidate.
    `widths` are the scales of the logistic thresholds; with None, presence is binary.
    """

    thresholds: np.ndarray
    linear: Linear
    class_indices: np.ndarray
    bits: np.ndarray
    candidate_statistics: np.ndarray
    widths: np.ndarray | None = None

    def compute_scores(self, vectors: np.ndarray) -> np.ndarray:
        """Return the (images, classes) log likelihood ratios."""
        return self.linear.compute_scores(_compute_presence(vectors, self.thresholds, self.widths))


@dataclass(eq=False, repr=False, kw_only=True)
class FragmentsModel(ImageModel):
    """Ullman, Vidal-Naquet and Sali's (2002) image fragments, selected by added information.

    Parameters
    ----------
    count : int
        The number of fragments to select for each class.
    candidates : int
        The total number of random fragments to select from; at least 30 for each class.
    side : int
        An image is scaled to the area of a square with this side, in pixels.
    sizes : int or tuple of int
        The sides of the fragments, in pixels of the scaled image.
    scales : float or tuple of float
        The factors by which an image is scaled further; a fragment's best match is used.
    tolerance : float
        The maximum distance of a match from the fragment's source position, as a fraction of the
        image. With 1, the whole image is searched.
    detail : float or None
        The standard deviation, in pixels, of a Gaussian blur that is subtracted first, so that
        illumination gradients do not dominate the matches. None disables the subtraction.
    descriptor : {"orientations", "pixels"}
        What is correlated. `orientations` are histograms of unsigned gradient orientation, which
        match an object on a light or a dark background. `pixels` are grey levels.
    softness : float
        The scale of a fragment's logistic threshold, in standard deviations of its scores outside
        its class. With 0, a fragment is either present or absent.
    """

    name: ClassVar[str] = "fragments"
    features_need_labels: ClassVar[bool] = True

    count: Annotated[int, Field(ge=1, le=1000)] = 60
    candidates: Count = 1000
    side: Annotated[int, Field(ge=16, le=512)] = 64
    sizes: FragmentSide | Annotated[tuple[FragmentSide, ...], Field(min_length=1)] = (
        8,
        12,
        16,
        22,
        30,
    )
    scales: Scale | Annotated[tuple[Scale, ...], Field(min_length=1)] = 1.0
    tolerance: Fraction = 1.0
    detail: Annotated[float, Field(ge=0.5, le=100)] | None = 3.0
    descriptor: Literal["orientations", "pixels"] = "orientations"
    softness: Annotated[float, Field(ge=0, le=10)] = 1.0

    @classmethod
    def from_stored_parts(cls, parameters: Parameters, *args: Any, **parts: Any) -> Self:
        """Build a fitted model from the contents of a model file.

        Parameters
        ----------
        parameters : dict
            The constructor parameters. A file without `descriptor` and `softness` matches pixels,
            with binary presence.
        *args, **parts
            The other arguments of `ImageModel.from_stored_parts`.
        """
        return super().from_stored_parts(_IMPLIED_PARAMETERS | parameters, *args, **parts)

    def _sample_candidates(
        self, records: list[ImageRecord], labels: np.ndarray, object_classes: np.ndarray
    ) -> tuple[FragmentEncoder, np.ndarray]:
        """Return random fragments of the `object_classes`, and the class index of each."""
        shapes = [(size, size) for size in np.atleast_1d(self.sizes).tolist()]
        count_per_class = max(self.candidates // len(object_classes), _MIN_CANDIDATES_PER_CLASS)
        map_shape = (*count_cells(np.array(max(shapes))), BIN_COUNT)
        uses_orientations = self.descriptor == "orientations"
        value_count = max(shapes)[0] ** 2 + (math.prod(map_shape) if uses_orientations else 0)
        candidate_bytes = 4 * (int(value_count) + 10 * len(records))
        total_bytes = count_per_class * len(object_classes) * candidate_bytes
        check_array_size(total_bytes, "The candidates", "use fewer")
        rng = make_rng(self._derive_seed("fragments"))
        patches: list[np.ndarray] = []
        orientation_patches: list[np.ndarray] = []
        centres: list[np.ndarray] = []
        class_indices: list[int] = []
        for class_index in object_classes.tolist():
            rows = rng.permutation(np.flatnonzero(labels == class_index))[:count_per_class]
            greys = [preprocess_image(records[row], self.side, self.detail) for row in rows]
            windows = sample_windows(greys, count_per_class, shapes, rng)
            if uses_orientations:
                maps = [describe_orientations(records[row], self.side, self.detail) for row in rows]
                orientation_patches += cut_orientation_patches(maps, windows)
            class_patches, class_centres = cut_patches(greys, windows)
            patches += class_patches
            centres += class_centres
            class_indices += [class_index] * len(class_patches)
        if not patches:
            raise GlancelabError(
                "fragments found none to cut: the images are flat, or smaller than "
                f"sizes={self.sizes} at side={self.side}."
            )
        encoder = FragmentEncoder(
            stack_patches(patches, max(shapes)),
            np.array([patch.shape for patch in patches]),
            np.array(centres),
            int(self.side),
            self.detail,
            tuple(np.atleast_1d(self.scales).tolist()),
            self.tolerance,
            stack_patches(orientation_patches, map_shape) if uses_orientations else None,
        )
        return encoder, np.array(class_indices)

    def _learn_stages(
        self, records: list[ImageRecord], labels: np.ndarray, classes: np.ndarray
    ) -> None:
        object_classes = np.flatnonzero(~is_background(classes))
        pool, class_indices = self._sample_candidates(records, labels, object_classes)
        scores = np.concatenate(
            parallel_map(
                lambda record: pool.encode_images([record]), records, "Matching candidates", 8
            )
        )
        thresholds = np.zeros(len(class_indices), np.float32)
        bits = np.zeros(len(class_indices))
        selected = []
        inseparable_classes = []
        for class_index in object_classes:
            columns = np.flatnonzero(class_indices == class_index)
            is_member = labels == class_index
            class_scores = scores[:, columns]
            thresholds[columns], bits[columns] = find_best_thresholds(class_scores, is_member)
            member_means = scores[is_member][:, columns].mean(axis=0)
            margins = member_means - scores[~is_member][:, columns].mean(axis=0)
            is_present = class_scores > thresholds[columns]
            best = select_fragments(is_present, is_member, bits[columns], margins, self.count)
            selected += columns[best].tolist()
            if not _exceeds_chance(class_scores, is_member, bits[columns]):
                inseparable_classes.append(classes[class_index])
        if inseparable_classes:
            issue_warning(
                f"Nothing separates {format_list(inseparable_classes)} from the rest: no fragment "
                "is more informative than with shuffled labels."
            )
        # Without an informative fragment, the model has one fragment with a weight of zero.
        rows = np.array(selected or [0])
        membership = class_indices[rows, None] == np.arange(len(classes))
        if not selected:
            membership[:] = False
        is_in_class = labels[:, None] == class_indices[rows]
        widths = None
        if self.softness > 0:
            deviations = scores[:, rows].std(axis=0, where=~is_in_class)
            widths = self.softness * np.maximum(deviations, _MIN_SCORE_DEVIATION)
        presence = _compute_presence(scores[:, rows], thresholds[rows], widths)
        present_odds, absent_odds = _compute_log_odds(presence, is_in_class)
        linear = Linear(
            membership * (present_odds - absent_odds)[:, None], absent_odds @ membership
        )
        area_fractions = pool.shapes.prod(axis=1) / self.side**2
        statistics = np.column_stack([area_fractions, bits]).astype(np.float32)
        self.encoder_ = pool.select_rows(rows)
        self.classifier_ = FragmentClassifier(
            thresholds[rows], linear, class_indices[rows], bits[rows], statistics, widths
        )

    def match_patch(self, patch: ImageRecord, samples: list[ImageRecord]) -> list[float]:
        """Search for an image patch in whole images, without scaling either.

        Parameters
        ----------
        patch : ImageRecord
            The template.
        samples : list of ImageRecord
            The images to search.

        Returns
        -------
        list of float
            The best normalised cross-correlation in each sample, from −1 to 1.
        """
        matcher = FragmentMatcher([patch.pixels(grey=True)])
        return [
            float(matcher.find_best_matches(sample.pixels(grey=True))[0][0]) for sample in samples
        ]
