"""Counts, ranks and prices that vary, which a table of purchases never has. The markets are simulated."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.special import logsumexp

from gap_core import ModelSettings, SearchSettings, make_split, run_study, simulate_market
from gap_core.data.choices import Choices
from gap_core.data.offers import Offers
from gap_core.demand.choice_data import Prediction
from gap_core.demand.protocol import predictor, tastes_of
from gap_core.storage.market import load_market, save_market
from tests.markets import QUICK, fit, hurried, training_data

BUYERS, DESIGNS, SETS, TRUE_SLOPE = 6000, 30, 40, -4.0


@pytest.fixture(scope="module")
def ranked():
    """Each buyer ranks two designs in a set that lacks a fifth of them, and whose prices are not the list's."""
    world, rng = simulate_market(BUYERS, DESIGNS, seed=11), np.random.default_rng(0)
    market, choice_set = world.market, rng.integers(SETS, size=BUYERS, dtype=np.int32)
    offered, changes = rng.random((SETS, DESIGNS)) < 0.8, rng.normal(0, 0.15, (SETS, DESIGNS))
    utility = world.utilities() + np.where(offered, TRUE_SLOPE * changes, -np.inf)[choice_set]
    best_two = np.argsort(-utility - rng.gumbel(size=utility.shape))[:, :2]
    prices = market.designs.columns["price"] * np.exp(changes)
    choices = Choices(
        buyer=np.arange(BUYERS, dtype=np.int32).repeat(2),
        choice_set=choice_set.repeat(2),
        design=best_two.ravel().astype(np.int32),
        count=np.ones(2 * BUYERS, np.float32),
        rank=np.tile(np.int8([1, 2]), BUYERS),
        period=np.zeros(2 * BUYERS),
    )
    return replace(market, offers=Offers(*np.nonzero(offered), prices[offered]), choices=choices)


def rows_of(market, rows, **columns):
    return replace(
        market, choices=Choices(**{name: each[rows] for name, each in vars(market.choices).items()} | columns)
    )


def test_the_likelihood_is_the_rank_ordered_logit_of_each_sets_own_offers(ranked):
    model, data, rows = fit(ranked), training_data(ranked).choices, np.arange(200)
    tastes, designs = tastes_of(model.demand.tastes, data.buyers, model.device, rows), model.demand.existing()
    choices, offers, expected = ranked.choices, ranked.offers, []
    for row in rows:
        utility = {}
        for offer in np.flatnonzero(offers.choice_set == choices.choice_set[row]):
            design = offers.design[offer]
            premium = designs.price_premiums[design] + np.log(
                offers.price[offer] / ranked.designs.columns["price"][design]
            )
            taste = tastes.vectors[row] @ designs.vectors[design]
            utility[design] = float(taste + tastes.price_slopes[row] * premium + designs.constants[design])
        if choices.rank[row] == 2:
            del utility[choices.design[row - 1]]
        expected.append(logsumexp(list(utility.values())) - utility[choices.design[row]])
    observed_only = data.fit_of(lambda buyers: predictor(model.demand)(buyers)._replace(mixed=None), rows)
    np.testing.assert_allclose(observed_only.losses, expected, atol=1e-4)


@hurried()
def test_the_price_slope_is_recovered_from_prices_that_vary_with_or_without_second_choices(ranked):
    both, first = (
        fit(each, settings=ModelSettings()).figures for each in (ranked, rows_of(ranked, slice(0, None, 2)))
    )
    shares = ranked.sales() / ranked.sales().sum()
    for figures in (both, first):
        assert figures["price_elasticity"] == pytest.approx(TRUE_SLOPE * (1 - shares @ shares), abs=0.4)
        assert 0.05 < figures["elasticity_spread"] < 0.15  # The prior's is 1.


def test_a_second_choice_is_no_sale_and_stays_on_its_buyers_side(ranked):
    assert ranked.purchase_count() == BUYERS
    assert np.array_equal(ranked.sales(), np.bincount(ranked.choices.design[::2], minlength=DESIGNS))
    assert np.array_equal(training_data(ranked).choices.sales(), ranked.sales() + 0.5)
    assert make_split(ranked, "random-0").summary(ranked)["leaked_rows"] == 0


def test_a_count_is_worth_as_many_rows(small_market):
    counts = np.random.default_rng(0).integers(1, 5, 2500)
    counted, repeated = (
        training_data(each).choices
        for each in (
            rows_of(small_market, slice(None), count=counts.astype(np.float32)),
            rows_of(small_market, np.arange(2500).repeat(counts)),
        )
    )
    assert counted.observations() == repeated.observations() == counts.sum()
    np.testing.assert_allclose(counted.sales(), repeated.sales(), rtol=1e-5)
    np.testing.assert_allclose(counted.purchase_counts(), repeated.purchase_counts())

    def by_area(buyers):
        return Prediction(buyers.dense[:, counted.buyers.layout.numbers, None] * torch.linspace(-2, 2, 50))

    losses = [each.fit_of(by_area, np.arange(len(each))).log_loss for each in (counted, repeated)]
    assert losses[0] == pytest.approx(losses[1], rel=1e-5)


@pytest.mark.parametrize("method", QUICK)
@hurried()
def test_such_a_market_is_stored_whole_and_runs_a_backtest(ranked, tmp_path, method):
    save_market(ranked, tmp_path)
    market = load_market(tmp_path)
    np.testing.assert_equal(
        (vars(market.offers), vars(market.choices)), (vars(ranked.offers), vars(ranked.choices))
    )
    metrics = run_study(market, "random-0", QUICK[method], SearchSettings(samples=300)).metrics
    assert metrics["data"]["purchases"] == BUYERS
    assert metrics["backtest"]["choice"]["models"]["popularity"]["gain"] > 0.1
