"""A weighted population of buyers, and their logit choices."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor

from gap_core.demand.choice_sets import ChoiceSets
from gap_core.demand.utility import Tastes, Valuations
from gap_core.networks.device import blocks


@dataclass(frozen=True)
class Population:
    """C buyers as a demand model sees them, each facing one choice set."""

    tastes: Tastes
    weight: Tensor  # [C], summing to one
    choice_set: Tensor  # [C]

    @classmethod
    def of(cls, tastes: Tastes, weight: np.ndarray, choice_set: np.ndarray) -> Self:
        device = tastes.vectors.device
        shares = torch.tensor(weight / weight.sum(dtype=np.float64), dtype=torch.float32, device=device)
        return cls(tastes, shares, torch.as_tensor(choice_set, device=device))

    def __len__(self) -> int:
        return len(self.weight)

    def take(self, rows: Tensor | slice) -> "Population":
        weight = self.weight[rows]
        return Population(self.tastes.take(rows), weight / weight.sum(), self.choice_set[rows])

    def sample(self, size: int, seed: int = 0) -> "Population":
        """Return at most `size` buyers of equal weight, drawn in proportion to their weights."""
        if len(self) <= size:
            return self
        chances = self.weight.double().cpu().numpy()
        rows = np.random.default_rng(seed).choice(len(self), size, p=chances / chances.sum())
        drawn = self.take(torch.as_tensor(rows, device=self.weight.device))
        return Population(drawn.tastes, torch.full_like(drawn.weight, 1 / size), drawn.choice_set)

    def utilities(self, designs: Valuations, sets: ChoiceSets) -> Iterator[tuple[slice, Tensor]]:
        """Yield blocks of buyers that fit the cache, each with its utilities [buyers, n]."""
        for block in blocks(len(self), len(designs), self.weight.device):
            at_list_prices = self.tastes.factor[block] @ designs.factor.T
            yield block, sets.adjust_(at_list_prices, self.choice_set[block], self.tastes.price_slopes[block])

    def inclusive_values(self, designs: Valuations, sets: ChoiceSets) -> Tensor:
        """Return each buyer's log-sum-exp of utility [C], which is what their choice set is worth to them."""
        return torch.cat([utility.logsumexp(1) for _, utility in self.utilities(designs, sets)])

    def shares(self, designs: Valuations, sets: ChoiceSets) -> Tensor:
        """Return the designs' shares as float64 [n], summing to one."""
        parts = [self.weight[block] @ utility.softmax(1) for block, utility in self.utilities(designs, sets)]
        totals = torch.stack(parts).double().sum(0)
        return totals / totals.sum()
