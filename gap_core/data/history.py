"""What differs from one period and region to another: the line-up, its specifications, prices and conditions."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gap_core.data.tables import Table


@dataclass(frozen=True)
class History:
    """Each of the market's S choice sets is one period in one region. The sets are in order of period, then region.

    The tables have a row for each of its M offers, which are in order of set, then design. No design is offered
    twice in a set, and every choice is of an offer that is listed.
    """

    period: np.ndarray  # float64 [S]
    region: np.ndarray  # int32 [S]: an index into `regions`
    regions: Sequence[str]  # one empty name where the market has no regions
    potential_buyers: np.ndarray  # float64 [S]: NaN where it is not known
    specifications: Table  # those attributes, other than the price, that differ between one design's offers
    conditions: Table  # of any kind
    instruments: Table  # reals
    cost: np.ndarray  # float64 [M]: NaN where it is not known
