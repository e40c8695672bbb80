"""The thesis' simulations: learning a triangle, and predicting discrimination from detection."""

import numpy as np
from scipy import optimize, special

from glancelab.compute.seeds import make_rng
from glancelab.models.constellation.category import Method
from glancelab.models.constellation.learning import learn_category
from glancelab.models.constellation.ordered import OrderedStructure
from glancelab.models.constellation.priors import PriorSource, make_prior_category
from glancelab.models.constellation.regions import Regions
from glancelab.stats.roc import compute_roc

SHAPES: dict[str, list[tuple[float, float]]] = {
    "triangle": [(0, 0), (1, 1), (1.5, 0), (3, 0)],
    "trapezium": [(0, 0), (1, 1), (2, 1), (3, 0)],
    "square": [(0, 0), (0.3, 2), (2, -0.3), (2.3, 1.7)],
}
# Test images per class.
TEST_COUNT = 100
_POINT_COUNT = 10
_POSITION_NOISE = 0.1
_IMAGE_SIDE = 6.0
_STRUCTURE = OrderedStructure(4, _POINT_COUNT, "shape")


def _generate_regions(rng: np.random.Generator, shape: str | None) -> Regions:
    """Return ten random regions of unit radius, of which four form `shape` if it is given."""
    points = rng.uniform(0, _IMAGE_SIDE, (_POINT_COUNT, 2))
    if shape:
        noise = rng.normal(0, _POSITION_NOISE, (4, 2))
        offset = rng.uniform(0, _IMAGE_SIDE - 3, 2)
        points[:4] = SHAPES[shape] + noise + offset
    diameters = np.full(_POINT_COUNT, 2)
    return Regions(np.column_stack([points, diameters]), np.zeros((_POINT_COUNT, 1)), (1, 1))


def simulate_triangle_learning(prior_shape: str | None, example_count: int, seed: int) -> float:
    """Return 1 − equal error rate after learning the triangle from `example_count` images.

    Learning is variational Bayes with a prior around `prior_shape`, or maximum likelihood if None.
    """
    rng = make_rng(seed, "triangle", example_count)
    method: Method = "bayes" if prior_shape else "ml"
    examples = [_generate_regions(rng, "triangle") for _ in range(example_count)]
    tests = [
        _generate_regions(rng, shape) for shape in ("triangle", None) for _ in range(TEST_COUNT)
    ]
    # Twelve synthetic categories, whose means scatter as much as the examples within each.
    offsets = 0.2 * np.vstack([np.eye(6), -np.eye(6)]) * 6**0.5
    means = np.ravel(SHAPES[prior_shape or "square"][1:]) + offsets
    source = PriorSource("toy", means, np.eye(6)[None] / 0.2**2, np.zeros((1, 1)), np.ones((1, 1)))
    prior = make_prior_category(_STRUCTURE, [source], examples, 1, 1)
    category = learn_category(_STRUCTURE, prior, examples, method, rng)
    model = _STRUCTURE.pack_parameters(category.make_mixture(method))
    scores = [
        _STRUCTURE.compute_log_ratios(_STRUCTURE.pack_regions(regions), model)[0]
        for regions in tests
    ]
    is_positive = np.arange(len(tests)) < TEST_COUNT
    return compute_roc(is_positive, np.array(scores)).equal_error_accuracy


def compute_discrimination_accuracy(detection_error: float, category_count: int) -> float:
    """Return the probability that the true category's detector has the largest response.

    The detectors are independent and Gaussian, each with the equal error rate `detection_error`.
    """
    nodes, weights = np.polynomial.hermite_e.hermegauss(120)
    d_prime = 2 * special.ndtri(1 - detection_error)
    win_probabilities = special.ndtr(nodes + d_prime) ** (category_count - 1)
    return float(weights @ win_probabilities / weights.sum())


def find_max_detection_error(accuracy: float, category_count: int) -> float:
    """Return the detection error at which discrimination has the given `accuracy`."""
    return optimize.brentq(
        lambda error: compute_discrimination_accuracy(error, category_count) - accuracy, 1e-9, 0.5
    )
