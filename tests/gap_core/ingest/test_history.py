"""Single purchases of designs that change, or that are sold in several regions."""

from datetime import date

import numpy as np
import polars as pl
import pytest

from gap_core.io.dates import days
from tests.samples import market_of, names, noted, offers_of, sample_tables

PURCHASES, DESIGNS = sample_tables(3000, 8)
RNG = np.random.default_rng(1)
PURCHASES = PURCHASES.select(
    "model", "age", year=RNG.integers(2020, 2024, 3000), store=RNG.choice([7, 12, 100], 3000)
)
FLAT = PURCHASES.join(DESIGNS.select("model", "make", "price", "litres"), on="model", maintain_order="left")
A, B, C = DESIGNS["model"][:3]
MODEL, YEAR, PRICE, ROW = pl.col("model"), pl.col("year"), pl.col("price"), pl.int_range(pl.len())
SCATTER = pl.Series(RNG.normal(1, 0.05, 3000))


def flat(table, **keys):
    return market_of(table, design_columns=["make", "price", "litres"], price="price", period="year", **keys)


@pytest.mark.parametrize("price", [PRICE, PRICE * SCATTER, PRICE * (1 + 9 * (ROW == 5))])
def test_prices_that_only_scatter_make_no_history(price):
    market = flat(FLAT.with_columns(price=price, cost=PRICE / 2), cost="cost")
    assert market.history is None and list(market.designs.cost) == (DESIGNS["price"] / 2).to_list()
    assert names(market.buyers) == ["age", "store"] and "cost" not in names(market.designs)


def test_prices_that_move_do_and_what_scatters_beside_them_stays_one_value():
    market = flat(
        FLAT.with_columns(price=PRICE * SCATTER * 1.1 ** (YEAR - 2020), litres=pl.col("litres") * SCATTER)
    )
    expected = np.outer(1.1 ** np.arange(4), DESIGNS["price"]).ravel()
    assert market.offers.price == pytest.approx(expected, rel=0.03)
    assert names(market.history.specifications) == [] and market.offer_sales().sum() == 3000


def test_one_design_that_changes_a_label_makes_a_history():
    renamed = pl.when((MODEL == A) & (YEAR > 2021)).then(pl.lit("Zeta")).otherwise("make")
    market = flat(FLAT.with_columns(make=renamed))
    assert offers_of(market).filter(model=A)["make"].to_list() == ["Citroën", "Citroën", "Zeta", "Zeta"]
    assert market.history.specifications.attribute("make") == market.designs.attribute("make")


def test_absence_counts_only_where_it_would_be_a_surprise():
    rare = (MODEL == C) & ((ROW % 40 > 0) | (YEAR == 2020) | (pl.col("store") == 7))
    table = FLAT.filter(~((MODEL == A) & (YEAR < 2022)), ~((MODEL == B) & (pl.col("store") == 12)), ~rare)
    market = flat(table.with_columns(price=PRICE + YEAR), region="store")
    offers = offers_of(market)
    assert market.buyers.attribute("store").levels == tuple(market.history.regions) == ("7", "12", "100")
    assert offers.filter(model=A)["year"].to_list() == [2022] * 3 + [2023] * 3
    assert offers.filter(model=B)["country"].to_list() == ["7", "100"] * 4
    assert len(offers.filter(model=C)) == 12 and offers["price"].null_count() == 0
    assert (market.offers.design[market.offers_taken()] == market.choices.design).all()


def test_stated_availability_and_second_choices():
    table = PURCHASES.filter((MODEL != A) | (YEAR > 2021)).with_columns(
        other=pl.when(MODEL == B).then(pl.lit(A))
    )
    designs = DESIGNS.with_columns(start=pl.when(model=A).then(2021).when(model=C).then(2020))
    keys = {"period": "year", "available_from": "start", "region": "store", "second_choice": "other"}
    market = market_of(table, designs, **keys)
    assert market.designs.available_from[:2].tolist() == [2021, 2020]
    assert (market.choices.rank == 2).sum() == len(table.filter(MODEL == B, YEAR > 2020))
    assert (market.offers.design[market.offers_taken()] == market.choices.design).all()


def dated(table):
    return table.with_columns(year=pl.date(YEAR, 1 + ROW % 12, 1 + ROW % 28))


@pytest.mark.parametrize(("rows", "stretch", "periods"), [(3000, "months", 48), (400, "quarters", 16)])
def test_days_are_grouped(rows, stretch, periods):
    market = flat(dated(FLAT.with_columns(price=PRICE + YEAR))[:rows])
    assert f"grouped into {stretch}" in noted(market) and len(market.history.period) == periods
    assert (market.choices.period == market.history.period[market.choices.choice_set]).all()


def test_a_designs_row_holds_until_the_next():
    designs = DESIGNS.join(pl.DataFrame({"year": range(2020, 2024)}), how="cross").with_columns(
        price=PRICE + YEAR
    )
    sold = (MODEL != A) | (YEAR == 2021)
    market = market_of(dated(PURCHASES.filter(sold)), designs.filter(sold), period="year", price="price")
    offers = offers_of(market).filter(model=A)
    assert offers["year"].to_list() == [days(date(2021, month, 1)) for month in range(1, 13)]
    assert set(offers["price"]) == {DESIGNS["price"][0] + 2021} and "year" not in names(market.designs)


def test_the_price_paid_and_a_condition_beside_a_designs_table():
    table = FLAT.drop("make", "litres").with_columns(price=PRICE + YEAR, coupon=(MODEL == B) & (YEAR == 2020))
    market = market_of(table, DESIGNS.drop("price"), period="year", price="price", conditions="coupon")
    assert offers_of(market).filter("coupon").select("model", "price").rows() == [
        (B, DESIGNS["price"][1] + 2020)
    ]
    assert names(market.buyers) == ["age", "store"]


def test_a_designs_table_by_region_says_where_each_is_sold():
    sold = (MODEL != A) | (pl.col("store") == 7)
    designs = DESIGNS.join(pl.DataFrame({"store": [7, 12, 100, 999]}), how="cross").filter(sold)
    designs = designs.with_columns(price=PRICE + pl.col("store"))
    market = market_of(PURCHASES.filter(sold, MODEL != B), designs, region="store", price="price")
    expected = designs.filter(pl.col("store") < 999).sort("store", "model")
    assert offers_of(market).select("model", "price").rows() == expected.select("model", "price").rows()
