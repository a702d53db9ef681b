"""Fits the default demand model, with capacity and regularization chosen from the data."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from gap_core.model.appeal import squared_distances
from gap_core.model.buyers import BuyerTower
from gap_core.model.demand import COPY_REACH, Demand, DesignInputs, Offers, shifted_features
from gap_core.model.fit_appeal import AppealFit, Evidence
from gap_core.model.optimizer import Group
from gap_core.model.purchases import Purchases
from gap_core.model.state import freeze, parameters
from gap_core.model.towers import Tower
from gap_core.model.training import Curve, Plan, thinned, train
from gap_core.model.vae import part_group
from gap_core.settings import ModelSettings

# Prior precisions. Divided by the number of rows, they fade as data grows.
PRECISION = {
    "linear": 60.0,
    "hidden": 15.0,
    "gate": 6.0,
    "design": 20.0,
    "design_hidden": 20.0,
    "residual": 200.0,
}
LARGE_ROWS = 150_000  # with more, the network is larger, and the priors matter too little to be worth tuning
_CALIBRATION_ROWS = 50_000
KNOB = {"lr": 0.01, "epochs": 1.0, "dropout": 0.3, "dh": (32,), "K": 16, "H": 64}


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
    owner: Tensor  # [W]
    design_inputs: DesignInputs
    settings: ModelSettings

    def train(
        self, strength: float, rows: np.ndarray, validation_rows: np.ndarray | None = None
    ) -> tuple[Towers, Curve]:
        purchases, settings, count = self.purchases, self.settings, len(rows)
        inputs, premium = self.design_inputs(self.designs)
        large = count > LARGE_ROWS
        hidden = settings.hidden if settings.hidden is not None else (128, 64) if large else (KNOB["H"],)
        features = settings.features or (32 if large else KNOB["K"])
        unit_length = torch.ones_like(inputs[0]) / (inputs**2).sum(1).mean().sqrt().clamp(min=1e-6)
        towers = Towers(
            BuyerTower.create(purchases.buyers, hidden, features + 1, purchases.device, gated=True),
            Tower.create(torch.zeros_like(inputs[0]), KNOB["dh"], features, unit_length, gated=True),
            inputs.new_zeros(len(inputs), features).requires_grad_(),
            purchases.popularity(rows).requires_grad_(),
        )
        buyers, designs, rate = towers.buyers.tower, towers.designs, KNOB["lr"]
        buyer_rate = rate * min(1.0, (150 / len(buyers.centre)) ** 0.5)
        decay = {name: precision * strength / count for name, precision in PRECISION.items()}
        groups = [
            part_group(settings, "buyer_tower", [buyers.linear], buyer_rate, decay["linear"]),
            part_group(settings, "buyer_tower", buyers.layers, buyer_rate, decay["hidden"]),
            part_group(settings, "buyer_tower", [buyers.gate], rate, decay["gate"]),
            part_group(settings, "buyer_tower", buyers.biases, rate),
            part_group(settings, "buyer_tower", parameters(towers.buyers.embeddings), rate, decay["linear"]),
            Group([designs.linear], rate, decay["design"]),
            Group(designs.layers, rate, decay["design_hidden"]),
            Group([designs.gate], rate, decay["gate"] / 3),
            Group([towers.residuals], rate, decay["residual"]),
            Group(designs.biases, rate),
            Group([towers.constants], 3 * rate),
        ]
        plan = replace(Plan.suited_to(count, settings), dropout=0.0 if large else KNOB["dropout"])
        curve = train(
            towers.buyers,
            lambda _: (towers.vectors(inputs, premium), towers.constants, 0.0),
            groups,
            purchases,
            rows,
            validation_rows,
            plan,
        )
        freeze(towers)
        return towers, curve

    def demand(self, towers: Towers, rows: np.ndarray) -> Demand:
        """Extend trained towers to new designs."""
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
        fit = AppealFit(Evidence(inputs, self.owner, tastes, covariance[:-1, :-1], utility, counts, premium))
        shift = -mean
        slope, slope_spread = fit.elasticity()
        shift[-1] += slope
        features = shifted_features(crowd.features, shift)
        elasticity = float(crowd.weight @ features[:, -1])
        constants = matching_sales(features, utility - premium * elasticity)
        distance = COPY_REACH * neighbour_distance(inputs)
        existing = Offers(vectors, constants, (counts + 0.5).rsqrt(), inputs / distance)
        demand = Demand(
            self.design_inputs,
            towers.designs,
            fit.finish(constants),
            shift,
            elasticity,
            slope_spread,
            distance,
            existing,
            existing,
        )
        return replace(demand, explained=demand.by_attributes(self.designs))


def neighbour_distance(points: Tensor) -> float:
    """The median distance from a design to the nearest one that differs from it."""
    squared = squared_distances(points.double(), points.double())
    nearest = squared.masked_fill(squared < 1e-9, torch.inf).amin(1).median().sqrt()
    return float(nearest) if nearest.isfinite() else 1.0
