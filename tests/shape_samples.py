"""A silhouette and simulated gaze samples for the tests of `glancelab.shape`."""

import numpy as np

CROSS = np.pad(np.kron([[0, 1, 0], [1, 1, 1], [0, 1, 0]], np.ones((60, 60), bool)), 9).astype(bool)


def simulate_gaze(rate_hz, rng, positions=(0, 5, -3, 8)):
    """Return uneven seconds, x and y: 360 ms at each x position, with saccades of 40 ms."""
    count = int(0.4 * len(positions) * rate_hz)
    seconds = 7 + np.cumsum(rng.uniform(0.8, 1.2, count)) / rate_hz
    knots = 7 + np.ravel([(0.4 * index, 0.4 * index + 0.36) for index in range(len(positions))])
    x = np.interp(seconds, knots, np.repeat(positions, 2)) + rng.normal(0, 0.02, count)
    return seconds, x, rng.normal(0, 0.02, count)
