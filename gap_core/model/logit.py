"""Logit choice, worked through in blocks of buyers that fit the cache.

`offsets` [sets, D] are the designs' constants in each choice set, minus infinity where one is not on offer.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor


def blocks(rows: int, columns: int, device: torch.device, least: int = 64) -> Iterator[slice]:
    step = max(least, (1 << 18 if device.type == "cpu" else 1 << 26) // max(1, columns))
    return (slice(top, top + step) for top in range(0, rows or 1, step))  # No rows make one empty block.


def utilities(features: Tensor, vectors: Tensor | None, constants: Tensor) -> Tensor:
    """[buyers, D]. `None` stands for one-hot design vectors."""
    return features + constants if vectors is None else torch.addmm(constants, features, vectors.T)


@dataclass(frozen=True)
class ChoiceFit:
    """How well C actual choices were predicted."""

    losses: Tensor  # [C]: minus the log probability of the design bought
    ranks: Tensor  # [C]: its place among the designs, from 1; ties count against it
    weight: Tensor

    @property
    def log_loss(self) -> float:
        return float(self.losses.double() @ self.weight.double())

    def top(self, places: int) -> float:
        return float(self.weight[self.ranks <= places].sum())

    def gain_over(self, baseline: "ChoiceFit", buyer_key: np.ndarray) -> tuple[float, float]:
        """The fall in log-loss from the baseline's, and its standard error. One buyer's rows err together."""
        gain = baseline.log_loss - self.log_loss
        errors = (self.weight * (baseline.losses - self.losses - gain)).cpu().numpy()
        by_buyer = np.bincount(np.unique(buyer_key, return_inverse=True)[1], errors)
        return gain, float(np.linalg.norm(by_buyer))


@dataclass(frozen=True)
class Crowd:
    """C buyers as a choice model sees them."""

    features: Tensor  # [C, K]
    weight: Tensor  # [C], summing to one
    choice_set: Tensor  # [C]

    @classmethod
    def of(cls, features: Tensor, weight: np.ndarray, choice_set: np.ndarray) -> Self:
        shares = torch.tensor(
            weight / weight.sum(dtype=np.float64), dtype=torch.float32, device=features.device
        )
        return cls(features, shares, torch.as_tensor(choice_set, device=features.device))

    def __len__(self) -> int:
        return len(self.weight)

    def take(self, rows: Tensor | slice) -> "Crowd":
        weight = self.weight[rows]
        return Crowd(self.features[rows], weight / weight.sum(), self.choice_set[rows])

    def sample(self, size: int, seed: int = 0) -> "Crowd":
        """At most `size` buyers of equal weight, drawn in proportion to their weights."""
        if len(self) <= size:
            return self
        chances = self.weight.double().cpu().numpy()
        rows = np.random.default_rng(seed).choice(len(self), size, p=chances / chances.sum())
        drawn = self.take(torch.as_tensor(rows, device=self.weight.device))
        return Crowd(drawn.features, torch.full_like(drawn.weight, 1 / size), drawn.choice_set)

    def utilities(self, vectors: Tensor | None, offsets: Tensor) -> Iterator[tuple[slice, Tensor]]:
        """Blocks of buyers, each with its utilities [buyers, D]."""
        for block in blocks(len(self), offsets.shape[1], offsets.device):
            offset = offsets if len(offsets) == 1 else offsets[self.choice_set[block]]
            yield block, utilities(self.features[block], vectors, offset)

    def log_sum_exp(self, vectors: Tensor, offsets: Tensor) -> Tensor:
        return torch.cat([utility.logsumexp(1) for _, utility in self.utilities(vectors, offsets)])

    def shares(self, vectors: Tensor, offsets: Tensor) -> Tensor:
        """float64 [D], summing to one."""
        parts = [
            self.weight[block] @ utility.softmax(1) for block, utility in self.utilities(vectors, offsets)
        ]
        totals = torch.stack(parts).double().sum(0)
        return totals / totals.sum()

    def fit_of(self, vectors: Tensor | None, offsets: Tensor, choice: Tensor) -> ChoiceFit:
        losses, ranks = [], []
        for block, utility in self.utilities(vectors, offsets):
            chosen = utility.gather(1, choice[block, None])
            losses.append(utility.logsumexp(1) - chosen[:, 0])
            ranks.append((utility >= chosen).sum(1))
        return ChoiceFit(torch.cat(losses), torch.cat(ranks), self.weight)
