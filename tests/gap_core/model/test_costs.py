from dataclasses import replace

import numpy as np
import pytest
import torch

from gap_core import simulate_market
from gap_core.ingest.conform import to_frame
from gap_core.model.costs import PENALTIES, Ridge
from tests.markets import with_economics


def true_costs(designs):
    columns = designs.columns
    return 0.7 * columns["price"] * (columns["power_hp"] / 150) ** 0.2


def test_the_ridge_leaves_each_design_out_as_a_refit_would():
    generator = torch.Generator().manual_seed(0)
    features = torch.randn(7, 12, generator=generator).double()
    values = features[:, 0] + features[:, 1]

    def refitted(row, penalty):
        x, y = features[torch.arange(7) != row], values[torch.arange(7) != row]
        centred = x - x.mean(0)
        slopes = torch.linalg.solve(centred.T @ centred + penalty * torch.eye(12), centred.T @ y)
        return y.mean() + (features[row] - x.mean(0)) @ slopes

    left_out = torch.tensor([[refitted(row, penalty) for row in range(7)] for penalty in PENALTIES])
    best = left_out[(left_out - values).square().sum(1).argmin()]
    torch.testing.assert_close(Ridge.fit(features, values, torch.zeros(12)).left_out, best)


@pytest.mark.parametrize(("known", "error"), [(120, 0.05), (5, 0.1)])
def test_a_concepts_cost_is_near_the_truth_and_its_interval_covers_it(results_all, known, error):
    rng, new = np.random.default_rng(0), simulate_market(10, 100, 99).market.designs
    cost = true_costs(results_all.study.fitted.designs) * np.exp(0.03 * rng.normal(size=120))
    cost[known:] = np.nan
    study = with_economics(results_all.study, cost=cost)
    scores, truth = study.score(to_frame(new)), true_costs(new) * np.exp(0.03 * rng.normal(size=100))
    assert np.median(np.abs(np.log(scores["predicted_cost"] / truth))) < error
    assert ((scores["predicted_cost_low"] < truth) & (scores["predicted_cost_high"] > truth)).mean() > 0.65
    kept = study.fitted.costs.existing
    np.testing.assert_array_equal(kept.cost[:known], cost[:known])
    assert (kept.spread[:known] == 0).all() and (kept.spread[known:] > 0).all()


def test_a_newcomer_pays_for_its_premium_and_so_earns_most_at_the_usual_margin(results_all):
    study = replace(with_economics(results_all.study, margin=0.25), market_size=None)
    gap, slopes = to_frame(study.gaps)[0], study.fitted.model.demand.price_slopes()
    prices = gap["price"][0] * np.linspace(0.6, 1.8, 25)
    scores = study.score(gap[[0] * 25].with_columns(price=prices))
    paid = np.diff(scores["predicted_cost"]) / np.diff(prices)
    np.testing.assert_allclose(paid, 1 - slopes.between / slopes.usual, rtol=1e-4)
    best = scores.sort("profit_per_1000")[-1]
    assert 1 - best["predicted_cost"][0] / best["price"][0] == pytest.approx(0.25, abs=0.04)
