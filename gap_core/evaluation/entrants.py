"""Judges the held-out designs as newcomers, by their actual shares and by the choices of their own buyers."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch

from gap_core.data.availability import Availability
from gap_core.data.groups import group_means
from gap_core.data.market import Market
from gap_core.data.restating import restated
from gap_core.data.splits import Side, Split, is_launch_split
from gap_core.data.tables import thinned
from gap_core.demand.choice_fit import ChoiceFit
from gap_core.demand.choice_simulator import ChoiceSimulator
from gap_core.demand.constants import INTERVAL_Z, PSEUDO_PURCHASES
from gap_core.demand.lineup import Lineup
from gap_core.demand.mixture import Mixture
from gap_core.demand.population import Population
from gap_core.demand.protocol import DemandModel, tastes_of
from gap_core.demand.utility import Valuations
from gap_core.evaluation.constants import BUYERS_PER_ENTRANT
from gap_core.evaluation.feasibility import unseen_designs
from gap_core.evaluation.period_choices import in_few_periods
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
        "offers": None,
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
    model, tested, entrants = (
        (fitted.whole or fitted).model,
        split.designs(Side.TEST),
        split.rows(Side.ENTRANT),
    )
    entrants = entrants[market.purchase_weights(entrants) > 0]
    rows = [
        thinned(entrants[market.choices.design[entrants] == design], BUYERS_PER_ENTRANT) for design in tested
    ]
    designs, measured = model.encode(restated(market, split).designs.take(tested)), []
    for demand, own, choice_set, offered in _markets_faced(
        fitted, market, split, np.sort(np.concatenate([entrants[:0], *rows]))
    ):
        encoded = model.encoders.buyers.encode(market.buyers, market.choices.buyer[own])
        population = Population.of(
            tastes_of(demand.tastes, encoded, model.device), market.weights(own), choice_set
        )
        lineup, mixture, entering = (
            Lineup.of(demand.existing(), offered),
            demand.mixture(),
            demand.value(designs),
        )
        for index, design in enumerate(tested):
            if (bought := market.choices.design[own] == design).any():
                buyers = population.take(torch.as_tensor(bought, device=model.device))
                figures = _entering_alone(mixture, buyers, lineup, entering.take(slice(index, index + 1)))
                measured.append((design, market.weights(own[bought]).sum(), *figures))
    if not measured:
        return {"top_1": None, "top_5": None, "chance_top_1": None, "rho_squared": []}
    design, weight, *columns = np.array(measured).T
    judged, place = np.unique(design.astype(int), return_inverse=True)
    *by_design, rho_squared = (group_means(place, each, weight) for each in columns)
    top_1, top_5, chance = np.average(by_design, 1, market.sales(entrants)[judged]).tolist()
    return {"top_1": top_1, "top_5": top_5, "chance_top_1": chance, "rho_squared": rho_squared.tolist()}


def _markets_faced(
    fitted: FittedMarket, market: Market, split: Split, rows: np.ndarray
) -> Iterator[tuple[DemandModel, np.ndarray, np.ndarray, np.ndarray]]:
    """Yield a demand, the choices that it answers for, each one's set, and what each set offers."""
    if not len(rows):
        return
    if not (market.history and fitted.past):
        yield fitted.model.demand, rows, *fitted.availability.choice_sets(market.choices.period[rows])
        return
    rows, origin = in_few_periods(market, split, rows)
    for period in np.unique(origin[origin >= fitted.past.period[fitted.past.choice_set].min()]):
        then, own = fitted.at(period), rows[origin == period]
        place = fitted.past.places(fitted.past.sets_of(period))[
            market.history.region[market.choices.choice_set[own]]
        ]
        if (place >= 0).any():
            yield then.model.demand, own[place >= 0], place[place >= 0], then.offered


def _entering_alone(
    mixture: Mixture, buyers: Population, lineup: Lineup, entrant: Valuations
) -> tuple[float, float, float, float]:
    """Return top-1, top-5, top-1 by chance and rho-squared, given that all these buyers chose the entrant."""
    joined = lineup.joined_by(entrant)
    blocks = (each for _, each in mixture.predictions(buyers, joined))
    fit = ChoiceFit.of(
        ((each, torch.full((len(each),), len(lineup), device=each.device)) for each in blocks), buyers.weight
    )
    chance = float(buyers.weight @ (1 / joined.offered.sum(1))[buyers.choice_set])
    return fit.top(1), fit.top(5), chance, 1 - fit.log_loss / ChoiceSimulator(buyers, lineup).log_alternatives
