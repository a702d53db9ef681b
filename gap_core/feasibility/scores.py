"""What a feasibility model says about a market's own designs."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class FeasibilityScores:
    figures: dict[str, float | None]  # as `metrics.json` shows them
    nll: np.ndarray  # for each of the market's designs, its `feasibility_nll`
    feasible: np.ndarray
