from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gap_core.data.availability import Availability
from gap_core.data.buyers import Buyers
from gap_core.data.choices import NO_DESIGN, Choices
from gap_core.data.designs import Designs
from gap_core.data.market import Market, Roles
from tests.markets import changed, table, with_periods

END = st.integers(0, 6).map(float)
DATES = st.lists(st.tuples(END | st.just(-np.inf), END | st.just(np.inf)).map(sorted), min_size=3, max_size=3)
PURCHASES = st.lists(st.tuples(st.integers(0, 2), END), min_size=1, max_size=12)


def market_of(dates, purchases):
    bought, period = map(np.array, zip(*purchases, strict=True))
    designs = Designs.of(table(size=[1, 2, 3]), ["a", "b", "c"], tuple(np.array(dates).T))
    buyers = Buyers.of(
        table(age=list(period)), np.ones(len(bought), np.float32), np.arange(len(bought), dtype=np.uint64)
    )
    return Market.of_purchases("made-up", Roles(["model"]), designs, buyers, bought, period)


@settings(max_examples=200, derandomize=True, deadline=None)
@given(DATES, PURCHASES, st.integers(1, 12))
def test_a_choice_set_holds_the_designs_in_date_and_those_bought_in_its_period(dates, purchases, seen):
    market, visible = market_of(dates, purchases), purchases[:seen]
    expected = [
        [first <= period <= last or (design, period) in visible for design, (first, last) in enumerate(dates)]
        for _, period in visible
    ]
    which, offered, price_changes = market.choice_sets(np.arange(len(visible)), np.arange(3))
    assert offered[which].tolist() == expected
    assert price_changes is None
    if seen >= len(purchases):
        which, offered = Availability.of(market, np.arange(3)).choice_sets(market.choices.period)
        assert offered[which].tolist() == expected


def test_daily_periods_make_no_more_choice_sets_than_the_lineup_has_changes(small_market):
    market = with_periods(small_market)
    days = market.choices.period - np.random.default_rng(0).random(2500) * (market.choices.period > 1)
    assert changed(market, period=days).choices.choice_set.max() == 1


def test_a_purchase_opens_its_design_for_that_period_alone(small_market):
    market = with_periods(small_market)
    market.choices.period[np.flatnonzero(market.choices.design == 4)[0]] = 5
    which, offered = Availability.of(market, np.arange(50)).choice_sets(np.array([2, 3, 5, np.nan]))
    assert offered[which, 4].tolist() == [True, False, True, True]
    assert offered[which].sum(1).tolist() == [50, 25, 1, 50]


def test_a_lower_choice_knows_the_designs_ranked_above_it_and_must_follow_them():
    buyer, rank, zeros = np.array([0, 0, 0, 1, 2, 2]), np.array([1, 2, 3, 1, 1, 2]), np.zeros(6, int)
    choices = Choices(buyer, zeros, np.array([7, 8, 9, 4, 5, 6]), np.ones(6), rank, zeros)
    assert choices.outranked_by(np.array([0, 2, 5])).tolist() == [[NO_DESIGN] * 2, [8, 7], [5, NO_DESIGN]]
    for fault in ({"rank": rank[::-1]}, {"buyer": np.arange(6)}, {"choice_set": np.arange(6)}):
        with pytest.raises(ValueError, match="does not follow"):
            replace(choices, **fault)
