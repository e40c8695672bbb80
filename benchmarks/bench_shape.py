"""The shape tools against SciPy, REMoDNaV and plain NumPy, on one core."""

import logging
from itertools import combinations, islice

import cv2
import numpy as np
from remodnav.clf import EyegazeClassifier
from scipy.spatial import procrustes

import glancelab as gl
from benchmarks.harness import DATA_DIRECTORY, format_duration, measure_best_times, print_comparison
from glancelab.compute.workers import use_workers
from glancelab.shape.fixations import compute_entropies

SCREEN = {"screen_px": (1024, 768), "screen_cm": (38, 30), "distance_cm": 67}


def benchmark_distances():
    rng = np.random.default_rng(0)
    sample_size = 20_000
    shapes = rng.normal(size=(16, 2)) + rng.normal(0, 0.1, (2000, 16, 2))
    pairs = list(islice(combinations(range(len(shapes)), 2), sample_size))
    (our_seconds, peer_seconds), (matrix, looped) = measure_best_times(
        lambda: gl.shape.distance_matrix(shapes, "full"),
        lambda: [procrustes(shapes[i], shapes[j])[2] for i, j in pairs],
        rounds=2,
    )
    error = np.abs(matrix[tuple(np.transpose(pairs))] - np.sqrt(looped)).max()
    note = f"within {error:.0e}; the loop's time is scaled up from {sample_size:,} pairs"
    print_comparison(
        "All pairs of 2,000 shapes",
        our_seconds,
        "SciPy",
        peer_seconds * 1_999_000 / sample_size,
        note,
    )


def benchmark_fixation_detection():
    logging.getLogger("remodnav").setLevel(logging.ERROR)
    files = [
        f
        for f in sorted((DATA_DIRECTORY / "gaze" / "lund2013").glob("*.csv"))
        if "UH47" not in f.name
    ]
    recordings = [gl.shape.read_gaze(file, **SCREEN)[0] for file in files]

    def run_remodnav(recording):
        classifier = EyegazeClassifier(px2deg=1, sampling_rate=500)
        return classifier(classifier.preproc(np.rec.fromarrays(recording.degrees.T, names="x,y")))

    (our_seconds, peer_seconds), _ = measure_best_times(
        lambda: [gl.shape.detect_fixations(r.seconds, *r.degrees.T) for r in recordings],
        lambda: list(map(run_remodnav, recordings)),
        rounds=3,
    )
    print_comparison(f"Fixations in {len(files)} recordings", our_seconds, "REMoDNaV", peer_seconds)


def benchmark_fixation_map(mask):
    viewer = gl.shape.Viewer.of(mask)
    state = viewer.update_posterior(viewer.make_prior(), 1 + 1j)
    (our_seconds, peer_seconds), (gains, remaining_entropies) = measure_best_times(
        lambda: viewer.compute_priority("global", state),
        lambda: [
            compute_entropies(viewer.update_posterior(state, position)).sum()
            for position in viewer.candidates.ravel()
        ],
        rounds=3,
    )
    error = np.abs(
        gains.ravel() / (compute_entropies(state).sum() - np.array(remaining_entropies)) - 1
    ).max()
    print_comparison(
        f"A map of {gains.size:,} fixations",
        our_seconds,
        "NumPy",
        peer_seconds,
        f"within {error:.0e}",
    )


def benchmark_parts(masks):
    for zoom in (1, 3.16):
        resized = [cv2.resize(mask.view(np.uint8), None, fx=zoom, fy=zoom) > 0 for mask in masks]
        (seconds,), _ = measure_best_times(
            lambda s=resized: list(map(gl.shape.segment_parts, s)), rounds=2
        )
        duration = format_duration(seconds / len(masks))
        print(f"| Parts of a shape, {zoom**2:.0f}× the area | {duration} |")


def main():
    files = sorted(
        f for f in (DATA_DIRECTORY / "silhouettes").rglob("*") if f.suffix in (".png", ".gif")
    )
    masks = [gl.shape.read_mask(file) for file in files[::20]]
    with use_workers(1):
        benchmark_distances()
        benchmark_fixation_detection()
        benchmark_fixation_map(masks[0])
        benchmark_parts(masks)
