"""Recompute the figures of docs/dynamic-observers.md.

    python -m benchmarks.dynamic_figures [animals degradations masking consistency coverage]

The first run passes 1,556 images through a network at three resolutions; later runs use the cache.
"""

import sys

import numpy as np
import pandas as pd

from benchmarks.harness import DATA_DIRECTORY
from glancelab.benchmark.datasets.registry import load_data_set
from glancelab.compute.memo import memoization_scope
from glancelab.compute.seeds import make_rng
from glancelab.data.image_records import open_images
from glancelab.evaluation.splits import assign_folds
from glancelab.models.registry import make_model
from glancelab.observers.cross_fitted import FOLD_COUNT
from glancelab.observers.dynamic.condition_means import ConditionMeans, predict_left_out_conditions
from glancelab.observers.dynamic.consistency_tuning import compute_mean_kappa
from glancelab.observers.dynamic.cross_validation import fit_displays, make_responses
from glancelab.observers.dynamic.displays import Stage, Viewing, make_displays
from glancelab.observers.dynamic.estimation import estimate_dynamics
from glancelab.observers.dynamic.parameters import WEIGHT_NAMES, Dynamics, load_shipped_dynamics
from glancelab.observers.dynamic.process import (
    predict_responses,
    sample_effects,
    simulate_responses,
)
from glancelab.observers.dynamic.staged_model import Examples, StagedModel
from scripts.fit_dynamics import (
    NETWORKS,
    fit_masking,
    load_displays,
    read_masking_means,
)

PEOPLE_DIRECTORY = DATA_DIRECTORY / "people"
# An assumption. The fitted gain and persistence absorb another value.
DEGRADATIONS_DURATION_MS = 50
# These differ from the starting values, which are the centre of the prior.
GENERATING_DYNAMICS = Dynamics(
    gain=3.0,
    bound=0.45,
    precision=1.2,
    non_decision_ms=320,
    non_decision_sd_ms=40,
    lapse=0.04,
    lapse_time_ms=950,
    coarse_weight=0.6,
    medium_weight=1.5,
    integration_ms=70,
    persistence_ms=35,
    gain_spread=0.25,
    bound_spread=0.15,
    non_decision_spread=0.12,
)


def report_animals():
    fit = fit_displays(*load_displays("animals", PEOPLE_DIRECTORY))
    print(pd.Series(fit.scores).round(3).to_string())


def report_degradations():
    data = load_data_set("degradations", PEOPLE_DIRECTORY)
    stimuli = data.stimuli
    images = open_images(stimuli["image"].tolist())
    labels = stimuli["truth"].to_numpy(str)
    photographs = pd.factorize(stimuli["source_image"])[0]
    folds = assign_folds(labels, photographs, FOLD_COUNT, make_rng(0, "folds"))
    model = StagedModel(make_model(NETWORKS["animals"]))
    task = model.compute_task_evidence(Examples(images, labels, folds, images))
    viewings = [Viewing(DEGRADATIONS_DURATION_MS, gap) for gap in (0, np.inf) for _ in images]
    condition_count = len(data.conditions)
    conditions = data.conditions.index.get_indexer(stimuli["condition"])
    accuracies, errors = (
        data.conditions[[f"masked_{name}", f"unmasked_{name}"]].to_numpy().T.ravel()
        for name in ("accuracy", "accuracy_sem")
    )
    means = ConditionMeans(
        make_displays(task.source.stages, np.concatenate([task.evidence] * 2), viewings),
        truth_indices=np.tile(np.searchsorted(task.source.classes, labels), 2),
        conditions=np.concatenate([conditions, conditions + condition_count]),
        accuracies=accuracies,
        trial_counts=accuracies * (1 - accuracies) / errors**2,
    )
    shipped = load_shipped_dynamics()
    names = ("gain", "lapse", "persistence_ms", *WEIGHT_NAMES)
    groups = np.tile(np.arange(condition_count), 2)
    for label, predicted in {
        "each condition left out": predict_left_out_conditions(means, shipped, names, groups),
        "shipped parameters": means.predict_accuracies(shipped),
    }.items():
        print(f"r, {label}: {np.corrcoef(predicted, accuracies)[0, 1]:.3f}")


def report_masking():
    means = read_masking_means(PEOPLE_DIRECTORY)
    errors = means.predict_accuracies(fit_masking(PEOPLE_DIRECTORY)) - means.accuracies
    print(f"RMS error with 4 free parameters: {np.sqrt(np.mean(errors**2)):.4f}")


