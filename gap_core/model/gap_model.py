"""A fitted model: demand, feasibility and Algorithm 1's thresholds."""

from dataclasses import dataclass
from typing import Any, cast

import torch
from torch import Tensor, nn

from gap_core.config.settings import ModelSettings
from gap_core.data.tables import Table
from gap_core.demand.protocol import DemandModel
from gap_core.demand.tasks.demand import PartWorthDemand
from gap_core.demand.utility import Valuations
from gap_core.encoding import Encoders
from gap_core.encoding.layout import DesignLayout
from gap_core.feasibility.protocol import FeasibilityModel, GenerativeFeasibility
from gap_core.model.methods import METHODS, Method


@dataclass(frozen=True)
class Thresholds:
    gamma_2: float  # the least merit of an accepted concept
    gamma_s: float  # the least merit on a subset of buyers for a concept to be scored on them all


class GapModel(nn.Module):
    """It is frozen and in evaluation mode. Gradients still flow to its inputs, which is what a search needs."""

    def __init__(
        self,
        encoders: Encoders,
        settings: ModelSettings,
        designs: Tensor,
        demand: DemandModel,
        hold_out_demand: DemandModel | None,
        feasibility: FeasibilityModel,
        thresholds: Thresholds,
        figures: dict[str, Any],
    ) -> None:
        super().__init__()
        self.encoders, self.settings, self.thresholds = encoders, settings, thresholds
        self.designs = nn.Buffer(designs)  # [D, W]: the existing designs, encoded
        self.demand, self.feasibility = demand, feasibility
        # A separate fit steers the search, so that the search cannot exploit the errors of the one that reports.
        self.hold_out_demand = hold_out_demand
        self.figures = figures  # how training went, as `metrics.json` shows it
        self.to(designs.device).eval().requires_grad_(False)

    @property
    def method(self) -> Method:
        return METHODS[self.settings.method]

    @property
    def device(self) -> torch.device:
        return self.designs.device

    @property
    def layout(self) -> DesignLayout:
        return self.feasibility.layout

    @property
    def generative(self) -> GenerativeFeasibility:
        """The feasibility model of a market that has purchases."""
        return cast(GenerativeFeasibility, self.feasibility)

    @property
    def part_worths(self) -> PartWorthDemand | None:
        """The demand model, where it was fitted to tasks."""
        return self.demand if isinstance(self.demand, PartWorthDemand) else None

    def encode(self, designs: Table) -> Tensor:
        return torch.as_tensor(self.encoders.designs.encode(designs), device=self.device)

    def encode_complete(self, designs: Table) -> Tensor:
        """Encode designs, with their missing values filled in."""
        return self.feasibility.complete(self.encode(designs))

    def value(self, designs: Table) -> Valuations:
        """Value a table of new designs."""
        return self.demand.value(self.encode(designs))
