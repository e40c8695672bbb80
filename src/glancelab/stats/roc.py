"""Receiver operating characteristic (ROC) curves."""

from dataclasses import dataclass

import numpy as np
lazy from sklearn.metrics import roc_curve


@dataclass(frozen=True)
class RocCurve:
    """An ROC curve.

    Attributes
    ----------
    false_alarms, hits : ndarray of shape (n_thresholds,)
        The false-alarm rate and the hit rate at each threshold, in increasing order.
    """

    false_alarms: np.ndarray
    hits: np.ndarray

    @property
    def area(self) -> float:
        """The area under the curve."""
        return float(np.trapezoid(self.hits, self.false_alarms))

    @property
    def equal_error_accuracy(self) -> float:
        """The hit rate where it equals 1 − the false-alarm rate, interpolating across ties."""
        return float(np.interp(1, self.hits + self.false_alarms, self.hits))


def compute_roc(is_positive: np.ndarray, scores: np.ndarray) -> RocCurve:
    """Return the curve of (n_items,) `scores`, where a higher score predicts `is_positive`."""
    false_alarms, hits, _ = roc_curve(is_positive, scores)
    return RocCurve(false_alarms, hits)
