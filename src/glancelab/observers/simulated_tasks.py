"""Simulated replies that accuracy does not determine: search times, ratings and odd-one-out."""

from functools import lru_cache
from typing import Annotated

import numpy as np
from pydantic import Field
from scipy import special

from glancelab.compute.seeds import make_rng
from glancelab.experiments.settings import Settings, setting
from glancelab.experiments.trials import Question, Reply, Trial
from glancelab.observers.questions import TrialQuestion

_DIMENSION_COUNT = 4
# The standard deviation of images around their class's centre. That of the centres is 1.
_WITHIN_CLASS_SPREAD = 0.6
_IMAGE_SPREAD = float(np.hypot(1, _WITHIN_CLASS_SPREAD))
# Approximately, for the distance between two images of different classes.
_MEAN_DISTANCE = 3.0


class TaskSimulation(Settings):
    """The parameters of simulated observers in search, rating and odd-one-out tasks."""

    search_slope_ms: Annotated[float, Field(ge=0, le=1000)] = setting(
        25.0, "The search time per item if the target is present. If it is absent, it is double."
    )
    judgement_noise: Annotated[float, Field(ge=0, le=100)] = setting(
        0.5,
        "The standard deviation of the noise in ratings and odd-one-out choices, as a fraction of "
        "that of class centres in the observers' common space.",
    )


@lru_cache(maxsize=2**16)
def get_latent_position(seed: int, label: str, image: str) -> np.ndarray:
    """Return the random position of `image`, of class `label`, that all observers share."""
    centre = make_rng(seed, "latent class", label).standard_normal(_DIMENSION_COUNT)
    offset = make_rng(seed, "latent image", image).standard_normal(_DIMENSION_COUNT)
    return centre + _WITHIN_CLASS_SPREAD * offset


def _sample_judgement(
    item: TrialQuestion, noise: float, seed: int, rng: np.random.Generator
) -> str:
    """Return the rating or the odd one out, from the targets' latent positions."""
    options = item.question.options
    positions = np.array(
        [
            get_latent_position(seed, label, target.source_name)
            for label, target in zip(item.labels, item.targets, strict=True)
        ]
    )
    distances = np.linalg.norm(positions[:, None] - positions, axis=2)
    if item.operation == "odd":
        # The sum of a row is largest for the target that is outside the closest pair.
        totals = distances.sum(axis=1) + noise * rng.standard_normal(len(positions))
        return item.target_names[int(np.argmax(totals))]
    value = positions[0, 0] if len(positions) == 1 else _MEAN_DISTANCE - distances[0, 1]
    quantile = special.ndtr((value + noise * rng.standard_normal()) / _IMAGE_SPREAD)
    return options[min(int(quantile * len(options)), len(options) - 1)]


def adapt_reply(
    reply: Reply,
    trial: Trial,
    question: Question,
    simulation: TaskSimulation,
    seed: int,
    rng: np.random.Generator,
) -> Reply:
    """Return `reply` with the response or time that `question` needs beyond a forced choice.

    Parameters
    ----------
    reply
        The reply of an observer who perceives the stimulus or guesses.
    trial, question
        The question, and the trial that contains it.
    simulation
        The parameters of the population.
    seed
        The seed of the latent positions, which all observers share.
    rng
        The observer's random generator.
    """
    if question.operation in ("odd", "rate") and question.truth is None:
        item = TrialQuestion(trial, question)
        response = _sample_judgement(item, simulation.judgement_noise, seed, rng)
        return reply.model_copy(update={"response": response})
    if question.task == "search" and reply.rt is not None:
        # A serial self-terminating search inspects half of the items before it finds a target.
        slope_ms = simulation.search_slope_ms * (1 if question.truth == "present" else 2)
        rt = round(reply.rt + slope_ms * len(question.targets) / 1000, 4)
        return reply.model_copy(update={"rt": rt})
    if question.task == "go-no-go":
        withheld = question.options[1]
        is_late = 1000 * (reply.rt or 0) > (question.timeout_ms or np.inf)
        if is_late or reply.response == withheld:
            return Reply(response=withheld)
    return reply
