"""Fitting a model's features for a similarity task, on images that the task does not show."""

from collections.abc import Sequence

from glancelab.data.image_records import compute_signatures
from glancelab.data.trial_table import TrainingRegime
from glancelab.errors import GlancelabError, format_count
from glancelab.evaluation.duplicates import find_duplicates
from glancelab.experiments.paradigm import Paradigm
from glancelab.experiments.trials import Drawing
from glancelab.models.adapters import clone_with_seed
from glancelab.models.base import ImageModel
from glancelab.models.protocols import Estimator, get_model_name
from glancelab.observers.classification import fit_clone, open_sources
from glancelab.observers.evidence import render_drawings
from glancelab.observers.questions import TrialQuestion
from glancelab.validation.options import format_option

MIN_TRAINING_IMAGE_COUNT = 10


def _select_unshown_examples(
    paradigm: Paradigm, items: Sequence[TrialQuestion]
) -> list[tuple[Drawing, str]]:
    """Return the design's (drawing, label) examples that are no target, nor a copy of one."""
    shown = {
        target.source_name: target.original or target for item in items for target in item.targets
    }
    examples = [
        example for name, example in paradigm.get_training_examples().items() if name not in shown
    ]
    if not examples:
        return []
    signatures = compute_signatures(open_sources(paradigm, list(shown.values())))
    sources = open_sources(paradigm, [drawing for drawing, _ in examples])
    is_copy = find_duplicates(sources, signatures)
    return [example for index, example in enumerate(examples) if not is_copy[index]]


def get_feature_regime(model: Estimator) -> TrainingRegime:
    """Return the regime of the features that `fit_held_out_features` gives."""
    if isinstance(model, ImageModel) and not model.learns_features:
        return TrainingRegime.ZERO_SHOT
    return TrainingRegime.OTHER_IMAGES


def fit_held_out_features(
    model: Estimator, paradigm: Paradigm, items: Sequence[TrialQuestion], seed: int
) -> object:
    """Return a copy of `model` whose `transform` learned nothing from the targets of `items`.

    Distances are comparable only within one feature space, so the model is not cross-fitted.
    """
    if isinstance(model, ImageModel) and not model.learns_features:
        return clone_with_seed(model, seed).fit_features(render_drawings(items[0].targets))
    examples = _select_unshown_examples(paradigm, items)
    if len(examples) < MIN_TRAINING_IMAGE_COUNT:
        raise GlancelabError(
            f"{get_model_name(model)} learns its features, and the {items[0].question.task} task "
            f"leaves {format_count(len(examples), 'image')} unshown, of the "
            f"{MIN_TRAINING_IMAGE_COUNT} needed. Pass other images as {format_option('train')}."
        )
    if isinstance(model, ImageModel) and not model.features_need_labels:
        drawings = [drawing for drawing, _ in examples]
        return clone_with_seed(model, seed).fit_features(render_drawings(drawings))
    return fit_clone(model, examples, seed)
