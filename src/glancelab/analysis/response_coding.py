"""Responses in the labels of `truth`, where a table records keys, codes or positions."""

import numpy as np
import pandas as pd

from glancelab.analysis.selection import get_column

# The label of a wrong response whose class the table does not determine.
UNKNOWN_CLASS = "(unknown class)"
NO_RESPONSE = "(no response)"


def decode_responses(trials: pd.DataFrame) -> pd.Series:
    """Return the class that each response stands for.

    A correct trial shows that its response stands for its `truth`. The coding is derived for each
    observer, session and task, because keys are counterbalanced.

    Parameters
    ----------
    trials : DataFrame
        The result of `select_scored_trials`.

    Returns
    -------
    Series
        With the index of `trials`. A miss stays missing, unless withholding the response is an
        answer, as in go/no-go. A response whose class is undetermined is `UNKNOWN_CLASS`.
    """
    responses = trials["response"].astype(object)
    is_evidence = trials["correct"].eq(1) & trials["truth"].notna()
    if (responses[is_evidence] == trials["truth"][is_evidence]).all():
        return responses
    table = pd.DataFrame(
        {
            "truth": trials["truth"].astype(object),
            "key": responses.fillna(NO_RESPONSE),
            "is_correct": trials["correct"].eq(1),
            "choices": get_column(trials, "choices").astype(object),
        }
        | {name: trials[name] for name in ("experiment", "task", "observer", "session")}
    )
    table = table.reset_index(drop=True).dropna(subset="truth")
    decoded = responses.to_numpy(copy=True)
    for _, task in table.groupby(["experiment", "task"], dropna=False):
        foils = _find_foils(task)
        task_coding = _find_coding(task)
        shared_coding = {} if UNKNOWN_CLASS in task_coding.values() else task_coding
        for _, session in task.groupby(["observer", "session"], dropna=False):
            decoded[session.index] = _decode_session(session, foils[session.index], shared_coding)
    return pd.Series(decoded, trials.index, dtype=object).where(decoded != NO_RESPONSE)


def _find_coding(trials: pd.DataFrame) -> dict[object, object]:
    """Map each key that was ever correct to its class, or to `UNKNOWN_CLASS` if it had several."""
    pairs = trials.loc[trials["is_correct"], ["key", "truth"]].drop_duplicates()
    classes = pairs["truth"].mask(pairs["key"].duplicated(keep=False), UNKNOWN_CLASS)
    return dict(zip(pairs["key"], classes, strict=True))


def _find_foils(task: pd.DataFrame) -> pd.Series:
    """Return each trial's only wrong class, or `UNKNOWN_CLASS` where it has several."""
    classes = task["truth"].unique()
    if len(classes) == 2:
        return task["truth"].map({classes[0]: classes[1], classes[1]: classes[0]})
    foils = []
    for truth, choices in zip(task["truth"], task["choices"], strict=True):
        offered = set(str(choices).split("|"))
        is_pair = len(offered) == 2 and truth in offered
        foils.append((offered - {truth}).pop() if is_pair else UNKNOWN_CLASS)
    return pd.Series(foils, task.index, dtype=object)


def _decode_session(
    session: pd.DataFrame, foils: pd.Series, shared_coding: dict[object, object]
) -> np.ndarray:
    keys = session["key"]
    coding = _find_coding(session)
    if coding and all(key == label for key, label in coding.items()):
        return keys.to_numpy()
    implied = session["truth"].where(session["is_correct"], foils)
    if keys.eq(NO_RESPONSE).all():  # The table records only whether each answer was correct.
        return implied.to_numpy()
    decoded = keys.map(coding).astype(object)
    # A key with several classes is a position, or was reassigned between blocks.
    decoded = decoded.mask(decoded == UNKNOWN_CLASS, implied)
    for key in set(keys) - set(coding):
        is_key = keys == key
        candidates = set(implied[is_key]) - {UNKNOWN_CLASS}
        if key == NO_RESPONSE:
            label = shared_coding.get(key, NO_RESPONSE)
        elif len(candidates) == 1 and candidates.isdisjoint([*coding.values()]):
            label = candidates.pop() if UNKNOWN_CLASS not in coding.values() else UNKNOWN_CLASS
        else:
            label = shared_coding.get(key, UNKNOWN_CLASS)
        decoded[is_key] = label
    return decoded.to_numpy()


def describe_decoding(trials: pd.DataFrame, decoded: pd.Series) -> list[str]:
    """Return the methods sentence for `decode_responses`, if it changed a recorded response."""
    is_recorded = trials["response"].notna()
    if (decoded[is_recorded] == trials["response"][is_recorded]).all():
        return []
    return [
        "Responses were coded differently from the true classes, so each observer's coding was "
        "derived from their correct trials."
    ]
