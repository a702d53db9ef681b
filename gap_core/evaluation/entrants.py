"""The held-out designs as newcomers: predicted against actual share, top-k on their buyers, and rho-squared."""

from dataclasses import replace
from typing import Any

import numpy as np
import torch
from scipy.stats import spearmanr

from gap_core.availability import Availability
from gap_core.evaluation.feasibility import unseen_designs
from gap_core.market import Market
from gap_core.model.appeal import Z_80
from gap_core.model.contest import Contest
from gap_core.model.demand import Offers
from gap_core.model.lineup import Lineup
from gap_core.model.logit import Crowd
from gap_core.model.training import thinned
from gap_core.search.arena import Arena
from gap_core.splits import Side, Split

_BUYERS_PER_DESIGN = 5000


def share_backtest(arena: Arena, market: Market, split: Split) -> dict[str, Any]:
    """All held-out designs return at once, each in its own periods: the market as it really was."""
    model, held_out, panel = arena.model, split.designs(Side.TEST, Side.VALIDATION), arena.panel
    existing, offers = split.designs(Side.FIT), _offers(arena, market, held_out)
    since = -np.inf if split.launched_from is None else split.launched_from
    rows = np.flatnonzero(panel.period >= since)
    choice_set, offered = Availability.of(market, np.concatenate([existing, held_out])).choice_sets(
        panel.period[rows]
    )
    lineup = model.choice.lineup(offered[:, : len(existing)])
    newcomers = replace(
        lineup.newcomers(offers), offered=torch.as_tensor(offered[:, len(existing) :]).to(lineup.offered)
    )
    lineup = lineup.join(newcomers)
    crowd = Crowd.of(
        panel.features[torch.as_tensor(rows, device=model.device)], panel.weight[rows], choice_set
    )
    predicted, low, high = _shares_with_intervals(crowd, lineup, offers)

    counted = market.period >= since
    sales = np.bincount(market.choice[counted], market.weight[counted], market.designs.rows)
    tested = np.isin(held_out, unseen_designs(model, split)) & (predicted > 0)
    predicted, low, high, designs = predicted[tested], low[tested], high[tested], held_out[tested]
    actual = sales[designs] / sales.sum()
    # Half a purchase stands in for none, or a design that nobody bought would be off by an infinite factor.
    floored = np.maximum(actual, 0.5 / counted.sum())
    ordinary = (
        np.median(sales[existing][sales[existing] > 0]) / sales.sum()
        if sales[existing].any()
        else floored.mean()
    )
    varied = len(designs) > 2 and np.ptp(actual) > 0 and np.ptp(predicted) > 0
    return {
        "count": len(designs),
        "rank_correlation": float(spearmanr(predicted, actual)[0]) if varied else None,
        "median_factor": _median_factor(predicted, floored),
        "ordinary_median_factor": _median_factor(ordinary, floored),
        "coverage": float(np.mean((low <= floored) & (floored <= high))) if len(designs) else None,
        "predicted_total": float(predicted.sum()),
        "actual_total": float(actual.sum()),
        "designs": [
            {
                "name": market.design_ids[design],
                "predicted": share,
                "low": least,
                "high": most,
                "actual": sold,
            }
            for design, share, least, most, sold in zip(
                *(each.tolist() for each in (designs, predicted, low, high, actual)), strict=True
            )
        ],
    }


def _offers(arena: Arena, market: Market, designs: np.ndarray) -> Offers:
    return arena.model.choice.demand.offers(arena.model.encode(market.designs.take(designs)))


def _shares_with_intervals(crowd: Crowd, lineup: Lineup, last: Offers) -> np.ndarray:
    """[3, n], for the line-up's `last` designs: shares, then shares with each one's own appeal low and high."""
    boosts = (torch.tensor([0, -Z_80, Z_80]).to(last.spread)[:, None, None] * last.spread).exp()
    totals = last.spread.new_zeros(3, len(last))
    for block, utility in crowd.utilities(lineup.offers.vectors, lineup.offsets):
        chances = utility.softmax(1)[:, -len(last) :]
        totals += crowd.weight[block] @ (chances * boosts / (1 + chances * (boosts - 1)))
    return totals.double().cpu().numpy()


def _median_factor(predicted: np.ndarray, actual: np.ndarray) -> float | None:
    return float(np.exp(np.median(np.abs(np.log(predicted / actual))))) if len(actual) else None


def entrant_choices(arena: Arena, market: Market, split: Split) -> dict[str, Any]:
    """Each test design enters alone, and is judged on its own buyers: by top-k, and the paper's rho-squared."""
    model, tested = arena.model, split.designs(Side.TEST)
    offers, entrants = _offers(arena, market, tested), split.rows(Side.ENTRANT)
    entrants = entrants[market.weight[entrants] > 0]
    own_rows = [thinned(entrants[market.choice[entrants] == design], _BUYERS_PER_DESIGN) for design in tested]
    rows = np.sort(np.concatenate(own_rows))
    if not len(rows):
        return {"top_1": None, "top_5": None, "chance_top_1": None, "rho_squared": []}
    choice_set, offered = arena.availability.choice_sets(market.period[rows])
    features = model.choice.features(model.encoders.buyers.encode(market.buyers, rows))
    crowd, lineup = Crowd.of(features, market.weight[rows], choice_set), model.choice.lineup(offered)
    figures, volumes = [], []
    for index, design in enumerate(tested):
        if (buyers := market.choice[rows] == design).any():
            newcomer = lineup.newcomers(offers.take(slice(index, index + 1)))
            joined = lineup.join(replace(newcomer, offered=torch.ones_like(newcomer.offered)))
            own = crowd.take(torch.as_tensor(buyers, device=model.device))
            fit = own.fit_of(
                joined.offers.vectors,
                joined.offsets,
                torch.full_like(own.choice_set, len(lineup.offers), dtype=torch.long),
            )
            chance = float(own.weight @ (1 / joined.offered.sum(1))[own.choice_set])
            figures.append(
                (fit.top(1), fit.top(5), chance, 1 - fit.log_loss / Contest(own, lineup).log_alternatives)
            )
            volumes.append(market.weight[entrants][market.choice[entrants] == design].sum())
    top_1, top_5, chance, _ = np.average(figures, 0, volumes).tolist()
    return {
        "top_1": top_1,
        "top_5": top_5,
        "chance_top_1": chance,
        "rho_squared": [each[-1] for each in figures],
    }
