"""How many could have bought in each period and region."""

import numpy as np
import polars as pl

from gap_core.config.market_file import Layout
from gap_core.errors import InputError
from gap_core.ingest.assignment import Assignment
from gap_core.ingest.lineups import Lineups
from gap_core.ingest.listing import Listing
from gap_core.ingest.piece import widened


def read_potential_buyers(
    layout: Layout, roles: Assignment, listing: Listing, sold: Listing, lineups: Lineups, sales: np.ndarray
) -> np.ndarray:
    """Return a number for each set, which exceeds the `sales` of its offers. It is NaN if none is given."""
    sets = lineups.sets
    if name := roles.potential_buyers:
        potential = _stated(name, sold if name in roles.in_purchases else listing, lineups, roles)
    else:
        potential = np.full(len(sets.period), layout.potential_buyers or np.nan, np.float64)
    bought = np.bincount(lineups.choice_set, sales)
    if (full := np.flatnonzero(bought >= potential)).size:
        worst = int(full[(bought - potential)[full].argmax()])
        others = (
            f" That is so in {len(full):,} of {len(bought):,} periods and regions." if len(full) > 1 else ""
        )
        raise InputError(
            f"{sold.source.label}: the sales in {sets.in_words(worst, roles)} come to {bought[worst]:,.10g}, but "
            f"there are only {potential[worst]:,.10g} potential buyers.{others} Make `potential_buyers` larger "
            "than the sales: count in the same unit, and count someone who may buy several as several."
        )
    return potential


def _stated(name: str, table: Listing, lineups: Lineups, roles: Assignment) -> np.ndarray:
    sets, column = lineups.sets, table.source.column(name)
    values, choice_set = widened(column.numbers()), sets.of_row
    if not table.flat:
        values, choice_set = table.as_stated(column, values, True), lineups.choice_set
    low, high = np.full((2, len(sets.period)), np.nan)
    np.fmin.at(low, choice_set, values)
    np.fmax.at(high, choice_set, values)
    for first in np.flatnonzero(high - low > 1e-6 * np.abs(high))[:1].tolist():
        raise InputError(
            f"{table.source.label}, column '{name}' holds both {low[first]:,.10g} and {high[first]:,.10g} in "
            f"{sets.in_words(first, roles)}. Give all rows of a period and region the same number of potential "
            "buyers, or name the column that tells them apart as `period` or `region`."
        )
    known = pl.DataFrame({"region": sets.region, "count": high}).fill_nan(None)
    filled = (
        known.select(pl.col("count").forward_fill().backward_fill().over("region")).to_series().to_numpy()
    )
    for first in np.flatnonzero(np.isnan(filled))[:1].tolist():
        raise InputError(
            f"{table.source.label}, column '{name}' gives no potential buyers in {sets.in_words(first, roles)}, "
            "nor in any other period there. Fill it in."
        )
    return filled.copy()
