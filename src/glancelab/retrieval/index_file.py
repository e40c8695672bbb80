"""The index: an SQLite file of image descriptions, and an inverted file of their words.

An image's vector has count × idf for each word, where idf = ln(N / N_word), and sums to 1. The
similarity of two vectors, Σ min(q, d), is 1 − half their L1 distance, so only the query's words are
read. A posting is a 32-bit integer: 24 bits of image id, then 8 bits of count.
"""

import json
import sqlite3
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from glancelab.compute.kernels import compile_kernel
from glancelab.data.databases import open_database
from glancelab.errors import GlancelabError
from glancelab.features.codebooks import VocabularyTree
from glancelab.retrieval.descriptions import (
    DESCRIPTOR_LENGTH,
    KEYPOINT_DTYPE,
    ImageDescription,
    Vocabulary,
)

VERSION = 1
MAX_IMAGES = 2**24 - 1
_MAX_WORDS = 2**16
_APPLICATION_ID = 0x676C4958
_SCHEMA = """
CREATE TABLE meta (key TEXT PRIMARY KEY, value BLOB NOT NULL);
CREATE TABLE images (
    number INTEGER PRIMARY KEY, path TEXT NOT NULL UNIQUE, digest TEXT NOT NULL,
    width INTEGER NOT NULL, height INTEGER NOT NULL, summary BLOB NOT NULL
);
CREATE TABLE points (number INTEGER PRIMARY KEY REFERENCES images ON DELETE CASCADE, points BLOB
NOT NULL);
CREATE TABLE words (word INTEGER PRIMARY KEY, postings BLOB NOT NULL);
"""
_IN_JSON_ARRAY = "IN (SELECT value FROM json_each(?))"
_IMAGES_PER_FLUSH = 25_000


class IndexedImage(NamedTuple):
    """An image's id in the index, and the hash of its pixels."""

    image_id: int
    digest: str


