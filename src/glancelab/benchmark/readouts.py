"""Closed-form linear readouts of a layer's features. They have no parameter to tune."""

from collections.abc import Callable

import numpy as np
from scipy import linalg

from glancelab.benchmark.task import BenchmarkTask
from glancelab.data.trial_table import TrainingRegime
from glancelab.errors import GlancelabError, format_list

# From training vectors, their one-hot (vectors, classes) targets and test vectors, to test scores.
type Readout = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]

# Vectors have unit length, so one penalty suits every layer, and margins compare between folds.
RIDGE_PENALTY = 1.0
# This fraction of the mean variance is added to each unit's, so that a silent unit stays small.
_VARIANCE_FLOOR = 0.1


def _normalize_rows(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-12)


def standardize_features(train: np.ndarray, test: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Standardize each unit by its `train` statistics, and scale each vector to unit length."""
    mean = train.mean(axis=0)
    variances = train.var(axis=0)
    scales = np.sqrt(variances + _VARIANCE_FLOOR * variances.mean()).clip(1e-12)
    return _normalize_rows((train - mean) / scales), _normalize_rows((test - mean) / scales)


def score_with_ridge(train: np.ndarray, targets: np.ndarray, test: np.ndarray) -> np.ndarray:
    """Return ridge regression's predictions, from the smaller of the kernel and primal systems."""
    mean = train.mean(axis=0)
    centred = train - mean
    intercept = targets.mean(axis=0)
    is_kernel_form = len(train) < train.shape[1]
    gram = centred @ centred.T if is_kernel_form else centred.T @ centred
    gram[np.diag_indices_from(gram)] += RIDGE_PENALTY
    factor = linalg.cho_factor(gram)
    if is_kernel_form:
        weights = centred.T @ linalg.cho_solve(factor, targets - intercept)
    else:
        weights = linalg.cho_solve(factor, centred.T @ (targets - intercept))
    return (test - mean) @ weights + intercept


def score_with_prototypes(train: np.ndarray, targets: np.ndarray, test: np.ndarray) -> np.ndarray:
    """Return each test vector's cosine with the mean of each class."""
    return test @ _normalize_rows(targets.T @ train).T


READOUTS: dict[str, Readout] = {"ridge": score_with_ridge, "prototype": score_with_prototypes}


def get_fitting_regime(task: BenchmarkTask) -> TrainingRegime:
    """Return the regime of a classifier that is fitted on the task's splits."""
    return TrainingRegime.OTHER_IMAGES if task.data.splits else TrainingRegime.CROSS_FITTED


def check_splits(task: BenchmarkTask) -> None:
    """Raise `GlancelabError` unless every split has training images of each class that it tests."""
    for train_rows, test_rows in task.splits:
        unlearned = np.setdiff1d(task.truth[test_rows], task.truth[train_rows])
        if len(unlearned):
            raise GlancelabError(
                "Cross-fitting needs two images of each class that are not versions of one "
                f"photograph, and {format_list(task.classes[unlearned].tolist(), 3)} lacks them."
            )


def cross_fit_readout(readout: Readout, features: np.ndarray, task: BenchmarkTask) -> np.ndarray:
    """Return (stimuli, classes) scores, each from a readout that did not learn from its split."""
    if not np.isfinite(features).all():
        raise GlancelabError("Its features are not finite.")
    scores = np.full((len(features), len(task.classes)), -np.inf)
    for train_rows, test_rows in task.splits:
        class_indices = np.unique(task.truth[train_rows])
        targets = (task.truth[train_rows, None] == class_indices).astype(np.float32)
        train, test = standardize_features(features[train_rows], features[test_rows])
        scores[np.ix_(test_rows, class_indices)] = readout(train, targets, test)
    return scores
