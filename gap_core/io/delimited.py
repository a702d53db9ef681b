"""CSV and TSV. The text is parsed once; a large file waits on disk, by column, to be typed."""

import csv
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import IO, Any, NoReturn
from uuid import uuid4

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.csv
from clevercsv import Detector

from gap_core.errors import InputError
from gap_core.io.limits import check_size
from gap_core.io.margins import HEAD_ROWS, TAIL_ROWS, find_footer, find_header, footer_notes
from gap_core.io.numerals import number_style
from gap_core.io.part import Part, Reader, in_memory
from gap_core.io.text import clean, counted
from gap_core.io.text_files import encoding_of, open_bytes, open_text, refusing_unreadable

BLOCK_BYTES = 2**22
SPILL_BYTES = 2**26
_DIALECT_CHARACTERS = 50_000
_QUOTE_CURE = "Look for an unclosed quote, or a separator in a cell that is not in quotes."


def delimited_part(path: Path, scratch: Path) -> Part:
    csv.field_size_limit(2**30)
    with refusing_unreadable(path):
        encoding = encoding_of(path)
    with open_text(path, encoding) as text:
        lines = list(islice(text, HEAD_ROWS))
    dialect = Detector().detect(
        "".join(lines)[:_DIALECT_CHARACTERS].replace("\0", ""), delimiters=list(",;\t|")
    )
    delimiter = (dialect and dialect.delimiter) or ","
    records = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    line_after, head = zip(*((records.line_num, row) for row in records), strict=True) if lines else ((), ())
    header = find_header(head, str(path))
    top, rows = header.rows.stop, head[header.rows.stop :]
    named = max(position for position, name in enumerate(header.names, 1) if name)
    width = max([named, *(usual for usual, _ in Counter(map(len, filter(any, rows))).most_common(1))])
    check_size(str(path), 0, width)
    for number, row in enumerate(rows, top + 1):
        if len(row) == width and any(map(clean, row[len(header.names) :])):
            raise InputError(f"{path}, row {number} has more cells than the header has names. {_QUOTE_CURE}")

    body, readable, lines_above = _Body(path, delimiter, width, top + 1), path, line_after[top - 1]
    if f"{delimiter} " in lines[lines_above - 1]:
        readable = _without_leading_spaces(path, encoding, delimiter, scratch)
    with refusing_unreadable(path), open_bytes(readable) as stream:
        count, read = _gather(body.batches(stream, encoding, lines_above), scratch / f"{uuid4().hex}.parquet")
    footer, footer_rows = body.footer(rows)
    marked = {
        clean(cell) for row in rows[: 20_000 // width + 1] for cell in row if "." in cell or "," in cell
    }
    notes = header.notes(path.name) + footer_notes(path.name, footer)
    if encoding == "cp1252":
        notes.append(f"{path.name} was read as Windows-1252. If accents look wrong, save it as UTF-8.")
    names, style = (header.names + [""] * width)[:width], number_style(marked, delimiter)
    return Part(str(path), names, count, read, style, top + 1, body.skipped, notes).head(count - footer_rows)


def _without_leading_spaces(path: Path, encoding: str, delimiter: str, scratch: Path) -> Path:
    """Make a copy without leading spaces, since Arrow does not see a quote that follows a space."""
    copy = scratch / f"{uuid4().hex}.csv"
    with open_text(path, encoding) as text, copy.open("w", encoding=encoding) as tidied:
        records = csv.reader(text, delimiter=delimiter, skipinitialspace=True)
        csv.writer(tidied, delimiter=delimiter, lineterminator="\n").writerows(records)
    return copy


@dataclass
class _Body:
    """The rows below the header. Row numbers are those that a spreadsheet shows."""

    path: Path
    delimiter: str
    width: int
    first_row: int
    skipped: list[int] = field(default_factory=list)  # the empty rows
    _ragged: dict[int, str] = field(default_factory=dict)  # rows with too few or too many cells
    _tail: pa.Table | None = None
    _count: int = 0

    def batches(self, stream: IO[bytes], encoding: str, lines_above: int) -> Iterator[pa.RecordBatch]:
        names, unparsed, blank_rows, seen = list(map(str, range(self.width))), list[int](), list[int](), 0

        def on_ragged(row: Any) -> str:
            unparsed.append(row.number - lines_above - 1)
            if clean(row.text).strip(f'{self.delimiter}"` '):
                self._ragged[self.first_row + unparsed[-1]] = row.text
            return "skip" if len(self._ragged) <= TAIL_ROWS else "error"

        try:
            for batch in pyarrow.csv.open_csv(
                stream,
                pyarrow.csv.ReadOptions(
                    column_names=names,
                    skip_rows=lines_above,
                    encoding=encoding,
                    block_size=BLOCK_BYTES,
                    use_threads=False,
                ),
                pyarrow.csv.ParseOptions(
                    delimiter=self.delimiter,
                    newlines_in_values=True,
                    ignore_empty_lines=False,
                    invalid_row_handler=on_ragged,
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
                batch = batch.filter(pl.Series(~blank).to_arrow()) if blank.any() else batch
                earlier = self._tail.to_batches() if self._tail and len(batch) < TAIL_ROWS else []
                self._tail = pa.Table.from_batches([*earlier, batch])[-TAIL_ROWS:]
                yield batch
        except pa.ArrowInvalid as error:
            if self._ragged:
                self._refuse_ragged()
            if "invalid UTF8" in str(error):
                raise UnicodeError from None
            if seen or not any(words in str(error) for words in ("Empty CSV", "Could not skip")):
                raise InputError(f"{self.path} is not readable as a table ({error}). {_QUOTE_CURE}") from None
        self._count = seen + len(unparsed)
        if blank_rows or unparsed:
            parsed = np.delete(np.arange(self._count), unparsed)
            self.skipped = sorted(self.first_row + int(each) for each in [*parsed[blank_rows], *unparsed])

    def footer(self, start: Any) -> tuple[int | None, int]:
        """Return where the notes below the table begin, and how many rows of them were parsed as if they were data."""
        parsed = [] if self._tail is None else list(zip(*self._tail.to_pydict().values(), strict=True))
        skipped, end = set(self.skipped), self.first_row + self._count
        numbers = (number for number in reversed(range(end)) if number not in skipped)
        tail = dict(zip(numbers, reversed(parsed), strict=False))
        ragged = {at: next(csv.reader([text], delimiter=self.delimiter)) for at, text in self._ragged.items()}
        footer = find_footer(start, {**tail, **ragged})
        if ragged and min(ragged) < (footer or end):
            self._refuse_ragged()
        self.skipped = [number for number in self.skipped if number < (footer or end)]
        return footer, sum(number >= (footer or end) for number in tail)

    def _refuse_ragged(self) -> NoReturn:
        number, text = min(self._ragged.items())
        cells = counted(len(next(csv.reader([text], delimiter=self.delimiter))), "cell")
        raise InputError(
            f"{self.path}, row {number} has {cells} where the table has {self.width}: {text[:60]!r}. "
            f"{_QUOTE_CURE} If the row is a note, delete it."
        )

    def _refuse_swallowed_rows(self, batch: pa.RecordBatch, seen: int) -> None:
        """A quote left open in the last column takes in the rows below without upsetting any count."""
        last = pl.Series(batch.column(self.width - 1))
        for index in last.str.contains("[\r\n]").arg_true():
            taken = last[index].strip().splitlines()[1:]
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
    """Return the row count and a reader, from memory or, past `SPILL_BYTES`, from a Parquet file."""

    def next_table() -> pa.Table | None:
        held, size = [], 0
        while size < SPILL_BYTES and (batch := next(batches, None)) is not None:
            held.append(batch)
            size += batch.get_total_buffer_size()
        return pa.Table.from_batches(held) if held else None

    first, table = next_table(), next_table()
    if first is None or table is None:
        return (0, lambda *_: []) if first is None else (first.num_rows, in_memory(first))
    import pyarrow.parquet as pq

    from gap_core.io.parquet import parquet_part

    options = {"compression": "lz4", "write_statistics": False, "dictionary_pagesize_limit": 2**13}
    with pq.ParquetWriter(spill, first.schema, **options) as writer:
        writer.write_table(first)
        while table is not None:
            writer.write_table(table)
            table = next_table()
    part = parquet_part(spill)
    return part.rows, part.reader
