"""A market from sales totals: each row is an offer, or one group of buyers' part of it."""

import numpy as np

from gap_core.config.market_file import Layout
from gap_core.data.buyers import Buyers
from gap_core.data.hashing import mix
from gap_core.data.market import Market
from gap_core.data.tables import Attribute, Table
from gap_core.ingest.assignment import Assignment
from gap_core.ingest.buyer_groups import buyer_groups
from gap_core.ingest.buyers import Store
from gap_core.ingest.copies import RowHasher
from gap_core.ingest.history import read_history
from gap_core.ingest.keys import joint_codes
from gap_core.ingest.kinds import Typed
from gap_core.ingest.lineups import Lineups, only_offered
from gap_core.ingest.notes import Notes
from gap_core.ingest.other_times import summed_times
from gap_core.ingest.roles import market_roles
from gap_core.ingest.sales_rows import read_sales_rows
from gap_core.ingest.source import Source
from gap_core.io.text import counted


def totals_market(
    name: str,
    layout: Layout,
    roles: Assignment,
    sales: Source,
    designs: Source | None,
    store: Store,
    notes: Notes,
) -> Market:
    rows = read_sales_rows(sales, designs, roles, notes)
    catalogue, lineups = only_offered(rows.catalogue, rows.lineups, roles, notes)
    times = summed_times(sales, lineups, roles, notes)
    products, offers, history = read_history(lineups, catalogue, sales, rows.quantity, layout, roles, notes)
    groups = buyer_groups(sales, lineups, rows.quantity, products, roles, times, notes)
    group = joint_codes([lineups.taken, *(each.values for each in groups)])
    firsts = np.unique(group, return_index=True)[1]
    if not times and (repeats := np.count_nonzero(np.bincount(group, rows.quantity >= 0) > 1)):
        notes.add(
            f"Listed in several rows for one period and region: {counted(int(repeats), 'offer')}. Their sales were "
            "added up, at their sales-weighted price. If the rows are different offers, add the "
            "column that tells them apart to `design_id`, or name it as `period` or `region`."
        )
    taken = lineups.taken[firsts]
    count = _net_of_returns(np.bincount(group, rows.quantity), taken, rows.quantity, notes)
    described = [lineups.sets.attribute(roles.region), *groups] if roles.region else groups
    for each in described:
        store[each.attribute.name] = each.values[firsts]
    table = Table(tuple(each.attribute for each in described), store, len(firsts))
    keys = _keys(lineups, list(products.ids), described, firsts)
    named = market_roles(layout, roles, sales, catalogue.source, products, lineups.sets.is_date, notes)
    buyers = Buyers.of(table, np.ones(table.rows, np.float32), keys)
    choices = lineups.choices(taken, count.astype(np.float32))
    return Market(name, named, products, offers, buyers, choices, notes.sentences(), history)


def _net_of_returns(count: np.ndarray, offer: np.ndarray, quantity: np.ndarray, notes: Notes) -> np.ndarray:
    """Return each group's sales, of zero or more. What one returned beyond its own comes off the offer's others."""
    if not (returns := int(np.count_nonzero(quantity < 0))):
        return count
    net, sold = np.bincount(offer, count), np.bincount(offer, np.maximum(count, 0))
    floored = int(np.count_nonzero(net < 0))
    notes.add(
        f"Taken as returns for their negative quantity: {counted(returns, 'row')}. They come off their design's sales "
        "in that period and region."
        + (f" That left {counted(floored, 'offer')} below zero, read as zero." * (floored > 0))
    )
    return np.maximum(count, 0) * (np.maximum(net, 0) / np.where(sold > 0, sold, 1))[offer]


def _keys(lineups: Lineups, ids: list[str], described: list[Typed], rows: np.ndarray) -> np.ndarray:
    """Hash each row's design, period, region and group by their labels, so that other rows play no part."""
    hasher = RowHasher(np.ones(len(rows), bool))
    for each in described:
        hasher.add(each.attribute, each.values[rows])
    hasher.add(Attribute("(design)", "categorical", tuple(ids)), lineups.design[lineups.taken[rows]])
    period = lineups.sets.period[lineups.sets.of_row[rows]]
    return mix(hasher.hashes() + mix(period.view(np.uint64)))
