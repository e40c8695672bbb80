"""Reading tables whose columns are named by the format: JSON records."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
lazy import pandas as pd

from glancelab.data.paths import PathLike
from glancelab.data.tables.grid import Body, Column, Row, check_cell_count
from glancelab.errors import GlancelabError

JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
_VALUE_START = re.compile(r"\S")


@dataclass(frozen=True, eq=False)
class NamedColumns:
    """Columns of dtype `str` under their names. There is no header to search for."""

    columns: Mapping[str, Column]
    row_noun = "record"

    @property
    def head(self) -> list[Row]:
        """The names, as the only row that could be the header."""
        return [Row(0, list(self.columns))]

    def read_body(self, header: Row) -> Body:
        """Return all rows, numbered from 1."""
        columns = list(self.columns.values())
        return Body(columns, np.arange(len(columns[0])) + 1)


def _format_value(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value)


def tabulate_records(path: PathLike, records: Sequence[Mapping[str, object]]) -> NamedColumns:
    """Return a column per key. An absent key gives "", and a value that is not text its JSON."""
    keys = dict.fromkeys(key for record in records for key in record)
    check_cell_count(path, len(records), len(keys))
    return NamedColumns(
        {
            key: pd.Series([_format_value(record.get(key, "")) for record in records], dtype="str")
            for key in keys
        }
    )


def _parse_documents(path: PathLike, text: str) -> list[Any]:
    """Return the JSON values that follow each other in `text`, as in NDJSON."""
    decoder = json.JSONDecoder()
    documents = []
    position = 0
    try:
        while start := _VALUE_START.search(text, position):
            document, position = decoder.raw_decode(text, start.start())
            documents.append(document)
    except (ValueError, RecursionError) as error:
        raise GlancelabError(f"{path}: not valid JSON ({error}).") from None
    return documents


def read_json_records(path: PathLike, text: str) -> list[NamedColumns]:
    """Return the table in JSON objects: one per line, in lists, or under the key `trials`."""
    documents = _parse_documents(path, text)
    records: list[dict[str, Any]] = []
    for document in documents:
        contents = document.get("trials") if isinstance(document, dict) else document
        if isinstance(contents, list):
            # A file of several participants is a list of their lists.
            for item in contents:
                records += item if isinstance(item, list) else [item]
        elif len(documents) > 1:
            records.append(document)
    if not records or not all(isinstance(record, dict) for record in records):
        return []
    # The player's jsPsych export nests its trial table in the records.
    if any("glancelab_rows" in record for record in records):
        records = [row for record in records for row in record.get("glancelab_rows", [])]
    return [tabulate_records(path, records)]