def _count_words(keypoints: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the distinct words, and their counts clipped to 8 bits."""
    words, counts = np.unique(keypoints["word"], return_counts=True)
    return words, np.minimum(counts, 255)


@compile_kernel
def _sum_intersections(
    postings: np.ndarray, ends: np.ndarray, query: np.ndarray, idf: np.ndarray, norms: np.ndarray
) -> np.ndarray:
    """Return Σ min(q, d) by image id. The postings of query word w end at `ends[w]`."""
    out = np.zeros(len(norms), np.float32)
    start = 0
    for w in range(len(ends)):
        for posting in postings[start : ends[w]]:
            image_id = posting >> 8
            if norms[image_id] > 0:
                out[image_id] += min(query[w], (posting & 255) * idf[w] / norms[image_id])
        start = ends[w]
    return out


@compile_kernel
def _accumulate_norms(postings: np.ndarray, idf: float, norms: np.ndarray) -> None:
    for posting in postings:
        norms[posting >> 8] += (posting & 255) * idf


class IndexFile:
    """An open index. Make changes inside `with index.db:`, and end them with `update_norms`."""

    def __init__(self, path: Path, *, create: bool = False) -> None:
        self.path = path
        schema = _SCHEMA if create else None
        self.db = open_database(path, "index", _APPLICATION_ID, VERSION, schema)

    def close(self) -> None:
        """Close the database connection."""
        self.db.close()

    def _read_meta(self, key: str) -> Any:
        return self.db.execute("SELECT value FROM meta WHERE key = ?", (key,)).fetchone()[0]

    def _write_meta(self, key: str, value: bytes | str) -> None:
        self.db.execute("REPLACE INTO meta VALUES (?, ?)", (key, value))

    def _read_descriptor_matrix(self, key: str) -> np.ndarray:
        values = np.frombuffer(self._read_meta(key), "<f2")
        return values.reshape(-1, DESCRIPTOR_LENGTH).astype(np.float32)

    def write_header(self, settings: Mapping[str, object], vocabulary: Vocabulary) -> None:
        """Store the `settings` and `vocabulary` of a new index."""
        self._write_meta("settings", json.dumps(settings))
        self._write_meta("nodes", vocabulary.tree.nodes.astype("<f2").tobytes())
        self._write_meta("children", vocabulary.tree.children.astype("<i4").tobytes())
        self._write_meta("planes", vocabulary.hyperplanes.astype("<f2").tobytes())

    @cached_property
    def settings(self) -> dict[str, Any]:
        """The fields of `IndexSettings`."""
        return json.loads(self._read_meta("settings"))

    @cached_property
    def vocabulary(self) -> Vocabulary:
        """The vocabulary that was learned when the index was created."""
        children = np.frombuffer(self._read_meta("children"), "<i4").astype(np.int64)
        tree = VocabularyTree(self._read_descriptor_matrix("nodes"), children)
        return Vocabulary(tree, self._read_descriptor_matrix("planes"))

    @cached_property
    def _norms(self) -> np.ndarray:
        """The L1 norms by image id; −1 for an unused id."""
        return np.frombuffer(self._read_meta("norms"), "<f4")

    def __len__(self) -> int:
        return int(np.sum(self._norms >= 0))

    def list_images(self) -> dict[str, IndexedImage]:
        """Return every image by its stored path."""
        rows = self.db.execute("SELECT path, number, digest FROM images")
        return {path: IndexedImage(image_id, digest) for path, image_id, digest in rows}

    def _read_postings(self, words: Iterable[int]) -> dict[int, bytes]:
        query = f"SELECT word, postings FROM words WHERE word {_IN_JSON_ARRAY}"
        return dict(self.db.execute(query, (json.dumps(list(words)),)).fetchall())

    def add_images(self, entries: Iterable[tuple[str, str, ImageDescription]]) -> None:
        """Insert each entry (stored path, digest, description)."""
        pending: list[np.ndarray] = []
        for path, digest, description in entries:
            values = path, digest, *description.size, description.summary.astype("<f2").tobytes()
            cursor = self.db.execute("INSERT INTO images VALUES (NULL, ?, ?, ?, ?, ?)", values)
            image_id = cursor.lastrowid or 0
            keypoints = description.keypoints
            self.db.execute("INSERT INTO points VALUES (?, ?)", (image_id, keypoints.tobytes()))
            words, counts = _count_words(keypoints)
            pending.append((words.astype(np.int64) << 32) + (image_id << 8) + counts)
            if len(pending) == _IMAGES_PER_FLUSH:
                self._flush_postings(pending)
        self._flush_postings(pending)

    def _flush_postings(self, pending: list[np.ndarray]) -> None:
        """Store and clear `pending`, whose values have a word above each 32-bit posting."""
        keys = np.concatenate([np.empty(0, np.int64), *pending])
        pending.clear()
        keys.sort()
        starts = np.searchsorted(keys, np.arange(_MAX_WORDS + 1, dtype=np.int64) << 32)
        # SQLite's || returns text, which the cast converts back to the same bytes.
        self.db.executemany(
            "INSERT INTO words VALUES (?, ?) ON CONFLICT (word) "
            "DO UPDATE SET postings = CAST(postings || excluded.postings AS BLOB)",
            (
                (word, keys[starts[word] : starts[word + 1]].astype("<u4").tobytes())
                for word in np.flatnonzero(np.diff(starts)).tolist()
            ),
        )

    def remove_images(self, image_ids: Sequence[int]) -> None:
        """Delete these images and their postings."""
        is_affected_word = np.zeros(_MAX_WORDS, bool)
        is_removed = np.zeros(MAX_IMAGES + 1, bool)
        for image_id in image_ids:
            is_affected_word[self.read_keypoints(image_id)["word"]] = True
            is_removed[image_id] = True
        for word in np.flatnonzero(is_affected_word).tolist():
            postings = np.frombuffer(self._read_postings([word])[word], "<u4")
            remaining = postings[~is_removed[postings >> 8]]
            self.db.execute("REPLACE INTO words VALUES (?, ?)", (word, remaining.tobytes()))
        self.db.execute("DELETE FROM words WHERE length(postings) = 0")
        query = f"DELETE FROM images WHERE number {_IN_JSON_ARRAY}"
        self.db.execute(query, (json.dumps(image_ids),))

    def update_norms(self) -> None:
        """Recompute every image's norm, which depends on the whole collection through the idf."""
        image_ids = [image_id for (image_id,) in self.db.execute("SELECT number FROM images")]
        norms = np.full(MAX_IMAGES + 1, 0.0)
        for (blob,) in self.db.execute("SELECT postings FROM words"):
            postings = np.frombuffer(blob, "<u4")
            _accumulate_norms(postings, np.log(len(image_ids) / len(postings)), norms)
        stored = np.full(max(image_ids, default=0) + 1, -1, "<f4")
        stored[image_ids] = norms[image_ids]
        self._write_meta("norms", stored.tobytes())
        self.__dict__.pop("_norms", None)

    def compute_similarities(self, keypoints: np.ndarray) -> np.ndarray:
        """Return the similarities by image id, from 0 to 1; −1 for an unused id."""
        words, counts = _count_words(keypoints)
        blobs = self._read_postings(words.tolist())
        lengths = np.array([len(blobs.get(word, b"")) // 4 for word in words.tolist()], int)
        idf = np.log(max(len(self), 1) / np.maximum(lengths, 1)) * (lengths > 0)
        query = counts * idf / max(counts @ idf, 1e-12)
        postings = np.frombuffer(b"".join(blobs[word] for word in sorted(blobs)), "<u4")
        # The kernel does not check bounds.
        if len(postings) and postings.max() >> 8 >= len(self._norms):
            raise ValueError("a posting refers to an image that does not exist")
        similarities = _sum_intersections(postings, lengths.cumsum(), query, idf, self._norms)
        return similarities - (self._norms < 0)

    def read_keypoints(self, image_id: int) -> np.ndarray:
        """Return one image's array of `KEYPOINT_DTYPE`."""
        row = self.db.execute("SELECT points FROM points WHERE number = ?", (image_id,)).fetchone()
        return np.frombuffer(row[0], KEYPOINT_DTYPE)

    def read_image_rows(self, image_ids: Sequence[int]) -> list[sqlite3.Row]:
        """Return these rows of the table `images`, ordered by id."""
        query = f"SELECT * FROM images WHERE number {_IN_JSON_ARRAY} ORDER BY number"
        return self.db.execute(query, (json.dumps(image_ids),)).fetchall()

    @cached_property
    def summaries(self) -> tuple[np.ndarray, np.ndarray]:
        """Every image's id, and the (images, D) summary vectors."""
        rows = self.db.execute("SELECT number, summary FROM images").fetchall()
        return np.array([row["number"] for row in rows]), decode_summaries(rows)


def decode_summaries(rows: Sequence[sqlite3.Row]) -> np.ndarray:
    """Return the (rows, D) float32 vectors in the column `summary`."""
    values = np.frombuffer(b"".join(row["summary"] for row in rows), "<f2")
    return values.astype(np.float32).reshape(len(rows), -1)


@contextmanager
def open_index(path: Path, *, create: bool = False) -> Iterator[IndexFile]:
    """Open an index, and convert database errors inside the block to `GlancelabError`."""
    try:
        with closing(IndexFile(path, create=create)) as index:
            yield index
    except GlancelabError:
        raise
    except sqlite3.OperationalError as error:
        raise GlancelabError(f"{path}: {error}. The index is as it was.") from error
    except (sqlite3.Error, ValueError, TypeError) as error:
        raise GlancelabError(f"{path}: damaged ({error}). Index the images again.") from error
