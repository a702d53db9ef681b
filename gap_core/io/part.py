"""One file or data frame, opened so that a few of its columns can be read at a time."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa

from gap_core.errors import InputError
from gap_core.io.numerals import NumberStyle
from gap_core.io.text import clean, fold

Reader = Callable[[Sequence[int], int], list[pa.ChunkedArray]]


@dataclass(frozen=True)
class Part:
    label: str
    header: Sequence[str]
    rows: int
    reader: Reader  # the columns at these positions, down to this many rows
    style: NumberStyle = field(default_factory=NumberStyle)
    first_row: int = 1  # the number, as a spreadsheet shows it, of the first row below the header
    skipped: Sequence[int] = ()  # the numbers of the empty rows that were left out, ascending
    notes: Sequence[str] = ()

    def row_number(self, index: int) -> int:
        rows_above = np.array(self.skipped) - self.first_row - np.arange(len(self.skipped))
        return self.first_row + index + int(np.searchsorted(rows_above, index, side="right"))

    def positions(self) -> dict[str, int]:
        """Return each column's position by its name. An unnamed column counts only if it holds something."""
        names = {}
        for position, name in enumerate(map(clean, self.header)):
            if name or self.read([position])[0].null_count < self.rows:
                names[position] = name or f"column {position + 1}"
        counts = Counter(map(fold, names.values()))
        if twice := next((name for name in names.values() if counts[fold(name)] > 1), None):
            raise InputError(f"{self.label} has two columns named '{twice}'. Rename or delete one.")
        return {name: position for position, name in names.items()}

    def read(self, positions: Sequence[int]) -> list[pa.ChunkedArray]:
        return self.reader(positions, self.rows)

    def head(self, rows: int) -> Part:
        return replace(self, rows=min(rows, self.rows))


def in_memory(table: pa.Table) -> Reader:
    return lambda positions, rows: [table.column(position)[:rows] for position in positions]
