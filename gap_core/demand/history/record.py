"""The shares that a history has shown, and how each region's market stood after each period."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

import numpy as np

from gap_core.demand.history.constants import RECORD_HALF_LIFE
from gap_core.demand.history.offers import by_period


class Standing(NamedTuple):
    """Each is [R, D]. A region with no sales in a period stands as it last did."""

    shares: np.ndarray  # zero where a design is not on sale
    usual_shares: np.ndarray  # the same at usual prices and conditions
    past_shares: np.ndarray  # the usual shares of this period and earlier ones, each fading with its age
    past_presence: np.ndarray  # the same average of whether a design was on sale


@dataclass(frozen=True)
class Record:
    """M offers in order of period, of D designs in R regions."""

    period: np.ndarray
    region: np.ndarray
    design: np.ndarray
    shares: np.ndarray
    usual_shares: np.ndarray
    regions: int
    designs: int

    def standings(self) -> Iterator[Standing]:
        """Yield the standing after each period. Each overwrites the last."""
        standing = Standing(*np.zeros((4, self.regions, self.designs)))
        kept, seen = 0.5 ** (1 / RECORD_HALF_LIFE), np.zeros((self.regions, 1))
        for rows in by_period(self.period):
            regions, cells = np.unique(self.region[rows]), (self.region[rows], self.design[rows])
            standing.shares[regions], standing.usual_shares[regions] = 0, 0
            standing.shares[cells], standing.usual_shares[cells] = self.shares[rows], self.usual_shares[rows]
            seen[regions], usual = kept * seen[regions] + 1, standing.usual_shares[regions]
            for past, latest in ((standing.past_shares, usual), (standing.past_presence, usual > 0)):
                past[regions] += (latest - past[regions]) / seen[regions]
            yield standing

    def standing(self, period: int) -> Standing:
        return next(islice(self.standings(), min(period, self.period.max()), None))
