"""The designs of a market, from their own table or from the columns of one flat table."""

from dataclasses import dataclass, replace
from itertools import chain

import numpy as np
import polars as pl

from gap_core.data.tables import MISSING_CODE, Table
from gap_core.errors import InputError, suggestion
from gap_core.ingest.assignment import Assignment
from gap_core.ingest.column import Column, recode
from gap_core.ingest.keys import Keys, is_blank
from gap_core.ingest.kinds import Typed, too_varied, type_attributes
from gap_core.ingest.notes import CONSTANT, EMPTY, ZERO, Notes
from gap_core.ingest.periods import read_times
from gap_core.ingest.piece import widened
from gap_core.ingest.source import Source
from gap_core.io.limits import MAX_DESIGNS, MIN_DESIGNS, require_at_most
from gap_core.io.text import counted, fold, listed


@dataclass(frozen=True)
class Catalogue:
    """The rows of a table grouped by design: one row each in a list of designs, many in a flat table."""

    source: Source
    keys: Keys
    flat: bool

    @classmethod
    def read(cls, source: Source, roles: Assignment, flat: bool, notes: Notes) -> "Catalogue":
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
        if count < MIN_DESIGNS:
            raise InputError(
                f"{source.label} has {counted(count, 'design')} under {listed(roles.design_key)}, too few to "
                f"learn from. Give at least {MIN_DESIGNS}, for example by telling versions apart."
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

    def attributes(self, roles: Assignment, notes: Notes) -> Table:
        def summarize(column: Column) -> list[Typed]:
            typed = type_attributes(column, roles.types.get(fold(column.name)), of_buyers=False)
            return [self._summarize(each, column, roles, disputed) for each in typed]

        attributes, columns, disputed = [], {}, set[str]()
        for typed in chain.from_iterable(self.source.each(roles.design_attributes, summarize)):
            name = typed.attribute.name
            if typed.set_aside and name in (roles.price, roles.brand):
                raise InputError(f"{self.source.label}, column '{name}' is empty. Fill it, or drop its role.")
            if attribute := typed.admitted(notes, "designs", roles.subjective):
                attributes.append(attribute)
                columns[name] = typed.values
        if not attributes:
            raise InputError(
                f"No column of {self.source.label} describes the designs. Add columns that tell them apart, "
                f"such as price or size. {' '.join(notes.sentences())}".strip()
            )
        if columns.keys() <= {roles.brand}:
            notes.add(
                f"Only the brand, '{roles.brand}', describes the designs, which leaves nothing to search. "
                "Add columns that tell them apart, such as price or size."
            )
        if disputed:
            notes.add(
                f"A design's rows disagree on {listed(sorted(disputed))}. Each design takes the median of "
                "its numbers and the commonest of its labels."
            )
        return Table(tuple(attributes), columns, len(self.keys.values))

    def _summarize(self, typed: Typed, column: Column, roles: Assignment, disputed: set[str]) -> Typed:
        """Return a typed column with one value for each design."""
        declared, has_role = roles.types.get(fold(column.name)), column.name in (roles.price, roles.brand)
        if typed.set_aside == EMPTY or (typed.set_aside and not has_role):
            return typed
        real = typed.attribute.kind == "real"
        values = widened(typed.values) if real else np.where(typed.values < 0, np.nan, typed.values)
        if column.name == roles.price:
            column.refuse_any(values < 0, "is a negative price. Correct it, or empty the cell.")
        if real and self.flat and column.name not in self.source.unknown and self._zero_is_unknown(values):
            values[values == 0] = np.nan
            typed = replace(typed, remarks=(*typed.remarks, (ZERO, "")))
        summary = self._per_design(column, values, "median" if real else "mode")
        if (np.abs(values - summary[self.keys.codes]) > 0).any():
            disputed.add(column.name)
        constant = np.nanmin(summary) == np.nanmax(summary) and not has_role
        typed = replace(typed, values=summary, set_aside=CONSTANT if constant else None)
        if real:
            return typed
        typed = _with_used_levels(typed)
        return typed if declared or constant else replace(typed, set_aside=too_varied(column.name, typed))

    def availability(self, roles: Assignment, as_dates: bool) -> tuple[np.ndarray, np.ndarray]:
        bounds = []
        for name, end in ((roles.available_from, False), (roles.available_until, True)):
            stated = np.full(len(self.keys.values), np.nan)
            if name:
                column = self.source.column(name)
                stated = self._per_design(column, read_times(column, as_dates, end), "max" if end else "min")
            bounds.append(np.where(np.isnan(stated), np.inf if end else -np.inf, stated))
        first, last = bounds
        if roles.available_until:
            problem = f"comes before the design's '{roles.available_from}'. Correct one of the two."
            column.refuse_any((first > last)[self.keys.codes], problem)
        return first, last

    def _per_design(self, column: Column, values: np.ndarray, rule: str) -> np.ndarray:
        """Return one value for each design.

        A flat table's values are joined by `rule`, but a list may not contradict itself.
        """
        codes, summary = self.keys.codes, np.full(len(self.keys.values), np.nan)
        if self.flat:
            value = pl.col("value")
            rules = {
                "median": value.quantile(0.5, "lower"),  # a value that some row has: never 4.5 cylinders
                "mode": value.mode().min(),
                "min": value.min(),
                "max": value.max(),
            }
            rows = pl.DataFrame({"design": codes, "value": values}).drop_nans()
            found = rows.group_by("design").agg(rules[rule])
            summary[found["design"].to_numpy()] = found["value"].to_numpy()
            return summary
        summary[codes[::-1]] = values[::-1]
        differs = (summary[codes] != values) & ~(np.isnan(values) & np.isnan(summary[codes]))
        if differs.any():
            row = int(differs.argmax())
            first = self.source.locate(int((codes == codes[row]).argmax())).rpartition(", ")[2]
            column.refuse(
                row,
                f"differs from {first}, which lists the same design, '{self.keys.ids()[codes[row]]}'. Delete "
                "one of the rows, or add the column that tells them apart to `design_id`.",
            )
        return summary

    def _zero_is_unknown(self, values: np.ndarray) -> bool:
        """Return whether zeros are few, far below all else, and mostly in designs that also have a true value."""
        zero, positive = values == 0, values > 0
        if not 0 < zero.sum() < 0.2 * positive.sum() or (values < 0).any():
            return False
        distinct = np.unique(values[positive])
        if len(distinct) < 10 or distinct[0] < 5 * np.median(np.diff(distinct)):
            return False
        with_zero = np.unique(self.keys.codes[zero])
        return bool(np.isin(with_zero, self.keys.codes[positive]).mean() >= 0.25)


def _with_used_levels(typed: Typed) -> Typed:
    """Return the column with whole codes again, and without the levels that no design ended up with."""
    codes = np.nan_to_num(typed.values, nan=MISSING_CODE).astype(np.int32)
    levels = typed.attribute.levels
    used = np.isin(np.arange(len(levels)), codes) | (typed.attribute.kind == "binary")
    attribute = replace(typed.attribute, levels=tuple(levels[code] for code in np.flatnonzero(used)))
    return replace(typed, attribute=attribute, values=recode(codes, (np.cumsum(used) - 1).tolist()))


def _leave_out_unnamed(source: Source, unnamed: np.ndarray, notes: Notes) -> None:
    if unnamed.all():
        raise InputError(f"No row of {source.label} names a design. Check `design_id`.")
    notes.add(f"Left out for naming no design: {counted(int(unnamed.sum()), 'row')} of the purchases.")
    source.keep_rows(~unnamed)
