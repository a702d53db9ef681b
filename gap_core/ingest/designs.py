"""The designs of a market, from their own table or from the columns of one flat table."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from gap_core.errors import InputError, suggestion
from gap_core.ingest.assignment import Assignment
from gap_core.ingest.column import Column
from gap_core.ingest.keys import Keys, is_blank
from gap_core.ingest.notes import Notes
from gap_core.ingest.periods import read_times
from gap_core.ingest.source import Source
from gap_core.io.limits import MAX_DESIGNS, MIN_DESIGNS, require_at_most
from gap_core.io.text import counted, listed


@dataclass(frozen=True)
class Catalogue:
    """The rows of a table grouped by design: one row each in a list of designs, many in a flat table."""

    source: Source
    keys: Keys
    flat: bool

    @classmethod
    def read(
        cls, source: Source, roles: Assignment, flat: bool, notes: Notes, least: int = MIN_DESIGNS
    ) -> Catalogue:
        columns = source.read(roles.design_key)
        keys = Keys.read(columns)
        unnamed = np.array([is_blank(value) if flat else not any(value) for value in keys.values])[keys.codes]
        if unnamed.any():
            if not flat:
                columns[0].refuse_any(unnamed, "names no design. Give the design an id, or delete the row.")
            _leave_out_unnamed(source, unnamed, notes)
            keys = Keys.read(source.read(roles.design_key))
        count = len(keys.values)
        require_at_most(count, MAX_DESIGNS, "designs", source.label, "Use a coarser `design_id`.")
        if count < least:
            raise InputError(
                f"{source.label} has {counted(count, 'design')} under {listed(roles.design_key)}, too few to "
                f"learn from. Give at least {least}, for example by telling versions apart."
            )
        return cls(source, keys, flat)

    def choices(self, purchases: Source, roles: Assignment, notes: Notes) -> np.ndarray:
        """Return the design of each purchase. Rows that name none are left out of `purchases`."""
        if self.flat:
            return self.keys.codes.astype(np.int32)
        bought = Keys.read(purchases.read(roles.purchase_key))
        found = self.keys.find(bought.values)
        unknown = np.array(
            [d < 0 and not is_blank(value) for d, value in zip(found, bought.values, strict=True)]
        )
        if unknown.any():
            rows = np.flatnonzero(unknown[bought.codes])
            name = bought.ids()[bought.codes[rows[0]]]
            raise InputError(
                f"{purchases.locate(int(rows[0]))}, column {listed(roles.purchase_key)}: the design "
                f"'{name}' is not in {self.source.label}. {suggestion(name, self.keys.ids())} "
                f"Correct the id, or add the design. In all: {counted(len(rows), 'purchase')} of "
                f"{counted(unknown.sum(), 'unknown design')}."
            )
        choice = found[bought.codes]
        if choice.min() < 0:
            _leave_out_unnamed(purchases, choice < 0, notes)
        return choice[choice >= 0]

    def of_purchases(self, purchases: Source, choice: np.ndarray) -> Catalogue:
        """Return the purchases as a flat table of these designs, for the columns that only they have."""
        return self if self.flat else Catalogue(purchases, Keys(choice, self.keys.values), True)

    def summarize(self, column: Column, values: np.ndarray, real: bool) -> tuple[np.ndarray, bool]:
        """Return one value for each design, and whether some design's rows disagree."""
        summary = self.per_design(column, values, "median" if real else "mode")
        return summary, bool((np.abs(values - summary[self.keys.codes]) > 0).any())

    def one_each(self, summary: np.ndarray) -> np.ndarray:
        """Return a value for each design, out of what `summarize` gave."""
        return summary

    def checked_prices(self, column: Column, values: np.ndarray) -> np.ndarray:
        column.refuse_any(values < 0, "is a negative price. Correct it, or empty the cell.")
        return values

    def availability(self, roles: Assignment, as_dates: bool) -> tuple[np.ndarray, np.ndarray]:
        bounds = []
        for name, end in ((roles.available_from, False), (roles.available_until, True)):
            stated = np.full(len(self.keys.values), np.nan)
            if name:
                column = self.source.column(name)
                stated = self.per_design(column, read_times(column, as_dates, end), "max" if end else "min")
            bounds.append(np.where(np.isnan(stated), np.inf if end else -np.inf, stated))
        first, last = bounds
        if roles.available_until:
            problem = f"comes before the design's '{roles.available_from}'. Correct one of the two."
            column.refuse_any((first > last)[self.keys.codes], problem)
        return first, last

    def per_design(self, column: Column, values: np.ndarray, rule: str) -> np.ndarray:
        return self.per_group(column, values, rule, self.keys.codes, len(self.keys.values))

    def per_group(
        self, column: Column, values: np.ndarray, rule: str, codes: np.ndarray, count: int
    ) -> np.ndarray:
        """Return one value for each of `count` groups of rows, none of which spans two designs.

        A flat table's values are joined by `rule`, but a list may not contradict itself.
        """
        summary = np.full(count, np.nan)
        if self.flat:
            value = pl.col("value")
            rules = {
                "median": value.quantile(0.5, "lower"),  # a value that some row has: never 4.5 cylinders
                "mode": value.mode().min(),
                "min": value.min(),
                "max": value.max(),
            }
            rows = pl.DataFrame({"group": codes, "value": values}).drop_nans()
            found = rows.group_by("group").agg(rules[rule])
            summary[found["group"].to_numpy()] = found["value"].to_numpy()
            return summary
        summary[codes[::-1]] = values[::-1]
        differs = (summary[codes] != values) & ~(np.isnan(values) & np.isnan(summary[codes]))
        if differs.any():
            row = int(differs.argmax())
            first = self.source.locate(int((codes == codes[row]).argmax())).rpartition(", ")[2]
            design = self.keys.ids()[self.keys.codes[row]]
            column.refuse(
                row,
                f"differs from {first}, which lists the same design, '{design}'. Delete "
                "one of the rows, or add the column that tells them apart to `design_id`.",
            )
        return summary

    def zero_is_unknown(self, values: np.ndarray) -> bool:
        """Return whether zeros are few, far below all else, and mostly in designs that also have a true value."""
        zero, positive = values == 0, values > 0
        if not 0 < zero.sum() < 0.2 * positive.sum() or (values < 0).any():
            return False
        distinct = np.unique(values[positive])
        if len(distinct) < 10 or distinct[0] < 5 * np.median(np.diff(distinct)):
            return False
        with_zero = np.unique(self.keys.codes[zero])
        return bool(np.isin(with_zero, self.keys.codes[positive]).mean() >= 0.25)


def _leave_out_unnamed(source: Source, unnamed: np.ndarray, notes: Notes) -> None:
    if unnamed.all():
        raise InputError(f"No row of {source.label} names a design. Check `design_id`.")
    notes.add(f"Left out for naming no design: {counted(int(unnamed.sum()), 'row')} of the purchases.")
    source.keep_rows(~unnamed)
