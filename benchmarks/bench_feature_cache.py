"""Each stage that learns nothing: the CPU time to compute it, and to store and load its result."""

import os
import tempfile
from functools import partial
from unittest import mock

import numpy as np

import glancelab as gl
from benchmarks.harness import format_duration, load_scenes, measure_cpu_seconds
from glancelab import features
from glancelab.compute.feature_cache import FeatureCache
from glancelab.compute.workers import use_workers
from glancelab.features.blobs import find_parts
from glancelab.features.local import LocalFeatures
from glancelab.models.constellation import regions
from glancelab.models.hmax.architecture import make_mutch_lowe_architecture, make_serre_architecture
from glancelab.models.hmax.s1_c1 import compute_c1
from glancelab.models.spectrum import SpectrumEncoder
from glancelab.retrieval.descriptions import extract_sift

IMAGE_COUNT = 4


def make_stages():
    """Return, by name, a function of an image record."""

    def on_grey(function, *arguments):
        return lambda record: function(record.pixels(grey=True), *arguments)

    def make_c1_stage(architecture):
        return lambda record: compute_c1(architecture, architecture.get_input_pixels(record))

    words = gl.make_model("words")
    grid = LocalFeatures("grid", "sift", words.patches, words.patch_sizes, root=True)
    stages = {
        "C1 of `hmax`": make_c1_stage(make_mutch_lowe_architecture(140, 11, 12, 0.5)),
        "C1 of `hmax-serre`": make_c1_stage(make_serre_architecture(140)),
        "`spectrum`": lambda record: SpectrumEncoder("log-power").encode_images([record]),
        "Dense SIFT of `words`": on_grey(grid.extract_bag),
        "Filter responses of `textons`": on_grey(features.filter_responses),
        "HOG": on_grey(features.hog_blocks),
        "Keypoints of `index`": lambda record: extract_sift(record, 1000),
        "Parts of `configural`": on_grey(find_parts, 12),
        "Salient regions of `constellation`": on_grey(
            lambda grey: regions.extract_salient_regions(regions.make_salient_frame(grey), 20)
        ),
        "Dense regions of `constellation`": on_grey(
            lambda grey: regions.extract_dense_regions(regions.make_dense_frame(grey))
        ),
    }
    for sampler in ("dog", "harris", "saliency", "segments"):
        detector = LocalFeatures(sampler, count=words.patches, sizes=words.patch_sizes)
        stages[f"Regions of `sampler={sampler}`"] = on_grey(detector.find_regions)
    return stages


def measure_stage(name, compute, record):
    """Return the seconds to compute, store and load one image's result."""
    with mock.patch.dict(os.environ, GLANCELAB_CACHE_GB="0"):
        value = compute(record)
        compute_seconds = measure_cpu_seconds(partial(compute, record), 2)
    cache = FeatureCache[object](name, 1, {})
    store_seconds = measure_cpu_seconds(partial(cache.store_value, record.digest, value), 1)
    load_seconds = measure_cpu_seconds(partial(cache.load_value, record.digest), 1)
    return compute_seconds, store_seconds, load_seconds


def main():
    images = load_scenes().images
    records = images[:: len(images) // IMAGE_COUNT][:IMAGE_COUNT]
    print("| Stage, one scene | Computing | Storing | Loading |")
    with (
        tempfile.TemporaryDirectory() as directory,
        mock.patch.dict(os.environ, GLANCELAB_CACHE=directory, GLANCELAB_CACHE_GB="1"),
        use_workers(1),
    ):
        for name, compute in make_stages().items():
            seconds = np.median([measure_stage(name, compute, record) for record in records], 0)
            print("|", " | ".join([name, *map(format_duration, seconds)]), "|", flush=True)
