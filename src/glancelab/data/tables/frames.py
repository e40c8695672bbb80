"""Tables whose columns have types: DataFrames and Parquet files."""

lazy import pandas as pd
lazy import pyarrow as pa
lazy from pyarrow import parquet

from glancelab.data.paths import PathLike
from glancelab.data.tables.grid import check_cell_count
from glancelab.data.tables.records import NamedColumns
from glancelab.errors import GlancelabError


def _format_column(values: pd.Series) -> pd.Series:
    if values.dtype.kind == "m":
        values = values.dt.total_seconds()
    try:
        cells = pd.Series(pa.array(values).cast(pa.large_string()), dtype="str")
    except pa.ArrowException, OverflowError:  # The values are nested, or of mixed types.
        cells = pd.Series(values.map(str, na_action="ignore").to_numpy(), dtype="str")
    return cells.fillna("")


def tabulate_frame(path: PathLike, frame: pd.DataFrame) -> NamedColumns:
    """Return the columns and named index levels of `frame` as text. A missing value is ""."""
    if frame.columns.has_duplicates:
        name = frame.columns[frame.columns.duplicated()][0]
        raise GlancelabError(f"{path}: two columns are named {name!r}. Rename one.")
    levels = [name for name in frame.index.names if name is not None and name not in frame]
    if levels:
        frame = frame.reset_index(levels)
    return NamedColumns({str(name): _format_column(values) for name, values in frame.items()})


def read_parquet(path: PathLike) -> NamedColumns:
    """Return the table in a Parquet file."""
    try:
        with parquet.ParquetFile(path) as file:
            check_cell_count(path, file.metadata.num_rows, file.metadata.num_columns)
            frame = file.read().to_pandas()
    except (pa.ArrowException, OSError) as error:
        cause = " ".join(str(error).split())
        raise GlancelabError(f"{path}: not a readable Parquet file ({cause})") from error
    return tabulate_frame(path, frame)
