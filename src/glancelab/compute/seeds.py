"""Random streams that depend on their purpose, never on the order of execution."""

import hashlib

import numpy as np

from glancelab.compute.random_log import attach_active_log


def derive_seed(seed: int, *purpose: object) -> int:
    """Return a 31-bit seed for one `purpose`, such as `("split", 2)` or an image's digest."""
    text = "\0".join(map(str, (seed, *purpose))).encode(errors="surrogatepass")
    return int.from_bytes(hashlib.sha256(text).digest()[:4], "little") >> 1


def make_rng(seed: int, *purpose: object) -> np.random.Generator:
    """Return the generator for `seed` and `purpose`, routed through any active `RandomLog`."""
    return attach_active_log(np.random.default_rng(derive_seed(seed, *purpose)), seed, *purpose)
