"""The `events.tsv` and `beh.tsv` files of the Brain Imaging Data Structure (BIDS)."""

import json
import re
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from glancelab.analysis.readers.protocol import ParsedFile, TimeUnit, TrialFile, TrialRows
from glancelab.analysis.readers.response_times import verify_time_unit
from glancelab.analysis.readers.roles import find_columns_by_alias, strip_separators
from glancelab.data.tables.table import Table, normalize_column_name
from glancelab.data.tables.values import is_missing, parse_numbers
from glancelab.data.text_files import read_text
from glancelab.errors import GlancelabError

FILE_STEM = re.compile(r"sub-[A-Za-z0-9]+_(.*_)?(events|beh)")
_ENTITY_ROLES = {"sub": "observer", "ses": "session", "run": "block", "task": "task"}
_LABEL_COLUMNS = ("trial_type", "event_type", "value")
_SCORE_NAME = re.compile(r"(resp|response|trial)(acc|accuracy|corr|correct)|iscorr")
_SCORED_LABEL = (
    r"^(?:(?P<before>.*?)[-_ /])?(?P<score>(?:in)?correct|error|wrong|miss(?:ed)?|no[-_ ]?response)"
    r"(?:[-_ /](?P<after>.*))?$"
)
_GO_LABEL = (
    r"^(?:(?P<condition>.*?)[-_ ])??(?P<kind>no[-_ ]?go|go|non[-_ ]?target|target|distractor)$"
)
_MAX_CONTRADICTED_FRACTION = 0.1


def _is_header(file: TrialFile, names: list[str]) -> bool:
    if FILE_STEM.fullmatch(file.path.stem) and file.path.stem.endswith("beh"):
        return any(find_columns_by_alias(role, names) for role in ("correct", "response", "rt"))
    has_bids_name = "trial_type" in names or file.path.stem.endswith("events")
    return has_bids_name and {"onset", "duration"} <= set(names)


def _parse_entities(path: Path) -> dict[str, str]:
    return dict(re.findall(r"(?:^|_)([a-z]+)-([A-Za-z0-9+]+)(?=_)", path.stem))


def _find_sidecars(path: Path) -> list[Path]:
    """Return the JSON files that apply to `path` by the inheritance principle, nearest first."""
    entities = _parse_entities(path).items()
    suffix = path.stem.rpartition("_")[2]
    sidecars = []
    # The levels are the data type, session, subject and data set.
    for directory in path.absolute().parents[:4]:
        candidates = sorted(directory.glob(f"*{suffix}.json"), key=lambda file: -len(file.name))
        sidecars += [file for file in candidates if _parse_entities(file).items() <= entities]
        if (directory / "dataset_description.json").is_file():
            break
    return sidecars


def _get_stated_unit(path: Path, name: str) -> TimeUnit:
    """Return the unit of the column `name`: its sidecar's, or else the standard's seconds."""
    for sidecar in _find_sidecars(path) if FILE_STEM.fullmatch(path.stem) else []:
        try:
            document = json.loads(read_text(sidecar))
        except (json.JSONDecodeError, RecursionError) as error:
            raise GlancelabError(f"{sidecar}: not valid JSON ({error}).") from None
        for key, entry in document.items() if isinstance(document, dict) else ():
            if normalize_column_name(key) == name and isinstance(entry, dict) and "Units" in entry:
                return "ms" if str(entry["Units"]).lower().startswith(("ms", "milli")) else "s"
    return "s"


def _assign_entities(table: Table, path: Path) -> Table:
    for entity, label in _parse_entities(path).items():
        role = _ENTITY_ROLES.get(entity)
        if role and (role == "observer" or role not in table):
            value = f"sub-{label}" if entity == "sub" else label
            table = table.assign_column(role, value, f"({entity}- in the file name)")
    return table


def _get_labels(table: Table) -> dict[str, pd.Series]:
    return {name: table[name].str.lower() for name in _LABEL_COLUMNS if name in table}


def _join_response_events(table: Table, kind_name: str) -> Table:
    """Return the stimulus events, each with the outcome of the first response that follows it."""
    kinds = table[kind_name].str.lower()
    is_stimulus = (kinds == "stimulus").to_numpy()
    numbers = np.cumsum(is_stimulus)
    is_response = (kinds == "response").to_numpy()
    responses = table.cells[is_response].set_axis(numbers[is_response])
    responses = responses[~responses.index.duplicated()].reindex(numbers[is_stimulus]).fillna("")
    stimuli = table.select_rows(is_stimulus)
    for name in table.names:
        if is_missing(stimuli.cells[name]).all():
            stimuli = stimuli.assign_column(name, responses[name].to_numpy())
    if "value" in table and kind_name != "value":
        values = responses["value"]
        role = "correct" if values.str.fullmatch("(?i)((in)?correct)?").all() else "response"
        if role not in table:
            stimuli = stimuli.assign_column(role, values.to_numpy(), "value of the response event")
    return stimuli


