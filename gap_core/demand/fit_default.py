"""Trains the default's two towers, with their size and regularization chosen from the data."""

from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np
import torch
from torch import Tensor, nn

from gap_core.config.settings import ModelSettings
from gap_core.demand import constants
from gap_core.demand.buyer_inputs import BuyerInputs
from gap_core.demand.buyer_tower import BuyerTower
from gap_core.demand.choice_data import ChoiceData, Prediction
from gap_core.demand.price import PricedDesigns
from gap_core.demand.training import ChoiceNetwork, Curve, Schedule, best_strength, train
from gap_core.demand.training_data import TrainingData
from gap_core.demand.utility import Valuations, utilities
from gap_core.networks.optimization import ParameterGroup, group, part_group
from gap_core.networks.tower import Tower


@dataclass(frozen=True)
class Recipe:
    hidden: tuple[int, ...]  # the buyer tower's layers
    dropout: float
    strength: float = 1.0  # multiplies the precision of every prior


SHALLOW, DEEP, LARGE = (
    Recipe(*each) for each in (constants.SHALLOW_RECIPE, constants.DEEP_RECIPE, constants.LARGE_RECIPE)
)


class TwoTowers(ChoiceNetwork):
    """A buyer tower and a design tower. Each existing design also has a constant, and a residual vector.

    The residual holds what the design's attributes miss about who likes it.
    """

    def __init__(
        self,
        choices: ChoiceData,
        designs: PricedDesigns,
        popularity: Tensor,
        recipe: Recipe,
        settings: ModelSettings,
    ) -> None:
        super().__init__()
        hidden = recipe.hidden if settings.hidden is None else settings.hidden
        tastes, attributes = settings.features or constants.TASTES, designs.attributes
        self.recipe = recipe
        self.buyer_tower = BuyerTower.untrained(
            choices.buyers,
            hidden,
            tastes,
            choices.device,
            learns_price=True,
            gated=True,
            dropout=recipe.dropout,
        )
        centre = torch.zeros_like(attributes[0])
        unit_length = torch.ones_like(centre) / attributes.square().sum(1).mean().sqrt().clamp(min=1e-6)
        self.design_tower = Tower(centre, unit_length, constants.DESIGN_HIDDEN, tastes, gated=True)
        self.residuals = nn.Parameter(attributes.new_zeros(len(attributes), tastes))
        self.constants = nn.Parameter(popularity)
        self.attributes = nn.Buffer(
            attributes.to(self.design_tower.training_dtype(len(attributes))), persistent=False
        )
        self.price_premiums = nn.Buffer(designs.price_premiums, persistent=False)

    def forward(self, buyers: BuyerInputs) -> Prediction:
        tastes = self.buyer_tower(buyers)
        return Prediction(utilities(tastes, self.valuations(self.attributes)), tastes.price_slopes)

    def valuations(self, attributes: Tensor) -> Valuations:
        """Value the existing designs, whose attributes may be given at any precision."""
        plain = Valuations.plain(self.design_tower(attributes) + self.residuals)
        return replace(plain, price_premiums=self.price_premiums, constants=self.constants)

    def parameter_groups(self, settings: ModelSettings, observations: float) -> list[ParameterGroup]:
        buyers = self.buyer_tower.tower
        designs = self.design_tower
        prior = self.recipe.strength / observations
        width = np.clip(len(buyers.centre), constants.SPARSE_FROM, constants.SPARSE_UNTIL)
        sparsity = float(width / constants.SPARSE_FROM) ** constants.SPARSITY_POWER
        of_buyers = partial(part_group, settings, "buyer_tower")
        rate = constants.RATE
        quick = constants.QUICK_RATE
        return [
            of_buyers(
                [buyers.direct.weight, self.buyer_tower.embedding.weight],
                rate,
                constants.DIRECT_PRECISION * prior,
            ),
            of_buyers(buyers.hidden_weights(), rate, constants.HIDDEN_PRECISION * prior),
            of_buyers([buyers.gate], quick, constants.GATE_PRECISION * sparsity * prior),
            of_buyers(buyers.biases(), rate),
            group(
                [designs.direct.weight, *designs.hidden_weights()], rate, constants.DESIGN_PRECISION * prior
            ),
            group([designs.gate], rate, constants.DESIGN_GATE_PRECISION * prior),
            group(designs.biases(), rate),
            group([self.residuals], rate, constants.RESIDUAL_PRECISION * prior),
            group([self.constants], quick),
        ]


def towers_without_tastes(data: TrainingData, designs: PricedDesigns) -> TwoTowers:
    """Return towers for buyers of whom nothing is known, who therefore all agree with the popularity count."""
    towers = TwoTowers(
        data.choices,
        designs,
        data.choices.popularity(data.fit_rows),
        Recipe((), 0.0),
        ModelSettings(features=1),
    )
    for tower in (towers.buyer_tower, towers.design_tower):
        for parameter in tower.parameters():
            nn.init.zeros_(parameter)
    return towers.eval()


def train_towers(
    choices: ChoiceData,
    designs: PricedDesigns,
    recipe: Recipe,
    settings: ModelSettings,
    rows: np.ndarray,
    validation_rows: np.ndarray | None = None,
) -> tuple[TwoTowers, Curve]:
    towers = TwoTowers(choices, designs, choices.popularity(rows), recipe, settings)
    groups = towers.parameter_groups(settings, choices.observations(rows))
    return towers, train(
        towers, groups, choices, rows, validation_rows, Schedule.suited_to(len(rows), settings)
    )


def tuned_towers(
    data: TrainingData, designs: PricedDesigns, settings: ModelSettings
) -> tuple[TwoTowers, Curve]:
    """Try recipes on the rows for fitting, and return the fit that does best on the rows for validation."""

    @cache
    def attempt(recipe: Recipe) -> tuple[TwoTowers, Curve]:
        return train_towers(data.choices, designs, recipe, settings, data.fit_rows, data.validation_rows)

    def loss(recipe: Recipe) -> float:
        return attempt(recipe)[1][-1]["validation_loss"]

    if len(data.fit_rows) > constants.LARGE_ROWS:
        return attempt(LARGE)
    shape = DEEP if loss(DEEP) < loss(SHALLOW) - constants.WORTHWHILE_GAIN else SHALLOW
    return attempt(replace(shape, strength=best_strength(lambda each: loss(replace(shape, strength=each)))))
