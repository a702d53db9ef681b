"""CSV and TSV. The text is parsed once; a large file waits on disk, by column, to be typed."""

import csv
import io
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any
from uuid import uuid4

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.csv

from gap_core.errors import InputError
from gap_core.io.decoding import encoding_of, open_text, refusing_unreadable
from gap_core.io.limits import check_size
from gap_core.io.numerals import number_style
from gap_core.io.parts import HEAD_ROWS, Part, Reader, find_header, in_memory, parquet_part
from gap_core.io.text import clean, counted, fold

BLOCK_BYTES = 2**22
SPILL_BYTES = 2**26
_QUOTE_CURE = "Look for an unclosed quote, or a separator in a cell that is not in quotes."


def _records(lines: Any, delimiter: str) -> Iterator[list[str]]:
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True)


def _usual_width(rows: list[list[str]]) -> tuple[int, int]:
    """How many rows have the commonest number of cells above one, and that number."""
    widths = Counter(len(row) for row in rows if len(row) > 1)
    return max(((count, width) for width, count in widths.items()), default=(0, 1))


class _Utf8(io.RawIOBase):
    """Lines of text as the bytes that Arrow reads."""

    def __init__(self, text: IO[str]) -> None:
        self._text, self._ready = text, b""

    def readable(self) -> bool:
        return True

    def read(self, size: int = -1) -> bytes:
        if len(self._ready) < size:
            self._ready += self._text.read(size).encode()
        block, self._ready = self._ready[:size], self._ready[size:]
        return block


@dataclass
class _Body:
    """The rows below the header."""

    path: Path
    delimiter: str
    width: int
    first_row: int

    def __post_init__(self) -> None:
        self.skipped: list[int] = []
        self._short_blanks: list[int] = []
        self._ragged: Any = None

    def _on_ragged(self, row: Any) -> str:
        if clean(row.text).strip(f'{self.delimiter}"` '):
            self._ragged = row
            return "error"
        self._short_blanks.append(row.number - 1)
        return "skip"

    def batches(self, text: IO[str]) -> Iterator[pa.RecordBatch]:
        names = list(map(str, range(self.width)))
        blank_rows, seen = list[int](), 0
        try:
            for batch in pyarrow.csv.open_csv(
                _Utf8(text),
                pyarrow.csv.ReadOptions(column_names=names, block_size=BLOCK_BYTES, use_threads=False),
                pyarrow.csv.ParseOptions(
                    delimiter=self.delimiter,
                    newlines_in_values=True,
                    ignore_empty_lines=False,
                    invalid_row_handler=self._on_ragged,
                ),
                pyarrow.csv.ConvertOptions(
                    column_types=dict.fromkeys(names, pa.string()), null_values=[""], strings_can_be_null=True
                ),
            ):
                self._refuse_swallowed_rows(batch, seen)
                blank = _blank_rows(batch)
                blank_rows.extend(seen + np.flatnonzero(blank))
                seen += len(batch)
                check_size(str(self.path), seen, self.width)
                yield batch.filter(pl.Series(~blank).to_arrow()) if blank.any() else batch
        except pa.ArrowInvalid as error:
            if row := self._ragged:
                raise InputError(
                    f"{self.path}, row {self.first_row + row.number - 1} has "
                    f"{counted(row.actual_columns, 'cell')} where the table has {self.width}: "
                    f"{row.text[:60]!r}. {_QUOTE_CURE} If the row is a note, delete it."
                ) from None
            if "Empty CSV" not in str(error):
                raise InputError(f"{self.path} is not readable as a table ({error}). {_QUOTE_CURE}") from None
        if blank_rows or self._short_blanks:
            parsed = np.delete(np.arange(seen + len(self._short_blanks)), self._short_blanks)
            self.skipped = sorted(self.first_row + int(i) for i in [*parsed[blank_rows], *self._short_blanks])

    def _refuse_swallowed_rows(self, batch: pa.RecordBatch, seen: int) -> None:
        """A quote left open in the last column takes in the rows below without upsetting any count."""
        last = pl.Series(batch.column(self.width - 1))
        for index in last.str.contains("\n", literal=True).arg_true():
            taken = last[index].strip().split("\n")[1:]
            if taken and all(line.count(self.delimiter) == self.width - 1 for line in taken):
                row = self.first_row + seen + index
                raise InputError(f"{self.path}, row {row} opens a quote and does not close it. Close it.")


