import copy
from itertools import combinations

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.metrics import roc_auc_score, top_k_accuracy_score

from gap_core import SearchSettings, make_split, run_study
from gap_core.data.splits import Side
from gap_core.evaluation.feasibility import corrupted
from gap_core.evaluation.nearness import msqe
from gap_core.evaluation.representatives import covering
from gap_core.evaluation.summary import summarize_splits
from gap_core.evaluation.verdict import verdict
from gap_core.ingest.conform import to_frame
from tests.markets import changed, hurried

FEW = SearchSettings(samples=300)


@pytest.fixture(scope="module")
def split(simulated):
    return make_split(simulated.market, "random-0")


def said(metrics):
    return " ".join(finding["text"] for finding in verdict(metrics))


def test_msqe_is_the_mean_over_every_pair():
    concepts, designs = np.random.default_rng(0).normal(size=(2, 9, 4))
    assert msqe(concepts, designs[:5] + 1) == pytest.approx(
        cdist(concepts, designs[:5] + 1, "sqeuclidean").mean() / 4
    )


@pytest.mark.parametrize("seed", range(5))
def test_the_covering_is_about_as_good_as_the_best_of_all_subsets(seed):
    rng = np.random.default_rng(seed)
    distances = cdist(rng.normal(size=(60, 3)), rng.normal(size=(12, 3)))
    weights = rng.dirichlet(np.ones(60))

    def total(columns):
        return weights @ distances[:, columns].min(1)

    chosen = covering(distances, weights, 4)
    assert len(set(chosen)) == 4
    assert total(chosen) <= 1.02 * min(total(list(each)) for each in combinations(range(12), 4))


def test_log_loss_and_top_k_are_those_of_the_predicted_probabilities(simulated, split, results):
    market, rows = simulated.market, split.rows(Side.TEST)
    chances = results.study.predict(to_frame(market.buyers.take(rows))).to_numpy()
    bought, figures = (
        np.searchsorted(split.designs(Side.FIT), market.choices.design[rows]),
        results.metrics["backtest"]["choice"]["models"],
    )
    assert figures["model"]["log_loss"] == pytest.approx(
        -np.log(chances[np.arange(len(rows)), bought]).mean(), rel=1e-5
    )
    assert figures["model"]["top_5"] == pytest.approx(
        top_k_accuracy_score(bought, chances, k=5, labels=range(chances.shape[1])), abs=1e-4
    )
    counts = (
        np.bincount(market.choices.design[split.training_rows], minlength=120)[split.designs(Side.FIT)] + 0.5
    )
    assert figures["popularity"]["log_loss"] == pytest.approx(
        -np.log(counts / counts.sum())[bought].mean(), rel=1e-5
    )


def test_held_out_designs_enter_one_at_a_time_for_table_1(simulated, split, results):
    market, hits = simulated.market, []
    for design in split.designs(Side.TEST):
        buyers = to_frame(market.buyers.take(np.flatnonzero(market.choices.design == design)))
        chances = results.study.predict(buyers, add=to_frame(market.designs)[int(design)]).to_numpy()
        hits += ((chances > chances[:, -1:]).sum(1) < 5).tolist()
    assert results.metrics["paper"]["table_1"]["held_out"]["top_5"] == pytest.approx(np.mean(hits), abs=1e-3)


def test_held_out_shares_are_those_of_the_whole_market_restored(simulated, split, results):
    market, held_out = simulated.market, split.designs(Side.TEST, Side.VALIDATION)
    shares = results.metrics["backtest"]["shares"]
    chances = results.study.predict(
        to_frame(market.buyers), add=to_frame(market.designs.take(held_out))
    ).to_numpy()
    np.testing.assert_allclose(
        [each["predicted"] for each in shares["designs"]], chances.mean(0)[-len(held_out) :], rtol=0.04
    )
    np.testing.assert_allclose(
        [each["actual"] for each in shares["designs"]], np.bincount(market.choices.design)[held_out] / 12_000
    )
    assert shares["median_factor"] < min(1.5, shares["ordinary_median_factor"])


def test_the_auc_is_scikit_learns(simulated, split, results):
    designs, held_out = simulated.market.designs, split.designs(Side.TEST, Side.VALIDATION)
    tables = designs.take(held_out), corrupted(designs, np.tile(held_out, 100))
    nll = np.concatenate([results.study.score(to_frame(each))["feasibility_nll"] for each in tables])
    assert results.metrics["feasibility"]["auc"] == pytest.approx(
        roc_auc_score(np.arange(len(nll)) >= 12, nll), abs=0.005
    )
    assert results.metrics["feasibility"]["auc"] > 0.93


@hurried()
def test_with_purchases_shuffled_the_verdict_says_that_buyers_carry_no_signal(small_market, results):
    strangers = small_market.buyers.take(np.random.default_rng(0).permutation(2500))
    metrics = run_study(changed(small_market, buyers=strangers), "random-0", search=FEW).metrics
    assert "carry no signal" in said(metrics)
    assert not metrics["checks"]["beats_popularity"]["passed"]
    assert "carry no signal" not in said(results.metrics)
    assert all(check["passed"] for check in results.metrics["checks"].values())


def test_a_market_where_every_design_sells_alike_has_no_gap(small_market):
    choice = np.random.default_rng(0).integers(50, size=2500).astype(np.int32)
    results = run_study(changed(small_market, bought=choice), "all", search=FEW)
    assert not results.gaps["beats_ordinary"].any()
    assert "no gap that clearly beats an ordinary new" in said(results.metrics)


def test_a_loss_to_a_baseline_is_told_plainly(results):
    metrics = copy.deepcopy(results.metrics)
    metrics["backtest"]["choice"]["models"]["logistic"] |= {"gain": -0.2, "gain_error": 0.01}
    assert {
        "tone": "bad",
        "text": "On existing designs the model loses to logistic regression by 0.200 nats.",
    } in verdict(metrics)


def test_the_summary_is_over_random_splits_and_the_verdict_cites_it(results_all):
    splits = {
        name: {"feasibility": {"auc": auc}}
        for name, auc in {"random-0": 0.0, "random-1": 0.8, "vans": 0.1}.items()
    }
    for each in splits.values():
        each["data"] = {"split": {"held_out": ["Alder 1"]}}
        each["backtest"] = {
            "shares": {
                "distinct_designs": 20,
                "median_factor": 4,
                "ordinary_median_factor": 2,
                "coverage": 0.5,
            }
        }
    summary = summarize_splits(splits)
    assert summary["figures"]["feasibility_auc"] | {"label": ""} == {
        "label": "",
        "mean": 0.4,
        "sd": pytest.approx(0.32**0.5),
        "n": 2,
    }
    assert "No backtest" in said(results_all.metrics)
    assert "40 held-out designs in 2 backtests" in (
        cited := said(results_all.metrics | {"across_splits": summary})
    )
    assert "Do not rely on the shares" in cited
    assert "too narrow" in cited
