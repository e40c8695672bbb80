"""The sentences with which the report of an `Analysis` begins, computed from its tables."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from glancelab.analysis.held_out_likelihood import BASELINE
from glancelab.analysis.results import Analysis
from glancelab.analysis.selection import GROUP_NAMES, get_column
from glancelab.errors import format_count, format_list
from glancelab.report.display_names import get_column_display, spell_out_name
from glancelab.report.number_text import (
    describe_estimate,
    format_coefficient,
    format_p_value,
    format_percent,
    make_fixed_format,
)
from glancelab.report.table_text import (
    format_key,
    get_display_table,
    list_key_columns,
    list_number_formats,
)

# Takes a table and its name. Returns sentences, or "" if the table has no defined value.
type Describe = Callable[[pd.DataFrame, str], str]

# No further table is described once the summary has this many characters.
_TARGET_LENGTH = 400
# Of a longer table, only the lowest and the highest row are described.
_MAX_LISTED_ROWS = 3
_SIGNIFICANCE_LEVEL = 0.05
# The values of these columns need no label in a sentence.
_SELF_DESCRIBING_COLUMNS = ("group", "observer", "model", "measure")
# These columns follow from others, or describe the method.
_UNDESCRIBED_COLUMNS = ("regime", "rule", "signal", "scale", "estimator", "predictor", "design")


@dataclass(frozen=True)
class Summary:
    """The sentences that answer an analysis, and the tables that they describe, in that order."""

    text: str
    table_names: tuple[str, ...]


def _describe_level(name: str, value: object) -> str:
    text = format_key(name, value)
    if not text or name in _SELF_DESCRIBING_COLUMNS:
        return text
    return f"{text} ms" if name == "duration_ms" else f"{spell_out_name(name)} {text}"


def _list_varying_keys(table: pd.DataFrame, table_name: str) -> list[str]:
    return [
        name
        for name in list_key_columns(table, table_name)
        if name not in _UNDESCRIBED_COLUMNS and table[name].nunique(dropna=False) > 1
    ]


def _describe_keys(row: Mapping[Hashable, Any], key_names: list[str]) -> str:
    return ", ".join(filter(None, (_describe_level(name, row[name]) for name in key_names)))


def _describe_rows(
    table: pd.DataFrame, column: str, table_name: str, key_names: list[str], unit: str = ""
) -> list[str]:
    """Return each row's estimate with its interval, and the values of its `key_names`."""
    phrases = []
    formats = list_number_formats(table, column, table_name)
    for row, number_format in zip(table.to_dict("records"), formats, strict=True):
        interval = (row["low"], row["high"]) if "low" in row else None
        phrase = describe_estimate(row[column], interval, number_format, unit)
        keys = _describe_keys(row, key_names)
        preposition = "at" if key_names[:1] in (["duration_ms"], ["level"]) else "for"
        phrases.append(f"{phrase} {preposition} {keys}" if keys else phrase)
    return phrases


def _join_phrases(phrases: list[str]) -> str:
    *others, last = phrases
    separator = "; " if any(", " in phrase for phrase in phrases) else ", "
    return separator.join([*others, f"and {last}"]) if others else last


def _select_defined(table: pd.DataFrame, column: str) -> pd.DataFrame:
    return table[np.isfinite(table[column].astype(float))] if column in table else table[:0]


def _describe_column(
    subject: str, column: str, table: pd.DataFrame, table_name: str, unit: str = ""
) -> str:
    """Return a sentence with each row's `column`, or with its range if there are many rows."""
    key_names = _list_varying_keys(table, table_name)
    rows = _select_defined(table, column)
    if rows.empty:
        return ""
    phrases = _describe_rows(rows, column, table_name, key_names, table.attrs.get("unit", unit))
    if len(rows) <= _MAX_LISTED_ROWS:
        return f"{subject} is {_join_phrases(phrases)}."
    if column == "threshold" and get_column(rows, "varies").nunique() > 1:
        # Thresholds in different units have no range.
        return ""
    is_people = get_column(rows, "group").isin(GROUP_NAMES.values()).to_numpy()
    values = rows[column].to_numpy(float)
    clauses = []
    if is_people.sum() == 1:
        clauses.append(f"is {phrases[is_people.argmax()]}, and otherwise")
        values = np.where(is_people, np.nan, values)
    lowest = phrases[np.nanargmin(values)]
    highest = phrases[np.nanargmax(values)]
    if np.nanmin(values) == np.nanmax(values):
        clauses.append(f"is the same in every row, such as {lowest}")
    else:
        clauses.append(f"ranges from {lowest} to {highest}")
    return f"{subject} {' '.join(clauses)}."


