"""Polygon rasterization with exact anti-aliasing, by the covered fraction of each pixel."""

import numpy as np

from glancelab.compute.kernels import compile_kernel


@compile_kernel
def add_polygon(image: np.ndarray, x: np.ndarray, y: np.ndarray, weight: float) -> None:
    """Add `weight` times a simple polygon's coverage. Pixel (i, j) spans i to i + 1, j to j + 1."""
    top = max(int(np.floor(y.min())), 0)
    bottom = min(int(np.ceil(y.max())), image.shape[0])
    left = int(np.floor(x.min()))
    right = int(np.ceil(x.max()))
    # Each edge adds signed coverage to its right. `deltas` holds the differences along each row.
    deltas = np.zeros((max(bottom - top, 0), right - left + 2))
    for vertex in range(len(x)):
        x0, y0 = x[vertex - 1] - left, y[vertex - 1]
        x1, y1 = x[vertex] - left, y[vertex]
        if y0 == y1:
            continue
        slope = (x1 - x0) / (y1 - y0)
        sign = 1.0 if y1 > y0 else -1.0
        y_min, y_max = min(y0, y1), max(y0, y1)
        for row in range(max(int(np.floor(y_min)), top), min(int(np.ceil(y_max)), bottom)):
            upper, lower = max(y_min, row), min(y_max, row + 1)
            x_upper = x0 + (upper - y0) * slope
            x_lower = x0 + (lower - y0) * slope
            x_min, x_max = max(min(x_upper, x_lower), 0), max(x_upper, x_lower, 0)
            for column in range(int(x_min), min(int(x_max), right - left) + 1):
                start, end = max(x_min, column), min(x_max, column + 1)
                edge_fraction = (end - start) / (x_max - x_min) if x_max > x_min else 1
                rise = sign * (lower - upper) * edge_fraction
                offset = (start + end) / 2 - column
                deltas[row - top, column] += rise * (1 - offset)
                deltas[row - top, column + 1] += rise * offset
    for row in range(top, bottom):
        coverage = 0.0
        for column in range(left, min(right, image.shape[1])):
            coverage += deltas[row - top, column - left]
            # Rounding error beyond the polygon would leave streaks in a background of 127.5.
            if column >= 0 and abs(coverage) > 1e-9:
                image[row, column] += weight * abs(coverage)
