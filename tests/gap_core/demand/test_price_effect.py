"""The effect of a design's own price, against two-stage least squares with every dummy written out."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from gap_core.demand.constants import OWN_ELASTICITY
from gap_core.simulator.priced import simulate_priced_market
from tests.markets import with_column
from tests.sales import SLOPE, offers, prices_of, shares_of, sold, study_of, totals
from tests.samples import offers_of

INDEX = "factory_cost_index"


@pytest.fixture(scope="module")
def truth():
    return simulate_priced_market(
        1, periods=16, regions=2, designs=24, instrument_strength=0.1, inflation=0.03
    )


@pytest.fixture(scope="module")
def study(truth):
    return study_of(truth.market)


def least_squares(market):
    """Return the plain slope of log units in log price, and the instrumented one."""
    table, year = offers_of(market), pl.col("year")
    in_spell = {"partition_by": ["model", "country"]}
    controls = table.select(
        "advertised",
        launched=(year == year.min().over(**in_spell)) & (year > year.min()),
        retired=(year == year.max().over(**in_spell)) & (year < year.max()),
    )
    dummies = table.select(spell=pl.concat_str("model", "country"), set=pl.concat_str("year", "country"))
    others = controls.hstack(dummies.to_dummies()).cast(pl.Float64).to_numpy()
    units, price, index = np.log(table.select("units", "price", INDEX).to_numpy()).T
    first_stage = np.column_stack([index, others])
    explained = first_stage @ np.linalg.lstsq(first_stage, price, rcond=1e-9)[0]
    return [
        np.linalg.lstsq(np.column_stack([each, others]), units, rcond=1e-9)[0][0]
        for each in (price, explained)
    ]


def own_elasticities(study, **where):
    table = study.elasticities(**where).filter(pl.col("design") == pl.col("rival"))
    return dict(table.select("design", "elasticity").rows())


def mean_elasticity(study):
    shares = shares_of(study)
    return sum(shares[name] * elasticity for name, elasticity in own_elasticities(study).items())


def test_the_estimates_are_those_of_least_squares(truth, study):
    figures, (plain, instrumented) = study.fitted.model.figures, least_squares(truth.market)
    estimates = figures["price_estimates"]
    assert estimates["instruments"]["slope"] == pytest.approx(instrumented, rel=0.005)
    assert estimates["within_designs"]["slope"] == pytest.approx(plain, rel=0.005)
    assert abs(plain) < 0.9 * abs(instrumented)
    assert (estimates["instruments_are"], figures["price_source"]) == ("strong", "instruments")


@pytest.mark.parametrize("factor", [0.9, 1.1])
def test_a_new_price_moves_a_designs_odds_by_the_instrumented_slope(truth, study, factor):
    slope, prices = least_squares(truth.market)[1], prices_of(study.fitted.at(region=0))
    for name in list(prices)[::6]:
        table = study.simulate({"edit": {name: {"price": factor * prices[name]}}}, region="Region 1").shares
        before, after = table.filter(design=name).select("share_before", "share_after").row(0)
        moved = np.log(after / (1 - after) / (before / (1 - before)))
        assert moved / np.log(factor) == pytest.approx(slope, rel=0.02)


def test_the_elasticities_are_the_true_ones_though_prices_follow_quality(truth, study):
    own = own_elasticities(study)
    assert list(own) == [truth.market.designs.ids[row] for row in truth.lineup]
    assert list(own.values()) == pytest.approx(truth.true_elasticities(), rel=0.1)
    assert mean_elasticity(study) == pytest.approx(study.fitted.model.figures["price_elasticity"], rel=0.01)


def test_a_weak_instrument_is_said_to_be_so_and_left_unused(truth):
    history = truth.market.history
    noise = np.random.default_rng(0).uniform(1, 2, history.instruments.rows)
    history = replace(history, instruments=with_column(history.instruments, INDEX, noise))
    weak, none = (
        study_of(replace(truth.market, history=each)).fitted.model.figures
        for each in (
            history,
            replace(history, instruments=history.instruments.take(np.arange(len(noise)), [])),
        )
    )
    assert [each["price_estimates"]["instruments_are"] for each in (weak, none)] == ["weak", None]
    assert weak["price_estimates"]["first_stage_f"] < 10
    assert weak["price_source"] == none["price_source"] != "instruments"
    assert weak["price_elasticity"] == pytest.approx(none["price_elasticity"])


def test_an_instrument_under_which_dearer_sells_more_is_invalid():
    table = offers()
    fashion = np.random.default_rng(1).normal(size=len(table))
    table = table.with_columns(
        fashion=fashion,
        price=(pl.col("price") * np.exp(0.03 * fashion)).round(),
        appeal=pl.col("appeal") + 0.12 * fashion,
    )
    figures = study_of(totals(sold(table), instruments=["fashion"])).fitted.model.figures
    estimates = figures["price_estimates"]
    assert estimates["first_stage_f"] > 10 and estimates["instruments"]["slope"] > 0
    assert (estimates["instruments_are"], figures["price_source"]) == ("invalid", "within designs")
    assert figures["price_elasticity"] < -1.5


def test_prices_that_move_at_random_overrule_what_was_presumed():
    study = study_of(totals(sold(offers())), price_elasticity=-6)
    figures = study.fitted.model.figures
    assert figures["price_estimates"]["within_designs"]["slope"] == pytest.approx(SLOPE, rel=0.01)
    assert figures["price_source"] == "within designs"
    logit = {name: SLOPE * (1 - share) for name, share in shares_of(study, region="Italy").items()}
    assert own_elasticities(study, region="Italy") == pytest.approx(logit, rel=0.02)


def test_sales_so_few_that_many_are_zero_still_give_the_slope():
    table = sold(offers(40, 3, price_spread=0.2))
    table = table.with_columns(units=np.random.default_rng(0).poisson(table["units"] / 20_000))
    estimate = study_of(totals(table)).fitted.model.figures["price_estimates"]["within_designs"]
    assert (table["units"] == 0).mean() > 0.2
    assert estimate["slope"] == pytest.approx(SLOPE, rel=0.1)
    # Chance alone gives this error, and must not pass for demand that prices could follow.
    assert estimate["error"] == pytest.approx(1 / (0.2 * table["units"].sum() ** 0.5), rel=0.5)


@pytest.fixture(scope="module")
def steady():
    """No price moves, but for inflation."""
    return sold(offers(4, price_spread=0)).with_columns(pl.col("price") * 1.05 ** pl.col("year"))


@pytest.mark.parametrize(("given", "source"), [(-6.0, "given"), (None, "prior")])
def test_where_no_price_moves_the_elasticity_is_the_given_one_or_the_priors(steady, given, source):
    study = study_of(totals(steady), price_elasticity=given)
    figures = study.fitted.model.figures
    assert (figures["price_source"], figures["price_estimates"]["within_designs"]) == (source, None)
    assert mean_elasticity(study) == pytest.approx(given or OWN_ELASTICITY, rel=0.02)


def test_where_no_price_moves_a_margin_is_what_a_firm_would_choose(steady):
    """By Lerner's rule, a brand that raises all its prices faces an elasticity of minus one over its margin."""
    study = study_of(totals(steady, margin=0.2))
    prices, kept, weights = prices_of(study.fitted), [], []
    for brand, models in steady.group_by("make").agg(pl.col("model").unique()).rows():
        brands = study.simulate({"edit": {name: {"price": 1.01 * prices[name]} for name in models}}).brands
        before, after = brands.filter(brand=brand).select("share_before", "share_after").row(0)
        kept.append(after / before)
        weights.append(before)
    assert study.fitted.model.figures["price_source"] == "margin"
    assert np.average(np.log(kept) / np.log(1.01), weights=weights) == pytest.approx(-1 / 0.2, rel=0.03)
