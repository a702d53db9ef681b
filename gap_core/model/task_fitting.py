"""Fits a whole model to a market that has tasks."""

import math
from typing import Any

import numpy as np
import torch

from gap_core.config.settings import ModelSettings
from gap_core.data.market import Market
from gap_core.data.splits import Split
from gap_core.data.tables import thinned
from gap_core.demand.tasks.constants import FEW_LEVELS, STATISTICS_OFFERS, TOLD_QUANTILES
from gap_core.demand.tasks.demand import PartWorthDemand
from gap_core.demand.tasks.fitting import TaskDemandFit
from gap_core.encoding import Encoders
from gap_core.errors import InputError
from gap_core.feasibility.fit_relations import fit_relations_test
from gap_core.feasibility.fit_shown import fit_shown_levels
from gap_core.feasibility.protocol import FeasibilityModel
from gap_core.feasibility.surveyed import SurveyedRelations
from gap_core.model.fitted_market import FittedMarket
from gap_core.model.gap_model import GapModel, Thresholds
from gap_core.model.shown_costs import fit_cost_parts


def fit_to_tasks(
    market: Market, split: Split, encoders: Encoders, settings: ModelSettings, device: torch.device
) -> GapModel:
    if settings.method == "paper":
        raise InputError(
            "The paper's method learns from purchases alone. For choice tasks, remove [model] method."
        )
    fit = TaskDemandFit(market, split, encoders, settings, device)
    demand, figures = fit.run()
    feasibility, of_designs = _feasibility(fit)
    figures = {"device": str(device), "rows": len(fit.people_fit.tasks)} | figures | of_designs | _levels(fit)
    figures |= _cost_parts(fit, demand)
    model = GapModel(encoders, settings, fit.designs, demand, None, feasibility, Thresholds(0, 0), figures)
    # Scoring a concept on everyone is cheap here, so screening only spares the hopeless ones.
    gamma_2 = math.log(max(FittedMarket.of(model, market, split).ordinary_share, 1e-30))
    model.thresholds = Thresholds(gamma_2, gamma_2 - 1)
    return model


def _cost_parts(fit: TaskDemandFit, demand: PartWorthDemand) -> dict[str, Any]:
    """Real products' costs are learned from the products, so this is for a survey alone."""
    costs, offers = fit.people_fit.tasks.cost, fit.people_fit.offers
    rows = thinned(np.flatnonzero(~np.isnan(costs)), STATISTICS_OFFERS)
    if len(fit.market.choices) or offers.product.min() >= 0 or not 0 < demand.columns.buying < len(rows):
        return {}
    columns = demand.columns.attributes(offers.designs[rows])
    return {"cost_parts": fit_cost_parts(columns, torch.as_tensor(costs[rows], device=fit.device))}


def _levels(fit: TaskDemandFit) -> dict[str, Any]:
    """List the levels shown, the attributes with one that no design has, and the designs' levels never shown."""
    table, encoder, shown = fit.people_fit.tasks.shown, fit.encoders.designs, {}
    for each in table.attributes:
        values = table.columns[each.name]
        if each.kind == "real":
            shown[each.name] = _telling_values(values[~np.isnan(values)])
        else:
            shown[each.name] = [each.levels[code] for code in np.unique(values[values >= 0])]
    is_untried, designs = fit.untried(fit.people_fit.offers.designs).any(0).tolist(), fit.market.designs
    unshown = [
        f"{each.name} {each.levels[code]}"
        for each in designs.attributes
        if each.kind != "real" and not len(fit.market.choices)
        for code in np.unique(designs.columns[each.name])
        if code >= 0 and each.levels[code] not in shown[each.name]
    ]
    return {
        "shown": {name: levels for name, levels in shown.items() if len(levels) > 1},
        "untried": [each.name for each, is_new in zip(encoder.attributes, is_untried, strict=True) if is_new],
        "unshown": unshown,
    }


def _telling_values(values: np.ndarray) -> list[float]:
    distinct = np.unique(values)
    if (
        len(distinct) > FEW_LEVELS
        and len(usual := np.unique(np.quantile(values, TOLD_QUANTILES, method="nearest"))) > 1
    ):
        return usual.tolist()
    return (distinct if len(distinct) <= FEW_LEVELS else distinct[[0, -1]]).tolist()


def _feasibility(fit: TaskDemandFit) -> tuple[FeasibilityModel, dict[str, Any]]:
    assert fit.market.roles.tasks is not None
    offers, rivals = fit.people_fit.offers, fit.market.roles.tasks.rivals
    rows = torch.randperm(len(offers.designs))[:STATISTICS_OFFERS].to(fit.device)
    if rivals != "purchases":
        is_designed = bool(offers.product.min() < 0)
        return fit_shown_levels(fit.encoders.designs, offers.designs[rows], fit.designs, is_designed), {}
    relations, figures = fit_relations_test(fit.layout, fit.designs, fit.settings)
    return SurveyedRelations.of(
        relations, fit.untried, fit.encoders.designs, offers.designs[rows], fit.designs
    ), figures
