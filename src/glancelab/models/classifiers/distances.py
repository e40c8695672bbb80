"""Similarities and distances between each query and a set of stored examples."""

from itertools import combinations_with_replacement
from typing import Literal

import numpy as np

from glancelab.compute.kernels import compile_kernel
from glancelab.compute.limits import check_array_size
from glancelab.compute.workers import map_chunks, parallel_map

Distance = Literal["chi2", "intersection", "l1", "l2", "cosine"]
_QUERIES_PER_BLOCK = 32
_GRAM_TILE_SIDE = 128
_ROWS_PER_STRIP = 64
_FEATURES_PER_TASK = 512


@compile_kernel
def _compute_additive_kernel(
    queries: np.ndarray, examples: np.ndarray, is_harmonic: bool
) -> np.ndarray:
    """Return Σ min(a, b), or Σ 2ab / (a + b), for non-negative queries (Q, D) and examples (D, N).

    Histograms are mostly zeros, which add nothing, and each row of examples serves a whole block
    of queries while it is in the cache.
    """
    similarities = np.zeros((len(queries), examples.shape[1]), np.float32)
    for block_start in range(0, len(queries), _QUERIES_PER_BLOCK):
        for feature in range(len(examples)):
            for query_index in range(
                block_start, min(block_start + _QUERIES_PER_BLOCK, len(queries))
            ):
                value = queries[query_index, feature]
                if value > 0 and is_harmonic:
                    for example in range(similarities.shape[1]):
                        similarities[query_index, example] += (
                            (value + value)
                            * examples[feature, example]
                            / (value + examples[feature, example])
                        )
                elif value > 0:
                    for example in range(similarities.shape[1]):
                        similarities[query_index, example] += min(value, examples[feature, example])
    return similarities


def compute_intersections(queries: np.ndarray, examples: np.ndarray) -> np.ndarray:
    """Return (Q, N) histogram intersections of queries (Q, D) with examples (D, N)."""
    return _compute_additive_kernel(queries, examples, False)


def compute_distances(queries: np.ndarray, examples: np.ndarray, distance: Distance) -> np.ndarray:
    """Return (Q, N) distances of queries (Q, D) from examples stored as columns (D, N).

    `chi2` is ½ Σ (a − b)² / (a + b), `intersection` 1 − Σ min(a, b), and `cosine` 1 − cos.
    """
    if distance in ("l2", "cosine"):
        query_energies = np.einsum("qd,qd->q", queries, queries)[:, None]
        example_energies = np.einsum("dn,dn->n", examples, examples)
        products = queries @ examples
        if distance == "cosine":
            return 1 - products / np.maximum(
                np.sqrt(query_energies) * np.sqrt(example_energies), 1e-30
            )
        return np.sqrt(np.maximum(query_energies + example_energies - 2 * products, 0))
    overlap = _compute_additive_kernel(queries, examples, distance == "chi2")
    if distance == "intersection":
        return 1 - overlap
    half_l1 = np.maximum((queries.sum(axis=1)[:, None] + examples.sum(axis=0)) / 2 - overlap, 0)
    return half_l1 if distance == "chi2" else 2 * half_l1


def transpose_contiguous(vectors: np.ndarray) -> np.ndarray:
    """Return the float32 transpose, copied in strips because NumPy's copy thrashes the cache."""
    columns = np.empty(vectors.shape[::-1], np.float32)

    def fill_rows(features: slice) -> None:
        for start in range(0, len(vectors), _ROWS_PER_STRIP):
            rows = slice(start, start + _ROWS_PER_STRIP)
            columns[features, rows] = vectors[rows, features].T

    list(map_chunks(fill_rows, len(columns), _FEATURES_PER_TASK))
    return columns


def combine_vectors(vectors: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
    """Return `vectors.T @ coefficients`, of shape (features, classes)."""
    products = map_chunks(
        lambda features: vectors[:, features].T @ coefficients, vectors.shape[1], _FEATURES_PER_TASK
    )
    return np.concatenate(list(products))


def check_gram_size(image_count: int) -> None:
    """Raise `GlancelabError` if a Gram matrix and its centred copy exceed the memory limit."""
    description = f"Comparing all pairs of {image_count:,} training images"
    check_array_size(
        8 * image_count**2, description, "use fewer, or classifier=nearest-mean or network"
    )


def _allocate_gram(image_count: int) -> np.ndarray:
    check_gram_size(image_count)
    return np.empty((image_count, image_count), np.float32)


def compute_linear_gram(vectors: np.ndarray) -> np.ndarray:
    """Return the (images, images) float32 inner products."""
    gram = _allocate_gram(len(vectors))

    def fill_tile(starts: tuple[int, int]) -> None:
        rows, columns = (slice(start, start + _GRAM_TILE_SIDE) for start in starts)
        tile = vectors[rows] @ vectors[columns].T
        gram[rows, columns] = tile
        gram[columns, rows] = tile.T

    tile_starts = range(0, len(vectors), _GRAM_TILE_SIDE)
    parallel_map(fill_tile, list(combinations_with_replacement(tile_starts, 2)))
    return gram


def compute_histogram_gram(vectors: np.ndarray, columns: np.ndarray, use_chi2: bool) -> np.ndarray:
    """Return the intersections, or the χ² distances, of all pairs. `columns` is `vectors.T`."""
    gram = _allocate_gram(len(vectors))

    def fill_rows(rows: slice) -> None:
        queries = vectors[rows]
        gram[rows] = (
            compute_distances(queries, columns, "chi2")
            if use_chi2
            else compute_intersections(queries, columns)
        )

    list(map_chunks(fill_rows, len(vectors), _QUERIES_PER_BLOCK))
    return gram
