"""The test of the whole idea: did launches with a higher predicted lift outsell their brand's other launches?"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from gap_core.data.groups import numbered
from gap_core.evaluation.constants import LEAST_DESIGNS, LIFT_CONFIDENCE


def lift_test(launches: Sequence[Mapping[str, Any]]) -> dict[str, Any] | None:
    """Compare every two launches of one brand in one region. Return None where no launch has a lift.

    A design's launches in several regions succeed or fail together, so the intervals come from leaving out one
    design at a time. They are None where too few designs are in any pair.
    """
    if not (launches := [each for each in launches if each["lift"] is not None]):
        return None
    sums = _sums_by_design(launches)
    sums = sums[sums[:, 0] > 0]
    total, designs = sums.sum(0) / 2, len(sums)
    pairs = total[0]
    right, log_ratio = total[1:] / max(1, pairs)
    figures = {
        "pairs": round(pairs),
        "designs": designs,
        "by_brand": any(each["brand"] for each in launches),
        "right_order": float(right) if pairs else None,
        "ratio": float(np.exp(log_ratio)) if pairs else None,
    } | dict.fromkeys(["right_order_low", "right_order_high", "ratio_low", "ratio_high"])
    if designs < LEAST_DESIGNS or sums[:, 0].max() == pairs:
        return figures
    from scipy.stats import t  # It is slow to load, and most studies have no use for it.

    without = total - sums
    variances = (designs - 1) * (without[:, 1:] / without[:, :1]).var(0)
    reach = t.ppf((1 + LIFT_CONFIDENCE) / 2, designs - 1)
    # Where every pair agrees there is no spread to measure, and only pairs that share no design are counted.
    independent = right * (1 - right) / variances[0] if variances[0] > 1e-12 else designs / 2
    low, high = _wilson(right, independent, reach)
    least, most = np.exp(log_ratio + reach * variances[1] ** 0.5 * np.array([-1, 1])).tolist()
    return figures | {
        "right_order_low": low,
        "right_order_high": high,
        "ratio_low": least,
        "ratio_high": most,
    }


def _sums_by_design(launches: Sequence[Mapping[str, Any]]) -> np.ndarray:
    """Return [designs, 3]: each one's pairs, those in the right order, and their log ratios of higher to lower lift."""
    design, brand, region = (
        np.unique([each[name] or "" for each in launches], return_inverse=True)[1]
        for name in ("name", "brand", "region")
    )
    lift, sold = np.array([(each["lift"], max(each["actual"], each["floor"])) for each in launches]).T
    cell, sums = numbered(brand, region), np.zeros((design.max() + 1, 3))
    for rows in np.split(cell.argsort(), np.bincount(cell).cumsum()[:-1]):
        order = np.sign(lift[rows, None] - lift[rows])
        log_ratio = order * np.log(sold[rows, None] / sold[rows])
        parts = np.abs(order), np.abs(order) * (np.sign(log_ratio) + 1) / 2, log_ratio
        np.add.at(sums, design[rows], np.column_stack([each.sum(1) for each in parts]))
    return sums


def _wilson(part: float, count: float, reach: float) -> tuple[float, float]:
    """Return the interval of a proportion, which stays within zero and one."""
    pull = reach**2 / count
    centre, half = part + pull / 2, (pull * part * (1 - part) + pull**2 / 4) ** 0.5
    return float((centre - half) / (1 + pull)), float((centre + half) / (1 + pull))
