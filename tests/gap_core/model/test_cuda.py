"""Needs only torch, NumPy and safetensors, so that it runs on a bare GPU machine."""

import numpy as np
import pytest
import torch

from gap_core.config.settings import ModelSettings, SearchSettings
from gap_core.encoding import Encoders
from gap_core.model.fitting import fit_model
from gap_core.model.gap_model import GapModel
from gap_core.search.arena import Arena
from gap_core.search.gaps import find_gaps
from gap_core.splits import split_purchases

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA card")


def arena_on(device, market, method="best"):
    split = split_purchases(market, "all", np.zeros(market.designs.rows, np.int8))
    model = fit_model(market, split, Encoders.fit(market, split), ModelSettings(method), device)
    return Arena.of(model, market, split), split


@pytest.mark.parametrize("method", ["best", "paper"])
@pytest.mark.parametrize(("fitted_on", "loaded_on"), [("cuda", "cpu"), ("cpu", "cuda")])
def test_a_model_fitted_on_one_device_scores_alike_on_the_other(
    small_market, tmp_path, method, fitted_on, loaded_on
):
    arena, split = arena_on(fitted_on, small_market, method)
    arena.model.save(tmp_path)
    moved = Arena.of(GapModel.load(tmp_path, loaded_on), small_market, split)
    before, after = (each.score(small_market.designs) for each in (arena, moved))
    for name in ("predicted_share", "rho_squared", "feasibility_nll"):
        np.testing.assert_allclose(before[name], after[name], rtol=0.01, atol=1e-3)


def test_the_card_finds_the_planted_gap(simulated):
    arena, _ = arena_on("cuda", simulated.market)
    assert arena.model.training["device"].startswith("cuda")
    assert simulated.in_missing_segment(find_gaps(arena, SearchSettings()).gaps)[0]


def test_data_too_large_for_the_card_streams_to_as_good_a_fit(simulated, monkeypatch):
    resident = arena_on("cuda", simulated.market)[0].model.training["validation_log_loss"]
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda _: (0, 0))
    streamed = arena_on("cuda", simulated.market)[0].model.training["validation_log_loss"]
    assert streamed == pytest.approx(resident, abs=0.03)
