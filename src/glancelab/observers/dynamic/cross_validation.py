"""Fitting a dynamic observer to a trial table, and testing it on held-out images."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from operator import getitem

import numpy as np
import pandas as pd

from glancelab.compute.progress import log_status
from glancelab.compute.seeds import make_rng
from glancelab.data.figures import LazyFigures, bind_plot
from glancelab.errors import GlancelabError, format_count
from glancelab.observers.dynamic.consistency_tuning import compute_mean_kappa, tune_consistency
from glancelab.observers.dynamic.displays import Displays
from glancelab.observers.dynamic.estimation import Estimate, estimate_dynamics
from glancelab.observers.dynamic.observer import DynamicObserver, ObserverGroup
from glancelab.observers.dynamic.parameters import Dynamics
from glancelab.observers.dynamic.process import (
    Responses,
    compute_log_likelihoods,
    predict_responses,
    sample_effects,
    simulate_responses,
)
from glancelab.observers.dynamic.tables import TableDisplays

_DECILES = np.arange(1, 10) / 10
_SIMULATED_TRIAL_COUNT = 200_000
_MIN_CORRELATED_COUNT = 3


@dataclass(frozen=True, eq=False)
class ObserverFit:
    """A dynamic observer that is fitted to people's trials, and its performance on held-out images.

    Attributes
    ----------
    observer : DynamicObserver
        Fitted to all trials. `run` accepts it, and `observer.save` writes it.
    parameters : pandas.DataFrame
        Indexed by name: `estimate`; its 95% interval, `lower` and `upper`; and `fixed`, the reason
        why a parameter was not fitted.
    scores : mapping of str to float
        On held-out images, and NaN where undefined: the mean `log_likelihood` and
        `choice_log_likelihood` per trial; `accuracy` and `predicted_accuracy`;
        `error_consistency`, the mean κ of sampled responses with each person;
        `image_accuracy_correlation`; `rt_correlation`; and `max_decile_error_ms`.
    trials : pandas.DataFrame
        People's trials, with `display`, a row of `displays`; the held-out `log_likelihood` and
        `choice_log_likelihood`; and `lapse_probability`, the probability that it was a lapse.
    displays : pandas.DataFrame
        One row per question and viewing condition, with its `fold`; people's `trial_count`,
        `accuracy` and `rt`; and the held-out `predicted_accuracy`, `predicted_rt` and most
        probable `predicted_response`. Times are in seconds. `rt` is the geometric mean of correct
        responses, adjusted for each person's mean.
    deciles : pandas.DataFrame
        The deciles of correct response times in seconds, `observed` and `predicted`; empty without
        response times.
    notes : tuple of str
    """

    observer: DynamicObserver
    parameters: pd.DataFrame
    scores: Mapping[str, float]
    trials: pd.DataFrame
    displays: pd.DataFrame
    deciles: pd.DataFrame
    notes: tuple[str, ...]

    def to_dict(self) -> dict[str, object]:
        """Return the name, `parameters`, `scores` and `notes` as JSON data."""
        return {
            "observer": self.observer.name,
            "trials": len(self.trials),
            "images": self.displays["stimulus_file"].nunique(),
            "parameters": json.loads(self.parameters.reset_index().to_json(orient="records")),
            "scores": json.loads(pd.Series(self.scores).to_json()),
            "notes": list(self.notes),
        }

    @cached_property
    def figures(self) -> LazyFigures:
        """The Matplotlib figure "held-out predictions"."""
        return LazyFigures({"held-out predictions": bind_plot("plot_observer_fit", self)})

    def _repr_html_(self) -> str:
        scores = pd.Series(self.scores, name="held out").to_frame()
        tables = scores.round(3).to_html() + self.parameters.round(3).to_html(na_rep="")
        return tables + self.figures._repr_html_()


def make_responses(trials: pd.DataFrame) -> Responses:
    """Return the arrays of `TableDisplays.trials`."""
    return Responses(
        trials["display"].to_numpy(np.int64, copy=True),
        pd.factorize(trials["observer"], use_na_sentinel=False)[0],
        trials["choice"].to_numpy(np.int64, copy=True),
        trials["time"].to_numpy(float, copy=True),
    )


def _score_trials(estimate: Estimate, displays: Displays, responses: Responses) -> np.ndarray:
    """Return each trial's log likelihood, that of its choice alone, and its lapse probability."""
    dynamics = estimate.dynamics
    # An observer without a training trial gets the population's median.
    missing_count = max(responses.observers.max() + 1 - len(estimate.effects), 0)
    effects = np.pad(estimate.effects, ((0, missing_count), (0, 0)))
    choices = replace(responses, times=np.full(len(responses), np.nan))
    lapses = dynamics.model_copy(update={"lapse": 1.0})
    terms = compute_log_likelihoods(dynamics, displays, effects, responses)
    choice_terms = compute_log_likelihoods(dynamics, displays, effects, choices)
    lapse_terms = compute_log_likelihoods(lapses, displays, effects, responses)
    return np.column_stack([terms, choice_terms, dynamics.lapse * np.exp(lapse_terms - terms)])