def _describe_error_consistency(table: pd.DataFrame, table_name: str) -> str:
    people = table.iloc[0]
    sentences = []
    models = _select_defined(table[1:], "kappa")
    if len(models):
        best = models.iloc[0]
        kappa = describe_estimate(best["kappa"], (best["low"], best["high"]), format_coefficient)
        name = best["observer"]
        claim = f"The error consistency of {name} with {people['observer']} is"
        if len(models) > 1:
            claim = (
                f"Of {len(models):,} models, {name} has the highest error consistency with "
                f"{people['observer']}:"
            )
        sentences.append(f"{claim} κ = {kappa}.")
        if best["not_told_from"]:
            sentences.append(f"These data cannot distinguish it from {best['not_told_from']}.")
    if pd.notna(people["kappa"]):
        interval = (people["low"], people["high"])
        kappa = describe_estimate(people["kappa"], interval, format_coefficient)
        sentences.append(f"Among {people['observer']} themselves, κ = {kappa}.")
    return " ".join(sentences)


def _describe_likelihoods(table: pd.DataFrame, table_name: str) -> str:
    """Name the best model of response times. Without them, κ already ranks the models."""
    if table["measure"].eq("accuracy").all():
        return ""
    rows = _select_defined(table, "gain")
    best_rows = rows.sort_values("gain", ascending=False).drop_duplicates("measure")
    is_baseline = best_rows["model"] == BASELINE
    sentences = []
    if not is_baseline.all():
        model_rows = best_rows[~is_baseline]
        phrases = _describe_rows(model_rows, "gain", table_name, ["model"], "nats per trial")
        clauses = map("in {} is {}".format, model_rows["measure"], phrases, strict=True)
        sentences.append(f"The largest held-out gain {', and '.join(clauses)}.")
    if is_baseline.any():
        measures = " or ".join(best_rows["measure"][is_baseline])
        sentences.append(f"No model improves the held-out prediction of {measures}.")
    return " ".join(sentences)


def _describe_contrasts(noun: str, table: pd.DataFrame, table_name: str) -> str:
    rows = _select_defined(table, "difference")
    if rows.empty:
        return ""
    rows = rows.reindex(columns=rows.columns.union(["p_holm"], sort=False))
    rows = rows.sort_values("p_holm", kind="stable")
    row = rows.to_dict("records")[0]
    if row["measure"] == "accuracy":
        estimate = 100 * row["difference"], (100 * row["low"], 100 * row["high"])
        difference = describe_estimate(*estimate, make_fixed_format(1), "percentage points")
    else:
        difference = _describe_rows(rows, "difference", table_name, [])[0]
    first, second = (_describe_level(row["column"], row[name]) for name in ("first", "second"))
    contrast_names = ("column", "measure", "first", "second")
    key_names = [
        name for name in _list_varying_keys(rows, table_name) if name not in contrast_names
    ]
    scope = _describe_keys(row, key_names)
    sentence = (
        f"The difference in {spell_out_name(row['measure'])}, {first} minus {second}"
        f"{f' ({scope})' if scope else ''}, is {difference}"
    )
    if pd.isna(row["p_holm"]):
        return f"{sentence}."
    p_text = format_p_value(row["p_holm"])
    sentence += f", with Holm-corrected p {p_text if p_text[0] == '<' else f'= {p_text}'}."
    if len(rows) == 1:
        return sentence
    significant_count = int((rows["p_holm"] < _SIGNIFICANCE_LEVEL).sum())
    return (
        f"{sentence} That is the smallest p of {format_count(len(rows), noun)}, of which "
        f"{significant_count or 'none'} {'are' if significant_count > 1 else 'is'} significant at "
        f"{_SIGNIFICANCE_LEVEL}."
    )


