"""A prior from the maximum-likelihood models of other categories (thesis section 11.2.3)."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from glancelab.data.model_file import storable
from glancelab.models.constellation.category import (
    APPEARANCE_VARIANCE_FLOOR,
    SHAPE_VARIANCE_FLOOR,
    Category,
)
from glancelab.models.constellation.distributions import NormalWishart, compute_outer_products
from glancelab.models.constellation.learning import Structure, learn_category, make_empty_category
from glancelab.models.constellation.regions import Regions
from glancelab.models.constellation.star import StarStructure

_IMAGES_PER_MODEL = 30
_MODELS_PER_SOURCE = 10
# The strength of a star's priors, as numbers of examples.
_STAR_SHAPE_PSEUDOCOUNT = 10
_STAR_APPEARANCE_PSEUDOCOUNT = 100
# The prior deviation of a star's part from its anchor, in lattice steps.
_STAR_OFFSET_DEVIATION = 0.7


@storable(
    "constellation source",
    keys={"appearances": "looks", "appearance_precisions": "look_precisions"},
)
@dataclass(frozen=True, eq=False)
class PriorSource:
    """The means and precisions of one category's models. Appearances pool models and parts."""

    name: str
    shapes: np.ndarray
    shape_precisions: np.ndarray
    appearances: np.ndarray
    appearance_precisions: np.ndarray

    def standardise_appearances(self, mean: np.ndarray, deviation: np.ndarray) -> PriorSource:
        """Return this source in the units of a background with `mean` and `deviation`."""
        return replace(
            self,
            appearances=(self.appearances - mean) / deviation,
            appearance_precisions=self.appearance_precisions * deviation**2,
        )

    @property
    def nbytes(self) -> int:
        """The approximate size in memory, for memoization."""
        return 2 * self.appearances.nbytes


def fit_source(
    name: str, structure: Structure, examples: Sequence[Regions], rng: np.random.Generator
) -> PriorSource:
    """Fit maximum-likelihood models to random subsets of one category's `examples`."""
    # A star's many parts give enough samples from one model.
    model_count = 1 if isinstance(structure, StarStructure) else _MODELS_PER_SOURCE
    shape_moments = []
    appearance_moments = []
    for _ in range(model_count):
        sample = [examples[row] for row in rng.permutation(len(examples))[:_IMAGES_PER_MODEL]]
        prior = make_prior_category(structure, [], sample, sample[0].appearances.shape[1], 1)
        statistics = learn_category(structure, prior, sample, "ml", rng, restarts=2).statistics
        shape_moments.append(statistics.shape.estimate_moments(SHAPE_VARIANCE_FLOOR))
        appearance_moments.append(statistics.appearance.estimate_moments(APPEARANCE_VARIANCE_FLOOR))
    shapes, covariances = map(np.concatenate, zip(*shape_moments, strict=True))
    appearances, variances = map(np.concatenate, zip(*appearance_moments, strict=True))
    dimensions = appearances.shape[2]
    return PriorSource(
        name,
        shapes,
        np.linalg.inv(covariances),
        appearances.reshape(-1, dimensions),
        1 / variances.reshape(-1, dimensions),
    )


def _make_normal_wishart(
    m: np.ndarray, beta: np.ndarray | float, a: float, covariance: np.ndarray
) -> NormalWishart:
    """Broadcast the parameters over the blocks of `m`, with B = a · `covariance`."""
    zeros = np.zeros(m.shape[:-1])
    return NormalWishart(m, zeros + beta, zeros + a, zeros[..., None, None] + a * covariance)


def _make_appearance_prior(
    structure: Structure, sources: Sequence[PriorSource], dimensions: int
) -> NormalWishart:
    is_star = isinstance(structure, StarStructure)
    mean = np.zeros(dimensions)
    precision = np.ones(dimensions)
    beta = np.ones(dimensions)
    if sources:
        appearances = np.concatenate([source.appearances for source in sources])
        precisions = np.concatenate([source.appearance_precisions for source in sources])
        mean = appearances.mean(axis=0)
        precision = precisions.mean(axis=0)
        scatter = precision * appearances.var(axis=0) + 1e-3
        # A star's appearance terms have a weight of one half, and so has the prior on their mean.
        beta = 0.5 / scatter if is_star else beta / scatter.mean()
    m = np.tile(mean[:, None], (structure.parts, 1, 1))
    a = _STAR_APPEARANCE_PSEUDOCOUNT if is_star else dimensions
    return _make_normal_wishart(m, beta, a, 1 / precision[:, None, None])


def _make_star_shape_prior(star: StarStructure, examples: Sequence[Regions]) -> NormalWishart:
    anchors = star.compute_anchors(np.median([regions.size for regions in examples], axis=0))
    variance = np.array(_STAR_OFFSET_DEVIATION**2)
    return _make_normal_wishart(
        anchors[..., None], _STAR_SHAPE_PSEUDOCOUNT, _STAR_SHAPE_PSEUDOCOUNT, variance
    )


def _make_ordered_shape_prior(part_count: int, sources: Sequence[PriorSource]) -> NormalWishart:
    d = 2 * part_count - 2
    if sources:
        shapes = np.concatenate([source.shapes for source in sources])
        m = shapes.mean(axis=0)
        precision = np.concatenate([source.shape_precisions for source in sources]).mean(axis=0)
        beta = d / (np.sum(precision * compute_outer_products(shapes - m).mean(axis=0)) + 1e-3)
    else:
        m = np.ravel([(2.0 * part, 0) for part in range(1, part_count)])
        precision = np.eye(d) / 4
        beta = 1.0
    a = max(d * (part_count - 2), d + 2)
    return _make_normal_wishart(m, beta, a, np.linalg.inv(precision))


def make_prior_category(
    structure: Structure,
    sources: Sequence[PriorSource],
    examples: Sequence[Regions],
    dimensions: int,
    components: int,
) -> Category:
    """Return a category without statistics. Without `sources`, its prior is broad.

    `examples` determine only the frame size of a star.
    """
    if isinstance(structure, StarStructure):
        shape_prior = _make_star_shape_prior(structure, examples)
    else:
        shape_prior = _make_ordered_shape_prior(structure.parts, sources)
    appearance_prior = _make_appearance_prior(structure, sources, dimensions)
    return make_empty_category(shape_prior, appearance_prior, components)
