"""The one place that knows how the paper's method and the default differ. `[model] method` picks one."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from gap_core.config.settings import ModelSettings
from gap_core.demand.calibration import Calibration
from gap_core.demand.choice_simulator import ChoiceSimulator
from gap_core.demand.convergence import further_training
from gap_core.demand.fit_default import train_towers, tuned_towers
from gap_core.demand.fit_paper import fit_paper_demand
from gap_core.demand.price import HedonicPrice
from gap_core.demand.protocol import DemandModel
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
    designs = price(data.designs)
    tuned, curve = tuned_towers(data, designs, settings)
    further = further_training(tuned, data, settings, Schedule.suited_to(len(data.fit_rows), settings), curve)
    recipe = tuned.recipe
    towers, _ = train_towers(data.choices, designs, recipe, settings, data.every_row)
    calibration = Calibration(towers, price, data, data.every_row)
    # One fit of hidden tastes serves both models. With one line-up, it has no effect on any validation figure.
    hidden = calibration.hidden_fit()
    demand = calibration.demand(hidden)
    hold_out_demand = Calibration(tuned, price, data, data.fit_rows).demand(hidden)
    training: dict[str, Any] = {
        "recipe": {"hidden": list(recipe.hidden), "dropout": recipe.dropout, "strength": recipe.strength},
        "curve": curve,
        "further_training": further,
    }
    if data.price is not None:
        training["price_elasticity"] = float(demand.own_elasticity)
        training["price_slope_between_designs"] = float(demand.price_elasticity)
        training["elasticity_spread"] = float(demand.elasticity_spread)
    if hidden and demand.valuer.hidden:
        training["substitution"] = hidden.figures | {"trust_in_openings": float(demand.valuer.hidden.trust)}
    return Fit(demand, hold_out_demand, feasibility, demand.explained(), figures | training)


def _fit_paper(data: TrainingData, settings: ModelSettings) -> Fit:
    unseen, modelled = data.validation_designs, torch.ones_like(data.designs[:, 0], dtype=torch.bool)
    if not len(unseen):
        modelled = ~inner_hold_out(data.designs)
        unseen = data.designs[~modelled]
    demand, training = fit_paper_demand(data, modelled, settings)
    figures = training | density_figures(demand.vae, data.designs[modelled], unseen)
    return Fit(demand, None, DensityTest.calibrated(demand.vae, unseen), demand.value(unseen), figures)


def _log_share(simulator: ChoiceSimulator, designs: Valuations) -> Tensor:
    return simulator.shares(designs).clamp(min=1e-30).log()


def _rho_squared(simulator: ChoiceSimulator, designs: Valuations) -> Tensor:
    return simulator.scores(designs).rho_squared


DEFAULT = Method(_fit_default, _log_share, uses_validation_designs=False, extra_sampling_rounds=0)
PAPER = Method(
    _fit_paper, _rho_squared, uses_validation_designs=True, extra_sampling_rounds=PAPER_EXTRA_ROUNDS
)
METHODS = {"best": DEFAULT, "paper": PAPER}
