"""The offers that a fit has seen, as the user stated them. A study keeps them to answer for any period and region."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from gap_core.data.designs import Designs
from gap_core.data.groups import group_leaders, group_means
from gap_core.data.indices import indices
from gap_core.data.market import Market
from gap_core.data.restating import as_round_as
from gap_core.data.splits import Side, Split
from gap_core.data.tables import Table


@dataclass(frozen=True)
class PastOffers:
    """The market's S choice sets, and the M offers of the fitted designs up to today."""

    period: np.ndarray  # [S]
    region: np.ndarray  # [S]
    regions: tuple[str, ...]
    potential_buyers: np.ndarray  # [S]
    indices: Table  # [S]
    choice_set: np.ndarray  # [M]
    design: np.ndarray  # [M]: a place among the fitted designs
    sales: np.ndarray  # [M]
    cost: np.ndarray  # [M]
    versions: Table  # [M]: the price, and the attributes that change or progress

    @classmethod
    def of(cls, market: Market, split: Split) -> Self:
        history, rows = market.history, split.training_offers(market)
        assert history is not None
        levels = indices(market, split.today(market))
        changing = {*history.specifications.columns, *levels.columns}
        return cls(
            history.period,
            history.region,
            tuple(history.regions),
            history.potential_buyers,
            levels,
            market.offers.choice_set[rows],
            market.designs.places_among(split.designs(Side.FIT))[market.offers.design[rows]],
            market.offer_sales(split.training_rows)[rows],
            history.cost[rows],
            market.offered_designs(
                rows, [each for each in market.designs.attributes if each.name in changing]
            ),
        )

    @cached_property
    def set_sales(self) -> np.ndarray:
        return np.bincount(self.choice_set, self.sales, len(self.period))

    def sets_of(self, period: float, region: int | None = None) -> np.ndarray:
        """Return the sets with sales in the latest period that is not after this one, in one region or in all."""
        is_open = (self.set_sales > 0) & (self.period <= period) & (region is None or self.region == region)
        return np.flatnonzero(is_open & (self.period == self.period[is_open].max(initial=-np.inf)))

    def places(self, sets: np.ndarray) -> np.ndarray:
        """Return each region's place among these sets, or -1."""
        places = np.full(len(self.regions), -1)
        places[self.region[sets]] = np.arange(len(sets))
        return places

    def offered(self, sets: np.ndarray, designs: int) -> np.ndarray:
        """Return which designs are on sale in each of these sets [sets, D]."""
        offered, rows = np.zeros((len(sets), designs), bool), np.isin(self.choice_set, sets)
        offered[self.places(sets)[self.region[self.choice_set[rows]]], self.design[rows]] = True
        return offered

    def levels(self, sets: np.ndarray) -> dict[str, float]:
        """Return each index in these sets together."""
        weight = self.set_sales[sets]
        return {
            name: float(np.average(index[sets], weights=weight))
            for name, index in self.indices.columns.items()
        }

    def moved(self, designs: Table, origin: np.ndarray, sets: np.ndarray) -> Table:
        """Bring designs from the money and technical level of the `origin` sets to those of other `sets`."""
        was, now, columns = self.levels(origin), self.levels(sets), dict(designs.columns)
        for name in now:
            columns[name] = as_round_as(columns[name] * now[name] / was[name], columns[name])
        return Table(designs.attributes, columns, designs.rows)

    def designs_in(self, sets: np.ndarray, restated: Designs, price: str | None) -> Designs:
        """Return the designs as they were in these sets. One that was not on sale is brought to their level.

        Where regions differ, a design has its best-selling version, at its average price and cost.
        """
        levels, rows = self.levels(sets), np.flatnonzero(np.isin(self.choice_set, sets))
        design, weight = self.design[rows], self.sales[rows] + 1e-9
        leaders = rows[group_leaders(design, weight)]
        on_sale = self.design[leaders]
        versions = dict(self.versions.take(leaders).columns)
        if price:
            prices = self.versions.columns[price][rows]
            versions[price] = as_round_as(group_means(design, prices, weight)[on_sale], prices)
        columns = {name: np.array(values) for name, values in restated.columns.items()}
        for name, values in versions.items():
            if name in levels:
                columns[name] = as_round_as(columns[name] * levels[name], values)
            columns[name][on_sale] = values
        cost = restated.cost * levels.get(price or "", 1.0)
        cost[on_sale] = group_means(design, self.cost[rows], weight)[on_sale]
        return replace(restated, columns=columns, cost=cost)

    def price_ranges(self, sets: np.ndarray, designs: Designs, price: str, part: float) -> np.ndarray:
        """Return the range [D, 2] of each design's prices in the money of these sets, less this `part` at each end."""
        real = (
            self.versions.columns[price]
            / self.indices.columns[price][self.choice_set]
            * self.levels(sets)[price]
        )
        order = np.lexsort([real, self.design])
        order = order[~np.isnan(real[order])]
        offered, starts, counts = np.unique(self.design[order], return_index=True, return_counts=True)
        skipped, ranges = (part * counts).astype(int), np.tile(designs.columns[price][:, None], 2)
        ranges[offered] = real[order[np.column_stack([starts + skipped, starts + counts - 1 - skipped])]]
        return ranges
