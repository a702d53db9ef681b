"""The market of one period and region, in a study that was fitted to a history."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import torch

from gap_core.data.past_offers import PastOffers
from gap_core.demand.history.scene import Scene
from gap_core.demand.population import Population
from gap_core.demand.protocol import DemandModel
from gap_core.demand.utility import Tastes
from gap_core.model.constants import UNUSUAL_PRICES
from gap_core.model.gap_model import GapModel
from gap_core.networks.repeatability import repeatable

if TYPE_CHECKING:
    from gap_core.model.fitted_market import FittedMarket


@torch.no_grad()
def market_in(
    whole: "FittedMarket", past: PastOffers, sets: np.ndarray, is_usual: bool = False
) -> "FittedMarket":
    """Return the market of these choice sets, each of another region, in their own money and specifications."""
    model, buyers, price = whole.model, whole.buyers, whole.roles.price
    period, regions, sales = float(past.period[sets].max()), past.region[sets], past.set_sales[sets]
    rows, place = buyers.near(period, regions), past.places(sets)[buyers.region]
    weight = buyers.weight * (sales / np.bincount(place[rows], buyers.weight[rows]))[place]

    designs = past.designs_in(sets, whole.designs, price)
    encoders = replace(model.encoders, designs=model.encoders.designs.scaled(past.levels(sets)))
    encoded = torch.as_tensor(encoders.designs.encode(designs), device=model.device)
    buying = float(sales.sum() / past.potential_buyers[sets].sum())

    def in_scene(demand: DemandModel, tastes: Tastes) -> tuple[DemandModel, float]:
        population = Population.of(
            tastes.take(torch.as_tensor(rows, device=model.device)), weight[rows], place[rows]
        )
        number = int(np.searchsorted(np.unique(past.period), period))
        return demand.in_scene(
            Scene(number, regions, sales / sales.sum(), encoded, population, buying, is_usual)
        )

    with repeatable(model.device):
        demand, outside_share = in_scene(model.demand, buyers.tastes)
        hold_out = None
        if model.hold_out_demand and buyers.hold_out_tastes:
            hold_out = in_scene(model.hold_out_demand, buyers.hold_out_tastes)[0]
    parts = encoded, demand, hold_out, model.feasibility, model.thresholds, model.figures
    return replace(
        whole,
        model=GapModel(encoders, model.settings, *parts),
        designs=designs,
        buyers=replace(buyers, weight=weight),
        rows=rows,
        period=period,
        region_share=min(1.0, float(sales.sum() / past.set_sales[past.period == period].sum())),
        units=float(sales.sum()) if whole.roles.quantity else None,
        outside_share=outside_share,
        price_ranges=past.price_ranges(sets, designs, price, UNUSUAL_PRICES) if price else None,
        sets=sets,
        whole=whole,
    )
