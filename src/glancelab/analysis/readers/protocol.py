"""What a reader of one trial-file format receives and returns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, Protocol

from glancelab.data.tables.files import TableFile
from glancelab.data.tables.table import Table

type TimeUnit = Literal["s", "ms"]


@dataclass(frozen=True, eq=False)
class TrialFile(TableFile):
    """A file that may hold trials.

    It offers `path`, the decoded `text`, `has_header(test)` and `read_table(test, expected)`.

    Attributes
    ----------
    user_columns : mapping of str to (str or None)
        The key of the column that the user gave for each role; None where the user gave `none`.
        They override a reader's roles, so a reader needs them only to select its rows.
    """

    user_columns: Mapping[str, str | None] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class TrialRows:
    """Rows of a file in which each role has one column.

    Attributes
    ----------
    table : Table
        A reader adds what it derives, such as a task's name, with `Table.assign_column`.
    roles : mapping of str to (str or None)
        The key of each role's column. A role that is not listed is looked up by its usual names,
        and None prevents that.
    """

    table: Table
    roles: Mapping[str, str | None] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class ParsedFile:
    """A reader's result. The shared conversion types its cells and checks them.

    Attributes
    ----------
    parts : sequence of TrialRows
        Usually one. A file has several if different columns hold the responses of different tasks.
    time_unit : {"s", "ms"}, optional
        The unit of the column that the reader gives for `rt`, if the format fixes it.
    all_rows_are_trials : bool
        If false, the conversion drops the rows that hold no trial, and scores time-outs as misses.
    dropped_rows : mapping of str to int
        The number of rows that the reader left out, by reason, such as "instruction screen".
    notes : sequence of str
        A sentence for each assumption that the reader made.
    """

    parts: Sequence[TrialRows]
    time_unit: TimeUnit | None = None
    all_rows_are_trials: bool = False
    dropped_rows: Mapping[str, int] = field(default_factory=dict)
    notes: Sequence[str] = ()


class TrialReader(Protocol):
    """The reader of one file format."""

    @property
    def name(self) -> str:
        """The format's name, as the reading shows it."""

    def recognize(self, file: TrialFile) -> bool:
        """Return whether `file` is in this format. It should look at the first lines only."""

    def read(self, file: TrialFile) -> ParsedFile:
        """Parse a recognised file. Raise `GlancelabError` if it can be read in two ways."""