def _simulate_correct_times(
    dynamics: Dynamics, data: TableDisplays, display_indices: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Return the times of correct responses by new observers, one for each trial."""
    indices = np.tile(display_indices, max(_SIMULATED_TRIAL_COUNT // len(data.trials), 1))
    effects = sample_effects(dynamics, len(indices), rng)
    observers = np.arange(len(indices))
    responses, _ = simulate_responses(dynamics, data.displays, effects, indices, observers, rng)
    is_correct = responses.choices == data.table["truth_index"].to_numpy()[indices]
    return responses.times[is_correct & np.isfinite(responses.times)]


def _summarize_people(data: TableDisplays) -> tuple[pd.DataFrame, pd.Series]:
    """Return each display's `trial_count`, `accuracy` and `rt`, and the correct trials' times."""
    trials = data.trials
    is_correct = trials["choice"] == data.table["truth_index"].to_numpy()[trials["display"]]
    correct_times = trials["time"].where(is_correct)
    log_times = np.log(correct_times.where(correct_times > 0))
    person_means = log_times.groupby(trials["observer"], dropna=False).transform("mean")
    adjusted = log_times - person_means + log_times.mean()
    summary = is_correct.groupby(trials["display"]).agg(trial_count="size", accuracy="mean")
    summary["rt"] = np.exp(adjusted.groupby(trials["display"]).mean())
    return summary, correct_times.dropna()


def summarize_images(displays: pd.DataFrame) -> pd.DataFrame:
    """Average `ObserverFit.displays` over each image file's viewing conditions, by trial count."""
    images = displays["stimulus_file"]
    columns = {}
    for name in ("accuracy", "rt"):
        weights = displays["trial_count"].where(displays[name].notna())
        for column in (name, f"predicted_{name}"):
            totals = (displays[column] * weights).groupby(images).sum(min_count=1)
            columns[column] = totals / weights.groupby(images).sum(min_count=1)
    return pd.DataFrame(columns)


def _correlate(pairs: pd.DataFrame) -> float:
    pairs = pairs.dropna()
    if len(pairs) < _MIN_CORRELATED_COUNT or (pairs.std() < 1e-12).any():
        return np.nan
    return float(pairs.corr().iloc[0, 1])


def _compute_scores(
    trials: pd.DataFrame, displays: pd.DataFrame, deciles: pd.DataFrame
) -> dict[str, float]:
    images = summarize_images(displays)
    weights = displays["trial_count"]
    responses = make_responses(trials)
    kappa = compute_mean_kappa(
        displays["predicted_accuracy"].to_numpy()[responses.displays],
        responses.choices == displays["truth_index"].to_numpy()[responses.displays],
        responses.observers,
    )
    return {
        "log_likelihood": float(trials["log_likelihood"].mean()),
        "choice_log_likelihood": float(trials["choice_log_likelihood"].mean()),
        "accuracy": float(np.average(displays["accuracy"], weights=weights)),
        "predicted_accuracy": float(np.average(displays["predicted_accuracy"], weights=weights)),
        "error_consistency": kappa,
        "image_accuracy_correlation": _correlate(images[["accuracy", "predicted_accuracy"]]),
        "rt_correlation": _correlate(np.log(images[["rt", "predicted_rt"]])),
        "max_decile_error_ms": 1000 * (deciles["predicted"] - deciles["observed"]).abs().max(),
    }


def _tabulate_parameters(estimate: Estimate) -> pd.DataFrame:
    rows = {
        name: (value, *estimate.intervals.get(name, (np.nan, np.nan)), estimate.fixed.get(name))
        for name, value in estimate.dynamics
    }
    columns = ["estimate", "lower", "upper", "fixed"]
    return pd.DataFrame.from_dict(rows, "index", columns=columns).rename_axis("parameter")


def _describe_lapses(trials: pd.DataFrame) -> list[str]:
    if trials["time"].isna().all():
        return ["The trials have no response times, so the fit uses their choices alone."]
    lapse_count = int((trials["lapse_probability"] > 0.5).sum())
    if not lapse_count:
        return []
    return [
        f"{format_count(lapse_count, 'trial')} of {len(trials):,}, such as anticipations and "
        "outliers, are best explained as lapses. They are part of the fit."
    ]


def fit_displays(
    group: ObserverGroup,
    data: TableDisplays,
    overrides: Mapping[str, object] | None = None,
    *,
    tunes_consistency: bool = False,
) -> ObserverFit:
    """Fit `group.observer` to all trials of `data`, and once more without each fold of images.

    Parameters
    ----------
    group : ObserverGroup
        Its parameters remain where the trials do not identify them.
    data : TableDisplays
    overrides : mapping of str to float, optional
        Parameters to hold at these values.
    tunes_consistency : bool
        Whether `tune_consistency` follows each maximum-likelihood fit.

    Returns
    -------
    ObserverFit
    """
    responses = make_responses(data.trials)
    folds = data.table["fold"].to_numpy()
    if len(np.unique(folds)) < 2:
        raise GlancelabError("The trials show one photograph, and cross-validation needs two.")

    def estimate_rows(rows: np.ndarray) -> Estimate:
        training_responses = responses.select_rows(rows)
        estimate = estimate_dynamics(
            data.displays,
            training_responses,
            group.observer.dynamics,
            overrides=overrides,
            display_groups=data.table["image_group"].to_numpy(),
        )
        if not tunes_consistency:
            return estimate
        truths = data.table["truth_index"].to_numpy()
        return tune_consistency(
            estimate, data.displays, truths, training_responses, overrides or ()
        )

    estimate = estimate_rows(np.arange(len(responses)))
    trial_scores = np.empty((len(responses), 3))
    predicted = np.empty((len(folds), 2))
    modal_choices = np.empty(len(folds), int)
    simulated_times = []
    for number, fold in enumerate(np.unique(folds), 1):
        log_status(f"Fitting without fold {number}")
        is_test = folds[responses.displays] == fold
        fold_estimate = estimate_rows(~is_test)
        test_responses = responses.select_rows(is_test)
        trial_scores[is_test] = _score_trials(fold_estimate, data.displays, test_responses)
        rows = np.flatnonzero(folds == fold)
        predictions = predict_responses(fold_estimate.dynamics, data.displays.select_rows(rows))
        truth_indices = data.table["truth_index"].to_numpy()[rows]
        predicted[rows, 0] = predictions.probabilities[np.arange(len(rows)), truth_indices]
        predicted[rows, 1] = predictions.times
        modal_choices[rows] = predictions.probabilities.argmax(axis=1)
        rng = make_rng(group.seed, "deciles", number)
        simulated_times.append(
            _simulate_correct_times(fold_estimate.dynamics, data, test_responses.displays, rng)
        )

    names = ("log_likelihood", "choice_log_likelihood", "lapse_probability")
    trials = data.trials.assign(**dict(zip(names, trial_scores.T, strict=True)))
    people, correct_times = _summarize_people(data)
    displays = data.table.join(people).assign(
        predicted_accuracy=predicted[:, 0],
        predicted_rt=predicted[:, 1],
        predicted_response=list(map(getitem, data.table["options"], modal_choices, strict=True)),
    )
    deciles = pd.DataFrame({"observed": [], "predicted": []})
    if len(correct_times):
        predicted_deciles = pd.Series(np.concatenate(simulated_times)).quantile(_DECILES)
        deciles = pd.DataFrame(
            {"observed": correct_times.quantile(_DECILES), "predicted": predicted_deciles}
        )
    observer = replace(
        group.observer, dynamics=estimate.dynamics, readouts=data.readouts, is_fitted=True
    )
    return ObserverFit(
        observer,
        _tabulate_parameters(estimate),
        _compute_scores(trials, displays, deciles),
        trials.drop(columns=["choice", "time"]),
        displays,
        deciles,
        (*data.notes, *_describe_lapses(trials)),
    )
