"""How well each model predicts people's trials on images that its calibration never saw.

A model gives each stimulus one number per measure. A regression with one slope turns that number
into a distribution of people's responses, so that static and dynamic models have the same number
of free parameters. The baseline knows the cell of the design, and no image.
"""

from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy import optimize, special

from glancelab.analysis.alignment import find_identity_columns
from glancelab.analysis.image_correlations import MIN_IMAGE_COUNT
from glancelab.analysis.image_effects import MEASURES, compute_log_times, encode_rows
from glancelab.analysis.model_ranking import find_indistinguishable
from glancelab.analysis.resampling import Bootstrap
from glancelab.analysis.results import annotate_table
from glancelab.analysis.selection import Row, get_column, iterate_groups, select_varying_columns
from glancelab.compute.seeds import make_rng
from glancelab.data.trial_table import TrainingRegime
from glancelab.errors import format_list
from glancelab.stats.inference import divide_or_nan

BASELINE = "no model"
FOLD_COUNT = 5
_MIN_LOG_TIME_SD = 1e-3
_METHODS = (
    f"Log likelihoods are means per trial in nats, cross-validated over {FOLD_COUNT} folds of "
    "source images. Accuracy was a logistic regression, and the time of correct responses a "
    "log-normal one, on the normal score of the model's value for the stimulus, with one "
    "non-negative slope and a mean for each cell of the design; times also had one for each "
    "observer."
)
# Takes the trials, their predictor and the mask of training trials; returns each log likelihood.
type Scorer = Callable[[pd.DataFrame, np.ndarray, np.ndarray], np.ndarray]


def compute_normal_scores(values: pd.Series) -> pd.Series:
    """Return the standard normal quantile of each value's rank, which has no unit or outliers."""
    return pd.Series(special.ndtri((values.rank() - 0.5) / values.count()), values.index)


def _estimate_group_means(
    values: np.ndarray, groups: np.ndarray, is_training: np.ndarray
) -> np.ndarray:
    """Return each trial's training mean in its group, shrunk by one trial toward the grand mean."""
    sums = np.bincount(groups, values * is_training)
    counts = np.bincount(groups, is_training)
    return ((sums + values[is_training].mean()) / (counts + 1))[groups]


def _score_accuracy(
    trials: pd.DataFrame, predictor: np.ndarray, is_training: np.ndarray
) -> np.ndarray:
    correct = trials["correct"].to_numpy(float)
    cell_means = _estimate_group_means(correct, trials["cell"].to_numpy(), is_training)
    limit = 0.5 / (is_training.sum() + 1)
    offsets = special.logit(cell_means.clip(limit, 1 - limit))
    signs = 2 * correct - 1
    design = signs[:, None] * np.column_stack([np.ones_like(predictor), predictor])
    training_design = design[is_training]
    training_offsets = (signs * offsets)[is_training]

    def compute_loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        logits = training_offsets + training_design @ weights
        # A standard normal prior keeps the slope finite if the predictor separates the trials.
        loss = weights @ weights / 2 - special.log_expit(logits).sum()
        return loss, weights - special.expit(-logits) @ training_design

    result = optimize.minimize(
        compute_loss, np.zeros(2), jac=True, method="TNC", bounds=[(None, None), (0, None)]
    )
    return special.log_expit(signs * offsets + design @ result.x)


def _score_times(
    trials: pd.DataFrame, predictor: np.ndarray, is_training: np.ndarray
) -> np.ndarray:
    log_times = trials["log_time"].to_numpy()
    residuals = log_times - _estimate_group_means(
        log_times, trials["person"].to_numpy(), is_training
    )
    residuals -= _estimate_group_means(residuals, trials["cell"].to_numpy(), is_training)
    predictor = predictor - predictor[is_training].mean()
    training_predictor = predictor[is_training]
    slope = (
        training_predictor @ residuals[is_training] / (training_predictor @ training_predictor + 1)
    )
    residuals -= max(slope, 0) * predictor
    sd = max(residuals[is_training].std(), _MIN_LOG_TIME_SD)
    return -0.5 * (residuals / sd) ** 2 - np.log(sd * np.sqrt(2 * np.pi)) - log_times


_SCORERS: dict[str, Scorer] = {"accuracy": _score_accuracy, "response time": _score_times}


def _cross_validate(score: Scorer, trials: pd.DataFrame, predictor: np.ndarray) -> np.ndarray:
    folds = trials["fold"].to_numpy()
    log_likelihoods = np.empty(len(trials))
    for fold in np.unique(folds):
        is_test = folds == fold
        log_likelihoods[is_test] = score(trials, predictor, ~is_test)[is_test]
    return log_likelihoods


