from dataclasses import replace

import numpy as np
import pytest

from gap_core import SplitRule, make_split, simulate_market
from gap_core.data.splits import Side
from tests.markets import changed, with_periods


@pytest.fixture
def households(small_market):
    return changed(small_market, key=small_market.buyers.key // np.uint64(2))


def test_the_papers_protocol_holds_out_15_and_15_of_297():
    split = make_split(simulate_market(rows=3000, designs=297).market, "random-4")
    assert [len(split.designs(side)) for side in (Side.FIT, Side.VALIDATION, Side.TEST)] == [267, 15, 15]


def test_all_trains_on_every_purchase(households):
    assert len(make_split(households, "all").training_rows) == households.buyers.rows


def test_a_held_out_design_leaves_with_all_rows_of_its_buyers(households):
    split = make_split(households, "random-0")
    bought_held_out = households.buyers.key[split.design_side[households.choices.design] != Side.FIT]
    trained = set(households.buyers.key[split.training_rows])
    assert not trained & set(bought_held_out)
    assert not trained & set(households.buyers.key[split.rows(Side.TEST)])
    assert split.summary(households)["leaked_rows"] == 0


def test_the_leak_count_sees_a_buyer_on_both_sides(households):
    split = make_split(households, "random-0")
    pairs = split.row_side.reshape(-1, 2).copy()
    pairs[np.flatnonzero((pairs == Side.FIT).all(1))[:3], 0] = Side.TEST
    assert replace(split, row_side=pairs.ravel()).summary(households)["leaked_rows"] == 3


def test_buyers_and_designs_keep_their_sides_as_purchases_are_added(small_market):
    first = np.arange(1000)
    rows = {"weight": small_market.buyers.weight, "key": small_market.buyers.key}
    rows |= {"bought": small_market.choices.design, "period": small_market.choices.period}
    rows = {name: values[first] for name, values in rows.items()}
    earlier = make_split(changed(small_market, buyers=small_market.buyers.take(first), **rows), "random-2")
    later = make_split(small_market, "random-2")
    assert np.array_equal(earlier.row_side, later.row_side[first])
    assert np.array_equal(earlier.design_side, later.design_side)


def test_nothing_from_the_launch_period_on_is_fitted(households):
    market = with_periods(households, launches=True)
    split = make_split(market, "late", SplitRule(launched_from=3))
    assert split.designs(Side.TEST).tolist() == [1, 11, 21, 31, 41]
    assert market.choices.period[split.training_rows].max() == 2
    assert market.choices.period[split.rows(Side.TEST)].min() == 3
    assert split.summary(market)["leaked_rows"] == 0
