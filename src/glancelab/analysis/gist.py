"""Scored descriptions of briefly seen photographs (Fei-Fei 2005, chapters 6 and 7)."""

from collections import defaultdict
from typing import Literal

import numpy as np
import pandas as pd

from glancelab.analysis.design import find_level_columns
from glancelab.analysis.measures import accuracy
from glancelab.analysis.results import annotate_table
from glancelab.analysis.selection import (
    Row,
    get_column,
    iterate_groups,
    select_valid_trials,
    select_varying_columns,
)
from glancelab.stats.inference import divide_or_nan, estimate_mean, run_f_test

ZeroPolicy = Literal["drop", "zero"]
SCENE_ROOTS = ("indoor", "outdoor")
OBJECT_ROOTS = ("animate", "inanimate")
# A summary attribute is accurate if any of its members is.
_SUMMARY_ATTRIBUTES = {"any scene": SCENE_ROOTS, "any object": OBJECT_ROOTS}


def select_scores(trials: pd.DataFrame) -> pd.DataFrame:
    """Return the valid rows in which a scorer judged a description."""
    trials = select_valid_trials(trials)
    return trials[trials["task"] == "score"]


def _select_matched(scores: pd.DataFrame) -> pd.DataFrame:
    """Return the rows in which the description was scored against its own image."""
    return scores[scores["matched"].astype(bool)]


def _parse_attributes(scores: pd.DataFrame, column: str) -> pd.DataFrame:
    texts = get_column(scores, column).astype(object).fillna("").astype(str)
    # A description without attributes would give an attribute with an empty name.
    return texts.str.get_dummies(";").drop(columns="", errors="ignore")


def _make_indicators(scores: pd.DataFrame, column: str) -> pd.DataFrame:
    """Return 0 or 1 for whether `column` lists each attribute that anyone described."""
    attributes = _parse_attributes(scores, "described").columns
    indicators = _parse_attributes(scores, column).reindex(columns=attributes, fill_value=0)
    summaries = {
        name: indicators.reindex(columns=list(members)).max(axis=1)
        for name, members in _SUMMARY_ATTRIBUTES.items()
    }
    indicators = indicators.assign(**summaries).dropna(axis="columns", how="all")
    return indicators.rename_axis(columns="attribute")


def compute_image_scores(scores: pd.DataFrame, zeros: ZeroPolicy = "drop") -> pd.DataFrame:
    """Return each attribute's fraction accurate, divided by its maximum over durations.

    The index is (scorer, source_image, duration_ms), and the columns are the attributes.
    """
    matched = _select_matched(scores)
    keys = [matched["scorer"], matched["source_image"], matched["duration_ms"]]
    fractions = _make_indicators(matched, "accurate").groupby(keys).mean()
    maxima = fractions.groupby(level=["scorer", "source_image"]).transform("max")
    image_scores = pd.DataFrame(
        divide_or_nan(fractions, maxima), fractions.index, fractions.columns
    )
    return image_scores.fillna(0) if zeros == "zero" else image_scores


def _average_over_images(image_scores: pd.DataFrame) -> pd.DataFrame:
    return image_scores.groupby(level=["duration_ms", "scorer"]).mean()


def _explain_missing_score(scorer_count: int, has_baseline: bool) -> str:
    if scorer_count == 0:
        return "never rightly described"
    if scorer_count == 1:
        return "one scorer gives no error"
    return "" if has_baseline else "no mismatched item was scored"


