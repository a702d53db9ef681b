"""A market's history: each offer's attributes, price, cost and conditions, and each design's latest version."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from gap_core.config.market_file import Layout
from gap_core.data.designs import Designs
from gap_core.data.history import History
from gap_core.data.offers import Offers
from gap_core.data.tables import Table
from gap_core.ingest.assignment import Assignment
from gap_core.ingest.attributes import as_floats, by_table, design_attributes, unit_costs, with_used_levels
from gap_core.ingest.column import Column
from gap_core.ingest.designs import Catalogue
from gap_core.ingest.kinds import Typed, type_attributes
from gap_core.ingest.lineups import Lineups
from gap_core.ingest.listing import Listing
from gap_core.ingest.notes import Notes
from gap_core.ingest.potential_buyers import read_potential_buyers
from gap_core.ingest.source import Source
from gap_core.io.text import fold, listed


def read_history(
    lineups: Lineups,
    catalogue: Catalogue,
    purchases: Source,
    amounts: np.ndarray,
    layout: Layout,
    roles: Assignment,
    notes: Notes,
) -> tuple[Designs, Offers, History]:
    """`amounts` holds what each row of the purchases counts for: its quantity, or its weight."""
    sets, offers = lineups.sets, len(lineups.design)
    rows = catalogue.of_purchases(purchases, lineups.design[lineups.taken])
    sold = Listing.of_sales(rows, lineups, amounts if roles.quantity else None, roles)
    listing = sold if catalogue.flat else Listing.of_designs(catalogue, lineups, roles)
    if catalogue.flat and roles.period not in roles.design_key:
        roles = replace(
            roles, design_attributes=[name for name in roles.design_attributes if name != roles.period]
        )
    table = design_attributes(listing, sold, roles, notes)
    price = table.columns[roles.price] if roles.price else np.full(offers, np.nan)
    cost = np.full(offers, np.nan)
    if roles.cost:
        cost = unit_costs(sold if roles.cost in roles.in_purchases else listing, roles.cost)

    sales = np.maximum(np.bincount(lineups.taken, amounts, offers), 0)
    designs = _latest_versions(table, cost, sales, lineups, catalogue.keys.ids(), roles.price)
    varying = [
        each
        for each in table.attributes
        if not np.array_equal(
            table.columns[each.name], designs.columns[each.name][lineups.design], equal_nan=True
        )
    ]
    if varying:
        notes.add(
            f"A design's offers differ between periods or regions in {listed(each.name for each in varying)}."
        )
    history = History(
        sets.period,
        sets.region,
        sets.regions,
        read_potential_buyers(layout, roles, listing, sold, lineups, sales),
        table.take(np.arange(offers), [each for each in varying if each.name != roles.price]),
        _circumstances(listing, sold, "conditions", roles, notes),
        _circumstances(listing, sold, "instruments", roles, notes),
        cost,
    )
    return designs, Offers(lineups.choice_set, lineups.design, price), history


def _latest_versions(
    table: Table, cost: np.ndarray, sales: np.ndarray, lineups: Lineups, ids: list[str], price: str | None
) -> Designs:
    """Describe each design as it was in its last period, in the biggest region that offered it then."""
    design, period = lineups.design, lineups.sets.period[lineups.choice_set]
    order = np.lexsort((np.bincount(lineups.choice_set, sales)[lineups.choice_set], period, design))
    ends = np.cumsum(np.bincount(design))
    first, latest = order[np.append(0, ends[:-1])], order[ends - 1]
    is_current = period == period[latest][design]
    weight = np.where(np.bincount(design, sales * is_current)[design] > 0, sales, 1) * is_current

    def over_regions(values: np.ndarray) -> np.ndarray:
        excess = np.bincount(design, weight * (values - values[latest][design]))
        return values[latest] + excess / np.bincount(design, weight)

    versions = table.take(latest)
    if price:
        versions = replace(versions, columns={**versions.columns, price: over_regions(table.columns[price])})
    return Designs.of(versions, ids, (period[first], period[latest]), over_regions(cost))


def _circumstances(listing: Listing, sold: Listing, role: str, roles: Assignment, notes: Notes) -> Table:
    """Return the conditions or the instruments of each offer."""

    def per_offer(table: Listing, column: Column) -> Iterator[Typed]:
        kind = "real" if role == "instruments" else roles.types.get(fold(column.name))
        for typed in type_attributes(column, kind, of_buyers=False):
            real = typed.attribute.kind == "real"
            if not typed.set_aside:
                typed = replace(typed, values=table.as_stated(column, as_floats(typed), real))
            yield typed if real or typed.set_aside else with_used_levels(typed)

    attributes, columns = [], {}
    for table, names in by_table(listing, sold, getattr(roles, role), roles):
        for found in map(partial(per_offer, table), table.source.read(names)):
            for typed in found:
                if attribute := typed.admitted(notes, role, ()):
                    attributes.append(attribute)
                    columns[attribute.name] = typed.values
    return Table(tuple(attributes), columns, len(listing.offered))
