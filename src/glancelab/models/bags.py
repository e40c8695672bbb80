"""Shared parts of the bag-of-features models: sampling, pooling and evidence maps."""

import math
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field
from sklearn.utils.validation import check_is_fitted

from glancelab.compute.context import issue_warning
from glancelab.compute.feature_cache import get_or_compute_features
from glancelab.compute.seeds import derive_seed, make_rng
from glancelab.compute.workers import parallel_map
from glancelab.data.image_records import DECODED_LONG_SIDE, ImageRecord, Images, open_images
from glancelab.data.images import as_grey
from glancelab.data.model_file import storable
from glancelab.errors import GlancelabError
from glancelab.features.descriptors import Descriptor
from glancelab.features.filter_bank import FilterFeatures
from glancelab.features.kmeans import find_distinct_rows
from glancelab.features.local import Bag, LocalFeatures
from glancelab.features.patches import resample_patches
from glancelab.features.samplers import Sampler
from glancelab.models.base import ImageModel
from glancelab.models.classifiers.margins import Margin
from glancelab.models.explanation import Panel, compute_occlusion_evidence
from glancelab.validation.parameters import Count

PatchSize = Annotated[int, Field(ge=6, le=256)]
PatchSizes = PatchSize | Annotated[tuple[PatchSize, ...], Field(min_length=1)]
# Smaller images are enlarged to this side, so that they contain more than one patch.
_MIN_SIDE = 128
# Fei-Fei's (2005) codebook was sampled from this many images.
_MAX_CODEBOOK_IMAGES = 650
# Rendering a word averages its patches from a sample of images.
_RENDER_IMAGE_COUNT = 130
_RENDER_PATCHES_PER_IMAGE = 1024
_RENDER_SIDE = 16


@storable("bag source")
@dataclass(frozen=True)
class BagExtractor:
    """Extracts an image's bag of descriptors. Random sampling is seeded by the image's pixels."""

    features: LocalFeatures | FilterFeatures
    max_side: int
    seed: int

    def get_input_pixels(self, record: ImageRecord) -> np.ndarray:
        """Return the resized image; in colour only for the `colour` descriptor."""
        features = self.features
        uses_colour = isinstance(features, LocalFeatures) and features.descriptor == "colour"
        min_side = min(_MIN_SIDE, self.max_side)
        return record.pixels(grey=not uses_colour, sides=(min_side, self.max_side))

    def extract_bag(self, record: ImageRecord) -> Bag:
        """Return all descriptors of one image."""
        features = self.features
        image = self.get_input_pixels(record)
        if isinstance(features, LocalFeatures) and features.detects_regions:
            settings = (features.sampler, features.count, features.sizes, image.shape)
            regions = get_or_compute_features(
                "regions", settings, record.digest, lambda: features.find_regions(image)
            )
            return features.describe_regions(image, regions)
        return features.extract_bag(image, derive_seed(self.seed, record.digest))

    def sample_bag(self, record: ImageRecord, max_count: int) -> Bag:
        """Return at most `max_count` random descriptors of one image."""
        bag = self.extract_bag(record)
        rng = make_rng(self.seed, "part", record.digest)
        return bag[rng.choice(len(bag), min(max_count, len(bag)), replace=False)]

    def sample_images(self, records: list[ImageRecord], max_count: int) -> list[ImageRecord]:
        """Return at most `max_count` random images."""
        order = make_rng(self.seed, "images").permutation(len(records))
        return [records[index] for index in order[:max_count]]

    def sample_descriptors(self, records: list[ImageRecord], target_count: int) -> Bag:
        """Return about `target_count` descriptors, equally many from each sampled image."""
        selected = self.sample_images(records, _MAX_CODEBOOK_IMAGES)
        count_per_image = math.ceil(target_count / len(selected))
        bags = parallel_map(
            lambda record: self.sample_bag(record, count_per_image), selected, "Sampling patches", 8
        )
        if not any(bags):
            raise GlancelabError(
                "No regions were found in any training image. Sample densely, with sampler=grid."
            )
        return Bag(
            np.concatenate([bag.descriptors for bag in bags]),
            np.concatenate([bag.positions for bag in bags]),
            np.concatenate([bag.sizes for bag in bags]),
        )


