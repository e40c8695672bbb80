"""The detector as an estimator."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Annotated, ClassVar, Self, cast

import numpy as np
from pydantic import Field

from glancelab.compute.seeds import make_rng
from glancelab.compute.workers import use_workers
from glancelab.data.annotations import Annotations
from glancelab.data.boxes import BACKGROUND, Boxes, is_background, suppress_non_maxima
from glancelab.data.image_records import ImageRecord, compute_signatures, open_images
from glancelab.data.images import as_grey, read_upright_size
from glancelab.data.model_file import storable
from glancelab.errors import GlancelabError
from glancelab.features.hog import BINS
from glancelab.features.patches import resample_window
from glancelab.models.base import ImageModel
from glancelab.models.classifiers.margins import Margin
from glancelab.models.classifiers.passthrough import PassthroughClassifier
from glancelab.models.detector.training import Scene, Trainer
from glancelab.models.detector.windows import Window
from glancelab.models.explanation import Panel, render_edge_strokes
from glancelab.validation.parameters import Fraction, Positive

WindowSide = Annotated[int, Field(ge=12, le=256)]
_MIN_WINDOW_AREA = 24**2
_MAX_WINDOW_AREA = 4000


def _get_image_bounds(grey: np.ndarray) -> np.ndarray:
    return np.array([0, 0, *grey.shape[::-1]])


@storable("hog windows", keys={"mining_rounds": "mined"})
@dataclass(frozen=True, eq=False)
class WindowEncoder:
    """A window for each class, and the number of accepted rounds of hard negative mining."""

    windows: tuple[Window, ...]
    mining_rounds: tuple[int, ...]

    def _score_image(self, grey: np.ndarray) -> list[np.ndarray]:
        bounds = _get_image_bounds(grey)
        return [window.score_features(window.describe_box(grey, bounds)) for window in self.windows]

    def encode_images(self, records: list[ImageRecord]) -> np.ndarray:
        """Return the (images, windows) scores, taking each whole image as one box."""
        rows = [self._score_image(record.pixels(grey=True)) for record in records]
        return np.array(rows, np.float32)

    def get_input_pixels(self, record: ImageRecord) -> np.ndarray:
        """Return the grey image, resized to the first window."""
        grey = record.pixels(grey=True)
        return resample_window(grey, _get_image_bounds(grey), self.windows[0].size)

    def explain_margin(self, record: ImageRecord, margin: Margin) -> list[Panel]:
        """Return panels of the best window's contributions and of its weights."""
        grey = record.pixels(grey=True)
        window = self.windows[self.encode_images([record]).argmax()]
        features = window.describe_box(grey, _get_image_bounds(grey))
        contributions = (features.reshape(window.weights.shape) * window.weights).sum(axis=-1)
        edges = window.weights.reshape(*contributions.shape, 4, BINS).sum(axis=2)
        return [
            Panel("Each block's contribution to the best score", grey, evidence=contributions),
            Panel("The edges that this window looks for", render_edge_strokes(edges, np.pi, 15)),
        ]


def _make_crop_scene(record: ImageRecord, label: int) -> Scene:
    size = record.pixels().shape[1::-1]
    truth = Boxes.from_arrays([0, 0, *size], 1, label)
    return Scene(partial(record.pixels, grey=True), size, truth, is_crop=True)


def _make_annotated_scene(
    record: ImageRecord, boxes: Boxes, class_indices: dict[str, int]
) -> Scene:
    """Scale `boxes` from the file's pixels to the record's, and label them by class index."""
    size = record.pixels().shape[1::-1]
    bounds = boxes.bounds * np.tile(np.divide(size, read_upright_size(record.source)), 2)
    truth = Boxes.from_arrays(
        bounds, boxes.scores, [class_indices.get(label) for label in boxes.labels]
    )
    return Scene(partial(record.pixels, grey=True), size, truth)


