"""How well some probabilities foretold the picks in tasks."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from gap_core.data.tasks import NOTHING, Tasks


@dataclass(frozen=True)
class TaskFit:
    tasks: Tasks
    losses: np.ndarray  # [T]: minus the log probability of the pick
    hits: np.ndarray  # [T]: one where the pick was the likeliest, shared out among ties

    @classmethod
    def of(cls, tasks: Tasks, chances: np.ndarray) -> Self:
        """`chances` [T, places] have choosing nothing in the place after each task's offers."""
        picked = chances[np.arange(len(tasks)), np.where(tasks.chosen == NOTHING, tasks.sizes, tasks.chosen)]
        best = chances.max(1, initial=0)
        return cls(tasks, -np.log(picked.clip(1e-30)), (picked == best) / (chances == best[:, None]).sum(1))

    @property
    def by_chance(self) -> Self:
        alternatives = self.tasks.sizes + self.tasks.offers_nothing
        return replace(self, losses=np.log(alternatives), hits=1 / alternatives)

    @property
    def log_loss(self) -> float:
        return float(self._weight @ self.losses)

    @property
    def hit_rate(self) -> float:
        return float(self._weight @ self.hits)

    def gain_over(self, baseline: Self) -> tuple[float, float]:
        """Return the fall in log-loss from the baseline's, and its standard error. One buyer's tasks err together."""
        gain = baseline.log_loss - self.log_loss
        errors = self._weight * (baseline.losses - self.losses - gain)
        return gain, float(np.linalg.norm(np.bincount(self.tasks.buyer, errors)))

    @property
    def _weight(self) -> np.ndarray:
        weight = self.tasks.buyers.weight[self.tasks.buyer].astype(np.float64)
        return weight / weight.sum()
