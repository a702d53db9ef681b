"""Judges the held-out designs as newcomers, by their actual shares and by the choices of their own buyers."""

from typing import Any

import numpy as np
import torch

from gap_core.data.availability import Availability
from gap_core.data.market import Market
from gap_core.data.splits import Side, Split, is_launch_split
from gap_core.data.tables import thinned
from gap_core.demand.choice_fit import ChoiceFit
from gap_core.demand.choice_simulator import ChoiceSimulator
from gap_core.demand.constants import INTERVAL_Z, PSEUDO_PURCHASES
from gap_core.demand.lineup import Lineup
from gap_core.demand.population import Population
from gap_core.demand.protocol import tastes_of
from gap_core.demand.utility import Valuations
from gap_core.evaluation.constants import BUYERS_PER_ENTRANT
from gap_core.evaluation.feasibility import unseen_designs
from gap_core.evaluation.shares import TestedShare, share_figures
from gap_core.ingest.launches import first_offered
from gap_core.model.fitted_market import FittedMarket


def share_backtest(fitted: FittedMarket, market: Market, split: Split) -> dict[str, Any]:
    """Compare predicted with actual shares.

    All held-out designs return at once, each in its own periods, as in the real market.
    """
    model, held_out, buyers = fitted.model, split.designs(Side.TEST, Side.VALIDATION), fitted.buyers
    existing, entering = split.designs(Side.FIT), model.value(market.designs.take(held_out))
    since = -np.inf if split.launched_from is None else split.launched_from
    rows = np.flatnonzero(buyers.period >= since)
    choice_set, offered = Availability.of(market, np.concatenate([existing, held_out])).choice_sets(
        buyers.period[rows]
    )
    lineup = Lineup.of(model.demand.existing(), offered[:, : len(existing)])
    lineup = lineup.joined_by(entering, offered[:, len(existing) :])
    population = Population.of(
        buyers.tastes.take(torch.as_tensor(rows, device=model.device)), buyers.weight[rows], choice_set
    )
    predicted, low, high = _shares_with_intervals(model.demand.mixture().typed(population), lineup, entering)

    counted = np.flatnonzero(market.choices.period >= since)
    sales = market.sales(counted)
    tested = np.isin(held_out, unseen_designs(model, split)) & (predicted > 0)
    if is_launch_split(split.name):
        tested &= first_offered(market)[held_out] == since
    shares, floor = sales / sales.sum(), PSEUDO_PURCHASES / market.purchase_count(counted)
    sold = shares[existing][sales[existing] > 0]
    guess = float(np.median(sold) if len(sold) else shares[held_out].clip(floor).mean())
    designs = [
        TestedShare(market.designs.ids[design], share, least, most, actual, guess, floor)._asdict()
        for design, share, least, most, actual in zip(
            *(each[tested].tolist() for each in (held_out, predicted, low, high, shares[held_out])),
            strict=True,
        )
    ]
    return share_figures(designs) | {
        "launches": len(designs) if is_launch_split(split.name) else None,
        "designs": designs,
    }


def _shares_with_intervals(population: Population, lineup: Lineup, last: Valuations) -> np.ndarray:
    """Return [3, n]: the shares of the line-up's `last` designs, then the same with each one's appeal low and high."""
    boosts = (torch.tensor([0, -INTERVAL_Z, INTERVAL_Z]).to(last.spread)[:, None, None] * last.spread).exp()
    totals = last.spread.new_zeros(3, len(last))
    for block, utility in population.utilities(lineup.designs, lineup.choice_sets):
        chances = utility.softmax(1)[:, -len(last) :]
        totals += population.weight[block] @ (chances * boosts / (1 + chances * (boosts - 1)))
    return totals.double().cpu().numpy()


def entrant_choices(fitted: FittedMarket, market: Market, split: Split) -> dict[str, Any]:
    """Let each test design enter alone, and judge it on its own buyers by top-k and the paper's rho-squared."""
    model, tested = fitted.model, split.designs(Side.TEST)
    entering, entrants = model.value(market.designs.take(tested)), split.rows(Side.ENTRANT)
    entrants = entrants[market.purchase_weights(entrants) > 0]
    own_rows = [
        thinned(entrants[market.choices.design[entrants] == design], BUYERS_PER_ENTRANT) for design in tested
    ]
    rows = np.sort(np.concatenate(own_rows))
    if not len(rows):
        return {"top_1": None, "top_5": None, "chance_top_1": None, "rho_squared": []}
    choice_set, offered = fitted.availability.choice_sets(market.choices.period[rows])
    encoded = model.encoders.buyers.encode(market.buyers, market.choices.buyer[rows])
    population = Population.of(
        tastes_of(model.demand.tastes, encoded, model.device), market.weights(rows), choice_set
    )
    lineup, mixture = Lineup.of(model.demand.existing(), offered), model.demand.mixture()
    figures, volumes = [], []
    for index, design in enumerate(tested):
        if (buyers := market.choices.design[rows] == design).any():
            joined = lineup.joined_by(entering.take(slice(index, index + 1)))
            own = population.take(torch.as_tensor(buyers, device=model.device))
            blocks = (each for _, each in mixture.predictions(own, joined))
            fit = ChoiceFit.of(
                ((each, torch.full((len(each),), len(lineup), device=each.device)) for each in blocks),
                own.weight,
            )
            chance = float(own.weight @ (1 / joined.offered.sum(1))[own.choice_set])
            rho_squared = 1 - fit.log_loss / ChoiceSimulator(own, lineup).log_alternatives
            figures.append((fit.top(1), fit.top(5), chance, rho_squared))
            volumes.append(market.weights(entrants[market.choices.design[entrants] == design]).sum())
    top_1, top_5, chance, _ = np.average(figures, 0, volumes).tolist()
    return {
        "top_1": top_1,
        "top_5": top_5,
        "chance_top_1": chance,
        "rho_squared": [each[-1] for each in figures],
    }
