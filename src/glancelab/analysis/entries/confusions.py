"""The entry for confusion matrices, which `analyze` and `compare` share."""

import pandas as pd

from glancelab.analysis.confusions import MAX_CLASS_COUNT
from glancelab.analysis.contexts import AnalysisContext
from glancelab.analysis.entry import AnalysisEntry
from glancelab.analysis.response_coding import decode_responses
from glancelab.analysis.results import make_omitted_table
from glancelab.analysis.selection import get_group_keys, iterate_groups, select_scored_trials


def _compute_matrix(context: AnalysisContext, label: str, trials: pd.DataFrame) -> pd.DataFrame:
    prefix = f"The confusion table of {label} is omitted"
    if trials["response"].isna().all():
        return make_omitted_table(f"{prefix}: `response` is empty.")
    class_count = pd.concat([trials["truth"], decode_responses(trials)]).nunique()
    if class_count > MAX_CLASS_COUNT:
        return make_omitted_table(
            f"{prefix}: it has {class_count:,} labels, and the limit is {MAX_CLASS_COUNT}. "
            "gl.analysis.confusion has no limit."
        )
    return context.get_confusion(trials)


def _compute_group_matrices(context: AnalysisContext) -> dict[str, pd.DataFrame]:
    trials = select_scored_trials(context.responses).dropna(subset="truth")
    matrices = {}
    for key, group_trials in iterate_groups(trials, get_group_keys(trials)):
        # With two classes, the sensitivity table holds both error rates.
        if group_trials["truth"].nunique() > 2:
            label = ", ".join(str(value) for value in key.values() if pd.notna(value) and value)
            matrices[label] = _compute_matrix(context, label, group_trials)
    return matrices


def _make_caption(context: AnalysisContext, table: pd.DataFrame) -> str:
    if table.attrs.get("rule") == "Luce":
        return "Inferred from two-choice trials by Luce's choice rule."
    return "Fractions of responses, by true class."


CONFUSION = AnalysisEntry[AnalysisContext](
    key="confusion",
    condition=lambda context: context.responses["truth"].nunique() > 2,
    compute=_compute_group_matrices,
    caption=_make_caption,
    figure="plot_confusion",
)
