"""The planned contrasts, and which parts of an analysis were stated before data collection."""

from collections.abc import Iterator, Mapping
from itertools import chain

import numpy as np
import pandas as pd

from glancelab.analysis.caveats import Caveat
from glancelab.analysis.level_contrasts import compute_contrasts, describe_contrasts
from glancelab.analysis.plan_settings import PlannedContrast, PlanRecord, PlanVersion
from glancelab.analysis.planned_exclusions import iterate_plans
from glancelab.analysis.results import annotate_table
from glancelab.analysis.selection import Row, get_column, resolve_column_names
from glancelab.analysis.threshold_tables import FitOptions
from glancelab.errors import GlancelabError, format_count, format_list
from glancelab.stats.inference import apply_holm_correction

IN_ADVANCE = "stated in advance"
ADDED = "added later"
REMOVED = "stated in advance, removed later"
_PLAN_METHOD = (
    "The p-values of the contrasts stated in advance were corrected together by Holm's method, "
    "and those of contrasts added later as a second family."
)


def _format_value(value: object) -> str:
    if isinstance(value, list | tuple):
        return ", ".join(map(_format_value, value))
    if isinstance(value, bool | np.bool):
        return str(value).lower()
    return f"{value:.12g}" if isinstance(value, float | int | np.number) else str(value)


def _normalize_value(value: object) -> str:
    """Return a text that is equal for 67 and 67.0, and for true and a CSV file's "True"."""
    return _format_value(value).casefold()


def _describe_contrast(contrast: PlannedContrast) -> str:
    text = f"{contrast.measure} by {contrast.by}"
    if contrast.levels:
        text += f": {' minus '.join(map(_format_value, contrast.levels))}"
    if contrast.where:
        filters = (f"{name} = {_format_value(value)}" for name, value in contrast.where.items())
        text += f", where {' and '.join(filters)}"
    return text


def _classify_contrasts(record: PlanRecord) -> Iterator[tuple[PlannedContrast, str]]:
    """Yield each contrast of either version with its status. A removed one is still reported."""
    initial = record.initial.analysis.contrasts
    latest = record.latest.analysis.contrasts
    yield from ((contrast, IN_ADVANCE if contrast in latest else REMOVED) for contrast in initial)
    yield from ((contrast, ADDED) for contrast in latest if contrast not in initial)


def _list_rules(version: PlanVersion) -> dict[str, str]:
    sections = {
        "analysis": version.analysis.model_dump(exclude={"contrasts"}),
        "exclusion": version.exclusion,
    }
    return {
        f"{section}.{key}": _format_value(value)
        for section, values in sections.items()
        for key, value in values.items()
        if value not in (None, ())
    }


def _list_plan_items(record: PlanRecord) -> Iterator[Row]:
    for contrast, status in _classify_contrasts(record):
        yield {"item": "contrast", "value": _describe_contrast(contrast), "status": status}
    initial = _list_rules(record.initial)
    latest = _list_rules(record.latest)
    for key, value in (initial | latest).items():
        if key not in initial:
            status = ADDED
        elif key not in latest:
            status = REMOVED
        else:
            status = IN_ADVANCE if initial[key] == value else f"changed later from {initial[key]}"
        yield {"item": key, "value": value, "status": status}


def tabulate_plan(trials: pd.DataFrame, options: Mapping[str, object]) -> pd.DataFrame:
    """Return the `item`, `value` and `status` of each part of the plan; empty without a plan.

    `options` are the arguments of this analysis that differ from their defaults.
    """
    plans = list(iterate_plans(trials))
    if not plans:
        return pd.DataFrame()
    rows = []
    for record, is_covered in plans:
        key = {}
        if len(plans) > 1:
            first_row = trials[is_covered].iloc[0]
            key = {"experiment": first_row["experiment"], "group": first_row["group"]}
        rows += [key | item for item in _list_plan_items(record)]
    for name, value in options.items():
        rows.append({"item": f"option {name}", "value": _format_value(value), "status": ADDED})
    notes = []
    if changed := [str(row["item"]) for row in rows if row["status"] != IN_ADVANCE]:
        notes.append(
            Caveat(
                f"The analysis has {format_count(len(changed), 'difference')} from the plan stated "
                f"in advance ({format_list(list(dict.fromkeys(changed)), 5)}); see the table "
                '"analysis plan".'
            )
        )
    return annotate_table(pd.DataFrame(rows), notes=notes)


