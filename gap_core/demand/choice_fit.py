"""How well a model predicted the choices that were actually made."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor


@dataclass(frozen=True)
class ChoiceFit:
    losses: Tensor  # [C]: minus the log probability of the design that was chosen
    places: Tensor  # [C]: its place among the designs, from 1; ties count against it
    weight: Tensor  # [C], summing to one

    @classmethod
    def of(cls, blocks: Iterable[tuple[Tensor, Tensor]], weight: Tensor) -> Self:
        """Measure blocks of choices, each given as its utilities [rows, n] and the designs chosen [rows]."""
        losses, places = [], []
        for utility, design in blocks:
            chosen = utility.gather(1, design[:, None])
            losses.append(utility.logsumexp(1) - chosen[:, 0])
            places.append((utility >= chosen).sum(1))
        return cls(torch.cat(losses), torch.cat(places), (weight / weight.double().sum()).float())

    @property
    def log_loss(self) -> float:
        return float(self.losses.double() @ self.weight.double())

    def top(self, places: int) -> float:
        return float(self.weight[self.places <= places].sum())

    def gain_over(self, baseline: "ChoiceFit", buyer_key: np.ndarray) -> tuple[float, float]:
        """Return the fall in log-loss from the baseline's, and its standard error. One buyer's rows err together."""
        gain = baseline.log_loss - self.log_loss
        errors = (self.weight * (baseline.losses - self.losses - gain)).cpu().numpy()
        by_buyer = np.bincount(np.unique(buyer_key, return_inverse=True)[1], errors)
        return gain, float(np.linalg.norm(by_buyer))
