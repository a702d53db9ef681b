"""Which rows of a table of sales totals are offers: not its subtotals, blanks and copies, nor idle zeros."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from gap_core.errors import InputError
from gap_core.ingest.assignment import Assignment
from gap_core.ingest.column import Column
from gap_core.ingest.designs import Catalogue
from gap_core.ingest.keys import joint_codes, same_pairs
from gap_core.ingest.lineups import ChoiceSets, Lineups, check_offers
from gap_core.ingest.notes import Notes
from gap_core.ingest.periods import read_periods
from gap_core.ingest.piece import widened
from gap_core.ingest.source import Source
from gap_core.ingest.subtotals import find_subtotals
from gap_core.io.text import counted

_BRISK_SALES = 20  # in a period, at which rate a zero is no bad luck
_MOST_SINGLES = (
    0.2  # of the offers may sell one unit, before a table without zeros looks as if it dropped them
)


@dataclass(frozen=True)
class SalesRows:
    catalogue: Catalogue
    lineups: Lineups
    quantity: np.ndarray  # of each row


def read_sales_rows(sales: Source, designs: Source | None, roles: Assignment, notes: Notes) -> SalesRows:
    """Place each row in its offer. Those that are none are left out of `sales`."""

    def leave_out(rows: np.ndarray, why: str = "") -> bool:
        if rows.all():
            raise InputError(f"{sales.label}, column '{roles.quantity}' holds no sales. Check `quantity`.")
        if rows.any():
            sales.keep_rows(~rows)
            notes.add(*([why.format(counted(int(rows.sum()), "row"))] if why else []))
        return bool(rows.any())

    quantity = _quantities(sales, roles)
    subtotals = find_subtotals(sales, quantity, roles, notes)
    leave_out(subtotals)
    leave_out(
        np.isnan(quantity[~subtotals]),
        "Read as not on offer for their blank quantity: {}. Write 0 if unsold.",
    )
    rows = _placed(sales, designs, roles, notes)
    for find, why in (
        (_copies, "Counted once, since they repeat another row exactly: {}."),
        (
            _not_on_sale,
            "Read as not on offer, since their zeros lie before a launch or after a withdrawal: {}.",
        ),
        (_in_idle_sets, "Left out, since nothing at all was sold in their period and region: {}."),
    ):
        if leave_out(find(sales, rows, roles, notes), why):
            rows = _placed(sales, designs, roles, notes)
    sold = np.bincount(rows.lineups.taken, rows.quantity)
    has_gaps = len(sold) < len(rows.lineups.sets.period) * len(rows.catalogue.keys.values)
    if has_gaps and sold.all() and (sold == 1).mean() > _MOST_SINGLES:
        notes.add(
            "Many offers sold one unit and none sold zero, but a design with no row counts as not on offer. If it "
            "was on offer and unsold, add its row with a zero, or use longer periods."
        )
    return rows


def _quantities(sales: Source, roles: Assignment) -> np.ndarray:
    assert roles.quantity
    return widened(sales.column(roles.quantity).amounts()[0])


def _placed(sales: Source, designs: Source | None, roles: Assignment, notes: Notes) -> SalesRows:
    catalogue = Catalogue.read(designs or sales, roles, designs is None, notes)
    choice = catalogue.choices(sales, roles, notes)
    period, is_date = np.zeros(sales.rows), False
    if roles.period:
        column = sales.column(roles.period)
        period, is_date = read_periods(column, coded=True)
        if column.holds_dates:
            _refuse_overlaps(column, period)
    lineups = Lineups.of(ChoiceSets.read(sales, period, is_date, roles), choice)
    check_offers(len(lineups.design), sales.label)
    return SalesRows(catalogue, lineups, _quantities(sales, roles))


def _refuse_overlaps(column: Column, first: np.ndarray) -> None:
    """Refuse a quarter beside its own months, whose sales it would count again."""
    last, starts = column.days(end=True), np.unique(first)
    overlaps = np.searchsorted(starts, last, "right") > np.searchsorted(starts, first, "right")
    column.refuse_any(overlaps, "spans other periods of the table. Delete the rows that add up others.")


def _copies(sales: Source, rows: SalesRows, roles: Assignment, notes: Notes) -> np.ndarray:
    """Mark the rows that repeat another, unless they are as common as chance makes them among orders of a few units."""
    offer, none = rows.lineups.taken, np.zeros(sales.rows, bool)
    if len(rows.lineups.design) == sales.rows:
        return none
    names = [*roles.in_purchases, *(roles.design_attributes if rows.catalogue.flat else ())]
    columns = [column.codes for column in sales.read(names)]
    # A column with no role in which every row differs only numbers the rows.
    others = sales.each(roles.buyer_attributes, lambda column: column.codes)
    columns += [codes for codes in others if codes.max() + 1 < sales.rows]
    alike = joint_codes([offer, *columns])
    same = joint_codes([alike, rows.quantity])
    sizes, sold = np.bincount(same), rows.quantity != 0
    earlier = pl.DataFrame({"same": same}).select(pl.int_range(pl.len()).over("same")).to_series().to_numpy()
    if (pasted := np.gcd.reduce(sizes)) > 1:
        return earlier % pasted > 0
    if not (repeats := same_pairs(same[sold])):
        return none
    design = rows.lineups.design[offer][sold]
    chance = same_pairs(joint_codes([design, rows.quantity[sold]])) / same_pairs(design)
    if repeats > min(3 * chance, (1 + chance) / 2) * same_pairs(alike[sold]):
        return earlier > 0
    notes.add(
        f"Added up as separate orders, though they repeat another row exactly: "
        f"{counted(int(np.count_nonzero(earlier[sold])), 'row')}. If they are listed twice, remove them."
    )
    return none


def _not_on_sale(sales: Source, rows: SalesRows, roles: Assignment, notes: Notes) -> np.ndarray:
    """Mark the zeros outside a design's stated availability.

    A column for each period forces a cell on every design, so there its first and last sale stand in for those dates.
    """
    lineups, sets, is_zero = rows.lineups, rows.lineups.sets, rows.quantity == 0
    if not is_zero.any():
        return is_zero
    design, period = lineups.design[lineups.taken], sets.period[sets.of_row]
    if roles.available_from or roles.available_until:
        first, last = rows.catalogue.availability(roles, sets.is_date)
        return is_zero & ((period < first[design]) | (period > last[design]))
    table = pl.DataFrame(
        {"design": design, "region": sets.region[sets.of_row], "period": period, "sold": rows.quantity}
    )
    time, sold = pl.col("period"), pl.col("sold")
    selling = time.is_between(time.filter(sold > 0).min(), time.filter(sold > 0).max()).fill_null(False)
    table = table.with_columns(selling=selling.over("design", "region"))
    rate = sold.filter("selling").mean()
    rate = pl.coalesce(rate.over("design", "region"), rate.over("design"), 0)
    idle = table.select(~pl.col("selling") & (sold == 0) & (rate >= _BRISK_SALES)).to_series().to_numpy()
    if sales.is_unpivoted:
        return idle
    if idle.any():
        notes.add(
            f"Read as on offer and unsold, though before the first or after the last sale of a design that sells "
            f"well: {counted(int(idle.sum()), 'zero')}. If it was not on offer then, delete those rows or give "
            "`available_from` and `available_until`."
        )
    return np.zeros(sales.rows, bool)


def _in_idle_sets(sales: Source, rows: SalesRows, roles: Assignment, notes: Notes) -> np.ndarray:
    lineups = rows.lineups
    selling = np.bincount(lineups.choice_set, np.bincount(lineups.taken, rows.quantity) > 0)
    return selling[lineups.sets.of_row] == 0
