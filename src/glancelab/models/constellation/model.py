"""The constellation model as an estimator."""

import math
from dataclasses import dataclass, replace
from typing import Annotated, ClassVar, Literal, cast

import numpy as np
from pydantic import Field

from glancelab.compute.context import issue_warning
from glancelab.compute.memo import get_or_compute, memoization_scope
from glancelab.compute.seeds import make_rng
from glancelab.compute.workers import parallel_map
from glancelab.data.boxes import Boxes, is_background
from glancelab.data.image_records import ImageRecord
from glancelab.data.images import as_grey
from glancelab.errors import GlancelabError, format_list
from glancelab.features.projection import Projection
from glancelab.models.base import Parameters
from glancelab.models.bayesian import BayesianModel, is_same_category
from glancelab.models.classifiers.passthrough import PassthroughClassifier
from glancelab.models.constellation.category import Category, Cues, Method
from glancelab.models.constellation.encoder import (
    ConstellationEncoder,
    RegionExtractor,
    fit_background_moments,
    load_shipped_prior,
)
from glancelab.models.constellation.instances import locate_instances
from glancelab.models.constellation.learning import Structure, learn_category
from glancelab.models.constellation.ordered import MAX_HYPOTHESES, OrderedStructure
from glancelab.models.constellation.priors import PriorSource, fit_source, make_prior_category
from glancelab.models.constellation.regions import Regions
from glancelab.models.constellation.star import StarStructure
from glancelab.validation.options import format_option

PRESETS: dict[str, Parameters] = {
    "thesis": {"parts": 4, "dimensions": 10, "regions": 20},
    "strong": {"parts": 12, "dimensions": 64, "occlusion": 0.05},
}

# A category with the (height, width) of its median frame.
type _SizedCategory = tuple[Category, np.ndarray]


