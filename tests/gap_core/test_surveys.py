"""Studies of simulated surveys and panels, whose truth is known."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from gap_core import (
    InputError,
    ModelSettings,
    SearchSettings,
    SplitRule,
    Study,
    make_split,
    run_study,
    simulate_survey,
)
from gap_core.data.splits import Side
from gap_core.ingest.conform import to_frame
from gap_core.simulator.conjoint import CUPS, PRICES, draw_machines
from tests import surveys
from tests.pinned import assert_pinned

FEW_SAMPLES = SearchSettings(samples=500, gaps=4)


@pytest.fixture(scope="module")
def survey():
    return simulate_survey(500, 14, today=8)


@pytest.fixture(scope="module")
def results(survey):
    return run_study(survey.market, device="cpu")


def long_table(tasks):
    return to_frame(tasks.shown).with_columns(
        respondent=tasks.buyer[tasks.task],
        task=tasks.earlier[tasks.task],
        chosen=(tasks.places == tasks.chosen[tasks.task]).astype(int),
    )


def picked(table, utility, seed=99):
    """Answer a table's tasks by an expression of utility, with logit noise."""
    felt = utility + pl.Series(np.random.default_rng(seed).gumbel(size=table.height))
    table = table.with_columns(felt=felt)
    return table.with_columns(chosen=pl.col("felt") == pl.col("felt").max().over("respondent", "task")).drop(
        "felt"
    )


def test_shares_of_new_designs_are_the_true_ones(survey, results):
    designs = draw_machines(200, np.random.default_rng(1))
    scored, true = results.study.score(to_frame(designs)), survey.true_shares(designs)
    assert np.median(np.abs(np.log(scored["predicted_share"] / true))) < 0.12
    assert ((scored["predicted_share_low"] <= true) & (scored["predicted_share_high"] >= true)).mean() > 0.7


def test_each_persons_part_worths_and_their_camps_are_recovered(survey, results):
    table = results.study.part_worths()
    assert table["respondent"].to_list() == [str(each) for each in range(500)]
    grinder = table["grinder = yes"] - table["grinder = no"]
    assert np.corrcoef(grinder, survey.part_worths[:, 7])[0, 1] > 0.7
    assert grinder.mean() == pytest.approx(survey.part_worths[:, 7].mean(), abs=0.2)
    camps = table.with_columns(camp=survey.camp).group_by("segment").agg(pl.col("camp").mean(), pl.len())
    assert np.average(np.maximum(camps["camp"], 1 - camps["camp"]), weights=camps["len"]) > 0.85
    tastes = results.metrics["tastes"]
    assert tastes["attributes"][0]["attribute"] == "price"
    assert sum(each["importance"] for each in tastes["attributes"]) == pytest.approx(1, abs=1e-4)
    assert "works_at_home" in [trait["attribute"] for each in tastes["segments"] for trait in each["buyers"]]


def test_predict_keeps_the_rows_and_uses_own_answers_and_then_attributes(survey, results):
    machine = {"brand": "Arna", "finish": "Black", "frother": False, "timer": False, "cups": 6, "price": 100}
    pair = pl.DataFrame([machine | {"grinder": each, "pods": not each, "task": 1} for each in (True, False)])
    people = pl.DataFrame({"respondent": range(502), "works_at_home": [None] * 500 + [True, False]})
    table = pair.join(people, how="cross").sample(fraction=1, shuffle=True, seed=0)
    predicted = results.study.predict(table)
    assert_frame_equal(predicted.drop("probability"), table)
    assert (
        predicted.group_by("respondent").agg(pl.sum("probability"))["probability"].max() < 1
    )  # nothing has the rest
    beans = predicted.filter("grinder").sort("respondent")["probability"].to_numpy()
    assert beans[:500][survey.camp].mean() > beans[:500][~survey.camp].mean() + 0.3
    assert beans[500] > beans[501] + 0.1


