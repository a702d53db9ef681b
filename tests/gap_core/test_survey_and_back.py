"""A survey that a study writes, and the study that its answers and the purchases make together."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from benchmarks.new_trait import with_survey
from gap_core import InputError, SearchSettings, Study, ingest, read_market_file, run_study
from gap_core.ingest.conform import to_frame
from gap_core.simulator.new_trait import simulate_new_trait_market
from tests import surveys
from tests.markets import QUICK, hurried
from tests.pinned import assert_pinned

KEYS, FEW_SAMPLES = ["respondent", "task", "alternative"], SearchSettings(samples=500, gaps=3)


@pytest.fixture(scope="module")
def simulated():
    return simulate_new_trait_market(102, rows=8000, designs=80)


@pytest.fixture(scope="module")
def before(simulated):
    with hurried():
        return run_study(simulated.lifelike.market, model=QUICK["best"], search=FEW_SAMPLES).study


@pytest.fixture(scope="module")
def after(simulated, before):
    with hurried():
        return run_study(with_survey(simulated, before), search=FEW_SAMPLES)


def test_a_survey_is_efficient_and_shows_the_new_levels_on_buildable_designs(before, simulated):
    levels = {"Body": "Camper", "seats": 9, "tow_bar": "yes", "warranty": [3, 7]}
    survey = before.survey(
        levels, attributes=["price", "length_cm", "weight_kg"], respondents=40, tasks=8, alternatives=3
    )
    tasks = survey.tasks
    shown = {"body", "seats", "tow_bar", "warranty", "price", "length_cm", "weight_kg"}
    assert set(tasks.columns) == {*KEYS, *shown, "chosen"}
    assert tasks.height == 40 * 8 * 3 == tasks.select(KEYS).n_unique() == tasks.drop("alternative").n_unique()
    for is_new in (tasks["body"] == "Camper", tasks["seats"] == 9, tasks["tow_bar"], tasks["warranty"] == 7):
        assert 0.35 < is_new.mean() < 0.65
    assert set(tasks["warranty"]) == {3, 7}
    assert np.corrcoef(tasks["length_cm"], tasks["weight_kg"])[0, 1] > 0.85
    assert survey.d_error < 0.95 * survey.random_d_error


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ({"levels": {"bodi": "Camper"}}, "Did you mean 'body'"),
        ({"levels": {"body": "Sedam"}}, "has no level 'Sedam'"),
        ({"levels": {"seats": "many"}}, "is a number"),
        ({"levels": {"task": "yes"}}, "a column 'task' of its own"),
        ({"attributes": ["hybrid"]}, "only 2 different designs"),
        ({"tasks": 500}, "1 to 50 tasks"),
    ],
)
def test_a_survey_that_cannot_be_meant_is_refused(before, asked, message):
    with pytest.raises(InputError, match=message):
        before.survey(**{"respondents": 2} | asked)


def test_a_follow_up_survey_joins_the_studys_own_tasks(tmp_path):
    first = surveys.with_none_rows(surveys.survey(30, 6))
    study = run_study(surveys.read(first, none={"brand": "none"}), search=FEW_SAMPLES).study
    second = study.survey(respondents=10, tasks=4, alternatives=2).tasks
    first.drop("alternative").write_csv(tmp_path / "a.csv")
    second.with_columns(chosen=(pl.col("alternative") == 1).cast(int)).write_csv(tmp_path / "b.csv")
    keys = surveys.KEYS | {"name": "both", "choices": "*.csv", "ignore": "alternative"}
    lines = [*(f'{key} = "{value}"' for key, value in keys.items()), 'none = { brand = "none" }']
    (tmp_path / "market.toml").write_text("\n".join(lines))
    tasks = ingest(read_market_file(tmp_path / "market.toml"), tmp_path / "typed").tasks
    assert (tasks.buyers.rows, len(tasks), tasks.offers_nothing.all()) == (40, 220, True)
    assert tasks.shown.attribute("zoom").kind == "binary"


def test_purchases_fix_todays_shares_and_who_buys(simulated, after):
    market = simulated.lifelike.market
    fitted = after.study.fitted
    sales = dict(zip(market.designs.ids, market.sales() / 8000, strict=True))
    actual = np.array([sales[each] for each in fitted.designs.ids])
    np.testing.assert_allclose(fitted.simulator.current_shares, actual, rtol=0.01, atol=1e-4)
    chances = after.study.predict(to_frame(market.buyers)[:1500]).select(market.designs.ids).to_numpy()
    bought = market.choices.design[:1500]
    assert np.log(chances[range(1500), bought] / (market.sales() / 8000)[bought]).mean() > 0.03


def test_the_survey_finds_the_gap_that_purchases_could_not_see(simulated, before, after):
    assert not simulated.has_trait(before.gaps).any()
    gaps = after.study.gaps
    assert simulated.has_trait(gaps)[0]
    assert (
        after.gaps["predicted_share_low"][0]
        < simulated.true_shares(gaps)[0]
        < after.gaps["predicted_share_high"][0]
    )
    assert "solar_roof yes" in after.metrics["gaps"][0]["summary"]


def test_the_survey_gives_the_price_effect(before, after):
    assert before.fitted.model.figures["price_source"] == "prior"
    assert after.metrics["training"]["price_source"] == "survey"
    design = after.study.fitted.designs.ids[0]
    price = after.study.fitted.designs.label("price", 0)
    row = after.study.simulate({"edit": {design: {"price": price * 1.02}}}).shares.row(0, named=True)
    stated = after.study.elasticities(design=design)["elasticity"][0]
    assert np.log(row["share_after"] / row["share_before"]) / np.log(1.02) == pytest.approx(stated, rel=0.1)
    assert after.metrics["training"]["price_elasticity"] == pytest.approx(-1.5, abs=0.6)


def test_purchases_need_no_attributes_beside_a_survey(simulated):
    market, rng = simulated.lifelike.market, np.random.default_rng(0)
    designs = to_frame(market.designs).select(
        "brand", "power_hp", "price", model=pl.Series(market.designs.ids)
    )
    answers = surveys.survey(40).with_columns(
        brand=rng.choice(designs["brand"], 720), price=rng.choice(designs["price"], 720)
    )
    bought = designs[market.choices.design].select("model")
    joint = surveys.read(answers, purchases=bought, designs=designs, design_id="model")
    assert not joint.describes_buyers and joint.buyers.people() == 8000


def test_a_stored_joint_study_gives_the_same_answers(after, tmp_path):
    after.write(tmp_path)
    designs = to_frame(after.study.gaps)
    assert_frame_equal(
        Study.load(tmp_path, "cpu").score(designs), after.study.score(designs), check_exact=True
    )
    assert_pinned("model-joint", tmp_path / "model" / "model.json")
