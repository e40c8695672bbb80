"""A benchmark's tables and sentences, for pages and terminals."""

import numpy as np
import pandas as pd

from glancelab.analysis.benchmark_scores import (
    METRIC_LABELS,
    BenchmarkTables,
    list_metrics,
    select_ranked,
)
from glancelab.errors import format_count
from glancelab.report.display_names import lowercase_first
from glancelab.report.number_text import (
    NumberFormat,
    describe_estimate,
    format_coefficient,
    format_estimate,
    format_percent,
    label_estimate,
)
from glancelab.report.page import Table

_PERCENT_METRICS = ("accuracy", "shape_bias", "ood_accuracy")
REGIME_NOTE = (
    "A zero-shot model has learned nothing from the stimuli. A cross-fitted one has learned the "
    "classes from other stimuli of the same data set, which people had not, so compare models "
    "within one regime."
)
RESOLUTION_NOTE = (
    "Two scores are unresolved if the 95% interval of their paired difference contains zero. The "
    "intervals are not corrected for the number of comparisons."
)
_BEST_LAYER_NOTE = (
    'The layer "best: L" answers each fold with the layer that scores highest on the other folds. '
    'L was selected most often, and "+1" counts the other layers that were selected.'
)


def list_table_notes(result: BenchmarkTables) -> list[str]:
    """Return the sentences that explain the columns of the rankings."""
    has_best_layer = result.table["selected_layers"].notna().any()
    return [RESOLUTION_NOTE, _BEST_LAYER_NOTE] if has_best_layer else [RESOLUTION_NOTE]


def _get_metric_format(metric: str) -> NumberFormat:
    return format_percent if metric in _PERCENT_METRICS else format_coefficient


def format_score(value: float, metric: str, interval: tuple[float, float] | None = None) -> str:
    """Return a `value` of `metric` with its `interval`, or an empty string for NaN."""
    return "" if pd.isna(value) else format_estimate(value, interval, _get_metric_format(metric))


def _list_unresolved(result: BenchmarkTables, rows: pd.DataFrame) -> dict[int, list[int]]:
    """Return, by rank, the ranks of `rows` from which the data cannot tell it apart."""
    ranks = dict(zip(zip(rows["model"], rows["regime"], strict=True), rows.index, strict=True))
    pairs = result.differences.merge(rows[["dataset", "metric"]].head(1))
    unresolved: dict[int, list[int]] = {rank: [] for rank in rows.index}
    for pair in pairs.to_dict("records"):
        if not pair["resolved"]:
            first = ranks[pair["first"], pair["first_regime"]]
            second = ranks[pair["second"], pair["second_regime"]]
            unresolved[first].append(second)
            unresolved[second].append(first)
    return {rank: sorted(others) for rank, others in unresolved.items()}


def _format_layer(layer: object, selected_layers: object) -> str:
    if not isinstance(selected_layers, list):
        return layer if isinstance(layer, str) else ""
    remainder = f" +{len(selected_layers) - 1}" if len(selected_layers) > 1 else ""
    return f"best: {selected_layers[0]}{remainder}"


def tabulate_metric(
    result: BenchmarkTables, data_set: str, metric: str, score_label: str = "Score"
) -> Table:
    """Return the ranking of one metric, with each regime and the unresolved differences."""
    rows = select_ranked(result, data_set, metric)
    unresolved = _list_unresolved(result, rows)
    cells = []
    for rank, row in enumerate(rows.to_dict("records"), 1):
        has_score = not pd.isna(row["score"])
        cells.append(
            [
                str(rank) if has_score else "",
                row["model"],
                row["regime"] if isinstance(row["regime"], str) else "",
                _format_layer(row["layer"], row["selected_layers"]),
                format_score(row["score"], metric, (row["low"], row["high"])),
                format_score(row["ceiling"], metric),
                ", ".join(map(str, unresolved[rank]))
                if has_score
                else f"No score. {row['reason']}",
            ]
        )
    header = ["Rank", "Model", "Regime", "Layer", label_estimate(score_label), "Ceiling"]
    return Table([*header, "Unresolved from rank"], cells, key_count=3)


def _concatenate_tables(key_name: str, tables: dict[str, Table]) -> Table:
    """Join tables that share a header, with each one's key in a new first column."""
    first_table = next(iter(tables.values()))
    rows = [[key, *row] for key, table in tables.items() for row in table.rows]
    return Table([key_name, *first_table.header], rows, first_table.key_count + 1)


def tabulate_data_set(result: BenchmarkTables, data_set: str) -> Table:
    """Return the rankings of all metrics of `data_set` in one table."""
    metrics = list_metrics(result, data_set)
    tables = {
        METRIC_LABELS[metric]: tabulate_metric(result, data_set, metric) for metric in metrics
    }
    return _concatenate_tables("Metric", tables)


