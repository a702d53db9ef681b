import numpy as np
import pytest

from gap_core.simulator.priced import simulate_priced_market
from gap_core.simulator.priced_demand import FORMS, NESTING, TYPICAL_PRICE


def within(market, values):
    """Return the logs, less the effects of each design in each region and of each choice set."""
    sets, left = market.offers.choice_set, np.log(values, dtype=float)
    for groups in 10 * [
        market.offers.design * len(market.history.regions) + market.history.region[sets],
        sets,
    ]:
        left -= (np.bincount(groups, left) / np.bincount(groups))[groups]
    return left


def one_region(form):
    world = simulate_priced_market(1, form=form, regions=1)
    return world, world.true_units() / world.potential_buyers


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("seed", range(3))
def test_a_regression_within_designs_is_biased_and_the_instrument_cures_it(form, seed):
    world = simulate_priced_market(seed, form=form)
    market, truth = world.market, world.true_mean_elasticity()
    index = market.history.instruments.columns["factory_cost_index"]
    units, price, index = (
        within(market, each) for each in (market.choices.count, market.offers.price, index)
    )
    assert units @ price / (price @ price) / truth < 0.7
    assert units @ index / (price @ index) == pytest.approx(truth, rel=0.15)


def test_elasticities_differ_by_seed():
    means = [simulate_priced_market(seed).true_mean_elasticity() for seed in range(20)]
    assert -6.5 < min(means) < -5 and -3 < max(means) < -2


@pytest.mark.parametrize("form", FORMS)
def test_the_last_periods_sales_follow_the_truth(form):
    world = simulate_priced_market(form=form)
    market, expected = world.market, world.true_units()
    sold = market.sales(market.choices.period == 24)[world.lineup]
    assert (np.abs(sold - expected) < 4 * np.sqrt(expected)).all()
    assert 0.15 < sold.sum() / market.history.potential_buyers[-4:].sum() < 0.35
    assert (market.offers.price > market.history.cost).all()
    assert (market.designs.available_from > 1).sum() == (market.designs.available_until < 24).sum() == 5


@pytest.mark.parametrize(("form", "nesting"), [("logit", 0), ("nests", NESTING)])
def test_elasticities_match_the_nested_logits_closed_form(form, nesting):
    world, shares = one_region(form)
    body = world.market.designs.columns["body"][world.lineup]
    in_nest = shares / np.bincount(body, shares)[body]
    expected = -world.demand.slopes * ((1 - nesting * in_nest) / (1 - nesting) - shares)
    assert world.true_elasticities() == pytest.approx(expected, rel=1e-6)


def test_elasticities_match_the_mixed_logits_closed_form():
    world, shares = one_region("random tastes")
    slopes, price = world.demand.slopes[:, None], world.price / TYPICAL_PRICE
    odds = np.exp(world.appeal + world.demand.quirks - slopes * (price - 1))
    chances = odds / (1 + odds.sum(1, keepdims=True))
    expected = -(slopes * price * chances * (1 - chances)).mean(0)[world.lineup] / shares
    assert world.true_elasticities() == pytest.approx(expected, rel=1e-6)


def test_the_best_prices_meet_the_logits_first_order_conditions():
    world, _ = one_region("logit")
    own, factors = world.brands == "Alder", world.best_factors("Alder")
    price, cost = world.price[0, world.lineup] * factors, world.market.designs.cost[world.lineup]
    profit_a_buyer, slope = world.true_best_profit("Alder") / world.potential_buyers, world.demand.slopes
    assert price[own] == pytest.approx((cost[own] + profit_a_buyer) * slope / (slope - 1), rel=1e-3)
    assert (factors[~own] == 1).all()


@pytest.mark.parametrize("form", FORMS)
def test_no_other_prices_beat_the_best_and_the_current_ones_fall_short(form):
    world, rng = simulate_priced_market(form=form), np.random.default_rng(0)
    own, factors = world.brands == "Alder", world.best_factors("Alder")
    best = world.true_profit("Alder", factors)
    tries = [
        factors * np.exp(spread * own * rng.normal(size=len(own))) for spread in np.geomspace(0.01, 1, 30)
    ]
    assert max(world.true_profit("Alder", each) for each in tries) < best
    assert world.true_profit("Alder") < 0.98 * best
    with pytest.raises(ValueError, match="no design on sale"):
        world.true_profit("Nobody")


def test_inflation_and_progress_change_the_tables_and_no_sale():
    plain, trending = (simulate_priced_market(inflation=rate, progress=rate).market for rate in (0, 0.01))
    assert np.array_equal(plain.choices.count, trending.choices.count)
    level, every = 1.01 ** (plain.choices.period - 24), np.arange(len(plain.choices))
    before, after = (market.offered_designs(every).columns for market in (plain, trending))
    for name in ("price", "power_hp"):
        assert after[name] == pytest.approx(level * before[name], abs=0.51)
    assert trending.history.cost == pytest.approx(level * plain.history.cost, abs=1)
