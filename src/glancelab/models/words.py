"""The bag of visual words, by default as a spatial pyramid with an intersection SVM."""

from dataclasses import dataclass
from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field

from glancelab.data.image_records import ImageRecord
from glancelab.data.model_file import storable
from glancelab.features.codebooks import Codebook, Lookup, VocabularyTree, learn_codebook
from glancelab.features.filter_bank import FilterFeatures
from glancelab.features.histograms import word_histogram
from glancelab.features.local import Bag
from glancelab.models.bags import BagEncoder, BagExtractor, BagModel, PatchModel
from glancelab.models.classifiers.choice import (
    GENERATIVE_CLASSIFIERS,
    ClassifierChoice,
    ClassifierName,
)
from glancelab.validation.parameters import Count

_DESCRIPTORS_PER_WORD = 100
_SAMPLE_SIZE_RANGE = (50_000, 500_000)


@storable("word encoder")
@dataclass(frozen=True, eq=False)
class WordEncoder(BagEncoder):
    """Histograms of words in a spatial pyramid of `levels`; raw counts unless `normalise`."""

    codebook: Codebook | VocabularyTree
    levels: int
    normalise: bool

    @property
    def word_count(self) -> int:
        """The size of the codebook."""
        return len(self.codebook)

    def assign_words(self, bag: Bag) -> np.ndarray:
        """Return the index of each descriptor's nearest word."""
        return self.codebook.assign(bag.descriptors)

    def pool_bag(self, bag: Bag) -> np.ndarray:
        """Return the concatenated histograms of a bag."""
        words = self.assign_words(bag)
        return word_histogram(
            words, self.word_count, bag.positions, levels=self.levels, normalise=self.normalise
        )

    def encode_images(self, records: list[ImageRecord]) -> np.ndarray:
        """Return the (images, features) histograms. Textons are counted without making a bag."""
        features = self.source.features
        if not isinstance(features, FilterFeatures) or self.levels:
            return super().encode_images(records)
        histograms = []
        for record in records:
            words = features.assign_words(self.get_input_pixels(record), self.codebook.centres)
            histograms.append(word_histogram(words, self.word_count, normalise=self.normalise))
        return np.array(histograms)


def learn_words(
    model: BagModel,
    parameter: str,
    extractor: BagExtractor,
    records: list[ImageRecord],
    lookup: Lookup,
) -> Codebook | VocabularyTree:
    """Learn a codebook whose size is the value of the model's `parameter`."""
    sample_size = int(
        np.clip(_DESCRIPTORS_PER_WORD * getattr(model, parameter), *_SAMPLE_SIZE_RANGE)
    )
    sample = extractor.sample_descriptors(records, sample_size)
    word_count = model.limit_word_count(parameter, sample)
    return learn_codebook(sample.descriptors, word_count, lookup=lookup, seed=extractor.seed)


@dataclass(eq=False, repr=False, kw_only=True)
class WordsModel(ClassifierChoice, PatchModel):
    """Count visual words, and classify the counts (Csurka et al. 2004; Lazebnik et al. 2006).

    Parameters
    ----------
    words : int
        The size of the codebook.
    lookup : {"brute", "kd-tree", "tree"}
        How a descriptor's word is found: by exhaustive search, a k-d tree, or a vocabulary tree.
    levels : int or None
        The depth of the spatial pyramid; 0 is one histogram. None is 0 for `boosting`, `network`
        and the generative classifiers, and 2 for the others.
    classifier : str
        Any classifier of `ClassifierChoice`.
    """

    name: ClassVar[str] = "words"

    words: Count = 600
    lookup: Lookup = "brute"
    levels: Annotated[int, Field(ge=0, le=4)] | None = None
    classifier: ClassifierName = "intersection-svm"

    def _learn_encoder(self, records: list[ImageRecord], seed: int) -> WordEncoder:
        extractor = self._make_extractor(seed)
        codebook = learn_words(self, "words", extractor, records, self.lookup)
        is_flat = self.classifier in (*GENERATIVE_CLASSIFIERS, "boosting", "network")
        default_levels = 0 if is_flat else 2
        levels = default_levels if self.levels is None else self.levels
        normalise = self.classifier not in GENERATIVE_CLASSIFIERS
        return WordEncoder(extractor, codebook, levels, normalise)
