"""The trial-by-trial files of PsychoPy, and of PsychoJS as Pavlovia runs it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from glancelab.analysis.readers.protocol import ParsedFile, TrialFile
from glancelab.analysis.readers.psychopy_components import find_components
from glancelab.analysis.readers.psychopy_loops import (
    STAIRCASE_ROLES,
    STAIRCASE_SCORE_KEY,
    Loops,
    add_staircase_columns,
    find_loops,
    get_stems,
    remove_loop_prefixes,
)
from glancelab.analysis.readers.response_sources import (
    ResponseSource,
    SourceSelection,
    find_practice_responses,
    find_score_column,
    find_true_cells,
    select_sources,
    split_by_source,
)
from glancelab.analysis.readers.roles import TIME_ROLES, find_columns_by_alias, format_column_option
from glancelab.data.tables.grid import NoHeaderError
from glancelab.data.tables.table import Table
from glancelab.data.tables.values import is_missing
from glancelab.errors import GlancelabError


def _is_header(names: list[str]) -> bool:
    suffixes = (".thisn", ".thistrialn", ".corr", ".keys")
    return len(names) > 1 and any(name.endswith(suffixes) and "," not in name for name in names)


def _is_summary_header(names: list[str]) -> bool:
    return "order" in names and any(name.endswith("_raw") for name in names) and "n" in names


class PsychoPyReader:
    """Reads one task for each response component in each loop."""

    name = "PsychoPy"

    def recognize(self, file: TrialFile) -> bool:
        """Return whether the header has a loop's counter or a keyboard's column."""
        return file.has_header(_is_header) or file.has_header(_is_summary_header)

    def read(self, file: TrialFile) -> ParsedFile:
        """Return the trials. A row belongs to the innermost loop that counts it."""
        if not file.has_header(_is_header):
            raise NoHeaderError(
                f"{file.path}: this is PsychoPy's summary by condition, not its trials. Give the "
                "session's trial-by-trial CSV file, which has a column such as trials.thisN."
            )
        table = _fill_observer(file.read_table(_is_header, "PsychoPy's columns"))
        loops = find_loops(table)
        table, new_keys = remove_loop_prefixes(table, loops, file.user_columns.values())
        table, is_staircase = add_staircase_columns(table, loops)
        logged_table = table
        table, components = find_components(table, loops)
        for key in new_keys.keys() & set(table.names):
            table = table.assign_column(key, table[new_keys[key]])
        sources = [_restrict_to_loops(source, loops, new_keys) for source in components]
        sources = _attach_staircases(table, sources, is_staircase)
        selection = _select_trial_sources(file, table, sources)
        selection = _add_unlogged_misses(logged_table, selection, loops)
        is_practice = loops.is_practice.copy()
        is_practice |= find_practice_responses(table, selection, "response")
        return split_by_source(
            file,
            table,
            selection,
            is_practice=is_practice,
            get_tasks=lambda source: _name_tasks(source, selection.sources, loops),
            time_unit="s",
        )


def _fill_observer(table: Table) -> Table:
    """Apply an id that was logged in only some rows to the whole file."""
    for key in find_columns_by_alias("observer", table.names):
        ids = set(table[key].unique().tolist())
        if "" in ids and len(ids) == 2:
            table = table.assign_column(key, max(ids))
    return table


def _restrict_to_loops(
    source: ResponseSource, loops: Loops, new_keys: dict[str, str]
) -> ResponseSource:
    """Remove a component's rows that are not trials, and add its prefixed column keys."""
    prefixed_keys = [key for key, new_key in new_keys.items() if new_key in source.column_keys]
    source = replace(source, column_keys=[*source.column_keys, *prefixed_keys])
    if "correct" in source.roles:
        return source
    if not loops.rows:
        return replace(source, is_logged=source.is_logged & (source.is_logged.sum() > 1))
    is_logged = source.is_logged & (loops.innermost != "")
    # PsychoJS writes a response given before a loop into the loop's first row.
    is_later_row = np.isin(loops.innermost, list(set(loops.innermost[is_logged]))) & ~loops.is_first
    if is_later_row.any() and not (is_logged & is_later_row).any():
        is_logged = np.zeros_like(is_logged)
    return replace(source, is_logged=is_logged)


def _attach_staircases(
    table: Table, sources: Sequence[ResponseSource], is_staircase: np.ndarray
) -> list[ResponseSource]:
    """Give staircase rows a level, and the staircase's own score if no component scores them."""
    if not is_staircase.any():
        return list(sources)
    needs_score = ~is_missing(table[STAIRCASE_SCORE_KEY])
    result = []
    for source in sources:
        if "correct" in source.roles:
            needs_score &= ~source.is_logged
        is_used = (source.is_logged & is_staircase).any()
        result.append(
            replace(source, roles={**source.roles, **STAIRCASE_ROLES}) if is_used else source
        )
    if needs_score.any():
        responders = [source for source in result if (source.is_logged & needs_score).any()]
        roles: dict[str, str | None] = {**STAIRCASE_ROLES, "correct": STAIRCASE_SCORE_KEY}
        column_keys = [f"{name}.response" for name in get_stems(table, "intensity")]
        if len(responders) == 1:
            result.remove(responders[0])
            roles = {**responders[0].roles, **roles}
            column_keys += responders[0].column_keys
        result.append(ResponseSource("staircase", needs_score, roles, column_keys))
    return result


