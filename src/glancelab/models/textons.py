"""Renninger and Malik's (2004) texture model of rapid scene identification."""

from dataclasses import dataclass
from typing import Annotated, ClassVar

from pydantic import Field

from glancelab.data.image_records import ImageRecord
from glancelab.features.filter_bank import FilterFeatures
from glancelab.models.bags import BagExtractor, BagModel
from glancelab.models.classifiers.choice import (
    GENERATIVE_CLASSIFIERS,
    ClassifierChoice,
    ClassifierName,
)
from glancelab.models.words import WordEncoder, learn_words
from glancelab.validation.parameters import Count


@dataclass(eq=False, repr=False, kw_only=True)
class TextonsModel(ClassifierChoice, BagModel):
    """Label pixels with textons, and match their histogram to the training examples by χ².

    Parameters
    ----------
    textons : int
        The number of clusters of filter responses.
    step : int
        The spacing of the labelled pixels.
    classifier : str
        Any classifier of `ClassifierChoice`.
    """

    name: ClassVar[str] = "textons"

    textons: Count = 100
    step: Annotated[int, Field(ge=1, le=8)] = 1
    classifier: ClassifierName = "nearest"

    def _learn_encoder(self, records: list[ImageRecord], seed: int) -> WordEncoder:
        extractor = BagExtractor(FilterFeatures(self.step), self.max_side, seed)
        codebook = learn_words(self, "textons", extractor, records, "brute")
        normalise = self.classifier not in GENERATIVE_CLASSIFIERS
        return WordEncoder(extractor, codebook, levels=0, normalise=normalise)
