"""A history's offers as a fit or a forecast sees them: restated and encoded."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from gap_core.data.groups import group_leaders, numbered
from gap_core.data.market import Market
from gap_core.encoding.designs import DesignEncoder


@dataclass(frozen=True)
class OfferData:
    """M offers, in order of period and region. The choice sets and the periods keep the market's numbers."""

    choice_set: np.ndarray
    period: np.ndarray  # counting the market's periods from zero
    region: np.ndarray
    design: np.ndarray  # a place among the fitted designs, or -1
    sales: np.ndarray  # in purchases; zeros in a forecast
    log_price: np.ndarray  # NaN where it is not known
    conditions: np.ndarray  # [M, C], standardized
    # whether the design came to the region in this period, which is then only a part of one
    is_first: np.ndarray
    is_last: np.ndarray  # whether it is gone by the next; false where that is not yet known

    @classmethod
    def of(
        cls,
        market: Market,
        rows: np.ndarray,
        designs: np.ndarray,
        conditions: DesignEncoder | None,
        today: float,
    ) -> Self:
        """Take these rows of a restated market's offers, with no sales. `designs` are the fitted ones."""
        history, offers = market.history, market.offers
        assert history is not None
        when, region = history.period[offers.choice_set], history.region[offers.choice_set]
        spell = numbered(offers.design, region)
        opens, closes = _ends(region, when)
        starts, stops = _ends(spell, when)
        # Later offers must not tell a fit which of today's designs are about to go.
        is_last = (when == stops) & (when < closes) & (when < today)
        encoded = conditions.encode(history.conditions.take(rows)) if conditions else np.zeros((len(rows), 0))
        prices = offers.price[rows]
        return cls(
            offers.choice_set[rows],
            np.searchsorted(np.unique(history.period), when[rows]),
            region[rows],
            market.designs.places_among(designs)[offers.design[rows]],
            np.zeros(len(rows)),
            np.log(np.where(prices > 0, prices, np.nan)),
            encoded.astype(np.float64),
            ((when == starts) & (when > opens))[rows],
            is_last[rows],
        )

    def __len__(self) -> int:
        return len(self.design)

    def take(self, rows: np.ndarray | slice) -> Self:
        return replace(self, **{name: getattr(self, name)[rows] for name in self.__dataclass_fields__})

    def as_newcomers(self) -> Self:
        """Return the same offers, were they of designs with no record and so with no usual price."""
        return replace(self, design=np.full(len(self), -1))

    @cached_property
    def spell(self) -> np.ndarray:
        """Numbers the pairs of a design and a region."""
        return numbered(self.design, self.region)

    @cached_property
    def set_sales(self) -> np.ndarray:
        """The sales of each offer's whole set [M]."""
        return np.bincount(self.choice_set, self.sales)[self.choice_set]

    @cached_property
    def set_offers(self) -> np.ndarray:
        """The number of offers in each offer's set [M]."""
        return np.bincount(self.choice_set)[self.choice_set]


def by_period(period: np.ndarray) -> list[slice]:
    """Return the rows of each period up to the last, given rows that are in order. Some may be empty."""
    edges = np.searchsorted(period, np.arange(period.max() + 2)).tolist()
    return list(map(slice, edges, edges[1:]))


def _ends(groups: np.ndarray, when: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the first and the last time of each row's group."""
    groups = numbered(groups)
    return when[group_leaders(groups, -when)][groups], when[group_leaders(groups, when)][groups]
