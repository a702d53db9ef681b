"""What is learned from a history, on sales whose causes are known."""

import numpy as np
import polars as pl
import pytest
import torch

from gap_core import InputError
from gap_core.demand.history.constants import GROWTH_MEAN
from gap_core.demand.history.line_ups import compared_line_ups
from gap_core.demand.history.offers import OfferData
from tests.sales import GROWTH, actual_shares, offers, prices_of, shares_of, sold, study_of, totals

YEAR, MODEL = pl.col("year"), pl.col("model")
NEWCOMER = {"make": "Aro", "power": 105.0, "litres": 6.0, "price": 20_000}


@pytest.fixture(scope="module")
def table():
    """One design is retired, one is launched, and one is never sold in Spain."""
    is_gone = ((MODEL == "M00") & (YEAR > 7)) | ((MODEL == "M01") & (YEAR < 5))
    return sold(offers(12, 3).filter(~is_gone, (MODEL != "M02") | (pl.col("country") != "Spain")))


@pytest.fixture(scope="module")
def open_market(table):
    return study_of(totals(table, potential_buyers="buyers"))


@pytest.fixture(scope="module")
def closed_market(table):
    return study_of(totals(table), hidden_tastes=True)


def all_dearer(study):
    prices = prices_of(study.fitted)
    return study.simulate({"edit": {name: {"price": 1.2 * price} for name, price in prices.items()}}).market


def test_a_general_rise_of_prices_loses_the_units_that_it_truly_would(table, open_market):
    today, market = table.filter(year=12), all_dearer(open_market)
    dearer = sold(today.with_columns(pl.col("price") * 1.2))
    assert market["units_before"] == pytest.approx(today["units"].sum(), rel=1e-4)
    assert market["growth"] == pytest.approx(dearer["units"].sum() / today["units"].sum() - 1, rel=0.1)
    assert market["units_after"] == pytest.approx(dearer["units"].sum(), rel=0.03)


def test_a_launch_grows_the_market_by_those_who_bought_nothing(table, open_market):
    launch = open_market.simulate({"add": {"New": NEWCOMER}})
    share, today = launch.shares["share_after"][-1], table.filter(year=12)
    buying = today["units"].sum() / today["buyers"].unique().sum()
    assert launch.market["growth"] == pytest.approx(-np.log(1 - share) * GROWTH * (1 - buying), rel=0.1)
    assert launch.volume["New"].new_to_market == pytest.approx(launch.market["growth"], rel=0.1)
    assert launch.shares["share_after"].sum() == pytest.approx(1, abs=1e-4)


def test_with_no_potential_buyers_the_markets_size_is_fixed(closed_market):
    launch = closed_market.simulate({"add": {"New": NEWCOMER}})
    for market in (all_dearer(closed_market), launch.market):
        assert market["growth"] == 0
        assert market["units_after"] == pytest.approx(market["units_before"], rel=1e-3)
    assert launch.volume["New"].new_to_market is None
    assert closed_market.fitted.model.figures["history"]["market_growth"] is None


def test_the_markets_growth_is_recovered(table, open_market):
    slight = study_of(totals(sold(table, growth=0.2), potential_buyers="buyers"))
    for study, growth in ((open_market, GROWTH), (slight, 0.2)):
        found = study.fitted.model.figures["history"]["market_growth"]
        assert found == {"mean": pytest.approx(growth, abs=0.04), "is_measured": True}


def test_a_few_periods_leave_the_growth_presumed(table):
    study = study_of(totals(table.filter(YEAR < 3), potential_buyers="buyers"))
    assert study.fitted.model.figures["history"]["market_growth"] == {
        "mean": GROWTH_MEAN,
        "is_measured": False,
    }


@pytest.mark.parametrize("period", [None, 1, 6])
@pytest.mark.parametrize("region", [None, "Spain", "Wales"])
def test_each_period_and_region_has_its_actual_shares(table, open_market, closed_market, period, region):
    actual = actual_shares(table, year=period or 12, **({"country": region} if region else {}))
    for study in (open_market, closed_market):
        assert shares_of(study, period=period, region=region) == pytest.approx(actual, rel=0.005)


def test_a_period_and_region_has_its_own_prices_and_units(table, open_market):
    then = table.filter(year=6, country="Spain")
    assert prices_of(open_market.fitted.at(6, 1)) == dict(then.select("model", "price").rows())
    market = open_market.simulate({"drop": "M05"}, period=6, region="spain").market
    assert market["units_before"] == pytest.approx(then["units"].sum(), rel=1e-4)
    assert market["revenue_before"] == pytest.approx(then["units"].dot(then["price"]), rel=1e-3)


def test_a_period_or_region_that_the_market_lacks_is_refused(open_market):
    with pytest.raises(InputError, match="Did you mean 'Spain'"):
        shares_of(open_market, region="Spian")
    with pytest.raises(InputError, match="year"):
        shares_of(open_market, period=0)


def test_many_regions_are_compared_over_many_periods_and_not_all_in_the_latest():
    period, region, design = np.indices((80, 80, 3)).reshape(3, -1)
    never, nothing = np.zeros(len(design), bool), np.zeros((len(design), 0))
    offered = OfferData(
        period * 80 + region, period, region, design, 0 * design + 100.0, 0.0 * design, nothing, never, never
    )
    # Each offer's shift tells which period it came from.
    compared = compared_line_ups(offered, (period + 1) / 100, np.ones(3), torch.arange(3))
    assert compared.purchases.shape == (80, 5, 3) and len(compared.shifts.unique()) == 80
