"""How near a list of predicted shares came to the actual ones. One split's list and a pooled one are judged alike."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np


class TestedShare(NamedTuple):
    """A design's share in a backtest. In a history it is that of one region and period."""

    name: str
    predicted: float
    low: float
    high: float
    actual: float
    guess: float  # what the plain guess says
    # Half a purchase stands in for none, or a design that nobody bought would be off by an infinite factor.
    floor: float
    region: str | None = None
    period: str | None = None
    brand: str | None = None
    lift: float | None = None


def share_figures(tested: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """Each of `tested` has the fields of a `TestedShare`."""
    predicted, low, high, actual, guess, floor = (
        np.array([each[name] for each in tested], float)
        for name in ("predicted", "low", "high", "actual", "guess", "floor")
    )
    floored = np.maximum(actual, floor)
    return {
        "count": len(tested),
        "distinct_designs": len({each["name"] for each in tested}),
        "rank_correlation": _rank_correlation(predicted, actual),
        "median_factor": _median_factor(predicted, floored),
        "ordinary_median_factor": _median_factor(guess, floored),
        "coverage": float(np.mean((low <= floored) & (floored <= high))) if tested else None,
        "predicted_total": float(predicted.sum()),
        "actual_total": float(actual.sum()),
    }


def _rank_correlation(predicted: np.ndarray, actual: np.ndarray) -> float | None:
    if len(actual) <= 2 or not (np.ptp(actual) > 0 and np.ptp(predicted) > 0):
        return None
    from scipy.stats import spearmanr  # It is slow to load, and the split `all` has no use for it.

    return float(spearmanr(predicted, actual)[0])


def _median_factor(predicted: np.ndarray, actual: np.ndarray) -> float | None:
    return float(np.exp(np.median(np.abs(np.log(predicted / actual))))) if len(actual) else None
