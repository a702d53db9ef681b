"""Columns that follow from the purchase are left out; those that lead to it, however strongly, are not."""

import numpy as np
import polars as pl
import pytest

from gap_core.ingest.conform import to_frame
from gap_core.ingest.leaks import explained
from gap_core.simulator.cars import simulate_market
from tests.samples import market_of, names, sample_tables

ROWS = 4000
PURCHASES, DESIGNS = sample_tables(ROWS, 40)
BOUGHT = PURCHASES.select("model").join(DESIGNS, on="model", maintain_order="left")
PRICE = BOUGHT["price"].to_numpy()
RNG = np.random.default_rng(0)


def noise():
    return RNG.normal(size=ROWS)


def often(column, share):
    return column.zip_with(pl.Series(RNG.random(ROWS) < share), column.shuffle(0))


LEAKS = {
    "price_paid": PRICE * (0.9 + 0.25 * noise()),
    "deal": PRICE * (0.95 + 0.12 * noise()),
    "monthly": PRICE / 60 * (1 + 0.05 * noise()),
    "Price": PRICE + 12_000 * noise(),
    "q17": BOUGHT["body"].replace({"Van": "1st", "SUV": "2nd"}),
    "body_type": often(BOUGHT["body"], 0.85),
    "sku": BOUGHT["model"] + pl.Series(RNG.integers(0, 6, ROWS)).cast(str),
    "dealer": BOUGHT["make"] + pl.Series(RNG.integers(0, 20, ROWS)).cast(str),
    "battery": pl.Series(np.where(BOUGHT["hybrid"], noise(), np.nan)),
    "vehicle_age": PRICE / 5000 + 3 * noise(),
    "previous_body": BOUGHT["body"],
    "Price ($)": np.random.default_rng(1).lognormal(np.log(PRICE), 2),
    "Total Amount": np.random.default_rng(2).normal(PRICE, 40_000),
    "q19": PRICE + 30_011 * np.random.default_rng(3).integers(0, 4, ROWS),  # each version's list price
}
HONEST = {
    "household_income": PRICE * 3 + 15_000 * noise(),
    "budget": PRICE + 5_000 * noise(),
    "family_size": (BOUGHT["body"] == "Van").to_numpy() * 4 + RNG.integers(1, 3, ROWS),
    "x7": PRICE / 20_000 + 0.5 * noise(),
    "price_sensitivity": -PRICE / 20_000 + 0.5 * noise(),
    "previous_make": often(BOUGHT["make"], 0.9),
    "cars_bought_before": PRICE / 20_000 + noise(),
    "q18": often(BOUGHT["body"], 0.7),
    "price": np.random.default_rng(4).integers(1, 6, ROWS),  # how much it matters
    "fuel_price": np.random.default_rng(5).normal(1.8, 0.1, ROWS),
    "postcode": pl.Series(RNG.integers(0, 3000, ROWS)),
}


def market_with(name, values, **keys):
    return market_of(PURCHASES.with_columns(pl.Series(name, values)), DESIGNS, brand="make", **keys)


@pytest.mark.parametrize("name", LEAKS)
def test_a_leak_is_left_out_and_named_unless_kept(name):
    market = market_with(name, LEAKS[name])
    assert names(market.buyers) == ["age", "income", "region", "saves", "urban"]
    assert f"'{name}'" in market.notes[0] and "`keep`" in market.notes[0]
    np.testing.assert_array_equal(market.buyers.key, market_of(PURCHASES, DESIGNS).buyers.key)
    assert name in names(market_with(name, LEAKS[name], keep=[name.upper()]).buyers)


@pytest.mark.parametrize("name", HONEST)
def test_an_honest_predictor_stays(name):
    assert name in names(market_with(name, HONEST[name]).buyers)


def test_a_strong_predictor_of_unknown_meaning_is_pointed_out():
    assert (
        "Kept, though closely tied to the design that was bought: 'x7'"
        in market_with("x7", HONEST["x7"]).notes[0]
    )


def test_a_long_tail_of_single_buyers_makes_no_leak():
    purchases, designs = sample_tables(330, 300)
    assert len(market_of(purchases, designs).buyers.attributes) == 5


def test_simulated_buyers_keep_every_attribute():
    market = simulate_market(3000, 40, buyer_attributes=60, design_attributes=40).market
    ids = pl.Series("model", market.designs.ids)
    purchases, designs = (
        to_frame(market.buyers).with_columns(ids.gather(market.choices.design)),
        to_frame(market.designs),
    )
    assert sorted(names(market_of(purchases, designs.with_columns(ids)).buyers)) == sorted(
        names(market.buyers)
    )


def test_explained_share_matches_a_plain_analysis_of_variance():
    groups = RNG.integers(0, 20, 500)
    labels = (groups // 7 + RNG.integers(0, 2, 500)) % 4
    numbers = (groups + 5 * RNG.normal(size=500)).round()
    for values, matrix, real in (
        (labels, np.eye(4)[labels], False),
        (numbers, pl.Series(numbers).rank().to_numpy()[:, None], True),
    ):
        within = sum(((matrix[groups == g] - matrix[groups == g].mean(0)) ** 2).sum() for g in range(20))
        expected = 1 - within / (500 - 20) / matrix.var(0, ddof=1).sum()
        assert explained(values, groups, real) == pytest.approx(expected)
