"""Indices of inflation and technical progress, without which either would pass for a change of taste."""

import numpy as np

from gap_core.data.constants import COUNTED_VALUES, LEVEL_ROUNDS, PROGRESS_ERRORS, PROGRESS_SPREADS
from gap_core.data.groups import group_means, numbered
from gap_core.data.market import Market
from gap_core.data.tables import Table


def indices(market: Market, today: float) -> Table:
    """Return a column for the price and for each attribute that progresses: its level in each set, over today's.

    They come from what was on offer alone. No sale shapes them, nor does a later period shape an earlier one's.
    """
    history, offers, price = market.history, market.offers, market.roles.price
    assert history is not None
    periods, period_of_set = np.unique(history.period, return_inverse=True)
    period, now = period_of_set[offers.choice_set], int(np.searchsorted(periods, today))
    reals = [each for each in market.designs.attributes if each.kind == "real"]
    offered = market.offered_designs(np.arange(len(period)), reals).columns
    logs = {
        name: np.log(np.where(values > 0, values, np.nan))
        for name, values in offered.items()
        if name == price or _is_measurement(values[period <= now])
    }
    progresses = any(_has_moved(period, logs[name], now) for name in logs.keys() - {price})
    levels = {name: group_means(period, logs[name], count=len(periods)) for name in logs if progresses}
    in_regions = np.zeros(len(period_of_set))
    if price:
        in_regions, matched = _price_levels(market, period_of_set, logs[price])
        # With progress, a price buys a better design each period, so the index follows the average design on sale.
        levels[price] = levels[price] if progresses else matched
    columns = {name: np.nan_to_num(level - level[now])[period_of_set] for name, level in levels.items()}
    columns = {name: np.exp(level + (name == price) * in_regions) for name, level in columns.items()}
    return Table(tuple(each for each in reals if each.name in columns), columns, len(period_of_set))


def _is_measurement(values: np.ndarray) -> bool:
    known = values[~np.isnan(values)]
    return len(np.unique(known)) > COUNTED_VALUES and known.min() > 0


def _has_moved(period: np.ndarray, logs: np.ndarray, now: int) -> bool:
    past = (period <= now) & ~np.isnan(logs)
    period, logs = period[past], logs[past]
    means = group_means(period, logs)
    distinct = len(np.unique(logs[period == period.max()]))
    needed = max(PROGRESS_SPREADS, PROGRESS_ERRORS / distinct**0.5) * (logs - means[period]).std()
    return bool(np.nanmax(means) - np.nanmin(means) > needed)


def _price_levels(
    market: Market, period_of_set: np.ndarray, logs: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Compare each design only with itself. Return each set's level in its period [S], and each period's [T]."""
    sets, design = market.offers.choice_set, market.offers.design
    period = period_of_set[sets]
    cell, in_regions = numbered(design, period), np.zeros(len(period_of_set))
    for _ in range(LEVEL_ROUNDS):
        prices = group_means(cell, logs - in_regions[sets])
        in_regions = np.nan_to_num(group_means(sets, logs - prices[cell], count=len(period_of_set)))
        in_regions -= group_means(period_of_set, in_regions)[period_of_set]
    prices, rows = group_means(cell, logs - in_regions[sets]), np.unique(cell, return_index=True)[1]
    follows = (np.diff(design[rows]) == 0) & (np.diff(period[rows]) == 1)
    steps = group_means(period[rows[1:]][follows], np.diff(prices)[follows], count=period_of_set.max() + 1)
    return in_regions, np.nan_to_num(steps).cumsum()
