"""The one place that knows how the paper's method and the default differ. `[model] method` picks one."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from gap_core.config.settings import ModelSettings
from gap_core.demand.calibration import Calibration
from gap_core.demand.choice_data import Predictor
from gap_core.demand.choice_simulator import ChoiceSimulator
from gap_core.demand.convergence import further_training
from gap_core.demand.default import DefaultDemand
from gap_core.demand.fit_default import TwoTowers, towers_without_tastes, train_towers, tuned_towers
from gap_core.demand.fit_paper import fit_paper_demand
from gap_core.demand.history.fitting import HistoryFit
from gap_core.demand.price import HedonicPrice, PricedDesigns
from gap_core.demand.protocol import DemandModel, predictor
from gap_core.demand.training import Schedule
from gap_core.demand.training_data import TrainingData
from gap_core.demand.utility import Valuations
from gap_core.feasibility.density import DensityTest
from gap_core.feasibility.fit_relations import fit_relations_test
from gap_core.feasibility.fit_vae import density_figures, inner_hold_out
from gap_core.feasibility.protocol import FeasibilityModel
from gap_core.model.constants import PAPER_EXTRA_ROUNDS


@dataclass(frozen=True)
class Fit:
    """The parts that a method fits."""

    demand: DemandModel
    # Fitted without the validation buyers. It steers the gradient search, and without one there is no such search.
    hold_out_demand: DemandModel | None
    validated: Predictor  # what is judged on the validation buyers, whom it has not seen
    feasibility: FeasibilityModel
    # Real designs, valued as newcomers. A wanted concept must match their median merit.
    references: Valuations
    figures: dict[str, Any]


@dataclass(frozen=True)
class Method:
    fit: Callable[[TrainingData, ModelSettings], Fit]
    merit: Callable[[ChoiceSimulator, Valuations], Tensor]  # what Algorithm 1 tests against `gamma_2`
    uses_validation_designs: bool  # If it does, only the test designs can judge it.
    extra_sampling_rounds: int


def _fit_default(data: TrainingData, settings: ModelSettings) -> Fit:
    feasibility, figures = fit_relations_test(data.layout, data.designs, settings)
    price = HedonicPrice.of(feasibility.relations.regressions, data)
    towers, tuned, training = _towers(data, price(data.designs), settings)
    history = HistoryFit(data, data.history, settings) if data.history else None
    shares = history.pooled_shares if history else None
    calibration = Calibration(towers, price, data, data.every_row, shares)
    # One fit of hidden tastes serves both models. With one line-up, it has no effect on any validation figure.
    hidden = calibration.hidden_fit(history.line_ups if history else None) if settings.hidden_tastes else None

    def calibrated(calibration: Calibration) -> tuple[DemandModel, DefaultDemand, dict[str, Any]]:
        if history:
            demand, figures = history.demand(calibration, hidden)
            return demand, demand.pooled, figures
        pooled, slope, _ = calibration.demand(hidden, calibration.presumed_slope(settings.price_elasticity))
        return pooled, pooled, calibration.price_figures(slope)

    demand, pooled, prices = calibrated(calibration)
    hold_out = (
        demand if tuned is towers else calibrated(Calibration(tuned, price, data, data.fit_rows, shares))[0]
    )
    if data.price is not None:
        prices["price_slope_between_designs"] = float(pooled.price_elasticity)
    if hidden and pooled.valuer.hidden:
        training["substitution"] = hidden.figures | {"trust_in_openings": float(pooled.valuer.hidden.trust)}
    # A history's constants are those of no one period, so there the towers alone are judged.
    judged = tuned if history else predictor(hold_out)
    return Fit(demand, hold_out, judged, feasibility, pooled.explained(), figures | training | prices)


def _towers(
    data: TrainingData, designs: PricedDesigns, settings: ModelSettings
) -> tuple[TwoTowers, TwoTowers, dict[str, Any]]:
    """Return towers for every row, others that have not seen the validation rows, and how their training went."""
    if data.history and not data.describes_buyers:
        towers = towers_without_tastes(data, designs)
        return towers, towers, {"recipe": None, "curve": [], "further_training": None}
    tuned, curve = tuned_towers(data, designs, settings)
    further = further_training(tuned, data, settings, Schedule.suited_to(len(data.fit_rows), settings), curve)
    recipe = {
        "hidden": list(tuned.recipe.hidden),
        "dropout": tuned.recipe.dropout,
        "strength": tuned.recipe.strength,
    }
    towers, _ = train_towers(data.choices, designs, tuned.recipe, settings, data.every_row)
    return towers, tuned, {"recipe": recipe, "curve": curve, "further_training": further}


def _fit_paper(data: TrainingData, settings: ModelSettings) -> Fit:
    unseen, modelled = data.validation_designs, torch.ones_like(data.designs[:, 0], dtype=torch.bool)
    if not len(unseen):
        modelled = ~inner_hold_out(data.designs)
        unseen = data.designs[~modelled]
    demand, training = fit_paper_demand(data, modelled, settings)
    figures = training | density_figures(demand.vae, data.designs[modelled], unseen)
    return Fit(
        demand,
        None,
        predictor(demand),
        DensityTest.calibrated(demand.vae, unseen),
        demand.value(unseen),
        figures,
    )


def _log_share(simulator: ChoiceSimulator, designs: Valuations) -> Tensor:
    return simulator.shares(designs).clamp(min=1e-30).log()


def _rho_squared(simulator: ChoiceSimulator, designs: Valuations) -> Tensor:
    return simulator.scores(designs).rho_squared


DEFAULT = Method(_fit_default, _log_share, uses_validation_designs=False, extra_sampling_rounds=0)
PAPER = Method(
    _fit_paper, _rho_squared, uses_validation_designs=True, extra_sampling_rounds=PAPER_EXTRA_ROUNDS
)
METHODS = {"best": DEFAULT, "paper": PAPER}
