"""glancelab's own trial table, also after another program has saved it again."""

from glancelab.analysis.readers.protocol import ParsedFile, TrialFile, TrialRows
from glancelab.analysis.readers.roles import ROLES


def has_standard_columns(names: list[str]) -> bool:
    """Return whether `names` has the columns that only glancelab's trial table has."""
    return {"observer", "observer_kind", "paradigm", "voided"} <= set(names)


def has_foreign_user_columns(file: TrialFile) -> bool:
    """Return whether `file` is a model's table, and the user named the columns of another file."""
    names = set(filter(None, file.user_columns.values()))
    if not names or file.has_header(names.issubset):
        return False
    table = file.read_table(has_standard_columns, "the trial table's columns")
    return bool(table["observer_kind"].eq("model").all())


class OwnTableReader:
    """Reads the table that `run`, `export` and `evaluate --trials` write."""

    name = "glancelab"

    def recognize(self, file: TrialFile) -> bool:
        """Return whether the header has the standard columns."""
        return file.has_header(has_standard_columns)

    def read(self, file: TrialFile) -> ParsedFile:
        """Return the table, in which each column has the role of its name."""
        table = file.read_table(has_standard_columns, "the trial table's columns")
        roles = {role: role if role in table else None for role in ROLES}
        return ParsedFile([TrialRows(table, roles)], time_unit="s", all_rows_are_trials=True)
