from dataclasses import replace

import numpy as np
import pytest
import torch

from gap_core import InputError, SplitRule, make_split
from gap_core.data.splits import Side
from gap_core.model.fitted_market import FittedMarket
from gap_core.networks.device import pick_device
from gap_core.storage.model import load_model, save_model
from tests.markets import QUICK, changed, fit, with_periods

METHODS = pytest.mark.parametrize("method", QUICK)


def stored(model, folder):
    """Every statistic, weight and threshold."""
    save_model(model, folder)
    return [(folder / name).read_bytes() for name in ("model.json", "model.safetensors")]


def scrambled(table, rows):
    """Other numbers in these rows, and a level that no other row has."""
    attributes, columns = [], {}
    for attribute in table.attributes:
        values = table.columns[attribute.name].copy()
        if attribute.kind == "categorical":
            attribute = replace(attribute, levels=("A new one", *attribute.levels))
            values += 1
        values[rows] = values[rows] * 3.3 + 1 if attribute.kind == "real" else 0
        attributes.append(attribute)
        columns[attribute.name] = values
    return replace(table, attributes=tuple(attributes), columns=columns)


@METHODS
@pytest.mark.parametrize("rule", [None, SplitRule(launched_from=3)])
def test_test_rows_and_test_designs_change_no_statistic_weight_or_threshold(
    small_market, tmp_path, method, rule
):
    market = with_periods(small_market, launches=True)
    split = make_split(market, "random-1", rule)
    unseen, tested = split.rows(Side.TEST, Side.ENTRANT, Side.UNUSED), split.rows(Side.TEST)
    choice, weight, period = (
        market.choices.design.copy(),
        market.buyers.weight.copy(),
        market.choices.period.copy(),
    )
    choice[tested], weight[unseen], period[tested] = split.designs(Side.FIT)[0], 9, 3
    buyers, designs = scrambled(market.buyers, unseen), scrambled(market.designs, split.designs(Side.TEST))
    other = changed(market, buyers=buyers, designs=designs, bought=choice, weight=weight, period=period)
    first, second = (stored(fit(each, split, QUICK[method]), tmp_path) for each in (market, other))
    assert first == second


@METHODS
def test_another_seed_gives_another_fit_and_the_callers_random_state_is_left_alone(
    small_market, tmp_path, method
):
    state = torch.random.get_rng_state()
    first, second = (fit(small_market, settings=replace(QUICK[method], seed=seed)) for seed in (0, 1))
    assert not torch.equal(first.demand.existing().vectors, second.demand.existing().vectors)
    assert torch.equal(state, torch.random.get_rng_state())


@METHODS
def test_a_saved_model_predicts_the_same_after_loading(small_market, tmp_path, method):
    model, split = fit(small_market, settings=QUICK[method]), make_split(small_market, "all")
    save_model(model, tmp_path)
    before, after = (
        FittedMarket.of(each, small_market, split).score(small_market.designs)
        for each in (model, load_model(tmp_path, "cpu"))
    )
    for name, values in before.items():
        assert np.array_equal(values, after[name]), name


def test_the_default_gives_each_design_its_actual_share_of_all_purchases(simulated, results_all):
    sales = np.bincount(simulated.market.choices.design, minlength=120) + 0.5
    np.testing.assert_allclose(
        results_all.study.fitted.simulator.current_shares, sales / sales.sum(), rtol=0.01
    )


def test_the_default_comes_near_the_simulators_own_log_loss(simulated, results):
    split = make_split(simulated.market, "random-0")
    rows, existing = split.rows(Side.TEST), split.designs(Side.FIT)
    truth = torch.as_tensor(simulated.utilities(rows=rows)[:, existing]).log_softmax(1)
    best_possible = -truth[
        np.arange(len(rows)), np.searchsorted(existing, simulated.market.choices.design[rows])
    ].mean()
    losses = {
        name: each["log_loss"] for name, each in results.metrics["backtest"]["choice"]["models"].items()
    }
    assert best_possible < losses["model"] < best_possible + 0.12
    assert losses["model"] < losses["logistic"] < losses["popularity"]


@METHODS
def test_the_state_dict_carries_one_fit_into_another(small_market, method):
    split = make_split(small_market, "all")
    first, second = (
        fit(small_market, settings=replace(QUICK[method], seed=seed, hidden=(16,))) for seed in (0, 1)
    )
    before = FittedMarket.of(second, small_market, split).score(small_market.designs)
    second.load_state_dict(first.state_dict())
    wanted, after = (
        FittedMarket.of(each, small_market, split).score(small_market.designs) for each in (first, second)
    )
    np.testing.assert_equal(after, wanted)
    assert not np.array_equal(before["predicted_share"], wanted["predicted_share"])


def test_a_card_that_is_not_there_is_a_clear_error():
    with pytest.raises(InputError, match="CUDA devices here"):
        pick_device(f"cuda:{torch.cuda.device_count()}")
