"""A network with one hidden layer and a softmax, fitted by scikit-learn."""

import warnings
from dataclasses import dataclass

import numpy as np
from scipy.special import log_softmax
lazy from sklearn.exceptions import ConvergenceWarning
lazy from sklearn.neural_network import MLPClassifier
lazy from sklearn.preprocessing import StandardScaler

from glancelab.data.model_file import storable
from glancelab.models.classifiers.linear import Linear

HIDDEN_UNITS = 128


@storable("network")
@dataclass(frozen=True, eq=False)
class Network:
    """A rectified `hidden` layer and a softmax `output` layer."""

    hidden: Linear
    output: Linear

    def compute_scores(self, vectors: np.ndarray) -> np.ndarray:
        """Return the (images, classes) log probabilities."""
        return log_softmax(
            self.output.compute_scores(np.maximum(self.hidden.compute_scores(vectors), 0)), axis=1
        )


def learn_network(vectors: np.ndarray, labels: np.ndarray, seed: int) -> Network:
    """Fit the network on standardised vectors, and fold the scaling into its hidden layer."""
    scaler = StandardScaler().fit(vectors)
    perceptron = MLPClassifier((HIDDEN_UNITS,), alpha=1.0, max_iter=100, random_state=seed)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # max_iter is a deliberate limit.
        perceptron.fit(scaler.transform(vectors), labels)
    hidden_weights, output_weights = perceptron.coefs_
    hidden_bias, output_bias = perceptron.intercepts_
    if output_weights.shape[1] == 1:  # Two classes get one logistic unit; a softmax needs both.
        output_weights = output_weights * [-0.5, 0.5]
        output_bias = output_bias * [-0.5, 0.5]
    hidden_weights = hidden_weights / scaler.scale_[:, None]
    hidden_bias = hidden_bias - scaler.mean_ @ hidden_weights
    return Network(Linear(hidden_weights, hidden_bias), Linear(output_weights, output_bias))
