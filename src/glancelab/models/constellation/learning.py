"""Expectation-maximisation for one category, from its prior or from stored statistics."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import reduce

import numpy as np

from glancelab.models.constellation.category import Category, CategoryStatistics, Method, Mixture
from glancelab.models.constellation.distributions import (
    Density,
    NormalWishart,
    SufficientStatistics,
)
from glancelab.models.constellation.ordered import OrderedStructure, PackedRegions
from glancelab.models.constellation.regions import Regions
from glancelab.models.constellation.star import StarStructure

type Structure = OrderedStructure | StarStructure

_MAX_ITERATIONS = 500
# EM stops when no mean changes by this much.
_TOLERANCE = 1e-4
_INITIAL_VARIANCE_FLOOR = 0.05
_RESTART_NOISE = 0.4
# The initial deviation of a star's parts from their anchors, in lattice steps.
_INITIAL_DEVIATION = 0.3
_ALIGNMENT_PASSES = 2


def make_empty_category(
    shape_prior: NormalWishart, appearance_prior: NormalWishart, component_count: int
) -> Category:
    """Return a category with these priors and no examples."""

    def make_zero_statistics(prior: NormalWishart) -> SufficientStatistics:
        return SufficientStatistics(
            np.zeros((component_count, *prior.a.shape)),
            np.zeros((component_count, *prior.m.shape)),
            np.zeros((component_count, *prior.B.shape)),
        )

    statistics = CategoryStatistics(
        np.zeros(component_count),
        make_zero_statistics(shape_prior),
        make_zero_statistics(appearance_prior),
    )
    return Category(shape_prior, appearance_prior, statistics)


def learn_category(
    structure: Structure,
    initial: Category,
    examples: Sequence[Regions],
    method: Method,
    rng: np.random.Generator,
    restarts: int = 1,
) -> Category:
    """Return `initial` with the statistics of `examples` added to those that it has."""
    if isinstance(structure, StarStructure):
        return _learn_star_category(structure, initial, examples, method, rng)
    images = [structure.pack_regions(regions) for regions in examples]
    if initial.statistics.image_counts.any():
        mixture = initial.make_mixture(method, for_e_step=True)
        return run_em(structure, initial, images, method, mixture)[1]
    fits = []
    for restart in range(restarts):
        noise_scale = _RESTART_NOISE if restart else 0.0
        mixture = _initialise_mixture(structure, initial, images, rng, noise_scale)
        fits.append(run_em(structure, initial, images, method, mixture))
    if len(fits) > 1:
        fits.sort(key=lambda fit: -_compute_objective(structure, method, *fit))
    _, best_category = fits[0]
    return best_category


def _initialise_mixture(
    structure: OrderedStructure,
    initial: Category,
    images: Sequence[PackedRegions],
    rng: np.random.Generator,
    noise_scale: float,
) -> Mixture:
    """Return the moments of equally weighted hypotheses; several components take one image each."""
    component_count = len(initial.statistics.image_counts)
    single_component = initial
    if component_count > 1:
        single_component = make_empty_category(initial.shape_prior, initial.appearance_prior, 1)
    uniform = structure.pack_parameters(single_component.make_mixture("map"), cues="neither")
    order = rng.permutation(len(images))
    assignments = [order] if component_count == 1 else np.resize(order, (component_count, 1))
    components = []
    for rows in assignments:
        _, statistics = structure.run_e_step([images[row] for row in rows], uniform)
        components.append(
            Mixture.from_statistics(statistics, _INITIAL_VARIANCE_FLOOR, _INITIAL_VARIANCE_FLOOR)
        )
    mixture = Mixture.from_mixtures(components)
    means = mixture.appearance.mean
    noisy_means = means + noise_scale * rng.standard_normal(means.shape)
    return replace(mixture, appearance=replace(mixture.appearance, mean=noisy_means))


def _has_converged(previous: Mixture, current: Mixture) -> bool:
    return (
        np.abs(previous.shape.mean - current.shape.mean).max() < _TOLERANCE
        and np.abs(previous.appearance.mean - current.appearance.mean).max() < _TOLERANCE
    )


def _compute_objective(
    structure: OrderedStructure, method: Method, log_ratio_sum: float, category: Category
) -> float:
    if method == "bayes":
        return log_ratio_sum - category.compute_divergence(structure.cues)
    return log_ratio_sum


def run_em(
    structure: OrderedStructure,
    initial: Category,
    images: Sequence[PackedRegions],
    method: Method,
    mixture: Mixture,
    callback: Callable[[float], None] | None = None,
) -> tuple[float, Category]:
    """Return the last Σ ln R and the category. `callback` receives each iteration's objective."""
    category = initial
    is_update = initial.statistics.image_counts.any()
    for iteration in range(_MAX_ITERATIONS):
        log_ratio_sum, statistics = structure.run_e_step(images, structure.pack_parameters(mixture))
        if callback and iteration > 0:
            callback(_compute_objective(structure, method, log_ratio_sum, category))
        if is_update:
            statistics = initial.statistics.add_scaled(statistics)
        category = initial.with_statistics(statistics)
        previous = mixture
        mixture = category.make_mixture(method, for_e_step=True)
        if iteration > 0 and _has_converged(previous, mixture):
            break
    return log_ratio_sum, category


def _learn_star_category(
    star: StarStructure,
    initial: Category,
    examples: Sequence[Regions],
    method: Method,
    rng: np.random.Generator,
) -> Category:
    """Align each image to the model of the others.

    Appearances have so many dimensions that a model which included the image would only reproduce
    its previous alignment.
    """
    component_count = len(initial.statistics.image_counts)
    anchors = np.array([initial.shape_prior.m] * component_count)
    shape = Density.from_gaussian(anchors, np.full((*anchors.shape, 1), _INITIAL_DEVIATION**2))
    parameters = star.pack_parameters(replace(initial.make_mixture("map"), shape=shape))
    components = rng.permutation(len(examples)) % component_count
    image_statistics = [
        star.compute_statistics(regions, parameters, component)
        for regions, component in zip(examples, components, strict=True)
    ]
    total = reduce(CategoryStatistics.add_scaled, image_statistics, initial.statistics)
    has_several_images = total.image_counts.sum() > 1.5
    if not has_several_images:
        return initial.with_statistics(total)
    # Maximum likelihood is undefined when only one other image remains.
    alignment_method: Method = "map" if method == "map" else "bayes"
    for _ in range(_ALIGNMENT_PASSES):
        for index, regions in enumerate(examples):
            others = total.add_scaled(image_statistics[index], -1)
            mixture = initial.with_statistics(others).make_mixture(alignment_method)
            image_statistics[index] = star.compute_statistics(
                regions, star.pack_parameters(mixture)
            )
            total = others.add_scaled(image_statistics[index])
    return initial.with_statistics(total)