def _compute_curve_rows(scores: pd.DataFrame, zeros: ZeroPolicy) -> list[Row]:
    image_scores = compute_image_scores(scores, zeros)
    fraction_keys = [scores["matched"].astype(bool), scores["duration_ms"]]
    raw_fractions = _make_indicators(scores, "accurate").groupby(fraction_keys).mean()
    is_scored = image_scores.groupby(level=["duration_ms", "source_image"]).count().gt(0)
    image_counts = is_scored.groupby(level="duration_ms").sum()
    rows: list[Row] = []
    for duration, scorer_means in _average_over_images(image_scores).groupby(level="duration_ms"):
        fractions = raw_fractions.reindex([(True, duration), (False, duration)])
        for attribute, values in scorer_means.items():
            matched, mismatched = fractions[attribute]
            has_baseline = fractions[attribute].notna().all()
            rows.append(
                {
                    "attribute": attribute,
                    "duration_ms": duration,
                    "score": values.mean(),
                    "sem": values.sem(),
                    "images": image_counts.at[duration, attribute],
                    "fraction_accurate": matched,
                    "mismatched": mismatched,
                    "undefined": _explain_missing_score(values.count(), has_baseline),
                }
            )
    return rows


def attribute_curves(trials: pd.DataFrame, zeros: ZeroPolicy = "drop") -> pd.DataFrame:
    """Compute how accurately each attribute of a scene is described at each duration.

    Parameters
    ----------
    trials : pandas.DataFrame
        A trial table of the gist paradigm, with the scorers' rows.
    zeros : {"drop", "zero"}, default "drop"
        Whether an image in which an attribute was never described accurately is dropped for that
        attribute, or scores 0.

    Returns
    -------
    pandas.DataFrame
        One row per `group`, `attribute` and `duration_ms`, and per `condition` where that varies:
        the `score`, normalised within image; its standard error over scorers, `sem`; the number of
        `images`; the unnormalised `fraction_accurate`; `mismatched`, that fraction for
        descriptions scored against a wrong image; and `undefined`.
    """
    scores = select_scores(trials)
    rows = [
        key | row
        for key, cell in iterate_groups(
            scores, ["group", *select_varying_columns(scores, ["condition"])]
        )
        for row in _compute_curve_rows(cell, zeros)
    ]
    method = (
        "Attribute scores were normalised within image; an image in which an attribute was never "
        f"described accurately {'was dropped' if zeros == 'drop' else 'scored 0'} for it."
    )
    return annotate_table(pd.DataFrame(rows), methods=[method])


def tabulate_level_accuracies(scores: pd.DataFrame) -> pd.DataFrame:
    """Return the `accuracy` table of each root attribute, as its `task`, by condition and level.

    A description is correct if more than half of its scorers marked the attribute as accurate.
    """
    matched = _select_matched(scores).reset_index(drop=True)
    keys = ["observer", "stimulus"]
    indicators = _make_indicators(matched, "accurate")
    votes = indicators.groupby([matched[key] for key in keys]).transform("mean")
    descriptions = matched.drop_duplicates(keys)
    tables = [
        descriptions.assign(task=name, correct=votes[name] > 0.5)
        for name in votes
        if "/" not in name and name not in _SUMMARY_ATTRIBUTES
    ]
    by = ["task", "condition", *find_level_columns(descriptions)]
    return accuracy(pd.concat(tables, ignore_index=True), by)


def _compare_scores(first: pd.Series, second: pd.Series) -> Row:
    """Return a one-way ANOVA over the scorers who have both values."""
    complete = pd.concat([first, second], axis=1).dropna()
    return {**run_f_test(complete.iloc[:, 0], complete.iloc[:, 1])}


def compare_longest_durations(image_scores: pd.DataFrame) -> pd.DataFrame:
    """Test the second-longest duration against the longest: 107 and 500 ms in the thesis."""
    scorer_means = _average_over_images(image_scores)
    durations = scorer_means.index.unique("duration_ms")
    if len(durations) < 2:
        note = "A glance against a look is omitted: it needs scores at two durations."
        return annotate_table(pd.DataFrame(), notes=[note])
    glance_ms, look_ms = durations[-2:]
    rows = []
    for name in scorer_means:
        test = _compare_scores(scorer_means.loc[glance_ms, name], scorer_means.loc[look_ms, name])
        rows.append({"attribute": name, "glance_ms": glance_ms, "look_ms": look_ms, **test})
    return pd.DataFrame(rows)


