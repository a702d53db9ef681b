"""Fits the default demand model, with capacity and regularization chosen from the data."""

from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np
import torch
from torch import Tensor

from gap_core.config.settings import ModelSettings
from gap_core.model.appeal import Appeal
from gap_core.model.buyers import BuyerTower
from gap_core.model.components import neighbour_distances
from gap_core.model.demand import COPY_REACH, Demand, DesignInputs, Offers, shifted_features
from gap_core.model.fit_appeal import AppealFit, Evidence
from gap_core.model.optimizer import Group
from gap_core.model.purchases import Purchases
from gap_core.model.state import freeze, parameters
from gap_core.model.towers import Tower
from gap_core.model.training import (
    WORTHWHILE_GAIN,
    Curve,
    DesignSide,
    Plan,
    best_strength,
    further_training,
    precision,
    thinned,
    train,
)
from gap_core.model.vae import part_group

# Prior precisions. They are divided by the number of rows, so they fade as data grows.
LINEAR, HIDDEN, GATE, DESIGN, DESIGN_GATE, RESIDUAL = 100.0, 25.0, 6.0, 20.0, 2.0, 200.0
RATE, QUICK_RATE = 0.01, 0.03
FEATURES, DESIGN_HIDDEN = 16, (32,)
LARGE_ROWS = 150_000  # with more, the priors matter too little to be worth tuning
_CALIBRATION_ROWS = 50_000


@dataclass(frozen=True)
class Recipe:
    hidden: tuple[int, ...]
    dropout: float
    strength: float = 1.0  # multiplies every prior precision


SHALLOW, DEEP, LARGE = Recipe((128,), 0.3), Recipe((64, 64), 0.1), Recipe((96, 64), 0.0)


@dataclass
class Towers:
    """Both towers, and for each existing design a constant and what its attributes miss about who likes it."""

    buyers: BuyerTower
    designs: Tower
    residuals: Tensor
    constants: Tensor

    def vectors(self, inputs: Tensor, premium: Tensor) -> Tensor:
        return torch.cat([self.designs(inputs) + self.residuals, premium[:, None]], 1)


