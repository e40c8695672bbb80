"""The parameters that select and configure a classifier."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from glancelab.errors import GlancelabError
from glancelab.models.classifiers import (
    boosting,
    linear,
    neighbours,
    network,
    pairwise,
    svm,
    topics,
)
from glancelab.models.classifiers.distances import Distance
from glancelab.models.classifiers.protocol import Classifier
from glancelab.validation.parameters import Count, Positive

ClassifierName = Literal[
    "linear-svm",
    "intersection-svm",
    "chi2-svm",
    "nearest",
    "nearest-mean",
    "template",
    "boosting",
    "network",
    "naive-bayes",
    "plsa",
    "lda",
    "pairwise-svm",
]
# These read raw word counts.
GENERATIVE_CLASSIFIERS = ("naive-bayes", "plsa", "lda")
# These hold an (images, images) Gram matrix in memory during training.
GRAM_CLASSIFIERS = ("linear-svm", "intersection-svm", "chi2-svm", "pairwise-svm", "plsa", "lda")


@dataclass(eq=False, repr=False, kw_only=True)
class ClassifierChoice:
    """A mixin for models whose classifier is a parameter.

    Parameters
    ----------
    classifier : str
        `linear-svm`, `intersection-svm` or `chi2-svm` (one-versus-rest); `pairwise-svm`
        (one-versus-one); `nearest`, `nearest-mean`, `template` (correlation with the class mean),
        `boosting` or `network`; or, for word counts, `naive-bayes`, `plsa` or `lda`.
    C : float or "auto"
        The SVM's penalty for margin violations. `auto` selects it by cross-validation.
    neighbours : int
        The number of neighbours that vote, for `nearest`.
    distance : {"chi2", "intersection", "l1", "l2", "cosine"}
        The distance of `nearest`. The first three need non-negative features.
    topics : int
        The number of topics, for `plsa` and `lda`.
    """

    classifier: ClassifierName = "linear-svm"
    C: Positive | Literal["auto"] = 10.0
    neighbours: Count = 1
    distance: Distance = "chi2"
    topics: Count = 40

    def _require_signed_classifier(self, feature_name: str) -> None:
        """Refuse the classifiers and distances that need non-negative features."""
        if self.classifier in (*GENERATIVE_CLASSIFIERS, "intersection-svm", "chi2-svm"):
            raise GlancelabError(
                f"classifier={self.classifier} needs histograms, which {feature_name} are not. "
                "Use linear-svm, pairwise-svm, nearest, nearest-mean, template, boosting or "
                "network."
            )
        if self.classifier == "nearest" and self.distance not in ("l2", "cosine"):
            raise GlancelabError(
                f"distance={self.distance} needs histograms, which {feature_name} are not. "
                "Use l2 or cosine."
            )

    def _learn_classifier(self, vectors: np.ndarray, labels: np.ndarray, seed: int) -> Classifier:
        match self.classifier:
            case "linear-svm":
                return svm.learn_linear_svm(vectors, labels, self.C)
            case "pairwise-svm":
                if self.C == "auto":
                    raise GlancelabError("C=auto needs linear-svm; pairwise-svm takes a number.")
                return pairwise.learn_pairwise_svm(vectors, labels, self.C)
            case "intersection-svm" | "chi2-svm":
                use_chi2 = self.classifier == "chi2-svm"
                return svm.learn_kernel_svm(vectors, labels, self.C, use_chi2)
            case "nearest":
                return neighbours.learn_neighbours(vectors, labels, self.neighbours, self.distance)
            case "nearest-mean":
                return linear.learn_nearest_mean(vectors, labels)
            case "template":
                return linear.learn_templates(vectors, labels)
            case "boosting":
                return boosting.learn_stumps(vectors, labels, seed)
            case "network":
                return network.learn_network(vectors, labels, seed)
            case "naive-bayes":
                return linear.learn_naive_bayes(vectors, labels)
            case "plsa" | "lda":
                is_lda = self.classifier == "lda"
                return topics.learn_topics(
                    vectors, labels, self.topics, self.C, bayesian=is_lda, seed=seed
                )
