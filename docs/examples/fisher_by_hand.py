"""The stages of `fisher` as plain functions: descriptors, a mixture, and one vector an image."""

import numpy as np
from skimage import data

import glancelab as gl

halves = {
    f"{name} {side}": half
    for name in ("brick", "grass", "gravel")
    for side, half in zip(("top", "bottom"), np.split(getattr(data, name)(), 2), strict=True)
}
bags = {name: gl.features.dense_sift(half, step=8, size=16)[1] for name, half in halves.items()}
learned = [name for name in bags if name.endswith("top")]
mixture = gl.features.learn_mixture(np.concatenate([bags[name] for name in learned]), 16, seed=0)
vectors = {name: gl.features.fisher_vector(bag, mixture) for name, bag in bags.items()}
for name in sorted(vectors.keys() - learned):
    print(name, "is most like", max(learned, key=lambda other: vectors[name] @ vectors[other]))
