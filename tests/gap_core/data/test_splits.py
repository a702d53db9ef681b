from dataclasses import replace

import numpy as np
import pytest

from gap_core import SplitRule, make_split, simulate_market
from gap_core.data.availability import Availability
from gap_core.data.choices import NO_DESIGN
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


@pytest.mark.parametrize(
    ("name", "rule"), [("all", None), ("random-0", None), ("late", SplitRule(launched_from=3))]
)
def test_second_choices_follow_their_purchases_and_never_move_them(households, name, rule):
    plain = with_periods(households, launches=True)
    second = (plain.choices.design + 1) % plain.designs.rows
    second[::7] = NO_DESIGN
    market = replace(plain, choices=plain.choices.followed_by(second))
    before, split = make_split(plain, name, rule), make_split(market, name, rule)
    assert np.array_equal(split.row_side[market.choices.rank == 1], before.row_side)

    rows, held_out = np.flatnonzero(market.choices.rank == 2), split.design_side[market.choices.design] > 0
    involved = held_out[rows] | held_out[rows - 1]
    assert np.array_equal(split.row_side[rows], np.where(involved, Side.UNUSED, split.row_side[rows - 1]))
    trained = len(split.training_rows) - len(before.training_rows)
    assert trained > 0 and split.summary(market) == before.summary(plain) | {"second_choices": trained}


def test_a_second_choice_neither_dates_a_launch_nor_proves_an_offer(small_market):
    bought = small_market.choices.design
    period = np.where(bought < 3, 2.0, 1 + np.arange(len(bought)) % 2)
    plain = changed(replace(small_market, roles=replace(small_market.roles, period="year")), period=period)
    market = replace(plain, choices=plain.choices.followed_by(np.where(bought == 0, 1, 0)))
    assert make_split(market, "late", SplitRule(launched_from=2)).design_side[0] == Side.TEST
    dated = replace(market.designs, available_from=np.where(np.arange(50) == 0, 2.0, 1.0))
    assert not Availability.of(replace(market, designs=dated), np.arange(50)).proven_design.size
