"""Learning many constellation categories on shared splits, and scoring each test image."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator

from glancelab.compute.memo import get_or_compute
from glancelab.compute.seeds import make_rng
from glancelab.compute.tasks import run_tasks
from glancelab.compute.workers import parallel_map
from glancelab.data.boxes import is_background
from glancelab.data.image_sets import ImageSet
from glancelab.data.images import read_upright_size
from glancelab.evaluation.detection_protocol import DetectionSplit
from glancelab.evaluation.detection_results import CategoryScores, DetectionResult
from glancelab.evaluation.duplicates import group_duplicates
from glancelab.evaluation.results import ClassificationResult, SplitPredictions
from glancelab.models.bayesian import is_same_category
from glancelab.models.constellation.category import Category, Method
from glancelab.models.constellation.encoder import ConstellationEncoder, RegionExtractor
from glancelab.models.constellation.learning import learn_category
from glancelab.models.constellation.model import ConstellationModel
from glancelab.models.constellation.priors import PriorSource, fit_source, make_prior_category
from glancelab.studies.one_shot_pipelines import Pipeline

# Workers return their fitted models, for figures, only with at most this many categories.
_MAX_PLOTTED_CATEGORIES = 4
_BACKGROUND_INDEX = -1
# Replaces the likelihood ratio 0, which marks an image with too few regions.
_MIN_SCORE = -1000


class ImageSizeBaseline(BaseEstimator):
    """A detector that sees only width and height."""

    def fit(self, X: Sequence, y: ArrayLike) -> Self:
        """Store the logarithm of each category image's size."""
        labels = np.asarray(y)
        self.classes_ = np.unique(labels)
        category_rows = np.flatnonzero(~is_background(labels)).tolist()
        self.log_sizes_ = np.log([read_upright_size(X[row]) for row in category_rows])
        return self

    def decision_function(self, X: Sequence) -> np.ndarray:
        """Score the category by minus the distance to its nearest example, and background by 0."""
        offsets = np.log([read_upright_size(image) for image in X])[:, None] - self.log_sizes_
        distances = np.linalg.norm(offsets, axis=2).min(axis=1)
        return -distances[:, None] * ~is_background(self.classes_)


@dataclass(frozen=True)
class Variant:
    """A learning method with `training_size` examples, and a prior from `prior_categories`.

    A category is excluded from its own prior, unless the evaluator's pipeline includes it.
    """

    name: str
    method: Method
    training_size: int
    prior_categories: tuple[str, ...]


@dataclass(frozen=True)
class VariantResults:
    """The results of each variant; `first_models` are those of the first split."""

    detection: dict[Variant, DetectionResult]
    discrimination: dict[Variant, ClassificationResult]
    first_models: dict[Variant, ConstellationEncoder]


class _SplitOutput(NamedTuple):
    models: dict[Variant, ConstellationEncoder]
    rows: np.ndarray
    # Each row's category index, or `_BACKGROUND_INDEX`.
    truth: np.ndarray
    # Of shape (variants, rows, categories).
    scores: np.ndarray


