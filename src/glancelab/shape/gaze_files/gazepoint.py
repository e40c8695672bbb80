"""Gazepoint Analysis' `all_gaze.csv`, and logs of its Open Gaze API."""

from glancelab.data.tables.files import TableFile
from glancelab.data.tables.table import Table
from glancelab.shape.gaze_files.layout import EyeColumns, Layout, find_column, find_groups
from glancelab.shape.gaze_files.protocol import Coordinates
from glancelab.shape.gaze_files.table_reader import TableReader, parse_measurements

# The header holds the start of the recording, as in TIME(2020/01/01 12:00:00.000).
_TIME_PATTERN = r"time(_?[(.].*)?"
# The "best" point of gaze is unfiltered. The fixation filter's is the last resort.
_PREFIXES = ({"": "bpog"}, {"left": "lpog", "right": "rpog"}, {"": "fpog"})


def _find_prefixes(names: list[str]) -> dict[str, str]:
    for prefixes in _PREFIXES:
        if all(prefix + axis in names for prefix in prefixes.values() for axis in "xy"):
            return prefixes
    return {}


def _is_header(names: list[str]) -> bool:
    return bool(find_column(names, _TIME_PATTERN) and _find_prefixes(names))


def _describe_table(_: TableFile, table: Table) -> Layout:
    eyes = {}
    for eye, prefix in _find_prefixes(table.names).items():
        flag = f"{prefix}v"
        validity = {flag: parse_measurements(table, flag) == 1} if flag in table else {}
        eyes[eye] = EyeColumns(f"{prefix}x", f"{prefix}y", validity)
    media = find_column(table.names, "media_name", "media_id")
    groups = find_groups(table, observer="(participant|subject)(_id)?", session="session_id")
    return Layout(
        table,
        find_column(table.names, _TIME_PATTERN),
        eyes,
        Coordinates("normalized"),
        time_unit="s",
        groups=groups | ({"media": media} if media else {}),
        restarts_clock=True,
    )


READER = TableReader("Gazepoint", _is_header, _describe_table)
