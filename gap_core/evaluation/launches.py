"""The backtests of single periods' launches, pooled into one."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from gap_core.data.splits import launch_split_order
from gap_core.evaluation.lift import lift_test
from gap_core.evaluation.shares import share_figures

LAUNCH_FIGURES = {
    "count": "launches",
    "rank_correlation": "rank correlation",
    "median_factor": "median factor",
    "ordinary_median_factor": "the plain guess's",
    "coverage": "coverage",
}


def pooled_launches(backtests: Mapping[str, Mapping[str, Any]]) -> dict[str, Any] | None:
    """Judge as one set the launches in these backtests, which are given by the names of their splits.

    One period has too few launches for a mean of its figures to say much.
    """
    if not (splits := sorted(backtests, key=launch_split_order)):
        return None
    launches = [each for name in splits for each in backtests[name]["shares"]["designs"]]
    later = [each for name in splits if (each := backtests[name]["later_periods"])]
    return share_figures(launches) | {
        "splits": splits,
        "offers": None,
        "launches": len(launches),
        "lift_test": lift_test(launches),
        "later_periods": {
            name: float(np.average([each[name] for each in later], weights=[each["sets"] for each in later]))
            for name in ("error", "plain_error")
        }
        if later
        else None,
        "by_split": [
            {"split": name} | share_figures(backtests[name]["shares"]["designs"]) for name in splits
        ],
        "designs": launches,
    }


def launch_rows(pooled: Mapping[str, Any] | None) -> list[Mapping[str, Any]]:
    """Return the rows of a table of `LAUNCH_FIGURES`: each split's, and last those of all together."""
    return [*pooled["by_split"], {**pooled, "split": "pooled"}] if pooled else []
