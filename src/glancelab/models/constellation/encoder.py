"""The fitted feature stage: from an image to each category's log likelihood ratio, ln R."""

import hashlib
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np

from glancelab.compute.context import issue_warning
from glancelab.compute.feature_cache import get_or_compute_features
from glancelab.compute.memo import get_or_compute
from glancelab.compute.workers import parallel_map
from glancelab.data.image_records import ImageRecord
from glancelab.data.model_file import read_model_file, storable
from glancelab.features.projection import Projection
from glancelab.models.classifiers.margins import Margin
from glancelab.models.constellation.category import Category, Method, Mixture
from glancelab.models.constellation.learning import Structure
from glancelab.models.constellation.ordered import OrderedParameters, OrderedStructure
from glancelab.models.constellation.priors import PriorSource
from glancelab.models.constellation.regions import Regions
from glancelab.models.constellation.star import StarParameters
from glancelab.models.explanation import Panel
lazy from glancelab.models.constellation.panels import draw_best_hypothesis, draw_learned_parts

SHIPPED_DIRECTORY = Path(__file__).with_name("shipped")
_MIN_BACKGROUND_REGIONS = 100
_MAX_BACKGROUND_IMAGES = 300


@cache
def load_shipped_prior(
    kind: Literal["ordered", "star"],
) -> tuple[Projection, tuple[PriorSource, ...]]:
    """Return the shipped whitened appearance basis, and the models of other categories."""
    contents: dict[str, Any] = read_model_file(
        SHIPPED_DIRECTORY / f"{kind}.prior", lambda name: dict
    )
    return contents["basis"], contents["sources"]


@storable("constellation finder")
@dataclass(frozen=True, eq=False)
class RegionExtractor:
    """Extracts regions, with appearances projected on `basis` and standardised.

    `mean` and `deviation` are the moments of the background's projected appearances.
    """

    structure: Structure
    basis: Projection
    mean: np.ndarray
    deviation: np.ndarray

    @cached_property
    def cache_key(self) -> tuple[object, ...]:
        """The settings that determine the result of `extract_projected`."""
        structure = self.structure
        region_count = structure.regions if isinstance(structure, OrderedStructure) else None
        basis_bytes = self.basis.axes.tobytes() + self.basis.shift.tobytes()
        return (type(structure), region_count), hashlib.sha256(basis_bytes).digest()

    def make_frame(self, record: ImageRecord) -> np.ndarray:
        """Return the grey image at the size at which regions are extracted."""
        return self.structure.make_frame(record.pixels(grey=True))

    def project_appearances(self, regions: Regions) -> Regions:
        """Return `regions` with appearances in the coordinates of `basis`."""
        return replace(regions, appearances=self.basis(regions.appearances))

    def extract_projected(self, record: ImageRecord) -> Regions:
        """Return the image's projected regions, cached before standardisation."""

        def compute_regions() -> Regions:
            return self.project_appearances(self.structure.extract_regions(self.make_frame(record)))

        if isinstance(self.structure, OrderedStructure):
            return get_or_compute_features(
                "salient regions", self.cache_key, record.digest, compute_regions
            )
        # Storing and loading dense regions is slower than computing them.
        return get_or_compute((self.cache_key, record.digest), compute_regions)

    def standardise_appearances(self, regions: Regions) -> Regions:
        """Return projected `regions` with appearances in units of the background."""
        appearances = (regions.appearances - self.mean) / self.deviation
        return replace(regions, appearances=self.structure.normalise_appearances(appearances))

    def __call__(self, record: ImageRecord) -> Regions:
        """Return the image's projected and standardised regions."""
        return self.standardise_appearances(self.extract_projected(record))


def fit_background_moments(
    extractor: RegionExtractor, background: list[ImageRecord]
) -> RegionExtractor:
    """Return `extractor` with the moments of `background`, or unchanged if it has few regions."""
    dimensions = len(extractor.mean)

    def compute_sums(record: ImageRecord) -> np.ndarray:
        appearances = extractor.extract_projected(record).appearances.astype(float)
        counts = np.full(dimensions, len(appearances))
        return np.array([counts, appearances.sum(axis=0), np.sum(appearances**2, axis=0)])

    def get_sums(record: ImageRecord) -> np.ndarray:
        key = "moments", extractor.cache_key, record.digest
        return get_or_compute(key, lambda: compute_sums(record))

    image_sums = parallel_map(get_sums, background[:_MAX_BACKGROUND_IMAGES], chunk_size=8)
    counts, sums, square_sums = sum(image_sums, np.zeros((3, dimensions)))
    if counts[0] < _MIN_BACKGROUND_REGIONS:
        if background:
            issue_warning("The background images have too few regions, so the shipped one is used.")
        return extractor
    mean = sums / counts
    deviation = np.sqrt(np.maximum(square_sums / counts - mean**2, 0.01))
    return replace(extractor, mean=mean.astype(np.float32), deviation=deviation.astype(np.float32))


@storable("constellations", keys={"region_extractor": "finder", "frame_sizes": "sizes"})
@dataclass(frozen=True, eq=False)
class ConstellationEncoder:
    """The learned categories.

    `frame_sizes` holds each category's median frame (height, width). `sources` are stored so that
    `partial_fit` can build the prior of a new category.
    """

    region_extractor: RegionExtractor
    method: Method
    categories: tuple[Category, ...]
    frame_sizes: np.ndarray
    sources: tuple[PriorSource, ...]

    def make_category_mixture(self, category_index: int) -> Mixture:
        """Return the predictive mixture of one category."""
        return self.categories[category_index].make_mixture(self.method)

    @cached_property
    def _joint_parameters(self) -> OrderedParameters | StarParameters:
        mixtures = [category.make_mixture(self.method) for category in self.categories]
        return self.region_extractor.structure.pack_parameters(Mixture.from_mixtures(mixtures))

    def compute_log_ratios(self, regions: Regions) -> np.ndarray:
        """Return each category's ln R, or zeros if there are too few regions."""
        structure = self.region_extractor.structure
        if not structure.has_enough_regions(regions):
            return np.zeros(len(self.categories))
        image = structure.pack_regions(regions)
        # Both arguments come from `structure`, which mypy cannot infer for a union.
        log_ratios = structure.compute_log_ratios(image, self._joint_parameters)  # type: ignore[arg-type]
        return np.logaddexp.reduce(log_ratios.reshape(len(self.categories), -1), axis=1)

    def encode_images(self, records: list[ImageRecord]) -> np.ndarray:
        """Return the (images, categories) values of ln R."""
        rows = [self.compute_log_ratios(self.region_extractor(record)) for record in records]
        return np.array(rows, np.float32)

    def get_input_pixels(self, record: ImageRecord) -> np.ndarray:
        """Return the frame from which regions are extracted."""
        return self.region_extractor.make_frame(record)

    def explain_margin(self, record: ImageRecord, margin: Margin) -> list[Panel]:
        """Return panels of the best hypothesis and the parts of the most likely category."""
        category_index = int(self.encode_images([record]).argmax())
        return [
            draw_best_hypothesis(self, category_index, record),
            *draw_learned_parts(self, category_index),
        ]
