"""Inflation and technical progress are measured and taken out, and so never pass for taste."""

import numpy as np
import polars as pl
import pytest

from gap_core import SplitRule, make_split
from gap_core.data.indices import indices
from gap_core.data.restating import as_round_as, count_scale, restated
from tests.sales import ATTRIBUTES, offers, prices_of, results_of, shares_of, sold, study_of, totals

YEAR, MODEL, PRICE, POWER = map(pl.col, ("year", "model", "price", "power"))
YEARS, STEADY = np.arange(1, 9), sold(offers(8, price_spread=0))


def rising(column, rate):
    """The last year stays as it is."""
    return column * (1 + rate) ** (YEAR - 8)


def levels(table, today=8, **keys):
    """Each index [years, countries]."""
    return {name: each.reshape(8, 2) for name, each in indices(totals(table, **keys), today).columns.items()}


def test_the_price_index_is_inflation_times_each_regions_level():
    dearer = pl.when(country="Spain").then(1.21).otherwise(1)
    found = levels(STEADY.with_columns(rising(PRICE, 0.1) * dearer))
    assert list(found) == ["price"]
    assert found["price"] == pytest.approx(np.outer(1.1 ** (YEARS - 8.0), [1 / 1.1, 1.1]))


def test_a_dear_launch_and_a_dear_design_in_one_region_are_no_inflation():
    is_dear = MODEL.is_in(["M00", "M01"])
    table = STEADY.with_columns(PRICE * (1 + 4 * is_dear)).filter(
        (MODEL != "M00") | (YEAR > 4), (MODEL != "M01") | (pl.col("country") == "Spain")
    )
    assert levels(table)["price"] == pytest.approx(1)


def test_progress_is_the_rise_of_the_average_design_and_a_count_has_none():
    table = STEADY.with_columns(rising(POWER, 0.1), doors=2 + YEAR)
    found = levels(table, design_columns=[*ATTRIBUTES, "doors"])
    assert found["power"][:, 0] == pytest.approx(1.1 ** (YEARS - 8.0))
    assert found["litres"] == pytest.approx(1) and "doors" not in found


def test_a_slight_change_is_no_progress():
    assert list(levels(STEADY.with_columns(rising(POWER, 0.005)))) == ["price"]


def test_later_offers_shape_no_earlier_index():
    table = STEADY.with_columns(rising(PRICE, 0.1))
    leaping = table.with_columns(pl.col("price", "power") * (1 + 2 * (YEAR > 5)))
    ours, theirs = levels(table, today=5), levels(leaping, today=5)
    assert list(theirs) == ["price"]
    assert theirs["price"][:5] == pytest.approx(ours["price"][:5])
    assert theirs["price"][4:6, 0] == pytest.approx([1, 3.3])


def test_a_retired_design_is_restated_in_todays_terms_and_today_is_the_splits():
    table = STEADY.with_columns(cost=0.5 * PRICE).with_columns(rising(pl.col("price", "cost"), 0.1))
    market = totals(table.filter((MODEL != "M00") | (YEAR < 3)), cost="cost")
    for split, today in (("all", 8), ("early", 5)):
        rule = SplitRule(launched_from=today + 1) if today < 8 else None
        real = restated(market, make_split(market, split, rule))
        prices = table.filter(year=today, country="Italy")["price"].to_numpy()
        assert real.designs.columns["price"] == pytest.approx(prices, rel=1e-4)
        assert real.designs.cost == pytest.approx(prices / 2)
        assert real.offers.price == pytest.approx(prices[real.offers.design])


def test_one_promotion_does_not_set_a_designs_usual_price():
    market = totals(STEADY.with_columns(PRICE * pl.when(model="M00", year=8).then(0.7).otherwise(1)))
    usual = restated(market, make_split(market, "all")).designs.columns["price"]
    assert usual[0] / usual[1] == pytest.approx(0.85 * STEADY["price"][0] / STEADY["price"][1], rel=0.01)


@pytest.mark.parametrize(
    ("units", "scale"), [(3, 1), (0.7, 10), (0.037, 1000), (1 / 3, 10_000), (1e-7, 1e7), (2500.5, 1)]
)
def test_fractional_totals_are_counted_in_their_last_decimal_or_until_they_are_ample(units, scale):
    market = totals(STEADY.with_columns(units=units * pl.when(model="M00").then(2).otherwise(1)))
    assert count_scale(market, make_split(market, "all")) == scale


def test_restated_values_are_as_round_as_most_stated_ones():
    stated = np.array([1.5, 2, 3.1, 4.2, 5.125, np.nan])
    assert as_round_as(np.array([1.2345, 7.77]), stated).tolist() == [1.2, 7.8]


@pytest.fixture(scope="module")
def table():
    """Some designs are retired early and others come late, so that they are known only at other levels."""
    number = MODEL.str.slice(1).cast(int)
    return sold(offers(8, designs=24).filter((number > 3) | (YEAR < 4), (number < 20) | (YEAR > 4)))


@pytest.fixture(scope="module")
def plain(table):
    return results_of(totals(table))


def assert_alike(study, other, tolerance):
    designs = study.fitted.designs
    concepts = pl.DataFrame({"make": "Aro", "power": [85.0, 105, 125], "litres": 7.0, "price": 21_000})
    ours, theirs = (each.score(concepts)["predicted_share"].to_list() for each in (study, other))
    assert theirs == pytest.approx(ours, rel=tolerance)
    for period in (2, 8):
        assert shares_of(other, period=period) == pytest.approx(shares_of(study, period=period), rel=1e-3)
    for name in ("price", "power"):
        assert other.fitted.designs.columns[name] == pytest.approx(designs.columns[name], rel=tolerance)
    ours, theirs = (each.fitted.model.figures["price_elasticity"] for each in (study, other))
    assert theirs == pytest.approx(ours, rel=1e-3)


def test_inflation_changes_no_share_elasticity_or_gap(table, plain):
    inflated = results_of(totals(table.with_columns(rising(PRICE, 0.15).round())))
    assert_alike(plain.study, inflated.study, 0.005)
    assert len(plain.gaps) and inflated.gaps["make"].equals(plain.gaps["make"])
    for name in ("price", "power", "predicted_share"):
        assert inflated.gaps[name].to_list() == pytest.approx(plain.gaps[name].to_list(), rel=0.01)
    then, now = (prices_of(each.study.fitted.at(2)) for each in (inflated, plain))
    assert then == pytest.approx({name: price / 1.15**6 for name, price in now.items()}, rel=1e-3)


def test_the_rate_of_progress_changes_no_share_or_elasticity(table, plain):
    slow, fast = (study_of(totals(table.with_columns(rising(POWER, rate).round(1)))) for rate in (0.06, 0.15))
    assert "power" in fast.fitted.model.figures["history"]["restated"]
    assert_alike(slow, fast, 0.005)
    assert_alike(plain.study, fast, 0.1)
