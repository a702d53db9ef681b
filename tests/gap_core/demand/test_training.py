from dataclasses import replace

import numpy as np
import pytest
import torch
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

from gap_core import ModelSettings, simulate_market
from gap_core.demand import choice_data
from gap_core.demand.buyer_inputs import BuyerExpander
from gap_core.demand.buyer_tower import BuyerTower
from gap_core.demand.choice_data import Prediction
from gap_core.demand.logistic import fit_logistic
from gap_core.demand.training import ChoiceNetwork, Schedule, train
from gap_core.demand.utility import Tastes, Valuations, utilities
from gap_core.encoding import buyers as buyer_encoding
from gap_core.errors import FitError
from gap_core.networks import tower as tower_module
from gap_core.networks.optimization import group
from gap_core.networks.repeatability import seeded
from gap_core.networks.tower import Tower
from tests.markets import QUICK, changed, fit, training_data, with_periods

CPU, ROWS = torch.device("cpu"), np.arange(2000)


class LinearTowers(ChoiceNetwork):
    def __init__(self, choices):
        super().__init__()
        self.buyer_tower = BuyerTower.untrained(choices.buyers, (), 12, CPU)
        self.design_tower = Tower(torch.zeros(12), torch.ones(12), (), 12)

    def forward(self, buyers):
        return Prediction(
            utilities(self.buyer_tower(buyers), Valuations.plain(self.design_tower(torch.eye(12))))
        )


def expanded(choices):
    return BuyerExpander(choices.buyers.layout, 2000, CPU).take(choices.buyers, ROWS)


@pytest.fixture(scope="module")
def weighted():
    market = simulate_market(rows=2000, designs=12, seed=5).market
    return training_data(
        changed(market, weight=np.random.default_rng(0).uniform(0.2, 3, 2000).astype(np.float32))
    ).choices


def test_linear_towers_with_one_hot_designs_match_scikit_learn(weighted):
    with seeded(0, CPU):
        network = LinearTowers(weighted)
        train(network, [group(network.parameters(), 0.1)], weighted, ROWS, None, Schedule(600, 2000))
    inputs = (expanded(weighted).dense * network.buyer_tower.tower.scale).numpy()
    reference = LogisticRegression(alpha=1e-6, tol=1e-7, max_iter=5000).fit(
        inputs, weighted.design, weighted.weight
    )
    expected = log_loss(weighted.design, reference.predict_proba(inputs), sample_weight=weighted.weight)
    assert weighted.fit_of(network, ROWS).log_loss == pytest.approx(expected, abs=1e-3)


def test_the_logistic_baseline_has_scikit_learns_penalty(weighted):
    with seeded(0, CPU):
        network = fit_logistic(weighted, ROWS, 30.0, Schedule(1500, 2000))
    inputs = (expanded(weighted).dense * network.buyer_tower.tower.scale).numpy()
    reference = LogisticRegression(alpha=30, tol=1e-7, max_iter=5000).fit(
        inputs, weighted.design, weighted.weight
    )
    ours = network(expanded(weighted)).utilities.softmax(1).detach().numpy()
    np.testing.assert_allclose(ours, reference.predict_proba(inputs), atol=5e-3)


def test_expanded_inputs_match_a_plain_one_hot_encoding(weighted):
    layout, (numbers, slots) = (
        weighted.buyers.layout,
        map(torch.as_tensor, (weighted.buyers.numbers, weighted.buyers.slots)),
    )
    expected = torch.cat([numbers, torch.nn.functional.one_hot(slots.long(), layout.one_hot_slots).sum(1)], 1)
    expander = BuyerExpander(layout, 2500, CPU)
    expander.buffer.fill_(9)
    assert torch.equal(expander.expand(numbers, slots).dense, expected.float())


def test_bfloat16_reaches_the_loss_of_float32(small_market, monkeypatch):
    monkeypatch.setattr(tower_module, "BFLOAT16_FROM_PRODUCTS", 0)
    losses = []
    for halved in (False, True):
        monkeypatch.setattr(tower_module, "has_bfloat16", lambda _, halved=halved: halved)
        losses.append(fit(small_market, settings=QUICK["paper"]).figures["validation_log_loss"])
    assert losses[0] != losses[1]
    assert losses[0] == pytest.approx(losses[1], abs=0.01)


@pytest.mark.parametrize("streamed", [False, True])
def test_an_epoch_deals_each_row_once_with_its_own_choice(small_market, monkeypatch, streamed):
    if streamed:
        monkeypatch.setattr(buyer_encoding, "RESIDENT_BYTES", 0)
        monkeypatch.setattr(choice_data, "WINDOW_BYTES", 8000)
        monkeypatch.setattr(choice_data, "_RUN_ROWS", 100)
    choices, rows = training_data(small_market).choices, np.arange(1, 2500, 2)
    choices.weight = np.arange(2500, dtype=np.float32)
    dealt = []
    for batch in choices.batches(rows, 128, np.random.default_rng(0)):
        dealt += (own := batch.weight.long().tolist())
        assert np.array_equal(
            batch.buyers.dense[:, : choices.buyers.layout.numbers], choices.buyers.numbers[own]
        )
        assert np.array_equal(batch.design, choices.design[own])
    assert sorted(dealt) == rows.tolist() != dealt


def test_popularity_matches_sales_when_designs_come_and_go(small_market):
    choices = training_data(with_periods(small_market)).choices
    population = choices.population(np.arange(2500), Tastes(torch.zeros(2500, 1), torch.zeros(2500)))
    designs = replace(Valuations.plain(torch.zeros(50, 1)), constants=choices.popularity())
    shares = population.shares(designs, choices.choice_sets)
    np.testing.assert_allclose(shares, choices.sales() / choices.sales().sum(), rtol=0.01)


@pytest.mark.parametrize("method", ["best", "paper"])
def test_a_loss_that_is_not_finite_is_a_clear_error(small_market, method):
    with pytest.raises(FitError, match="stopped being finite"):
        fit(small_market, settings=ModelSettings(method, epochs=3, learning_rates={"buyer_tower": 1e30}))


def test_a_frozen_part_keeps_its_first_weights(small_market):
    short, long = (
        fit(
            small_market, settings=replace(QUICK["paper"], epochs=epochs, freeze=("decoder",))
        ).feasibility.vae
        for epochs in (1, 3)
    )
    torch.testing.assert_close(short.decoder.state_dict(), long.decoder.state_dict(), rtol=0, atol=0)
    assert not torch.equal(short.encoder.direct.weight, long.encoder.direct.weight)