@dataclass(eq=False, repr=False, kw_only=True)
class DetectorModel(ImageModel):
    """Dalal and Triggs' (2005) detector: a linear SVM on HOG, slid over an image pyramid.

    As a classifier, it scores each whole image as one window.

    Parameters
    ----------
    window : (int, int), optional
        The window's width and height in pixels. By default it has the examples' median aspect
        ratio and area, up to 4,000 pixels.
    cell : int
        The side of a HOG cell, in pixels.
    C : float
        The SVM's penalty for margin violations.
    mirror : bool
        Whether to train on the mirror image of each example too.
    mining_rounds : int
        The maximum number of rounds of hard negative mining. A round is accepted only if it
        improves detection on held-out images.
    smallest : float
        The size of the smallest object to detect, as a multiple of the window.
    levels : int
        The number of pyramid levels per octave.
    overlap : float
        A box is suppressed if its intersection over union with a better box exceeds this.
    """

    name: ClassVar[str] = "detector"
    features_need_labels: ClassVar[bool] = True

    window: tuple[WindowSide, WindowSide] | None = None
    cell: Annotated[int, Field(ge=3, le=16)] = 5
    C: Positive = 0.01
    mirror: bool = True
    mining_rounds: Annotated[int, Field(ge=0, le=10)] = 2
    smallest: Annotated[float, Field(ge=0.25, le=100)] = 0.75
    levels: Annotated[int, Field(ge=1, le=32)] = 8
    overlap: Fraction = 0.3

    def _scan_image(
        self, window: Window, grey: np.ndarray, min_score: float, label: object = None
    ) -> Boxes:
        scales = window.iterate_scales(grey.shape, self.smallest, self.levels)
        return window.scan_pyramid(grey, scales, min_score, label)

    def _make_initial_window(self, object_sizes: np.ndarray) -> Window:
        """Return zero weights, for objects whose rows (width, height) are `object_sizes`."""
        aspect_root = np.clip(np.median(object_sizes[:, 0] / object_sizes[:, 1]), 0.1, 10) ** 0.5
        # A window larger than the examples would never detect objects of their size.
        area = np.clip(np.median(object_sizes.prod(axis=1)), _MIN_WINDOW_AREA, _MAX_WINDOW_AREA)
        size = self.window or area**0.5 * np.array([aspect_root, 1 / aspect_root])
        columns, rows = np.maximum(np.rint(np.divide(size, self.cell)).astype(int) - 1, 1)
        return Window(np.zeros((rows, columns, 4 * BINS), np.float32), 0.0, self.cell)

    def _fit_scenes(self, scenes: list[Scene], classes: np.ndarray) -> None:
        classifier = PassthroughClassifier.from_classes(classes)
        windows = []
        round_counts = []
        for label in classifier.list_categories(classes):
            bounds = np.concatenate([scene.get_object_bounds(label) for scene in scenes])
            initial_window = self._make_initial_window(bounds[:, 2:])
            rng = make_rng(self._derive_seed("detector"), label)
            trainer = Trainer(label, initial_window, self.C, self.mirror, self._scan_image, rng)
            window, round_count = trainer.train_window(scenes, self.mining_rounds)
            windows.append(window)
            round_counts.append(round_count)
        self.encoder_ = WindowEncoder(tuple(windows), tuple(round_counts))
        self.classifier_ = classifier

    def _learn_stages(
        self, records: list[ImageRecord], labels: np.ndarray, classes: np.ndarray
    ) -> None:
        scenes = list(map(_make_crop_scene, records, labels.tolist(), strict=True))
        self._fit_scenes(scenes, classes)

    def fit_boxes(self, annotations: Annotations, background: Sequence[ImageRecord] = ()) -> Self:
        """Train on images with bounding boxes. Everything outside a class's boxes is negative.

        Parameters
        ----------
        annotations : Annotations
            The image files and their boxes. Boxes marked difficult or as a crowd are ignored.
        background : sequence of ImageRecord
            Further images that contain no object.

        Returns
        -------
        DetectorModel
            This model, fitted.
        """
        self.validate_parameters()
        all_boxes = Boxes.from_parts(annotations.boxes)
        labels = set(all_boxes.labels[all_boxes.scores > 0])
        if not labels:
            raise GlancelabError(f"{annotations.name}: every box is marked difficult or a crowd.")
        classes = np.array(sorted({BACKGROUND, *labels}))
        class_indices = {label: index for index, label in enumerate(classes)}
        with use_workers(self.n_jobs):
            records = [*open_images(annotations.files), *background]
            truths = annotations.boxes + [Boxes.from_parts([])] * len(background)
            scenes = [
                _make_annotated_scene(record, boxes, class_indices)
                for record, boxes in zip(records, truths, strict=True)
            ]
            self._fit_scenes(scenes, classes)
            self.training_signatures_ = compute_signatures(records)
        self.classes_ = classes
        return self

    def locate_objects(self, pixels: np.ndarray, min_score: float) -> Boxes:
        """Detect objects of every class in one image.

        Parameters
        ----------
        pixels : ndarray of shape (height, width) or (height, width, 3)
            The image, with values from 0 to 1.
        min_score : float
            Only boxes with a greater SVM score are returned. The decision boundary is 0.

        Returns
        -------
        Boxes
            The boxes in pixels, best first, after non-maximum suppression.
        """
        encoder = cast(WindowEncoder, self.encoder_)
        grey = as_grey(pixels)
        labels = self.classes_[~is_background(self.classes_)].tolist()
        boxes = Boxes.from_parts(
            self._scan_image(window, grey, min_score, label)
            for window, label in zip(encoder.windows, labels, strict=True)
        )
        return suppress_non_maxima(boxes, self.overlap)
