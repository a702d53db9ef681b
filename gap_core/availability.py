"""Which designs a buyer could choose from in each period."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from gap_core.market import Market


@dataclass(frozen=True)
class Availability:
    """The stated periods of each design, and the other periods in which a purchase proves it on offer."""

    first: np.ndarray  # [D]
    last: np.ndarray  # [D]
    proven_period: np.ndarray
    proven_design: np.ndarray

    @classmethod
    def of(cls, market: Market, designs: np.ndarray, rows: np.ndarray | slice = slice(None)) -> Self:
        """For these designs, numbered from zero, with proof taken from these rows only."""
        choice, period = market.choice[rows], market.period[rows]
        number = renumbering(market, designs)[choice]
        outside = (period < market.available_from[choice]) | (period > market.available_until[choice])
        outside &= number >= 0
        proven = np.unique(np.stack([period[outside], number[outside]]), axis=1)
        return cls(
            market.available_from[designs], market.available_until[designs], proven[0], proven[1].astype(int)
        )

    def choice_sets(self, periods: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each period's set [N], and the designs in each set [sets, D]. An unknown period offers them all."""
        if np.isinf(self.first).all() and np.isinf(self.last).all():
            return np.zeros(len(periods), np.int32), np.ones((1, len(self.first)), bool)
        distinct, which = np.unique(periods, return_inverse=True)
        offered = ~((distinct[:, None] < self.first) | (distinct[:, None] > self.last))
        known = np.isin(self.proven_period, distinct)
        offered[np.searchsorted(distinct, self.proven_period[known]), self.proven_design[known]] = True
        return which.astype(np.int32), offered


def renumbering(market: Market, designs: np.ndarray) -> np.ndarray:
    """Each of the market's designs' place among `designs`, or -1."""
    numbers = np.full(market.designs.rows, -1, np.int32)
    numbers[designs] = np.arange(len(designs))
    return numbers
