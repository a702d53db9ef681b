"""Fits the paper's model as written, with choice, reconstruction and KL in one objective."""

from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn

from gap_core.config.settings import ModelSettings
from gap_core.demand import constants
from gap_core.demand.buyer_inputs import BuyerInputs
from gap_core.demand.buyer_tower import BuyerTower
from gap_core.demand.choice_data import Prediction
from gap_core.demand.convergence import further_training
from gap_core.demand.paper import PaperDemand
from gap_core.demand.protocol import tastes_of
from gap_core.demand.training import ChoiceNetwork, Schedule, train
from gap_core.demand.training_data import TrainingData
from gap_core.demand.utility import KeptValuations, Valuations
from gap_core.feasibility.vae import DesignVae
from gap_core.networks.optimization import ParameterGroup, part_group


class PaperNetwork(ChoiceNetwork):
    """Buyers choose among all the designs, but the density learns only from those that are `modelled`."""

    def __init__(self, data: TrainingData, modelled: Tensor, settings: ModelSettings) -> None:
        super().__init__()
        hidden = constants.PAPER_HIDDEN if settings.hidden is None else settings.hidden
        tastes = settings.features or constants.PAPER_TASTES
        self.buyer_tower = BuyerTower.untrained(data.choices.buyers, hidden, tastes, data.choices.device)
        self.vae = DesignVae.untrained(data.layout, data.designs, hidden[-1:], tastes)
        self.designs = nn.Buffer(data.designs, persistent=False)
        self.density_weights = nn.Buffer(modelled / modelled.sum(), persistent=False)
        self.kl_weight = settings.kl_weight

    def forward(self, buyers: BuyerInputs) -> Prediction:
        features = self.buyer_tower(buyers).vectors
        if not self.training:
            return Prediction(features @ self.vae.posterior(self.designs)[0].T)
        codes, losses = self.vae(self.designs, self.kl_weight)
        return Prediction(features @ codes.T, penalty=losses @ self.density_weights)

    def parameter_groups(self, settings: ModelSettings, observations: float) -> list[ParameterGroup]:
        buyers = part_group(
            settings, "buyer_tower", self.buyer_tower.parameters(), constants.PAPER_BUYER_RATE
        )
        return [buyers, *self.vae.parameter_groups(settings, constants.PAPER_DESIGN_RATE)]


def fit_paper_demand(
    data: TrainingData, modelled: Tensor, settings: ModelSettings
) -> tuple[PaperDemand, dict[str, Any]]:
    """Return the model, and the figures of its training."""
    choices, rows, network = data.choices, data.validation_rows, PaperNetwork(data, modelled, settings)
    schedule = replace(
        Schedule.suited_to(len(data.fit_rows), settings),
        epochs=settings.epochs or constants.PAPER_EPOCHS,
        patience=constants.PAPER_PATIENCE,
    )
    groups = network.parameter_groups(settings, choices.observations(data.fit_rows))
    curve = train(network, groups, choices, data.fit_rows, rows, schedule, "Fitting the paper's model")
    figures = {"curve": curve, "further_training": further_training(network, data, settings, schedule, curve)}
    network.requires_grad_(False)

    # The paper has no interval. Ours is how far its shares of the existing designs are from their sales.
    existing = Valuations.plain(network.vae.posterior(data.designs)[0])
    population = choices.population(
        rows, tastes_of(network.buyer_tower, choices.buyers, choices.device, rows)
    )
    sales = torch.as_tensor(choices.sales(), device=choices.device)
    errors = (population.shares(existing, choices.choice_sets) * sales.sum() / sales).log()
    spread = float(errors[errors.isfinite()].square().mean().sqrt())
    return PaperDemand(network.buyer_tower, network.vae, KeptValuations(existing), spread), figures
