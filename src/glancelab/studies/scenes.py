"""Fei-Fei (2005), chapters 14 to 16 and section 7.2.1: natural scenes from bags of patches."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import ClassVar

import numpy as np

from glancelab.data.image_sets import ImageSet, read_image_set
from glancelab.data.paths import PathLike
from glancelab.evaluation.classification_protocol import evaluate_models
from glancelab.evaluation.indoor_outdoor import score_low_level_controls
from glancelab.evaluation.results import ClassificationResult, Evaluation
from glancelab.models.themes import ThemesModel
from glancelab.report.number_text import format_percent
from glancelab.report.studies.scenes import Cell, SceneResults, make_sections
from glancelab.studies.findings import Findings, Row
from glancelab.studies.protocol import Settings
from glancelab.validation.parameters import Count, Counts

# Accuracy by descriptor and sampler. The first cell is the reference model.
TABLE_15_1 = {
    ("pixels", "grid"): 0.640,
    ("pixels", "random"): 0.475,
    ("pixels", "saliency"): 0.455,
    ("pixels", "dog"): None,
    ("sift", "grid"): 0.652,
    ("sift", "random"): 0.607,
    ("sift", "saliency"): 0.531,
    ("sift", "dog"): 0.525,
}
PUBLISHED_TOP_TWO = 0.823
PUBLISHED_FOUR_CATEGORIES = 0.76
PUBLISHED_SPECTRUM_CONTROL = 0.680
PUBLISHED_SKY_CONTROL = 0.475
PATCHES_BY_SAMPLER = {"grid": 625, "random": 500, "saliency": 200, "dog": 500}
INDOOR = ("bedroom", "kitchen", "livingroom", "office")
NATURAL = ("coast", "forest", "mountain", "opencountry")
OUTDOOR = (*NATURAL, "highway", "insidecity", "street", "suburb", "tallbuilding")
# The classes that the 15-scene set adds to the thesis' 13.
_LATER_CLASSES = ("store", "industrial")


@dataclass(frozen=True)
class ScenesStudy:
    """The accuracy of theme models with each sampler, descriptor and variant.

    Parameters
    ----------
    train : int
        Training images per class.
    test : int
        The maximum number of test images per class.
    repeats : int
        The number of random splits.
    sizes, themes, words : int or tuple of int
        The further points on the three curves of figure 15.8.
    """

    QUICK: ClassVar[Settings] = {
        "train": 10,
        "test": 10,
        "repeats": 1,
        "sizes": (2, 5),
        "themes": (5, 20),
        "words": (25, 50),
    }

    train: Count = 100
    test: Count = 50
    repeats: Count = 3
    sizes: Counts = (5, 10, 25, 50)
    themes: Counts = (5, 10, 20, 80)
    words: Counts = (25, 50, 100, 400)

    def run(self, data: PathLike | None, seed: int) -> Findings:
        """Evaluate on the class directories in `data`; by default, on the public scene set."""
        images = read_image_set(data or "scenes15")
        images = images.select_rows(np.flatnonzero(~_is_in_classes(images, _LATER_CLASSES)))
        class_names = set(map(normalize_scene_name, images.classes))
        is_comparable = class_names == {*INDOOR, *OUTDOOR} and self.train == 100
        results = self._evaluate_all(images, seed)

        def make_result_row(
            measure: str, published: float | None, result: ClassificationResult
        ) -> Row:
            return Row(measure, published, result.accuracy, result.interval, is_comparable)

        rows = [
            make_result_row(f"Table 15.1: {sampler}, {descriptor}", published, result)
            for ((descriptor, sampler), published), result in zip(
                TABLE_15_1.items(), results.table.values(), strict=True
            )
        ]
        reference: ClassificationResult = results.main.results[-1]
        top_two = (reference.compute_top_accuracy(2), reference.compute_top_interval(2))
        rows.append(Row("Among the best two", PUBLISHED_TOP_TWO, *top_two, is_comparable))
        remarks = [_describe_ordering(*item) for item in results.variants.items()]
        if class_names.issuperset(NATURAL):
            natural_images = images.select_rows(np.flatnonzero(_is_in_classes(images, NATURAL)))
            models = {"four categories": _make_reference_model()}
            (result,) = self._evaluate_models(natural_images, models, seed).results
            rows.append(
                make_result_row("Four natural categories", PUBLISHED_FOUR_CATEGORIES, result)
            )
        else:
            remarks.append(f"The four-category result needs the classes {', '.join(NATURAL)}.")
        for descriptor, variants in results.variants.items():
            for name, result in variants.items():
                rows.append(make_result_row(f"{name}, {descriptor}".capitalize(), None, result))
        if class_names.intersection(INDOOR) and class_names.intersection(OUTDOOR):
            rows += _make_control_rows(images, seed)
            remarks.append(
                "The thesis tested its indoor/outdoor baselines on 90 other photographs, where "
                "people scored 90.5% at 500 ms, and does not say which ROC statistic it quotes."
            )
        else:
            remarks.append("The indoor/outdoor baselines need the thesis' class names.")
        summary = (
            f"{len(images):,} images of {len(images.classes)} classes; {self.train} training and "
            f"up to {self.test} test images per class; splits: {self.repeats}; seed {seed}. The "
            "thesis has 13 classes of 151 to 410 images, 100 and 50 per class, and one split."
        )
        title = "Natural scenes from themes (Fei-Fei 2005)"
        return Findings(
            "scenes", title, summary, rows, remarks, partial(make_sections, results, TABLE_15_1)
        )

    def _evaluate_all(self, images: ImageSet, seed: int) -> SceneResults:
        smaller_sizes = [size for size in np.atleast_1d(self.sizes) if size < self.train]
        models = {"grid, pixels": _make_reference_model()}
        main = self._evaluate_models(images, models, seed, smaller_sizes)
        reference = main.results[-1]
        table = self._evaluate_table(images, reference, seed)
        variants = {
            descriptor: self._evaluate_variants(images, descriptor, table[descriptor, "grid"], seed)
            for descriptor in ("pixels", "sift")
        }
        by_themes = self._evaluate_curve(images, "themes", self.themes, reference, seed)
        by_words = self._evaluate_curve(images, "words", self.words, reference, seed)
        return SceneResults(main, table, variants, by_themes, by_words)

    def _evaluate_models(
        self,
        images: ImageSet,
        models: dict[str, ThemesModel],
        seed: int,
        smaller_sizes: Sequence[int] = (),
    ) -> Evaluation:
        sizes = [*smaller_sizes, self.train]
        return evaluate_models(
            images, models, train=sizes, test=self.test, repeats=self.repeats, seed=seed
        )

    def _evaluate_table(
        self, images: ImageSet, reference: ClassificationResult, seed: int
    ) -> dict[Cell, ClassificationResult]:
        cells = list(TABLE_15_1)
        models = {
            f"{sampler}, {descriptor}": ThemesModel().set_params(
                sampler=sampler, descriptor=descriptor, patches=PATCHES_BY_SAMPLER[sampler]
            )
            for descriptor, sampler in cells[1:]
        }
        results = self._evaluate_models(images, models, seed).results
        return dict(zip(cells, [reference, *results], strict=True))

    def _evaluate_variants(
        self, images: ImageSet, descriptor: str, model_1_result: ClassificationResult, seed: int
    ) -> dict[str, ClassificationResult]:
        variants = {"model 2": 2, "one multinomial": "multinomial"}
        models = {
            f"{name}, {descriptor}": _make_reference_model(variant=variant, descriptor=descriptor)
            for name, variant in variants.items()
        }
        results = self._evaluate_models(images, models, seed).results
        return {"model 1": model_1_result} | dict(zip(variants, results, strict=True))

    def _evaluate_curve(
        self,
        images: ImageSet,
        parameter: str,
        counts: Counts,
        reference: ClassificationResult,
        seed: int,
    ) -> dict[int, ClassificationResult]:
        """Return the results at each of `counts` and at the default of `parameter`, in order."""
        values = np.unique(counts).tolist()
        models = {
            f"{value} {parameter}": _make_reference_model(**{parameter: value}) for value in values
        }
        results = self._evaluate_models(images, models, seed).results
        points = dict(zip(values, results, strict=True))
        points[_make_reference_model().get_params()[parameter]] = reference
        return dict(sorted(points.items()))


def normalize_scene_name(label: str) -> str:
    """Map the spellings MITopencountry, open_country and Open Country to "opencountry"."""
    return re.sub(r"^(mit|cal|par)|[^a-z]", "", label.lower())


def get_published_control(cue: str) -> float:
    """Return the thesis' score of the indoor/outdoor control that uses `cue`."""
    return PUBLISHED_SKY_CONTROL if cue == "sky" else PUBLISHED_SPECTRUM_CONTROL