def test_concepts_take_shown_levels_keep_the_prohibition_and_pay_for_their_features(results):
    concepts, best = results.concepts, results.gaps.row(0, named=True)
    assert set(concepts["price"]) <= set(PRICES) and set(concepts["cups"]) <= set(CUPS)
    assert not (concepts["grinder"] & concepts["pods"]).any()
    assert not results.study.score(pl.DataFrame([best | {"grinder": True, "pods": True}]))["feasible"].item()
    assert results.metrics["settings"]["search"]["objective"] == "profit"
    assert best["price"] > best["predicted_cost"] > PRICES[0]
    by_share = results.study.search(objective="share", gaps=3, samples=500)
    assert (by_share["price"] >= by_share["predicted_cost"]).all()


def test_the_search_finds_the_best_of_every_design_that_could_be_shown():
    study = run_study(simulate_survey(150, 8, seed=1).market, search=FEW_SAMPLES).study
    every = to_frame(draw_machines(60_000, np.random.default_rng(0))).unique()
    assert every.height == 4 * 3 * 12 * 3 * 5
    scored = study.score(every)
    assert study.score(to_frame(study.gaps))["units_per_1000"][0] == pytest.approx(
        scored["units_per_1000"].max(), rel=1e-4
    )
    assert not scored["beats_ordinary"].any()  # Nothing says what is on sale today.


def test_a_price_rise_loses_buyers_to_nothing_as_it_truly_would(survey, results):
    designs = survey.market.designs
    row = int(designs.columns["price"].argmin())
    prices = designs.columns["price"] + 60 * (np.arange(designs.rows) == row)
    odds = (
        np.exp(survey.utilities(each)).sum(1)
        for each in (designs, replace(designs, columns={**designs.columns, "price": prices}))
    )
    before, after = (np.mean(each / (1 + each)) for each in odds)
    market = results.study.simulate({"edit": {designs.ids[row]: {"price": float(prices[row])}}}).market
    assert results.metrics["data"]["outside_share"] == pytest.approx(1 - before, abs=0.02)
    assert market["growth"] == pytest.approx(after / before - 1, rel=0.3)
    assert market["growth_low"] < market["growth"] < market["growth_high"] < 0


def test_willingness_to_pay_is_the_ratio_of_part_worths_where_everyone_is_alike():
    table = picked(surveys.survey(400, 10), 1.2 * pl.col("zoom") - 0.02 * pl.col("price"))
    worths = run_study(surveys.read(table), search=FEW_SAMPLES).study.worth().filter(attribute="zoom")
    assert worths["worth"].item() == pytest.approx(60, rel=0.12)
    assert worths["worth_low"].item() < worths["worth"].item() < worths["worth_high"].item()


def test_people_who_are_alike_are_found_to_be():
    table = picked(surveys.survey(200, 10), 1.2 * pl.col("zoom") - 0.02 * pl.col("price"))
    attributes = run_study(surveys.read(table), search=FEW_SAMPLES).metrics["tastes"]["attributes"]
    assert max(level["spread"] for each in attributes for level in each["levels"]) < 0.4


def test_a_level_that_only_goes_with_others_is_never_proposed_alone():
    """A rate of zero stands for one of two plans. It looks the best of rates, and no pair of levels rules it out."""
    table = surveys.survey(150, 8).with_columns(
        plan=pl.Series(np.random.default_rng(1).integers(4, size=3600))
    )
    plan = pl.col("plan")
    table = table.with_columns(rate=(plan > 1) * (2 * plan + 3), hourly=plan == 0, seasonal=plan == 1)
    table = picked(table, -0.5 * pl.col("rate") - 4.5 * (plan < 2)).drop("plan")
    concepts = run_study(surveys.read(table), search=FEW_SAMPLES).concepts
    assert ((concepts["rate"] == 0) == (concepts["hourly"] ^ concepts["seasonal"])).all()


def test_costs_in_the_tasks_decide_which_features_pay():
    table = surveys.survey(200, 8).with_columns(cost=40 + 150 * pl.col("zoom") + 2 * pl.col("years"))
    table = picked(table, 0.5 * pl.col("zoom") + 0.3 * pl.col("years") - 0.02 * pl.col("price"))
    best = run_study(surveys.read(table, cost="cost")).gaps.row(0, named=True)
    assert (best["zoom"], best["years"]) == (False, 5) and best["price"] > 79
    assert best["predicted_cost"] == pytest.approx(50, abs=0.5)


