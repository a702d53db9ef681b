"""Which of a brand's designs costs least to retire, once its siblings have won back what they can."""

import logging

import numpy as np
import polars as pl
import torch

from gap_core.model.fitted_market import FittedMarket
from gap_core.planning.constants import RETIRING_CELLS
from gap_core.planning.portfolio import Portfolio, sold_by
from gap_core.planning.sales import Scale

_log = logging.getLogger(__name__)


def retirements(fitted: FittedMarket, brand: str, market_size: float | None) -> pl.DataFrame:
    """Each design is retired alone. The loss is in profit, or else in revenue, or else in units."""
    places, scale = sold_by(fitted, brand)[1], Scale.of(fitted, market_size)
    portfolio = Portfolio.of(fitted.simulator, places, RETIRING_CELLS)
    chances = portfolio.chances(portfolio.odds)
    # A buyer who loses their design picks among the rest by the same odds.
    flows = (portfolio.weight[:, None] * chances / (1 - chances).clamp(min=1e-12)).T @ chances
    volumes, moved = (each.cpu().numpy() for each in (portfolio.weight @ chances, flows.fill_diagonal_(0)))

    figure, worth = "units", np.ones(len(places))
    if fitted.roles.price:
        figure, worth = "revenue", fitted.designs.columns[fitted.roles.price][places]
    if fitted.costs:
        figure, worth = "profit", worth - fitted.costs.existing.cost[torch.as_tensor(places)].cpu().numpy()
        _log.warning("The fixed costs that retiring a design would save are not counted.")
    own, won_back = scale.purchases * volumes * worth, scale.purchases * moved @ np.nan_to_num(worth)
    ids = [fitted.designs.ids[place] for place in places]
    columns = {
        "design": ids,
        "share": fitted.simulator.current_shares.cpu().numpy()[places],
        "kept": moved.sum(1) / volumes,
        "main_heir": pl.Series([ids[row.argmax()] if row.any() else None for row in moved], dtype=pl.String),
        scale.name(figure): own,
        scale.name(f"{figure}_won_back"): won_back,
        scale.name(f"{figure}_lost"): own - won_back,
    }
    table = pl.DataFrame(columns, nan_to_null=True)
    return table.sort(table.columns[-1], nulls_last=True, maintain_order=True)
