"""Sums and means by group, of which every fit to a history is made."""

import numpy as np


def group_means(
    groups: np.ndarray, values: np.ndarray, weights: np.ndarray | float = 1.0, count: int = 0
) -> np.ndarray:
    """Return each group's weighted mean of the values that are not NaN, or NaN where it has none."""
    weights = np.where(np.isnan(values), 0.0, weights)
    with np.errstate(invalid="ignore"):
        return np.bincount(groups, weights * np.nan_to_num(values), count) / np.bincount(
            groups, weights, count
        )


def group_parts(groups: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Return each value over its group's total, or zero where that is zero."""
    return values / np.bincount(groups, values)[groups].clip(1e-300)


def group_leaders(groups: np.ndarray, *keys: np.ndarray) -> np.ndarray:
    """Return the row with the greatest keys in each group that has a row, in order of group. The first key decides."""
    order = np.lexsort([*reversed(keys), groups])
    return order[np.append(np.diff(groups[order]) != 0, True)] if len(order) else order


def numbered(*keys: np.ndarray) -> np.ndarray:
    """Number the distinct combinations of these non-negative integers from zero, in order."""
    cells = np.ravel_multi_index(keys, [int(each.max(initial=0)) + 1 for each in keys])
    return np.unique(cells, return_inverse=True)[1]
