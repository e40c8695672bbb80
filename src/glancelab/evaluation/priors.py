"""Detecting overlap between a model's prior and the test images."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from glancelab.data.image_sets import ImageSet, concatenate_image_sets, read_image_set
from glancelab.errors import GlancelabError
from glancelab.evaluation.duplicates import group_duplicates
from glancelab.models.bayesian import BayesianModel, is_same_category
from glancelab.models.protocols import Estimator


def check_prior_overlap(models: Mapping[str, Estimator], test_sets: Sequence[ImageSet]) -> None:
    """Reject a prior that contains a test image, or a copy of one, under another category's name.

    A model omits the prior's categories that are named like its own, so those may overlap.

    Parameters
    ----------
    models : mapping of name to estimator
    test_sets : sequence of ImageSet
        Every image that may be tested.
    """
    sources = {
        str(model.prior)
        for model in models.values()
        if isinstance(model, BayesianModel) and model.prior
    }
    for source in sorted(sources):
        test_images = concatenate_image_sets("test images", test_sets)
        prior = read_image_set(source)
        groups = group_duplicates([*test_images.images, *prior.images])
        test_rows: dict[int, dict[str, int]] = defaultdict(dict)
        for row, label in enumerate(test_images.labels):
            test_rows[groups[row]][label] = row
        for record, label, group in zip(
            prior.images, prior.labels, groups[len(test_images) :], strict=True
        ):
            for test_label, row in test_rows[group].items():
                if not is_same_category(label, test_label):
                    raise GlancelabError(
                        f"{record.name} is in the prior, and would be tested too, as "
                        f"{test_images.images[row].name}. Remove it from the prior."
                    )