@dataclass(frozen=True)
class DemandProblem:
    purchases: Purchases
    designs: Tensor  # [D, W]
    design_inputs: DesignInputs
    settings: ModelSettings

    def tune(self, fit_rows: np.ndarray, validation_rows: np.ndarray) -> tuple[Recipe, Towers, Curve]:
        """The recipe that validates best, with its fit. Faint tastes suit a shallow tower, and sharp ones a deep."""

        @cache
        def attempt(recipe: Recipe) -> tuple[Towers, Curve]:
            return self.train(recipe, fit_rows, validation_rows)

        def loss(recipe: Recipe) -> float:
            return attempt(recipe)[1][-1]["validation_loss"]

        if len(fit_rows) > LARGE_ROWS:
            return LARGE, *attempt(LARGE)
        shape = DEEP if loss(DEEP) < loss(SHALLOW) - WORTHWHILE_GAIN else SHALLOW
        recipe = replace(
            shape, strength=best_strength(lambda strength: loss(replace(shape, strength=strength)))
        )
        return recipe, *attempt(recipe)

    def train(
        self, recipe: Recipe, rows: np.ndarray, validation_rows: np.ndarray | None = None
    ) -> tuple[Towers, Curve]:
        purchases, settings = self.purchases, self.settings
        inputs = self.design_inputs(self.designs)[0]
        hidden, features = (
            recipe.hidden if settings.hidden is None else settings.hidden,
            settings.features or FEATURES,
        )
        unit_length = torch.ones_like(inputs[0]) / (inputs**2).sum(1).mean().sqrt().clamp(min=1e-6)
        towers = Towers(
            BuyerTower.create(purchases.buyers, hidden, features + 1, purchases.device, gated=True),
            Tower.create(torch.zeros_like(inputs[0]), DESIGN_HIDDEN, features, unit_length, gated=True),
            inputs.new_zeros(len(inputs), features).requires_grad_(),
            purchases.popularity(rows).requires_grad_(),
        )
        curve = train(
            towers.buyers,
            self._design_side(towers),
            self._groups(towers, recipe.strength / len(rows)),
            purchases,
            rows,
            validation_rows,
            self._plan(recipe, rows),
        )
        return towers, curve

    def further_training(
        self, recipe: Recipe, towers: Towers, curve: Curve, fit_rows: np.ndarray, validation_rows: np.ndarray
    ) -> dict[str, float]:
        """At the usual rates, so that a rate too low to learn anything does not pass for convergence."""
        usual = replace(self, settings=replace(self.settings, learning_rates={}))
        groups = usual._groups(towers, recipe.strength / len(fit_rows))
        return further_training(
            towers.buyers,
            self._design_side(towers),
            groups,
            self.purchases,
            fit_rows,
            validation_rows,
            self._plan(recipe, fit_rows),
            curve,
        )

    def _plan(self, recipe: Recipe, rows: np.ndarray) -> Plan:
        return replace(Plan.suited_to(len(rows), self.settings), dropout=recipe.dropout)

    def _design_side(self, towers: Towers) -> DesignSide:
        inputs, premium = self.design_inputs(self.designs)
        inputs = inputs.to(precision(towers.designs))
        return lambda _: (towers.vectors(inputs, premium), towers.constants, 0.0)

    def _groups(self, towers: Towers, per_row: float) -> list[Group]:
        buyers, designs = towers.buyers.tower, towers.designs
        # The more attributes buyers have, the fewer of them are likely to matter.
        sparsity = float(np.clip(len(buyers.centre) / 100, 1, 20)) ** 1.5
        buyer_group = partial(part_group, self.settings, "buyer_tower")
        return [
            buyer_group(parameters(buyers.linear, towers.buyers.embeddings), RATE, LINEAR * per_row),
            buyer_group(buyers.layers, RATE, HIDDEN * per_row),
            buyer_group([buyers.gate], QUICK_RATE, GATE * sparsity * per_row),
            buyer_group(buyers.biases, RATE),
            Group([designs.linear, *designs.layers], RATE, DESIGN * per_row),
            Group([designs.gate], RATE, DESIGN_GATE * per_row),
            Group([towers.residuals], RATE, RESIDUAL * per_row),
            Group(designs.biases, RATE),
            Group([towers.constants], QUICK_RATE),
        ]

    def demand(self, towers: Towers, rows: np.ndarray) -> Demand:
        """Freeze trained towers, and extend them to new designs."""
        freeze(towers)
        purchases, sample = self.purchases, thinned(rows, _CALIBRATION_ROWS)
        inputs, premium = self.design_inputs(self.designs)
        vectors = towers.vectors(inputs, premium)
        crowd = purchases.crowd(sample, towers.buyers.features(purchases.buyers, sample))
        mean = crowd.weight @ crowd.features
        centred = crowd.features - mean
        sales = torch.as_tensor(purchases.sales(rows), device=purchases.device)

        def matching_sales(features: Tensor, constants: Tensor) -> Tensor:
            for _ in range(4):
                shares = replace(crowd, features=features).shares(vectors, constants + purchases.log_offered)
                constants = (
                    constants + torch.where(shares > 0, (sales / sales.sum() / shares).log(), 0).float()
                )
            return constants

        utility = matching_sales(centred, towers.constants + vectors @ mean)
        counts = torch.as_tensor(np.bincount(purchases.choice[rows], minlength=len(vectors))).to(utility)
        covariance = (centred.T * crowd.weight) @ centred
        tastes = towers.designs(inputs)
        fit = AppealFit(
            Evidence(
                inputs,
                self.design_inputs.layout.owner,
                tastes,
                covariance[:-1, :-1],
                utility,
                counts,
                premium,
            )
        )
        shift = -mean
        slope, slope_spread = fit.elasticity()
        shift[-1] += slope
        features = shifted_features(crowd.features, shift)
        elasticity = float(crowd.weight @ features[:, -1])
        constants = matching_sales(features, utility - premium * elasticity)
        appeal = fit.finish(constants)
        distance = COPY_REACH * float(neighbour_distances(inputs).median())
        existing = Offers(vectors, constants, (counts + 0.5).rsqrt(), inputs / distance)
        demand = Demand(
            inputs=self.design_inputs,
            tower=towers.designs,
            appeal=appeal,
            feature_shift=shift,
            price_elasticity=elasticity,
            elasticity_spread=slope_spread,
            unknown_variance=self._unknown_variance(appeal, inputs, tastes),
            copy_distance=distance,
            existing=existing,
            explained=existing,
        )
        return replace(demand, explained=demand.by_attributes(self.designs))

    def _unknown_variance(self, appeal: Appeal, inputs: Tensor, tastes: Tensor) -> Tensor:
        """The variance of utility that attributes explain, shared among them by relevance.

        A value that is often missing among existing designs is in the fitted noise already.
        """
        layout = self.design_inputs.layout
        weight = appeal.kernel.weight.float() if appeal.axes is None else 1.0
        relevance = layout.by_attribute((inputs * weight).var(0))
        explained = appeal.predict(inputs, tastes)[0].var()
        return (
            explained
            * relevance
            / relevance.sum().clamp(min=1e-9)
            * layout.known(self.designs).float().mean(0) ** 4
        )
