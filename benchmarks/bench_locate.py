"""Detection and search against OpenCV and faiss, on one core."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import cv2
import faiss
import numpy as np
from scipy import sparse
from sklearn.preprocessing import normalize

import glancelab as gl
from benchmarks.harness import DATA_DIRECTORY, measure_best_times, print_comparison, time_call
from glancelab.compute.workers import use_workers
from glancelab.data.images import write_image
from glancelab.retrieval.descriptions import compute_colour_histogram


def benchmark_detection(temporary_directory):
    install = [
        sys.executable,
        "-m",
        "pip",
        "install",
        "-q",
        "--no-deps",
        "--target",
        temporary_directory / "cv",
    ]
    subprocess.run([*install, "opencv-contrib-python-headless"], check=True, capture_output=True)
    model = gl.learn(
        DATA_DIRECTORY / "uiuc-cars" / "train",
        None,
        "detector",
        shots=100,
        settings={"smallest": 1.0},
    )
    for file in sorted((DATA_DIRECTORY / "ukbench").iterdir())[:40:4]:
        write_image(
            temporary_directory / "vga" / f"{file.stem}.png", gl.read_image(file, grey=True)
        )
    for name, directory in (
        ("UIUC scene", DATA_DIRECTORY / "uiuc-cars" / "test"),
        ("640×480", temporary_directory / "vga"),
    ):
        images = [gl.read_image(file) for file in directory.iterdir()]
        (our_seconds,), _ = measure_best_times(
            lambda images=images: [model.locate_objects(i, 0) for i in images], rounds=2
        )
        command = [sys.executable, Path(__file__).with_name("opencv_hog.py"), directory]
        peer_output = subprocess.check_output(
            command, env=os.environ | {"PYTHONPATH": str(temporary_directory / "cv")}
        )
        print_comparison(
            f"Detection, {name}", our_seconds / len(images), "OpenCV", float(peer_output)
        )


class Peer:
    """RootSIFT, 10,000 words by two levels of k-means, tf-idf, our colour cue, and RANSAC."""

    def __init__(self, files):
        self.sift = cv2.SIFT_create(1000)
        self.features = [self.extract_features(file) for file in files]
        all_descriptors = np.concatenate([descriptors for _, descriptors, _ in self.features])
        coarse = faiss.Kmeans(128, 100, niter=4)
        coarse.train(all_descriptors)
        cells = coarse.assign(all_descriptors)[1]
        centres = []
        for cell in range(100):
            fine = faiss.Kmeans(128, 100, niter=4, min_points_per_centroid=1)
            members = all_descriptors[cells == cell]
            fine.train(np.resize(members, (max(len(members), 100), 128)))
            centres.append(fine.centroids)
        self.words = faiss.IndexIVFFlat(coarse.index, 128, 100)
        self.words.is_trained = True
        self.coarse = coarse
        self.words.add(np.concatenate(centres))
        counts = np.array([self.count_words(descriptors) for _, descriptors, _ in self.features])
        self.idf = np.log(len(files) / np.maximum((counts > 0).sum(axis=0), 1))
        self.vectors = sparse.csr_array(normalize(counts * self.idf))
        self.colours = np.array([colour for *_, colour in self.features])

    def extract_features(self, file):
        image = cv2.imread(str(file))
        points, descriptors = self.sift.detectAndCompute(image, None)
        return (
            cv2.KeyPoint.convert(points),
            np.sqrt(normalize(descriptors, "l1")),
            compute_colour_histogram(image[..., ::-1]),
        )

    def count_words(self, descriptors):
        return np.bincount(self.words.search(descriptors, 1)[1][:, 0].clip(0), minlength=10_000)

    def search_image(self, file):
        points, descriptors, colour = self.extract_features(file)
        scores = self.vectors @ normalize([self.count_words(descriptors) * self.idf])[0]
        scores *= self.colours @ colour
        for row in np.argsort(-scores)[:20]:
            candidate_points, candidate_descriptors, _ = self.features[row]
            distances, nearest = faiss.knn(descriptors, candidate_descriptors, 2)
            is_match = distances[:, 0] < 0.64 * distances[:, 1]
            if is_match.sum() >= 12:
                inliers = cv2.findHomography(
                    points[is_match],
                    candidate_points[nearest[is_match, 0]],
                    cv2.RANSAC,
                    5,
                    maxIters=200,
                )[1]
                inlier_count = len(np.unique(nearest[is_match, 0][inliers.ravel() > 0]))
                if inlier_count >= 12:
                    scores[row] += inlier_count
        return np.argsort(-scores)[:4]


def benchmark_retrieval(temporary_directory):
    faiss.omp_set_num_threads(1)
    files = sorted((DATA_DIRECTORY / "ukbench").iterdir())
    gl.index(files[:4], temporary_directory / "warm")
    gl.search(temporary_directory / "warm", files[:1])
    index_seconds, _ = time_call(lambda: gl.index(files, temporary_directory / "index"))
    query_seconds, table = time_call(lambda: gl.search(temporary_directory / "index", files, top=4))
    peer_index_seconds, peer = time_call(lambda: Peer(files))
    peer_query_seconds, peer_rankings = time_call(lambda: list(map(peer.search_image, files)))
    our_rankings = [
        [files.index(Path(match["image"])) for match in matches] for matches in table["matches"]
    ]
    truth = np.arange(len(files))[:, None] // 4
    note = "scores " + " and ".join(
        f"{4 * np.mean(np.array(rankings) // 4 == truth):.2f}"
        for rankings in (our_rankings, peer_rankings)
    )
    print_comparison(
        f"Indexing {len(files)} photographs", index_seconds, "OpenCV and faiss", peer_index_seconds
    )
    print_comparison(
        "A query",
        query_seconds / len(files),
        "OpenCV and faiss",
        peer_query_seconds / len(files),
        note,
    )


def main():
    with tempfile.TemporaryDirectory() as temporary_directory, use_workers(1):
        benchmark_detection(Path(temporary_directory))
        benchmark_retrieval(Path(temporary_directory))
