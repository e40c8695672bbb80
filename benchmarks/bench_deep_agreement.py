"""How far `deep`'s features differ between instruction sets, devices and precisions.

The figure is the largest relative error, |features - reference| / |reference|, of any image.
"""

import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch
from PIL import Image
from skimage import data

import glancelab as gl

NETWORKS = ("facebook/dinov2-small", "microsoft/resnet-50")
PHOTOGRAPHS = ("astronaut", "brick", "camera", "chelsea", "coffee", "coins", "rocket", "text")
# Each library reads its variable on import, so this variant needs another process.
WITHOUT_AVX = {
    "ATEN_CPU_CAPABILITY": "default",
    "ONEDNN_MAX_CPU_ISA": "SSE41",
    "MKL_ENABLE_INSTRUCTIONS": "SSE4_2",
    "MKL_CBWR": "COMPATIBLE",
}


def compute_features(network, paths, **parameters):
    return gl.make_model("deep", network=network, **parameters).fit_transform(paths)


def compute_features_without_avx(network, paths):
    output = paths[0].with_name("features.npz")
    command = [sys.executable, "-m", "glancelab", "features", *paths, "-o", output]
    command += ["--model", "deep", "--set", f"network={network}"]
    subprocess.run(command, env=os.environ | WITHOUT_AVX, check=True, capture_output=True)
    with np.load(output) as arrays:
        return arrays["features"]


def print_errors(network, paths):
    reference = compute_features(network, paths)
    variants = {
        "without AVX": compute_features_without_avx(network, paths),
        "batched": compute_features(network, paths, device="torch:cpu"),
    }
    # Convolutions in bfloat16 take minutes on a processor without instructions for it.
    if network == NETWORKS[0]:
        variants["bfloat16"] = compute_features(network, paths, precision="bfloat16")
    if torch.cuda.is_available():
        variants[torch.cuda.get_device_name()] = compute_features(network, paths, device="cuda")
    for name, features in variants.items():
        errors = np.linalg.norm(features - reference, axis=1) / np.linalg.norm(reference, axis=1)
        print(f"{network}, {name}: {errors.max():.1e}", flush=True)


def main():
    print(f"Reference: float32 on {torch.backends.cpu.get_cpu_capability()}")
    with TemporaryDirectory() as directory:
        paths = [Path(directory, f"{name}.png") for name in PHOTOGRAPHS]
        for path in paths:
            Image.fromarray(getattr(data, path.stem)()).save(path)
        for network in NETWORKS:
            print_errors(network, paths)
