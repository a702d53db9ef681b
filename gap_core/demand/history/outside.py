"""How far buyers leave the market when its line-up gets worse, and join it when the line-up gets better."""

from typing import NamedTuple

import numpy as np

from gap_core.data.groups import group_means, group_parts, numbered
from gap_core.demand.history import constants
from gap_core.demand.history.offers import OfferData


class Growth(NamedTuple):
    """The slope of the log odds of buying at all in the line-up's inclusive value. In a plain logit it is one."""

    mean: float
    is_measured: bool


def market_growth(
    offers: OfferData, shares: np.ndarray, utility: np.ndarray, potential: np.ndarray
) -> Growth:
    """Regress changes in those odds on changes in the inclusive value, from one period of a region to the next.

    For any design that stayed on sale, the inclusive value changed by its `utility` less its log share. That takes in
    launches and exits. All arguments are [M], and `potential` is in the units of the sales.
    """
    buying = (offers.set_sales / potential).clip(1e-9, 1 - 1e-3)
    order = np.lexsort([offers.period, offers.spell])
    was, now = order[:-1], order[1:]
    stayed = (offers.spell[was] == offers.spell[now]) & (offers.period[was] + 1 == offers.period[now])
    stayed &= ~offers.is_first[was] & ~offers.is_last[now] & ~np.isnan(buying[was] + buying[now])
    was, now = was[stayed], now[stayed]
    sets = numbered(offers.choice_set[now])
    if sets.max(initial=0) < constants.LEAST_CLUSTERS:
        return Growth(constants.GROWTH_MEAN, False)
    weight, leaders = group_parts(sets, shares[was] + shares[now]), now[np.unique(sets, return_index=True)[1]]
    inclusive, odds = (
        group_means(sets, each[now] - each[was], weight)
        for each in (utility - np.log(shares), np.log(buying / (1 - buying)))
    )
    # Each region has its own trend. With several, what happened to them all in a period is taken out too.
    regions = offers.region[leaders]
    for groups in (regions, offers.period[leaders])[: 1 + (len(np.unique(regions)) > 2)]:
        inclusive, odds = (each - group_means(groups, each)[groups] for each in (inclusive, odds))
    variation = inclusive @ inclusive + 1e-12
    slope = inclusive @ odds / variation
    variance = (np.square(odds - slope * inclusive).mean() + 1e-9) / variation + constants.GROWTH_BIAS**2
    part = constants.GROWTH_SPREAD**2 / (constants.GROWTH_SPREAD**2 + variance)
    mean = np.clip(constants.GROWTH_MEAN + part * (slope - constants.GROWTH_MEAN), constants.LEAST_GROWTH, 1)
    return Growth(float(mean), bool(part >= constants.MEASURED_PART))
