"""Lloyd's k-means, in chunks of fixed size so that the result is independent of the workers."""

import numpy as np
lazy from sklearn.cluster import kmeans_plusplus

from glancelab.compute.kernels import compile_kernel, to_ordered_bits
from glancelab.compute.workers import map_chunks
from glancelab.errors import GlancelabError

# The scores of this many (point, centre) pairs fit in the CPU's cache.
_PAIRS_PER_BLOCK = 2**18
# Small enough that the usual sample of 50,000 or more points occupies 16 cores.
POINTS_PER_TASK = 2048


@compile_kernel
def _find_best_columns(products: np.ndarray, offsets: np.ndarray, out: np.ndarray) -> None:
    """Write the argmax of each row of `products + offsets` to `out`."""
    column_count = products.shape[1]
    for n in range(len(products)):
        # With the index in the low bits, one vectorised maximum finds the first best column.
        best = np.int64(-(2**63))
        for k in range(column_count):
            best = max(best, (np.int64(to_ordered_bits(products[n, k] + offsets[k])) << 32) - k)
        out[n] = -best & 0xFFFFFFFF


def find_nearest_centres(points: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """Return the index of each float32 point's nearest centre: the largest x·c − ‖c‖²/2."""
    offsets = -0.5 * np.einsum("ij,ij->i", centres, centres)
    indices = np.empty(len(points), np.int64)
    block_size = max(_PAIRS_PER_BLOCK // len(centres), 512)
    # Allocating and freeing the products of each block would hold the GIL.
    buffer = np.empty((min(block_size, len(points)), len(centres)), np.result_type(points, centres))
    for start in range(0, len(points), block_size):
        block = points[start : start + block_size]
        products = np.matmul(block, centres.T, out=buffer[: len(block)])
        _find_best_columns(products, offsets, indices[start:])
    return indices


@compile_kernel
def sum_by_label(points: np.ndarray, labels: np.ndarray, label_count: int) -> np.ndarray:
    """Return (label_count, D + 1): the sum of each label's points, then their number."""
    dimension_count = points.shape[1]
    sums = np.zeros((label_count, dimension_count + 1), np.float32)
    for n in range(len(points)):
        row = sums[labels[n]]
        for d in range(dimension_count):
            row[d] += points[n, d]
        row[dimension_count] += 1
    return sums


def find_distinct_rows(points: np.ndarray, max_count: int) -> np.ndarray:
    """Return the first `max_count` distinct rows of `points`."""
    first_indices: dict[bytes, int] = {}
    for row, point in enumerate(points):
        first_indices.setdefault(point.tobytes(), row)
        if len(first_indices) == max_count:
            break
    return points[list(first_indices.values())]


def as_points(descriptors: np.ndarray) -> np.ndarray:
    """Return float `descriptors` as float32, and reject integer or binary ones."""
    points = np.asarray(descriptors)
    if points.dtype.kind != "f":
        raise GlancelabError(
            f"Codebooks measure Euclidean distance between float descriptors, but these are "
            f"{points.dtype}. Unpack binary ones with numpy.unpackbits, and convert to float."
        )
    return points.astype(np.float32, copy=False)


def fit_kmeans(
    descriptors: np.ndarray,
    cluster_count: int,
    *,
    seed: int = 0,
    max_iterations: int = 15,
    min_size_fraction: float = 0.05,
) -> np.ndarray:
    """Return at most `cluster_count` centres, largest cluster first, from a k-means++ start.

    Clusters smaller than `min_size_fraction` of the mean size are dropped.
    """
    points = as_points(descriptors)
    rng = np.random.default_rng(seed)
    pool_size = max(4 * cluster_count, 2000)
    seed_pool = find_distinct_rows(points[rng.permutation(len(points))[: 4 * pool_size]], pool_size)
    if len(seed_pool) < cluster_count:
        seed_pool = find_distinct_rows(points, pool_size)
    if len(seed_pool) < cluster_count:
        raise GlancelabError(
            f"Cannot learn {cluster_count} words from {len(seed_pool)} distinct descriptors. "
            "Use fewer words, or more varied images."
        )
    # Given float32, scikit-learn converts the whole pool again for each centre.
    _, initial_indices = kmeans_plusplus(
        seed_pool.astype(float), cluster_count, random_state=seed, n_local_trials=1
    )
    centres = seed_pool[initial_indices]

    def sum_chunk(rows: slice) -> np.ndarray:
        return sum_by_label(
            points[rows], find_nearest_centres(points[rows], centres), cluster_count
        )

    for _ in range(max_iterations):
        sums = np.zeros((cluster_count, points.shape[1] + 1))
        for chunk_sums in map_chunks(sum_chunk, len(points), POINTS_PER_TASK):
            sums += chunk_sums
        cluster_sizes = sums[:, -1:]
        updated = np.where(cluster_sizes > 0, sums[:, :-1] / np.maximum(cluster_sizes, 1), centres)
        previous_centres = centres
        centres = updated.astype(np.float32)
        if np.array_equal(previous_centres, centres):
            break
    order = np.argsort(-cluster_sizes[:, 0], kind="stable")
    min_size = max(min_size_fraction * cluster_sizes.mean(), 1)
    return centres[order[cluster_sizes[order, 0] >= min_size]]
