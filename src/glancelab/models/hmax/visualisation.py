"""Images of HMAX's filters, maps and prototypes."""

import math

import cv2
import numpy as np

from glancelab.data.image_records import ImageRecord
from glancelab.features.gabor import gabor_filters
from glancelab.models.classifiers.margins import Margin
from glancelab.models.explanation import Panel
from glancelab.models.hmax.encoder import HmaxEncoder, get_c1
from glancelab.models.hmax.matching import compute_distance_maps

_MAX_DECISIVE_COUNT = 8
_MAX_RENDERED_COUNT = 64
_STROKE_SIDE = 9
_ABLATIONS_PER_BATCH = 256


def _tile_images(tiles: np.ndarray) -> np.ndarray:
    """Arrange (count, height, width) tiles in a near-square grid with white separators."""
    column_count = int(np.ceil(len(tiles) ** 0.5))
    padded = np.pad(tiles, ((0, -len(tiles) % column_count), (0, 1), (0, 1)), constant_values=1)
    return np.vstack(
        [np.hstack(list(row)) for row in np.split(padded, len(padded) // column_count)]
    )


def _compute_contributions(vector: np.ndarray, baseline: np.ndarray, margin: Margin) -> np.ndarray:
    """Return the decrease in `margin` when each feature alone is set to its baseline."""
    margins = []
    for indices in np.array_split(
        np.arange(len(vector)), math.ceil(len(vector) / _ABLATIONS_PER_BATCH)
    ):
        ablated = np.tile(vector, (len(indices), 1))
        ablated[np.arange(len(indices)), indices] = baseline[indices]
        margins.append(margin(ablated))
    return margin(vector[None]) - np.concatenate(margins)


def make_explanation_panels(
    encoder: HmaxEncoder, record: ImageRecord, margin: Margin
) -> list[Panel]:
    """Return the filters, the finest C1 band, and the locations of the decisive prototypes."""
    architecture = encoder.architecture
    image = architecture.get_input_pixels(record)
    layout, c1 = get_c1(architecture, record)
    vector = encoder.encode_images([record])[0]
    baseline = np.zeros_like(vector) if margin.training_mean is None else margin.training_mean
    # Only a response above the baseline has a location in the image.
    weights = np.where(vector > baseline, _compute_contributions(vector, baseline, margin), 0)
    decisive_count = min(_MAX_DECISIVE_COUNT, np.count_nonzero(weights > 0))
    decisive = np.sort(np.argsort(-weights)[:decisive_count])
    selected = encoder.prototypes.select_subset(decisive)
    boxes = []
    maps = compute_distance_maps(c1, layout, selected, encoder.get_windows(layout)[decisive])
    for size, weight, distances in zip(selected.sizes, weights[decisive], maps, strict=True):
        row, column = divmod(int(distances.argmin()), layout.stride)
        band = int(np.argmax(row < layout.tops + layout.c1_shapes[:, 0]))
        centre = np.array([row - layout.tops[band], column]) + (size - 1) / 2
        y, x = (layout.origins[band] + layout.steps[band] * centre + 0.5) * image.shape - 0.5
        boxes.append((x, y, (size + 1) * layout.steps[band, 0] * len(image), weight))

    channel = architecture.channels[0]
    filters = gabor_filters(
        channel.size, channel.sigma, channel.wavelength, architecture.orientations
    )
    finest = layout.split_bands(c1)[0]
    return [
        Panel("S1 filters", _tile_images(0.5 + filters / (2 * np.abs(filters).max()))),
        Panel(
            "C1 at the finest scale, by orientation", _tile_images(finest / max(finest.max(), 1e-9))
        ),
        Panel("Where the deciding prototypes fired", image, boxes=np.reshape(boxes, (-1, 4))),
    ]


def render_prototypes(encoder: HmaxEncoder) -> np.ndarray:
    """Render a sample of the smallest prototypes, each value as a stroke at its orientation."""
    orientation_count = encoder.architecture.orientations
    size = int(encoder.prototypes.sizes.min())
    values = encoder.prototypes.build_filters(size, orientation_count)[0]
    strokes = np.zeros((orientation_count, _STROKE_SIDE, _STROKE_SIDE), np.uint8)
    for orientation, stroke in enumerate(strokes):
        angle = orientation * np.pi / orientation_count
        half_stroke = np.array([np.sin(angle), np.cos(angle)]) * 3.5
        # OpenCV takes fixed-point coordinates, here with 4 fractional bits.
        ends = [
            tuple(np.rint(16 * (_STROKE_SIDE // 2 + sign * half_stroke)).astype(int))
            for sign in (-1, 1)
        ]
        cv2.line(stroke, *ends, 255, 1, cv2.LINE_AA, 4)
    sampled = values[:: math.ceil(len(values) / _MAX_RENDERED_COUNT)]
    rendered = np.einsum("pkyx,kij->pyixj", sampled, strokes / 255)
    return rendered.reshape(len(sampled), size * _STROKE_SIDE, -1)
