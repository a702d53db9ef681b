"""Parquet files."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from gap_core.errors import InputError
from gap_core.io.limits import check_size
from gap_core.io.part import Part

_NUMERIC = (pa.bool_(), pa.float32(), pa.float64(), pa.int8(), pa.int16(), pa.int32(), pa.int64())


@contextmanager
def _refusing_damage(path: Path) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError, pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        reason = str(error).partition("\n")[0]
        raise InputError(f"{path} is not a readable Parquet file ({reason}). Export it again.") from None


def _start(file: pq.ParquetFile, names: Sequence[str], rows: int) -> pa.Table:
    batches = []
    for batch in file.iter_batches(rows, columns=names):
        batches.append(batch)
        if sum(map(len, batches)) >= rows:
            break
    return pa.Table.from_batches(batches)[:rows]


def parquet_part(path: Path) -> Part:
    """Read a Parquet file.

    Polars is quicker at flags and numbers, and Arrow at text, which it can leave as a dictionary.
    """
    with _refusing_damage(path), pq.ParquetFile(path) as file:
        metadata, schema = file.metadata, file.schema_arrow
    names = schema.names
    check_size(str(path), metadata.num_rows, len(names))
    # Polars panics at a file in which any column's time zone is an offset such as +05:30.
    has_offsets = any(re.search(r"tz=[-+]", str(kind)) for kind in schema.types)
    numeric = {each.name for each in schema if each.type in _NUMERIC and not has_offsets}
    # Text that takes under three bytes a row was stored as a dictionary.
    chunks = map(metadata.row_group(0).column, range(metadata.num_columns)) if metadata.num_rows else ()
    repetitive = {
        each.path_in_schema for each in chunks if each.total_uncompressed_size < 3 * each.num_values
    }
    scan = pl.scan_parquet(path, glob=False, hive_partitioning=False)

    def read(positions: Sequence[int], rows: int) -> list[pa.ChunkedArray]:
        wanted = [names[position] for position in positions]
        arrays: dict[str, pa.ChunkedArray] = {}
        with _refusing_damage(path):
            if numbers := [position for position in positions if names[position] in numeric]:
                for series in scan.select(pl.nth(numbers)).head(rows).collect():
                    arrays[series.name] = pa.chunked_array([part.to_arrow() for part in series.get_chunks()])
            if others := [name for name in wanted if name not in numeric]:
                labels = [name for name in others if name in repetitive]
                with pq.ParquetFile(
                    path, metadata=metadata, read_dictionary=labels, pre_buffer=False
                ) as file:
                    whole = rows == metadata.num_rows
                    table = file.read(others) if whole else _start(file, others, rows)
                arrays |= {name: table.column(name) for name in others}
        return [arrays[name] for name in wanted]

    return Part(str(path), names, metadata.num_rows, read)
