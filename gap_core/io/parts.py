"""One file or data frame, opened so that a few of its columns can be read at a time."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa

from gap_core.errors import InputError
from gap_core.io.limits import check_size
from gap_core.io.numerals import NumberStyle
from gap_core.io.text import clean, fold, spell

Reader = Callable[[Sequence[int]], list[pa.ChunkedArray]]
HEAD_ROWS = 200  # of a sheet or a text file, enough to find its header and its style
_NUMERIC = (pa.bool_(), pa.float32(), pa.float64(), pa.int8(), pa.int16(), pa.int32(), pa.int64())


@dataclass(frozen=True)
class Part:
    label: str
    header: Sequence[str]
    rows: int
    read: Reader  # the columns at these positions
    style: NumberStyle = field(default_factory=NumberStyle)
    first_row: int = 1  # the number, as a spreadsheet shows it, of the first row below the header
    skipped: Sequence[int] = ()  # the numbers of the empty rows that were left out, ascending
    notes: Sequence[str] = ()

    def row_number(self, index: int) -> int:
        rows_above = np.array(self.skipped) - self.first_row - np.arange(len(self.skipped))
        return self.first_row + index + int(np.searchsorted(rows_above, index, side="right"))

    def positions(self) -> dict[str, int]:
        """Each column's position by its name. An unnamed column counts only if it holds something."""
        names = {}
        for position, name in enumerate(map(clean, self.header)):
            if name or self.read([position])[0].null_count < self.rows:
                names[position] = name or f"column {position + 1}"
        counts = Counter(map(fold, names.values()))
        if twice := next((name for name in names.values() if counts[fold(name)] > 1), None):
            raise InputError(f"{self.label} has two columns named '{twice}'. Rename or delete one.")
        return {name: position for position, name in names.items()}


def find_header(head: Sequence[Sequence[str]], label: str) -> int:
    """The first row that spans the table, which a title or a note above it does not."""
    filled = [{position for position, cell in enumerate(row) if cell.strip().strip("\0")} for row in head]
    if not any(filled):
        raise InputError(f"{label} is empty. Export it again, with a header row and the data below it.")
    widest = max(map(len, filled))
    table_rows = [row for row in filled if len(row) > 1 or (row and widest == 1)]
    counts = Counter(position for row in table_rows for position in row)
    dense = {position for position, count in counts.items() if 2 * count > len(table_rows)}
    for index, row in enumerate(filled):
        unnamed = dense - row
        spans = len(unnamed) <= len(dense) / 4 or unnamed == {min(dense)}  # an index has no name
        if spans and row in table_rows and 2 * len(row) >= widest:
            return index
    return filled.index(table_rows[0])


def in_memory(table: pa.Table) -> Reader:
    return lambda positions: [table.column(position) for position in positions]


@contextmanager
def _refusing_damage(path: Path) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError, pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        reason = str(error).partition("\n")[0]
        raise InputError(f"{path} is not a readable Parquet file ({reason}). Export it again.") from None


def parquet_part(path: Path) -> Part:
    """Polars is the quicker at flags and numbers, and Arrow at text, which it can leave as a dictionary."""
    import pyarrow.parquet as pq

    with _refusing_damage(path), pq.ParquetFile(path) as file:
        metadata, schema = file.metadata, file.schema_arrow
    names = schema.names
    check_size(str(path), metadata.num_rows, len(names))
    numeric = {each.name for each in schema if each.type in _NUMERIC}
    # Text that takes under three bytes a row was stored as a dictionary.
    chunks = map(metadata.row_group(0).column, range(metadata.num_columns)) if metadata.num_rows else ()
    repetitive = {
        each.path_in_schema for each in chunks if each.total_uncompressed_size < 3 * each.num_values
    }
    scan = pl.scan_parquet(path, glob=False, hive_partitioning=False)

    def read(positions: Sequence[int]) -> list[pa.ChunkedArray]:
        wanted = [names[position] for position in positions]
        arrays: dict[str, pa.ChunkedArray] = {}
        with _refusing_damage(path):
            if numbers := [position for position in positions if names[position] in numeric]:
                for series in scan.select(pl.nth(numbers)).collect():
                    arrays[series.name] = pa.chunked_array([part.to_arrow() for part in series.get_chunks()])
            if others := [name for name in wanted if name not in numeric]:
                labels = [name for name in others if name in repetitive]
                with pq.ParquetFile(
                    path, metadata=metadata, read_dictionary=labels, pre_buffer=False
                ) as file:
                    table = file.read(others)
                arrays |= {name: table.column(name) for name in others}
        return [arrays[name] for name in wanted]

    return Part(str(path), names, metadata.num_rows, read)


def _is_loose(column: Any) -> bool:
    """Whether a pandas column holds objects, which may be of mixed types or of none that Arrow knows."""
    return str(column.dtype).startswith(("object", "category", "period", "interval", "Sparse"))


def frame_part(frame: Any, label: str) -> Part:
    """A Polars or pandas table."""
    if hasattr(frame, "collect_schema"):
        table = frame.lazy().cast({pl.Int128: pl.String, pl.UInt128: pl.String}).collect().to_arrow()
    elif hasattr(frame, "iloc"):
        if any(name is not None and name not in frame.columns for name in frame.index.names):
            frame = frame.reset_index()
        arrays = [
            pa.array(column.astype(object).map(spell, na_action="ignore") if _is_loose(column) else column)
            for _, column in frame.items()
        ]
        table = pa.table(arrays, names=list(map(str, frame.columns)))
    else:
        raise InputError(
            f"{label} is a {type(frame).__name__}. Give a Polars or pandas DataFrame, or a path."
        )
    check_size(label, table.num_rows, table.num_columns)
    return Part(label, table.column_names, table.num_rows, in_memory(table))