def compare_shape_with_meaning(image_scores: pd.DataFrame) -> pd.DataFrame:
    """Test the shape score minus each semantic score, at each duration."""
    rows = []
    for name in (*SCENE_ROOTS, "any object"):
        if not {"shape", name} <= set(image_scores):
            continue
        for duration, means in _average_over_images(image_scores).groupby(level="duration_ms"):
            test = _compare_scores(means["shape"], means[name])
            rows.append({"meaning": name, "duration_ms": duration, **test})
    return pd.DataFrame(rows)


def compare_hierarchy_levels(image_scores: pd.DataFrame) -> pd.DataFrame:
    """Test each level of the attribute tree minus the next finer one, for objects and scenes."""
    rows = []
    for kind, roots in (("objects", OBJECT_ROOTS), ("scenes", SCENE_ROOTS)):
        names_by_depth = defaultdict(list)
        for name in image_scores:
            if name.split("/")[0] in roots:
                names_by_depth[name.count("/")].append(name)
        depths = sorted(names_by_depth)
        for duration, means in _average_over_images(image_scores).groupby(level="duration_ms"):
            for depth in depths[:-1]:
                general = means[names_by_depth[depth]].mean(axis=1)
                specific = means[names_by_depth[depth + 1]].mean(axis=1)
                levels = f"{depth + 1} - {depth + 2}"
                test = _compare_scores(general, specific)
                rows.append({"kind": kind, "levels": levels, "duration_ms": duration, **test})
    return pd.DataFrame(rows)


def _correlate_columns(table: pd.DataFrame) -> float:
    """Return Pearson's r between two columns, or NaN if either is constant."""
    table = table.dropna()
    return table.corr().iloc[0, 1] if len(table) > 2 and (table.std() > 1e-9).all() else np.nan


def correlate_objects_with_scenes(image_scores: pd.DataFrame) -> pd.DataFrame:
    """Correlate each object score with the scene score over images, and average over durations."""
    means = image_scores.groupby(level=["duration_ms", "source_image"]).mean()
    vehicle_names = [name for name in means if name.endswith("/vehicle")]
    rows = []
    for name in ("any object", *OBJECT_ROOTS, *vehicle_names):
        if not {name, "any scene"} <= set(means):
            continue
        by_duration = means[[name, "any scene"]].groupby(level="duration_ms")
        correlations = by_duration.apply(_correlate_columns)
        ranges = {"40 to 107 ms": correlations.loc[40:107], "longest": correlations.iloc[-1:]}
        for label, values in ranges.items():
            mean = estimate_mean(values, "r")["r"]
            reason = "the scores do not vary" if np.isnan(mean) else ""
            rows.append({"attribute": name, "durations": label, "r": mean, "undefined": reason})
    return pd.DataFrame(rows)


def classify_scenes(scores: pd.DataFrame) -> pd.Series:
    """Return "indoor" or "outdoor" by source image: its `category`, or else the scorers' vote."""
    matched = _select_matched(scores)
    images = matched["source_image"]
    indicators = _make_indicators(matched, "accurate")
    votes = indicators.reindex(columns=list(SCENE_ROOTS), fill_value=0).groupby(images).sum()
    majorities = votes.idxmax(axis=1).where(votes["indoor"] != votes["outdoor"])
    categories = get_column(matched, "category", "").astype(str).str.lower().groupby(images).first()
    return categories.where(categories.isin(SCENE_ROOTS), majorities).dropna()


def tabulate_scene_reports(scores: pd.DataFrame) -> pd.DataFrame:
    """Return the fraction of descriptions that report indoor and outdoor, by truth and duration."""
    matched = _select_matched(scores)
    indicators = _make_indicators(matched, "described")
    reports = indicators.reindex(columns=list(SCENE_ROOTS), fill_value=0).add_prefix("reported_")
    truth = matched["source_image"].map(classify_scenes(scores)).rename("truth")
    image_means = reports.groupby([truth, matched["duration_ms"], matched["source_image"]]).mean()
    cells = image_means.groupby(level=["truth", "duration_ms"])
    return cells.mean().assign(images=cells.size()).rename_axis(columns=None).reset_index()
