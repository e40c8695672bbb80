"""Any table of timestamps and positions, by its column names or by the roles in `columns`."""

import re
from collections.abc import Mapping

from glancelab.data.tables.files import TableFile
from glancelab.data.tables.grid import NoHeaderError
from glancelab.data.tables.table import normalize_column_name
from glancelab.errors import GlancelabError
from glancelab.shape.gaze_files.layout import (
    POSITION_ROLES,
    POSITION_UNIT_PATTERNS,
    ROLES,
    TIME_UNIT_PATTERNS,
    Layout,
    override_layout,
    resolve_columns,
)
from glancelab.shape.gaze_files.protocol import RawGaze
from glancelab.shape.gaze_files.settings import GazeSettings
from glancelab.shape.gaze_files.table_reader import read_layout
from glancelab.validation.options import format_entry

_UNIT_SUFFIX = r"(?:_[(\[]?(?:{})[)\]]?)?"
_TIME_SUFFIX = _UNIT_SUFFIX.format("|".join(TIME_UNIT_PATTERNS.values()))
_POSITION_SUFFIX = _UNIT_SUFFIX.format("|".join(POSITION_UNIT_PATTERNS.values()))
_PATTERNS = {
    "time": f"(t|time|time_?stamp|seconds){_TIME_SUFFIX}",
    **{axis: f"(gaze_?|pos_)?{axis}(_?pos)?{_POSITION_SUFFIX}" for axis in "xy"},
    **{
        f"{eye}_{axis}": f"(gaze_)?({eye}_?(gaze_)?{axis}|{axis}_?{eye}){_POSITION_SUFFIX}"
        for eye in ("left", "right")
        for axis in "xy"
    },
}
_GROUPS = ("observer", "subject", "participant", "session", "block", "recording", "trial")
_GROUP_SUFFIXES = ("", "_id", "id", "_index", "_number", "_nr")


def _find_candidates(names: list[str], columns: Mapping[str, str]) -> dict[str, list[str]]:
    """Return the columns that could have each role in use, or nothing if a role has none."""
    candidates = {
        role: [columns[role]]
        if role in columns
        else [name for name in names if re.fullmatch(pattern, name)]
        for role, pattern in _PATTERNS.items()
    }
    pairs = [pair for pair in POSITION_ROLES.values() if not columns.keys().isdisjoint(pair)]
    if not pairs:
        pairs = [pair for pair in POSITION_ROLES.values() if all(map(candidates.get, pair))]
        pairs = pairs[:1] if POSITION_ROLES[""] in pairs else pairs
    roles = ["time", *(role for pair in pairs for role in pair)]
    if not pairs or not all(map(candidates.get, roles)):
        return {}
    return {role: candidates[role] for role in roles}


class PlainReader:
    """The `GazeReader` for tables that no other reader recognises."""

    name = "table"

    def can_read(self, file: TableFile) -> bool:
        """Return True: `read` reports a missing header, with the file's columns."""
        return True

    def read(self, file: TableFile, columns: Mapping[str, str], settings: GazeSettings) -> RawGaze:
        """Return the samples."""
        keys = {role: normalize_column_name(header) for role, header in columns.items()}

        def is_header(names: list[str]) -> bool:
            candidates = _find_candidates(names, keys)
            return any(matches[0] in names for matches in candidates.values())

        try:
            table = file.read_table(is_header, "the columns time, x and y")
        except NoHeaderError as error:
            raise NoHeaderError(
                f"{error} Name them with {format_entry('columns', 'ROLE', 'NAME')}; "
                f"the roles are {', '.join(ROLES)}."
            ) from error
        resolve_columns(table, columns)
        for role, matches in _find_candidates(table.names, keys).items():
            if len(matches) > 1:
                first, second = map(table.get_header, matches[:2])
                raise GlancelabError(
                    f"{file.path}: {first} and {second} could each be meant. Choose with "
                    f"{format_entry('columns', role, 'NAME')}."
                )
            keys[role] = matches[0]
        groups = {
            role: role + suffix
            for role in _GROUPS
            for suffix in reversed(_GROUP_SUFFIXES)
            if role + suffix in table
        }
        layout = Layout(table, keys["time"], {}, groups=groups, max_jitter_seconds=0)
        return read_layout(override_layout(layout, keys), settings)
