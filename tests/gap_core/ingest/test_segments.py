"""Picking designs by their attributes, and making splits."""

from datetime import date

import numpy as np
import polars as pl
import pytest

from gap_core.config.market_file import DatedSplitRule
from gap_core.config.settings import SplitRule
from gap_core.data.splits import Side
from gap_core.errors import InputError
from gap_core.ingest.segments import make_split, matching_rows
from gap_core.io.dates import days
from tests.samples import market_of, sample_tables

PURCHASES, DESIGNS = sample_tables(600)
MARKET = market_of(PURCHASES, DESIGNS)
PRICE = pl.col("price")


@pytest.mark.parametrize(
    ("conditions", "expected"),
    [
        ({" BODY": "suv "}, pl.col("body") == "SUV"),
        (
            {"body": ["van", "Sedan"], "hybrid": "no"},
            pl.col("body").is_in(["Van", "Sedan"]) & ~pl.col("hybrid"),
        ),
        *[({"hybrid": yes}, pl.col("hybrid")) for yes in (True, 1, "Yes", "TRUE")],
        ({"price": "$14,250"}, PRICE == 14_250),
        ({"price": "14250:$19,500"}, PRICE.is_between(14_250, 19_500)),
        ({"price": [":13000", "30000:"]}, (PRICE <= 13_000) | (PRICE >= 30_000)),
    ],
)
def test_matching_rows(conditions, expected):
    assert (
        matching_rows(MARKET.designs, conditions).tolist() == DESIGNS.select(expected).to_series().to_list()
    )


@pytest.mark.parametrize(("count", "test", "validation"), [(297, 15, 15), (270, 14, 13), (5, 1, 1)])
def test_a_random_split_holds_out_a_tenth(count, test, validation):
    split = make_split(market_of(*sample_tables(900, count)), "random-4")
    assert (len(split.designs(Side.TEST)), len(split.designs(Side.VALIDATION))) == (test, validation)


def test_a_segment_leaves_with_all_its_buyers():
    split = make_split(MARKET, "vans", SplitRule({"body": "Van"}))
    assert split.designs(Side.TEST).tolist() == [0, 4, 8]
    np.testing.assert_array_equal(split.row_side == Side.ENTRANT, np.isin(MARKET.choices.design, [0, 4, 8]))
    assert make_split(MARKET, "one", SplitRule({"model": "model b001"})).designs(Side.TEST).tolist() == [1]
    assert not make_split(MARKET, "all").design_side.any()


def timed(as_dates=False, **keys):
    """Designs 10 and 11 sell only from 2008 on."""
    year = pl.when(pl.col("model") >= "Model K").then(2008).otherwise(2005 + pl.int_range(pl.len()) % 5)
    designs = DESIGNS.with_columns(first=pl.Series([2005] * 9 + [2008, 2005, None]))
    return market_of(
        PURCHASES.with_columns(when=pl.date(year, 6, 1) if as_dates else year), designs, period="when", **keys
    )


@pytest.mark.parametrize(
    ("market", "rule", "held_out"),
    [
        (timed(), SplitRule(launched_from=2008), [10, 11]),
        (timed(available_from="first"), SplitRule(launched_from=2008), [9, 11]),
        (timed(True), SplitRule(launched_from=2008), [10, 11]),
        (timed(True), DatedSplitRule(launched_from=days(date(2008, 6, 1))), [10, 11]),
    ],
)
def test_launch_is_as_stated_or_else_the_first_purchase(market, rule, held_out):
    split = make_split(market, "recent", rule)
    assert split.designs(Side.TEST).tolist() == held_out
    assert market.choices.period[split.training_rows].max() == np.unique(market.choices.period)[2]


@pytest.mark.parametrize(
    ("market", "rule", "expected"),
    [
        (MARKET, SplitRule({"body": "Vann"}), "Did you mean 'Van'"),
        (MARKET, SplitRule({"bodi": "Van"}), "Did you mean 'body'"),
        (MARKET, SplitRule({"price": "cheap"}), "is a number"),
        (MARKET, SplitRule({"price": "9:1"}), "lower end first"),
        (MARKET, SplitRule({"price": ":1"}), "holds out no design"),
        (MARKET, SplitRule({"price": "1:"}), "holds out every design"),
        (MARKET, SplitRule({"price": "15000:"}), "leaves only 2 designs"),
        (
            market_of(PURCHASES.filter(pl.col("model") != "Model B001"), DESIGNS),
            SplitRule({"model": "Model B001"}),
            "nobody bought",
        ),
        (timed(), SplitRule(launched_from=2030), "holds out no design. The purchases run from 2005 to 2009"),
        (timed(), DatedSplitRule(launched_from=14000), "is a date"),
        (timed(True), SplitRule(launched_from=12), "a date or a year"),
    ],
)
def test_refusal(market, rule, expected):
    with pytest.raises(InputError, match=f"The split 'mine' of 'market'.*{expected}"):
        make_split(market, "mine", rule)


def test_one_buyer_is_too_few():
    with pytest.raises(InputError, match="too few buyers"):
        make_split(market_of(PURCHASES.with_columns(who=1), DESIGNS, buyer_id="who"), "all")
