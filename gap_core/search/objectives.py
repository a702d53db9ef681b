"""What a search maximizes: share, revenue, a brand's gain net of its own losses, or profit."""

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
from gap_core.model.costs import Costs
from gap_core.model.fitted_market import FittedMarket
from gap_core.search.constants import SLIGHT_PROFIT
from gap_core.search.space import Constraints


@dataclass(frozen=True)
class Objective:
    """Values a newcomer by the volume that it wins from rivals or from nobody. A subclass says what that is worth."""

    simulator: ChoiceSimulator
    own_designs: Tensor  # bool, for each design on sale: what a newcomer takes from these is no gain

    @classmethod
    def of(cls, fitted: FittedMarket, simulator: ChoiceSimulator, constraints: Constraints) -> Self:
        return cls(simulator, _no_designs(simulator))

    def worth(self, shares: Tensor, designs: Tensor) -> Tensor:
        raise NotImplementedError

    def log_value(self, valuations: Valuations, designs: Tensor, smooth: bool = False) -> Tensor:
        """Return the log of each design's worth [n]. With `smooth` it is differentiable, and ignores copies."""
        return self.worth(_volumes(self._from_rivals, valuations, smooth) + 1e-30, designs).log()

    def after(self, launched: Valuations, designs: Tensor) -> Self:
        """Return the objective once these designs of our own are on sale too."""
        own = torch.cat([self.own_designs, self.own_designs.new_ones(len(launched))])
        return replace(self, simulator=self.simulator.joined_by(launched), own_designs=own)

    def among(self, buyers: int) -> Self:
        """Return the objective on a sample of this many buyers."""
        return replace(self, simulator=self.simulator.sample(buyers))

    @cached_property
    def _from_rivals(self) -> ChoiceSimulator:
        """A simulator in which each buyer counts as far as they would otherwise buy from a rival, or not at all."""
        simulator = self.simulator
        if not self.own_designs.any():
            return simulator
        return _weighted(simulator, simulator.expected((~self.own_designs).float()) + (1 - simulator.buying))


class Share(Objective):
    def worth(self, shares: Tensor, designs: Tensor) -> Tensor:
        return shares


class BrandGain(Share):
    """The share that is left once the losses of the brand's own designs are taken off."""

    @classmethod
    def of(cls, fitted: FittedMarket, simulator: ChoiceSimulator, constraints: Constraints) -> Self:
        return cls(simulator, _of_the_brand(fitted, constraints))


@dataclass(frozen=True)
class Revenue(Objective):
    price: "_Price"

    @classmethod
    def of(cls, fitted: FittedMarket, simulator: ChoiceSimulator, constraints: Constraints) -> Self:
        return cls(simulator, _no_designs(simulator), _Price.of(fitted))

    def worth(self, shares: Tensor, designs: Tensor) -> Tensor:
        return revenue(shares.double(), self.price(designs))


@dataclass(frozen=True)
class Profit(Objective):
    """A newcomer's profit, less what the brand's own designs lose of theirs."""

    price: "_Price"
    costs: Costs
    margins: Tensor  # for each design on sale: what one sale earns
    slight: float  # a profit that is small in this market

    @classmethod
    def of(cls, fitted: FittedMarket, simulator: ChoiceSimulator, constraints: Constraints) -> Self:
        costs = fitted.costs
        assert costs is not None  # The request has been checked.
        is_named = fitted.roles.brand in constraints.levels and fitted.rivals != "shown"
        own = _of_the_brand(fitted, constraints) if is_named else _no_designs(simulator)
        usual = float(simulator.current_shares @ costs.margins.abs()) / int(fitted.on_sale.sum())
        return cls(simulator, own, _Price.of(fitted), costs, costs.margins, max(SLIGHT_PROFIT * usual, 1e-30))

    def net(self, valuations: Valuations, designs: Tensor, smooth: bool = False) -> Tensor:
        """Return each design's net profit [n], for each purchase in today's market."""
        profit = _volumes(self.simulator, valuations, smooth) * self._margins_of(designs, valuations)
        return profit - _volumes(self._at_stake, valuations, smooth) if self.own_designs.any() else profit

    def log_value(self, valuations: Valuations, designs: Tensor, smooth: bool = False) -> Tensor:
        """A loss has no logarithm. This rises as one does where profit is ample, and goes on through zero."""
        return (self.net(valuations, designs, smooth) / self.slight).asinh()

    def after(self, launched: Valuations, designs: Tensor) -> Self:
        margins = torch.cat([self.margins, self._margins_of(designs, launched)])
        return replace(super().after(launched, designs), margins=margins)

    def _margins_of(self, designs: Tensor, valuations: Valuations) -> Tensor:
        prices = self.price(designs).double()
        return prices - self.costs.of_new(designs, prices, valuations).cost

    @cached_property
    def _at_stake(self) -> ChoiceSimulator:
        """A simulator in which each buyer counts for what they now earn the brand."""
        return _weighted(self.simulator, self.simulator.expected((self.margins * self.own_designs).float()))


OBJECTIVES: dict[str, type[Objective]] = {
    "share": Share,
    "revenue": Revenue,
    "brand_gain": BrandGain,
    "profit": Profit,
}


@dataclass(frozen=True)
class _Price:
    """Reads the prices of encoded designs, so that a gradient flows through them."""

    real: Real
    column: int

    @classmethod
    def of(cls, fitted: FittedMarket) -> Self:
        encoder, price = fitted.model.encoders.designs, fitted.roles.price
        assert price is not None  # The request has been checked.
        return cls(encoder.real(price), encoder.blocks[price].start)

    def __call__(self, designs: Tensor) -> Tensor:
        scaled = designs[:, self.column] * self.real.scale + self.real.mean
        return scaled.exp() if self.real.logged else scaled.clamp(min=1e-9)


def _volumes(simulator: ChoiceSimulator, valuations: Valuations, smooth: bool) -> Tensor:
    return simulator.smooth_volumes(valuations) if smooth else simulator.volumes(valuations)


def _weighted(simulator: ChoiceSimulator, factors: Tensor) -> ChoiceSimulator:
    return simulator.among(replace(simulator.population, weight=simulator.population.weight * factors))


def _of_the_brand(fitted: FittedMarket, constraints: Constraints) -> Tensor:
    brand = fitted.roles.brand
    assert brand is not None  # The request has been checked.
    levels = match_levels(fitted.designs, fitted.model.encoders.designs.attribute(brand))
    return torch.as_tensor(levels == constraints.levels[brand], device=fitted.model.device)


def _no_designs(simulator: ChoiceSimulator) -> Tensor:
    return torch.zeros_like(simulator.lineup.designs.constants, dtype=torch.bool)
