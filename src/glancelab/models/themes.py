"""Fei-Fei and Perona's (2005) theme models of natural scenes."""

from dataclasses import dataclass
from typing import Annotated, ClassVar, Literal

import numpy as np
from pydantic import Field

from glancelab.data.image_records import ImageRecord
from glancelab.models.bags import PatchModel, PatchSizes
from glancelab.models.classifiers.dirichlet_themes import learn_themes
from glancelab.models.classifiers.linear import Linear, learn_naive_bayes
from glancelab.models.classifiers.protocol import Classifier
from glancelab.models.words import WordEncoder, learn_words
from glancelab.validation.parameters import Count


@dataclass(eq=False, repr=False, kw_only=True)
class ThemesModel(PatchModel):
    """Model a scene as a mixture of themes, and a theme as a distribution over visual words.

    Parameters
    ----------
    variant : {1, 2, "multinomial"}
        1 shares the themes between classes, and 2 learns them per class. `multinomial` has no
        themes: each class is one distribution over words.
    themes : int
        The number of themes.
    words : int
        The size of the codebook.
    patches : int
        The approximate number of patches per image.
    patch_sizes : int or tuple of int
        The range of the patches' sides, in pixels.
    random_sizes : bool
        Whether each patch gets a random side within `patch_sizes`.
    root : bool
        Whether to use RootSIFT.
    """

    name: ClassVar[str] = "themes"

    variant: Literal[1, 2, "multinomial"] = 1
    themes: Annotated[int, Field(ge=1, le=1000)] = 40
    words: Count = 174
    patches: Count = 625
    patch_sizes: PatchSizes = (10, 30)
    random_sizes: bool = True
    root: bool = False

    def _learn_encoder(self, records: list[ImageRecord], seed: int) -> WordEncoder:
        extractor = self._make_extractor(seed)
        codebook = learn_words(self, "words", extractor, records, "brute")
        return WordEncoder(extractor, codebook, levels=0, normalise=False)

    def _learn_classifier(self, vectors: np.ndarray, labels: np.ndarray, seed: int) -> Classifier:
        if self.variant != "multinomial":
            return learn_themes(vectors, labels, self.themes, shared=self.variant == 1, seed=seed)
        # The thesis takes all classes to be equally likely.
        return Linear(learn_naive_bayes(vectors, labels).weights, np.zeros(labels.max() + 1))
