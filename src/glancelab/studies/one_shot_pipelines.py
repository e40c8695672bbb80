"""The choices in which the default constellation model and the thesis' protocol can differ."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from glancelab.compute.memo import get_or_compute
from glancelab.compute.workers import parallel_map
from glancelab.data.image_records import ImageRecord
from glancelab.features.projection import learn_projection
from glancelab.models.constellation.category import Category
from glancelab.models.constellation.encoder import RegionExtractor, fit_background_moments
from glancelab.models.constellation.model import ConstellationModel
from glancelab.models.constellation.ordered import AREA, OrderedStructure, PackedRegions
from glancelab.models.constellation.regions import (
    SALIENT_RADIUS_RANGE,
    Regions,
    extract_salient_regions,
)


@dataclass(frozen=True)
class Pipeline:
    """Modifications of the preset `thesis`. The defaults are those of `ConstellationModel`.

    Attributes
    ----------
    resizes_images : bool
        Whether regions are detected at a standard size, or in the image as it is.
    uses_image_area : bool
        Whether α is the area of the image, as in equation 10.13, or a constant.
    has_jacobian : bool
        Whether the shape density is corrected for the division by the landmark's radius.
    fits_basis : bool
        Whether the principal components come from the training background, or are the shipped ones.
    pools_appearance_prior : bool
        Whether a₀ of the appearance prior is kP, as in section 11.2.3, or k.
    includes_own_category : bool
        Whether a category may be a source of its own prior.
    radii : (int, int)
        The range of the Kadir-Brady radii, in pixels.
    spacing : float
        The minimum distance between regions, in radii of the more salient one.
    """

    resizes_images: bool = True
    uses_image_area: bool = False
    has_jacobian: bool = True
    fits_basis: bool = False
    pools_appearance_prior: bool = False
    includes_own_category: bool = False
    radii: tuple[int, int] = SALIENT_RADIUS_RANGE
    spacing: float = 1.0

    def fit_region_extractor(
        self, model: ConstellationModel, background: list[ImageRecord]
    ) -> RegionExtractor:
        """Return the region extractor of `model`, modified and standardised to `background`."""
        shipped = model.fit_region_extractor([])
        base = shipped.structure
        if not isinstance(base, OrderedStructure):
            return fit_background_moments(shipped, background)
        # The fields of the prior do not affect regions or scores, so they stay out of memo keys.
        pipeline = replace(self, pools_appearance_prior=False, includes_own_category=False)
        structure = _ModifiedStructure(base.parts, base.regions, base.cues, pipeline)
        extractor = _SharedRegionExtractor(
            structure, shipped.basis, shipped.mean, shipped.deviation
        )
        if self.fits_basis:
            region_sets = parallel_map(extractor.extract_patches, background, chunk_size=8)
            patches = np.concatenate([regions.appearances for regions in region_sets])
            extractor = replace(extractor, basis=learn_projection(patches, len(shipped.mean)))
        return fit_background_moments(extractor, background)

    def modify_prior(self, category: Category) -> Category:
        """Return `category` with this pipeline's a₀, at the same expected precision."""
        if not self.pools_appearance_prior:
            return category
        prior = category.appearance_prior
        part_count = len(prior.a)
        pooled = replace(prior, a=part_count * prior.a, B=part_count * prior.B)
        return replace(category, appearance_prior=pooled)


# Everything that chapters 10 and 11 state. They give no settings for the region detector.
THESIS_PIPELINE = Pipeline(
    resizes_images=False,
    uses_image_area=True,
    has_jacobian=False,
    fits_basis=True,
    pools_appearance_prior=True,
    includes_own_category=True,
)


@dataclass(frozen=True)
class _ModifiedStructure(OrderedStructure):
    pipeline: Pipeline

    def make_frame(self, grey: np.ndarray) -> np.ndarray:
        return super().make_frame(grey) if self.pipeline.resizes_images else grey

    def extract_regions(self, frame: np.ndarray) -> Regions:
        pipeline = self.pipeline
        return extract_salient_regions(frame, self.regions, pipeline.radii, pipeline.spacing)

    def pack_regions(self, regions: Regions, area: float = AREA) -> PackedRegions:
        if self.pipeline.uses_image_area:
            area = regions.size[0] * regions.size[1]
        image = super().pack_regions(regions, area)
        if not self.pipeline.has_jacobian:
            shapes = image[0]
            shapes[-1] = (self.parts - 1) * np.log(area)
        return image


@dataclass(frozen=True, eq=False)
class _SharedRegionExtractor(RegionExtractor):
    """Memoizes patches before projection, so that pipelines with one detector share them."""

    structure: _ModifiedStructure

    @cached_property
    def _detector_key(self) -> tuple[object, ...]:
        pipeline = self.structure.pipeline
        return self.structure.regions, pipeline.resizes_images, pipeline.radii, pipeline.spacing

    @cached_property
    def cache_key(self) -> tuple[object, ...]:
        return self._detector_key, self.basis.axes.tobytes()

    def extract_patches(self, record: ImageRecord) -> Regions:
        return get_or_compute(
            ("patches", self._detector_key, record.digest),
            lambda: self.structure.extract_regions(self.make_frame(record)),
        )

    def extract_projected(self, record: ImageRecord) -> Regions:
        return self.project_appearances(self.extract_patches(record))
