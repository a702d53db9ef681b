"""Costs where the tasks' own offers state them, which say far more about each attribute than a few designs can."""

from dataclasses import dataclass
from typing import Any, Self

import torch
from torch import Tensor

from gap_core.model.constants import NEXT_TO_NOTHING
from gap_core.model.costs import Costs, ImpliedPrices, Ridge, UnitCosts


def fit_cost_parts(columns: Tensor, costs: Tensor) -> dict[str, Any]:
    """Add up a cost from a part for each of the part-worths' `columns`. The result is kept with the fit's figures."""
    ridge = Ridge.fit(columns.double(), costs, columns.new_zeros(columns.shape[1]))
    return {
        "base": float(ridge.level - ridge.centre @ ridge.slopes),
        "parts": ridge.slopes.tolist(),
        "error": float((ridge.left_out - costs).square().mean().sqrt()),
        "least": NEXT_TO_NOTHING * float(costs.mean()),
    }


@dataclass(frozen=True)
class ShownCosts(Costs):
    @classmethod
    def from_parts(cls, implied: ImpliedPrices) -> Self:
        return cls(implied, implied.prices.new_tensor(implied.designs.cost), 0.0)

    @property
    def is_assumed(self) -> bool:
        return False

    def of_versions(self, originals: Tensor, designs: Tensor) -> UnitCosts:
        prices, (cost, spread) = self.implied.prices[originals], self.existing
        old, new = (
            self._from_scratch(each, prices)
            for each in (self.implied.existing[originals], self.implied.features(designs))
        )
        changed = (cost[originals] + new.cost - old.cost).clamp(min=self._parts["least"])
        return UnitCosts(changed, spread[originals].maximum(new.spread * (new.cost != old.cost)))

    def _from_scratch(self, features: Tensor, prices: Tensor) -> UnitCosts:
        demand, parts = self.implied.model.part_worths, self._parts
        assert demand is not None
        columns = demand.columns.attributes(features[:, : self.implied.model.layout.width].float()).double()
        cost = (parts["base"] + columns @ columns.new_tensor(parts["parts"])).clamp(
            min=max(parts["least"], 1e-9)
        )
        return UnitCosts(cost, torch.log1p(parts["error"] / cost))

    @property
    def _parts(self) -> dict[str, Any]:
        return self.implied.model.figures["cost_parts"]