def _select_trial_sources(
    file: TrialFile, table: Table, sources: Sequence[ResponseSource]
) -> SourceSelection:
    """Choose between the components' columns and those that the experiment's own code added."""
    scored_sources = [source for source in sources if "correct" in source.roles]
    score_key = find_score_column(table)
    if score_key and scored_sources and "correct" not in file.user_columns:
        score_key = _reconcile_scores(table, score_key, scored_sources)
    selection = select_sources(file, table, sources, score_key)
    source_roles = {
        role
        for role in ("response", "rt", "truth")
        if find_columns_by_alias(role, table.names) or file.user_columns.get(role)
    }
    if any(map(file.user_columns.get, TIME_ROLES)):
        source_roles.add("rt")
    if not selection.sources or (
        not scored_sources
        and not any(set(file.user_columns.values()) & set(source.column_keys) for source in sources)
        and (
            {"response", "truth"} <= source_roles or (selection.score_key and "rt" in source_roles)
        )
    ):
        has_outcome = bool(selection.score_key or source_roles - {"truth"})
        selected_source = ResponseSource("", np.full(len(table), has_outcome), {})
        return SourceSelection([selected_source], selection.score_key)
    return replace(
        selection,
        sources=[_assign_truth(table, source, selection.score_key) for source in selection.sources],
    )


def _assign_truth(table: Table, source: ResponseSource, score_key: str | None) -> ResponseSource:
    """Treat a conditions file's column `correct` as the right response if it holds responses."""
    response_key = source.roles.get("response")
    if not response_key or find_columns_by_alias("truth", table.names):
        return source
    for key in find_columns_by_alias("correct", table.names):
        values = set(table[key][source.is_logged].unique().tolist()) - {""}
        is_response = values and values <= set(table[response_key].unique().tolist())
        if key != score_key and is_response and "correct" in source.roles:
            return replace(source, roles={**source.roles, "truth": key})
    return source


def _reconcile_scores(
    table: Table, score_key: str, sources: Sequence[ResponseSource]
) -> str | None:
    """Return `score_key` if it replaces the components' scores, and None if it adds nothing."""
    is_correct = find_true_cells(table[score_key])
    has_score = ~is_missing(table[score_key])
    conflicting_key = None
    for source in sources:
        component_key = str(source.roles["correct"])
        rows = source.is_logged & has_score
        component_scores = find_true_cells(table[component_key])[rows]
        response_key = source.roles.get("response") or score_key
        is_equal = (table[response_key] == table[score_key]).to_numpy()[rows]
        if not rows.any():
            continue
        if (component_scores == is_correct[rows]).all() or (component_scores == is_equal).all():
            if component_scores.any():
                return None
        elif component_scores.any():
            conflicting_key = component_key
    if conflicting_key:
        headers = [table.get_header(conflicting_key), table.get_header(score_key)]
        raise GlancelabError(
            f"{table.path}: the scores in {headers[0]} and {headers[1]} differ. Choose with "
            f"{format_column_option('correct', headers[0])} or "
            f"{format_column_option('correct', headers[1])}."
        )
    return score_key if any((source.is_logged & has_score).any() for source in sources) else None


def _add_unlogged_misses(table: Table, selection: SourceSelection, loops: Loops) -> SourceSelection:
    """Count a loop's blank rows as misses, for which PsychoPy logs `None` and PsychoJS nothing."""
    is_complete = np.ones(len(table), bool)
    if not get_stems(table, "ran"):
        # Only PsychoJS has `ran`. PsychoPy saves the row in which an experiment was aborted.
        is_complete[-1:] = False
    sources = []
    for source in selection.sources:
        key = source.roles.get("response") or ""
        if "correct" not in source.roles and key in table and not (table[key] == "None").any():
            source_loops = _get_loop_names(source, loops) - {""}
            for other in selection.sources:
                if other is not source:
                    source_loops -= _get_loop_names(other, loops)
            is_miss = np.isin(loops.innermost, list(source_loops)) & is_complete
            sources.append(replace(source, is_logged=source.is_logged | is_miss))
        else:
            sources.append(source)
    return replace(selection, sources=sources)


def _get_loop_names(source: ResponseSource, loops: Loops) -> set[str]:
    return set(loops.innermost[source.is_logged])


def _name_tasks(
    source: ResponseSource, sources: Sequence[ResponseSource], loops: Loops
) -> np.ndarray | None:
    """Name each row's task after its loop, and after `source` too if the loop has several."""
    if not source.name:
        return None
    source_loops = _get_loop_names(source, loops)
    row_loops = loops.innermost[source.is_logged]
    if any(
        source_loops & _get_loop_names(other, loops) for other in sources if other is not source
    ):
        return np.where(row_loops == "", source.name, row_loops + f" {source.name}")
    return np.where(row_loops == "", source.name, row_loops)
