"""The report of `search`."""

from collections.abc import Sequence
from pathlib import PurePath

import cv2
import numpy as np
from numpy.typing import ArrayLike

from glancelab.data.image_records import ImageRecord, open_images
from glancelab.data.images import as_bytes
from glancelab.errors import ImageError, format_count
from glancelab.report.page import (
    Block,
    EmbeddedImage,
    Gallery,
    Page,
    Section,
    Table,
    Text,
    embed_image,
    remove_block,
)
from glancelab.retrieval.queries import QueryResult, SearchHit

_MAX_QUERIES = 50
_MAX_HITS = 20
_MAX_CORRESPONDENCE_LINES = 40
_THUMBNAIL_SIDE = 180
_COMPARISON_SIDE = 420
_OUTLINE_COLOUR = (40, 220, 110)
_LINE_COLOUR = (255, 200, 60)


def _draw_outline(record: ImageRecord, side: int, corners: ArrayLike | None) -> np.ndarray:
    """Return RGB bytes with a polygon through `corners`, which are fractions of the image."""
    pixels = as_bytes(record.pixels(sides=(side, side)))
    canvas = np.dstack([pixels] * 3) if pixels.ndim == 2 else pixels.copy()
    if corners is not None:
        points = (np.clip(corners, -20, 20) * canvas.shape[1::-1]).astype(np.int32)
        cv2.polylines(canvas, [points], True, _OUTLINE_COLOUR, 2, cv2.LINE_AA)
    return canvas


def _embed_correspondences(
    result: QueryResult, hit: SearchHit, matched: ImageRecord
) -> EmbeddedImage:
    """Draw the query beside the `matched` image, with lines between a sample of the inliers."""
    left = _draw_outline(result.query, _COMPARISON_SIDE, result.corners)
    right = _draw_outline(matched, _COMPARISON_SIDE, hit.outline)
    left_width = left.shape[1]
    canvas = np.full((max(len(left), len(right)), left_width + right.shape[1], 3), 255, np.uint8)
    canvas[: len(left), :left_width] = left
    canvas[: len(right), left_width:] = right
    lines = hit.inliers * (*left.shape[1::-1], *right.shape[1::-1]) + (0, 0, left_width, 0)
    step = len(lines) // _MAX_CORRESPONDENCE_LINES + 1
    for x0, y0, x1, y1 in lines[::step].astype(int).tolist():
        cv2.line(canvas, (x0, y0), (x1, y1), _LINE_COLOUR, 1, cv2.LINE_AA)
    caption = (
        f"The query {PurePath(result.query.name).name}, with some of the {len(lines)} points "
        f"matched in {PurePath(matched.name).name}."
    )
    return embed_image(canvas, caption)


def _make_query_section(result: QueryResult) -> Section:
    blocks: list[Block] = []
    if not result.has_verified_hit:
        message = "Not found: nothing was verified. These are only the most similar."
        blocks.append(Text(message, is_note=True))
    query_corners = result.corners if result.hits else None
    query_pixels = _draw_outline(result.query, _THUMBNAIL_SIDE, query_corners)
    thumbnails = [embed_image(query_pixels, "The query")]
    correspondences = None
    for position, hit in enumerate(result.hits[:_MAX_HITS], 1):
        points = format_count(len(hit.inliers), "point")
        status = f"verified, {points}" if hit.is_verified else "not verified"
        try:
            (matched,) = open_images([hit.image])
        except ImageError:
            blocks.append(Text(f"{position}. Cannot open {hit.image} ({status}).", is_note=True))
            continue
        pixels = _draw_outline(matched, _THUMBNAIL_SIDE, hit.outline)
        caption = f"{position}. {PurePath(matched.name).name}\n{status}"
        thumbnails.append(embed_image(pixels, caption))
        if correspondences is None and hit.is_verified and matched.digest != result.query.digest:
            correspondences = _embed_correspondences(result, hit, matched)
    blocks.append(Gallery(thumbnails))
    if correspondences is not None:
        blocks.append(correspondences)
    return Section(f"Query: {PurePath(result.query.name).name}", blocks)


def _tabulate_hits(results: Sequence[QueryResult]) -> Table:
    rows = [
        [
            PurePath(result.query.name).name,
            str(position),
            PurePath(str(hit.image)).name,
            f"{hit.score:.3f}",
            "yes" if hit.is_verified else "no",
        ]
        for result in results
        for position, hit in enumerate(result.hits, 1)
    ]
    return Table(["Query", "Rank", "Image", "Score", "Verified"], rows, key_count=2)


def _summarize_results(results: Sequence[QueryResult]) -> str:
    found_count = sum(result.has_verified_hit for result in results)
    hit_count = sum(hit.is_verified for result in results for hit in result.hits)
    summary = (
        f"{found_count:,} of {format_count(len(results), 'query')} "
        f"{'has' if found_count == 1 else 'have'} a geometrically verified match"
    )
    if not found_count:
        return f"{summary}."
    return (
        f"{summary}, with {format_count(hit_count, 'verified match')} in all. "
        "A green outline shows where the query lies in an image."
    )


def make_search_page(results: Sequence[QueryResult]) -> Page:
    """Return a page with the number of verified matches, and the images of the first queries."""
    sections = [_make_query_section(result) for result in results[:_MAX_QUERIES]]
    if len(results) > _MAX_QUERIES or any(len(result.hits) > _MAX_HITS for result in results):
        sections.append(Section("All matches", [_tabulate_hits(results)]))
    # Only a verified match has an image outside a gallery: its correspondences.
    correspondences: list[Block] = [
        block
        for section in sections
        for block in section.blocks
        if isinstance(block, EmbeddedImage)
    ]
    if correspondences:
        sections = remove_block(sections, correspondences[0])
    return Page("Search results", _summarize_results(results), sections, correspondences[:1])
