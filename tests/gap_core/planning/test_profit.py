"""Buying nothing and profit, as scores, cards, scenarios and the search each tell of them."""

import numpy as np
import polars as pl
import pytest

from gap_core import InputError
from gap_core.ingest.conform import to_frame
from gap_core.planning.prose import amount_text, card_text, simulation_text
from gap_core.report.page import render
from gap_core.search.objectives import BrandGain, Profit
from gap_core.search.space import Constraints
from tests.markets import with_economics


@pytest.fixture(scope="module")
def study(results_all):
    return with_economics(results_all.study, margin=0.25, outside_share=0.4)


def repriced(study, factor, count):
    designs = study.fitted.designs
    prices = designs.columns["price"][:count] * factor
    return {"edit": {name: {"price": price} for name, price in zip(designs.ids, prices, strict=False)}}


@pytest.mark.parametrize("is_copy", [False, True])
def test_a_score_a_card_a_scenario_and_the_objectives_agree(study, is_copy):
    fitted = study.fitted
    design = to_frame(fitted.designs if is_copy else study.gaps)[0]
    brand, card = design["brand"][0], study.explain(design)[0]
    simulation = study.simulate({"add": {"New": design.row(0, named=True)}})
    new, total = (
        simulation.shares.row(-1, named=True),
        simulation.brands.filter(brand=brand).row(0, named=True),
    )
    volume, market = card["volume"], simulation.market
    assert card["net_profit"] == study.score(design)["net_profit"][0]
    for ours, theirs in (
        (card["predicted_share"], new["share_after"]),
        (volume["gain"], new["share_after"]),
        (simulation.sources["loss"].sum(), new["share_after"]),
        (card["units"], new["units_after"]),
        (card["revenue"], new["revenue_after"]),
        (card["predicted_cost"], new["cost_after"]),
        (card["profit"], new["units_after"] * (design["price"][0] - new["cost_after"])),
        (card["profit"], new["profit_after"]),
        (card["net_profit"], total["profit_change"]),
        (volume["net_gain"] * market["units_after"], total["units_change"]),
        (volume["new_to_market"] * market["units_after"], market["units_after"] - 500_000),
    ):
        assert ours == pytest.approx(theirs, rel=2e-3)
    if is_copy:
        return
    assert volume["new_to_market"] / volume["gain"] == pytest.approx(0.4, rel=1e-3)
    for end in ("low", "high"):
        assert card[f"units_{end}"] == pytest.approx(new[f"units_after_{end}"], rel=0.05)
        assert card[f"profit_{end}"] == pytest.approx(new[f"profit_after_{end}"], rel=0.15)
    vector = fitted.model.encode(study.gaps)[:1]
    wish = Constraints(levels={"brand": fitted.model.encoders.designs.attribute("brand").levels.index(brand)})
    gain, profit = (each.of(fitted, fitted.simulator, wish) for each in (BrandGain, Profit))
    valued = fitted.model.demand.value(vector)
    assert 500_000 * float(gain.log_value(valued, vector).exp()) == pytest.approx(
        total["units_change"], rel=2e-3
    )
    assert 500_000 * float(profit.net(valued, vector)) == pytest.approx(total["profit_change"], rel=2e-3)


def test_a_general_price_rise_shrinks_the_market_as_a_logit_says_or_is_noted(study, results_all):
    simulation, slopes = study.simulate(repriced(study, 1.1, 120)), study.fitted.model.demand.price_slopes()
    for end, error in (("", 0), ("_low", -1.28), ("_high", 1.28)):
        odds = 1.1 ** (slopes.usual + error * slopes.spread)
        assert simulation.market[f"growth{end}"] == pytest.approx(odds / (0.6 * odds + 0.4) - 1, abs=0.01)
    assert f"from 500,000 to {simulation.market['units_after']:,.0f}" in simulation_text(simulation)
    assert "held fixed" not in " ".join(simulation.notes)
    fixed = results_all.study.simulate(repriced(study, 1.3, 25))
    assert fixed.market["units_after"] == pytest.approx(500_000)
    assert "`potential_buyers`" in fixed.notes[-1]


def test_a_version_keeps_its_originals_cost_unless_one_is_stated(results_all):
    designs = results_all.study.fitted.designs
    power = designs.columns["power_hp"]
    cost = 1200 * power**0.5
    study = with_economics(results_all.study, cost=cost)
    scenario = repriced(study, 1.1, 2) | {
        "add": {"Strong": {"based_on": designs.ids[2], "power_hp": 1.21 * power[2]}},
    }
    scenario["edit"][designs.ids[1]]["Build_Cost"] = "9,000"
    shares = study.simulate(scenario).shares
    assert shares["cost_after"][0] == pytest.approx(cost[0], rel=1e-5)
    assert shares[1, ["cost_after", "cost_after_low"]].row(0) == (9000, 9000)
    assert shares["cost_after"][-1] == pytest.approx(1.1 * cost[2], rel=0.02)
    scores = study.score(to_frame(study.gaps)[:2].with_columns(cost=pl.Series([9000, None])))
    assert scores["predicted_cost_high"][0] == 9000 and scores["predicted_cost"][1] > 9000
    with pytest.raises(InputError, match="needs costs"):
        results_all.study.simulate({"edit": {designs.ids[0]: {"cost": 5}}})


def test_the_search_for_profit_earns_as_much_as_that_for_share_and_copes_with_losses(study, results_all):
    wishes = {"brand": "Alder", "gaps": 1, "samples": 300}
    rich, popular = (study.search(objective=each, **wishes)["net_profit"][0] for each in ("profit", "share"))
    assert rich > 0.85 * popular  # Two searches end about a tenth apart.
    fitted = with_economics(results_all.study, cost=2 * study.fitted.designs.columns["price"]).fitted
    objective, gaps = Profit.of(fitted, fitted.simulator, Constraints()), fitted.model.encode(study.gaps)
    net, value = (
        each(fitted.model.demand.value(gaps), gaps) for each in (objective.net, objective.log_value)
    )
    assert (net < 0).all() and value.isfinite().all()
    np.testing.assert_array_equal(net.argsort(), value.argsort())


def test_cards_show_profit_and_growth(study, results_all):
    card = study.explain(to_frame(study.gaps)[0])[0]
    page = render(results_all.metrics | {"gaps": [card]})
    for text in (page, card_text(card)):
        assert "New to the market" in text and amount_text(card["net_profit"]) in text
    assert "Profit net of" in page and "Profit net of" not in render(results_all.metrics)
