"""A firm's units and profit at other prices, and the prices at which its profit is greatest."""

from dataclasses import dataclass, replace
from functools import cached_property

import torch
from torch import Tensor

from gap_core.model.costs import UnitCosts
from gap_core.planning.constants import PRICE_ROUNDS, PRICE_TOLERANCE, PRICING_DRAWS
from gap_core.planning.intervals import normal_draws
from gap_core.planning.portfolio import Portfolio
from gap_core.planning.price_effect import PriceEffect


@dataclass(frozen=True)
class Doubts:
    """Joint draws of what is not known. A single draw with no error gives the expected figures."""

    slope: Tensor  # [draws]: added to every buyer's price slope
    appeal: Tensor  # [n, draws]: added to utility
    cost: Tensor  # [n, draws]


@dataclass(frozen=True)
class Repricing:
    """Each tensor has a value for each of the firm's n designs. Figures are for one purchase in today's market."""

    portfolio: Portfolio
    effect: PriceEffect
    prices: Tensor  # today's
    costs: UnitCosts
    steeper: Tensor  # what a change in the design's own price adds to a buyer's slope
    appeal_spread: Tensor

    @cached_property
    def expected(self) -> Doubts:
        return Doubts(
            self.prices.new_zeros(1), torch.zeros_like(self.prices)[:, None], self.costs.cost[:, None]
        )

    @cached_property
    def drawn(self) -> Doubts:
        count = len(self.prices)
        slope, appeal, cost = (
            normal_draws(1 + 2 * count, PRICING_DRAWS).to(self.prices).split([1, count, count])
        )
        costs = self.costs.cost[:, None] * (self.costs.spread[:, None] * cost).exp()
        return Doubts(self.effect.errors(slope[0]), self.appeal_spread[:, None] * appeal, costs)

    def best(self, low: Tensor, high: Tensor, slope_error: float = 0.0) -> Tensor:
        """Return the best prices within these bounds. Selling dearly to a few may be a second peak, so try that too."""
        doubts = replace(self.expected, slope=self.expected.slope + slope_error)
        peaks = [self._peak(start, low, high, slope_error) for start in (self.prices, high)]
        return max(peaks, key=lambda prices: float(self.profits(prices, doubts).sum()))

    def _peak(self, prices: Tensor, low: Tensor, high: Tensor, slope_error: float) -> Tensor:
        """Solve the first-order conditions for the markups, again and again, as Morrow and Skerlos do."""
        portfolio, slopes = self.portfolio, (self._slopes + slope_error).clamp(max=-1e-6)
        for _ in range(PRICE_ROUNDS):
            chances = portfolio.chances((slopes * self._premium_changes(prices)).exp_().mul_(portfolio.odds))
            volumes, at_stake = portfolio.weight @ chances, chances @ (prices - self.costs.cost)
            responses = chances.mul_(slopes)
            gained = volumes * prices / self.effect.per_log_price(prices)
            markups = ((portfolio.weight * at_stake) @ responses - gained) / (portfolio.weight @ responses)
            last, prices = prices, (self.costs.cost + markups).nan_to_num().clamp(low, high)
            if ((prices - last).abs() <= PRICE_TOLERANCE * last).all():
                break
        return prices

    def volumes(self, prices: Tensor, doubts: Doubts) -> Tensor:
        """Return each design's volume [n, draws]."""
        odds, boosts = self._odds(prices), self._boosts(prices, doubts)
        return boosts * (
            odds.T @ (self.portfolio.weight[:, None] / (self.portfolio.rest[:, None] + odds @ boosts))
        )

    def profits(self, prices: Tensor, doubts: Doubts) -> Tensor:
        return self.volumes(prices, doubts) * (prices[:, None] - doubts.cost)

    def curves(self, prices: Tensor, trials: dict[int, Tensor], doubts: Doubts) -> tuple[Tensor, Tensor]:
        """Try each design alone at its `trials`, with the others at `prices`.

        Return its volume and the whole firm's profit, each as [all the trials, draws].
        """
        portfolio, odds, boosts = self.portfolio, self._odds(prices), self._boosts(prices, doubts)
        earned = boosts * (prices[:, None] - doubts.cost)
        totals, profits = portfolio.rest[:, None] + odds @ boosts, odds @ earned
        volumes, firm = [], []
        for place, tried in trials.items():
            own = odds[:, place, None]
            others = (totals - own * boosts[place]).maximum(portfolio.rest[:, None])
            of_others = portfolio.weight[:, None] * (profits - own * earned[place])
            for price, change in zip(
                tried, self.effect.premium_change(tried, self.prices[place]), strict=True
            ):
                new = portfolio.odds[:, place] * (self._slopes[:, place] * change).exp()
                boost = (doubts.slope * change + doubts.appeal[place]).exp()
                inverse = torch.addr(others, new, boost).reciprocal_()
                volumes.append(boost * ((portfolio.weight * new) @ inverse))
                firm.append(volumes[-1] * (price - doubts.cost[place]) + inverse.mul_(of_others).sum(0))
        return torch.stack(volumes), torch.stack(firm)

    @cached_property
    def _slopes(self) -> Tensor:
        return self.portfolio.price_slopes[:, None] + self.steeper

    def _premium_changes(self, prices: Tensor) -> Tensor:
        return self.effect.premium_change(prices, self.prices)

    def _odds(self, prices: Tensor) -> Tensor:
        return self.portfolio.odds * (self._slopes * self._premium_changes(prices)).exp()

    def _boosts(self, prices: Tensor, doubts: Doubts) -> Tensor:
        return (self._premium_changes(prices)[:, None] * doubts.slope + doubts.appeal).exp()
