"""`benchmark` with all layers, against bare forward passes and against a plain script.

The script is a transformers loop with scikit-learn, pandas and rsatoolbox, and must give the same
scores. It needs `pip install rsatoolbox`.
"""

import os
import tempfile
import time
from collections import Counter
from contextlib import contextmanager
from itertools import batched
from unittest import mock

import numpy as np
import pandas as pd
import torch
from PIL import Image
from sklearn.linear_model import RidgeClassifier
from sklearn.metrics import cohen_kappa_score
from transformers import AutoModel
from transformers.models.auto.image_processing_auto import AutoImageProcessor

import glancelab as gl
from benchmarks.harness import DATA_DIRECTORY
from glancelab.benchmark.datasets.registry import get_data_set
from glancelab.benchmark.readouts import standardize_features
from glancelab.benchmark.task import prepare_tasks

NETWORK = "facebook/dinov2-small"
DATA_SETS = ["edges", "similarity"]
PEOPLE_DIRECTORY = DATA_DIRECTORY / "people" if DATA_DIRECTORY.is_dir() else None
BATCH_SIZE = 16
# Far fewer than our default of 2,000, which would take rsatoolbox too long.
PEER_DRAW_COUNT = 100

wall_seconds = Counter()
cpu_seconds = Counter()


@contextmanager
def measure_time(name):
    wall_start = time.perf_counter()
    cpu_start = time.process_time()
    yield
    wall_seconds[name] += time.perf_counter() - wall_start
    cpu_seconds[name] += time.process_time() - cpu_start


def extract_layers(module, processor, sources):
    """Return each block's class token and the output, as a list of (images, units) arrays."""
    batches = []
    for batch in batched(sources, BATCH_SIZE, strict=False):
        images = [
            Image.fromarray(source) if isinstance(source, np.ndarray) else Image.open(source)
            for source in batch
        ]
        images = [image.convert("RGB").resize((224, 224), Image.BICUBIC) for image in images]
        inputs = processor(images, return_tensors="pt", do_resize=False, do_center_crop=False)
        with measure_time("bare forward passes"), torch.inference_mode():
            output = module(**inputs, output_hidden_states=True)
            tokens = [module.layernorm(state[:, 0]) for state in output.hidden_states[1:]]
        batches.append(torch.stack([*tokens, output.pooler_output]).numpy())
    return list(np.concatenate(batches, axis=1))


def score_consistency(features, task):
    stimuli = task.data.stimuli
    predictions = np.empty(len(stimuli), object)
    for train_rows, test_rows in task.splits:
        train, test = standardize_features(features[train_rows], features[test_rows])
        classifier = RidgeClassifier().fit(train, stimuli["truth"][train_rows])
        predictions[test_rows] = classifier.predict(test)
    is_correct = pd.Series(predictions == stimuli["truth"].to_numpy(), stimuli["stimulus"])
    kappas = [
        cohen_kappa_score(trials["correct"] == 1, is_correct[trials["stimulus"]])
        for _, trials in task.data.trials.groupby("observer")
    ]
    return np.mean(kappas)


def run_plain_script(edges, similarity):
    import rsatoolbox

    with measure_time("plain script, scores only"):
        module = AutoModel.from_pretrained(NETWORK)
        processor = AutoImageProcessor.from_pretrained(NETWORK, backend="pil")
        layers = extract_layers(module, processor, edges.data.stimuli["image"])
        scores = [score_consistency(features, edges) for features in layers]
        layers = extract_layers(module, processor, similarity.data.stimuli["image"])
        people = rsatoolbox.rdm.RDMs(similarity.data.dissimilarities)
        matrices = [
            rsatoolbox.rdm.calc_rdm(rsatoolbox.data.Dataset(features), "correlation")
            for features in layers
        ]
        scores += [rsatoolbox.rdm.compare(matrix, people, "spearman").mean() for matrix in matrices]
    with measure_time(f"rsatoolbox's {PEER_DRAW_COUNT} bootstrap draws, in addition"):
        models = [rsatoolbox.model.ModelFixed("layer", matrix) for matrix in matrices]
        rsatoolbox.inference.eval_bootstrap(
            models, people, method="spearman", N=PEER_DRAW_COUNT, boot_noise_ceil=False
        )
    return scores


def run_glancelab():
    options = {"layers": "all", "data": PEOPLE_DIRECTORY}
    with (
        tempfile.TemporaryDirectory() as cache_directory,
        mock.patch.dict(os.environ, GLANCELAB_CACHE_GB="1"),
    ):
        if PEOPLE_DIRECTORY is not None:  # Otherwise the usual cache holds the downloads.
            os.environ["GLANCELAB_CACHE"] = cache_directory
        with measure_time("glancelab, with 2,000 draws"):
            table = gl.benchmark(NETWORK, DATA_SETS, **options).table
        with measure_time("glancelab again, with another seed and readout"):
            gl.benchmark(NETWORK, DATA_SETS, seed=1, readout="prototype", **options)
    is_layer_score = ~table["ranked"] & table["metric"].isin(["error_consistency", "rsa"])
    return table.loc[is_layer_score, "score"].to_numpy()


def main():
    data_sets = map(get_data_set, DATA_SETS)
    tasks = prepare_tasks([(item, item.load(PEOPLE_DIRECTORY)) for item in data_sets], seed=0)
    # Neither side is charged for imports, or for compiling kernels.
    AutoModel.from_pretrained(NETWORK)
    gl.benchmark("spectrum", DATA_SETS, data=PEOPLE_DIRECTORY, draws=100)
    peer_scores = run_plain_script(*tasks)
    difference = np.abs(run_glancelab() - peer_scores).max()
    print(f"{NETWORK}, all layers, {sum(len(task.images) for task in tasks)} images")
    print("| Job | Wall time (s) | CPU time (s) | Wall time over bare passes |")
    print("|---|---|---|---|")
    for name, seconds in wall_seconds.items():
        ratio = seconds / wall_seconds["bare forward passes"]
        print(f"| {name} | {seconds:.1f} | {cpu_seconds[name]:.1f} | {ratio:.2f} |")
    print(f"The {len(peer_scores)} scores differ by at most {difference:.1e}.")
