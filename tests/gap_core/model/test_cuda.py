"""Needs only torch, NumPy, SciPy and safetensors, so that it runs on a bare GPU machine."""

import numpy as np
import pytest
import torch

from gap_core.config.settings import ModelSettings, SearchSettings
from gap_core.data.splits import split_choices
from gap_core.encoding import Encoders
from gap_core.model.fitted_market import FittedMarket
from gap_core.model.fitting import fit_model
from gap_core.model.forecast import forecast_offers
from gap_core.search.gaps import find_gaps
from gap_core.simulator.conjoint import simulate_survey
from gap_core.simulator.lifelike import simulate_lifelike_market
from gap_core.simulator.priced import simulate_priced_market
from gap_core.storage.model import load_model, save_model

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA card")


def fitted_on_device(device, market, method="best"):
    split = split_choices(market, "all", np.zeros(market.designs.rows, np.int8))
    model = fit_model(market, split, Encoders.fit(market, split), ModelSettings(method), device)
    return FittedMarket.of(model, market, split), split


@pytest.mark.parametrize("method", ["best", "paper"])
@pytest.mark.parametrize(("fitted_on", "loaded_on"), [("cuda", "cpu"), ("cpu", "cuda")])
def test_a_model_fitted_on_one_device_scores_alike_on_the_other(
    small_market, tmp_path, method, fitted_on, loaded_on
):
    fitted, split = fitted_on_device(fitted_on, small_market, method)
    save_model(fitted.model, tmp_path)
    moved = FittedMarket.of(load_model(tmp_path, loaded_on), small_market, split)
    before, after = (each.score(small_market.designs) for each in (fitted, moved))
    for name in ("predicted_share", "rho_squared", "feasibility_nll"):
        np.testing.assert_allclose(before[name], after[name], rtol=0.02, atol=1e-3)


def test_the_card_finds_the_planted_gap(simulated):
    fitted, _ = fitted_on_device("cuda", simulated.market)
    assert fitted.model.figures["device"].startswith("cuda")
    assert simulated.in_missing_segment(find_gaps(fitted, SearchSettings()).gaps)[0]


def test_the_card_finds_the_missing_segment_from_second_choices():
    world = simulate_lifelike_market("ideal points", 1, gap="edge", second_choices=True)
    assert world.in_missing_segment(
        find_gaps(fitted_on_device("cuda", world.market)[0], SearchSettings()).gaps
    )[0]


def test_a_history_is_fitted_repeatably_on_a_card_and_forecast_as_on_the_processor(tmp_path):
    market = simulate_priced_market(1, periods=12, regions=2, designs=24).market
    (first, split), (second, _) = (fitted_on_device("cuda", market) for _ in range(2))
    torch.testing.assert_close(
        first.model.state_dict(), second.model.state_dict(), rtol=0, atol=0, equal_nan=True
    )
    assert find_gaps(first, SearchSettings()).gaps.rows

    save_model(first.model, tmp_path)
    moved, sets = FittedMarket.of(load_model(tmp_path, "cpu"), market, split), np.arange(20, 24)
    on_card, on_processor = (forecast_offers(each, market, split, sets).share for each in (first, moved))
    np.testing.assert_allclose(on_card, on_processor, rtol=0.02)
    elasticity = fitted_on_device("cpu", market)[0].model.figures["price_elasticity"]
    assert first.model.figures["price_elasticity"] == pytest.approx(elasticity, rel=0.01)


def test_tasks_are_fitted_repeatably_on_a_card_and_valued_as_on_the_processor():
    market = simulate_survey(200, today=8).market
    first, second, on_processor = (fitted_on_device(each, market)[0] for each in ("cuda", "cuda", "cpu"))
    torch.testing.assert_close(first.model.state_dict(), second.model.state_dict(), rtol=0, atol=0)
    gaps = find_gaps(first, SearchSettings(objective="profit")).gaps
    shares = (each.score(gaps)["predicted_share"] for each in (first, on_processor))
    np.testing.assert_allclose(*shares, rtol=0.05)


def test_data_too_large_for_the_card_streams_to_as_good_a_fit(simulated, monkeypatch):
    resident = fitted_on_device("cuda", simulated.market)[0].model.figures["validation_log_loss"]
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda _: (0, 0))
    streamed = fitted_on_device("cuda", simulated.market)[0].model.figures["validation_log_loss"]
    assert streamed == pytest.approx(resident, abs=0.03)


@pytest.mark.parametrize("method", ["best", "paper"])
def test_the_same_seed_gives_the_same_weights_and_gaps_on_a_card(simulated, method):
    first, second = (fitted_on_device("cuda", simulated.market, method)[0] for _ in range(2))
    torch.testing.assert_close(
        first.model.state_dict(), second.model.state_dict(), rtol=0, atol=0, equal_nan=True
    )
    gaps = [find_gaps(each, SearchSettings()).gaps for each in (first, second)]
    np.testing.assert_equal(*(dict(each.columns) for each in gaps))
