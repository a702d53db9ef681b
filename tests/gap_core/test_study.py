import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import gap_core
from gap_core import InputError, ModelSettings, SearchSettings, Study, market_from_tables, run_study
from gap_core.ingest.conform import to_frame
from tests.markets import QUICK, changed, fit, hurried, with_periods

FEW = SearchSettings(samples=300)
FILES = ("gaps.csv", "gaps.xlsx", "concepts.parquet", "metrics.json", "report.html")


def test_every_public_name_loads():
    assert all(getattr(gap_core, name).__name__ == name for name in gap_core.__all__)


def test_progress_can_be_shown_straight_after_the_import():
    program = "import gap_core; print(gap_core.progress.shown_with.__name__)"
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "shown_with\n"


@pytest.mark.parametrize("method", QUICK)
@hurried()
def test_the_same_seed_gives_identical_files(small_market, tmp_path, method):
    for folder in ("first", "second"):
        run_study(small_market, "random-0", QUICK[method], FEW, device="cpu").write(tmp_path / folder)
    for name in FILES:
        assert (tmp_path / "first" / name).read_bytes() == (tmp_path / "second" / name).read_bytes(), name


def test_scoring_the_written_gaps_gives_their_own_figures(results_all, tmp_path):
    results_all.write(tmp_path)
    assert_frame_equal(
        Study.load(tmp_path, "cpu").score(tmp_path / "gaps.csv"), results_all.gaps, rel_tol=1e-4
    )
    metrics = json.loads((tmp_path / "metrics.json").read_text())
    assert (metrics["format_version"], metrics["seed"]) == (2, 0)


def test_a_designs_score_is_its_mean_predicted_probability(simulated, results_all):
    buyers, design = (
        to_frame(simulated.market.buyers),
        to_frame(simulated.segment_designs(1)).with_columns(model=pl.lit("Mine")),
    )
    chances = results_all.study.predict(buyers, add=design)
    assert chances.columns == [*simulated.market.designs.ids, "Mine"]
    np.testing.assert_allclose(chances.sum_horizontal(), 1, rtol=1e-5)
    assert results_all.study.score(design)["predicted_share"][0] == pytest.approx(
        chances["Mine"].mean(), rel=0.01
    )


def test_a_row_is_scored_alike_whatever_else_is_in_its_table(simulated, results_all, caplog):
    designs = to_frame(simulated.segment_designs(6))
    odd = designs[:2].with_columns(brand=pl.Series(["Zephyr", None]), weight_kg=None)
    mixed = pl.concat([odd, designs[::-1]], how="vertical_relaxed").with_columns(note=pl.lit("extra"))
    scores = results_all.study.score(mixed)
    assert_frame_equal(scores[-1], results_all.study.score(designs[0]), rel_tol=1e-4, check_dtypes=False)
    assert (scores["predicted_share_low"] > 0).all()
    assert "Zephyr" in caplog.text


def test_an_unseen_brand_widens_the_interval(simulated, results_all):
    designs = to_frame(simulated.segment_designs(20))
    known, unseen = (
        results_all.study.score(each) for each in (designs, designs.with_columns(brand=pl.lit("Zephyr")))
    )
    assert (unseen["predicted_share_high"] / unseen["predicted_share_low"]).mean() > (
        known["predicted_share_high"] / known["predicted_share_low"]
    ).mean()


def test_an_added_design_needs_its_own_id(simulated, results_all):
    design = results_all.gaps[0].with_columns(model=pl.lit(simulated.market.designs.ids[0].lower()))
    with pytest.raises(InputError, match="Give it its own id"):
        results_all.study.predict(to_frame(simulated.market.buyers)[:3], add=design)


@hurried()
def test_a_buyer_chooses_among_the_designs_of_their_period(small_market):
    market = with_periods(small_market)
    study, buyers = run_study(market, "all", QUICK["best"], FEW).study, to_frame(market.buyers)[:3]
    chances = study.predict(buyers.with_columns(year=pl.Series([1, 3, None]))).to_numpy()
    assert (chances > 0).sum(1).tolist() == [50, 25, 50]
    with pytest.raises(InputError, match="Buyer 2 has the year 9"):
        study.predict(buyers.with_columns(year=pl.Series([1, 9, 1])))


