"""What a search maximizes: share, revenue, or a brand's gain net of its own losses."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import torch
from torch import Tensor

from gap_core.demand.choice_simulator import ChoiceSimulator
from gap_core.demand.price import revenue
from gap_core.demand.utility import Valuations
from gap_core.encoding.designs import Real
from gap_core.encoding.levels import match_levels
from gap_core.model.fitted_market import FittedMarket
from gap_core.search.space import Constraints


@dataclass(frozen=True)
class Objective:
    """Values a newcomer by the share that it wins from rivals. A subclass says what that share is worth."""

    simulator: ChoiceSimulator
    own_designs: Tensor  # bool, for each design on sale: what a newcomer takes from these is no gain

    @classmethod
    def of(cls, fitted: FittedMarket, simulator: ChoiceSimulator, constraints: Constraints) -> Self:
        return cls(simulator, _no_designs(simulator))

    def worth(self, shares: Tensor, designs: Tensor) -> Tensor:
        raise NotImplementedError

    def log_value(self, valuations: Valuations, designs: Tensor, smooth: bool = False) -> Tensor:
        """Return the log of each design's worth [n]. With `smooth` it is differentiable, and ignores copies."""
        shares = (
            self._from_rivals.smooth_shares(valuations) if smooth else self._from_rivals.shares(valuations)
        )
        return self.worth(shares + 1e-30, designs).log()

    def after(self, launched: Valuations) -> Self:
        """Return the objective once these designs of our own are on sale too."""
        own = torch.cat([self.own_designs, self.own_designs.new_ones(len(launched))])
        return replace(self, simulator=self.simulator.joined_by(launched), own_designs=own)

    def among(self, buyers: int) -> Self:
        """Return the objective on a sample of this many buyers."""
        return replace(self, simulator=self.simulator.sample(buyers))

    @cached_property
    def _from_rivals(self) -> ChoiceSimulator:
        """A simulator in which each buyer counts as far as they would otherwise buy from someone else."""
        simulator, population = self.simulator, self.simulator.population
        if not self.own_designs.any():
            return simulator
        is_rival = (~self.own_designs).float()
        to_rivals = torch.cat([utility.softmax(1) @ is_rival for _, utility in simulator.utilities()])
        return simulator.among(replace(population, weight=population.weight * to_rivals))


class Share(Objective):
    def worth(self, shares: Tensor, designs: Tensor) -> Tensor:
        return shares


class BrandGain(Share):
    """The share that is left once the losses of the brand's own designs are taken off."""

    @classmethod
    def of(cls, fitted: FittedMarket, simulator: ChoiceSimulator, constraints: Constraints) -> Self:
        brand = fitted.roles.brand
        assert brand is not None  # The request has been checked.
        is_own = (
            match_levels(fitted.designs, fitted.model.encoders.designs.attribute(brand))
            == constraints.levels[brand]
        )
        return cls(simulator, torch.as_tensor(is_own, device=fitted.model.device))


@dataclass(frozen=True)
class Revenue(Objective):
    price: Real
    price_column: int

    @classmethod
    def of(cls, fitted: FittedMarket, simulator: ChoiceSimulator, constraints: Constraints) -> Self:
        encoder, price = fitted.model.encoders.designs, fitted.roles.price
        assert price is not None  # The request has been checked.
        return cls(simulator, _no_designs(simulator), encoder.real(price), encoder.blocks[price].start)

    def worth(self, shares: Tensor, designs: Tensor) -> Tensor:
        scaled = designs[:, self.price_column] * self.price.scale + self.price.mean
        return revenue(shares.double(), scaled.exp() if self.price.logged else scaled.clamp(min=1e-9))


OBJECTIVES: dict[str, type[Objective]] = {"share": Share, "revenue": Revenue, "brand_gain": BrandGain}


def _no_designs(simulator: ChoiceSimulator) -> Tensor:
    return torch.zeros_like(simulator.lineup.designs.constants, dtype=torch.bool)
