"""Any table with one row per trial, as R, pandas, MATLAB or a spreadsheet writes it."""

from functools import partial

from glancelab.analysis.readers.protocol import ParsedFile, TrialFile, TrialRows
from glancelab.analysis.readers.roles import find_columns_by_alias, format_column_option


def _describe_header() -> str:
    return (
        "a column `correct`, or `truth` and `response`. Name yours, as in "
        f"{format_column_option('correct', 'NAME')}; the other main roles are observer, stimulus, "
        "truth, response, rt_s, rt_ms, level and condition"
    )


def _is_header(file: TrialFile, names: list[str]) -> bool:
    # A title may say "Accuracy"; a header has more than one cell.
    if len(set(names) - {""}) < 2:
        return False
    if user_names := set(filter(None, file.user_columns.values())):
        return not user_names.isdisjoint(names)
    if find_columns_by_alias("correct", names):
        return True
    has_response = find_columns_by_alias("response", names)
    return bool(
        has_response and any(find_columns_by_alias(role, names) for role in ("truth", "rt"))
    )


class PlainTableReader:
    """Reads a table whose columns have usual names, or are named by the user."""

    name = "plain table"

    def recognize(self, file: TrialFile) -> bool:
        """Return whether the file has a header with a score or a column that the user named."""
        return file.has_header(partial(_is_header, file))

    def read(self, file: TrialFile) -> ParsedFile:
        """Return the table as it is."""
        user_names = ", ".join(filter(None, file.user_columns.values()))
        expected = f"the columns {user_names}" if user_names else _describe_header()
        return ParsedFile([TrialRows(file.read_table(partial(_is_header, file), expected))])