def _score_go_no_go(table: Table, time_name: str) -> tuple[Table, list[str]] | None:
    """Score each trial by whether it has a response time, if the labels say when to respond."""
    task = strip_separators(table["task"].iloc[0]).lower() if "task" in table else ""
    for name, labels in _get_labels(table).items():
        parts = labels.str.extract(_GO_LABEL)
        kinds = parts["kind"].fillna("")
        is_go = kinds.isin(["go", "target"]).to_numpy()
        is_trial = (kinds != "").to_numpy()
        # Targets and distractors also occur in tasks in which every trial gets a response.
        has_no_go = "nogo" in task or kinds.str.fullmatch("no.?go").any()
        if not has_no_go or not is_trial.any():
            continue
        has_response = parse_numbers(table, time_name, allow_missing=True) > 0
        if "correct" in table:  # A response event may have no valid time.
            has_response |= (table["correct"] != "").to_numpy()
        is_correct = is_go == has_response
        notes = []
        if "correct" in table:
            scores = table["correct"].str.lower()
            is_contradicted = scores == np.where(is_correct, "incorrect", "correct")
            if is_contradicted[is_trial].mean() > _MAX_CONTRADICTED_FRACTION:
                table = table.assign_column("voided", "1")
                notes.append(f"Voided {table.path}: its scores contradict its response times.")
        columns = {
            "truth": (np.where(is_go, "go", "no-go"), name),
            "response": (np.where(has_response, "go", "no-go"), time_name),
            "correct": (np.where(is_correct, "1", "0"), f"{name} and {time_name}"),
        }
        if "condition" not in table:
            columns["condition"] = (parts["condition"].to_numpy(), name)
        for role, (values, source) in columns.items():
            table = table.assign_column(role, values, f"(from {source})")
        return table.select_rows(is_trial), notes
    return None


def _split_scored_labels(table: Table) -> Table:
    """Split labels such as `congruent_correct` into a condition and a score."""
    for name, labels in _get_labels(table).items():
        parts = labels.str.extract(_SCORED_LABEL).fillna("")
        is_correct = (parts["score"] == "correct").to_numpy()
        if is_correct.any():
            conditions = (parts["before"] + " " + parts["after"]).str.strip()
            # A miss counts only in a condition that has right answers, and not in a control task.
            is_miss = parts["score"].str.match("miss|no")
            is_answered = (parts["score"] != "") & ~is_miss
            is_task = conditions.isin([*conditions[is_answered].unique(), ""])
            is_scored = (is_answered | (is_miss & is_task)).to_numpy()
            scores = np.where(is_scored, np.where(is_correct, "1", "0"), "")
            table = table.assign_column("correct", scores, f"(from {name})")
            if "condition" not in table and (name == "trial_type" or conditions.ne("").any()):
                conditions = conditions.where(is_scored, labels)
                table = table.assign_column("condition", conditions, f"(from {name})")
            break
    return table


class BidsEventsReader:
    """Reads one run. The observer, session, run and task come from the file's name."""

    name = "BIDS"

    def recognize(self, file: TrialFile) -> bool:
        """Return whether the header has `onset` and `duration`, or the file is a `beh.tsv`."""
        return file.has_header(partial(_is_header, file))

    def read(self, file: TrialFile) -> ParsedFile:
        """Return one row per trial."""
        events = file.read_table(partial(_is_header, file), "onset and duration")
        if not len(events):
            return ParsedFile([])
        table = _assign_entities(events, file.path)
        roles: dict[str, str | None] = {
            "stimulus": "stim_id" if "stim_id" in table else "stim_file"
        }
        for name in table.names:
            if _SCORE_NAME.fullmatch(strip_separators(name)) and "correct" not in table:
                roles["correct"] = name
        has_scores = "correct" in roles or "correct" in file.user_columns
        has_scores |= bool(find_columns_by_alias("correct", table.names))
        labels = _get_labels(table)
        kind_name = next((name for name in labels if "stimulus" in labels[name].array), None)
        if kind_name:
            table = _join_response_events(table, kind_name)
        time_names = find_columns_by_alias("rt", table.names)
        time_name = "response_time" if "response_time" in table else next(iter(time_names), None)
        notes: list[str] = []
        if time_name and not has_scores and (result := _score_go_no_go(table, time_name)):
            table, notes = result
        elif not has_scores and "correct" not in table:
            table = _split_scored_labels(table)
        if "condition" not in table and kind_name != "trial_type":
            roles["condition"] = "trial_type"
        time_unit = None
        if time_name:
            roles["rt"] = time_name
            time_unit = verify_time_unit(table, time_name, _get_stated_unit(file.path, time_name))
        dropped_rows = {"event that is not a trial": len(events) - len(table)}
        return ParsedFile(
            [TrialRows(table, roles)], time_unit, dropped_rows=dropped_rows, notes=notes
        )
