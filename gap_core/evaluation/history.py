"""The backtest of shares in a history: of launches or held-out designs in each region, and of whole later periods."""

from typing import Any

import numpy as np

from gap_core.data.groups import group_means, group_parts, numbered
from gap_core.data.market import Market
from gap_core.data.restating import count_scale
from gap_core.data.splits import Side, Split, is_launch_split
from gap_core.demand.constants import PSEUDO_PURCHASES
from gap_core.evaluation.feasibility import unseen_designs
from gap_core.evaluation.shares import TestedShare, share_figures
from gap_core.ingest.launches import spells
from gap_core.ingest.periods import show_period
from gap_core.model.fitted_market import FittedMarket
from gap_core.model.forecast import OfferForecast, forecast_offers


def history_backtest(fitted: FittedMarket, market: Market, split: Split) -> dict[str, Any]:
    """Return the backtest's `shares`, and its `later_periods` where the fit stops before the history does."""
    history, sets, sales = market.history, market.offers.choice_set, market.offer_sales()
    assert history is not None
    actual, set_sales = group_parts(sets, sales), np.bincount(sets, sales, len(history.period))
    judged, precedents = _judged_offers(fitted, market, split)
    judged, known = judged[set_sales[sets[judged]] > 0], split.training_offers(market)
    # With no earlier launch that sold, the plain guess is the median of all that did.
    precedents = np.intersect1d(precedents, known := known[actual[known] > 0])
    guess = float(np.median(actual[precedents if len(precedents) else known]))

    later = _later_sets(history.period, split, sets[judged])
    forecast = forecast_offers(fitted, market, split, np.union1d(sets[judged], later[set_sales[later] > 0]))
    floor = PSEUDO_PURCHASES / np.bincount(
        market.choices.choice_set,
        market.choices.count * (market.choices.rank == 1) * count_scale(market, split),
        len(history.period),
    ).clip(1)
    places = np.flatnonzero(np.isin(forecast.offers, judged) & (forecast.low > 0))
    rows, is_date = forecast.offers[places], market.roles.period_is_date
    tested = [
        TestedShare(
            market.designs.ids[market.offers.design[row]],
            float(forecast.share[place]),
            float(forecast.low[place]),
            float(forecast.high[place]),
            float(actual[row]),
            guess,
            float(floor[sets[row]]),
            history.regions[history.region[sets[row]]] or None,
            show_period(history.period[sets[row]], is_date),
            brand,
            float(forecast.lift[place]),
        )._asdict()
        for row, place, brand in zip(rows, places, _brands(market, rows), strict=True)
    ]
    launches = None if split.launched_from is None else len(tested)
    return {
        "shares": share_figures(tested) | {"offers": len(tested), "launches": launches, "designs": tested},
        "later_periods": _later_periods(market, split, forecast, actual, guess) if len(later) else None,
    }


def _judged_offers(fitted: FittedMarket, market: Market, split: Split) -> tuple[np.ndarray, np.ndarray]:
    """Return the offers whose shares are judged, and the fitted ones that were picked in the same way."""
    each = spells(market)
    if (start := split.launched_from) is None:
        design = market.offers.design[each.judged]
        held_out, fitted_to = unseen_designs(fitted.model, split), split.designs(Side.FIT)
        return each.judged[np.isin(design, held_out)], each.judged[np.isin(design, fitted_to)]
    is_tested = each.began == start if is_launch_split(split.name) else each.began >= start
    return each.judged[each.is_launch & is_tested], each.judged[each.is_launch & (each.began < start)]


def _later_sets(period: np.ndarray, split: Split, judged_sets: np.ndarray) -> np.ndarray:
    """A split of one period's launches looks no further ahead than their first full period."""
    later = period >= (np.inf if split.launched_from is None else split.launched_from)
    if is_launch_split(split.name):
        later &= period <= period[judged_sets].max(initial=np.unique(period[later])[:2].max())
    return np.flatnonzero(later)


def _brands(market: Market, rows: np.ndarray) -> list[str | None]:
    if not market.roles.brand:
        return [None] * len(rows)
    attribute = market.designs.attribute(market.roles.brand)
    codes = market.offered_designs(rows, [attribute]).columns[attribute.name]
    return [attribute.levels[code] if code >= 0 else None for code in codes.tolist()]


def _later_periods(
    market: Market, split: Split, forecast: OfferForecast, actual: np.ndarray, guess: float
) -> dict[str, Any] | None:
    """The error is the part of a set's sales that went to the wrong design.

    The baseline gives each design its earlier average share in the region, and a newcomer the plain guess.
    """
    history, rows, known = market.history, forecast.offers, split.training_offers(market)
    assert history is not None
    if not len(rows):
        return None
    spell = numbered(market.offers.design, history.region[market.offers.choice_set])
    earlier = group_means(spell[known], actual[known], count=spell.max() + 1)[spell[rows]]
    sets = np.unique(chosen := market.offers.choice_set[rows])
    plain = group_parts(chosen, np.nan_to_num(earlier, nan=guess))
    error, plain_error = (
        float(np.abs(each - actual[rows]).sum() / 2 / len(sets)) for each in (forecast.share, plain)
    )
    return {
        "periods": len(np.unique(history.period[sets])),
        "sets": len(sets),
        "error": error,
        "plain_error": plain_error,
    }