def _describe_dual_task(table: pd.DataFrame, table_name: str) -> str:
    key_names = [name for name in _list_varying_keys(table, table_name) if name != "observer"]
    rows = table.dropna(subset=["single", "dual"])
    clauses = []
    for _, cell in rows.groupby(key_names or np.zeros(len(rows)), sort=False, dropna=False):
        keys = _describe_keys(cell.to_dict("records")[0], key_names)
        single, dual = (format_percent(cell[name].mean()) for name in ("single", "dual"))
        clauses.append(f"from {single} to {dual}{f' for {keys}' if keys else ''}")
    if not 0 < len(clauses) <= 2 * _MAX_LISTED_ROWS:
        return ""
    return f"Between single and dual task, mean accuracy goes {'; '.join(clauses)}."


def _describe_attributes(table: pd.DataFrame, table_name: str) -> str:
    means = table.groupby("duration_ms")["score"].mean().dropna()
    if means.empty:
        return ""
    durations = dict.fromkeys([means.index[0], means.index[-1]])
    phrases = [f"{format_coefficient(means[ms])} at {ms:g} ms" for ms in durations]
    attributes = format_count(table["attribute"].nunique(), "attribute")
    return f"The mean normalised score of {attributes} is {' and '.join(phrases)}."


def _describe_scene_reports(table: pd.DataFrame, table_name: str) -> str:
    rows = table[table["duration_ms"] == table["duration_ms"].min()]
    clauses = [
        f"{row['truth']} scenes are reported as {row['truth']} in "
        f"{format_percent(row[f'reported_{row["truth"]}'])} of the descriptions"
        for row in rows.to_dict("records")
    ]
    return f"At {table['duration_ms'].min():g} ms, {', and '.join(clauses)}."


def _describe_noise_ceiling(table: pd.DataFrame, table_name: str) -> str:
    rows = _select_defined(table, "ceiling_low")
    if rows.empty:
        return ""
    low = format_coefficient(rows["ceiling_low"].min())
    high = format_coefficient(rows["ceiling_high"].max())
    return f"A perfect model of these judgements would have a mean ρ between {low} and {high}."


def _describe_sample_size(table: pd.DataFrame, table_name: str) -> str:
    rows = _select_defined(table, "people")
    if rows.empty:
        reasons = format_list(table["undefined"].unique().tolist())
        return f"No simulated sample size reaches the required power: {reasons}."
    phrases = [
        f"{format_count(int(row['people']), 'person')} with "
        f"{format_count(round(row['trials']), 'trial')} each (power {format_percent(row['power'])})"
        for row in rows.to_dict("records")
    ]
    return f"The design needs {', or '.join(phrases)}."


def _describe_identification(table: pd.DataFrame, table_name: str) -> str:
    rows = table[table["people"] == table["people"].max()]
    people = format_count(int(table["people"].max()), "person")
    subject = f"With {people}, the fraction of studies that favour the generating model"
    column = "with_times" if len(_select_defined(rows, "with_times")) else "from_accuracy"
    return _describe_column(subject, column, rows, table_name)


def _describe_mean_distances(table: pd.DataFrame, table_name: str) -> str:
    pairs = table["first"].astype(str) + " and " + table["second"].astype(str)
    rows = pd.DataFrame({"group": pairs, "distance": table["distance"]})
    subject = "The distance between group means"
    if len(rows) == 1:
        subject = f"The distance between the means of {pairs.iloc[0]}"
    return _describe_column(subject, "distance", rows, table_name)


def _describe_components(table: pd.DataFrame, table_name: str) -> str:
    fraction = format_percent(table["variance_fraction"].iloc[0])
    return f"The first principal component explains {fraction} of the variance in shape."


