"""Fits a whole model to a market that has tasks."""

import math
from typing import Any

import torch

from gap_core.config.settings import ModelSettings
from gap_core.data.market import Market
from gap_core.data.splits import Split
from gap_core.demand.tasks.constants import STATISTICS_OFFERS
from gap_core.demand.tasks.fitting import TaskDemandFit
from gap_core.encoding import Encoders
from gap_core.errors import InputError
from gap_core.feasibility.fit_relations import fit_relations_test
from gap_core.feasibility.fit_shown import fit_shown_levels
from gap_core.feasibility.protocol import FeasibilityModel
from gap_core.feasibility.surveyed import SurveyedRelations
from gap_core.model.fitted_market import FittedMarket
from gap_core.model.gap_model import GapModel, Thresholds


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
    figures = {"device": str(device), "rows": len(fit.people_fit.tasks)} | figures | of_designs
    model = GapModel(encoders, settings, fit.designs, demand, None, feasibility, Thresholds(0, 0), figures)
    # Scoring a concept on everyone is cheap here, so screening only spares the hopeless ones.
    gamma_2 = math.log(max(FittedMarket.of(model, market, split).ordinary_share, 1e-30))
    model.thresholds = Thresholds(gamma_2, gamma_2 - 1)
    return model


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
