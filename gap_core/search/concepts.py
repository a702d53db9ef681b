"""What a search found."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import torch

from gap_core.model.state import flatten, rebuild
from gap_core.schema import Attribute, Table
from gap_core.storage import load_bundle, save_bundle


@dataclass(frozen=True)
class Concepts:
    accepted: Table  # best first
    gap: np.ndarray  # [accepted]: the gap that each belongs to, from 0
    leaders: np.ndarray  # [gaps]: each gap's best concept, as a row of `accepted`
    wanted: Table  # what the backtest judges: concepts that pass Algorithm 1's tests, however near an existing design
    feasible: Table  # random feasible concepts, wanted or not
    counts: Mapping[str, int]
    why_none: str = ""  # where there is no gap, the reason

    @property
    def gaps(self) -> Table:
        return self.accepted.take(self.leaders)

    def summary(self) -> dict[str, int]:
        return {**self.counts, "accepted": self.accepted.rows, "gaps": len(self.leaders)}

    def save(self, folder: Path) -> None:
        arrays: dict[str, np.ndarray] = {}
        save_bundle(folder, "concepts", flatten(self, arrays, "concepts"), arrays)

    @classmethod
    def load(cls, folder: Path) -> Self:
        return rebuild(*load_bundle(folder, "concepts"), (cls, Table, Attribute), torch.device("cpu"))
