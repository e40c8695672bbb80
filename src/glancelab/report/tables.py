"""Evaluation results as text, for pages and terminals."""

from collections import Counter
from collections.abc import Mapping

from glancelab.errors import format_count
from glancelab.evaluation.detection_results import DetectionResult
from glancelab.evaluation.results import Evaluation
from glancelab.evaluation.sweeps import Sweep
from glancelab.report.number_text import (
    describe_estimate,
    format_coefficient,
    format_estimate,
    format_percent,
    label_estimate,
)
from glancelab.report.page import Table


def tabulate_results(evaluation: Evaluation) -> Table:
    """Return one row per model, training size and test set."""
    rows = []
    for result in evaluation.results:
        row = {
            "Model": result.model,
            "Training images per class": str(result.train),
            "Tested on": result.test_on or "held-out images",
            label_estimate("Accuracy"): format_estimate(result.accuracy, result.interval),
        }
        if isinstance(result, DetectionResult):
            row["ROC area"] = format_coefficient(result.area)
        row["Time per split (s)"] = f"{result.seconds:.1f}"
        rows.append(row)
    return Table(list(rows[0]), [list(row.values()) for row in rows], key_count=3)


def summarize_accuracies(evaluation: Evaluation, chance: float) -> str:
    """Return sentences on the best model at the largest training size, and on the runner-up."""
    max_size = max(result.train for result in evaluation.results)
    results = [result for result in evaluation.results if result.train == max_size]
    held_out_results = [result for result in results if result.test_on is None]
    best, *others = sorted(held_out_results, key=lambda result: -result.accuracy)
    sentences = [
        f"With {format_count(max_size, 'training image')} per class, {best.model} has "
        f"{'the highest accuracy,' if others else 'an accuracy of'} "
        f"{describe_estimate(best.accuracy, best.interval)}; chance is {format_percent(chance)}."
    ]
    if others:
        accuracy = describe_estimate(others[0].accuracy, others[0].interval)
        sentences.append(f"The next is {others[0].model}, with {accuracy}.")
    sentences += [
        f"Tested on {result.test_on}, {best.model} has "
        f"{describe_estimate(result.accuracy, result.interval)}."
        for result in results
        if result.test_on and result.model == best.model
    ]
    return " ".join(sentences)


def format_parameters(parameters: Mapping[str, object]) -> str:
    """Return `parameters` as "key=value, key=value"."""
    return ", ".join(f"{key}={value}" for key, value in parameters.items())


def describe_sweep(sweep: Sweep) -> str:
    """Return a sentence that lists the selected grid points, the most frequent first."""
    split_counts = Counter(map(format_parameters, sweep.selected_points))
    selections = "; ".join(
        f"{point} in {format_count(count, 'split')}" for point, count in split_counts.most_common()
    )
    return f"{sweep.model}, {sweep.train} per class, chose {selections}."
