"""Extremal regions (Matas et al. 2002): the connected sets of pixels below each threshold.

A plane is a uint8 image in which the ink is dark. One union-find pass gives the components at all
thresholds. Unlike MSER, it keeps the unstable ones, since thin strokes on clutter are not stable.
"""

import numpy as np

from glancelab.compute.kernels import compile_kernel

THRESHOLD_STEP = 8
MIN_HEIGHT = 9
MAX_HEIGHT = 400
# A component is reported again at a higher threshold once its area has grown by this factor.
_MIN_GROWTH = 1.2
_MAX_ASPECT_RATIO = 9
_MIN_FILL = 0.12
_MIN_CONTRAST = 16
_MASK_SIDE = 14
_CONTEXT_ROWS = 12
_CONTEXT_COLUMNS = 16

# `start` and `area` give a run of the plane's pixel order. `edges` is (left, top, right, bottom).
# The other fields are grey levels, but `stroke_width`, which is in pixels.
COMPONENT = np.dtype(
    [
        ("start", np.int32),
        ("area", np.int32),
        ("threshold", np.int32),
        ("edges", np.int32, 4),
        ("ink", np.float32),
        ("ink_deviation", np.float32),
        ("darkest", np.float32),
        ("contrast", np.float32),
        ("surround_deviation", np.float32),
        ("stroke_width", np.float32),
    ]
)
# The columns of a union-find node. Its pixels are a linked list from the root to `_TAIL`.
_LEFT, _TOP, _RIGHT, _BOTTOM, _AREA, _TAIL, _REPORTED_AREA, _NEXT = range(8)


@compile_kernel
def _find_root(parents: np.ndarray, pixel: int) -> int:
    while parents[pixel] != pixel:
        parents[pixel] = parents[parents[pixel]]
        pixel = parents[pixel]
    return pixel


