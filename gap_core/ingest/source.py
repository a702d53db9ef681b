"""A user's table, whether one file, several files or a data frame, with columns found by name."""

import filecmp
import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from copy import copy
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa

from gap_core.errors import InputError, suggestion
from gap_core.ingest.column import Column, all_at_once
from gap_core.ingest.piece import Piece
from gap_core.io.formats import split_sheet
from gap_core.io.limits import check_size
from gap_core.io.part import Part
from gap_core.io.read import open_part, simplified
from gap_core.io.text import counted, fold, spell
from gap_core.io.wide import unpivoted
from gap_core.progress import track

GROUP_CELLS = 2**24  # read at once
PREVIEW_ROWS, PREVIEW_PARTS = 20_000, 8
_TOTAL = re.compile(r"(grand )?(totals?|sum|summe|gesamt|total général):?")


def _repeated_files(tables: Sequence[Any]) -> dict[int, Path]:
    """Map the position of each file that is byte for byte another to that other's. The copy has the longer name."""
    by_size: dict[tuple[int, str | None], list[Path]] = {}
    repeated = {}
    for position, table in sorted(
        enumerate(tables if len(tables) > 1 else ()), key=lambda each: len(str(each[1]))
    ):
        path, sheet = split_sheet(table)
        alike = by_size.setdefault((path.stat().st_size, sheet), [])
        if first := next((each for each in alike if filecmp.cmp(each, path, shallow=False)), None):
            repeated[position] = first
        else:
            alike.append(path)
    return repeated


def _told_apart(one: Path, other: Path) -> tuple[Path, Path]:
    """Return two paths, less the folders that they share."""
    shared = os.path.commonpath([one.parent, other.parent])
    return one.relative_to(shared), other.relative_to(shared)


