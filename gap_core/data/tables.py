"""Typed attributes, and tables of them held as one compact array a column."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

Kind = Literal["real", "binary", "categorical"]
MISSING_CODE = -1
BOOLEAN_LEVELS = ("false", "true")


@dataclass(frozen=True)
class Attribute:
    """One column. `levels` holds the labels that a binary or categorical column's codes index."""

    name: str
    kind: Kind
    levels: tuple[str, ...] = ()
    subjective: bool = False
    unit: str = ""  # of a real whose cells named one, such as "kg"
    option: str = ""  # of a yes or no that stands for one answer to "tick all that apply"
    listed_in: str = ""  # the column that lists such answers, where they share one

    @property
    def column(self) -> str:
        """The name of the user's column that it comes from."""
        return self.listed_in or self.name


@dataclass(frozen=True)
class Table:
    """Rows of typed attributes.

    A real column is a float array with NaN for missing. Any other is a signed integer array of
    codes, with `MISSING_CODE` for missing. `columns` may read each array from disk on access.
    """

    attributes: tuple[Attribute, ...]
    columns: Mapping[str, np.ndarray]
    rows: int

    @cached_property
    def _by_name(self) -> dict[str, Attribute]:
        return {each.name: each for each in self.attributes}

    def attribute(self, name: str) -> Attribute:
        return self._by_name[name]

    def label(self, name: str, row: int) -> float | bool | str | None:
        """Return one cell as a user would write it, or None where it is missing."""
        attribute, value = self.attribute(name), self.columns[name][row]
        if attribute.kind == "real":
            return None if np.isnan(value) else float(value)
        if value < 0:
            return None
        return bool(value) if attribute.levels == BOOLEAN_LEVELS else attribute.levels[value]

    def take(self, rows: np.ndarray, attributes: Iterable[Attribute] | None = None) -> "Table":
        """Return the rows at these indices, in memory."""
        kept = self.attributes if attributes is None else tuple(attributes)
        return Table(kept, {each.name: self.columns[each.name][rows] for each in kept}, len(rows))


def with_blanks(table: Table, attributes: Iterable[Attribute]) -> Table:
    """Return a table of these attributes. One that the table lacks, or has as another kind, is missing throughout."""
    own = {each.name: each for each in table.attributes}
    kept, columns = [], {}
    for each in attributes:
        is_real, theirs = each.kind == "real", own.get(each.name)
        is_there = theirs is not None and (theirs.kind == "real") == is_real
        kept.append(theirs if theirs and is_there else each)
        blank = np.full(table.rows, np.nan if is_real else MISSING_CODE)
        columns[each.name] = table.columns[each.name] if is_there else blank
    return Table(tuple(kept), columns, table.rows)


def thinned(rows: np.ndarray, most: int) -> np.ndarray:
    """Return at most this many of `rows`, drawn at random and left in order."""
    if len(rows) <= most:
        return rows
    return rows[np.sort(np.random.default_rng(0).choice(len(rows), most, replace=False))]