def _describe_recordings(table: pd.DataFrame, table_name: str) -> str:
    fixations = format_count(int(table["fixations"].sum()), "fixation")
    saccades = format_count(int(table["saccades"].sum()), "saccade")
    return f"Found {fixations} and {saccades}."


def _describe_information(table: pd.DataFrame, table_name: str) -> str:
    last_values = table.set_index("fixation").ffill().iloc[-1].dropna().astype(float)
    if last_values.empty:
        return ""
    fixations = format_count(int(table["fixation"].max()), "fixation")
    return (
        f"After {fixations}, the {last_values.idxmax()} path has removed the most entropy: "
        f"{format_percent(last_values.max())}, against {format_percent(last_values.min())} for "
        f"the {last_values.idxmin()} path."
    )


def _count_rows(noun: str, table: pd.DataFrame, table_name: str) -> str:
    return f"Found {format_count(len(table), noun)}."


def _describe_estimates(column: str, subject: str = "", unit: str = "") -> Describe:
    """Return the description of `column`, whose label is the default `subject`."""
    return partial(_describe_column, subject or get_column_display(column).label, column, unit=unit)


# By table name, in order of priority.
_DESCRIPTIONS: Mapping[str, Describe] = frozendict(
    {
        "planned contrasts": partial(_describe_contrasts, "planned contrast"),
        "error consistency": _describe_error_consistency,
        "shape bias": _describe_estimates("shape_bias"),
        "held-out log likelihood": _describe_likelihoods,
        "equivalent exposure": _describe_estimates("ms", "The equivalent exposure", "ms"),
        "judgement similarity": _describe_estimates("rho", "Spearman's ρ with people's judgements"),
        "choice agreement": _describe_estimates("agreement", "Agreement on the odd one out"),
        "noise ceiling": _describe_noise_ceiling,
        "ratings": _describe_estimates("rating", "The mean rating"),
        "search slopes": _describe_estimates("ms_per_item", "The search slope", "ms per item"),
        "mean sensitivity": _describe_estimates("d_prime"),
        "dual task": _describe_dual_task,
        "attributes": _describe_attributes,
        "indoor or outdoor": _describe_scene_reports,
        "agreement on parts": _describe_estimates("F", "The F score against people's parts"),
        "agreement": _describe_estimates("F", "The F score against people's parts"),
        "strategies": _describe_estimates("area", "The ROC area for the next fixation"),
        "accuracy": _describe_estimates("accuracy"),
        "accuracy by condition": _describe_estimates("accuracy", "By condition, accuracy"),
        "contrasts": partial(_describe_contrasts, "contrast"),
        "pooled thresholds": _describe_estimates("threshold", "The pooled threshold"),
        "thresholds": _describe_estimates("threshold", "The fitted threshold"),
        "staircases": _describe_estimates("threshold", "The staircase threshold"),
        "response time": _describe_estimates("mean", "The mean response time", "s"),
        "people needed": _describe_sample_size,
        "model identification": _describe_identification,
        "between means": _describe_mean_distances,
        "groups": _describe_estimates("rms_distance", "The RMS distance from the mean shape"),
        "components": _describe_components,
        "recordings": _describe_recordings,
        "information": _describe_information,
        "parts": _describe_estimates("parts", "The number of parts"),
        "objects": partial(_count_rows, "object"),
        "regions": partial(_count_rows, "region"),
    }
)


def summarize_analysis(analysis: Analysis) -> Summary:
    """Return a few sentences on the most important tables, and then the size of the sample."""
    sentences: dict[str, str] = {}
    for name, describe in _DESCRIPTIONS.items():
        if name not in analysis.tables or sum(map(len, sentences.values())) >= _TARGET_LENGTH:
            continue
        if text := describe(get_display_table(analysis, name), name):
            sentences[name] = text
    sample = analysis.methods.partition(". ")[0].removesuffix(".")
    if sample[:1].isdigit():
        sample = f"The analysis covers {sample}"
    texts = [*sentences.values(), f"{sample}."] if sample else sentences.values()
    return Summary(" ".join(texts), tuple(sentences))