@compile_kernel
def _build_tree(plane: np.ndarray, sorted_pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the pixel order, and a row (start, area, threshold, edges) per component."""
    height, width = plane.shape
    levels = plane.ravel()
    parents = np.full(levels.size, -1, np.int32)
    nodes = np.empty((levels.size, 8), np.int32)
    rows = np.empty((levels.size, 7), np.int32)
    row_count = 0
    end = 0
    for threshold in range(THRESHOLD_STEP, 257, THRESHOLD_STEP):
        start = end
        while end < levels.size and levels[sorted_pixels[end]] < threshold:
            pixel: int = np.int64(sorted_pixels[end])  # type: ignore[assignment]
            end += 1
            y, x = divmod(pixel, width)
            root = pixel
            parents[root] = root
            for column, value in enumerate((x, y, x + 1, y + 1, 1, root, 0, -1)):
                nodes[root, column] = value
            for is_inside, step in (
                (x > 0, -1),
                (y > 0, -width),
                (x < width - 1, 1),
                (y < height - 1, width),
            ):
                if not is_inside or parents[pixel + step] < 0:
                    continue
                child = _find_root(parents, pixel + step)
                if child == root:
                    continue
                if nodes[child, _AREA] >= nodes[root, _AREA]:
                    root, child = child, root
                parents[child] = root
                for column in (_LEFT, _TOP):
                    nodes[root, column] = min(nodes[root, column], nodes[child, column])
                for column in (_RIGHT, _BOTTOM, _REPORTED_AREA):
                    nodes[root, column] = max(nodes[root, column], nodes[child, column])
                nodes[root, _AREA] += nodes[child, _AREA]
                nodes[nodes[root, _TAIL], _NEXT] = child
                nodes[root, _TAIL] = nodes[child, _TAIL]
        for index in range(start, end):
            root = _find_root(parents, np.int64(sorted_pixels[index]))  # type: ignore[arg-type]
            area = nodes[root, _AREA]
            box_width = nodes[root, _RIGHT] - nodes[root, _LEFT]
            box_height = nodes[root, _BOTTOM] - nodes[root, _TOP]
            if (
                area >= _MIN_GROWTH * nodes[root, _REPORTED_AREA]
                and MIN_HEIGHT <= box_height <= MAX_HEIGHT
                and box_width <= _MAX_ASPECT_RATIO * box_height
                and area >= _MIN_FILL * box_width * box_height
                and area < levels.size
                and row_count < len(rows)
            ):
                nodes[root, _REPORTED_AREA] = area
                rows[row_count, 0] = root
                rows[row_count, 1] = area
                rows[row_count, 2] = threshold
                for column in range(4):
                    rows[row_count, 3 + column] = nodes[root, column]
                row_count += 1
    # Lists are only ever concatenated, so each component is one run of the final list.
    order = np.empty(levels.size, np.int32)
    positions = np.empty(levels.size, np.int32)
    pixel = _find_root(parents, 0)
    for position in range(levels.size):
        order[position] = pixel
        positions[pixel] = position
        pixel = nodes[pixel, _NEXT]
    for index in range(row_count):
        rows[index, 0] = positions[rows[index, 0]]
    return order, rows[:row_count]


@compile_kernel
def _measure_components(plane: np.ndarray, order: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Return the last six fields of `COMPONENT`. The surround is 3 pixels outside the boundary."""
    height, width = plane.shape
    measures = np.empty((len(rows), 6), np.float32)
    for index in range(len(rows)):
        start, area, threshold = rows[index, 0], rows[index, 1], rows[index, 2]
        ink_sum = ink_squares = surround_sum = surround_squares = 0.0
        darkest = 255.0
        perimeter = 1e-6
        for position in range(start, start + area):
            y, x = divmod(order[position], width)
            level = float(plane[y, x])
            ink_sum += level
            ink_squares += level * level
            darkest = min(darkest, level)
            for dy, dx in ((0, 1), (0, -1), (1, 0), (-1, 0)):
                if 0 <= y + dy < height and 0 <= x + dx < width:
                    if plane[y + dy, x + dx] < threshold:
                        continue
                    outer_y = min(max(y + 3 * dy, 0), height - 1)
                    outer_x = min(max(x + 3 * dx, 0), width - 1)
                    level = float(plane[outer_y, outer_x])
                    surround_sum += level
                    surround_squares += level * level
                    perimeter += 1
        ink = ink_sum / area
        surround = surround_sum / perimeter
        measures[index, 0] = ink
        measures[index, 1] = np.sqrt(max(ink_squares / area - ink**2, 0))
        measures[index, 2] = darkest
        measures[index, 3] = surround - ink
        measures[index, 4] = np.sqrt(max(surround_squares / perimeter - surround**2, 0))
        measures[index, 5] = 2 * area / perimeter
    return measures


def find_components(plane: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the pixel order of `plane`, as flat indices, and its letter-sized `COMPONENT`s."""
    sorted_pixels = np.argsort(plane.ravel() // THRESHOLD_STEP, kind="stable")
    order, rows = _build_tree(plane, sorted_pixels)
    components = np.zeros(len(rows), COMPONENT)
    columns = [*rows.T[:3], rows[:, 3:], *_measure_components(plane, order, rows).T]
    for name, column in zip(COMPONENT.names or (), columns, strict=True):
        components[name] = column
    return order, components[components["contrast"] >= _MIN_CONTRAST]


@compile_kernel
def _sample_window(plane: np.ndarray, edges: np.ndarray, out: np.ndarray) -> None:
    """Fill each cell of `out` with the mean of 2×2 samples of the window `edges`."""
    row_count, column_count = out.shape
    row_step = (edges[3] - edges[1]) / (2 * row_count)
    column_step = (edges[2] - edges[0]) / (2 * column_count)
    for j in range(2 * row_count):
        y = min(max(int(edges[1] + (j + 0.5) * row_step), 0), plane.shape[0] - 1)
        for i in range(2 * column_count):
            x = min(max(int(edges[0] + (i + 0.5) * column_step), 0), plane.shape[1] - 1)
            out[j // 2, i // 2] += 0.25 * plane[y, x]


@compile_kernel
def sample_windows(
    plane: np.ndarray, windows: np.ndarray, row_count: int, column_count: int
) -> np.ndarray:
    """Return a thumbnail of each (left, top, right, bottom) window. Border pixels repeat."""
    thumbnails = np.zeros((len(windows), row_count, column_count), np.float32)
    for index in range(len(windows)):
        _sample_window(plane, windows[index], thumbnails[index])
    return thumbnails


@compile_kernel
def _sample_masks(
    canvas: np.ndarray, order: np.ndarray, runs: np.ndarray, windows: np.ndarray
) -> np.ndarray:
    """Return thumbnails of the pixels of each run (start, area, left, right) in its columns."""
    thumbnails = np.zeros((len(windows), _MASK_SIDE, _MASK_SIDE), np.float32)
    for index in range(len(runs)):
        start, area, left, right = runs[index]
        for value in (1, 0):
            for position in range(start, start + area):
                y, x = divmod(order[position], canvas.shape[1])
                if left <= x < right:
                    canvas[y, x] = value
            if value:
                _sample_window(canvas, windows[index], thumbnails[index])
    return thumbnails


def measure_sizes(edges: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the widths and the heights of rows (left, top, right, bottom)."""
    return edges[..., 2] - edges[..., 0], edges[..., 3] - edges[..., 1]


def pad_edges(
    edges: np.ndarray, x_margin: np.ndarray | float, y_margin: np.ndarray | float
) -> np.ndarray:
    """Return rows (left, top, right, bottom) with margins added on each side."""
    left, top, right, bottom = edges.T.astype(float)
    return np.column_stack([left - x_margin, top - y_margin, right + x_margin, bottom + y_margin])


def describe_components(plane: np.ndarray, order: np.ndarray, components: np.ndarray) -> np.ndarray:
    """Return a row per component: its mask, the grey levels around it, and its measures."""
    edges = components["edges"]
    widths, heights = measure_sizes(edges)
    # A narrow letter is padded, since stretching would turn its stem into a block.
    windows = pad_edges(edges, np.maximum(0.6 * heights - widths, 0) / 2, 0)
    runs = np.column_stack([components["start"], components["area"], edges[:, 0], edges[:, 2]])
    masks = _sample_masks(np.zeros_like(plane), order, runs, windows)
    context_windows = pad_edges(windows, 0.5 * heights, 0.4 * heights)
    contexts = sample_windows(plane, context_windows, _CONTEXT_ROWS, _CONTEXT_COLUMNS)
    ink = components["ink"]
    contrast = components["contrast"]
    contexts = np.clip((contexts - ink[:, None, None]) / contrast[:, None, None], -0.5, 1.6)
    measures = [
        np.log(widths / heights),
        np.log(heights / 24),
        np.log(contrast / 60),
        np.log(4 * components["stroke_width"] / heights),
        np.minimum(4 * components["ink_deviation"] / contrast, 4) - 1,
        np.minimum(3 * components["surround_deviation"] / contrast, 4) - 1,
        np.minimum(2 * (components["threshold"] - ink) / contrast, 4) - 1,
        np.minimum(2 * (ink - components["darkest"]) / contrast, 4) - 1,
    ]
    blocks = [
        masks.reshape(-1, _MASK_SIDE**2) - 0.4,
        contexts.reshape(-1, _CONTEXT_ROWS * _CONTEXT_COLUMNS) - 0.8,
        2 * np.column_stack(measures),
    ]
    return np.hstack(blocks, dtype=np.float32)
