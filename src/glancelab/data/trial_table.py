"""The trial table: one row per response, from a person or a model."""

from collections.abc import Iterable, Mapping
from enum import StrEnum

import pandas as pd

COLUMNS = (
    "observer",
    "observer_kind",
    "experiment",
    "paradigm",
    "session",
    "block",
    "trial",
    "task",
    "source_image",
    "stimulus",
    "truth",
    "response",
    "correct",
    "rt",
    "voided",
)
# These stay text, even where they look like numbers.
TEXT_COLUMNS = frozenset(COLUMNS) - {"block", "trial", "correct", "rt", "voided"} | {
    "condition",
    "choices",
    "phase",
    "test",
    "category",
    "staircase",
    "excluded",
    "glancelab",
    "left",
    "right",
    "outline",
    "scorer",
    "described",
    "accurate",
    "regime",
}
# The values of `task` whose responses are judgements, which have no correct answer.
RATING_TASK = "rating"
SIMILARITY_TASK = "similarity"
ODD_ONE_OUT_TASK = "odd-one-out"
# The images in a `source_image` of the form "a|b|c". An odd-one-out response is one of these.
TARGET_NAMES = ("first", "second", "third")


class TrainingRegime(StrEnum):
    """What a model had learned from when it answered: the values of the column `regime`."""

    ZERO_SHOT = "zero-shot"
    OTHER_IMAGES = "trained on other images"
    CROSS_FITTED = "cross-fitted on the stimuli"
    FEEDBACK = "learned from feedback"
    FITTED_TO_PEOPLE = "fitted to people's responses"


def make_trial_table(rows: Iterable[Mapping[str, object]] | pd.DataFrame) -> pd.DataFrame:
    """Return a table that starts with `COLUMNS`, in their dtypes, followed by any others."""
    table = rows if isinstance(rows, pd.DataFrame) else pd.DataFrame(list(rows))
    # Converting a new column of NaN to these types would create an object for each row.
    defaults = {"correct": pd.Series(pd.NA, table.index, "boolean"), "voided": False}
    table = table.assign(**{name: value for name, value in defaults.items() if name not in table})
    table = table.reindex(columns=[*COLUMNS, *(name for name in table if name not in COLUMNS)])
    # An empty column has dtype float, which rejects text. `table.astype` would fragment the table.
    empty_columns = [name for name in table if name in TEXT_COLUMNS and table[name].dtype == float]
    correct = table["correct"]
    if correct.dtype == object:
        # Joining tables can mix True with 1.0, which pandas does not convert directly.
        correct = correct.map({0: False, 1: True}).fillna(correct)
    return table.assign(
        **{name: table[name].astype(object) for name in empty_columns},
        correct=correct.astype("boolean"),
        voided=table["voided"].astype("boolean").fillna(False).astype(bool),
        rt=table["rt"].astype(float),
    )
