"""Selecting the scores of a benchmark, for its tables and its plots."""

from typing import Protocol

import pandas as pd

METRIC_LABELS = {
    "accuracy": "Accuracy",
    "error_consistency": "Error consistency (κ)",
    "shape_bias": "Shape bias",
    "image_accuracy_correlation": "Image accuracy (r)",
    "rt_correlation": "Response time (r)",
    "condition_correlation": "Condition accuracy (r)",
    "rsa": "Similarity (ρ)",
    "per_condition_error_consistency": "Mean κ of conditions",
    "ood_accuracy": "Out-of-distribution accuracy",
}


class BenchmarkTables(Protocol):
    """The tables of `benchmark.results.BenchmarkResult`, which a report displays."""

    @property
    def table(self) -> pd.DataFrame:
        """The scores."""

    @property
    def differences(self) -> pd.DataFrame:
        """The paired differences."""

    @property
    def data_sets(self) -> pd.DataFrame:
        """The description of each data set."""

    @property
    def conditions(self) -> pd.DataFrame:
        """The accuracies by condition."""

    @property
    def disagreements(self) -> pd.DataFrame:
        """The stimuli on which models and people differ most."""

    @property
    def notes(self) -> tuple[str, ...]:
        """The notes on the whole run."""


def select_ranked(result: BenchmarkTables, data_set: str, metric: str) -> pd.DataFrame:
    """Return the ranked rows of one metric, from the highest score down, indexed by rank."""
    table = result.table
    rows = table[table["ranked"] & (table["dataset"] == data_set) & (table["metric"] == metric)]
    rows = rows.sort_values("score", ascending=False, kind="stable")
    return rows.set_axis(range(1, len(rows) + 1))


def list_metrics(result: BenchmarkTables, data_set: str) -> list[str]:
    """Return the metrics of `data_set`; the first ranks its models."""
    return result.table.loc[result.table["dataset"] == data_set, "metric"].unique().tolist()
