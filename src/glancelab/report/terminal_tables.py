"""The header and rows with which the terminal shows per-image results."""

from collections.abc import Mapping, Sequence
from typing import Any

type TextTable = tuple[list[str], list[list[str]]]
# One element of a command's JSON `results`.
type ImageResult = Mapping[str, Any]

_BOX_KEYS = ("x", "y", "width", "height")


def tabulate_labels(results: Sequence[ImageResult]) -> TextTable:
    """Return a row for each of the best labels of each image."""
    rows = [
        [
            "" if rank else result["image"],
            candidate["label"],
            f"{candidate['score']:.3f}",
            "(a training image)" if result["in_training"] and not rank else "",
        ]
        for result in results
        for rank, candidate in enumerate(result["top"])
    ]
    return ["Image", "Label", "Score", "Note"], rows


def tabulate_boxes(results: Sequence[ImageResult]) -> TextTable:
    """Return a row for each detected box, and one for each image without any."""
    rows = []
    for result in results:
        for box in result["boxes"]:
            bounds = [f"{box[key]:.0f}" for key in _BOX_KEYS]
            rows.append([result["image"], box["label"], f"{box['score']:.2f}", *bounds])
        if not result["boxes"]:
            rows.append([result["image"], "(nothing)", "", *("" for _ in _BOX_KEYS)])
    return ["Image", "Label", "Score", "x", "y", "Width", "Height"], rows


def tabulate_matches(result: ImageResult) -> TextTable:
    """Return a row for each indexed image that matches one query."""
    rows = [
        [match["image"], f"{match['score']:.3f}", "verified" if match["verified"] else ""]
        for match in result["matches"]
    ]
    return ["Image", "Score", "Note"], rows