def _match_predictors(people: pd.DataFrame, models: pd.DataFrame, column: str) -> pd.DataFrame:
    """Return each model's mean `column` for each trial's question, or else for its image."""
    predictors = {}
    for name, rows in models.dropna(subset=column).groupby("observer"):
        by_question, by_image = (
            people[key].map(rows.groupby(key)[column].mean()) for key in ("question", "image")
        )
        predictor = by_question.fillna(by_image)
        if people.loc[predictor.notna(), "image"].nunique() >= MIN_IMAGE_COUNT:
            predictors[name] = predictor
    return pd.DataFrame(predictors)


def _resample_mean(bootstrap: Bootstrap, trials: pd.DataFrame, values: np.ndarray) -> np.ndarray:
    """Return the mean of `values` in the shape that `Bootstrap.compute_interval` takes."""
    person_indices, names = pd.factorize(trials["observer"])
    people = bootstrap.get_observer_weights(names)
    sources = bootstrap.source_weights
    totals = np.zeros((2, len(names), sources.shape[1]))
    for table, terms in zip(totals, (values, np.ones_like(values)), strict=True):
        np.add.at(table, (person_indices, trials["source"].to_numpy()), terms)
    # Of shape (2, draws, people).
    person_totals = sources @ totals.swapaxes(1, 2)
    schemes = people * person_totals, people * person_totals[:, :1], people[:1] * person_totals
    return np.array([divide_or_nan(*scheme.sum(axis=2)) for scheme in schemes])


def _score_measure(bootstrap: Bootstrap, trials: pd.DataFrame, measure: str) -> list[Row]:
    """Return the rows of one task, on the trials that every model predicts."""
    column = MEASURES[measure]
    people = trials[trials["observer_kind"] == bootstrap.people_kind].dropna(subset=column)
    predictors = _match_predictors(people, trials[trials["observer_kind"] == "model"], column)
    predictors = predictors.dropna()
    people = people.loc[predictors.index]
    if people["stimulus"].nunique() < MIN_IMAGE_COUNT:
        return []
    sources = bootstrap.get_sources(people["stimulus"])
    distinct_sources, source_indices = np.unique(sources, return_inverse=True)
    if len(distinct_sources) < FOLD_COUNT:
        return []
    folds = make_rng(bootstrap.seed, "folds").permutation(len(distinct_sources)) % FOLD_COUNT
    people = people.assign(
        source=sources,
        fold=folds[source_indices],
        person=pd.factorize(people["observer"])[0],
        log_time=compute_log_times(people),
    )
    score = _SCORERS[measure]
    baseline = _cross_validate(score, people, np.zeros(len(people)))
    draws = {BASELINE: np.zeros((3, 1 + bootstrap.draw_count))}
    for name, predictor in predictors.items():
        scores = _cross_validate(score, people, compute_normal_scores(predictor).to_numpy())
        draws[str(name)] = _resample_mean(bootstrap, people, scores - baseline)
    rows: list[Row] = []
    for name in sorted(draws, key=lambda name: -draws[name][0, 0]):
        gain = draws[name][0, 0]
        low, high = bootstrap.compute_interval(draws[name])
        rows.append(
            {
                "model": name,
                "trials": len(people),
                "log_likelihood": baseline.mean() + gain,
                "gain": gain,
                "low": low,
                "high": high,
                "not_told_from": ", ".join(find_indistinguishable(bootstrap, name, draws)),
            }
        )
    return rows


def _describe_fitted_models(effects: pd.DataFrame) -> list[str]:
    is_fitted = get_column(effects, "regime") == TrainingRegime.FITTED_TO_PEOPLE.value
    names = effects.loc[is_fitted & (effects["observer_kind"] == "model"), "observer"].unique()
    if not len(names):
        return []
    return [
        f"The parameters of {format_list(list(names))} were fitted to people's responses. If those "
        "were these trials, only the scores that `fit-observer` reports are fully held out."
    ]


def tabulate_held_out_likelihoods(bootstrap: Bootstrap, effects: pd.DataFrame) -> pd.DataFrame:
    """Score each model's predictions of people's accuracy and response times, in each task.

    Parameters
    ----------
    bootstrap : Bootstrap
    effects : pandas.DataFrame
        The result of `add_effects`.

    Returns
    -------
    pandas.DataFrame
        One row per `measure` and `model`, the best first: the number of `trials`; the mean
        `log_likelihood` in nats, of a density per second for times; its `gain` over `BASELINE`,
        with a 95% interval from `low` to `high`; and `not_told_from`.
    """
    question_columns = find_identity_columns(effects)
    effects = effects.assign(question=encode_rows(effects, ["image", *question_columns]))
    rows = [
        {**key, "measure": measure, **row}
        for key, trials in iterate_groups(effects, select_varying_columns(effects, ["task"]))
        for measure in MEASURES
        for row in _score_measure(bootstrap, trials, measure)
    ]
    notes = _describe_fitted_models(effects)
    return annotate_table(pd.DataFrame(rows), methods=[_METHODS], notes=notes)
