"""Roles, flat tables, buyer keys and the real markets."""

from datetime import date, datetime

import numpy as np
import polars as pl
import pytest

from gap_core.config.market_file import read_market_file
from gap_core.ingest.conform import to_frame
from gap_core.ingest.purchases import ingest
from gap_core.io.dates import days
from tests.samples import market_of, names, sample_tables

PURCHASES, DESIGNS = sample_tables()
ROW = pl.int_range(pl.len())


def test_role_columns_are_no_attributes_but_price_and_brand_are():
    market = market_of(
        PURCHASES.with_columns(home=ROW // 2, w=ROW % 3, year=2000 + ROW % 5),
        DESIGNS.with_columns(
            first=2000 + (ROW == 0).cast(int), last=pl.when(ROW > 0).then(2010), make=ROW % 2
        ),
        **{"buyer_id": "HOME", "weight": " w", "period": "year", "price": "Price", "brand": "make"},
        **{
            "available_from": "first",
            "available_until": "last",
            "ignore": "saves",
            "subjective": ["BODY", "urban"],
        },
    )
    assert names(market.buyers) == ["age", "income", "region", "urban"]
    assert names(market.designs) == ["make", "body", "price", "litres", "hybrid"]
    assert market.designs.attribute("make").kind == "categorical"
    assert [a.name for a in market.designs.attributes + market.buyers.attributes if a.subjective] == [
        "body",
        "urban",
    ]
    assert (market.roles.price, market.roles.brand, market.roles.period) == ("price", "make", "year")
    assert market.buyers.weight[:4].tolist() == [0, 1, 2, 0]
    assert market.designs.available_until[:2].tolist() == [np.inf, 2010]
    early = int(((market.choices.design == 0) & (market.choices.period == 2000)).sum())
    assert any(f"stated availability: {early} purchases" in note for note in market.notes)


def test_a_design_that_nobody_bought_stays_and_a_row_that_bought_none_goes():
    purchases = PURCHASES.with_columns(pl.col("model").replace(DESIGNS["model"][3], "N/A"))
    market = market_of(purchases, DESIGNS)
    kept = purchases.filter(pl.col("model") != "N/A")
    assert list(market.designs.ids) == DESIGNS["model"].to_list()
    assert to_frame(market.buyers)["income"].equals(kept["income"])
    assert f"{len(purchases) - len(kept)} rows" in market.notes[0]
    assert "1 design" in market.notes[1]


def test_a_design_listed_twice_alike_counts_once():
    assert market_of(PURCHASES, pl.concat([DESIGNS, DESIGNS.head(2)])).designs.rows == 12


@pytest.mark.parametrize("stored", [pl.Date, pl.Datetime, pl.String])
def test_periods_as_dates_with_availability_in_years_or_months(stored):
    market = market_of(
        PURCHASES.with_columns(sold=pl.lit(datetime(2020, 3, 14, 18)).cast(stored)),
        DESIGNS.with_columns(first=2019, last=pl.lit("2020-03")),
        **{"period": "sold", "available_from": "first", "available_until": "last"},
    )
    assert market.roles.period_is_date
    assert set(market.choices.period) == {days(date(2020, 3, 14))}
    assert market.designs.available_from[0] == days(date(2019, 1, 1))
    assert market.designs.available_until[0] == days(date(2020, 3, 31))


@pytest.mark.parametrize("number", [43904, 43904.75, 20200314])
def test_dates_that_lost_their_format(number):
    market = market_of(PURCHASES.with_columns(sale_date=number), DESIGNS, period="sale_date")
    assert market.roles.period_is_date
    assert set(market.choices.period) == {days(date(2020, 3, 14))}


def test_designs_that_are_still_on_offer():
    designs = DESIGNS.with_columns(last=pl.Series(["Present", "9999-12-31", "2021-05-01"] * 4))
    market = market_of(PURCHASES.with_columns(year=2020), designs, period="year", available_until="last")
    assert market.designs.available_until[:3].tolist() == [np.inf, 9999, 2021]


def flat(**keys):
    table = PURCHASES.join(DESIGNS, on="model", maintain_order="left")
    return table, {
        "design_id": ["make", "model"],
        "design_columns": ["body", "price", "litres", "hybrid"],
    } | keys


def test_a_flat_table_gives_the_designs_of_two_tables():
    table, keys = flat(brand="make")
    market = market_of(table.with_columns(pl.col("model").str.pad_end(20)), **keys)
    expected = DESIGNS.sort("make", "model")
    assert list(market.designs.ids) == (expected["make"] + " " + expected["model"]).to_list()
    assert to_frame(market.designs).equals(expected.select("body", "price", "litres", "hybrid", "make"))
    assert names(market.buyers) == ["age", "income", "region", "saves", "urban"]


def test_a_flat_tables_disagreements_are_settled_by_median_and_commonest():
    table, keys = flat()
    versions = (
        table.filter(pl.col("model") == "Model A000")
        .head(5)
        .with_columns(
            price=pl.Series([10, 20, 90, 1000, None]), body=pl.Series(["Van", "Rare", "Van", None, None])
        )
    )
    market = market_of(pl.concat([versions, table.filter(pl.col("model") != "Model A000")]), **keys)
    assert to_frame(market.designs).row(0)[:2] == ("Van", 20)
    assert "Rare" not in market.designs.attribute("body").levels
    assert any("disagree on 'body', 'price'" in note for note in market.notes)


def test_zeros_are_unknown_only_where_a_designs_other_rows_show_it():
    table, keys = flat()
    first = pl.col("model") == "Model A000"
    table = table.with_columns(
        price=pl.when(first & (ROW > 0)).then(0).otherwise("price"),
        litres=pl.when(first).then(0).otherwise("litres"),  # an electric car
    )
    assert to_frame(market_of(table, **keys).designs).row(0)[1:3] == (DESIGNS["price"][0], 0)
    assert to_frame(market_of(table, **keys, missing={"price": []}).designs).row(0)[1] == 0


def test_composite_keys_that_would_read_alike_stay_apart():
    table, keys = flat()
    pairs = [("A B", "C"), ("A", "B C"), ("A", "D"), ("E", "D"), ("F", "")]
    table = table.with_columns(pl.DataFrame(pairs * 60, ["make", "model"], orient="row"), price=ROW % 5)
    assert len(set(market_of(table, **keys).designs.ids)) == 5


def buyer_keys(ids):
    purchases = PURCHASES.head(len(ids) * 20).with_columns(buyer=pl.concat([ids] * 20))
    return market_of(purchases, DESIGNS, buyer_id="buyer").buyers.key[: len(ids)].tolist()


def test_a_buyers_key_never_changes_and_ignores_how_the_id_is_stored():
    numbered = buyer_keys(pl.Series([0, 7, 123456789]))
    assert numbered[0] == 0xB456BCFC34C2CB2C  # MurmurHash3's finalizer of 1
    assert buyer_keys(pl.Series([0.0, 7.0, 123456789.0])) == numbered
    named = buyer_keys(pl.Series(["00", " 007", "123456789.0", "Ann", " ANN", "Bob"]))
    assert named[:3] == numbered
    assert named[3] == named[4] != named[5]
    assert named[3] == 0x2B413A75DE37AFC4


def test_rows_without_an_id_are_separate_buyers():
    assert len(set(buyer_keys(pl.Series([None, None, "n/a", "a", "a"])))) == 4


def test_without_ids_new_rows_move_no_old_one():
    twins = pl.concat([PURCHASES, *[PURCHASES.head(1)] * 50])
    before = market_of(twins, DESIGNS).buyers.key
    newcomers = sample_tables(seed=1)[0].with_columns(region=pl.lit("A new level"))
    after = market_of(pl.concat([newcomers, twins, newcomers]), DESIGNS).buyers.key
    assert len(set(before)) == 300
    np.testing.assert_array_equal(after[300:650], before)


@pytest.mark.parametrize(
    ("name", "shape", "notes"),
    [("philadelphia", (10_685, 35, 270, 26), ["56 purchases"]), ("france", (80_723, 14, 291, 8), [])],
)
def test_real_markets_lose_no_column(real_markets, tmp_path, name, shape, notes):
    market = ingest(read_market_file(real_markets / name / "market.toml"), tmp_path / "typed")
    buyers, designs = market.buyers, market.designs
    assert (buyers.rows, len(buyers.attributes), designs.rows, len(designs.attributes)) == shape
    assert all(wanted in note for wanted, note in zip(notes, market.notes, strict=True))
