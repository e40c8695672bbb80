"""`words`, from files to labels, against the same model from OpenCV, faiss and scikit-learn."""

from concurrent.futures import ThreadPoolExecutor

import cv2
import faiss
import numpy as np
from sklearn.svm import LinearSVC

import glancelab as gl
from benchmarks.harness import print_comparison, split_scenes, time_call
from glancelab.compute.workers import get_worker_count
from glancelab.features.local import make_multiscale_grid
from glancelab.features.samplers import make_regions


def run_peer(train, labels, test, words, patches, sizes, threads):
    """Train and predict with threads over images, and a Hellinger map for a linear SVM."""
    _, positions, sides = make_multiscale_grid(patches, sizes)
    cells = [(positions * 2**level).astype(int) @ (1, 2**level) for level in range(3)]
    keypoints = {}

    def compute_descriptors(path):
        grey = cv2.imread(path, cv2.IMREAD_GRAYSCALE)
        if grey.shape not in keypoints:
            regions = make_regions(positions, sides, grey.shape).tolist()
            keypoints[grey.shape] = [cv2.KeyPoint(x, y, size / 6, 0) for x, y, size in regions]
        return cv2.SIFT_create().compute(grey, keypoints[grey.shape])[1].astype(np.uint8)

    def compute_root_sift(descriptors):
        descriptors = descriptors.astype(np.float32)
        return np.sqrt(descriptors / np.maximum(descriptors.sum(axis=1, keepdims=True), 1))

    def compute_pyramid(descriptors):
        word_indices = codebook.index.search(compute_root_sift(descriptors), 1)[1][:, 0]
        levels = [
            weight * np.bincount(cell * words + word_indices, minlength=4**level * words)
            for level, (cell, weight) in enumerate(zip(cells, (0.25, 0.25, 0.5), strict=True))
        ]
        return np.sqrt(np.concatenate(levels) / len(word_indices))

    cv2.setNumThreads(1)
    faiss.omp_set_num_threads(threads)
    with ThreadPoolExecutor(threads, initializer=faiss.omp_set_num_threads, initargs=(1,)) as pool:
        training_descriptors = list(pool.map(compute_descriptors, train))
        rng = np.random.default_rng(0)
        quota = 100 * words // len(train)
        sample = np.concatenate(
            [rng.permutation(descriptors)[:quota] for descriptors in training_descriptors]
        )
        codebook = faiss.Kmeans(128, words, niter=15, seed=0)
        codebook.train(compute_root_sift(sample))
        classifier = LinearSVC(C=10).fit(
            np.array(list(pool.map(compute_pyramid, training_descriptors))), labels
        )
        return classifier.predict(
            np.array(list(pool.map(lambda path: compute_pyramid(compute_descriptors(path)), test)))
        )


def compare_with_peer(train, test, name, **settings):
    threads = get_worker_count()
    training_paths, test_paths = (
        [record.name for record in image_set.images] for image_set in (train, test)
    )
    model = gl.make_model("words", n_jobs=threads, **settings)
    model.fit(training_paths[::50], train.labels[::50]).predict(test_paths[:2])  # Load the kernels.
    our_seconds, predictions = time_call(
        lambda: model.fit(training_paths, train.labels).predict(test_paths)
    )
    arguments = model.words, model.patches, model.patch_sizes, threads
    peer_seconds, peer_predictions = time_call(
        lambda: run_peer(training_paths, train.labels, test_paths, *arguments)
    )
    our_accuracy = np.mean(predictions == test.labels)
    peer_accuracy = np.mean(peer_predictions == test.labels)
    note = f"accuracy {our_accuracy:.1%}; peer {peer_accuracy:.1%}"
    job = f"`words` {name}, {len(train):,} + {len(test):,} files, {threads} threads"
    print_comparison(job, our_seconds, "OpenCV + faiss + scikit-learn", peer_seconds, note)


def main():
    train, test = split_scenes(100, 100)
    compare_with_peer(train, test, "by default")
    compare_with_peer(
        train, test, "at 400 words, 1,000 patches", words=400, patches=1000, patch_sizes=(16,)
    )
