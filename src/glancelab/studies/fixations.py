"""Renninger (2003): fixation strategies for learning a shape."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import ClassVar

import numpy as np
lazy from scipy.signal import savgol_filter
lazy from sklearn.metrics import cohen_kappa_score

from glancelab.compute.seeds import make_rng
from glancelab.compute.workers import parallel_map
from glancelab.data.paths import PathLike
from glancelab.data.tables.files import read_table
from glancelab.data.tables.values import parse_numbers
from glancelab.report.studies.fixations import make_strategy_sections
from glancelab.shape.events import detect_fixations, find_runs
from glancelab.shape.fixations import STRATEGIES, Viewer
from glancelab.shape.gaze_files import read_gaze
from glancelab.shape.outlines import as_pairs
from glancelab.stats.inference import estimate_mean
from glancelab.stimuli.silhouettes import Silhouettes, overlay_components, sample_component
from glancelab.studies.findings import Findings, Row, make_row
from glancelab.studies.protocol import Settings, find_data_directory
from glancelab.validation.parameters import Count

# The constants of the fixation detector were tuned on these recordings of the Lund set.
_TUNING_RECORDINGS = ("TH34_img_Europe", "UH29_img_Europe", "UL43_img_Rome")
_CODER_COLUMNS = ("label_mn", "label_ra")
_FIXATION_CODE = 1
# The velocity-threshold baseline.
_SMOOTHING_SECONDS = 0.02
_MAX_DEGREES_PER_SECOND = 30
_MIN_FIXATION_SECONDS = 0.05


@dataclass(frozen=True)
class FixationsStudy:
    """The information that each strategy gains, and the accuracy of fixation detection.

    Parameters
    ----------
    shapes : int
        The number of generated silhouettes.
    fixations : int
        The number of fixations per silhouette.
    """

    QUICK: ClassVar[Settings] = {"shapes": 3}

    shapes: Count = 50
    fixations: Count = 8

    def run(self, data: PathLike | None, seed: int) -> Findings:
        """Scan silhouettes made from the objects in `data` or, without it, from random blobs."""
        objects = None
        if data is not None:
            objects = Silhouettes.read(find_data_directory(data, "silhouettes"))

        def scan_shape(index: int) -> tuple[Viewer, dict[str, np.ndarray]]:
            rng = make_rng(seed, "novel", index)
            viewer = Viewer.of(
                as_pairs(
                    overlay_components(
                        sample_component(objects, rng), sample_component(objects, rng)
                    )
                )
            )
            return viewer, {
                name: viewer.plan_fixations(name, self.fixations, rng) for name in STRATEGIES
            }

        scans = parallel_map(scan_shape, range(self.shapes), "Scanning")
        information = {
            name: np.array([viewer.compute_information(paths[name]) for viewer, paths in scans])
            for name in STRATEGIES
        }
        rows = []
        for name, curves in information.items():
            estimate = estimate_mean(curves[:, -1], bounds=(0, 1))
            measure = f"Information after {self.fixations} fixations: {name}"
            rows.append(make_row(measure, None, estimate, "mean"))
        for name in STRATEGIES:
            ratios = [_compute_curvature_ratio(viewer, paths[name]) for viewer, paths in scans]
            estimate = estimate_mean(ratios, bounds=(0, np.inf))
            measure = f"Curvature at fixations, relative to the mean: {name}"
            rows.append(make_row(measure, None, estimate, "mean", unit=""))
        remarks = [
            "There are no human fixations on silhouettes to check these against. She found that "
            "the model favours high curvature, as people do, but gathers information too "
            "efficiently."
        ]
        recordings = _find_test_recordings(data) if data else []
        if recordings:
            rows += compute_coder_agreement(recordings)
            remarks.append(
                "The recordings test only how we find fixations, on files that its constants "
                "were not chosen on."
            )
        make_sections = partial(make_strategy_sections, *scans[0], information)
        components = "objects" if objects else "random blobs"
        summary = f"{self.shapes} novel silhouettes, each two {components} overlaid; seed {seed}."
        title = "Where to look at a shape (Renninger 2003)"
        return Findings("fixations", title, summary, rows, remarks, make_sections)


def _compute_curvature_ratio(viewer: Viewer, path: np.ndarray) -> float:
    """Return the curvature at the edgelets nearest to `path`, relative to the outline's mean."""
    tangents = np.roll(viewer.edgelets, -1) - viewer.edgelets
    # Five edgelets on each side span about half a degree.
    turning_angles = np.abs(np.angle(np.roll(tangents, -5) / np.roll(tangents, 5)))
    nearest_edgelets = np.abs(path[:, None] - viewer.edgelets).argmin(axis=1)
    return float(turning_angles[nearest_edgelets].mean() / turning_angles.mean())


def _find_test_recordings(data: PathLike) -> list[Path]:
    files = sorted(Path(data, "gaze", "lund2013").glob("*.csv"))
    return [file for file in files if file.stem not in _TUNING_RECORDINGS]


def _classify_by_velocity(seconds: np.ndarray, degrees: np.ndarray) -> np.ndarray:
    """Return whether each sample is part of a fixation, by a fixed velocity threshold."""
    period = np.median(np.diff(seconds))
    odd_window = max(round(_SMOOTHING_SECONDS / period) | 1, 3)
    velocity = savgol_filter(degrees, odd_window, 2, deriv=1, delta=period, axis=0, mode="nearest")
    is_fixation = np.hypot(*velocity.T) < _MAX_DEGREES_PER_SECOND
    for start, end in zip(*find_runs(is_fixation), strict=True):
        is_fixation[start:end] = (end - start) * period >= _MIN_FIXATION_SECONDS
    return is_fixation


def _label_samples(file: Path) -> list[np.ndarray]:
    """Return the fixation masks of our detector, the velocity baseline and the two coders."""
    (recording,) = read_gaze(file, screen_px=(1024, 768), screen_cm=(38, 30), distance_cm=67)
    fixations = detect_fixations(recording.seconds, *recording.degrees.T)
    times = recording.seconds[:, None]
    is_inside = (times >= fixations["start"].to_numpy()) & (times <= fixations["end"].to_numpy())
    baseline_mask = _classify_by_velocity(recording.seconds, recording.degrees)
    table = read_table(file, dict.fromkeys(_CODER_COLUMNS, ()))
    coder_masks = [parse_numbers(table, column) == _FIXATION_CODE for column in _CODER_COLUMNS]
    return [is_inside.any(axis=1), baseline_mask, *coder_masks]


def compute_coder_agreement(files: list[Path]) -> list[Row]:
    """Return Cohen's κ on which samples are fixations, pooled over recordings of the Lund set."""
    ours, baseline, coder_mn, coder_ra = np.hstack([_label_samples(file) for file in files])
    pairs = {
        "a plain 30°/s rule with coder MN": (baseline, coder_mn),
        "a plain 30°/s rule with coder RA": (baseline, coder_ra),
        "ours with coder MN": (ours, coder_mn),
        "ours with coder RA": (ours, coder_ra),
        "the coders": (coder_mn, coder_ra),
    }
    measure = f"Finding fixations in {len(files)} recordings, κ"
    return [
        Row(f"{measure}: {name}", None, float(cohen_kappa_score(*masks)), unit="")
        for name, masks in pairs.items()
    ]