@dataclass(frozen=True)
class VariantEvaluator:
    """Evaluates variants of one model on the splits of `images`, which end with the background."""

    model: ConstellationModel
    images: ImageSet
    splits: list[DetectionSplit]
    classes: np.ndarray
    prior_images: ImageSet
    seed: int
    pipeline: Pipeline = field(default_factory=Pipeline)

    def evaluate_variants(
        self, variants: Sequence[Variant], discriminating: Sequence[Variant] = ()
    ) -> VariantResults:
        """Measure detection for all `variants`, and discrimination for `discriminating` ones."""
        groups = group_duplicates(self.images.images)
        detection = {
            variant: DetectionResult(
                variant.name, variant.training_size, self.classes, groups=groups
            )
            for variant in variants
        }
        discrimination = {
            variant: ClassificationResult(
                variant.name, variant.training_size, None, self.images, self.classes, groups
            )
            for variant in discriminating
        }

        def run_split(split: DetectionSplit) -> _SplitOutput:
            return self._run_split(split, variants, discriminating)

        cache_key = (
            self.model,
            self.pipeline,
            self.images,
            self.prior_images,
            self.seed,
            variants,
            discriminating,
        )
        first_models: dict[Variant, ConstellationEncoder] = {}
        for models, rows, truth, scores in run_tasks(run_split, self.splits, "Splits", cache_key):
            first_models = first_models or models
            is_object = truth != _BACKGROUND_INDEX
            test_masks = [(truth == index) | ~is_object for index in range(len(self.classes))]
            for variant, variant_scores in zip(variants, scores, strict=True):
                category_scores = [
                    CategoryScores(rows[mask], is_object[mask], variant_scores[mask, index])
                    for index, mask in enumerate(test_masks)
                ]
                detection[variant].splits.append(category_scores)
                if variant in discrimination:
                    answers = SplitPredictions.from_scores(
                        rows[is_object], truth[is_object], variant_scores[is_object], 0
                    )
                    discrimination[variant].splits.append(answers)
        return VariantResults(detection, discrimination, first_models)

    def _run_split(
        self, split: DetectionSplit, variants: Sequence[Variant], discriminating: Sequence[Variant]
    ) -> _SplitOutput:
        extractor = self.pipeline.fit_region_extractor(
            self.model, self.images.select_rows(split.background_train).images
        )
        models = self._learn_variants(extractor, split, variants)
        rows = np.concatenate([split.objects.test, split.background_test])
        labels = self.images.labels[rows]
        class_indices = np.searchsorted(self.classes, labels)
        truth = np.where(is_background(labels), _BACKGROUND_INDEX, class_indices)
        scores = self._score_rows(extractor, models, set(discriminating), rows, truth)
        plotted_models = models if len(self.classes) <= _MAX_PLOTTED_CATEGORIES else {}
        return _SplitOutput(plotted_models, rows, truth, scores)

    def _fit_prior_sources(
        self, extractor: RegionExtractor, names: list[str]
    ) -> dict[str, PriorSource]:
        structure = extractor.structure

        def fit_category(name: str) -> PriorSource:
            rows = np.flatnonzero(self.prior_images.labels == name)
            region_sets = (extractor(self.prior_images.images[row]) for row in rows)
            examples = [regions for regions in region_sets if structure.has_enough_regions(regions)]
            return fit_source(name, structure, examples, make_rng(self.seed, "prior", name))

        def get_source(name: str) -> PriorSource:
            key = "study source", name, structure, extractor.cache_key, extractor.mean.tobytes()
            return get_or_compute((key, self.seed), lambda: fit_category(name))

        return dict(zip(names, parallel_map(get_source, names), strict=True))

    def _learn_variants(
        self, extractor: RegionExtractor, split: DetectionSplit, variants: Sequence[Variant]
    ) -> dict[Variant, ConstellationEncoder]:
        structure = extractor.structure
        prior_names = {name for variant in variants for name in variant.prior_categories}
        sources = self._fit_prior_sources(extractor, sorted(prior_names))

        def learn_class(class_index: int) -> dict[Variant, Category]:
            label = self.classes[class_index]
            rows = split.objects.train[class_index]
            region_sets = [extractor(self.images.images[row]) for row in rows]
            categories = {}
            for variant in variants:
                examples = list(
                    filter(structure.has_enough_regions, region_sets[: variant.training_size])
                )
                prior_sources = [
                    sources[name]
                    for name in variant.prior_categories
                    if self.pipeline.includes_own_category or not is_same_category(name, label)
                ]
                category = make_prior_category(
                    structure,
                    prior_sources,
                    examples or region_sets,
                    len(extractor.mean),
                    self.model.components,
                )
                category = self.pipeline.modify_prior(category)
                if examples:
                    rng = make_rng(self.seed, label)
                    category = learn_category(structure, category, examples, variant.method, rng)
                categories[variant] = category
            return categories

        by_class = parallel_map(learn_class, range(len(self.classes)), "Learning categories")
        models = {}
        for variant in variants:
            categories = tuple(by_variant[variant] for by_variant in by_class)
            models[variant] = ConstellationEncoder(
                extractor, variant.method, categories, np.empty(0), ()
            )
        return models

    def _score_rows(
        self,
        extractor: RegionExtractor,
        models: dict[Variant, ConstellationEncoder],
        discriminating: Collection[Variant],
        rows: np.ndarray,
        truth: np.ndarray,
    ) -> np.ndarray:
        """Return scores of shape (variants, rows, categories).

        Detection needs only the score of an object image's true category, so a variant that is
        not `discriminating` computes that one, and repeats it in every column.
        """
        single_category_models = {
            variant: [replace(model, categories=(category,)) for category in model.categories]
            for variant, model in models.items()
        }

        def score_image(index: int) -> list[np.ndarray]:
            regions = extractor(self.images.images[rows[index]])
            scores = []
            for variant, model in models.items():
                if truth[index] != _BACKGROUND_INDEX and variant not in discriminating:
                    model = single_category_models[variant][truth[index]]
                scores.append(np.resize(model.compute_log_ratios(regions), len(self.classes)))
            return scores

        scores = np.array(parallel_map(score_image, range(len(rows)), "Scoring", 8), np.float32)
        return np.where(scores == 0, _MIN_SCORE, scores).swapaxes(0, 1)