def _blank_rows(batch: pa.RecordBatch) -> np.ndarray:
    blank = np.ones(len(batch), bool)
    for position in range(batch.num_columns):
        blank &= (pl.Series(batch.column(position)).str.strip_chars() == "").fill_null(True).to_numpy()
        if not blank.any():
            break
    return blank


def _gather(batches: Iterator[pa.RecordBatch], spill: Path) -> tuple[int, Reader]:
    """The row count and a reader, from memory or, past `SPILL_BYTES`, from a Parquet file."""

    def next_table() -> pa.Table | None:
        held, size = [], 0
        while size < SPILL_BYTES and (batch := next(batches, None)) is not None:
            held.append(batch)
            size += batch.get_total_buffer_size()
        return pa.Table.from_batches(held) if held else None

    first, table = next_table(), next_table()
    if first is None or table is None:
        return (0, lambda _: []) if first is None else (first.num_rows, in_memory(first))
    import pyarrow.parquet as pq

    options = {"compression": "lz4", "write_statistics": False, "dictionary_pagesize_limit": 2**13}
    with pq.ParquetWriter(spill, first.schema, **options) as writer:
        writer.write_table(first)
        while table is not None:
            writer.write_table(table)
            table = next_table()
    part = parquet_part(spill)
    return part.rows, part.read


def delimited_part(path: Path, scratch: Path) -> Part:
    csv.field_size_limit(2**30)
    with refusing_unreadable(path):
        encoding = encoding_of(path)
    with open_text(path, encoding) as text:
        lines = list(islice(text, HEAD_ROWS))
    heads = {delimiter: list(_records(lines, delimiter)) for delimiter in ",;\t|"}
    delimiter = max(heads, key=lambda each: _usual_width(heads[each]))
    if 2 * _usual_width(heads[delimiter])[0] < sum(map(bool, heads[delimiter])) - 10:
        delimiter = ","  # a single column, in which some other separator turns up now and then
    head = heads[delimiter]
    top = find_header(head, str(path))
    header, rows = head[top], head[top + 1 :]
    named = max(position for position, name in enumerate(header, 1) if name.strip())
    width = max(named, _usual_width(rows)[1])
    check_size(str(path), 0, width)
    for number, row in enumerate(rows, top + 2):
        if any(map(clean, row[len(header) :])):
            raise InputError(f"{path}, row {number} has more cells than the header has names. {_QUOTE_CURE}")

    body = _Body(path, delimiter, width, top + 2)
    with open_text(path, encoding) as text, TemporaryFile("w+", encoding="utf-8", dir=scratch) as tidied:
        records = _records(iter(text.readline, ""), delimiter)
        for _ in range(top + 1):
            next(records)
        if any(f"{delimiter} " in line for line in lines[top : top + 1]):
            # Arrow does not see a quote that follows a space, so such a file is written out again.
            csv.writer(tidied, delimiter=delimiter, lineterminator="\n").writerows(records)
            tidied.seek(0)
            text = tidied
        count, read = _gather(body.batches(text), scratch / f"{uuid4().hex}.parquet")
    marked = {cell for row in rows[: 20_000 // width + 1] for cell in row if "." in cell or "," in cell}
    notes = [f"{path.name} was read as Windows-1252. If accents look wrong, save it as UTF-8."]
    return Part(
        str(path),
        (header + [""] * width)[:width],
        count,
        read,
        number_style(map(fold, marked), delimiter),
        body.first_row,
        body.skipped,
        notes if encoding == "cp1252" else (),
    )