@dataclass(eq=False, repr=False, kw_only=True)
class ConstellationModel(BayesianModel):
    """Fei-Fei, Fergus and Perona's parts with a shape, learned with a prior from other categories.

    The features, and the scores, are each category's log likelihood ratio to the background.
    A parameter that is None takes the value of the `preset`.

    Parameters
    ----------
    preset : {"thesis", "strong"}
        `thesis` orders Kadir-Brady regions from left to right. `strong` is a star of parts over
        dense SIFT, with relative scale and occlusion.
    method : {"bayes", "map", "ml"}
        Variational Bayes, maximum a posteriori, or maximum likelihood, which needs two examples
        for each component.
    cues : {"both", "shape", "appearance"}
        The terms of the likelihood that are used. Only `thesis` can omit one.
    components : int
        The number of mixture components in each category.
    restarts : int
        The number of initialisations of `thesis`; the fit with the best objective is selected.
    parts : int, optional
        The number of parts: 4 for `thesis`, 12 for `strong`.
    dimensions : int, optional
        The number of principal components of an appearance: 10 for `thesis`, 64 for `strong`.
    regions : int, optional
        The number of Kadir-Brady regions per image: 20. Only for `thesis`.
    occlusion : float, optional
        The probability that a part is hidden: 0.05. Only for `strong`.
    """

    name: ClassVar[str] = "constellation"
    learns_features: ClassVar[bool] = False
    features_need_labels: ClassVar[bool] = True
    has_background_model: ClassVar[bool] = True

    preset: Literal["thesis", "strong"] = "thesis"
    method: Method = "bayes"
    cues: Cues = "both"
    components: Annotated[int, Field(ge=1, le=16)] = 1
    restarts: Annotated[int, Field(ge=1, le=100)] = 1
    parts: Annotated[int, Field(ge=2, le=64)] | None = None
    dimensions: Annotated[int, Field(ge=1, le=100)] | None = None
    regions: Annotated[int, Field(ge=2, le=1000)] | None = None
    occlusion: Annotated[float, Field(ge=1e-6, lt=1)] | None = None

    def get_effective_params(self) -> Parameters:
        """Return the parameters by name, with the preset's value in place of each None."""
        return self._apply_preset(PRESETS[self.preset])

    def validate_parameters(self) -> None:
        """Raise `GlancelabError` if a parameter is invalid or does not apply to the preset."""
        super().validate_parameters()
        if self.preset == "strong":
            if self.regions is not None:
                raise GlancelabError(f"constellation: regions={self.regions} needs preset=thesis.")
            if self.cues != "both":
                raise GlancelabError(f"constellation: cues={self.cues} needs preset=thesis.")
            return
        if self.occlusion is not None:
            raise GlancelabError(f"constellation: occlusion={self.occlusion} needs preset=strong.")
        parameters = self.get_effective_params()
        hypothesis_count = math.comb(parameters["regions"], parameters["parts"])
        if not 1 <= hypothesis_count <= MAX_HYPOTHESES:
            raise GlancelabError(
                f"constellation: parts={parameters['parts']} and regions={parameters['regions']} "
                f"give {hypothesis_count:,} hypotheses, and 1 to {MAX_HYPOTHESES:,} are allowed. "
                "Change them, or use preset=strong."
            )

    def _make_structure(self) -> Structure:
        parameters = self.get_effective_params()
        if self.preset == "strong":
            return StarStructure(int(parameters["parts"]), parameters["occlusion"])
        return OrderedStructure(int(parameters["parts"]), int(parameters["regions"]), self.cues)

    def fit_region_extractor(self, background: list[ImageRecord]) -> RegionExtractor:
        """Standardise the shipped appearance basis to a background.

        Parameters
        ----------
        background : list of ImageRecord
            Images without objects, of which the first 300 are used. If they have fewer than 100
            regions, the shipped background is used.

        Returns
        -------
        RegionExtractor
            A callable from an image to its regions.
        """
        dimensions = int(self.get_effective_params()["dimensions"])
        basis, _ = load_shipped_prior("star" if self.preset == "strong" else "ordered")
        extractor = RegionExtractor(
            self._make_structure(),
            Projection(basis.axes[:, :dimensions].copy(), basis.shift[:dimensions]),
            mean=np.zeros(dimensions, np.float32),
            deviation=np.ones(dimensions, np.float32),
        )
        return fit_background_moments(extractor, background)

    def _load_shipped_sources(self, extractor: RegionExtractor) -> tuple[PriorSource, ...]:
        """Return the shipped prior's sources, or none if it was fitted with other parameters."""
        is_star = self.preset == "strong"
        parameters = self.get_effective_params()
        fixed_keys = ("dimensions",) if is_star else ("dimensions", "parts")
        if any(parameters[key] != PRESETS[self.preset][key] for key in fixed_keys):
            issue_warning(
                "The shipped prior is for other parts or dimensions, so a broad one is "
                f"used. Give {format_option('prior', 'DIR')}."
            )
            return ()
        _, sources = load_shipped_prior("star" if is_star else "ordered")
        if is_star:
            # A star's appearances are normalised, so they depend little on the background.
            return sources
        return tuple(
            source.standardise_appearances(extractor.mean, extractor.deviation)
            for source in sources
        )

    def _fit_sources(self, extractor: RegionExtractor) -> tuple[PriorSource, ...]:
        """Return a source for each category in the directory `prior`."""
        structure = extractor.structure
        image_set = self._read_prior_images()

        def compute_source(name: str) -> PriorSource:
            records = image_set.select_rows(np.flatnonzero(image_set.labels == name)).images
            examples = list(filter(structure.has_enough_regions, map(extractor, records)))
            if len(examples) < 2:
                raise GlancelabError(
                    f"{self.prior}: a prior needs two usable images of each category, and "
                    f"{name} has {len(examples)}."
                )
            return fit_source(name, structure, examples, make_rng(0, "prior", name))

        def get_source(name: str) -> PriorSource:
            key = "source", str(self.prior), name, structure, extractor.mean.tobytes()
            return get_or_compute(key, lambda: compute_source(name))

        return tuple(parallel_map(get_source, image_set.classes.tolist(), "Learning the prior"))

    def _learn_stages(
        self, records: list[ImageRecord], labels: np.ndarray, classes: np.ndarray
    ) -> None:
        background = [records[row] for row in np.flatnonzero(is_background(classes[labels]))]
        with memoization_scope():
            extractor = self.fit_region_extractor(background)
            if self.prior is None:
                sources = self._load_shipped_sources(extractor)
            else:
                sources = self._fit_sources(extractor)
            encoder = ConstellationEncoder(extractor, self.method, (), np.empty((0, 2)), sources)
            self._fit_categories(encoder, {}, records, labels, classes)

    def _update_stages(
        self,
        records: list[ImageRecord],
        labels: np.ndarray,
        classes: np.ndarray,
        previous_indices: np.ndarray,
    ) -> None:
        if is_background(classes[labels]).any():
            raise GlancelabError(
                "A constellation's background cannot change in an update. Train a new model."
            )
        encoder = cast(ConstellationEncoder, self.encoder_)
        class_indices = previous_indices[~is_background(self.classes_)]
        categories = zip(encoder.categories, encoder.frame_sizes, strict=True)
        existing = dict(zip(class_indices, categories, strict=True))
        self._fit_categories(encoder, existing, records, labels, classes)

    def _fit_categories(
        self,
        encoder: ConstellationEncoder,
        existing: dict[int, _SizedCategory],
        records: list[ImageRecord],
        labels: np.ndarray,
        classes: np.ndarray,
    ) -> None:
        """Set `encoder_` and `classifier_`. `existing` holds learned categories by class index."""
        classifier = PassthroughClassifier.from_classes(classes)
        extractor = encoder.region_extractor
        structure = extractor.structure
        seed = self._derive_seed("constellation")

        def learn_class(class_index: int) -> _SizedCategory:
            class_records = [records[row] for row in np.flatnonzero(labels == class_index)]
            if not class_records:
                return existing[class_index]
            label = classes[class_index]
            examples = _extract_examples(label, class_records, extractor)
            if class_index in existing:
                initial, frame_size = existing[class_index]
            else:
                self._check_example_count(label, len(examples))
                sources = [
                    source for source in encoder.sources if not is_same_category(source.name, label)
                ]
                initial = make_prior_category(
                    structure, sources, examples, len(extractor.mean), self.components
                )
                frame_size = np.median([regions.size for regions in examples], axis=0)
            rng = make_rng(seed, label)
            category = learn_category(structure, initial, examples, self.method, rng, self.restarts)
            return category, frame_size

        results = parallel_map(
            learn_class, classifier.list_categories(classes), "Learning categories"
        )
        categories, frame_sizes = zip(*results, strict=True)
        self.encoder_ = replace(encoder, categories=categories, frame_sizes=np.array(frame_sizes))
        self.classifier_ = classifier

    def _check_example_count(self, label: object, example_count: int) -> None:
        if self.method == "ml" and example_count < 2 * self.components:
            raise GlancelabError(
                f"{label}: maximum likelihood needs two examples for each component, and has "
                f"{example_count}. Use method=bayes, which learns from one."
            )

    def locate_objects(self, pixels: np.ndarray, min_score: float) -> Boxes:
        """Detect instances of every category in one image.

        Parameters
        ----------
        pixels : ndarray of shape (height, width) or (height, width, 3)
            The image, with values from 0 to 1.
        min_score : float
            Only boxes with a greater calibrated score are returned. `detect` uses 0 by default.

        Returns
        -------
        Boxes
            The boxes in pixels, best first, after non-maximum suppression.
        """
        encoder = cast(ConstellationEncoder, self.encoder_)
        labels = self.classes_[~is_background(self.classes_)].tolist()
        return locate_instances(encoder, as_grey(pixels), labels, min_score)


def _extract_examples(
    label: object, records: list[ImageRecord], extractor: RegionExtractor
) -> list[Regions]:
    """Return the regions of each image that has enough, and warn about the other images."""
    examples = []
    skipped_names = []
    for record, regions in zip(records, parallel_map(extractor, records), strict=True):
        if extractor.structure.has_enough_regions(regions):
            examples.append(regions)
        else:
            skipped_names.append(record.name)
    if not examples:
        raise GlancelabError(
            f"{label}: too few regions in {format_list(skipped_names)}. Give images with more "
            "detail, or use preset=strong."
        )
    if skipped_names:
        issue_warning(
            f"Too few regions in {format_list(skipped_names)}, so constellation does not learn "
            "from them."
        )
    return examples
