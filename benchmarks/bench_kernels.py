"""Dense SIFT, Fisher encoding and Kadir-Brady regions against their peers, on one thread."""

import cv2
import numpy as np
from skimage.feature import fisher_vector as skimage_fisher
from skimage.filters.rank import entropy
from skimage.morphology import disk
from sklearn.mixture import GaussianMixture

from benchmarks import vlfeat
from benchmarks.harness import load_scenes, measure_best_times, print_comparison, sample_grey_images
from glancelab import features
from glancelab.compute.workers import use_workers
from glancelab.data.images import as_bytes
from glancelab.features.projection import learn_projection


def format_median_cosine(a, b):
    a, b = np.atleast_2d(a, b)
    norms = np.linalg.norm(a, axis=1) * np.linalg.norm(b, axis=1)
    return f"median cosine {np.median(np.sum(a * b, axis=1)[norms > 0] / norms[norms > 0]):.3f}"


def make_opencv_keypoints(positions, size):
    return [cv2.KeyPoint(float(x), float(y), size / 6, 0) for x, y in positions]


def benchmark_dense_sift(images, step, name):
    count = len(images)
    job = f"Dense SIFT, {name}, step {step}"
    sift = cv2.SIFT_create()
    levels = [as_bytes(image) for image in images]
    points = [make_opencv_keypoints(features.dense_sift(image, step)[0], 16) for image in images]
    jobs = [
        lambda: [features.dense_sift(image, step, 16)[1] for image in images],
        lambda: [sift.compute(*pair)[1] for pair in zip(levels, points, strict=True)],
    ]
    if vlfeat.library:
        jobs.append(lambda: [vlfeat.dense_sift(image, step, 16) for image in images])
    times, results = measure_best_times(*jobs)
    our_descriptors = np.concatenate(results[0])
    # OpenCV's orientation bins run in the opposite direction.
    opencv_descriptors = (
        np.concatenate(results[1]).reshape(-1, 16, 8)[..., -np.arange(8)].reshape(-1, 128)
    )
    print_comparison(
        job,
        times[0] / count,
        "OpenCV",
        times[1] / count,
        format_median_cosine(our_descriptors, opencv_descriptors),
    )
    if vlfeat.library:
        # VLFeat centres its first cell on pixel 0, and ours is at 1.5.
        crops = [np.ascontiguousarray(image[2:-1, 2:-1]) for image in images]
        vlfeat_descriptors = np.concatenate([vlfeat.dense_sift(crop, step, 16) for crop in crops])
        print_comparison(
            job,
            times[0] / count,
            "VLFeat, flat window",
            times[2] / count,
            format_median_cosine(our_descriptors, vlfeat_descriptors),
        )


def benchmark_fisher_vector(images):
    descriptors = [features.dense_sift(image, 4)[1] for image in images]
    project = learn_projection(np.concatenate(descriptors), 64)
    bags = [project(image_descriptors) for image_descriptors in descriptors]
    mixture = features.learn_mixture(np.concatenate(bags[4:]), 256)
    peer = GaussianMixture(len(mixture.weights), covariance_type="diag")
    peer.weights_ = mixture.weights
    peer.means_ = mixture.means
    peer.covariances_ = mixture.variances
    peer.precisions_cholesky_ = mixture.variances**-0.5
    bags = bags[:4]
    jobs = [
        lambda: [features.fisher_vector(bag, mixture) for bag in bags],
        lambda: [skimage_fisher(bag, peer, improved=True) for bag in bags],
    ]
    if vlfeat.library:
        jobs.append(lambda: [vlfeat.fisher_vector(bag, mixture) for bag in bags])
    times, results = measure_best_times(*jobs)
    job = f"Fisher vector, {len(bags[0]):,} × 64, 256 components"
    skimage_vectors = np.array(results[1])[:, len(mixture.weights) :] * np.repeat(
        [1, -1], mixture.means.size
    )
    print_comparison(
        job,
        times[0] / 4,
        "scikit-image",
        times[1] / 4,
        format_median_cosine(results[0], skimage_vectors),
    )
    if vlfeat.library:
        print_comparison(
            job, times[0] / 4, "VLFeat", times[2] / 4, format_median_cosine(results[0], results[2])
        )


def benchmark_saliency(images, radii):
    levels = [as_bytes(image) >> 4 for image in images]
    discs = [disk(radius) for radius in range(radii[0], radii[1] + 1)]
    (our_seconds, peer_seconds), _ = measure_best_times(
        lambda: [features.kadir_brady(image, 200, radii) for image in images],
        lambda: [entropy(image, disc) for image in levels for disc in discs],
        rounds=3,
    )
    job = f"Kadir-Brady, radii {radii[0]} to {radii[1]}"
    note = "the peer computes only the entropies"
    print_comparison(
        job, our_seconds / len(images), "scikit-image", peer_seconds / len(images), note
    )


def main():
    if not vlfeat.library:
        print("VLFeat is not installed (Debian: libvlfeat-dev), so its rows are omitted.")
    images = sample_grey_images(load_scenes(), 26)
    with use_workers(1):
        benchmark_dense_sift(images, 8, "a scene")
        benchmark_dense_sift(images, 4, "a scene")
        benchmark_dense_sift([np.tile(images[3], (4, 4))], 8, "1 megapixel")
        benchmark_fisher_vector(images)
        benchmark_saliency(images[:4], (12, 30))
        benchmark_saliency(images[:4], (5, 15))