def compute_table_kappa(table, correct_probabilities):
    """Return κ with each person, averaged. For probabilities, it is that of sampled responses."""
    responses = make_responses(table.trials)
    probabilities = np.asarray(correct_probabilities, float)[responses.displays]
    is_correct = table.trials["correct"].to_numpy(bool)
    return compute_mean_kappa(probabilities, is_correct, responses.observers)


def compute_consistency_scores(name):
    """Return each kind of observer's mean κ with the people of the data set `name`."""
    group, table = load_displays(name, PEOPLE_DIRECTORY)
    _, zero_shot_table = load_displays(name, PEOPLE_DIRECTORY, settings={"readouts": False})
    truth_indices = table.table["truth_index"].to_numpy()
    kappas = {}
    # The fine stages are the static network: its own head, and the readout of its middle blocks.
    stages = table.displays.stages
    head_scores = table.displays.evidence[:, stages.index(Stage())]
    readout_scores = table.displays.evidence[:, stages.index(Stage(is_middle_layer=True))]
    for label, scores in {
        "static, zero-shot": head_scores,
        "static, cross-fitted readout": readout_scores,
        "static, head and readout": head_scores + readout_scores,
    }.items():
        kappas[label] = compute_table_kappa(table, scores.argmax(axis=1) == truth_indices)
    for label, data in {"shipped, zero-shot": zero_shot_table, "shipped": table}.items():
        probabilities = predict_responses(load_shipped_dynamics(), data.displays).probabilities
        accuracies = probabilities[np.arange(len(probabilities)), truth_indices]
        kappas[f"{label}, sampled"] = compute_table_kappa(data, accuracies)
    for objective in ("likelihood", "consistency"):
        fit = fit_displays(group, table, tunes_consistency=objective == "consistency")
        kappas[f"fitted for {objective}, sampled"] = fit.scores["error_consistency"]
        is_correct = fit.displays["predicted_response"] == fit.displays["truth"]
        kappas[f"fitted for {objective}, most probable"] = compute_table_kappa(table, is_correct)
        scores = pd.Series(fit.scores)[["accuracy", "predicted_accuracy", "choice_log_likelihood"]]
        print(name, objective, scores.round(3).to_dict(), flush=True)
    return kappas


def report_consistency():
    names = ("edges", "silhouettes", "cue-conflict")
    kappas = {name: compute_consistency_scores(name) for name in names}
    summary = pd.DataFrame(kappas)
    summary["mean"] = summary.mean(axis=1)
    summary["ratio"] = summary["mean"] / summary["mean"].iloc[0]
    print(summary.round(3).to_string())


def simulate_design(rng, image_count=80, observer_count=12):
    """Simulate two-choice trials: every observer sees every image at three exposures."""
    margins = rng.normal(0.8, 0.6, (image_count, 3))
    evidence = np.tile(np.stack([margins, -margins], axis=2), (3, 1, 1))
    exposures = [Viewing(33, 0), Viewing(33, np.inf), Viewing(200, 0)]
    viewings = [viewing for viewing in exposures for _ in range(image_count)]
    displays = make_displays([Stage(resolution) for resolution in range(3)], evidence, viewings)
    observers, indices = np.divmod(np.arange(observer_count * len(displays)), len(displays))
    effects = sample_effects(GENERATING_DYNAMICS, observer_count, rng)
    responses, _ = simulate_responses(
        GENERATING_DYNAMICS, displays, effects, indices, observers, rng
    )
    return displays, responses, np.tile(np.arange(image_count), 3)


def report_coverage(data_set_count=100):
    rows = []
    for seed in range(data_set_count):
        displays, responses, images = simulate_design(np.random.default_rng(seed))
        estimate = estimate_dynamics(displays, responses, Dynamics(), display_groups=images)
        rows.append(
            {
                name: lower <= getattr(GENERATING_DYNAMICS, name) <= upper
                for name, (lower, upper) in estimate.intervals.items()
            }
        )
    coverage = pd.DataFrame(rows).mean()
    print(coverage.to_string(), f"All parameters: {coverage.mean():.3f}", sep="\n")


REPORTS = {
    "animals": report_animals,
    "degradations": report_degradations,
    "masking": report_masking,
    "consistency": report_consistency,
    "coverage": report_coverage,
}

if __name__ == "__main__":
    for report_name in sys.argv[1:] or REPORTS:
        print(f"\n## {report_name}", flush=True)
        with memoization_scope():
            REPORTS[report_name]()
