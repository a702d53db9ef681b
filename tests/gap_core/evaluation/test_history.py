"""The backtests of a market with a history, against naive computations on the same rows."""

from collections import defaultdict
from dataclasses import replace
from statistics import fmean, median

import numpy as np
import pytest

from gap_core import InputError, ModelSettings, SearchSettings, make_split, run_study
from gap_core.config.settings import SplitRule
from gap_core.data.splits import Side, split_choices
from gap_core.evaluation.choice import choice_backtest
from gap_core.evaluation.entrants import entrant_choices
from gap_core.evaluation.history import history_backtest
from gap_core.evaluation.metrics import share_parts
from gap_core.ingest.launches import launch_periods
from gap_core.planning.prose import card_text
from gap_core.simulator.lifelike_totals import simulate_lifelike_totals
from gap_core.simulator.priced import simulate_priced_market
from tests.gap_core.evaluation.histories import purchases_by_year, quickly_fitted

START = 5


@pytest.fixture(scope="module")
def market():
    return simulate_priced_market(1, periods=8, regions=2, designs=64, inflation=0.05).market


@pytest.fixture(scope="module")
def split(market):
    return make_split(market, "later", SplitRule(launched_from=START))


@pytest.fixture(scope="module")
def studied(market, split):
    return run_study(market, split, ModelSettings(hidden_tastes=False), SearchSettings(2, 200), device="cpu")


def shares_by_offer(market):
    """{(design, region, period): share}."""
    history, sales = market.history, market.offer_sales()
    totals = np.bincount(market.offers.choice_set, sales)
    return {
        (market.designs.ids[design], history.regions[history.region[s]], int(history.period[s])): sold
        / totals[s]
        for design, s, sold in zip(market.offers.design, market.offers.choice_set, sales, strict=True)
    }


def naive_launches(shares):
    """{(design, region, first full period): share}."""
    periods = defaultdict(list)
    for design, region, period in shares:
        periods[design, region].append(period)
    return {
        (*key, min(seen) + 1): shares[*key, min(seen) + 1]
        for key, seen in periods.items()
        if min(seen) > 1 and min(seen) + 1 in seen
    }


def judged(backtest):
    return {(e["name"], e["region"], int(e["period"])): e["actual"] for e in backtest["shares"]["designs"]}


def test_launches_are_judged_in_their_first_full_period(market, studied):
    launches, backtest = naive_launches(shares_by_offer(market)), studied.metrics["backtest"]
    later = {key: share for key, share in launches.items() if key[2] > START}
    assert later and judged(backtest) == pytest.approx(later)
    guess = median(share for key, share in launches.items() if key[2] < START)
    assert backtest["shares"]["designs"][0]["guess"] == pytest.approx(guess)
    assert len(launch_periods(market)) == len(launches)


def test_later_periods_beat_each_designs_earlier_share(market, studied):
    shares, backtest = shares_by_offer(market), studied.metrics["backtest"]
    earlier, sets = defaultdict(list), defaultdict(dict)
    for (design, region, period), share in shares.items():
        if period < START:
            earlier[design, region].append(share)
        else:
            sets[region, period][design] = share
    errors, guess = [], backtest["shares"]["designs"][0]["guess"]
    for (region, _), actual in sets.items():
        plain = np.array([fmean(earlier[design, region] or [guess]) for design in actual])
        errors.append(np.abs(plain / plain.sum() - list(actual.values())).sum() / 2)
    later = backtest["later_periods"]
    assert (later["sets"], later["plain_error"]) == (len(sets), pytest.approx(fmean(errors)))
    assert later["error"] < later["plain_error"]


def test_later_sales_change_no_forecast(market, split, studied):
    noise = np.random.default_rng(0).integers(1, 9, len(market.choices))
    counts = np.where(market.choices.period >= START, noise * market.choices.count, market.choices.count)
    other = replace(market, choices=replace(market.choices, count=counts.astype(np.float32)))
    ours = studied.metrics["backtest"]["shares"]["designs"]
    theirs = share_parts(quickly_fitted(other, split), other, split)["shares"]["designs"]
    for name in ("predicted", "low", "high", "lift", "guess"):
        assert [each[name] for each in theirs] == pytest.approx([each[name] for each in ours], rel=1e-4)
    assert [each["actual"] for each in theirs] != [each["actual"] for each in ours]


