"""A user's table, whether one file, several files or a data frame, with columns found by name."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import polars as pl
import pyarrow as pa

from gap_core.errors import InputError, suggestion
from gap_core.ingest.column import Column, Piece
from gap_core.io.formats import PARQUET, READABLE, WORKBOOKS, extension, split_sheet
from gap_core.io.limits import check_size
from gap_core.io.parts import Part, frame_part, parquet_part
from gap_core.io.text import fold, spell
from gap_core.progress import track

Result = TypeVar("Result")
GROUP_CELLS = 2**24  # read at once
_TOTAL = re.compile(r"(grand )?(totals?|sum|summe|gesamt|total général):?")


def open_part(table: Any, label: str, scratch: Path, needed: Sequence[str] = ()) -> Part:
    if not isinstance(table, str | Path):
        return frame_part(table, label)
    path, sheet = split_sheet(Path(table))
    if not path.is_file():
        raise InputError(f"There is no file {path}. Check the path.")
    kind = extension(path, READABLE)
    if kind in PARQUET:
        return parquet_part(path)
    if kind in WORKBOOKS:
        from gap_core.io.workbook import workbook_part

        return _without_totals(workbook_part(path, sheet, needed))
    from gap_core.io.delimited import delimited_part

    return _without_totals(delimited_part(path, scratch))


def _without_totals(part: Part) -> Part:
    """Leave out a last row that starts with 'Total' and holds the sum of some column above it."""
    if part.rows < 3:
        return part
    starts = (spell(array[-1].as_py()) for array in part.read(range(min(3, len(part.header)))))
    if not any(_TOTAL.fullmatch(fold(text)) for text in starts):
        return part
    for position in range(len(part.header)):
        try:
            values = Column("", [Piece(part.read([position])[0], part.style)], str).exact_numbers()
        except InputError:
            continue
        if values[-1] and np.isclose(values[-1], np.nansum(values[:-1]), rtol=1e-3):
            return replace(
                part,
                rows=part.rows - 1,
                read=lambda positions: [array[:-1] for array in part.read(positions)],
                notes=[*part.notes, f"The row of totals that ends {Path(part.label).name} was left out."],
            )
    return part


class Source:
    def __init__(self, parts: Sequence[Part]) -> None:
        self.label = parts[0].label + (f" and {len(parts) - 1} more" if len(parts) > 1 else "")
        self._parts = [part for part in parts if part.rows]
        if not self._parts:
            raise InputError(f"{self.label} has no rows below its header. Export it again, with its data.")
        self.notes = [note for part in parts for note in part.notes]
        self._ends = np.cumsum([part.rows for part in self._parts])
        self.rows = int(self._ends[-1])
        self.empty_rows = sum(len(part.skipped) for part in parts)
        self.unknown: Mapping[str, Sequence[str]] = {}
        self._kept: np.ndarray | None = None
        positions = [part.positions() for part in self._parts]
        self.names = list(positions[0])
        check_size(self.label, self.rows, len(self.names))
        self._by_key = {fold(name): name for each in reversed(positions) for name in each}
        self.names += [name for name in self._by_key.values() if name not in positions[0]]
        self._positions = [{fold(name): position for name, position in each.items()} for each in positions]

    @classmethod
    def open(cls, tables: Sequence[Any], label: str, scratch: Path, needed: Sequence[str] = ()) -> "Source":
        """Open paths or data frames. `needed` names columns by which to know a workbook's right sheet."""
        return cls([open_part(table, label, scratch, needed) for table in tables])

    def find(self, name: str) -> str | None:
        """The column's name as this table spells it."""
        return self._by_key.get(fold(name))

    def require(self, name: str, setting: str) -> str:
        if (found := self.find(name)) is None:
            hint = suggestion(name, self.names)
            raise InputError(f"{self.label} has no column '{name}', which {setting}. {hint}")
        return found

    def keep_rows(self, kept: np.ndarray) -> None:
        """From now on read only the rows that this mask marks. Call it once."""
        self._kept, self.rows = kept, int(kept.sum())

    def locate(self, row: int) -> str:
        return self._locate(self._kept, row)

    def _locate(self, kept: np.ndarray | None, row: int) -> str:
        row = row if kept is None else int(np.flatnonzero(kept)[row])
        index = int(np.searchsorted(self._ends, row, side="right"))
        part = self._parts[index]
        return f"{part.label}, row {part.row_number(row - int(self._ends[index]) + part.rows)}"

    def read(self, names: Sequence[str]) -> list[Column]:
        pieces: list[list[Piece]] = [[] for _ in names]
        for part, positions, end in zip(self._parts, self._positions, self._ends, strict=True):
            if absent := next((name for name in names if fold(name) not in positions), None):
                raise InputError(
                    f"{part.label} lacks the column '{absent}', which other files of its table have. "
                    "Add it, or name it under `ignore`."
                )
            arrays = part.read([positions[fold(name)] for name in names])
            for name, column, array in zip(names, pieces, arrays, strict=True):
                if isinstance(array.type, pa.BaseExtensionType):  # such as a UUID
                    array = array.cast(array.type.storage_type)
                if pa.types.is_nested(array.type):
                    raise InputError(
                        f"{part.label}, column '{name}' holds lists or records. Spread them over plain "
                        "columns, or name it under `ignore`."
                    )
                if self._kept is not None:
                    array = array.filter(pl.Series(self._kept[end - part.rows : end]).to_arrow())
                column.append(Piece(array, part.style))
        locate = partial(self._locate, self._kept)
        return [
            Column(name, column, locate, self.unknown.get(name, ()))
            for name, column in zip(names, pieces, strict=True)
        ]

    def column(self, name: str) -> Column:
        return self.read([name])[0]

    def each(self, names: Sequence[str], work: Callable[[Column], Result]) -> Iterator[Result]:
        """`work` on each named column in turn, with only a few columns in memory."""
        size = max(1, GROUP_CELLS // self.rows)
        groups = [names[start : start + size] for start in range(0, len(names), size)]
        with ThreadPoolExecutor(min(4, pl.thread_pool_size()) if self.rows > 50_000 else 1) as pool:
            pending: Iterator[Result] = iter(())
            for group in track(groups, "Reading columns") if len(groups) > 1 else groups:
                # The group before is still being worked on while this one is read.
                started = pool.map(work, self.read(group))
                yield from pending
                pending = started
            yield from pending