@pytest.mark.parametrize("method", QUICK)
@hurried()
def test_a_fit_that_was_cut_short_fails_its_check(small_market, method):
    def check(**settings):
        return run_study(small_market, "all", ModelSettings(method, **settings), FEW).metrics["checks"][
            "fit_converged"
        ]

    assert not check(epochs=1)["passed"]
    assert check()["passed"]


def test_a_rate_too_low_to_learn_is_no_convergence(simulated):
    settings = ModelSettings("paper", epochs=2, learning_rates={"buyer_tower": 1e-7})
    further = fit(simulated.market, settings=settings).figures["further_training"]
    assert further["gain"] > further["tolerance"]


def test_a_price_that_lost_its_thousands_is_refused(results_all):
    design, name = results_all.gaps[0], results_all.study.fitted.designs.ids[0]
    with pytest.raises(InputError, match="If 28,000 is meant, write it as 28000"):
        results_all.study.score(design.with_columns(price=pl.lit("28.000")))
    with pytest.raises(InputError, match="If 28,000 is meant"):
        results_all.study.simulate({"edit": {name: {"price": 28.000}}})
    assert results_all.study.score(design.with_columns(price=9000))["price"][0] == 9000


def test_a_count_stays_whole_whatever_the_constraints(results_all):
    def seats(low, high):
        return set(results_all.study.search(range={"seats": (low, high)}, samples=300, gaps=3)["seats"])

    assert seats(4.63, 5.5) == {5}
    for low, high in ((4.2, 4.8), (4.63, 4.63)):
        with pytest.raises(InputError, match="whole number for 'seats'"):
            seats(low, high)


@hurried()
def test_pandas_in_and_out_with_a_column_named_like_a_result(small_market):
    designs = (
        to_frame(small_market.designs)
        .to_pandas()
        .rename(columns={"hybrid": "Feasible"})
        .assign(model=small_market.designs.ids)
    )
    purchases = (
        to_frame(small_market.buyers)
        .to_pandas()
        .assign(model=np.array(small_market.designs.ids)[small_market.choices.design])
    )
    results = run_study(market_from_tables(purchases, designs, design_id="model"), "all", QUICK["best"], FEW)
    scores = results.study.score(designs[5:9])
    assert isinstance(scores, pd.DataFrame)
    assert scores["Feasible"].equals(designs["Feasible"][5:9])
    assert results.gaps["designgap_feasible"].all()


@hurried()
def test_weights_count_in_the_shares(small_market):
    weight = np.where(small_market.choices.design == 0, 20, 1).astype(np.float32)
    study = run_study(changed(small_market, weight=weight), "all", QUICK["best"], FEW).study
    assert float(study.fitted.simulator.current_shares[0]) == pytest.approx(
        weight[small_market.choices.design == 0].sum() / weight.sum(), rel=0.05
    )


def test_the_gaps_are_followed_from_one_result_to_the_next(results_all, tmp_path):
    study, count = results_all.study, results_all.gaps.height
    replace(study, gaps=study.gaps.take(np.array([1, 0])), gap_shares=[0.2, 0.1]).save(tmp_path)
    moved = results_all.compared_with(tmp_path).metrics["movement"]
    assert [(gap["previous_rank"], gap["previous_share"]) for gap in moved["gaps"]] == [
        (2, 0.1),
        (1, 0.2),
        *[(None, None)] * (count - 2),
    ]


@pytest.mark.parametrize("method", QUICK)
@pytest.mark.parametrize(
    "kept", [("length_cm",), ("length_cm", "price"), ("brand", "body", "hybrid", "all_wheel_drive")]
)
@hurried()
def test_designs_with_few_attributes_of_one_type(small_market, method, kept):
    designs = small_market.designs.take(np.arange(50), map(small_market.designs.attribute, kept))
    roles = replace(small_market.roles, price="price" if "price" in kept else None, brand=None)
    results = run_study(
        changed(replace(small_market, roles=roles), designs=designs), "random-0", QUICK[method], FEW
    )
    assert results.gaps["predicted_share"].is_between(1e-4, 0.3).all()
    assert results.gaps.select(kept).join(to_frame(results.study.fitted.designs), on=kept).is_empty()
