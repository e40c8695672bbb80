"""Marking each model in a comparison with its training regime."""

from collections.abc import Mapping
from dataclasses import replace

import pandas as pd

from glancelab.analysis.caveats import Caveat
from glancelab.analysis.entry import AnalysisEntry
from glancelab.analysis.selection import get_column
from glancelab.errors import format_list

UNSTATED_REGIME = "not stated"
# The columns in which a table may name a model.
_NAME_COLUMNS = ("model", "group", "observer")


def find_regimes(trials: pd.DataFrame) -> dict[str, str]:
    """Return each model's value of the column `regime`, by name."""
    model_trials = trials[trials["observer_kind"] == "model"]
    regimes = get_column(model_trials, "regime").astype(object).fillna(UNSTATED_REGIME)
    groups = regimes.groupby(model_trials["observer"].astype(str))
    return {str(name): " and ".join(sorted(set(values))) for name, values in groups}


def separate_regimes(trials: pd.DataFrame) -> pd.DataFrame:
    """Append the regime to the name of a model that has several, so that they are not pooled."""
    regimes = get_column(trials, "regime").where(trials["observer_kind"] == "model")
    if regimes.nunique() < 2:
        return trials
    regime_counts = regimes.groupby(trials["observer"]).transform("nunique")
    labels = regimes.astype(object).fillna(UNSTATED_REGIME)
    names = trials["observer"].astype(str) + " (" + labels + ")"
    return trials.assign(observer=trials["observer"].mask(regime_counts > 1, names))


def add_regime_column(table: pd.DataFrame, regimes: Mapping[str, str]) -> pd.DataFrame:
    """Return `table` with `regime` after the column that names models, if it has one."""
    name_column = next((name for name in _NAME_COLUMNS if name in table), None)
    if name_column is None or not regimes or "regime" in table:
        return table
    table = table.copy(deep=False)
    names = table[name_column].astype(str)
    # A feature file records no regime.
    values = names.map(regimes).mask(names.str.endswith(" (features)"), UNSTATED_REGIME)
    table.insert(list(table).index(name_column) + 1, "regime", values.fillna(""))
    return table


def mark_regimes[Context](
    entry: AnalysisEntry[Context], regimes: Mapping[str, str]
) -> AnalysisEntry[Context]:
    """Return `entry` with the column `regime` in its table, so that no entry can omit it."""

    def compute(context: Context) -> pd.DataFrame | Mapping[str, pd.DataFrame]:
        result = entry.compute(context)
        return add_regime_column(result, regimes) if isinstance(result, pd.DataFrame) else result

    return replace(entry, compute=compute)


def describe_mixed_regimes(regimes: Mapping[str, str]) -> list[str]:
    """Return a note that names the models of each regime, if there are several regimes."""
    distinct_regimes = sorted(set(regimes.values()))
    if len(distinct_regimes) < 2:
        return []
    clauses = [
        f"{regime}: {format_list([name for name in regimes if regimes[name] == regime], 6)}"
        for regime in distinct_regimes
    ]
    return [
        Caveat(
            f"The models' training regimes differ ({'; '.join(clauses)}). A difference between two "
            "regimes may come from the training images rather than from the models."
        )
    ]
