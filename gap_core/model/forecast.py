"""Forecasts the shares in choice sets that differ from any that were fitted: later ones, or ones with other designs."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from gap_core.data.groups import group_leaders
from gap_core.data.market import Market
from gap_core.data.restating import restated
from gap_core.data.splits import Side, Split
from gap_core.demand.constants import INTERVAL_Z
from gap_core.demand.history.offers import OfferData
from gap_core.model.constants import MATCHING_ROUNDS
from gap_core.model.fitted_market import FittedMarket
from gap_core.model.periods import market_in
from gap_core.networks.repeatability import repeatable


class OfferForecast(NamedTuple):
    """Of some offers. One that was on sale in its region when the fit last saw it has no interval and no lift."""

    offers: np.ndarray  # their rows in the market
    share: np.ndarray  # of its set's sales
    low: np.ndarray  # with `high`, the 80% interval
    high: np.ndarray
    lift: np.ndarray


@torch.no_grad()
def forecast_offers(fitted: FittedMarket, market: Market, split: Split, sets: np.ndarray) -> OfferForecast:
    """Forecast every offer of these sets from what was on offer alone. A region that the fit never saw is left out.

    A set starts from its region's market in its own period, or in the split's today if it is later.
    """
    whole, past, today = fitted.whole or fitted, fitted.past, split.today(market)
    assert past is not None
    market, encoders = restated(market, split), whole.model.encoders
    rows = np.flatnonzero(np.isin(market.offers.choice_set, sets))
    offers = OfferData.of(market, rows, split.designs(Side.FIT), encoders.conditions, today)
    origin, figures = np.minimum(past.period[offers.choice_set], today), np.full((4, len(rows)), np.nan)
    for period in np.unique(origin):
        known = np.flatnonzero((past.set_sales > 0) & (past.period <= period))
        known = known[group_leaders(past.region[known], past.period[known])]
        then = market_in(whole, past, known, is_usual=True)
        for place, region in enumerate(past.region[then.sets]):
            if len(own := np.flatnonzero((origin == period) & (offers.region == region))):
                is_new = (offers.design[own] < 0) | ~then.offered[place, offers.design[own]]
                designs = whole.model.encode(market.offered_designs(rows[own[is_new]]))
                with repeatable(whole.model.device):
                    local = then.segment(then.buyers.region == region)
                    figures[:, own] = _in_region(local, offers.take(own), is_new, designs)
    made = ~np.isnan(figures[0])
    return OfferForecast(rows[made], *figures[:, made])


def _in_region(fitted: FittedMarket, offers: OfferData, is_new: np.ndarray, designs: Tensor) -> np.ndarray:
    """Prices and conditions move old designs' shares as they have before. Hidden tastes take in who comes and goes."""
    demand, simulator, count = fitted.model.demand, fitted.simulator, fitted.designs.rows
    column = np.unique(offers.choice_set, return_inverse=True)[1]
    row = np.where(is_new, count + is_new.cumsum() - 1, offers.design)
    response = np.where(is_new, demand.response(offers.as_newcomers()), demand.response(offers))
    boosts, weight = designs.new_zeros(count + len(designs), column.max() + 1), simulator.population.weight
    boosts[row, column] = designs.new_tensor(response).exp()
    stays = boosts[:count] > 0

    def shares(chances: Tensor, boosts: Tensor) -> Tensor:
        return boosts * (chances.T @ (weight[:, None] / (chances @ boosts).clamp(min=1e-30)))

    chances = torch.cat([utility.softmax(1) for _, utility in simulator.utilities()])
    old = torch.where(stays, boosts[:count], 1)
    wanted = old * (weight @ chances)[:, None]
    wanted = wanted / wanted.sum(0)
    for _ in range(MATCHING_ROUNDS):
        old = old * (wanted / shares(chances, old)).nan_to_num(1, 1)
    boosts[:count] = old * stays

    figures = np.full((4, len(offers)), np.nan)
    if is_new.any():
        own, leaving = (
            torch.as_tensor(each, device=weight.device) for each in (offers.design[is_new], column[is_new])
        )
        new = demand.value_launches(designs, own.long(), (~stays).T[leaving].float())
        population, inclusive = simulator.population, simulator.inclusive_values[:, None]
        utilities = population.with_hidden_(population.tastes.factor @ new.factor.T, slice(None), new)
        chances = torch.cat([chances, (utilities - inclusive).exp()], 1)
        figures[3, is_new] = (
            (simulator.shares(fitted.unbranded(designs)) / fitted.ordinary_share).cpu().numpy()
        )
    figures[0] = shares(chances, boosts).cpu().numpy()[row, column]
    if is_new.any():
        alone = chances[:, count:] * boosts[count:].sum(1) / (chances @ boosts)[:, leaving]
        for end, sign in ((1, -1), (2, 1)):
            factor = (sign * INTERVAL_Z * new.spread).exp()
            figures[end, is_new] = (weight @ (alone * factor / (1 + alone * (factor - 1)))).cpu().numpy()
    return figures
