"""The models that can use a GPU, and the classic models on all of the host's cores."""

import os
import tempfile
from unittest import mock

import numpy as np
import torch
from PIL import Image
from torch.utils.data import DataLoader
from transformers import AutoModel
from transformers.models.auto.image_processing_auto import AutoImageProcessor

import glancelab as gl
from benchmarks import bench_cores
from benchmarks.harness import locate_image_set, measure_best_times, print_comparison
from glancelab.compute.workers import get_worker_count

NETWORK = "facebook/dinov2-small"
GPU_IMAGE_COUNT = 4096
CPU_IMAGE_COUNT = 512


def main():
    if torch.cuda.is_available():
        print(torch.cuda.get_device_name())
        records = gl.read_image_set(locate_image_set("caltech101", "caltech101")).images
        for name in ("hmax", "hmax-serre"):
            compare_hmax_devices(name, records[:: max(len(records) // 1024, 1)])
        compare_with_data_loader([record.source for record in records[:GPU_IMAGE_COUNT]])
    else:
        print("There is no GPU.")
    bench_cores.main()


def compare_hmax_devices(name, records):
    """Time decoded images of mixed shapes on the GPU with Triton and PyTorch, and on two cores."""
    model = gl.make_model(name, n_jobs=2).fit_features(records[::16])
    images = (records * GPU_IMAGE_COUNT)[:GPU_IMAGE_COUNT]

    def make_job(device, count):
        return lambda: model.set_params(device=device).transform(images[:count])

    (cpu_seconds,), (expected,) = measure_best_times(make_job("cpu", CPU_IMAGE_COUNT), rounds=2)
    for route, count in (("Triton", GPU_IMAGE_COUNT), ("PyTorch", CPU_IMAGE_COUNT)):
        with mock.patch.dict(os.environ, GLANCELAB_TRITON=str(int(route == "Triton"))):
            (gpu_seconds,), (actual,) = measure_best_times(make_job("cuda", count), rounds=3)
        error = np.quantile(np.abs(actual[:CPU_IMAGE_COUNT] - expected), 0.99)
        print_comparison(
            f"`{name}` with {route}, per image of mixed shapes",
            gpu_seconds / count,
            "two cores",
            cpu_seconds / CPU_IMAGE_COUNT,
            f"99% of values within {error:.0e}",
        )


class ImageFiles:
    def __init__(self, paths):
        self.paths = paths
        self.processor = AutoImageProcessor.from_pretrained(NETWORK, backend="pil")

    def __len__(self):
        return len(self.paths)

    def __getitem__(self, index):
        image = Image.open(self.paths[index]).convert("RGB")
        return self.processor(image, return_tensors="pt")["pixel_values"][0]


def compare_with_data_loader(paths):
    """Time files to features against a float32 loop with as many workers, from an empty cache."""
    module = AutoModel.from_pretrained(NETWORK).cuda()
    loader = DataLoader(ImageFiles(paths), 64, num_workers=get_worker_count(), pin_memory=True)

    @torch.inference_mode()
    def run_loop():
        outputs = [module(batch.cuda(non_blocking=True)).pooler_output for batch in loader]
        return torch.cat(outputs).cpu().numpy()

    def run_glancelab():
        with (
            tempfile.TemporaryDirectory() as directory,
            mock.patch.dict(os.environ, GLANCELAB_CACHE=directory, GLANCELAB_CACHE_GB="5"),
        ):
            return gl.make_model(NETWORK, device="cuda").fit_transform(paths)

    seconds, (actual, expected) = measure_best_times(run_glancelab, run_loop, rounds=2)
    print_comparison(
        "`deep`, per image, from files",
        seconds[0] / len(paths),
        "a `DataLoader` loop",
        seconds[1] / len(paths),
        f"within {np.abs(actual - expected).max() / np.abs(expected).max():.0e} of the largest",
    )
