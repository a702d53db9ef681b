"""Best prices, elasticities, retirements and worth, against closed forms and against scenarios."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
import torch
from scipy.optimize import minimize

from gap_core.demand.price_curve import PriceCurve
from gap_core.demand.protocol import PriceSlopes
from gap_core.ingest.conform import to_frame
from gap_core.model.costs import UnitCosts
from gap_core.planning import elasticities, worth
from gap_core.planning.portfolio import Portfolio
from gap_core.planning.price_effect import PriceEffect
from gap_core.planning.price_prose import pricing_text
from gap_core.planning.repricing import Repricing
from tests.markets import with_economics


@pytest.fixture(scope="module")
def study(results_all):
    return with_economics(results_all.study, margin=0.22, outside_share=0.3)


@pytest.fixture(scope="module")
def best_seller(study):
    fitted = study.fitted
    place = int(fitted.simulator.current_shares.argmax())
    return (
        fitted.designs.ids[place],
        fitted.designs.label("brand", place),
        fitted.designs.label("price", place),
    )


def logit_firm(odds, slopes, logged):
    """Three designs priced at 10, before buyers of equal weight whose other alternatives have odds of one."""
    odds, slopes, ones = torch.tensor(odds).double(), torch.tensor(slopes).double(), torch.ones(3).double()
    portfolio = Portfolio(torch.ones_like(slopes) / len(slopes), odds, torch.ones_like(slopes), slopes)
    effect = PriceEffect(
        PriceSlopes(ones, -4.0, -4.0, 1.0),
        PriceCurve.straight(logged, 1.0 if logged else 0.1, ones.device),
        "prior",
    )
    costs = UnitCosts(torch.tensor([6.0, 7.0, 8.0]).double(), 0 * ones)
    return Repricing(portfolio, effect, 10 * ones, costs, 0 * ones, 0 * ones), ones


def test_a_logit_firm_gives_every_design_the_same_markup():
    firm, ones = logit_firm([[0.1, 0.3, 0.5]], [-4.0], logged=False)
    best = firm.best(ones, 100 * ones)
    share = float(firm.volumes(best, firm.expected).sum())
    np.testing.assert_allclose(best - firm.costs.cost, 1 / (0.4 * (1 - share)), rtol=1e-4)


def test_the_best_prices_within_bounds_are_those_of_brute_force():
    odds, slopes = np.array([[0.1, 0.3, 0.5], [0.6, 0.05, 0.1]]), np.array([-6.0, -2.5])
    firm, ones = logit_firm(odds, slopes, logged=True)

    def loss(prices):
        new = odds * (prices / 10) ** slopes[:, None]
        return -(new / (1 + new.sum(1, keepdims=True)) @ (prices - [6, 7, 8])).mean()

    brute = minimize(loss, [10, 10, 10], bounds=[(8, 11.8)] * 3, tol=1e-12).x
    assert 0 < (brute == 11.8).sum() < 3
    np.testing.assert_allclose(firm.best(8 * ones, 11.8 * ones), brute, rtol=1e-3)


def test_a_brands_best_prices_earn_what_a_scenario_says_and_more_than_others(study, best_seller):
    brand = best_seller[1]
    pricing = study.price(brand=brand)

    def gain(factor):
        edits = {
            name: {"price": factor * price}
            for name, price in pricing.prices["design", "supported_price"].rows()
        }
        return study.simulate({"edit": edits}).brands.filter(brand=brand).row(0, named=True)

    best = gain(1)
    assert best["profit_change"] > max(0, gain(0.98)["profit_change"], gain(1.02)["profit_change"])
    assert pricing.totals["profit_change"] == pytest.approx(best["profit_change"], rel=2e-3)
    for end in ("profit_change_low", "profit_change_high"):
        assert pricing.totals[end] == pytest.approx(best[end], rel=0.3)
    assert (
        pricing.prices.select(pl.col("supported_price").is_between("near_best_low", "near_best_high"))
        .min()
        .item()
    )
    peaks = pricing.curve.group_by("design").agg(pl.col("brand_profit").max())["brand_profit"]
    np.testing.assert_allclose(peaks, pricing.totals["profit_after"], rtol=1e-9)


def test_a_gaps_curve_is_that_of_its_card(study):
    card, curve = study.explain(gap := to_frame(study.gaps)[0])[0], study.price(design="gap-1").curve
    today = curve.filter(price=gap["price"][0]).row(0, named=True)
    assert today["profit"] == pytest.approx(card["profit"], rel=1e-3) and today["brand_gain"] == 0
    point = min(
        (each for each in card["sensitivities"][0]["points"] if each["value"] > today["price"]),
        key=lambda each: each["value"],
    )
    units = np.exp(np.interp(point["value"], curve["price"], curve["units"].log()))
    assert point["value"] < curve["price"].max()
    assert units / (500_000 + 0.3 * units) == pytest.approx(point["share"], rel=2e-3)


@pytest.mark.parametrize(("margin", "limit", "reach"), [(0.02, "at least", 2), (0.8, "at most", 0.1)])
def test_no_optimum_is_given_beyond_the_prices_that_the_data_supports(
    study, best_seller, margin, limit, reach
):
    name, _, price = best_seller
    unseen = replace(with_economics(study, margin=margin), market_size=None)
    pricing = unseen.price(design=name)
    row = pricing.prices.row(0, named=True)
    assert (row["best_price"], row["limit"]) == (None, limit)
    assert 0.149 < abs(row["supported_price"] / price - 1) < 0.351
    assert limit in pricing_text(pricing) and "per 1,000 purchases" in pricing_text(pricing)
    ranges = np.sort(study.fitted.designs.columns["price"][:, None] * [1, reach])
    seen = with_economics(study, margin=margin, price_ranges=ranges).price(design=name).prices
    assert seen["limit"][0] is None and abs(seen["best_price"][0] - price) > abs(
        row["supported_price"] - price
    )


def test_elasticities_and_diversion_are_those_of_a_small_price_rise(study, best_seller, monkeypatch):
    name, _, price = best_seller
    shares = study.simulate({"edit": {name: {"price": 1.004 * price}}}).shares
    table = study.elasticities().filter(design=name)
    both = table.join(shares, left_on="rival", right_on="design", maintain_order="left")
    assert both.height == 120 and both["rival"][0] == name
    moved = (both["units_after"] / both["units_before"]).log() / np.log(1.004)
    np.testing.assert_allclose(both["elasticity"], moved, rtol=0.02, atol=1e-3)
    lost = -both["units_change"][0]
    np.testing.assert_allclose(both["diversion"][1:], both["units_change"][1:] / lost, atol=1e-3)
    assert table["diversion"][-1] == pytest.approx(-shares["units_change"].sum() / lost, rel=0.01)
    monkeypatch.setattr(elasticities, "MOST_PAIRS", 600)
    short = study.elasticities().filter(design=name)
    assert short["rival"][:6].to_list() == table["rival"][:6].to_list()
    assert (short.height, short["diversion"].sum()) == (8, pytest.approx(1))


def test_retiring_a_design_loses_what_dropping_it_does(study, results_all, best_seller):
    brand = best_seller[1]
    for each, figure in ((study, "profit"), (results_all.study, "revenue")):
        table = each.retire(brand)
        totals = each.simulate({"drop": table["design"][-1]}).brands.filter(brand=brand)
        assert table[f"{figure}_lost"].is_sorted()
        assert table[f"{figure}_lost"][-1] == pytest.approx(-totals[f"{figure}_change"][0], rel=1e-3)


def test_charging_an_attributes_worth_leaves_a_share_as_it_was(study, best_seller, monkeypatch):
    name, _, price = best_seller
    place = study.fitted.designs.ids.index(name)
    monkeypatch.setattr(worth._Valuer, "drawn", lambda *_: np.array([place]))
    row = study.worth({"power_hp": 15}).row(by_predicate=pl.col("attribute") == "power_hp", named=True)
    edit = {"power_hp": study.fitted.designs.label("power_hp", place) + 15, "price": price + row["worth"]}
    shares = study.simulate({"edit": {name: edit}}).shares
    assert shares["share_after"][place] == pytest.approx(shares["share_before"][place], rel=0.005)
    assert row["worth_low"] < row["worth"] < row["worth_high"] and abs(row["worth"]) > 0.01 * price
    assert (row["reading"] == "cannot tell") == (row["worth_low"] < 0 < row["worth_high"])


def test_an_assumed_slope_does_not_make_buyers_want_what_the_market_merely_charges_for(study):
    """No simulated buyer minds a car's weight, though heavy cars are dear."""
    weight = study.worth().row(by_predicate=pl.col("attribute") == "weight_kg", named=True)
    assert weight["charged"] > 500 and weight["reading"] == "cannot tell"


def test_the_price_effect_is_given_as_in_the_verdict(study, results_all, best_seller, caplog):
    elasticity = results_all.metrics["training"]["price_elasticity"]
    study.worth()
    study.elasticities(design=best_seller[0])
    assert caplog.text.count(f"The price effect, {elasticity:.1f} give or take") == 2
