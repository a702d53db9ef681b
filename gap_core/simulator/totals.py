"""Simulated sales of each design in each period and region, as a market of sales totals."""

from collections.abc import Mapping, Sequence

import numpy as np

from gap_core.data.buyers import Buyers
from gap_core.data.choices import Choices
from gap_core.data.designs import Designs
from gap_core.data.history import History
from gap_core.data.market import Market, Roles
from gap_core.data.offers import Offers
from gap_core.data.tables import Attribute, Table
from gap_core.simulator.engineering import model_names

Columns = Mapping[Attribute, np.ndarray]


def market_of_totals(
    name: str,
    cars: Table,
    on_sale: np.ndarray,
    units: np.ndarray,
    price: np.ndarray,
    *,
    regions: Sequence[str] | None = None,
    potential_buyers: np.ndarray | None = None,
    cost: np.ndarray | None = None,
    specifications: Columns | None = None,
    conditions: Columns | None = None,
    instruments: Columns | None = None,
) -> Market:
    """Build a market whose periods count from 1. Every design must be on sale in at least one of them.

    `units` is [periods, regions, designs], and the other arrays broadcast to that. The exception is
    `potential_buyers`, which broadcasts to [periods, regions].
    """
    periods, region_count, _ = units.shape
    offered = np.broadcast_to(on_sale, units.shape)
    period, region, design = (each.astype(np.int32) for each in np.nonzero(offered))
    choice_set, rows = period * region_count + region, len(design)

    def of_offers(values: np.ndarray | float) -> np.ndarray:
        return np.broadcast_to(values, units.shape)[offered]

    def table(columns: Columns | None) -> Table:
        columns = columns or {}
        return Table(tuple(columns), {each.name: of_offers(columns[each]) for each in columns}, rows)

    offers = Offers(choice_set, design, of_offers(price))
    potential = np.nan if potential_buyers is None else potential_buyers
    history = History(
        period=np.repeat(1.0 + np.arange(periods), region_count),
        region=np.tile(np.arange(region_count, dtype=np.int32), periods),
        regions=tuple(regions or [""]),
        potential_buyers=np.full((periods, region_count), potential, np.float64).ravel(),
        specifications=table(specifications),
        conditions=table(conditions),
        instruments=table(instruments),
        cost=of_offers(np.nan if cost is None else cost),
    )
    where = (
        {Attribute("region", "categorical", tuple(regions)): np.arange(region_count, dtype=np.int16)[:, None]}
        if regions
        else None
    )
    buyers = Buyers.of(table(where), np.ones(rows, np.float32), np.arange(rows, dtype=np.uint64))
    choices = Choices(
        buyer=np.arange(rows, dtype=np.int32),
        choice_set=choice_set,
        design=design,
        count=of_offers(units).astype(np.float32),
        rank=np.ones(rows, np.int8),
        period=history.period[choice_set],
    )
    roles = Roles(
        ["model"],
        price="price",
        brand="brand",
        period="period",
        quantity="units",
        region="region" if regions else None,
        cost=None if cost is None else "cost",
    )
    return Market(
        name, roles, _latest_designs(cars, offers, history), offers, buyers, choices, history=history
    )


def last_lineup(market: Market) -> np.ndarray:
    """Return the rows of the designs that are on sale in the last period."""
    return np.flatnonzero(market.designs.available_until == market.choices.period.max())


def _latest_designs(cars: Table, offers: Offers, history: History) -> Designs:
    """Describe each design as it was in its last period, by the median over the regions."""
    period = history.period[offers.choice_set]
    first, last = np.full(cars.rows, np.inf), np.full(cars.rows, -np.inf)
    np.minimum.at(first, offers.design, period)
    np.maximum.at(last, offers.design, period)
    final = np.flatnonzero(period == last[offers.design])
    by_design = final[np.argsort(offers.design[final])].reshape(cars.rows, len(history.regions))
    varying = {"price": offers.price, **history.specifications.columns}
    columns = {**cars.columns, **{name: np.median(values[by_design], 1) for name, values in varying.items()}}
    cost = np.median(history.cost[by_design], 1)
    return Designs.of(Table(cars.attributes, columns, cars.rows), model_names(columns), (first, last), cost)
