"""What a search found."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from gap_core.data.tables import Table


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

    @property
    def searched(self) -> int:
        """How many distinct concepts the gaps are the best of."""
        return self.counts["distinct"]

    def summary(self) -> dict[str, int]:
        return {**self.counts, "accepted": self.accepted.rows, "gaps": len(self.leaders)}
