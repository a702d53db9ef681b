from dataclasses import replace

import numpy as np
import pytest

from gap_core import SplitRule, make_split, simulate_market
from gap_core.availability import Availability
from gap_core.splits import Side
from tests.markets import with_periods


@pytest.fixture
def households(small_market):
    return replace(small_market, buyer_key=small_market.buyer_key // np.uint64(2))


def test_the_papers_protocol_holds_out_15_and_15_of_297():
    split = make_split(simulate_market(rows=3000, designs=297).market, "random-4")
    assert [len(split.designs(side)) for side in (Side.FIT, Side.VALIDATION, Side.TEST)] == [267, 15, 15]


def test_all_trains_on_every_purchase(households):
    assert len(make_split(households, "all").training_rows) == households.buyers.rows


def test_a_held_out_design_leaves_with_all_rows_of_its_buyers(households):
    split = make_split(households, "random-0")
    bought_held_out = households.buyer_key[split.design_side[households.choice] != Side.FIT]
    trained = set(households.buyer_key[split.training_rows])
    assert not trained & set(bought_held_out)
    assert not trained & set(households.buyer_key[split.rows(Side.TEST)])
    assert split.summary(households)["leaked_rows"] == 0


def test_the_leak_count_sees_a_buyer_on_both_sides(households):
    split = make_split(households, "random-0")
    pairs = split.row_side.reshape(-1, 2).copy()
    pairs[np.flatnonzero((pairs == Side.FIT).all(1))[:3], 0] = Side.TEST
    assert replace(split, row_side=pairs.ravel()).summary(households)["leaked_rows"] == 3


def test_buyers_and_designs_keep_their_sides_as_purchases_are_added(small_market):
    first = np.arange(1000)
    rows = {name: getattr(small_market, name)[first] for name in ("choice", "weight", "buyer_key", "period")}
    earlier = make_split(replace(small_market, buyers=small_market.buyers.take(first), **rows), "random-2")
    later = make_split(small_market, "random-2")
    assert np.array_equal(earlier.row_side, later.row_side[first])
    assert np.array_equal(earlier.design_side, later.design_side)


def test_nothing_from_the_launch_period_on_is_fitted(households):
    market = with_periods(households)
    market = replace(market, available_from=np.where(np.arange(50) % 10 == 1, 3.0, 1.0))
    split = make_split(market, "late", SplitRule(launched_from=3))
    assert split.designs(Side.TEST).tolist() == [1, 11, 21, 31, 41]
    assert market.period[split.training_rows].max() == 2
    assert market.period[split.rows(Side.TEST)].min() == 3
    assert split.summary(market)["leaked_rows"] == 0


def test_a_purchase_opens_its_design_for_that_period_alone(small_market):
    market = with_periods(small_market)
    row = int(np.flatnonzero(market.choice == 4)[0])
    market.period[row] = 5
    periods = np.array([2, 3, 5, np.nan])
    which, offered = Availability.of(market, np.arange(50)).choice_sets(periods)
    assert offered[which, 4].tolist() == [True, False, True, True]
    assert offered[which].sum(1).tolist() == [50, 25, 1, 50]
    which, offered = Availability.of(market, np.arange(50), np.delete(np.arange(2500), row)).choice_sets(
        periods
    )
    assert not offered[which[2], 4]
