"""Running query images against an index, with results in the caller's paths and coordinates."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from glancelab.compute.context import issue_warning
from glancelab.compute.workers import parallel_map
from glancelab.data.image_records import ImageRecord
from glancelab.data.images import read_upright_size
from glancelab.data.paths import make_relative_path
from glancelab.errors import GlancelabError, format_count, format_list
from glancelab.retrieval.descriptions import Region
from glancelab.retrieval.index_file import IndexFile
from glancelab.retrieval.search import IndexSettings, Match, rank_images


@dataclass(frozen=True, eq=False)
class SearchHit:
    """One match. Coordinates are fractions of each image's width and height.

    `outline` holds the query's corners in the matched image, or None if the match is not verified.
    `inliers` has rows (query x, query y, match x, match y).
    """

    image: str
    score: float
    similarity: float
    outline: list[list[float]] | None
    inliers: np.ndarray

    @property
    def is_verified(self) -> bool:
        """Whether the match passed geometric verification."""
        return self.outline is not None

    def to_dict(self) -> dict[str, object]:
        """Return the entry of the column `matches` that `search` documents."""
        return {
            "image": self.image,
            "score": self.score,
            "verified": self.is_verified,
            "inliers": len(self.inliers),
            "similarity": self.similarity,
            "outline": self.outline,
        }


@dataclass(frozen=True, eq=False)
class QueryResult:
    """A `query` image, the (4, 2) `corners` of its searched region, and its `hits`, best first."""

    query: ImageRecord
    corners: np.ndarray
    hits: list[SearchHit]

    @property
    def has_verified_hit(self) -> bool:
        """Whether any hit is verified."""
        return any(hit.is_verified for hit in self.hits)


def _normalise_region(record: ImageRecord, region: Sequence[float]) -> Region:
    """Validate `region` in the pixels of `record`, and return it as fractions."""
    size = read_upright_size(record.source)
    bounds = np.asarray(region, float)
    is_valid = (
        bounds.shape == (4,)
        and bounds[:2].min() >= 0
        and bounds[2:].min() > 0
        and np.all(bounds[:2] + bounds[2:] <= size)
    )
    if not is_valid:
        raise GlancelabError(
            f"A region is x,y,width,height within the image, and {record.name} is "
            f"{size[0]}×{size[1]}; got {','.join(f'{value:g}' for value in bounds.ravel())}."
        )
    x, y, width, height = bounds / np.tile(size, 2)
    return x, y, width, height


def _resolve_stored_path(index_path: Path, stored_path: str) -> str:
    """Return the path from the working directory; it is absolute if `index_path` is."""
    path = (index_path.parent / stored_path).resolve()
    return str(path if index_path.is_absolute() else Path(make_relative_path(path, ".")))


def _make_hit(
    match: Match, query_size: tuple[int, int], corners: np.ndarray, index_path: Path
) -> SearchHit:
    fit = match.homography_fit
    outline = None
    if fit.is_verified:
        outline = (fit.transform_points(corners * query_size) / match.size).round(4).tolist()
    inliers = fit.inliers / (*query_size, *match.size)
    image = _resolve_stored_path(index_path, match.path)
    return SearchHit(image, match.score, match.similarity, outline, inliers)


def _warn_about_missing_files(results: Sequence[QueryResult]) -> None:
    paths = dict.fromkeys(hit.image for result in results for hit in result.hits)
    missing = [path for path in paths if not Path(path).exists()]
    if missing:
        issue_warning(
            f"Cannot find {format_count(len(missing), 'indexed image')}: "
            f"{format_list(missing, 5)}. Move an index together with its images."
        )


def run_queries(
    index: IndexFile, records: list[ImageRecord], top: int, region: Sequence[float] | None
) -> list[QueryResult]:
    """Return the `top` hits of each image, or of its `region` (x, y, width, height) in pixels."""
    # A read transaction gives every query the same snapshot during concurrent updates.
    index.db.execute("BEGIN")
    settings = IndexSettings(**index.settings)
    vocabulary = index.vocabulary

    def run_query(record: ImageRecord) -> QueryResult:
        query_region = None if region is None else _normalise_region(record, region)
        x, y, width, height = query_region or (0, 0, 1, 1)
        corners = np.array([(x, y), (x + width, y), (x + width, y + height), (x, y + height)])
        (description,) = settings.describe_images([record], vocabulary, query_region)
        matches = rank_images(index, description, top)
        hits = [_make_hit(match, description.size, corners, index.path) for match in matches]
        return QueryResult(record, corners, hits)

    results = parallel_map(run_query, records, "Searching")
    _warn_about_missing_files(results)
    return results