def _is_in_classes(images: ImageSet, class_names: Sequence[str]) -> np.ndarray:
    return np.isin([normalize_scene_name(label) for label in images.labels], class_names)


def _make_reference_model(**overrides: object) -> ThemesModel:
    """Return the model of the thesis' figures: pixel patches on a grid, 174 words, 40 themes."""
    return ThemesModel(descriptor="pixels").set_params(**overrides)


def _describe_ordering(descriptor: str, variants: dict[str, ClassificationResult]) -> str:
    model_1 = variants["model 1"]
    multinomial = variants["one multinomial"]
    if multinomial.interval[0] > model_1.interval[1]:
        verdict = "we disagree"
    elif model_1.interval[0] > multinomial.interval[1]:
        verdict = "we agree"
    else:
        verdict = "our intervals overlap"
    return (
        f"The thesis says that themes beat one multinomial per class. With {descriptor}, "
        f"{verdict}: model 1 scores {format_percent(model_1.accuracy)}, model 2 "
        f"{format_percent(variants['model 2'].accuracy)}, and one multinomial "
        f"{format_percent(multinomial.accuracy)}."
    )


def _make_control_rows(images: ImageSet, seed: int) -> list[Row]:
    images = images.select_rows(np.flatnonzero(_is_in_classes(images, (*INDOOR, *OUTDOOR))))
    return [
        Row(
            f"Indoor or outdoor: {score['cue']}, {score['statistic']}",
            get_published_control(score["cue"]),
            score["value"],
            (score["low"], score["high"]),
            comparable=False,
        )
        for score in score_low_level_controls(images.images, _is_in_classes(images, OUTDOOR), seed)
    ]
