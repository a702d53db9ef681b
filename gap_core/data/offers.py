"""What buyers could choose from."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from gap_core.data.designs import Designs


@dataclass(frozen=True)
class Offers:
    """Each row puts a design in a choice set, with its price there.

    A design that was chosen counts as on offer in that choice set, whether or not a row says so. That proof
    is left out of the table, so that a choice which is held out for testing cannot shape the training data.
    """

    choice_set: np.ndarray  # int32 [M], counting from 0
    design: np.ndarray  # int32 [M]: a row of the designs
    price: np.ndarray  # float64 [M]: NaN stands for the design's list price

    @classmethod
    def by_period(cls, designs: Designs, bought: np.ndarray, period: np.ndarray) -> tuple[Self, np.ndarray]:
        """Return the offers that the designs' dates imply, and the choice set of each purchase.

        Periods with the same designs on sale share a choice set, so daily data does not need thousands. A
        period with a purchase outside its design's dates gets a set of its own, as the proof holds there alone.
        """
        first, last = designs.available_from, designs.available_until
        if np.isinf(first).all() and np.isinf(last).all():
            periods, choice_set = np.zeros(1), np.broadcast_to(np.int32(0), len(period))
        else:
            distinct, which = np.unique(period, return_inverse=True)
            changes = np.searchsorted(np.sort(first), distinct, "right") + np.searchsorted(
                np.sort(last), distinct
            )
            alone = np.isin(distinct, period[(period < first[bought]) | (period > last[bought])])
            opens_set = np.append(True, (np.diff(changes) > 0) | alone[1:] | alone[:-1])
            periods, choice_set = distinct[opens_set], (opens_set.cumsum(dtype=np.int32) - 1)[which]
        sets, offered = np.nonzero((periods[:, None] >= first) & (periods[:, None] <= last))
        list_prices = np.broadcast_to(np.nan, len(sets))
        return cls(sets.astype(np.int32), offered.astype(np.int32), list_prices), choice_set

    def as_matrices(self, sets: np.ndarray, designs: Designs) -> tuple[np.ndarray, np.ndarray | None]:
        """Return which designs are on offer in these ascending `sets` [sets, D], and the prices that they state.

        The prices are None where every offer is at the list price.
        """
        rows = np.flatnonzero(np.isin(self.choice_set, sets))
        cells = np.searchsorted(sets, self.choice_set[rows]), self.design[rows]
        offered = np.zeros((len(sets), designs.rows), bool)
        offered[cells] = True
        if np.isnan(self.price[rows]).all():
            return offered, None
        prices = np.full(offered.shape, np.nan)
        prices[cells] = self.price[rows]
        return offered, prices
