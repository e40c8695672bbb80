"""Agarwal, Awan and Roth (2004): detection of side views of cars."""

from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import ClassVar, cast

import numpy as np

from glancelab.commands.learn import learn
from glancelab.compute.seeds import make_rng
from glancelab.compute.workers import parallel_map
from glancelab.data.annotations import read_annotations
from glancelab.data.boxes import Boxes
from glancelab.data.images import read_image, rescale_image
from glancelab.data.paths import PathLike
from glancelab.errors import GlancelabError
from glancelab.models.adapters import resolve_models
from glancelab.models.detector.model import DetectorModel
from glancelab.models.detector.scoring import match_by_ellipse, rank_detections
from glancelab.report.studies.cars import make_car_sections
from glancelab.stats.accuracy import compute_wilson_interval
from glancelab.studies.findings import Findings, Row
from glancelab.studies.protocol import Settings, find_data_directory
from glancelab.validation.options import format_option
from glancelab.validation.parameters import Count

# The model and the test whose detections the report shows.
_MAIN_CONDITION = ("detector", "as they are")
# Below the decision threshold of 0, so that the precision-recall curve reaches equal error.
_MIN_SCORE = -1.0


@dataclass(frozen=True)
class CarsStudy:
    """The recall of the sliding-window detector, with and without hard-negative mining.

    Parameters
    ----------
    shots : int, optional
        The number of training crops of cars; by default, all.
    scenes : int
        The maximum number of test scenes.
    model_settings : dict
        Parameters of the detector, as `detector.KEY`.
    """

    QUICK: ClassVar[Settings] = {"shots": 100, "scenes": 20}

    shots: Count | None = None
    scenes: Count = 1000
    model_settings: dict[str, object] = field(default_factory=dict)

    def run(self, data: PathLike | None, seed: int) -> Findings:
        """Train and test on the UIUC car set in `data`."""
        if data is None or not Path(data).is_dir():
            raise GlancelabError(
                f"cars needs {format_option('data')}: a directory with UIUC's train/car, "
                "train/background, test and trueLocations.txt."
            )
        directory = find_data_directory(data, "uiuc-cars")
        annotations = read_annotations(directory / "trueLocations.txt")
        scenes = [read_image(file) for file in annotations.files[: self.scenes]]
        truth = annotations.boxes[: self.scenes]
        tests = {
            "as they are": (scenes, truth),
            "rescaled by 0.8 to 2.2": _rescale_scenes(scenes, truth, seed),
        }
        detector = resolve_models("detector", self.model_settings)["detector"]
        detector = cast(DetectorModel, detector)
        variants = {"detector": detector, "without mining": replace(detector, mining_rounds=0)}
        rows = []
        curves = {}
        detections = {}
        for name, unfitted in variants.items():
            model = learn(directory / "train", None, unfitted, shots=self.shots, seed=seed)
            for test_name, (images, true_boxes) in tests.items():
                boxes = _locate_cars(cast(DetectorModel, model), images, test_name)
                detections[name, test_name] = boxes
                curve = rank_detections(boxes, true_boxes, "car", match_by_ellipse)
                curves[f"{name}, {test_name}"] = curve
                recall = curve.equal_error_recall
                interval = compute_wilson_interval(recall, curve.object_count)
                measure = f"Recall at equal error, {curve.object_count} cars {test_name}: {name}"
                rows.append(Row(measure, None, recall, interval))
        names = [file.name for file in annotations.files]
        make_sections = partial(
            make_car_sections, curves, scenes, detections[_MAIN_CONDITION], names
        )
        summary = (
            f"{len(model.training_digests_):,} training crops; {len(scenes)} test scenes; "
            f"seed {seed}."
        )
        remarks = [
            "We search all scales in both tests.",
            "The rescaled scenes are our own test, not the data set's multi-scale one.",
        ]
        title = "Finding cars (Agarwal, Awan and Roth 2004)"
        return Findings("cars", title, summary, rows, remarks, make_sections)


def _locate_cars(model: DetectorModel, scenes: list[np.ndarray], label: str) -> list[Boxes]:
    return parallel_map(lambda pixels: model.locate_objects(pixels, _MIN_SCORE), scenes, label)


def _rescale_scenes(
    scenes: list[np.ndarray], truth: list[Boxes], seed: int
) -> tuple[list[np.ndarray], list[Boxes]]:
    """Rescale each scene and its boxes by a log-uniform factor from 0.8 to 2.2."""
    scales = np.exp(make_rng(seed, "zooms").uniform(np.log(0.8), np.log(2.2), len(scenes)))
    rescaled_scenes = list(map(rescale_image, scenes, scales, strict=True))
    rescaled_truth = [
        replace(boxes, bounds=boxes.bounds * scale)
        for boxes, scale in zip(truth, scales, strict=True)
    ]
    return rescaled_scenes, rescaled_truth