def _without_totals(part: Part) -> Part:
    """Leave out a last row that starts with 'Total' and holds the sum of some column above it."""
    if part.rows < 3 or part.first_row == 1:  # Only a sheet or a text file has a row for its header.
        return part
    starts = (spell(array[-1].as_py()) for array in part.read(range(min(3, len(part.header)))))
    if not any(_TOTAL.fullmatch(fold(text)) for text in starts):
        return part
    for position in range(len(part.header)):
        try:
            values = Column("", [Piece(part.read([position])[0], part.style)], str).amounts()[0]
        except InputError:
            continue
        if values[-1] and np.isclose(values[-1], np.nansum(values[:-1]), rtol=1e-3):
            note = f"The row of totals that ends {Path(part.label).name} was left out."
            return replace(part.head(part.rows - 1), notes=[*part.notes, note])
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
        self.is_unpivoted = False
        self._kept: np.ndarray | None = None
        positions = [part.positions() for part in self._parts]
        self.names = list(positions[0])
        check_size(self.label, self.rows, len(self.names))
        self._by_key = {fold(name): name for each in reversed(positions) for name in each}
        self.names += [name for name in self._by_key.values() if name not in positions[0]]
        self._positions = [{fold(name): position for name, position in each.items()} for each in positions]

    @classmethod
    def open(cls, tables: Sequence[Any], label: str, scratch: Path, needed: Sequence[str] = ()) -> Source:
        """Open paths or data frames. `needed` names columns by which to know a workbook's right sheet."""
        repeated = _repeated_files(tables)
        distinct = [table for position, table in enumerate(tables) if position not in repeated]
        source = cls([_without_totals(open_part(table, label, scratch, needed)) for table in distinct])
        for position, first in repeated.items():
            copied, original = _told_apart(tables[position], first)
            source.notes.append(f"{copied} is identical to {original}, so it was counted once.")
        return source

    def unpivoted(self, quantity: str, period: str) -> Source:
        """Return the table with a row for each period, if it lacks both columns and has periods for headers."""
        if self.find(quantity) or self.find(period):
            return self
        parts = [unpivoted(part, quantity, period) for part in self._parts]
        if not all(parts):
            return self
        source = Source([each for found in parts for each in found])
        source.label, source.is_unpivoted = self.label, True
        columns = counted(len(source._parts), "column")
        source.notes = [*self.notes, f"The sales were read from {columns}, one for each period."]
        return source

    @property
    def parts(self) -> Sequence[Part]:
        return self._parts

    def files_alike(self, row_hashes: np.ndarray) -> Iterator[tuple[Path, Path]]:
        """Return pairs of files whose rows have the same hashes, in whatever order."""
        ends = self._ends if self._kept is None else np.cumsum(self._kept)[self._ends - 1]
        seen: dict[tuple[int, int], Part] = {}
        for part, hashes in zip(self._parts, np.split(row_hashes, ends[:-1]), strict=True):
            if (
                len(hashes) > 1
                and (first := seen.setdefault((len(hashes), int(hashes.sum())), part)) is not part
            ):
                yield _told_apart(Path(first.label), Path(part.label))

    def preview(self, names: Sequence[str]) -> dict[str, Column]:
        """Return the first rows of those of these columns that can be read, to judge what kind of table this is."""
        start, count = copy(self), min(len(self._parts), PREVIEW_PARTS)
        start._parts = [part.head(PREVIEW_ROWS // count) for part in self._parts[:count]]
        start._positions, start._kept = self._positions[:count], None
        start._ends = np.cumsum([part.rows for part in start._parts])
        with suppress(InputError):
            return dict(zip(names, start.read(names), strict=True))
        # One column is at fault. Whoever needs it will say so.
        return {} if len(names) == 1 else {k: v for name in names for k, v in self.preview([name]).items()}

    def find(self, name: str) -> str | None:
        """Return the column's name as this table spells it."""
        return self._by_key.get(fold(name))

    def require(self, name: str, setting: str) -> str:
        if (found := self.find(name)) is None:
            hint = suggestion(name, self.names)
            raise InputError(f"{self.label} has no column '{name}', which {setting}. {hint}")
        return found

    def keep_rows(self, kept: np.ndarray) -> None:
        """From now on read only the rows that this mask marks, out of those that are read now."""
        if self._kept is not None:
            earlier, kept = kept, self._kept.copy()
            kept[self._kept] = earlier
        self._kept, self.rows = kept, int(kept.sum())

    def at(self, rows: np.ndarray) -> tuple[Source, np.ndarray]:
        """Return a table of only these rows, which keep the file's order, and where each stands in it."""
        kept, source = np.zeros(self.rows, bool), copy(self)
        kept[rows] = True
        source.keep_rows(kept)
        return source, (np.cumsum(kept) - 1)[rows]

    def in_every_file(self, name: str) -> bool:
        return all(fold(name) in positions for positions in self._positions)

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
                array = simplified(array)
                if pa.types.is_nested(array.type):
                    raise InputError(
                        f"{part.label}, column '{name}' holds lists or records. Spread them over plain "
                        "columns, or name it under `ignore`."
                    )
                if self._kept is not None:
                    array = array.filter(pl.Series(self._kept[end - part.rows : end]).to_arrow())
                if len(array) or not self.rows:
                    column.append(Piece(array, part.style))
        locate = partial(self._locate, self._kept)
        return [
            Column(name, column, locate, self.unknown.get(name, ()))
            for name, column in zip(names, pieces, strict=True)
        ]

    def column(self, name: str) -> Column:
        return self.read([name])[0]

    def each[Result](self, names: Sequence[str], work: Callable[[Column], Result]) -> Iterator[Result]:
        """`work` on each named column in turn, with few in memory. Those that it refuses are named at the end."""
        errors = []

        def attempt(column: Column) -> Result | InputError:
            try:
                return work(column)
            except InputError as error:
                return error.with_traceback(None)  # The traceback would keep the column in memory.

        for result in self._map(attempt, names):
            if isinstance(result, InputError):
                errors.append(result)
            else:
                yield result
        if errors:
            raise all_at_once(errors)

    def _map[Result](self, work: Callable[[Column], Result], names: Sequence[str]) -> Iterator[Result]:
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


@dataclass(frozen=True)
class Sources:
    """The tables of one market."""

    purchases: Source | None = None
    designs: Source | None = None
    choices: Source | None = None
    buyers: Source | None = None

    def given(self) -> list[Source]:
        return list(filter(None, (self.purchases, self.choices, self.designs, self.buyers)))
