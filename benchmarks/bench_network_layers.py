"""All of a network's layers against its bare forward passes, and the feature cache."""

import os
import tempfile
import time
from pathlib import Path
from unittest import mock

import torch
from PIL import Image
from transformers import AutoModel
from transformers.models.auto.image_processing_auto import AutoImageProcessor

import glancelab as gl
from benchmarks.harness import (
    locate_image_set,
    measure_best_times,
    measure_command,
    print_comparison,
)
from glancelab.models.deep.layers import compute_layer_features
from glancelab.models.deep.runtime import use_one_torch_thread

NETWORKS = ("microsoft/resnet-50", "facebook/dinov2-small")
IMAGE_COUNT = 16


def measure_cpu_time(job):
    start = time.process_time()
    job()
    return (time.process_time() - start) / IMAGE_COUNT


def compare_network(name, files):
    processor = AutoImageProcessor.from_pretrained(name, backend="pil")
    module = AutoModel.from_pretrained(name).eval()
    model = gl.make_model(name)

    def preprocess_files():
        images = [Image.open(file).convert("RGB") for file in files]
        return processor(images=images, return_tensors="pt")["pixel_values"]

    inputs = preprocess_files()

    def run_bare():
        with use_one_torch_thread(), torch.inference_mode():
            for image in inputs.split(1):
                module(image)

    def run_plain_loop():
        with torch.inference_mode():
            return module(preprocess_files(), output_hidden_states=True)

    def run_all_layers():
        gl.cache_info(clear=True)
        return compute_layer_features(model, files)

    compute_layer_features(model, files[:1])
    bare_seconds = measure_cpu_time(run_bare)
    our_seconds = measure_cpu_time(run_all_layers)
    note = f"CPU time; {our_seconds / bare_seconds:.2f} times the bare pass"
    print_comparison(f"{name}, all layers", our_seconds, "bare forward pass", bare_seconds, note)
    seconds, _ = measure_best_times(
        run_plain_loop, run_all_layers, lambda: compute_layer_features(model, files), rounds=1
    )
    plain, first, cached = (value / IMAGE_COUNT for value in seconds)
    print_comparison(f"{name}, every core", first, "transformers", plain)
    print_comparison(f"{name}, cached", cached, "transformers", plain)


def compare_repeated_evaluation(images, directory):
    for label in images.classes[:8]:
        (directory / label).mkdir(parents=True)
        for index, row in enumerate((images.labels == label).nonzero()[0][:12]):
            Image.open(images.images[row].name).save(directory / label / f"{index}.png")
    arguments = ("evaluate", directory, "--model", "deep", "--seed")
    first_seconds, _ = measure_command(*arguments, 0)
    second_seconds, _ = measure_command(*arguments, 1)
    print_comparison("evaluate of 96 images, another seed", second_seconds, "first", first_seconds)


def main():
    images = gl.read_image_set(locate_image_set("caltech101", "caltech101"))
    files = [record.name for record in images.images[:IMAGE_COUNT]]
    with tempfile.TemporaryDirectory() as directory:
        variables = {"GLANCELAB_CACHE": directory, "GLANCELAB_CACHE_GB": "1"}
        with mock.patch.dict(os.environ, variables):
            for name in NETWORKS:
                compare_network(name, files)
            compare_repeated_evaluation(images, Path(directory) / "images")
