"""Each given buyer's chance of choosing each design."""

import logging
from collections.abc import Iterator

import numpy as np

from gap_core.data.tables import Attribute, Table
from gap_core.demand.lineup import Lineup
from gap_core.demand.population import Population
from gap_core.demand.protocol import tastes_of
from gap_core.errors import InputError
from gap_core.ingest.conform import Conformed
from gap_core.ingest.periods import show_period
from gap_core.model.fitted_market import FittedMarket
from gap_core.planning.task_predictions import design_probabilities

_log = logging.getLogger(__name__)


def choice_probabilities(fitted: FittedMarket, buyers: Conformed, added: Table | None) -> np.ndarray:
    """Return [designs, buyers]. Each buyer faces the market of their own period and region, and the `added` designs."""
    periods = np.full(buyers.table.rows, np.nan) if buyers.period is None else buyers.period
    if fitted.past:
        return _in_history(fitted, buyers.table, periods, _regions(fitted, buyers.table), added)
    choice_set, offered = fitted.availability.choice_sets(periods)
    if buyers.period is None and np.isfinite([fitted.availability.first, fitted.availability.last]).any():
        _log.warning(
            f"The buyers have no '{fitted.roles.period}', so every design is on offer to each of them."
        )
    _refuse_stranded(fitted, periods, offered.sum(1)[choice_set] == 0)
    if fitted.roles.tasks:
        return design_probabilities(fitted, buyers.table, offered[choice_set], added)
    return _probabilities(fitted, buyers.table, choice_set, offered, added)


def _in_history(
    fitted: FittedMarket, buyers: Table, periods: np.ndarray, regions: np.ndarray, added: Table | None
) -> np.ndarray:
    """A buyer with no period faces today's market. One with no region may be of any, in proportion to its sales."""
    probabilities = np.zeros((fitted.designs.rows + (added.rows if added else 0), len(periods)), np.float32)
    for market, rows in _markets(fitted, periods, regions):
        assert market.past is not None and market.sets is not None
        sales, place = market.past.set_sales[market.sets], market.past.places(market.sets)[regions[rows]]
        parts = np.where(
            regions[rows, None] < 0, sales / sales.sum(), place[:, None] == np.arange(len(sales))
        )
        buyer, choice_set = np.nonzero(parts)
        own = _living_in(fitted, buyers.take(rows[buyer]), market.past.region[market.sets][choice_set])
        chances = _probabilities(market, own, choice_set, market.offered, added) * parts[buyer, choice_set]
        probabilities[:, rows] = np.add.reduceat(chances, np.searchsorted(buyer, np.arange(len(rows))), 1)
    return probabilities


def _living_in(fitted: FittedMarket, buyers: Table, regions: np.ndarray) -> Table:
    """A region's liking is matched to the tastes that its own buyers have, so a buyer must have its name too."""
    if not fitted.past or (name := fitted.roles.region or "") not in buyers.columns:
        return buyers
    region = Attribute(name, "categorical", fitted.past.regions)
    attributes = tuple(region if each.name == name else each for each in buyers.attributes)
    return Table(attributes, {**buyers.columns, name: regions.astype(np.int16)}, buyers.rows)


def _markets(
    fitted: FittedMarket, periods: np.ndarray, regions: np.ndarray
) -> Iterator[tuple[FittedMarket, np.ndarray]]:
    """Yield each market with its buyers. A region that has no sales in a period stands as it last did."""
    past = fitted.past
    assert past is not None
    open_sets = past.set_sales > 0
    opens = [
        past.period[open_sets & (past.region == each)].min(initial=np.inf)
        for each in range(len(past.regions))
    ]
    _refuse_stranded(fitted, periods, periods < np.append(opens, min(opens))[regions])
    known = np.unique(past.period[open_sets])
    latest = known[np.searchsorted(known, periods, "right") - 1]
    for period in np.unique(latest):
        is_open = np.isin(regions, [-1, *past.region[past.sets_of(period)]])
        groups = np.where(is_open, -1, regions)
        for region in np.unique(groups[latest == period]).tolist():
            rows = np.flatnonzero((latest == period) & (groups == region))
            yield fitted.at(period, None if region < 0 else region), rows


def _regions(fitted: FittedMarket, buyers: Table) -> np.ndarray:
    """Return each buyer's region, or -1 where it is blank or has never had a sale."""
    past, name = fitted.past, fitted.roles.region
    if not past or not name or name not in buyers.columns:
        return np.full(buyers.rows, -1)
    numbers = {past.regions[each]: each for each in np.unique(past.region[past.set_sales > 0])}
    return np.array([*(numbers.get(level, -1) for level in buyers.attribute(name).levels), -1])[
        buyers.columns[name]
    ]


def _probabilities(
    fitted: FittedMarket, buyers: Table, choice_set: np.ndarray, offered: np.ndarray, added: Table | None
) -> np.ndarray:
    model, demand = fitted.model, fitted.model.demand
    tastes = tastes_of(demand.tastes, model.encoders.buyers.encode(buyers), model.device)
    lineup = Lineup.of(demand.existing(), offered)
    lineup = lineup.joined_by(fitted.model.value(added)) if added else lineup
    population = Population.of(tastes, np.ones(len(tastes)), choice_set)
    probabilities = np.empty((len(lineup), len(population)), np.float32)
    for block, log_chances in demand.mixture().predictions(population, lineup):
        probabilities[:, block] = log_chances.softmax(1).T.cpu().numpy()
    return probabilities


def _refuse_stranded(fitted: FittedMarket, periods: np.ndarray, is_stranded: np.ndarray) -> None:
    if len(stranded := np.flatnonzero(is_stranded)):
        period = show_period(periods[stranded[0]], fitted.roles.period_is_date)
        raise InputError(
            f"Buyer {stranded[0] + 1} has the {fitted.roles.period} {period}, "
            "when no design was on offer. Give a period that the market covers, or leave it empty."
        )
