"""Sums and means by group, against loops over the groups."""

import numpy as np
import pytest

from gap_core.data.groups import group_leaders, group_means, group_parts, numbered

NAN = np.nan


def test_a_mean_leaves_out_what_is_missing_or_weighs_nothing():
    groups, values = np.array([0, 0, 0, 2, 3, 3]), np.array([1, 4, NAN, NAN, 5, 7])
    np.testing.assert_equal(group_means(groups, values), [2.5, NAN, NAN, 6])
    weights = np.array([2, 1, 9, 1, 0, 0])
    np.testing.assert_equal(group_means(groups, values, weights, count=5), [2, NAN, NAN, NAN, NAN])


def test_parts_add_up_to_one_unless_there_is_nothing_to_share():
    parts = group_parts(np.array([0, 2, 0, 2, 3]), np.array([1.0, 0, 3, 0, 5]))
    assert parts.tolist() == [0.25, 0, 0.75, 0, 1]


@pytest.mark.parametrize("rows", [0, 1, 60])
def test_leaders_and_numbers_are_those_of_a_loop(rows):
    rng = np.random.default_rng(0)
    groups, first, second = 2 * rng.integers(5, size=rows), rng.integers(3, size=rows), rng.random(rows)
    assert group_leaders(groups, first, second).tolist() == [
        max(np.flatnonzero(groups == each), key=lambda row: (first[row], second[row]))
        for each in sorted(set(groups))
    ]
    pairs = list(zip(groups, first, strict=True))
    assert numbered(groups, first).tolist() == [sorted(set(pairs)).index(each) for each in pairs]
