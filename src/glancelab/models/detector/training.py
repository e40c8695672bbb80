"""Training one class's window on scenes, with hard negative mining validated on held-out ones."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import batched

import numpy as np

from glancelab.compute.progress import log_status
from glancelab.compute.workers import parallel_map
from glancelab.data.boxes import Boxes, compute_iou_matrix, suppress_non_maxima
from glancelab.features.patches import resample_window
from glancelab.models.detector.scoring import (
    MAX_SCORED_DETECTIONS,
    make_overlap_criterion,
    rank_detections,
)
from glancelab.models.detector.svm import fit_svm
from glancelab.models.detector.windows import Window

_MAX_POSITIVES = 3000
_MAX_RANDOM_NEGATIVES = 2000
_MAX_RANDOM_NEGATIVES_PER_SCENE = 50
_MAX_SCANNED_SCENES = 200
_MAX_HARD_NEGATIVES_PER_SCENE = 12
# A box is a negative if its intersection over union with every object is below these.
_MAX_RANDOM_NEGATIVE_OVERLAP = 0.1
_MAX_HARD_NEGATIVE_OVERLAP = 0.4
# A mosaic is a square of tiles, with objects in tiles that do not touch each other.
_MOSAIC_SIDE = 5
_OBJECT_TILES = tuple(row * _MOSAIC_SIDE + column for row in (1, 3) for column in (1, 3))


@dataclass(frozen=True, eq=False)
class Scene:
    """An image of `size` (width, height) with its `truth`. A crop is one object or background."""

    read_grey: Callable[[], np.ndarray]
    size: tuple[int, int]
    truth: Boxes
    is_crop: bool = False

    def get_object_bounds(self, label: object, *, include_ignored: bool = False) -> np.ndarray:
        """Return rows (x, y, width, height) of the objects with `label`."""
        min_score = 0 if include_ignored else 1
        return self.truth[(self.truth.labels == label) & (self.truth.scores >= min_score)].bounds

    def has_object(self, label: object) -> bool:
        """Return whether the scene has an object with `label` that is not ignored."""
        return len(self.get_object_bounds(label)) > 0


# A scene, and rows (x, y, width, height) in it.
type _SceneBounds = tuple[Scene, np.ndarray]


@dataclass(frozen=True, eq=False)
class Trainer:
    """Trains the window of `label`. `scan_image` returns an image's boxes above a score."""

    label: object
    initial_window: Window
    cost: float
    mirror: bool
    scan_image: Callable[[Window, np.ndarray, float], Boxes]
    rng: np.random.Generator

    def _describe_boxes(self, tasks: list[_SceneBounds]) -> np.ndarray:
        """Return a row of HOG features for each box."""

        def describe_scene(task: _SceneBounds) -> list[np.ndarray]:
            scene, bounds = task
            grey = scene.read_grey()
            return [self.initial_window.describe_box(grey, box) for box in bounds]

        nonempty_tasks = [(scene, bounds) for scene, bounds in tasks if len(bounds)]
        scene_rows = parallel_map(describe_scene, nonempty_tasks, chunk_size=8)
        features = [row for rows in scene_rows for row in rows]
        shape = len(features), self.initial_window.weights.size
        return np.array(features, np.float32).reshape(shape)

    def _add_mirrored(self, bounds: np.ndarray) -> np.ndarray:
        if not self.mirror:
            return bounds
        # A box with a negative width is read from right to left.
        mirrored = bounds * (1, 1, -1, 1) + bounds[:, 2:3] * (1, 0, 0, 0)
        return np.concatenate([bounds, mirrored])

    def _match_aspect_ratio(self, bounds: np.ndarray) -> np.ndarray:
        """Return boxes with the window's aspect ratio, and the centres and areas of `bounds`."""
        window_size = self.initial_window.size
        areas = bounds[:, 2:].prod(axis=1, keepdims=True)
        sizes = window_size * np.sqrt(areas / window_size.prod())
        return np.hstack([bounds[:, :2] + (bounds[:, 2:] - sizes) / 2, sizes])

    def _jitter_bounds(self, bounds: np.ndarray) -> np.ndarray:
        """Translate each box by up to half a cell, which is the position error of a scan."""
        window = self.initial_window
        shifts = self.rng.uniform(-0.5, 0.5, (len(bounds), 2)) * window.cell / window.size
        return np.hstack([bounds[:, :2] + bounds[:, 2:] * shifts, bounds[:, 2:]])

    def _sample_positives(self, scenes: Sequence[Scene]) -> np.ndarray:
        """Return the features of each object, and of a jittered copy."""
        tasks = []
        remaining_count = _MAX_POSITIVES
        for scene in scenes:
            bounds = scene.get_object_bounds(self.label)[: max(remaining_count, 0)]
            if not scene.is_crop:
                bounds = self._match_aspect_ratio(bounds)
            bounds = self._add_mirrored(bounds)
            tasks.append((scene, np.concatenate([bounds, self._jitter_bounds(bounds)])))
            remaining_count -= len(bounds)
        return self._describe_boxes(tasks)

    def _compute_max_overlaps(self, scene: Scene, bounds: np.ndarray) -> np.ndarray:
        objects = scene.get_object_bounds(self.label, include_ignored=True)
        return compute_iou_matrix(bounds, objects).max(axis=1, initial=0)

    def _sample_negative_bounds(self, scene: Scene, count: int) -> np.ndarray:
        """Return up to `count` random boxes without an object, and their mirror images."""
        window_size = self.initial_window.size
        max_scale = np.min(scene.size / window_size)
        scales = np.geomspace(min(max_scale, 1), max_scale, 64)[self.rng.integers(64, size=count)]
        sizes = scales[:, None] * window_size
        bounds = np.hstack([self.rng.random((count, 2)) * (scene.size - sizes), sizes])
        if scene.is_crop:
            # The first box is the whole crop. Only a crop larger than the window has others.
            random_count = count - 1 if max_scale > 1.2 else 0
            bounds = np.vstack([(0, 0, *scene.size), bounds[:random_count]])
        is_negative = self._compute_max_overlaps(scene, bounds) < _MAX_RANDOM_NEGATIVE_OVERLAP
        return self._add_mirrored(bounds[is_negative])

    def _sample_negatives(self, scenes: Sequence[Scene]) -> np.ndarray:
        """Return the features of random boxes without an object."""
        sources = [
            scene for scene in scenes if not (scene.is_crop and scene.has_object(self.label))
        ][:_MAX_RANDOM_NEGATIVES]
        count = min(_MAX_RANDOM_NEGATIVES // max(len(sources), 1), _MAX_RANDOM_NEGATIVES_PER_SCENE)
        return self._describe_boxes(
            [(scene, self._sample_negative_bounds(scene, count)) for scene in sources]
        )

    def _make_mosaic(self, positives: Sequence[Scene], negatives: Sequence[Scene]) -> Scene:
        """Return a scene of window-sized tiles, with the `positives` among random negatives."""
        size = self.initial_window.size
        tiles = [
            (scene, self.rng.permutation(self._sample_negative_bounds(scene, 2))[0])
            for scene in self.rng.choice(np.array(negatives), _MOSAIC_SIDE**2)
        ]
        object_bounds = []
        for tile_index, scene in zip(_OBJECT_TILES, positives, strict=False):
            tiles[tile_index] = scene, scene.truth.bounds[0]
            row, column = divmod(tile_index, _MOSAIC_SIDE)
            object_bounds.append((*(size * (column, row)), *size))
        pixels = np.array([resample_window(scene.read_grey(), box, size) for scene, box in tiles])
        grid = pixels.reshape(_MOSAIC_SIDE, _MOSAIC_SIDE, *size[::-1])
        mosaic = grid.swapaxes(1, 2).reshape(_MOSAIC_SIDE * size[::-1])
        truth = Boxes.from_arrays(object_bounds, 1, self.label)
        return Scene(mosaic.view, tuple(_MOSAIC_SIDE * size), truth)

    def _make_scannable_scenes(self, scenes: Sequence[Scene]) -> list[Scene]:
        """Return scenes larger than the window; crops are assembled into mosaics."""
        crops = [scene for scene in scenes if scene.is_crop]
        positives = [crop for crop in crops if crop.has_object(self.label)]
        negatives = [crop for crop in crops if not crop.has_object(self.label)]
        window_size = self.initial_window.size
        scannable = [scene for scene in scenes if not scene.is_crop]
        scannable += [crop for crop in negatives if np.min(crop.size / window_size) > 1.5]
        if negatives:
            positives = positives[: len(_OBJECT_TILES) * _MAX_SCANNED_SCENES]
            for batch in batched(positives, len(_OBJECT_TILES), strict=False):
                scannable.append(self._make_mosaic(batch, negatives))
        return [
            scannable[row] for row in self.rng.permutation(len(scannable))[:_MAX_SCANNED_SCENES]
        ]

    def _scan_scenes(self, window: Window, scenes: Sequence[Scene]) -> list[Boxes]:
        """Return each scene's boxes that violate the margin of a negative."""
        return parallel_map(lambda scene: self.scan_image(window, scene.read_grey(), -1.0), scenes)

    def _mine_hard_negatives(self, window: Window, scenes: Sequence[Scene]) -> np.ndarray:
        """Return the features of the best false detections, including poorly localised ones."""
        tasks = []
        for scene, boxes in zip(scenes, self._scan_scenes(window, scenes), strict=True):
            is_false = self._compute_max_overlaps(scene, boxes.bounds) < _MAX_HARD_NEGATIVE_OVERLAP
            hardest = suppress_non_maxima(boxes[is_false], 0.5, 1, _MAX_HARD_NEGATIVES_PER_SCENE)
            tasks.append((scene, hardest.bounds))
        return self._describe_boxes(tasks)

    def _evaluate_window(self, window: Window, scenes: Sequence[Scene]) -> tuple[float, float]:
        """Return average precision and, to break ties, the margin over the best false boxes."""
        detections = [
            suppress_non_maxima(replace(boxes, labels=np.full(len(boxes), self.label, object)))
            for boxes in self._scan_scenes(window, scenes)
        ]
        truth = [scene.truth for scene in scenes]
        ranked = rank_detections(detections, truth, self.label, make_overlap_criterion(0.5))
        scored = Boxes.from_parts(boxes[:MAX_SCORED_DETECTIONS] for boxes in detections)
        scores = np.sort(scored.scores)[::-1][: len(ranked.is_correct)]
        true_scores = scores[ranked.is_correct]
        false_scores = np.append(scores[~ranked.is_correct], -1)[: ranked.object_count // 10 + 1]
        margin = float(true_scores.mean() - false_scores.mean()) if len(true_scores) else 0.0
        return ranked.average_precision, margin

    def _split_scenes(
        self, scenes: Sequence[Scene], max_rounds: int
    ) -> tuple[list[Scene], list[Scene]]:
        """Return training and held-out scenes; none are held out if mining cannot be validated."""
        shuffled = [scenes[row] for row in self.rng.permutation(len(scenes))]
        # Every fifth scene is held out, so sorting stratifies the split.
        shuffled.sort(key=lambda scene: scene.has_object(self.label))
        held_out = shuffled[4::5]
        if not (max_rounds and any(scene.has_object(self.label) for scene in held_out)):
            return shuffled, []
        return [scene for row, scene in enumerate(shuffled) if row % 5 != 4], held_out

    def train_window(self, scenes: Sequence[Scene], max_rounds: int) -> tuple[Window, int]:
        """Return the window, and the number of accepted rounds of hard negative mining."""
        training, held_out = self._split_scenes(scenes, max_rounds)
        positives = self._sample_positives(training)
        negatives = [self._sample_negatives(training)]
        window = fit_svm(self.initial_window, positives, negatives, self.cost)
        if not held_out:
            return window, 0
        mining_scenes = self._make_scannable_scenes(training)
        validation_scenes = self._make_scannable_scenes(held_out)
        best_quality = self._evaluate_window(window, validation_scenes)
        accepted_rounds = 0
        for _ in range(max_rounds):
            hard_negatives = self._mine_hard_negatives(window, mining_scenes)
            candidate = fit_svm(window, positives, [*negatives, hard_negatives], self.cost)
            quality = self._evaluate_window(candidate, validation_scenes)
            log_status(
                f"Mining takes held-out average precision from {best_quality[0]:.1%} "
                f"to {quality[0]:.1%}"
            )
            if quality <= best_quality:
                break
            window = candidate
            best_quality = quality
            negatives.append(hard_negatives)
            accepted_rounds += 1
        positives = np.concatenate([positives, self._sample_positives(held_out)])
        negatives.append(self._sample_negatives(held_out))
        return fit_svm(window, positives, negatives, self.cost), accepted_rounds