def test_a_panels_products_keep_their_own_appeal_and_a_missing_pair_is_a_concept():
    rng, products = np.random.default_rng(0), ["A small", "A large", "B small", "B large", "C small"]
    table = pl.DataFrame({"respondent": range(120)}).join(pl.DataFrame({"task": range(15)}), how="cross")
    table = table.join(pl.DataFrame({"item": products, "appeal": [1.0, -1, -1, 1, 0]}), how="cross")
    table = table.with_columns(
        brand=pl.col("item").str.head(1),
        size=pl.col("item").str.tail(5),
        price=rng.uniform(2, 3, table.height).round(2),
    )
    table = picked(table, pl.col("appeal") - 2 * pl.col("price")).drop("appeal")
    results = run_study(surveys.read(table, design_id="item"), search=FEW_SAMPLES)
    shares = results.study.simulate({"drop": "C small"}).shares.join(
        table.group_by(design="item").agg(pl.mean("chosen")), "design"
    )
    np.testing.assert_allclose(shares["share_before"], shares["chosen"], atol=0.03)
    assert results.gaps.select("brand", "size").rows() == [("C", "large")]


def test_a_backtest_holds_out_whole_people_and_the_others_last_tasks(survey):
    market = simulate_survey(200, 9).market
    split, tasks = make_split(market, "random-0"), market.tasks
    is_stranger = np.isin(tasks.buyer, tasks.buyer[split.task_side == Side.ENTRANT])
    assert 0.1 < is_stranger.mean() < 0.3 and (split.task_side[is_stranger] == Side.ENTRANT).all()
    assert ((split.task_side == Side.TEST) == (tasks.later < 2))[~is_stranger].all()
    results = run_study(market, split, search=FEW_SAMPLES)
    known = results.metrics["backtest"]["tasks"]["known_people"]["models"]
    assert known["model"]["log_loss"] < known["population"]["log_loss"] < known["chance"]["log_loss"]
    assert results.metrics["paper"]["table_1"]["existing"]["top_1"] == known["model"]["top_1"]

    # Whatever was picked in the held-out tasks, the fit is the same.
    other = replace(tasks, chosen=np.where(split.training_tasks, tasks.chosen, 0).astype(np.int32))
    assert_frame_equal(run_study(replace(market, tasks=other), split, search=FEW_SAMPLES).gaps, results.gaps)
    leaky = replace(split, task_side=np.where(tasks.later == 0, Side.FIT, split.task_side))
    assert leaky.summary(market)["leaked_rows"] >= 200


def test_picks_made_at_random_fail_the_check():
    results = run_study(surveys.read(surveys.survey(100, 8)), search=FEW_SAMPLES)
    assert not results.metrics["checks"]["beats_popularity"]["passed"]
    assert any(
        each["tone"] == "bad" and "no better than chance" in each["text"]
        for each in results.metrics["verdict"]
    )


def test_what_needs_purchases_is_refused(survey):
    with pytest.raises(InputError, match="learns from purchases alone"):
        run_study(survey.market, model=ModelSettings("paper"))
    with pytest.raises(InputError, match="has tasks and no purchases"):
        make_split(survey.market, "mine", SplitRule(hold_out={"brand": "Arna"}))


def test_a_stored_study_of_tasks_gives_the_same_answers(survey, results, tmp_path):
    results.write(tmp_path)
    loaded, table = Study.load(tmp_path, "cpu"), long_table(survey.market.tasks)[:400]
    for ask in (lambda each: each.predict(table), lambda each: each.score(table[:5]), Study.part_worths):
        assert_frame_equal(ask(loaded), ask(results.study), check_exact=True)
    assert_pinned("model-tasks", tmp_path / "model" / "model.json")
    assert_pinned("study-tasks", tmp_path / "model" / "study.json")
