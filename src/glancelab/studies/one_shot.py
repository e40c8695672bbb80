"""Fei-Fei (2005), chapter 11: learning a category from a few examples, with a prior from others."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, ClassVar, Literal, get_args

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field

from glancelab.compute.memo import memoization_scope
from glancelab.compute.progress import log_status
from glancelab.compute.seeds import make_rng
from glancelab.data.boxes import BACKGROUND
from glancelab.data.image_records import ImageRecord
from glancelab.data.image_sets import ImageSet, read_image_set, read_unlabelled
from glancelab.data.named_sets import fetch_named_set
from glancelab.data.paths import PathLike
from glancelab.errors import GlancelabError
from glancelab.evaluation.classification_protocol import evaluate_models
from glancelab.evaluation.detection_protocol import evaluate_detection, make_detection_splits
from glancelab.evaluation.detection_results import DetectionResult
from glancelab.evaluation.results import ClassificationResult
from glancelab.models.adapters import resolve_models
from glancelab.models.constellation.category import Method
from glancelab.models.constellation.model import ConstellationModel
from glancelab.plots.series import Series
from glancelab.report.page import Block, Section
from glancelab.report.studies.one_shot import (
    embed_ablation_changes,
    embed_category_curves,
    embed_constellation,
    embed_discrimination_curves,
    embed_learning_curves,
    embed_triangle_curves,
    make_cue_blocks,
    make_extremes_gallery,
)
from glancelab.stats.accuracy import compute_accuracy_interval
from glancelab.studies.findings import Findings, Row
from glancelab.studies.one_shot_ablation import AblationResult, list_ablations, run_ablations
from glancelab.studies.one_shot_omniglot import add_omniglot_findings, run_omniglot_study
from glancelab.studies.one_shot_pipelines import THESIS_PIPELINE, Pipeline
from glancelab.studies.one_shot_runs import ImageSizeBaseline, Variant, VariantEvaluator
from glancelab.studies.one_shot_simulations import (
    SHAPES,
    TEST_COUNT,
    compute_discrimination_accuracy,
    find_max_detection_error,
    simulate_triangle_learning,
)
from glancelab.studies.protocol import ModelSetting, Settings, find_data_directory
from glancelab.validation.parameters import Count

Part = Literal["four", "many", "prior-size", "cues", "toys", "omniglot", "ablation"]
_PARTS = tuple(part for part in get_args(Part) if part != "ablation")
FOUR_CATEGORIES = ("Faces", "Leopards", "Motorbikes", "airplanes")
# The source of the prior in the experiments on many categories.
PRIOR_CATEGORIES = ("Faces", "Leopards", "airplanes")
_METHOD_NAMES: dict[Method, str] = {"bayes": "Bayes", "map": "MAP", "ml": "ML"}
_MIN_ML_EXAMPLES = 2
_ABLATION_CATEGORY_COUNT = 20
_ABLATION_PRIOR_CATEGORY_COUNT = 8

# The thesis' accuracies with the method "bayes", by the number of examples.
_PUBLISHED_DETECTION = {3: 0.736, 6: 0.762, 15: 0.801}
_PUBLISHED_DISCRIMINATION = {3: 0.104, 6: 0.139, 15: 0.177}
_PUBLISHED_OF_FOUR = {("Faces", 1): 0.82, ("Motorbikes", 6): 0.82}
_PUBLISHED_OF_MANY = {
    ("grand_piano", 15): 0.84,
    ("cougar_face", 15): 0.85,
    ("crocodile", 1): 0.65,
    ("mayfly", 1): 0.58,
}
# The detection error at which discrimination is 90% correct, by the number of categories.
_PUBLISHED_MAX_ERRORS = {20: 0.01, 100: 0.003, 1000: 0.0002}
_PROTOCOL_REMARKS = {
    "default": (
        "Width and height alone tell these categories from clutter, so images are resized; their "
        "proportions can still help. No category is in its own prior. In the thesis, images kept "
        "their size, and three of the 101 were in their own prior: `protocol=thesis` does the same."
    ),
    "thesis": (
        "This is the thesis' protocol: images keep their size, and their area enters the score. "
        "Size alone tells these categories from clutter, so the figures of Bayes, MAP and ML are "
        "not those of recognition alone. Three of the 101 categories are in their own prior."
    ),
}


@dataclass(frozen=True)
class _Inputs:
    images: ImageSet
    background: ImageSet
    seed: int

    def select_categories(self, names: ArrayLike) -> ImageSet:
        return self.images.select_rows(np.flatnonzero(np.isin(self.images.labels, names)))


@dataclass(frozen=True)
class _PartResult:
    title: str
    rows: list[Row]
    make_blocks: Callable[[], list[Block]]


@dataclass(frozen=True)
class OneShotStudy:
    """The constellation model's accuracy with few examples, with and without a prior.

    Parameters
    ----------
    parts : str or tuple of str
        The experiments to run. `omniglot` tests `deformable` on handwritten characters.
        `ablation` changes one choice of the pipeline at a time, and runs only when it is named.
    protocol : {"default", "thesis"}
        `thesis` follows chapters 10 and 11 wherever they differ from our model. It does not resize
        images, and their area enters the score, so its figures partly measure image size.
    models : str, estimator or tuple
        Models to compare on the four categories. `deep` also discriminates among the many
        categories from one example.
    model_settings : dict
        Their parameters, as `MODEL.KEY`.
    repeats, many_repeats : int
        The number of splits of the four categories, and of the many.
    categories : int
        The maximum number of categories.
    test : int
        The maximum number of test images per category.
    """

    QUICK: ClassVar[Settings] = {
        "repeats": 2,
        "many_repeats": 1,
        "categories": 8,
        "test": 10,
        "models": "spectrum",
    }

    parts: Part | Annotated[tuple[Part, ...], Field(min_length=1)] = _PARTS
    protocol: Literal["default", "thesis"] = "default"
    models: ModelSetting = ("fisher", "hmax", "deep")
    model_settings: dict[str, object] = field(default_factory=dict)
    repeats: Count = 10
    many_repeats: Count = 3
    categories: Annotated[int, Field(ge=2)] = 101
    test: Count = 50

    def run(self, data: PathLike | None, seed: int) -> Findings:
        """Run the selected parts on Caltech-101 and Omniglot; without `data`, on downloads."""
        parts = list(dict.fromkeys(np.atleast_1d(self.parts).tolist()))
        caltech_parts = [part for part in parts if part != "omniglot"]
        if not caltech_parts:
            return run_omniglot_study(data)
        findings = self._run_caltech_parts(caltech_parts, data, seed)
        return add_omniglot_findings(findings, data) if "omniglot" in parts else findings

    def _run_caltech_parts(self, parts: list[str], data: PathLike | None, seed: int) -> Findings:
        start = time.perf_counter()
        inputs = _Inputs(*_read_caltech(data), seed)
        part_functions = {
            "four": self._run_four_categories,
            "many": self._run_many_categories,
            "prior-size": self._run_prior_sizes,
            "cues": self._run_cues,
            "toys": self._run_simulations,
            "ablation": self._run_ablation,
        }
        results = []
        for part in parts:
            with memoization_scope():
                results.append(part_functions[part](inputs))
            log_status(f"{results[-1].title}: done after {time.perf_counter() - start:.0f} s")
        summary = (
            f"{len(inputs.images):,} images, and {len(inputs.background)} of clutter, half of "
            f"which are tested. Up to {self.test} test images per category; {self.repeats} splits "
            f"of the four and {self.many_repeats} of the many; seed {seed}; "
            f"{time.perf_counter() - start:.0f} s. Detection is 1 − equal error rate."
        )
        remarks = [
            _PROTOCOL_REMARKS[self.protocol],
            "`strong` is our star of parts over dense SIFT, beside the thesis' figures for "
            "its own model.",
        ]

        def make_sections() -> list[Section]:
            return [Section(result.title, result.make_blocks()) for result in results]

        rows = [row for result in results for row in result.rows]
        title = "Learning from one example (Fei-Fei 2005)"
        return Findings("one-shot", title, summary, rows, remarks, make_sections)

    def _make_evaluator(
        self, inputs: _Inputs, names: ArrayLike, *, train: int, repeats: int
    ) -> VariantEvaluator:
        """Return an evaluator of the thesis' model on the categories `names`."""
        images = inputs.select_categories(names)
        joined, splits = make_detection_splits(
            images, inputs.background, train, test=self.test, repeats=repeats, seed=inputs.seed
        )
        pipeline = THESIS_PIPELINE if self.protocol == "thesis" else Pipeline()
        return VariantEvaluator(
            ConstellationModel(),
            joined,
            splits,
            images.classes,
            inputs.images,
            inputs.seed,
            pipeline,
        )

    def _sample_categories(self, inputs: _Inputs, max_count: int, purpose: str) -> np.ndarray:
        names = make_rng(inputs.seed, purpose).permutation(inputs.images.classes)
        return names[: min(max_count, self.categories)]

    def _run_four_categories(self, inputs: _Inputs) -> _PartResult:
        """Compare the three methods, the strong preset and other models, with 0 to 6 examples."""
        evaluator = self._make_evaluator(inputs, FOUR_CATEGORIES, train=6, repeats=self.repeats)
        # Among the four categories, the thesis also leaves each one out of its own prior.
        evaluator = replace(
            evaluator, pipeline=replace(evaluator.pipeline, includes_own_category=False)
        )
        thesis = evaluator.evaluate_variants(_make_variants(list(range(7)), FOUR_CATEGORIES))
        strong_variants = [
            Variant("strong", "bayes", size, FOUR_CATEGORIES) for size in range(1, 7)
        ]
        strong = _with_strong_preset(evaluator).evaluate_variants(strong_variants)
        other_results = evaluate_detection(
            inputs.select_categories(FOUR_CATEGORIES),
            inputs.background,
            resolve_models(self.models, self.model_settings) | {"size alone": ImageSizeBaseline()},
            train=[1, 2, 3, 6],
            test=self.test,
            repeats=self.repeats,
            seed=inputs.seed,
        ).results
        strong_results = list(strong.detection.values())
        constellation_results = [*thesis.detection.values(), *strong_results]
        bayes_results = _get_bayes_results(constellation_results)
        rows = []
        for result in [*constellation_results, *other_results]:
            is_prior_only = result is bayes_results[0]
            if is_prior_only or result.train in (1, 6):
                measure = f"Four categories, {result.model}, {result.train}"
                published = 0.5 if is_prior_only else None
                rows.append(Row(measure, published, result.accuracy, result.interval))
        rows += _make_category_rows(_PUBLISHED_OF_FOUR, bayes_results)

        def make_blocks() -> list[Block]:
            overview = [*bayes_results.values(), *strong_results, *other_results]
            caption = "The mean of the four categories, by every model."
            blocks: list[Block] = [embed_learning_curves(overview, caption)]
            for index in range(len(FOUR_CATEGORIES)):
                blocks.append(embed_category_curves(constellation_results, index))
            category = "Motorbikes"
            index = evaluator.classes.tolist().index(category)
            record = _get_first_test_image(evaluator, category)
            for size, description in ((0, "the prior"), (6, "after six examples")):
                model = thesis.first_models[Variant("Bayes", "bayes", size, FOUR_CATEGORIES)]
                blocks.append(embed_constellation(model, index, record, category, description))
            return blocks

        return _PartResult("Four categories", rows, make_blocks)

    def _run_many_categories(self, inputs: _Inputs) -> _PartResult:
        """Measure detection and discrimination on all categories, with 1 to 15 examples."""
        names = self._sample_categories(inputs, self.categories, "many")
        sizes = [1, 3, 6, 15]
        evaluator = self._make_evaluator(inputs, names, train=15, repeats=self.many_repeats)
        variants = _make_variants(sizes, PRIOR_CATEGORIES)
        bayes_variants = [variant for variant in variants if variant.method == "bayes"]
        thesis = evaluator.evaluate_variants(variants, bayes_variants)
        strong_variants = [Variant("strong", "bayes", size, PRIOR_CATEGORIES) for size in sizes]
        strong = _with_strong_preset(evaluator).evaluate_variants(strong_variants, strong_variants)
        detections = [*thesis.detection.values(), *strong.detection.values()]
        discriminations = [*thesis.discrimination.values(), *strong.discrimination.values()]
        other_models = resolve_models(self.models, self.model_settings)
        if "deep" in other_models:
            discriminations += evaluate_models(
                inputs.select_categories(names),
                {"deep": other_models["deep"]},
                train=[1],
                test=self.test,
                repeats=self.many_repeats,
                seed=inputs.seed,
            ).results
        bayes_results = _get_bayes_results(detections)
        rows = [_make_task_row("detection", result, _PUBLISHED_DETECTION) for result in detections]
        rows += [
            _make_task_row("discrimination", result, _PUBLISHED_DISCRIMINATION)
            for result in discriminations
        ]
        rows += _make_category_rows(_PUBLISHED_OF_MANY, bayes_results)

        def make_blocks() -> list[Block]:
            first_training_rows = evaluator.splits[0].objects.train[:, 0]
            examples = [evaluator.images.images[row] for row in first_training_rows]
            return [
                embed_learning_curves(detections, "Detection.", name="detection"),
                embed_learning_curves(
                    discriminations,
                    "Discrimination.",
                    name="discrimination of categories",
                    chance=1 / len(names),
                ),
                make_extremes_gallery(bayes_results[15], examples),
            ]

        return _PartResult("Many categories", rows, make_blocks)

    def _run_prior_sizes(self, inputs: _Inputs) -> _PartResult:
        """Vary the number of categories in the prior, and test on other categories."""
        names = make_rng(inputs.seed, "prior size").permutation(inputs.images.classes).tolist()
        max_prior_size = min(20, self.categories // 2, len(names) // 2)
        test_names = names[max_prior_size:][: min(30, self.categories)]
        prior_sizes = [size for size in (0, 1, 2, 4, 8, 14, 20) if size <= max_prior_size]
        variants = [
            Variant(f"{example_count} examples", "bayes", example_count, tuple(names[:prior_size]))
            for example_count in (1, 6)
            for prior_size in prior_sizes
        ]
        evaluator = self._make_evaluator(inputs, test_names, train=6, repeats=1)
        detection = evaluator.evaluate_variants(variants).detection
        rows = []
        # The x axis of a learning curve is `train`, so that field holds the prior's size.
        curve_points = []
        for variant, result in detection.items():
            prior_size = len(variant.prior_categories)
            curve_points.append(replace(result, train=prior_size))
            if variant.training_size == 1:
                measure = f"One example, prior from {prior_size} categories"
                rows.append(Row(measure, None, result.accuracy, result.interval))

        def make_blocks() -> list[Block]:
            caption = f"Tested on {len(test_names)} other categories; 0 is a broad prior."
            return [
                embed_learning_curves(
                    curve_points, caption, name="prior size", x_label="Categories in the prior"
                )
            ]

        return _PartResult("The prior's size", rows, make_blocks)

    def _run_cues(self, inputs: _Inputs) -> _PartResult:
        """Compare models of shape alone, appearance alone, and both."""
        thesis_examples = ["Faces", "electric_guitar", "car_side", "Leopards", "octopus", "ketch"]
        names = [*thesis_examples, *self._sample_categories(inputs, 14, "cues")][: self.categories]
        evaluator = self._make_evaluator(inputs, names, train=15, repeats=1)
        classes = evaluator.classes.tolist()
        rows = []
        results = {}
        for cues in ("shape", "appearance", "both"):
            variant = Variant(cues, "bayes", 15, PRIOR_CATEGORIES)
            cue_evaluator = replace(evaluator, model=ConstellationModel(cues=cues))
            result = cue_evaluator.evaluate_variants([variant]).detection[variant]
            measure = f"{len(classes)} categories at 15, cues: {cues}"
            rows.append(Row(measure, None, result.accuracy, result.interval))
            results[cues] = result
        return _PartResult("Shape and appearance", rows, lambda: make_cue_blocks(results, classes))

    def _run_ablation(self, inputs: _Inputs) -> _PartResult:
        """Change one choice at a time, for faces from 1 example and other categories from 3."""
        names = make_rng(inputs.seed, "many").permutation(inputs.images.classes).tolist()
        names = [name for name in names if not name.startswith(FOUR_CATEGORIES)]
        test_count = min(_ABLATION_CATEGORY_COUNT, self.categories)
        test_names = names[:test_count] or ["Motorbikes"]
        ablations = list_ablations(names[test_count:][:_ABLATION_PRIOR_CATEGORY_COUNT])
        # As in the thesis, faces are not in their own prior, except in the ablation of that choice.
        face_ablations = [
            replace(ablation, prior_categories=FOUR_CATEGORIES[1:])
            if ablation.pipeline.fits_basis and ablation.pipeline.includes_own_category
            else ablation
            for ablation in ablations
        ]
        results = {
            "Faces from 1": run_ablations(
                self._make_evaluator(inputs, ["Faces"], train=1, repeats=self.repeats),
                Variant("Bayes", "bayes", 1, FOUR_CATEGORIES),
                face_ablations,
            ),
            f"{len(test_names)} categories from 3": run_ablations(
                self._make_evaluator(inputs, test_names, train=3, repeats=self.many_repeats),
                Variant("Bayes", "bayes", 3, PRIOR_CATEGORIES),
                ablations,
            ),
        }
        rows = [
            row for task, outcomes in results.items() for row in _make_ablation_rows(task, outcomes)
        ]

        def make_blocks() -> list[Block]:
            return [
                embed_ablation_changes(
                    [outcome.detection.model for outcome in outcomes[1:]],
                    Series(
                        [outcome.change for outcome in outcomes[1:]],
                        [outcome.change_interval for outcome in outcomes[1:]],
                    ),
                    task,
                )
                for task, outcomes in results.items()
            ]

        return _PartResult("Ablation", rows, make_blocks)

    def _run_simulations(self, inputs: _Inputs) -> _PartResult:
        """Learn a triangle with each prior, and relate detection error to discrimination."""
        sizes = (2, 5, 10, 30, 100)
        seeds = range(inputs.seed, inputs.seed + max(self.repeats, 2))
        test_counts = [TEST_COUNT * len(seeds)] * 2
        rows = []
        triangle_series = {}
        for prior in (*SHAPES, None):
            name = f"{prior} prior" if prior else "ML"
            accuracies = np.array(
                [
                    [simulate_triangle_learning(prior, size, seed) for seed in seeds]
                    for size in sizes
                ]
            )
            means = accuracies.mean(axis=1)
            intervals = [compute_accuracy_interval(runs, test_counts) for runs in accuracies]
            triangle_series[name] = Series(means, intervals)
            index = sizes.index(5)
            rows.append(Row(f"Triangle, {name}, 5", None, float(means[index]), intervals[index]))
        for category_count, published in _PUBLISHED_MAX_ERRORS.items():
            error = find_max_detection_error(0.9, category_count)
            measure = f"Detection error that tells {category_count:,} categories apart at 90%"
            rows.append(Row(measure, published, error, (error, error)))

        def make_blocks() -> list[Block]:
            errors = (0.001, 0.01, 0.05, 0.1, 0.3)
            accuracies_by_count = {
                count: [compute_discrimination_accuracy(error, count) for error in errors]
                for count in _PUBLISHED_MAX_ERRORS
            }
            return [
                embed_triangle_curves(sizes, triangle_series),
                embed_discrimination_curves(errors, accuracies_by_count),
            ]

        return _PartResult("Simulations", rows, make_blocks)


def _make_variants(sizes: list[int], prior_categories: tuple[str, ...]) -> list[Variant]:
    """Return each of the thesis' methods at each size that it supports."""
    return [
        Variant(name, method, size, prior_categories)
        for method, name in _METHOD_NAMES.items()
        for size in sizes
        if method != "ml" or size >= _MIN_ML_EXAMPLES
    ]


def _with_strong_preset(evaluator: VariantEvaluator) -> VariantEvaluator:
    return replace(evaluator, model=ConstellationModel(preset="strong"), pipeline=Pipeline())


def _get_first_test_image(evaluator: VariantEvaluator, category: str) -> ImageRecord:
    test_rows = evaluator.splits[0].objects.test
    return evaluator.images.images[test_rows[evaluator.images.labels[test_rows] == category][0]]


def _get_bayes_results(results: list[DetectionResult]) -> dict[int, DetectionResult]:
    """Return the results of the thesis' Bayesian model, by training size."""
    return {result.train: result for result in results if result.model == "Bayes"}


def _make_task_row(
    task: str, result: ClassificationResult | DetectionResult, published: dict[int, float]
) -> Row:
    category_count = len(result.classes)
    return Row(
        f"{category_count} categories, {task}, {result.model}, {result.train}",
        published.get(result.train) if result.model in ("Bayes", "strong") else None,
        result.accuracy,
        result.interval,
        comparable=result.model == "Bayes" and category_count == 101,
    )


def _make_ablation_rows(task: str, results: list[AblationResult]) -> list[Row]:
    """Return a row for the default's accuracy, and one for each modification's change from it."""
    default = results[0].detection
    rows = [Row(f"{task}, default", None, default.accuracy, default.interval)]
    for result in results[1:]:
        measure = f"{task}, change with {result.detection.model}"
        rows.append(Row(measure, None, result.change, result.change_interval))
    return rows


def _make_category_rows(
    published: dict[tuple[str, int], float], results_by_size: dict[int, DetectionResult]
) -> list[Row]:
    """Return a row for each published (category, training size) whose category was tested."""
    rows = []
    for (name, size), published_accuracy in published.items():
        result = results_by_size[size]
        if name in result.classes:
            index = result.classes.tolist().index(name)
            accuracy = float(result.by_category[:, index].mean())
            interval = result.compute_interval([index])
            rows.append(Row(f"{name}, Bayes, {size}", published_accuracy, accuracy, interval))
    return rows


def _read_caltech(data: PathLike | None) -> tuple[ImageSet, ImageSet]:
    """Read Caltech-101 from `data` or its subdirectory, and the background inside or beside it."""
    root = fetch_named_set("caltech101") if data is None else data
    directory = find_data_directory(root, "caltech101")
    candidates = [
        parent / name
        for parent in (directory, directory.parent)
        for name in ("BACKGROUND_Google", "caltech-background", BACKGROUND)
    ]
    background_directory = next(filter(Path.is_dir, candidates), None)
    has_categories = all((directory / name).is_dir() for name in FOUR_CATEGORIES)
    if background_directory is None or not has_categories:
        raise GlancelabError(
            f"{directory}: one-shot needs Caltech-101's class directories, with its clutter in a "
            "directory named background."
        )
    images = read_image_set(directory)
    category_rows = np.flatnonzero(images.labels != background_directory.name)
    # In the whole set, the second hundred leopards are mirror images of the first.
    mirrored_rows = np.flatnonzero(images.labels == "Leopards")[100:]
    images = images.select_rows(np.setdiff1d(category_rows, mirrored_rows))
    return images, read_unlabelled(background_directory, BACKGROUND)
