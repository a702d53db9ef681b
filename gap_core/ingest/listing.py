"""What a table says of each offer: its rows by design, period and region, and the nearest row where it has none."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from gap_core.ingest.assignment import Assignment
from gap_core.ingest.column import Column
from gap_core.ingest.designs import Catalogue
from gap_core.ingest.keys import joint_codes
from gap_core.ingest.lineups import ChoiceSets, Lineups, region_labels
from gap_core.ingest.periods import NO_PERIOD, read_times
from gap_core.ingest.variation import Variation
from gap_core.io.text import Lookup


def listed_periods(catalogue: Catalogue, is_date: bool, roles: Assignment) -> np.ndarray:
    """Return the period of each row of a designs table, or zeros if it has none."""
    if not roles.listed_period:
        return np.zeros(catalogue.source.rows)
    column = catalogue.source.column(roles.listed_period)
    period = read_times(column, is_date)
    column.refuse_any(np.isnan(period), NO_PERIOD)
    return period


def listed_regions(catalogue: Catalogue, sets: ChoiceSets, roles: Assignment) -> np.ndarray:
    """Return the region of each row of a designs table. Those with no sales are numbered after the market's."""
    if not roles.listed_region:
        return np.zeros(catalogue.source.rows, np.int32)
    column = catalogue.source.column(roles.listed_region)
    codes, labels = region_labels(column)
    found = list(map(Lookup(sets.regions).find, labels))
    if all(each is None for each in found):
        column.refuse(
            0, f"is no region of the sales, such as '{sets.regions[0]}'. Spell them alike in both tables."
        )
    places = [len(sets.regions) + code if each is None else each for code, each in enumerate(found)]
    return np.array(places, np.int32)[codes]


def _cells(design: np.ndarray, period: np.ndarray, region: np.ndarray) -> pl.DataFrame:
    return pl.DataFrame({"design": design.astype(np.int32), "period": period, "region": region})


def _nearest(wanted: pl.DataFrame, known: pl.DataFrame, in_force: bool = False) -> np.ndarray:
    """Return for each wanted cell the known one of its design that is nearest in time, in its own region if any.

    With `in_force`, the latest that is no later comes first. Where the design has none, it is -1.
    """
    # Time runs backwards here, since of two cells that are as near Polars takes the last.
    wanted, known = (
        each.with_row_index(index).with_columns(-pl.col("period")).sort("period", maintain_order=True)
        for each, index in ((wanted, "wanted"), (known, "known"))
    )
    found = np.full(wanted.height, -1)
    for by in (["design", "region"], ["design"]):
        for strategy in ("forward", "nearest") if in_force else ("nearest",):
            pairs = wanted.join_asof(known, on="period", by=by, strategy=strategy, check_sortedness=False)  # type: ignore[arg-type]
            matched = pairs.drop_nulls("known")
            found[matched["wanted"].to_numpy()] = matched["known"].to_numpy()
            wanted = wanted.filter(pairs["known"].is_null())
    return found


