"""The first stage of `fit_text_model`: a classifier of components as letters or clutter."""

import warnings

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier

from glancelab.data.boxes import compute_iou_matrix
from glancelab.parsing.text.components import describe_components, find_components
from glancelab.parsing.text.letters import (
    CLUTTER,
    PARTIAL,
    SEVERAL,
    convert_to_bounds,
    cut_component,
)
from glancelab.parsing.text.planes import MAGNIFICATION, magnify_image, make_luma_planes

CLUTTER_PER_PLANE = 200
PARTIALS_PER_PLANE = 60


def measure_ink(lettering, sign, order, components):
    """Return the fraction of each component that is ink: dark for `sign` 1, and light for −1."""
    coverage = sign * magnify_image(lettering.coverage, lettering.coverage.shape)
    totals = np.append(0, np.cumsum(coverage.ravel()[order] > 0.1))
    starts = components["start"]
    return (totals[starts + components["area"]] - totals[starts]) / components["area"]


def label_components(lettering, components, ink_fractions):
    labels = np.where(ink_fractions < 0.6, CLUTTER, PARTIAL)
    if not len(lettering.classes):
        return labels
    bounds = convert_to_bounds(components["edges"])
    true_bounds = convert_to_bounds(MAGNIFICATION * lettering.body_edges)
    ious = compute_iou_matrix(bounds, true_bounds)
    true_areas = true_bounds[:, 2:].prod(axis=1)
    intersections = ious / (1 + ious) * (bounds[:, 2:].prod(axis=1)[:, None] + true_areas)
    is_several = np.sum(intersections / true_areas > 0.65, axis=1) > 1
    # A stem is a few pixels wide, so its overlap varies greatly with the threshold.
    nearest = ious.argmax(axis=1)
    errors = np.abs(components["edges"] - MAGNIFICATION * lettering.body_edges[nearest])
    is_letter = errors.max(axis=1) <= 1 + 0.12 * true_bounds[nearest, 3]
    is_ink = ink_fractions > 0.8
    labels[is_ink & is_several] = SEVERAL
    labels[is_ink & is_letter] = lettering.classes[nearest[is_ink & is_letter]]
    return labels


def collect_examples(lettering, rng):
    """Yield the features and labels of a sample of each plane's components and cut pieces."""
    planes = make_luma_planes(magnify_image(lettering.pixels, lettering.pixels.shape))
    for sign, plane in zip((1, -1), planes, strict=True):
        order, components = find_components(plane)
        ink_fractions = measure_ink(lettering, sign, order, components)
        labels = label_components(lettering, components, ink_fractions)
        touching = rng.permutation(components[labels == SEVERAL])[:5]
        pieces = [rng.permutation(cut_component(c, order, plane.shape[1]))[:10] for c in touching]
        components = rng.permutation(np.concatenate([components, *pieces]))
        ink_fractions = measure_ink(lettering, sign, order, components)
        labels = label_components(lettering, components, ink_fractions)
        is_selected = rng.random(len(labels)) < 0.7
        for label, count in ((CLUTTER, CLUTTER_PER_PLANE), (PARTIAL, PARTIALS_PER_PLANE)):
            is_selected[labels == label] = np.arange(np.sum(labels == label)) < count
        features = describe_components(plane, order, components[is_selected])
        yield features.astype(np.float16), labels[is_selected]


def fit_perceptron(features, labels, hidden_sizes, schedule, *, alpha):
    """Return the layers of a `Perceptron`. `schedule` has (learning rate, epochs) pairs."""
    network = MLPClassifier(hidden_sizes, alpha=alpha, batch_size=256, random_state=0)
    for learning_rate, epoch_count in schedule:
        network.set_params(learning_rate_init=learning_rate, max_iter=epoch_count)
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            network.fit(features.astype(np.float32), labels)
        print(f"  training loss {network.loss_:.3f}", flush=True)
        network.set_params(warm_start=True, random_state=network.random_state + 1)
    layers = zip(network.coefs_, network.intercepts_, strict=True)
    return [np.vstack(layer).astype(np.float16) for layer in layers]


def collect_letter_examples(letterings):
    rng = np.random.default_rng(0)
    examples = [batch for lettering in letterings for batch in collect_examples(lettering, rng)]
    return [np.concatenate(column) for column in zip(*examples, strict=True)]


def fit_letter_classifier(features, labels):
    return fit_perceptron(features, labels, (160, 96), [(2e-3, 5), (3e-4, 2)], alpha=0.01)
