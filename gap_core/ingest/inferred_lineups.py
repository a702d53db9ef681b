"""What was on offer when and where, as far as single purchases and a designs table show it."""

from contextlib import suppress

import numpy as np
import polars as pl

from gap_core.errors import InputError
from gap_core.ingest.assignment import Assignment
from gap_core.ingest.attributes import by_table, typed_rows
from gap_core.ingest.column import Column
from gap_core.ingest.designs import Catalogue
from gap_core.ingest.lineups import ChoiceSets, Lineups, check_offers, offer_codes, read_regions
from gap_core.ingest.listing import listed_periods, listed_regions
from gap_core.ingest.notes import Notes
from gap_core.ingest.periods import read_periods
from gap_core.ingest.source import Source
from gap_core.ingest.variation import Variation
from gap_core.io.limits import MAX_OFFERS

_SURPRISE = 6  # expected purchases, of which chance leaves none once in 400 times
_MOST_ALONE = 0.25  # of the purchases may be the only one of their design in their period and region
_STRETCHES = {"months": "1mo", "quarters": "1q", "years": "1y"}


def changes_over_time(catalogue: Catalogue, purchases: Source, choice: np.ndarray, roles: Assignment) -> bool:
    """Return whether the designs are listed by period, or one's attributes, price or cost differ between periods."""
    if not roles.period or roles.listed_period:
        return bool(roles.listed_period)
    sold = catalogue.of_purchases(purchases, choice)
    names = [name for name in (*roles.design_attributes, roles.cost) if name and name != roles.period]
    names = [name for table, found in by_table(catalogue, sold, names, roles) if table.flat for name in found]
    if not names:
        return False
    period, is_date = read_periods(purchases.column(roles.period), coded=True)
    if is_date and (grouped := _grouped(period, np.zeros_like(choice), choice)):
        period = _floored(period, grouped[1])
    variation = Variation(choice, offer_codes(np.unique(period, return_inverse=True)[1], choice))

    def changes(column: Column) -> bool:
        with suppress(InputError):  # Typing the designs will refuse it in its turn.
            found = (each for each in typed_rows(sold, column, roles) if not each.set_aside)
            return any(variation.is_real(each.values, each.attribute.kind == "real") for each in found)
        return False

    return any(purchases.each(names, changes))


def infer_lineups(
    catalogue: Catalogue,
    purchases: Source,
    choice: np.ndarray,
    period: np.ndarray,
    is_date: bool,
    roles: Assignment,
    notes: Notes,
) -> Lineups:
    first, last = catalogue.availability(roles, is_date)
    listed = listed_periods(catalogue, is_date, roles)
    if is_date and (grouped := _grouped(period, read_regions(purchases, roles)[0], choice)):
        starts = np.union1d(grouped[1], listed) if roles.listed_period else grouped[1]
        period, first = _floored(period, starts), _floored(first, starts)
        parted = f", and parted at each period of {catalogue.source.label}" if roles.listed_period else ""
        notes.add(f"The dates in '{roles.period}' were grouped into {grouped[0]}{parted}.")
    sets = ChoiceSets.read(purchases, period, is_date, roles)
    periods, time = np.unique(sets.period, return_inverse=True)
    everywhere = _counts(time[sets.of_row], choice, len(periods), len(first))
    stated = (periods[:, None] >= first) & (periods[:, None] <= last)
    is_open = not roles.available_from, not roles.available_until
    on_sale = _on_sale(everywhere, stated, is_open, extend=not roles.listed_period)
    share = everywhere.sum(0) / np.maximum(everywhere.sum(1) @ (on_sale | (everywhere > 0)), 1)
    regions_listed, region_of_row = listed_regions(catalogue, sets, roles), sets.region[sets.of_row]
    offers, count = [], 0
    for region in range(len(sets.regions)):
        own, rows = np.flatnonzero(sets.region == region), np.flatnonzero(region_of_row == region)
        counts = _counts(np.searchsorted(own, sets.of_row[rows]), choice[rows], len(own), len(first))
        offered = _on_sale(counts, on_sale[time[own]], is_open)
        allowed = stated[time[own]]
        if roles.listed_period or roles.listed_region:
            here = (regions_listed == region) | (not roles.listed_region)
            in_list = _in_list(listed[here], catalogue.keys.codes[here], sets.period[own], len(first))
            offered &= counts.any(0) | in_list.any(0)
            offered |= in_list & (allowed if roles.listed_period else on_sale[time[own]])
        if not roles.listed_region:
            offered &= counts.any(0) | (share * (counts.sum(1) @ offered) < _SURPRISE)
        places, designs = np.nonzero(offered)
        offers.append(offer_codes(own[places], designs))
        check_offers(count := count + len(designs), purchases.label)
    return Lineups.of(sets, choice, *offers)


def _counts(time: np.ndarray, design: np.ndarray, periods: int, designs: int) -> np.ndarray:
    return np.bincount(time * designs + design, minlength=periods * designs).reshape(periods, designs)


def _on_sale(
    counts: np.ndarray, allowed: np.ndarray, is_open: tuple[bool, bool], extend: bool = True
) -> np.ndarray:
    """Narrow the `allowed` periods of each design [periods, D] to those from its first purchase to its last.

    Only an open end is narrowed. With `extend`, it is left where its sales are too few for their absence to surprise.
    """
    early = ~np.logical_or.accumulate(counts > 0)
    late = ~np.logical_or.accumulate(counts[::-1] > 0)[::-1]
    totals, sold = counts.sum(1), counts.sum(0)
    # The stretch starts and ends with a purchase by its making, so one of them says nothing of the rate.
    rate = np.maximum(sold - 1, 0) / np.maximum(totals @ ~(early | late), 1)
    for outside, may_move in zip((early, late), is_open, strict=True):
        if may_move:
            is_absent = rate * (totals @ (outside & allowed)) >= _SURPRISE if extend else True
            allowed = allowed & ~(outside & is_absent)
    return allowed


def _in_list(listed: np.ndarray, design: np.ndarray, periods: np.ndarray, designs: int) -> np.ndarray:
    """Return which designs [periods, D] have a row for the latest listed period that is no later."""
    starts, time = np.unique(listed, return_inverse=True)
    has_row = _counts(time, design, max(len(starts), 1), designs) > 0
    return has_row[np.maximum(np.searchsorted(starts, periods, "right") - 1, 0)]


def _grouped(days: np.ndarray, region: np.ndarray, choice: np.ndarray) -> tuple[str, np.ndarray] | None:
    """Return the name and the first days of the shortest stretches that the purchases fill, if days are too fine."""
    dates = pl.Series(np.unique(days)).cast(pl.Int32).cast(pl.Date)
    found = None
    for name, every in _STRETCHES.items():
        starts = dates.dt.truncate(every).unique().sort().cast(pl.Int32).to_numpy().astype(np.float64)
        if not found and len(starts) == len(dates):
            return None
        if found and len(starts) == 1:
            break
        found = name, starts
        sets = np.searchsorted(starts, days, "right") * (int(region.max()) + 1) + region
        sizes = np.unique(offer_codes(sets, choice), return_counts=True)[1]
        offers = np.count_nonzero(np.bincount(sets)) * (int(choice.max()) + 1)
        if np.count_nonzero(sizes == 1) <= _MOST_ALONE * len(days) and offers <= MAX_OFFERS:
            break
    return found


def _floored(days: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """Move each day back to the start of its stretch. One before or long after them all stays as it is."""
    floor = starts[np.maximum(np.searchsorted(starts, days, "right") - 1, 0)]
    return np.where((days < floor) | (days - floor > 365), days, floor)