def _select_values(trials: pd.DataFrame, column: str, values: tuple[object, ...]) -> pd.DataFrame:
    """Return the rows with any of `values`. Raise `GlancelabError` if one has no rows."""
    [name] = resolve_column_names(trials, [column])
    present = {_normalize_value(value): value for value in trials[name].dropna().unique()}
    for value in values:
        if _normalize_value(value) not in present:
            texts = [repr(_format_value(other)) for other in present.values()]
            raise GlancelabError(
                f"no trial has {name} {_format_value(value)!r}; the values are "
                f"{format_list(texts, 8)}"
            )
    return trials[trials[name].isin([present[_normalize_value(value)] for value in values])]


def _reverse_pairs(table: pd.DataFrame) -> pd.DataFrame:
    sources = {"difference": "difference", "t": "t", "low": "high", "high": "low"}
    negated = {name: -table[source] for name, source in sources.items() if source in table}
    return table.assign(first=table["second"], second=table["first"], **negated)


def _compute_contrast(
    trials: pd.DataFrame, contrast: PlannedContrast, fit_options: FitOptions
) -> pd.DataFrame:
    for column, value in contrast.where.items():
        trials = _select_values(trials, column, (value,))
    if contrast.levels:
        trials = _select_values(trials, contrast.by, contrast.levels)
    table = compute_contrasts(trials, [contrast.by], fit_options, [contrast.measure])
    if table.empty:
        raise GlancelabError(f"no two values of {contrast.by} have a comparable {contrast.measure}")
    first = _normalize_value(table["first"].iloc[0])
    if contrast.levels and first != _normalize_value(contrast.levels[0]):
        return _reverse_pairs(table)
    return table


def tabulate_planned_contrasts(trials: pd.DataFrame, fit_options: FitOptions) -> pd.DataFrame:
    """Return the columns of `contrasts` for each planned one, after its `contrast` and `status`.

    A contrast that the trials do not allow has a row with the reason in `undefined`.
    """
    tables = []
    notes = []
    for record, is_covered in iterate_plans(trials):
        for contrast, status in _classify_contrasts(record):
            try:
                table = _compute_contrast(trials[is_covered], contrast, fit_options)
            except GlancelabError as error:
                table = pd.DataFrame({"undefined": [str(error).removesuffix(".")]})
            notes += table.attrs.get("notes", ())
            key = {"contrast": _describe_contrast(contrast), "status": status}
            tables.append(pd.concat([pd.DataFrame(key, table.index), table], axis=1))
    if not tables:
        return pd.DataFrame()
    result = pd.concat(tables, ignore_index=True).drop(columns="p_holm", errors="ignore")
    methods = describe_contrasts(result)
    if "p" in result:
        keys = [get_column(result, name) for name in ("group", "experiment")]
        families = result["p"].groupby([*keys, result["status"] == ADDED], dropna=False)
        result["p_holm"] = families.transform(apply_holm_correction)
        methods.append(_PLAN_METHOD)
    result = result.drop(columns=["column", "measure"], errors="ignore")
    return annotate_table(result, methods=methods, notes=notes)


def mark_unplanned_contrasts(table: pd.DataFrame, trials: pd.DataFrame) -> pd.DataFrame:
    """Add `status` to a table from `contrasts`, if `trials` have a plan."""
    plans = [record.initial.analysis.contrasts for record, _ in iterate_plans(trials)]
    if table.empty or not plans:
        return table

    def is_planned(row: pd.Series, contrast: PlannedContrast) -> bool:
        pair = {_normalize_value(row["first"]), _normalize_value(row["second"])}
        return (
            (contrast.by, contrast.measure) == (row["column"], row["measure"])
            and not contrast.where
            and set(map(_normalize_value, contrast.levels)) <= pair
        )

    statuses = [
        IN_ADVANCE if any(is_planned(row, contrast) for contrast in chain(*plans)) else ADDED
        for _, row in table.iterrows()
    ]
    return table.assign(status=statuses)