@dataclass(frozen=True, eq=False)
class BagEncoder:
    """An encoder that pools each image's bag of descriptors into one vector."""

    source: BagExtractor

    @property
    def word_count(self) -> int:
        """The number of visual words or mixture components."""
        raise NotImplementedError

    def assign_words(self, bag: Bag) -> np.ndarray:
        """Return the index of each descriptor's word."""
        raise NotImplementedError

    def pool_bag(self, bag: Bag) -> np.ndarray:
        """Return the feature vector of a bag."""
        raise NotImplementedError

    def get_input_pixels(self, record: ImageRecord) -> np.ndarray:
        """Return the image from which descriptors are extracted."""
        return self.source.get_input_pixels(record)

    def encode_images(self, records: list[ImageRecord]) -> np.ndarray:
        """Return the (images, features) pooled vectors."""
        return np.array([self.pool_bag(self.source.extract_bag(record)) for record in records])

    def explain_margin(self, record: ImageRecord, margin: Margin) -> list[Panel]:
        """Return a map of the margin lost by removing the descriptors of each window."""
        bag = self.source.extract_bag(record)

        # Descriptors are removed from the bag, because painting over pixels would add edges.
        def encode_without_window(x: float, y: float, radius: float) -> np.ndarray:
            is_outside = np.abs(bag.positions - (x, y)).max(axis=1) > radius
            return self.pool_bag(bag[is_outside])

        evidence = compute_occlusion_evidence(margin, self.pool_bag(bag), encode_without_window)
        return [Panel("Evidence", self.source.get_input_pixels(record), evidence)]

    def render_words(self, records: list[ImageRecord]) -> np.ndarray:
        """Return the (words, side, side) mean patch of each word in `records`."""

        def extract_patches(record: ImageRecord) -> tuple[np.ndarray, np.ndarray]:
            bag = self.source.sample_bag(record, _RENDER_PATCHES_PER_IMAGE)
            image = self.source.get_input_pixels(record)
            regions = bag.get_regions(image.shape)
            regions[:, 2] = np.maximum(regions[:, 2], _RENDER_SIDE)
            return resample_patches(as_grey(image), regions, _RENDER_SIDE), self.assign_words(bag)

        selected = self.source.sample_images(records, _RENDER_IMAGE_COUNT)
        sums = np.zeros((self.word_count, _RENDER_SIDE, _RENDER_SIDE), np.float32)
        counts = np.zeros(self.word_count)
        for patches, words in parallel_map(extract_patches, selected):
            np.add.at(sums, words, patches)
            counts += np.bincount(words, minlength=self.word_count)
        return sums / np.maximum(counts, 1)[:, None, None]


@dataclass(eq=False, repr=False, kw_only=True)
class BagModel(ImageModel):
    """A model of an image as an unordered set of local descriptors.

    Parameters
    ----------
    max_side : int
        Images are reduced until their longer side is at most this many pixels.
    """

    max_side: Annotated[int, Field(ge=16, le=DECODED_LONG_SIDE)] = 320

    def render_vocabulary(self, X: Images) -> np.ndarray:
        """Render each visual word as the mean of the patches that are assigned to it.

        Parameters
        ----------
        X : sequence of images
            The images from which patches are taken.

        Returns
        -------
        ndarray of shape (words, 16, 16)
        """
        check_is_fitted(self, "encoder_")
        assert isinstance(self.encoder_, BagEncoder)
        return self.encoder_.render_words(open_images(X))

    def limit_word_count(self, parameter: str, sample: Bag) -> int:
        """Return the vocabulary size that the training descriptors support.

        Parameters
        ----------
        parameter : str
            The name of the parameter that holds the requested size.
        sample : Bag
            The descriptors from which the vocabulary is learned.

        Returns
        -------
        int
            The requested size. A default value is reduced, with a warning, to the number of
            distinct descriptors; an explicit value that exceeds it raises `GlancelabError`.
        """
        requested = getattr(self, parameter)
        distinct_count = len(find_distinct_rows(sample.descriptors, max(requested, 2)))
        if distinct_count < 2:
            raise GlancelabError(
                f"{self.name}: every patch of the training images looks the same. Are they blank? "
                "If they differ only in colour, use descriptor=colour."
            )
        if distinct_count >= requested:
            return int(requested)
        cause = f"{self.name}: the training images hold only {distinct_count} distinct descriptors"
        if requested != getattr(type(self), parameter):
            raise GlancelabError(f"{cause}, too few for {parameter}={requested}. Use fewer.")
        issue_warning(f"{cause}, so it learns that many {parameter}, not {requested}.")
        return distinct_count


@dataclass(eq=False, repr=False, kw_only=True)
class PatchModel(BagModel):
    """A bag of patches, from any sampler and any descriptor.

    Parameters
    ----------
    sampler : {"grid", "random", "dog", "harris", "saliency", "segments"}
        How patches are located. `dog` finds difference-of-Gaussian extrema.
    descriptor : {"sift", "hog", "pixels", "colour"}
        How a patch is described.
    patches : int
        The approximate number of patches per image.
    patch_sizes : int or tuple of int
        The sides of the patches, in pixels of the reduced image.
    random_sizes : bool
        Whether each patch gets a random side between the least and greatest of `patch_sizes`.
    root : bool
        Whether to take the square root of each L1-normalised descriptor (RootSIFT).
    """

    sampler: Sampler = "grid"
    descriptor: Descriptor = "sift"
    patches: Count = 4000
    patch_sizes: PatchSizes = (16, 24, 32)
    random_sizes: bool = False
    root: bool = True

    def _make_extractor(self, seed: int) -> BagExtractor:
        sizes = tuple(np.atleast_1d(self.patch_sizes).tolist())
        features = LocalFeatures(
            self.sampler, self.descriptor, self.patches, sizes, self.random_sizes, self.root
        )
        return BagExtractor(features, self.max_side, seed)
