"""A table of text cells that knows each row's position in its file."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
lazy import pandas as pd

from glancelab.data.paths import PathLike
from glancelab.errors import GlancelabError

# An alias is lazy, whereas a dataclass evaluates its annotations and would import pandas.
type Column = pd.Series
type Cells = pd.DataFrame


def normalize_column_name(name: str) -> str:
    """Return a column's key: its name without differences of letter case and spacing."""
    return re.sub(r"[\s_-]+", "_", name.strip().casefold())


@dataclass(frozen=True, eq=False)
class Table:
    """The cells of a file, as trimmed text. An empty cell is "".

    Attributes
    ----------
    path : path
        The file, for error messages.
    cells : DataFrame
        Columns of dtype `str`, by key (see `normalize_column_name`). The index holds each row's
        line number.
    headers : mapping of str to str
        Each column's name as the file spells it, or a description of a derived column.
    ambiguous_names : frozenset of str
        Keys that several different columns have. Later ones are stored as `key.POSITION`.
    row_noun : str
        What the index counts: "line", "row" or "record".
    """

    path: PathLike
    cells: Cells
    headers: Mapping[str, str] = field(default_factory=dict)
    ambiguous_names: frozenset[str] = frozenset()
    row_noun: str = "line"
    _encoded_columns: dict[str, Column] = field(default_factory=dict, init=False, repr=False)

    @classmethod
    def from_columns(
        cls,
        path: PathLike,
        columns: Iterable[tuple[str, Sequence[str] | pd.Series]],
        lines: Sequence[int] | np.ndarray,
        row_noun: str = "line",
    ) -> Table:
        """Build a table from (header, text cells) pairs. A column without a header is omitted."""
        arrays: dict[str, pd.api.extensions.ExtensionArray] = {}
        headers = {}
        ambiguous_names = set()
        for position, (header, values) in enumerate(columns, 1):
            name = normalize_column_name(header)
            array = pd.array(values, dtype="str")
            if not name or (name in arrays and arrays[name].equals(array)):
                continue
            if name in arrays:
                ambiguous_names.add(name)
                name = f"{name}.{position}"
            arrays[name] = array
            headers[name] = header.strip()
        cells = pd.DataFrame(arrays, index=pd.Index(lines, dtype=int), copy=False)
        return cls(path, cells, headers, frozenset(ambiguous_names), row_noun)

    @property
    def names(self) -> list[str]:
        """The columns' keys, in file order."""
        return self.cells.columns.tolist()

    @property
    def lines(self) -> np.ndarray:
        """Each row's line number."""
        return self.cells.index.to_numpy()

    def __len__(self) -> int:
        return len(self.cells)

    def __contains__(self, name: object) -> bool:
        return name in self.cells.columns

    def __getitem__(self, name: str) -> pd.Series:
        if name in self.ambiguous_names:
            raise GlancelabError(f"{self.path}: two columns are named {name!r}. Rename one.")
        return self.cells[name]

    def encode_column(self, name: str) -> pd.Series:
        """Return a column as a categorical, on which repeated tests of its values are cheap."""
        if name not in self._encoded_columns:
            codes, distinct_cells = self[name].factorize()
            values = pd.Categorical.from_codes(codes, distinct_cells, validate=False)
            self._encoded_columns[name] = pd.Series(values, self.cells.index)
        return self._encoded_columns[name]

    def get_header(self, name: str) -> str:
        """Return the column's name as the file spells it."""
        return self.headers.get(name, name)

    def get_required(self, name: str) -> list[str]:
        """Return the cells of a column in which every row must have a value."""
        if not len(self):
            raise GlancelabError(f"{self.path}: the table has a header but no rows.")
        is_empty = self[name] == ""
        if is_empty.any():
            header = self.get_header(name)
            raise self.make_error(is_empty, f"no {header}. Fill it in or remove the row.")
        return self[name].tolist()

    def select_rows(self, rows: Sequence[int] | np.ndarray | pd.Series) -> Table:
        """Return the rows at these positions, or where this Boolean mask is true."""
        return replace(self, cells=self.cells.iloc[np.asarray(rows)])

    def assign_column(
        self, name: str, values: str | Sequence[str] | np.ndarray | pd.Series, header: str = ""
    ) -> Table:
        """Return a table in which `name` holds `values`. `header` says where they come from."""
        cells = values if isinstance(values, str) else pd.array(values, dtype="str").fillna("")
        return replace(
            self,
            cells=self.cells.assign(**{name: cells}),
            headers={**self.headers, name: header or self.get_header(name)},
            ambiguous_names=self.ambiguous_names - {name},
        )

    def make_error(self, is_faulty: np.ndarray | pd.Series, problem: str) -> GlancelabError:
        """Return an error that names the first row where the mask `is_faulty` is true."""
        line = self.lines[np.argmax(np.asarray(is_faulty))]
        return GlancelabError(f"{self.path}, {self.row_noun} {line}: {problem}")
