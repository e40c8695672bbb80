"""Selecting the images on which two models disagree."""

import numpy as np
import pandas as pd

from glancelab.errors import GlancelabError
from glancelab.experiments.paradigm import Paradigm
from glancelab.experiments.paradigms.masked_choice import MaskedChoice
from glancelab.experiments.sampling import interleave_groups
from glancelab.experiments.settings import Experiment
from glancelab.experiments.trials import Row
from glancelab.models.adapters import resolve_models
from glancelab.models.protocols import Models
from glancelab.observers.cross_fitted import CrossFittedObserver
from glancelab.observers.questions import list_distinct_questions
from glancelab.observers.simulated import iterate_planned_trials
from glancelab.validation.options import format_option

_IMAGE_LEVELS = ["truth", "source_image"]


def select_discriminating_images(
    paradigm: Paradigm, models: Models, seed: int
) -> tuple[Experiment, dict[str, list[float]]]:
    """Restrict a design to images that only one of two cross-fitted `models` classifies correctly.

    Return the new experiment, and under "disagreement" the fraction of questions on which the
    models disagree, among the selected images and among all.
    """
    option = format_option("discriminate")
    if not isinstance(paradigm, MaskedChoice):
        raise GlancelabError(
            f"{option} works with masked-choice; got {paradigm.experiment.paradigm}."
        )
    estimators = resolve_models(models)
    if len(estimators) != 2:
        raise GlancelabError(
            f"{option} takes two models, as in fisher,hmax; got {len(estimators)}."
        )
    full_experiment = _update_design(
        paradigm.experiment, images_a_class=None, only=(), staircase=None, durations_ms=(100.0,)
    )
    full_paradigm = MaskedChoice(full_experiment, paradigm.path)
    items = list_distinct_questions(iterate_planned_trials(full_paradigm))
    observers = [CrossFittedObserver(name, model, seed) for name, model in estimators.items()]
    first_scores, second_scores = (
        _compute_signed_confidence(observer.answer_questions(full_paradigm, items))
        for observer in observers
    )
    disagrees = np.sign(first_scores) != np.sign(second_scores)
    disagreement = disagrees.groupby(level=_IMAGE_LEVELS).mean()
    margins = (first_scores - second_scores).groupby(level=_IMAGE_LEVELS).mean()
    selected_keys = []
    for label, class_margins in margins.groupby(level="truth"):
        image_count = len(paradigm.test_rows_by_class[str(label)])
        selected_keys += _rank_images(class_margins, disagreement)[:image_count]
    sources = tuple(source for _, source in selected_keys)
    fractions = [float(disagreement[selected_keys].mean()), float(disagreement.mean())]
    return _update_design(paradigm.experiment, only=sources), {"disagreement": fractions}


def _update_design(experiment: Experiment, **values: object) -> Experiment:
    return experiment.model_copy(update={"design": experiment.design.model_copy(update=values)})


def _compute_signed_confidence(rows: list[Row]) -> pd.Series:
    """Return the confidence by (truth, source_image, condition), negative for errors.

    Percentile ranks make the confidences of different models comparable.
    """
    table = pd.DataFrame(rows)
    signed_ranks = table["confidence"].rank(pct=True) * np.where(table["correct"], 1, -1)
    return signed_ranks.groupby([table["truth"], table["source_image"], table["condition"]]).mean()


def _rank_images(margins: pd.Series, disagreement: pd.Series) -> list[tuple[str, str]]:
    """Return one class's keys: first those with disagreement, favouring each model alternately."""
    priorities = margins.abs().add(10 * disagreement[margins.index])
    ranking = priorities.sort_values(ascending=False).index
    disputed = [key for key in ranking if disagreement[key]]
    favours_first = [key for key in disputed if margins[key] > 0]
    favours_second = [key for key in disputed if not margins[key] > 0]
    return list(dict.fromkeys([*interleave_groups([favours_first, favours_second]), *ranking]))
