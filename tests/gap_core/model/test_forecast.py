"""Forecasts of later periods, from a fit that stops before them."""

import numpy as np
import polars as pl
import pytest
import torch

from gap_core import SplitRule, make_split
from gap_core.model.forecast import forecast_offers
from tests.sales import IN_SET, offers, sold, study_of, totals
from tests.samples import offers_of

START, YEAR, MODEL = 11, pl.col("year"), pl.col("model")


def forecast(table, last=None, settings=None, **keys):
    """Return the study, and its forecast of the years from `START` to the `last` beside what they sold."""
    market = totals(table, **keys)
    split, period = make_split(market, "later", SplitRule(launched_from=START)), market.history.period
    study = study_of(market, split, **settings or {})
    made = forecast_offers(
        study.fitted, market, split, np.flatnonzero((period >= START) & (period <= (last or np.inf)))
    )
    known = offers_of(market).with_columns(actual=pl.col("units") / pl.sum("units").over(IN_SET))
    return study, known[made.offers].with_columns(**made._asdict())


def error(table):
    return np.log(table["share"] / table["actual"]).abs().mean()


@pytest.fixture(scope="module")
def table():
    """Two designs are launched before the start and one after it, when another is retired. Prices inflate."""
    first = MODEL.replace_strict({"M00": 4, "M01": 7, "M02": START}, default=1)
    table = sold(offers(13).filter(first <= YEAR, (MODEL != "M03") | (YEAR <= START)))
    return table.with_columns(
        price=(pl.col("price") * 1.04**YEAR).round(), wage=pl.col("price") / pl.col("list_price")
    ).with_columns(cost=0.7 * pl.col("price"))


@pytest.fixture(scope="module")
def foreseen(table):
    return everything_forecast(table)


def everything_forecast(table):
    keys = {"potential_buyers": "buyers", "instruments": ["wage"], "cost": "cost"}
    return forecast(table, START + 1, {"hidden_tastes": True}, **keys)


def assert_same_fit(study, other):
    torch.testing.assert_close(
        other.fitted.model.state_dict(), study.fitted.model.state_dict(), equal_nan=True
    )
    for name in ("price_estimates", "price_elasticity", "history"):
        assert other.fitted.model.figures[name] == study.fitted.model.figures[name]
    assert other.price("Aro").prices.equals(study.price("Aro").prices)


def test_later_sales_change_neither_the_fit_nor_its_forecast(table, foreseen):
    noise = np.random.default_rng(0).uniform(0.001, 1.5, len(table))
    study, made = everything_forecast(
        table.with_columns(units=pl.when(YEAR >= START).then(pl.col("units") * noise).otherwise("units"))
    )
    assert_same_fit(foreseen[0], study)
    assert error(made) > 0.3
    figures = ["share", "low", "high", "lift"]
    assert made[figures].equals(foreseen[1][figures])


def test_offers_after_those_that_are_forecast_change_nothing(table, foreseen):
    def later(name, factor):
        return pl.when(YEAR > START + 1).then(factor * pl.col(name)).otherwise(name).alias(name)

    changed = table.with_columns(later("price", 3), later("power", 2), later("cost", 5), later("buyers", 9))
    study, made = everything_forecast(changed.filter((MODEL != "M04") | (YEAR <= START + 1)))
    assert_same_fit(foreseen[0], study)
    assert made["share"].to_list() == pytest.approx(foreseen[1]["share"].to_list(), rel=1e-4)


def test_old_designs_follow_their_later_prices_and_advertising(foreseen):
    old = (
        foreseen[1]
        .filter(MODEL != "M02")
        .with_columns(pl.col("share", "actual") / pl.col("share", "actual").sum().over(IN_SET))
    )
    assert error(old) < 0.03


def test_only_a_launch_has_an_interval_and_every_set_adds_up(foreseen):
    made = foreseen[1]
    assert made.group_by(IN_SET).agg(pl.sum("share"))["share"].to_list() == pytest.approx([1] * 4, abs=1e-4)
    launch = made.filter(pl.col("low").is_not_nan())
    assert launch["model"].to_list() == ["M02"] * 4
    assert launch["share"].is_between(launch["low"], launch["high"], closed="none").all()


def test_appeal_that_trends_is_followed():
    table = sold(offers(START).with_columns(pl.col("appeal") + 0.12 * YEAR * (MODEL == "M00")))
    study, made = forecast(table)
    rising = made.filter(model="M00")
    # Its average appeal is 5.5 years old, and would miss by 0.6.
    assert error(rising) < 0.2
    assert study.fitted.model.figures["history"]["drift_half_life"] <= 1


def test_appeal_that_only_strays_is_averaged():
    steady = offers(START)
    luck = 0.3 * np.random.default_rng(1).normal(size=len(steady))
    study, made = forecast(sold(steady.with_columns(pl.col("appeal") + (YEAR < START) * pl.Series(luck))))
    # The last year alone would miss by 0.24, and the average of ten by a third of that.
    assert error(made) < 0.12
    assert (study.fitted.model.figures["history"]["drift_half_life"] or np.inf) >= 8
