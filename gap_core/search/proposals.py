"""Which concepts a search may propose, and how it keeps brands from deciding among them."""

import math
from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from gap_core.demand.utility import Valuations
from gap_core.encoding.geometry import squared_distances
from gap_core.model.fitted_market import FittedMarket
from gap_core.search.constants import BRANDS_TRIED, MOST_COUNTED, UNTRIED_BONUS
from gap_core.search.grouping import distinct_best
from gap_core.search.space import DesignSpace


@dataclass(frozen=True)
class Proposals:
    fitted: FittedMarket
    space: DesignSpace

    @cached_property
    def averaged(self) -> Tensor | None:
        """The columns that must not decide the ranking. Where the user names the brand, it cannot."""
        return (
            None if self.fitted.roles.brand in self.space.constraints.levels else self.fitted.branded_columns
        )

    @cached_property
    def seeks_unserved(self) -> bool:
        """With a constraint other than the brand, the question is what is best, wherever that lies."""
        return self.fitted.segment_share == 1 and set(self.space.constraints.names) <= {
            self.fitted.roles.brand
        }

    def valued(self, designs: Tensor) -> Valuations:
        return self.fitted.model.demand.value_by_attributes(designs, self.averaged)

    def is_new(self, designs: Tensor) -> Tensor:
        """A concept must differ in what buyers care about, and be no copy of a design on sale."""
        valued = self.fitted.model.demand.value(designs)
        is_copy = (valued.likeness > 0) & self.fitted.on_sale[valued.original]
        return (self.fitted.distance.novelty(designs) >= 1) & ~is_copy

    def has_maker(self, designs: Tensor) -> Tensor:
        """A brand that has left the market launches nothing, unless the user names it."""
        brand = self.fitted.roles.brand
        if not brand or brand in self.space.constraints.names:
            return torch.ones_like(designs[:, 0], dtype=torch.bool)
        block = self.space.encoder.blocks[brand]
        trading = self.fitted.distance.existing[self.fitted.on_sale][:, block].unique(dim=0)
        return squared_distances(designs[:, block], trading).amin(1) < 0.5

    def is_allowed(self, designs: Tensor) -> Tensor:
        feasibility = self.fitted.model.feasibility
        return (
            feasibility.judge(designs).feasible
            & feasibility.is_safe(designs, self.space.fixed)
            & self.is_new(designs)
            & self.has_maker(designs)
        )

    def comes_first(self, designs: Tensor) -> Tensor:
        """Return which concepts lie in an unserved place and would outsell an ordinary design. The rest fill in."""
        fitted = self.fitted
        is_gap = fitted.distance.is_unserved(designs) & self.seeks_unserved
        is_gap[is_gap.clone()] = (
            fitted.simulator.shares(fitted.unbranded(designs[is_gap])) > fitted.ordinary_share
        )
        return is_gap

    def log_bonus(self, designs: Tensor) -> Tensor | float:
        """A history has seen what sells where designs have been, so only an untried place can hide much demand."""
        if not (self.fitted.past and self.seeks_unserved):
            return 0.0
        return math.log(UNTRIED_BONUS) * self.fitted.distance.is_untried(designs)

    def rebranded(self, designs: Tensor) -> Tensor:
        """Give each design the brand of the nearest one on sale that could build it. The ascent leaves any brand."""
        distance, branded, blocks = (
            self.fitted.distance,
            self.fitted.branded_columns,
            self.space.encoder.blocks,
        )
        if not branded.any() or any(branded[blocks[name]].any() for name in self.space.constraints.names):
            return designs
        on_sale = distance.existing[self.fitted.on_sale]
        nearest = distance.between(designs, on_sale).argsort(dim=1, stable=True)[:, :BRANDS_TRIED]
        designs, waiting = designs.clone(), torch.arange(len(designs), device=designs.device)
        for neighbours in nearest.T:
            swapped = torch.where(branded, on_sale[neighbours[waiting]], designs[waiting])
            swapped = self.space.realize(self.fitted.model.generative.repair(swapped, self.space.confine))[1]
            is_taken = self.is_allowed(swapped)
            designs[waiting[is_taken]] = swapped[is_taken]
            if not len(waiting := waiting[~self.has_maker(designs[waiting])]):
                break
        return designs

    def count_distinct(self, designs: Tensor) -> int:
        """Count the separate chances that the search had to make a false claim. Only an unserved place gives one."""
        distance = self.fitted.distance
        return len(distinct_best(distance, designs[distance.is_unserved(designs)], MOST_COUNTED))
