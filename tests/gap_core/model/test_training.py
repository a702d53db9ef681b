from dataclasses import replace

import numpy as np
import pytest
import torch
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

from gap_core import ModelSettings, make_split, simulate_market
from gap_core.encoding import Encoders
from gap_core.encoding import buyers as buyer_encoding
from gap_core.errors import FitError
from gap_core.model import purchases as purchases_module
from gap_core.model import training
from gap_core.model.buyers import BuyerTower, expand
from gap_core.model.device import seeded
from gap_core.model.first_layer import first_layer
from gap_core.model.fitting import TrainingData
from gap_core.model.logistic import fit_logistic
from gap_core.model.optimizer import Adam, Group
from gap_core.model.state import parameters
from gap_core.model.towers import Tower, _thinned_out
from gap_core.model.training import Plan, train
from tests.markets import QUICK, fit, with_periods

CPU = torch.device("cpu")


def purchases_of(market):
    split = make_split(market, "all")
    return TrainingData.of(market, split, Encoders.fit(market, split), CPU).purchases


def plain_inputs(purchases, tower):
    numbers, slots = map(torch.as_tensor, (purchases.buyers.numbers, purchases.buyers.slots))
    return (expand(tower.layout, numbers, slots, tower.buffer(len(numbers))) * tower.tower.scale).numpy()


@pytest.fixture(scope="module")
def weighted():
    market = simulate_market(rows=2000, designs=12, seed=5).market
    return purchases_of(
        replace(market, weight=np.random.default_rng(0).uniform(0.2, 3, 2000).astype(np.float32))
    )


def test_linear_towers_with_one_hot_designs_match_scikit_learn(weighted):
    rows, designs = np.arange(2000), torch.eye(12)
    with seeded(0, CPU):
        buyers, tower = BuyerTower.create(weighted.buyers, (), 12, CPU), Tower.create(torch.zeros(12), (), 12)
        groups = [Group(parameters(buyers, tower), 0.1)]
        train(
            buyers,
            lambda _: (tower(designs), torch.zeros(12), 0.0),
            groups,
            weighted,
            rows,
            None,
            Plan(600, 2000),
        )
    ours = weighted.fit_of(rows, buyers.features(weighted.buyers), tower(designs).detach(), torch.zeros(12))
    inputs = plain_inputs(weighted, buyers)
    reference = LogisticRegression(C=1e6, tol=1e-7, max_iter=5000).fit(
        inputs, weighted.choice, weighted.weight
    )
    expected = log_loss(weighted.choice, reference.predict_proba(inputs), sample_weight=weighted.weight)
    assert ours.log_loss == pytest.approx(expected, abs=1e-3)


def test_the_logistic_baseline_has_scikit_learns_penalty(weighted):
    rows = np.arange(2000)
    with seeded(0, CPU):
        (buyers, constants), _ = fit_logistic(weighted, rows, None, 30.0, Plan(1500, 2000))
    inputs = plain_inputs(weighted, buyers)
    reference = LogisticRegression(C=1 / 30, tol=1e-7, max_iter=5000).fit(
        inputs, weighted.choice, weighted.weight
    )
    ours = (buyers.features(weighted.buyers) + constants).softmax(1).numpy()
    np.testing.assert_allclose(ours, reference.predict_proba(inputs), atol=5e-3)


def test_the_fused_tower_matches_its_plain_formula():
    with seeded(0, CPU), torch.no_grad():
        tower, inputs = Tower.create(torch.randn(7), (6, 5), 3, torch.rand(7)), torch.randn(9, 7)
        for each in (tower.gate, *tower.biases):
            each.normal_()
        scaled = (inputs - tower.centre) * tower.scale * tower.gate
        hidden = (scaled @ tower.layers[0].T + tower.biases[0]).relu()
        hidden = (hidden @ tower.layers[1].T + tower.biases[1]).relu()
        expected = scaled @ tower.linear.T + hidden @ tower.layers[2].T + tower.biases[2]
        torch.testing.assert_close(tower(inputs), expected)


@pytest.mark.parametrize("shape", [(3, 4, 7), (600, 2000)])  # the second is large enough for oneDNN
def test_the_first_layers_gradients_are_those_of_its_plain_formula(shape):
    with seeded(0, CPU):
        inputs, centre, scale = torch.randn(shape), torch.randn(shape[-1]), torch.rand(shape[-1])
        weights, bias, upstream = torch.randn(60, shape[-1]), torch.randn(60), torch.randn(*shape[:-1], 60)
    learned = [each.requires_grad_() for each in (inputs, scale, weights, bias)]
    ours, plain = (
        first_layer(inputs, centre, scale, weights, bias),
        (inputs - centre) * scale @ weights.T + bias,
    )
    torch.testing.assert_close(
        (ours, *torch.autograd.grad(ours, learned, upstream)),
        (plain, *torch.autograd.grad(plain, learned, upstream)),
        rtol=1e-4,
        atol=2e-3,
    )


