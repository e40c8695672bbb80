"""People's responses in a trial table, in the terms of the decision process."""

import numpy as np
import pandas as pd

from glancelab.analysis.response_coding import decode_responses
from glancelab.data.tables.table import normalize_column_name
from glancelab.observers.dynamic.diffusion import ANY_EXCEPT, NO_RESPONSE
from glancelab.observers.table_questions import TASK_COLUMNS

# In go/no-go, the fraction of responses with a time is below this for one option, and above
# one minus this for the other.
_MAX_TIMED_FRACTION = 0.1
_NO_GO_KEY = normalize_column_name("no-go")


def _find_withheld_option(responses: pd.Series, times: pd.Series, options: tuple) -> str | None:
    """Return the one of two `options` that people gave by not responding, if any."""
    if len(options) != 2:
        return None
    for option, other in (options, options[::-1]):
        is_untimed = times[responses == option].notna().mean() < _MAX_TIMED_FRACTION
        is_other_timed = times[responses == other].notna().mean() > 1 - _MAX_TIMED_FRACTION
        if normalize_column_name(option) == _NO_GO_KEY or (is_untimed and is_other_timed):
            return option
    return None


def _code_choice(response: str | None, truth: str, options: tuple, is_timeout: bool) -> int:
    keys = [normalize_column_name(option) or option for option in options]
    if response is not None and (key := normalize_column_name(response) or response) in keys:
        return options.index(response) if response in options else keys.index(key)
    return NO_RESPONSE if is_timeout else ANY_EXCEPT - options.index(truth)


def code_responses(trials: pd.DataFrame, timeouts_ms: pd.Series) -> pd.DataFrame:
    """Code the responses of `trials`, whose column `options` holds each question's options.

    Returns
    -------
    pandas.DataFrame
        With the index of `trials`: `options`, with a withheld one last; `is_go_no_go`; `choice`,
        as in `Responses`; `time` in seconds; and `timeout_ms`. Where responses were withheld and
        `timeouts_ms` is infinite, the timeout is the task's slowest response.
    """
    responses = decode_responses(trials.assign(correct=trials["correct"].astype(float)))
    responses = responses.mask(trials["correct"].fillna(False).astype(bool), trials["truth"])
    responses = responses.map(str, na_action="ignore").astype(object)
    times = trials["rt"].clip(lower=0).replace(np.inf, np.nan)
    parts = []
    for _, task in trials.groupby([*TASK_COLUMNS, "options"], dropna=False, sort=False):
        options = task["options"].iloc[0]
        task_times = times[task.index]
        withheld = _find_withheld_option(responses[task.index], task_times, options)
        options = tuple(sorted(options, key=lambda option: option == withheld))
        has_times = task_times.notna().any()
        choices = np.array(
            [
                _code_choice(None if pd.isna(response) else response, str(truth), options, is_late)
                for response, truth, is_late in zip(
                    responses[task.index], task["truth"], task_times.isna() & has_times, strict=True
                )
            ]
        )
        if withheld is not None:
            is_go = (choices == 0) | (choices == ANY_EXCEPT - 1)
            choices = np.where(is_go, 0, 1)
            task_times = task_times.where(is_go)
        columns = {"is_go_no_go": withheld is not None, "choice": choices, "time": task_times}
        parts.append(pd.DataFrame({"options": [options] * len(task), **columns}, task.index))
    coded = pd.concat(parts).loc[trials.index]
    tasks = trials.groupby(TASK_COLUMNS, dropna=False).ngroup()
    has_deadline = (coded["is_go_no_go"] | (coded["choice"] == NO_RESPONSE)).groupby(tasks)
    slowest_ms = 1000 * coded["time"].groupby(tasks).transform("max")
    is_inferred = np.isinf(timeouts_ms) & has_deadline.transform("any") & (slowest_ms > 0)
    return coded.assign(timeout_ms=timeouts_ms.mask(is_inferred, slowest_ms))
