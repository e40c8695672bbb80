"""The base class of models to which examples can be added after fitting."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from glancelab.compute.context import issue_warning
from glancelab.compute.workers import use_workers
from glancelab.data.image_records import ImageRecord, Images, compute_signatures, open_images
from glancelab.errors import GlancelabError, format_count, format_list
from glancelab.models.base import ImageModel, validate_labels


@dataclass(eq=False, repr=False, kw_only=True)
class IncrementalModel(ImageModel):
    """A model with `partial_fit`, which `learn` uses to update a model file."""

    def _update_stages(
        self,
        records: list[ImageRecord],
        labels: np.ndarray,
        classes: np.ndarray,
        previous_indices: np.ndarray,
        /,
    ) -> None:
        """Add examples. `previous_indices` holds each existing class's index in `classes`."""
        raise NotImplementedError

    def partial_fit(self, X: Images, y: ArrayLike, classes: ArrayLike | None = None) -> Self:
        """Add examples of existing or new classes, without the earlier images.

        An image that the model was already trained on is skipped, with a warning.

        Parameters
        ----------
        X : sequence of images
            The new training images.
        y : array-like of shape (images,)
            Their labels.
        classes : array-like of shape (classes,), optional
            The labels that `y` may contain. It is never required: `classes_` gains a class with
            its first example.

        Returns
        -------
        self
        """
        with use_workers(self.n_jobs):
            records = open_images(X)
            labels = validate_labels(y, len(records))
            if classes is not None:
                _check_declared_classes(labels, classes)
            if not self.has_classifier:
                return self.fit(records, labels)
            digests = np.array([record.digest for record in records], "S32")
            is_duplicate = np.isin(digests, self.training_digests_)
            if is_duplicate.any():
                skipped = format_count(int(is_duplicate.sum()), "image")
                issue_warning(f"Skipped {skipped}, learned already.")
            new_indices = np.flatnonzero(~is_duplicate)
            if len(new_indices):
                self._fit_increment([records[index] for index in new_indices], labels[new_indices])
        return self

    def _fit_increment(self, records: list[ImageRecord], labels: np.ndarray) -> None:
        previous_count = len(self.classes_)
        classes, indices = np.unique(np.concatenate([self.classes_, labels]), return_inverse=True)
        self._update_stages(records, indices[previous_count:], classes, indices[:previous_count])
        self.classes_ = classes
        self.training_signatures_ = np.concatenate(
            [self.training_signatures_, compute_signatures(records)]
        )


def _check_declared_classes(labels: np.ndarray, classes: ArrayLike) -> None:
    undeclared = set(labels.tolist()) - set(np.ravel(classes).tolist())
    if undeclared:
        raise GlancelabError(
            f"y has labels that are not in classes: {format_list(sorted(map(repr, undeclared)))}. "
            "Add them to classes, or omit classes."
        )
