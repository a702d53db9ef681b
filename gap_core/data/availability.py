"""Which designs are on sale in a period. Forecasts need this for any period, not only those in the data."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from gap_core.data.market import Market


@dataclass(frozen=True)
class Availability:
    """The stated periods of each design, and the other periods in which a purchase proves that it was on offer."""

    first: np.ndarray  # [D]
    last: np.ndarray  # [D]
    proven_period: np.ndarray
    proven_design: np.ndarray

    @classmethod
    def of(cls, market: Market, designs: np.ndarray) -> Self:
        """Describe these of the market's designs, which are numbered again from zero."""
        chosen, period = market.choices.design, market.choices.period
        first, last = market.designs.available_from, market.designs.available_until
        place = market.designs.places_among(designs)[chosen]
        outside = ((period < first[chosen]) | (period > last[chosen])) & (place >= 0)
        outside &= market.choices.rank == 1
        proven = np.unique(np.stack([period[outside], place[outside]]), axis=1)
        return cls(first[designs], last[designs], proven[0], proven[1].astype(int))

    def choice_sets(self, periods: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return each period's set [N], and the designs in each set [sets, D]. An unknown period offers them all."""
        if np.isinf(self.first).all() and np.isinf(self.last).all():
            return np.zeros(len(periods), np.int32), np.ones((1, len(self.first)), bool)
        distinct, which = np.unique(periods, return_inverse=True)
        offered = ~((distinct[:, None] < self.first) | (distinct[:, None] > self.last))
        known = np.isin(self.proven_period, distinct)
        offered[np.searchsorted(distinct, self.proven_period[known]), self.proven_design[known]] = True
        return which.astype(np.int32), offered