@dataclass(frozen=True)
class Listing(Catalogue):
    """A catalogue that gives a value for each offer. A cell is a design, period and region for which it has rows."""

    offered: np.ndarray  # [M]: the design of each offer
    cells: pl.DataFrame
    cell_of_row: np.ndarray
    cell_of_offer: np.ndarray  # [M]: -1 where the table has no row of that design
    quantity: np.ndarray | None = None  # of each row, where they are totals
    averaged: tuple[str | None, ...] = ()  # the columns in which a total's rows are weighted by their sales

    @classmethod
    def of_designs(cls, catalogue: Catalogue, lineups: Lineups, roles: Assignment) -> Self:
        sets = lineups.sets
        period, region = (
            listed_periods(catalogue, sets.is_date, roles),
            listed_regions(catalogue, sets, roles),
        )
        rows, cell = (
            _cells(catalogue.keys.codes, period, region),
            joint_codes([catalogue.keys.codes, period, region]),
        )
        firsts = np.unique(cell, return_index=True)[1]
        of_offer = _nearest(_offers(lineups), rows[firsts], in_force=True)
        return cls(catalogue.source, catalogue.keys, False, lineups.design, rows[firsts], cell, of_offer)

    @classmethod
    def of_sales(
        cls, sold: Catalogue, lineups: Lineups, quantity: np.ndarray | None, roles: Assignment
    ) -> Self:
        offers, has_rows = _offers(lineups), np.bincount(lineups.taken, minlength=len(lineups.design)) > 0
        cells, of_offer = offers.filter(has_rows), np.cumsum(has_rows) - 1
        of_offer[~has_rows] = _nearest(offers.filter(~has_rows), cells)
        averaged = roles.price, roles.cost
        return cls(
            sold.source,
            sold.keys,
            True,
            lineups.design,
            cells,
            of_offer[lineups.taken],
            of_offer,
            quantity,
            averaged,
        )

    def summarize(self, column: Column, values: np.ndarray, real: bool) -> tuple[np.ndarray, bool]:
        """Return one value for each offer, with blanks filled in, and whether rows that merely scatter were joined."""
        if self.flat and self.quantity is None and not self._variation.is_real(values, real):
            summary, disagree = super().summarize(column, values, real)
            return summary[self.offered], disagree
        stated = self._per_cell(column, values, real)
        if (blank := np.isnan(stated)).any():
            nearest = _nearest(self.cells.filter(blank), self.cells.filter(~blank))
            stated[blank] = np.append(stated[~blank], np.nan)[nearest]
        return np.append(stated, np.nan)[self.cell_of_offer], False

    def as_stated(self, column: Column, values: np.ndarray, real: bool) -> np.ndarray:
        """Return one value for each offer, with blanks left blank."""
        return np.append(self._per_cell(column, values, real), np.nan)[self.cell_of_offer]

    def one_each(self, summary: np.ndarray) -> np.ndarray:
        return summary[np.unique(self.offered, return_index=True)[1]]

    def checked_prices(self, column: Column, values: np.ndarray) -> np.ndarray:
        """Read a price of zero as unknown on a row that sold nothing, and on one buyer's purchase, which was a gift."""
        if self.quantity is not None:
            values = np.where((values <= 0) & (self.quantity <= 0), np.nan, values)
        values = super().checked_prices(column, values)
        if self.quantity is not None or not self.flat:
            problem = (
                "is no price to sell at. Correct it, or list 0 under [missing] to take the nearest period's."
            )
            column.refuse_any(values == 0, problem)
        return np.where(values == 0, np.nan, values)

    @cached_property
    def _variation(self) -> Variation:
        return Variation(self.keys.codes, self.cell_of_row)

    def _per_cell(self, column: Column, values: np.ndarray, real: bool) -> np.ndarray:
        cell, count = self.cell_of_row, self.cells.height
        if self.quantity is None:
            return self.per_group(column, values, "median" if real else "mode", cell, count)
        rows = self._by_quantity[~np.isnan(values[self._by_quantity])]
        stated = np.full(count, np.nan)
        stated[cell[rows]] = values[rows]  # The row that sold most is written last.
        if column.name in self.averaged:
            sold = np.maximum(self.quantity[rows], 0)
            # Averaging the differences leaves a price that all rows share exactly as it was.
            excess, total = (
                np.bincount(cell[rows], each, count) for each in (sold * (values - stated[cell])[rows], sold)
            )
            stated += excess / np.where(total > 0, total, 1)
        return stated

    @cached_property
    def _by_quantity(self) -> np.ndarray:
        assert self.quantity is not None
        return np.argsort(self.quantity, kind="stable")


def _offers(lineups: Lineups) -> pl.DataFrame:
    return _cells(
        lineups.design, lineups.sets.period[lineups.choice_set], lineups.sets.region[lineups.choice_set]
    )