def tabulate_scores(result: BenchmarkTables) -> Table:
    """Return the rankings of all data sets in one table."""
    tables = {name: tabulate_data_set(result, name) for name in result.data_sets["dataset"]}
    return _concatenate_tables("Data set", tables)


def tabulate_leaderboard(result: BenchmarkTables) -> Table:
    """Return each data set's first metric, with one row per regime and model."""
    first_rows = result.table[result.table["ranked"]].merge(result.data_sets[["dataset", "metric"]])
    data_sets = result.data_sets["dataset"].tolist()
    metrics = result.data_sets["metric"].tolist()
    ceilings = first_rows.groupby("dataset")["ceiling"].first().reindex(data_sets)
    rows = [["People (ceiling)", "", *map(format_score, ceilings, metrics, strict=True)]]
    for regime, regime_rows in first_rows.dropna(subset="score").groupby("regime", sort=False):
        scores = regime_rows.pivot(index="model", columns="dataset", values="score")
        order = np.argsort(-scores.rank(pct=True).mean(axis=1).to_numpy(), kind="stable")
        texts = {
            (row["model"], row["dataset"]): format_score(
                row["score"], row["metric"], (row["low"], row["high"])
            )
            for row in regime_rows.to_dict("records")
        }
        for model in scores.index[order]:
            cells = [texts.get((model, name), "") for name in data_sets]
            rows.append([str(model), str(regime), *cells])
    unscored_rows = first_rows[first_rows["score"].isna()]
    for model, names in unscored_rows.groupby("model", sort=False)["dataset"]:
        cells = ["no score" if name in names.to_numpy() else "" for name in data_sets]
        rows.append([str(model), "", *cells])
    labels = [
        label_estimate(f"{name}: {lowercase_first(METRIC_LABELS[metric])}")
        for name, metric in zip(data_sets, metrics, strict=True)
    ]
    return Table(["Model", "Regime", *labels], rows, key_count=2)


def describe_leader(result: BenchmarkTables, data_set: str) -> str:
    """Return a sentence on the highest score in the first metric of `data_set`."""
    metric = list_metrics(result, data_set)[0]
    rows = select_ranked(result, data_set, metric).dropna(subset="score")
    if rows.empty:
        return f"No model has a score on {data_set}."
    leader = rows.iloc[0]
    ceiling = format_score(leader["ceiling"], metric) or "undefined"
    interval = (leader["low"], leader["high"])
    score = describe_estimate(leader["score"], interval, _get_metric_format(metric))
    sentence = (
        f"On {data_set}, {leader['model']} ({leader['regime']}) scores "
        f"{'highest: ' if len(rows) > 1 else ''}{score} in "
        f"{lowercase_first(METRIC_LABELS[metric])}, where people's ceiling is {ceiling}."
    )
    if others := _list_unresolved(result, rows)[1]:
        count = format_count(len(others), "lower score")
        sentence += f" The data cannot tell it apart from {count}."
    return sentence


def describe_counts(result: BenchmarkTables, data_set: str) -> str:
    """Return a sentence on the stimuli and trials that were used, missing and dropped."""
    row = result.data_sets.set_index("dataset").to_dict("index")[data_set]
    text = f"{data_set}: {format_count(row['stimuli'], 'stimulus')}"
    if row["missing_stimuli"]:
        text += f" ({row['missing_stimuli']:,} more are missing)"
    if not pd.isna(row["trials"]):
        text += f", {format_count(row['trials'], 'trial')}"
    if not pd.isna(row["people"]):
        text += f", {format_count(row['people'], 'observer')}"
    dropped = ", ".join(f"{count:,} ({reason})" for reason, count in row["dropped_rows"].items())
    return f"{text}. Dropped rows: {dropped}." if dropped else f"{text}."


def summarize_benchmark(result: BenchmarkTables) -> str:
    """Return a sentence on the size of the benchmark, and on how near the models come to people."""
    models = format_count(result.table["model"].nunique(), "model")
    data_sets = format_count(len(result.data_sets), "data set")
    summary = f"The benchmark compares {models} with people on {data_sets}."
    rows = result.table[result.table["ranked"]].merge(result.data_sets[["dataset", "metric"]])
    rows = rows[rows["score"].notna() & (rows["ceiling"] > 0)]
    fractions = (rows["score"] / rows["ceiling"]).groupby(rows["dataset"]).max().sort_values()
    if fractions.empty:
        return summary
    summary += " The highest score in any regime"
    if len(fractions) == 1:
        return f"{summary} is {fractions.iloc[0]:.0%} of people's ceiling."
    return (
        f"{summary} ranges from {fractions.iloc[0]:.0%} of people's ceiling on "
        f"{fractions.index[0]} to {fractions.iloc[-1]:.0%} on {fractions.index[-1]}."
    )
