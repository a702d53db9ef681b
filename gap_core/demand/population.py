"""A weighted population of buyers, and their logit choices."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch
from torch import Tensor

from gap_core.demand.choice_sets import ChoiceSets
from gap_core.demand.constants import CALIBRATION_ROUNDS
from gap_core.demand.utility import Tastes, Valuations
from gap_core.networks.device import blocks


@dataclass(frozen=True)
class Population:
    """C buyers as a demand model sees them, each facing one choice set."""

    tastes: Tastes
    weight: Tensor  # [C], summing to one
    choice_set: Tensor  # [C]
    buyer: Tensor  # [C]: each one's place among the buyers that they were drawn from
    hidden_type: Tensor | None = None  # [C]; None where hidden tastes are left out, or summed over
    outside: Tensor | None = None  # [C]: the utility of buying nothing; None where everyone buys
    outside_share: float = 0.0  # the average buyer's chance of buying nothing from today's line-up

    @classmethod
    def of(cls, tastes: Tastes, weight: np.ndarray, choice_set: np.ndarray) -> Self:
        device = tastes.vectors.device
        shares = torch.tensor(weight / weight.sum(dtype=np.float64), dtype=torch.float32, device=device)
        return cls(
            tastes,
            shares,
            torch.as_tensor(choice_set, device=device),
            torch.arange(len(shares), device=device),
        )

    def __len__(self) -> int:
        return len(self.weight)

    def take(self, rows: Tensor | slice) -> "Population":
        weight = self.weight[rows]
        types = None if self.hidden_type is None else self.hidden_type[rows]
        return Population(
            self.tastes.take(rows),
            weight / weight.sum(),
            self.choice_set[rows],
            self.buyer[rows],
            types,
            None if self.outside is None else self.outside[rows],
            self.outside_share,
        )

    def sample(self, size: int, seed: int = 0) -> "Population":
        """Return at most `size` buyers of equal weight, drawn in proportion to their weights."""
        if len(self) <= size:
            return self
        rows = spaced_draws(self.weight.cpu().numpy(), size, seed)
        drawn = self.take(torch.as_tensor(rows, device=self.weight.device))
        return replace(drawn, weight=torch.full_like(drawn.weight, 1 / size))

    def with_hidden_(self, utilities: Tensor, buyers: slice, designs: Valuations) -> Tensor:
        """Add what these buyers' hidden types make of the designs to their utilities [buyers, n], in place."""
        if self.hidden_type is None:
            return utilities
        return utilities.add_(designs.type_utilities.index_select(0, self.hidden_type[buyers]))

    def utilities(self, designs: Valuations, sets: ChoiceSets) -> Iterator[tuple[slice, Tensor]]:
        """Yield blocks of buyers that fit the cache, each with its utilities [buyers, n]."""
        for block in blocks(len(self), len(designs), self.weight.device):
            at_list_prices = self.with_hidden_(self.tastes.factor[block] @ designs.factor.T, block, designs)
            yield block, sets.adjust_(at_list_prices, self.choice_set[block], self.tastes.price_slopes[block])

    def inclusive_values(self, designs: Valuations, sets: ChoiceSets) -> Tensor:
        """Return each buyer's log-sum-exp of utility [C], which is what their choice set is worth to them."""
        return torch.cat([utility.logsumexp(1) for _, utility in self.utilities(designs, sets)])

    def shares(self, designs: Valuations, sets: ChoiceSets) -> Tensor:
        """Return the designs' shares as float64 [n], summing to one."""
        parts = [self.weight[block] @ utility.softmax(1) for block, utility in self.utilities(designs, sets)]
        totals = torch.stack(parts).double().sum(0)
        return totals / totals.sum()


def matching_shares(
    shares_of: Callable[[Valuations], Tensor], designs: Valuations, wanted: Tensor
) -> Valuations:
    """Adjust the designs' constants until they have the `wanted` shares. This is Berry's contraction."""
    for _ in range(CALIBRATION_ROUNDS):
        shares = shares_of(designs)
        steps = torch.where((shares > 0) & (wanted > 0), (wanted / shares).log(), 0).float()
        designs = replace(designs, constants=designs.constants + steps)
    return designs


def spaced_draws(weights: np.ndarray, count: int, seed: int = 0) -> np.ndarray:
    """Draw one index from each of `count` equal stretches of the weights, so any run of them gets its due part."""
    ends = np.cumsum(weights, dtype=np.float64)
    return np.searchsorted(
        ends, (np.arange(count) + np.random.default_rng(seed).random(count)) * (ends[-1] / count)
    )
