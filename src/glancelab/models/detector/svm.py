"""A linear SVM for a window's weights, solved in the primal so that it can be warm-started."""

from collections.abc import Sequence

import numpy as np
from scipy import optimize

from glancelab.compute.workers import map_chunks
from glancelab.models.detector.windows import Window

_ROWS_PER_BATCH = 128
_BATCHES_PER_TASK = 8


def fit_svm(
    window: Window, positives: np.ndarray, negatives: Sequence[np.ndarray], cost: float
) -> Window:
    """Minimise the squared hinge loss with penalty `cost`, starting from `window`."""
    signed_features = [(positives, 1), *((features, -1) for features in negatives)]
    batches = [
        (features[start : start + _ROWS_PER_BATCH], sign)
        for features, sign in signed_features
        for start in range(0, len(features), _ROWS_PER_BATCH)
    ]
    # Centring the features improves the conditioning. The last parameter is the centre's score.
    row_count = sum(len(features) for features, _ in batches)
    centre = np.sum([features.sum(axis=0) for features, _ in batches], axis=0) / row_count

    def compute_loss_and_gradient(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        weights = parameters[:-1].astype(np.float32)
        bias = np.float32(parameters[-1] - centre @ parameters[:-1])

        def sum_batches(rows: slice) -> np.ndarray:
            """Return the weight gradient, followed by the bias gradient and the hinge loss."""
            sums = np.zeros(len(parameters) + 1)
            for features, sign in batches[rows]:
                slack = np.maximum(1 - sign * (features @ weights + bias), 0)
                sums += np.append(
                    -2 * sign * slack @ features, [-2 * sign * slack.sum(), slack @ slack]
                )
            return sums

        sums = cost * np.sum(list(map_chunks(sum_batches, len(batches), _BATCHES_PER_TASK)), axis=0)
        bias_gradient, hinge_loss = sums[-2:]
        weight_gradient = parameters[:-1] + sums[:-2] - bias_gradient * centre
        loss = parameters[:-1] @ parameters[:-1] / 2 + hinge_loss
        return loss, np.append(weight_gradient, bias_gradient)

    initial = np.append(window.weights, window.score_features(centre))
    solution = optimize.minimize(
        compute_loss_and_gradient, initial, jac=True, method="L-BFGS-B", options={"ftol": 1e-4}
    ).x
    weights = solution[:-1].reshape(window.weights.shape).astype(np.float32)
    return Window(weights, float(solution[-1] - centre @ solution[:-1]), window.cell)
