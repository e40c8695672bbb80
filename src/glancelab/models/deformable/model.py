"""The estimator `deformable`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, Literal, cast

import numpy as np
from sklearn.utils.validation import check_is_fitted

from glancelab.compute.context import issue_warning
from glancelab.compute.tasks import map_batches
from glancelab.compute.workers import parallel_map, use_workers
from glancelab.data.image_records import ImageRecord, Images, open_images
from glancelab.data.images import ImageSource
from glancelab.errors import format_list
from glancelab.models.deformable.encoder import (
    DeformableEncoder,
    detect_shape_kind,
    extract_point_set,
    extract_point_sets,
    read_ink,
)
from glancelab.models.deformable.examples import ExampleClassifier
from glancelab.models.deformable.matching import BLANK_COST, Pose, WarpableShapes, match_examples
from glancelab.models.deformable.panels import render_warp
from glancelab.models.deformable.point_sets import make_point_set
from glancelab.models.deformable.tracing import ShapeKind
from glancelab.models.explanation import Explanation
from glancelab.models.incremental import IncrementalModel
from glancelab.validation.parameters import Count

_IMAGES_PER_TASK = 4


@dataclass(eq=False, repr=False, kw_only=True)
class DeformableModel(IncrementalModel):
    """Recognise a drawing or a silhouette by warping stored examples onto it.

    A class's score is minus the least cost among its examples. Position, scale and polarity have
    no effect, and a photograph is read through its edges. `transform` gives a histogram of the
    curves' positions and orientations, which involves no warp.

    Parameters
    ----------
    shapes : {"auto", "drawings", "silhouettes"}
        A drawing is reduced to the skeleton of its strokes, and a silhouette to its outer outline.
        `auto` decides from the thickness of the ink in the training images.
    pose : {"auto", "upright", "any"}
        `any` also tries rotations and mirror images. `auto` is `upright` for drawings, and `any`
        for silhouettes.
    candidates : int
        The maximum number of examples per class that are warped onto an image. They are those
        that fit best without a warp.

    References
    ----------
    Myronenko and Song (2010). Point set registration: coherent point drift. IEEE TPAMI 32(12).
    """

    name: ClassVar[str] = "deformable"
    learns_features: ClassVar[bool] = False

    shapes: Literal["auto", "drawings", "silhouettes"] = "auto"
    pose: Literal["auto", "upright", "any"] = "auto"
    candidates: Count = 5

    @property
    def _examples(self) -> ExampleClassifier:
        check_is_fitted(self, "classifier_")
        return cast(ExampleClassifier, self.classifier_)

    def _resolve_search(self, records: Sequence[ImageRecord]) -> tuple[ShapeKind, Pose]:
        """Return `shapes` and `pose`, with `auto` decided by `records`."""
        kind = detect_shape_kind(records) if self.shapes == "auto" else self.shapes
        if self.pose != "auto":
            return kind, self.pose
        return kind, "any" if kind == "silhouettes" else "upright"

    def _learn_encoder(self, records: list[ImageRecord], seed: int) -> DeformableEncoder:
        # Vectors must not depend on `records`. Among drawings, a solid figure is still outlined.
        return DeformableEncoder("drawings" if self.shapes == "auto" else self.shapes)

    def _learn_stages(
        self, records: list[ImageRecord], labels: np.ndarray, classes: np.ndarray, /
    ) -> None:
        self.fit_features(records)
        kind, pose = self._resolve_search(records)
        self._store_examples(
            ExampleClassifier.make_empty(kind, pose, self.candidates), records, labels
        )

    def _update_stages(
        self,
        records: list[ImageRecord],
        labels: np.ndarray,
        classes: np.ndarray,
        previous_indices: np.ndarray,
        /,
    ) -> None:
        relabelled = replace(self._examples, labels=previous_indices[self._examples.labels])
        self._store_examples(relabelled, records, labels)

    def _store_examples(
        self, previous: ExampleClassifier, records: list[ImageRecord], labels: np.ndarray
    ) -> None:
        self.classifier_ = examples = previous.add_examples(records, labels)
        is_blank = examples.shapes.is_blank[-len(records) :]
        _warn_of_blank_images(records, is_blank, "such an example matches no image")

    def class_scores(self, X: Images) -> np.ndarray:
        """Score each image for each class.

        Parameters
        ----------
        X : sequence of images
            The images to classify.

        Returns
        -------
        ndarray of shape (images, classes)
            Minus the least cost among each class's examples. A perfect match scores about 0, and
            a blank image −100.
        """
        examples = self._examples

        def score_batch(batch: list[ImageRecord]) -> np.ndarray:
            point_sets = [extract_point_set(record, examples.kind) for record in batch]
            return examples.compute_scores(np.array(point_sets))

        with use_workers(self.n_jobs):
            records = open_images(X)
            batches = map_batches(score_batch, records, _IMAGES_PER_TASK, "deformable: warping")
            scores = np.concatenate(list(batches))
        is_blank = (scores == -BLANK_COST).all(axis=1)
        _warn_of_blank_images(records, is_blank, f"every class scores {-BLANK_COST:g}")
        return scores

    def compute_distances(self, X: Images, others: Images | None = None, /) -> np.ndarray:
        """Compute the cost of warping images onto each other. The model need not be fitted.

        Parameters
        ----------
        X : sequence of images
            The images to explain.
        others : sequence of images, optional
            The examples that explain them. By default, `X` is compared with itself, and the costs
            of the two orders are averaged.

        Returns
        -------
        ndarray of shape (len(X), len(others))
            About 0 for equal shapes, and 100 if either image is blank.
        """
        self.validate_parameters()
        with use_workers(self.n_jobs):
            records = open_images(X)
            example_records = records if others is None else open_images(others)
            if self.has_classifier:
                kind, pose = self._examples.kind, self._examples.pose
            else:
                kind, pose = self._resolve_search(example_records)
            examples = WarpableShapes(extract_point_sets(example_records, kind))
            point_sets = (
                examples.point_sets if others is None else extract_point_sets(records, kind)
            )
            rows = parallel_map(
                lambda point_set: match_examples(point_set, examples, pose).costs, list(point_sets)
            )
        costs = np.array(rows)
        return (costs + costs.T) / 2 if others is None else costs

    def explain_prediction(self, image: ImageSource | ImageRecord) -> Explanation:
        """Show the warp of the best example, and the syntheses by the two best classes.

        Parameters
        ----------
        image : path, array or PIL image
            The image to classify.

        Returns
        -------
        Explanation
        """
        explanation = super().explain_prediction(image)
        examples = self._examples
        pixels = read_ink(open_images([image])[0]).trace_curves(examples.kind)
        matches = examples.match_point_set(make_point_set(pixels))
        labels = self.classes_.tolist()
        winner_panels, runner_up_panels = (
            render_warp(examples, pixels, matches, labels.index(label), label)
            for label in (explanation.label, explanation.runner_up)
        )
        panels = [*explanation.panels, *winner_panels, *runner_up_panels[1:]]
        return replace(explanation, panels=panels)


def _warn_of_blank_images(
    records: Sequence[ImageRecord], is_blank: np.ndarray, effect: str
) -> None:
    if is_blank.any():
        names = format_list([records[index].name for index in np.flatnonzero(is_blank).tolist()])
        issue_warning(f"deformable found no ink or edges in {names}; {effect}.")
