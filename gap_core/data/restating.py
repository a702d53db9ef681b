"""A market with a history, in the money and at the technical level of its latest period."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from gap_core.data.constants import AMPLE_COUNT, USUAL_PRICE_PART
from gap_core.data.designs import Designs
from gap_core.data.groups import group_leaders, group_means
from gap_core.data.indices import indices
from gap_core.data.market import Market
from gap_core.data.splits import Split
from gap_core.data.tables import Table

_MOST_DECIMALS = 6
_COUNT_ROUNDING = float(np.finfo(np.float32).eps)


def restated(market: Market, split: Split) -> Market:
    """Divide every offer by its set's indices, and describe each design by its last version up to the split's today.

    A market with no history stays as it is.
    """
    if (history := market.history) is None:
        return market
    today, price, sets = split.today(market), market.roles.price, market.offers.choice_set
    levels = indices(market, today)
    nominal = market.offered_designs(np.arange(len(sets)), levels.attributes).columns
    columns = {name: nominal[name] / levels.columns[name][sets] for name in nominal}
    prices = columns.pop(price) if price else market.offers.price
    columns = {**history.specifications.columns, **columns}
    varying = Table(
        tuple(each for each in market.designs.attributes if each.name in columns), columns, len(sets)
    )
    cost = history.cost / levels.columns[price][sets] if price else history.cost
    offered = replace(
        market,
        offers=replace(market.offers, price=prices),
        history=replace(history, specifications=varying, cost=cost),
    )
    counts = market.choices.count * np.float32(count_scale(market, split))
    return replace(
        offered,
        designs=_last_versions(offered, split, nominal),
        choices=replace(market.choices, count=counts),
    )


def count_scale(market: Market, split: Split) -> float:
    """Return what turns totals into counts. Sales in thousands or in tonnes would otherwise pass for very few."""
    return whole_number_scale(market.choices.count[split.training_rows])


def whole_number_scale(counts: np.ndarray) -> float:
    """Return the power of ten that counts these amounts in their last decimal, or that makes them ample."""
    counts, scale = counts[counts > 0].astype(np.float64), 1.0
    while not np.allclose(counts, counts.round(), _COUNT_ROUNDING, 0) and np.median(counts) < AMPLE_COUNT:
        counts, scale = 10 * counts, 10 * scale
    return scale


def as_round_as(values: np.ndarray, examples: np.ndarray) -> np.ndarray:
    """Round to the decimals that most of the examples have."""
    known = examples[~np.isnan(examples)][:: 1 + len(examples) // 1000]
    suited = (n for n in range(_MOST_DECIMALS) if np.sum(known.round(n) == known) >= 0.8 * len(known))
    return values.round(next(suited, _MOST_DECIMALS))


def _last_versions(market: Market, split: Split, nominal: Mapping[str, np.ndarray]) -> Designs:
    """A design that was launched after today is described by its first version. One never offered stays as listed."""
    assert market.history is not None
    design, period = market.offers.design, market.history.period[market.offers.choice_set]
    is_past = period <= split.today(market)
    rows = group_leaders(
        design, is_past, np.where(is_past, period, -period), market.offer_sales(split.training_rows)
    )
    versions = dict(market.offered_designs(rows).columns)
    first, last = np.zeros((2, market.designs.rows))
    first[design[rows]], last[design[rows]] = period[group_leaders(design, -period)], period[rows]
    lately = (period <= last[design]) & (period >= (last - USUAL_PRICE_PART * (last - first))[design])
    cost = market.designs.cost.copy()
    cost[design[rows]] = group_means(design, market.history.cost, lately)[design[rows]]
    if price := market.roles.price:
        versions[price] = group_means(design, market.offers.price, lately)[design[rows]]
    columns = {name: np.array(values) for name, values in market.designs.columns.items()}
    for name, values in versions.items():
        columns[name][design[rows]] = as_round_as(values, nominal[name]) if name in nominal else values
    return replace(market.designs, columns=columns, cost=cost)