def test_a_split_of_one_period_judges_only_its_launches(market, studied):
    backtest = history_backtest(studied.study.fitted, market, make_split(market, f"launches-{START}"))
    own = {key: share for key, share in judged(studied.metrics["backtest"]).items() if key[2] == START + 1}
    assert own and judged(backtest) == own
    assert backtest["later_periods"]["periods"] == 2


def test_a_held_out_design_is_judged_once_in_each_region(market):
    side = np.zeros(market.designs.rows, np.int8)
    launched = int(np.flatnonzero(market.designs.available_from == START)[0])
    side[[20, launched]] = Side.TEST
    split = split_choices(market, "two", side)
    backtest = history_backtest(quickly_fitted(market, split), market, split)
    assert set(judged(backtest)) == {
        (market.designs.ids[design], region, period)
        for design, period in ((20, 8), (launched, START + 1))
        for region in market.history.regions
    }
    assert backtest["later_periods"] is None


def test_plain_totals_are_not_judged_on_buyers(studied, tmp_path):
    metrics = studied.metrics
    assert not {"fit_converged", "beats_popularity"} & metrics["checks"].keys()
    assert metrics["backtest"]["choice"] is metrics["paper"]["table_1"] is None
    studied.write(tmp_path)
    page = (tmp_path / "report.html").read_text(encoding="utf-8").partition("<script")[0]
    assert "From the sales of 64 designs over 8 periods in 2 regions" in page
    assert "Did it foresee real launches?" in page
    assert not [words for words in ("popularity", "Log-loss", "second_choice", "Purchases") if words in page]


def test_a_history_needs_later_periods_but_no_launch():
    market = simulate_lifelike_totals(periods=3, designs=20, purchases=500).market
    steady = replace(market, designs=replace(market.designs, available_from=np.ones(market.designs.rows)))
    assert not make_split(steady, "later", SplitRule(launched_from=3)).design_side.any()
    with pytest.raises(InputError, match="leaves no later period to test on"):
        make_split(steady, "later", SplitRule(launched_from=4))
    with pytest.raises(InputError, match="run from 'launches-2' to 'launches-3'"):
        make_split(market, "launches-1")


def test_changing_fortunes_do_not_pass_for_buyers_tastes(tmp_path):
    """Buyers' attributes say nothing here, so a model that knows each year's shares must gain nothing by that."""
    market = purchases_by_year(tmp_path, 'region = "area"')
    split = make_split(market, "random-0")
    fitted = quickly_fitted(market, split, epochs=2, method="best")
    models = choice_backtest(fitted, market, split)["models"]
    assert abs(models["popularity"]["gain"]) < 0.02
    rows = split.rows(Side.TEST)
    pooled = market.sales(split.training_rows) / market.purchase_count(split.training_rows)
    assert models["model"]["log_loss"] < -np.log(pooled[market.choices.design[rows]]).mean() - 0.1
    assert len(entrant_choices(fitted, market, split)["rho_squared"]) == len(split.designs(Side.TEST))


def test_purchases_with_no_history_have_launch_splits_too(tmp_path):
    market = purchases_by_year(tmp_path)
    split = make_split(market, "launches-2022")
    shares = share_parts(quickly_fitted(market, split, epochs=2, method="paper"), market, split)["shares"]
    assert market.history is None
    assert sorted(each["name"] for each in shares["designs"]) == ["d0", "d1"]
    assert len(split.designs(Side.TEST)) == 4


def test_an_answer_names_its_market(market, studied, caplog):
    study, region, brand = studied.study, market.history.regions[0], studied.gaps["brand"][0]
    study.retire(brand, period=2, region=region)
    assert f"that of period 2, region '{region}'. Units and money are for that one period." in caplog.text
    assert "--region" not in caplog.text
    study.retire(brand, segment={"region": region})
    assert f"period {START - 1}, 2 regions together" in caplog.text and "--region" in caplog.text
    assert any("its conditions: 'advertised'" in each["text"] for each in studied.metrics["verdict"])


def test_a_condition_cannot_be_edited(studied):
    with pytest.raises(InputError, match="'advertised' is a condition"):
        studied.study.simulate({"add": {"Nova": {"based_on": "gap-1", "Advertised": True}}})


def test_totals_give_units_in_a_market_of_fixed_size(studied):
    study = replace(studied.study, fitted=replace(studied.study.fitted, outside_share=0.0))
    scored = study.score(studied.gaps)
    assert scored["units"].to_numpy() == pytest.approx(
        study.fitted.units * scored["predicted_share"].to_numpy(), 1e-4
    )
    assert "Units: " in card_text(study.explain()[0])