def test_dropout_drops_each_unit_at_its_rate_and_keeps_the_mean():
    with seeded(0, CPU):
        kept = _thinned_out(torch.ones(20_001, 8), 0.3)
    np.testing.assert_allclose((kept == 0).float().mean(0), 0.3, atol=0.012)
    assert float(kept.mean()) == pytest.approx(1, abs=0.01)


def test_expanded_inputs_match_a_plain_one_hot_encoding(weighted):
    layout, (numbers, slots) = (
        weighted.buyers.layout,
        map(torch.as_tensor, (weighted.buyers.numbers, weighted.buyers.slots)),
    )
    expected = torch.cat([numbers, torch.nn.functional.one_hot(slots.long(), layout.one_hot_slots).sum(1)], 1)
    assert torch.equal(
        expand(layout, numbers, slots, torch.full((2500, layout.width), 9.0)), expected.float()
    )


def test_our_adam_is_torchs():
    ours, theirs = (torch.arange(4.0).requires_grad_() for _ in range(2))
    optimizer, reference = (
        Adam(Group([ours], 0.1, 0.3)),
        torch.optim.Adam([theirs], 0.1, (0.9, 0.99), weight_decay=0.3),
    )
    for _ in range(5):
        optimizer.descend(ours.sin().sum())
        reference.zero_grad()
        theirs.sin().sum().backward()
        reference.step()
    torch.testing.assert_close(ours, theirs)


def test_bfloat16_reaches_the_loss_of_float32(small_market, monkeypatch):
    monkeypatch.setattr(training, "BFLOAT16_FROM_WEIGHTS", 0)
    losses = []
    for halved in (False, True):
        monkeypatch.setattr(training, "has_bfloat16", lambda _, halved=halved: halved)
        losses.append(fit(small_market, settings=QUICK["paper"]).training["validation_log_loss"])
    assert losses[0] != losses[1]
    assert losses[0] == pytest.approx(losses[1], abs=0.01)


@pytest.mark.parametrize("streamed", [False, True])
def test_an_epoch_deals_each_row_once_with_its_own_choice(small_market, monkeypatch, streamed):
    if streamed:
        monkeypatch.setattr(buyer_encoding, "RESIDENT_BYTES", 0)
        monkeypatch.setattr(purchases_module, "WINDOW_BYTES", 8000)
        monkeypatch.setattr(purchases_module, "_RUN_ROWS", 100)
    purchases, rows = purchases_of(small_market), np.arange(1, 2500, 2)
    purchases.weight = np.arange(2500, dtype=np.float32)
    dealt = []
    for batch in purchases.batches(rows, 128, np.random.default_rng(0)):
        dealt += (own := batch.weight.long().tolist())
        assert np.array_equal(batch.numbers, purchases.buyers.numbers[own])
        assert np.array_equal(batch.choice, purchases.choice[own])
    assert sorted(dealt) == rows.tolist() != dealt


def test_popularity_matches_sales_when_designs_come_and_go(small_market):
    purchases = purchases_of(with_periods(small_market))
    crowd = purchases.crowd(np.arange(2500), torch.zeros(2500, 1))
    shares = crowd.shares(torch.zeros(50, 1), purchases.popularity() + purchases.log_offered)
    np.testing.assert_allclose(shares, purchases.sales() / purchases.sales().sum(), rtol=0.01)


@pytest.mark.parametrize("method", ["best", "paper"])
def test_a_loss_that_is_not_finite_is_a_clear_error(small_market, method):
    with pytest.raises(FitError, match="stopped being finite"):
        fit(small_market, settings=ModelSettings(method, epochs=3, learning_rates={"buyer_tower": 1e30}))


def test_a_frozen_part_keeps_its_first_weights(small_market):
    short, long = (
        fit(small_market, settings=replace(QUICK["paper"], epochs=epochs, freeze=("decoder",)))
        for epochs in (1, 3)
    )
    assert torch.equal(short.vae.decoder.linear, long.vae.decoder.linear)
    assert not torch.equal(short.vae.encoder.linear, long.vae.encoder.linear)
