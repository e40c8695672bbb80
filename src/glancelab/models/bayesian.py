"""The base class of models that learn incrementally, with a prior from other categories."""

import re
from dataclasses import dataclass
from pathlib import Path

from glancelab.compute.memo import get_or_compute
from glancelab.data.image_sets import ImageSet, read_image_set
from glancelab.models.incremental import IncrementalModel


@dataclass(frozen=True)
class _MemoizedImageSet:
    """An image set as a memo entry. Its pixels are decoded on demand, so its size is 0."""

    images: ImageSet
    nbytes: int = 0


@dataclass(eq=False, repr=False, kw_only=True)
class BayesianModel(IncrementalModel):
    """A model that stores sufficient statistics, so that examples can be added later.

    Parameters
    ----------
    prior : str, path or None
        A directory of other categories, one subdirectory each, from which the prior is learned.
    """

    prior: str | Path | None = None

    def get_cache_content(self) -> object:
        """Return the cache key: the parameters and the images of `prior`."""
        return super().get_cache_content(), self.prior and self._read_prior_images()

    def _read_prior_images(self) -> ImageSet:
        """Read the images of `prior`, once per memoization scope."""
        directory = str(self.prior)
        entry = get_or_compute(
            ("prior images", directory), lambda: _MemoizedImageSet(read_image_set(directory))
        )
        return entry.images


def _extract_word_stems(label: object) -> set[str]:
    return {word.removesuffix("s") for word in re.findall(r"[^\W_]+", str(label).casefold())}


def is_same_category(first: object, second: object) -> bool:
    """Return whether two labels may name one category, as `Faces` and `faces_easy` do."""
    first_stems = _extract_word_stems(first)
    second_stems = _extract_word_stems(second)
    return first_stems <= second_stems or second_stems <= first_stems
