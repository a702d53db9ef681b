"""Histories that lack something, or have something unusual, from the table to the report."""

import re

import numpy as np
import polars as pl
import pytest

from gap_core import InputError, Study, make_split
from gap_core.data.splits import Side
from gap_core.ingest.conform import conform, to_frame
from gap_core.search.constants import UNTRIED_BONUS
from gap_core.search.proposals import Proposals
from gap_core.search.space import Constraints, DesignSpace
from tests.sales import actual_shares, offers, results_of, shares_of, sold, study_of, totals

YEAR, COUNTRY = pl.col("year"), pl.col("country")
TABLE = sold(offers(5))


def reported(market, folder, split="all", **settings):
    """Return the study as it is read back from its results."""
    results = results_of(market, split, **settings)
    results.write(folder)
    page = (folder / "report.html").read_text(encoding="utf-8").partition("<script")[0]
    assert not re.findall(r"\b(?:nan|inf)\b|\bNone\b(?! [a-z])", page)
    assert len(results.concepts) and results.gaps["predicted_share"].is_between(0, 1, closed="none").all()
    return Study.load(folder, "cpu")


def test_one_period_of_totals_is_enough(tmp_path):
    table = TABLE.filter(year=5, country="Italy")
    study = reported(totals(table, period=None, region=None, conditions=[]), tmp_path, hidden_tastes=True)
    assert shares_of(study) == pytest.approx(actual_shares(table), rel=0.01)
    assert study.fitted.model.figures["price_source"] == "prior"
    with pytest.raises(InputError, match="A region was asked for, but the market has none"):
        shares_of(study, region="Italy")


def test_a_handful_of_totals_always_leaves_some_to_fit_and_some_to_validate_on():
    for first in range(0, 12, 2):
        market = totals(TABLE[first : first + 6], period=None, region=None, conditions=[])
        split = make_split(market, "all")
        assert min(len(split.rows(side)) for side in (Side.FIT, Side.VALIDATION)) >= 2


def test_totals_need_no_price_and_no_brand(tmp_path):
    market = totals(
        TABLE, price=None, brand=None, design_columns=["power", "litres"], potential_buyers="buyers"
    )
    study = reported(market, tmp_path, hidden_tastes=True)
    assert shares_of(study) == pytest.approx(actual_shares(TABLE, year=5), rel=0.01)
    with pytest.raises(InputError, match="price"):
        study.elasticities()


def test_regions_may_start_late_or_stop_early_and_sell_fractions(tmp_path):
    table = sold(offers(5, 3)).filter((COUNTRY != "Spain") | (YEAR > 3), (COUNTRY != "Wales") | (YEAR < 3))
    table = table.with_columns(pl.col("units", "buyers") / 1e5)
    study = reported(totals(table, potential_buyers="buyers"), tmp_path)
    assert shares_of(study) == pytest.approx(actual_shares(table, year=5), rel=0.01)
    assert shares_of(study, region="Wales") == pytest.approx(
        actual_shares(table, year=2, country="Wales"), rel=0.01
    )
    units = study.simulate({"drop": "M00"}).market["units_before"]
    assert units == pytest.approx(table.filter(year=5)["units"].sum(), rel=1e-4)
    with pytest.raises(InputError, match="no sales in 'Spain' by 3"):
        shares_of(study, period=3, region="Spain")


def test_the_papers_method_runs_on_totals(tmp_path):
    table = TABLE.filter((pl.col("model") != "M00") | (YEAR > 2))
    study = reported(totals(table), tmp_path, method="paper", hidden=(16,), features=4)
    for year in (2, 5):
        shares = shares_of(study, period=year, region="Spain")
        assert shares.keys() == actual_shares(table, year=year).keys()


@pytest.fixture(scope="module")
def purchases():
    """Those over 45 favour Aro, and the others Bex. One design is launched in the third year."""
    rng, table = np.random.default_rng(0), offers(3, designs=8)
    table = table.filter((pl.col("model") != "M00") | (YEAR > 2))
    leaning = pl.col("make").replace_strict({"Aro": 1, "Bex": -1}, default=0)
    table = pl.concat(
        sold(table.with_columns(pl.col("appeal") + sign * leaning, age=age), growth=0)
        for sign, age in ((-1, 20), (1, 45))
    )
    bought = table[rng.choice(len(table), 3000, p=table["units"] / table["units"].sum())]
    return bought.with_columns(units=1, age=bought["age"] + rng.integers(25, size=len(bought)))


@pytest.fixture(scope="module")
def surveyed(purchases, tmp_path_factory):
    market = totals(purchases, "age", quantity=None)
    return reported(market, tmp_path_factory.mktemp("purchases"), epochs=2, hidden=(8,))


def test_purchases_with_a_history_have_each_periods_shares_and_their_buyers_tastes(purchases, surveyed):
    assert shares_of(surveyed, period=2) == pytest.approx(actual_shares(purchases, year=2), abs=0.02)
    buyers = pl.DataFrame({"age": [25, 65], "year": 3, "country": "Italy"})
    young, old = surveyed.predict(buyers).select(pl.col("M00") + pl.col("M04")).to_series()
    assert old > 3 * young


def test_each_buyer_is_predicted_in_their_own_period_and_region(purchases, surveyed):
    chances = surveyed.predict(purchases["age", "year", "country"])
    assert chances.sum_horizontal().to_numpy() == pytest.approx(1, abs=1e-5)
    assert ((chances["M00"] > 0) == (purchases["year"] == 3)).all()
    for year, country in ((1, "Italy"), (3, "Spain")):
        own = chances.filter((purchases["year"] == year) & (purchases["country"] == country))
        predicted = {name: share for name, share in own.mean().row(0, named=True).items() if share}
        assert predicted == pytest.approx(shares_of(surveyed, period=year, region=country), abs=0.01)


def test_a_buyer_of_no_region_may_be_of_any_in_proportion_to_its_sales(purchases, surveyed):
    sales = purchases.filter(year=3).group_by("country").len().sort("country")
    buyers = pl.DataFrame({"age": 40, "year": 3, "country": [*sales["country"], None]})
    *in_each, in_any = surveyed.predict(buyers).to_numpy()
    assert in_any == pytest.approx(np.average(in_each, 0, sales["len"]), abs=1e-4)


def test_sales_in_millions_are_enough_buyers_for_a_segment():
    study = study_of(totals(TABLE.with_columns(pl.col("units") / 1e6)))
    assert shares_of(study, segment={"country": "Italy"}) == pytest.approx(
        actual_shares(TABLE, year=5, country="Italy"), rel=0.01
    )


def test_a_brand_that_has_left_the_market_gets_no_gap_unless_it_is_named():
    results = results_of(totals(TABLE.filter((YEAR < 4) | pl.col("make").is_in(["Aro", "Bex"]))))
    assert set(results.concepts["make"]) == {"Aro", "Bex"}
    assert set(results.study.search(brand="Dune", gaps=1, samples=100)["make"]) == {"Dune"}


def test_a_place_that_a_retired_design_filled_is_unserved_but_not_untried():
    is_giant = pl.col("model") == "M00"
    table = TABLE.with_columns(pl.when(is_giant).then(400.0).otherwise("power").alias("power"))
    fitted = study_of(totals(table.filter(~is_giant | (YEAR < 3)))).fitted
    giant = to_frame(fitted.designs)[0]
    both = pl.concat([giant, giant.with_columns(power=30.0)], how="vertical_relaxed")
    designs = fitted.model.encode(conform(both, fitted.designs.attributes, fitted.roles, "designs").table)
    assert fitted.distance.is_unserved(designs).all()
    bonus = Proposals(fitted, DesignSpace(fitted.model, Constraints())).log_bonus(designs)
    assert bonus.exp().tolist() == pytest.approx([1, UNTRIED_BONUS])


def test_a_buyer_of_no_period_faces_todays_market_and_one_from_before_it_began_is_refused(surveyed):
    buyers = pl.DataFrame({"age": 40, "year": [3, None], "country": "Spain"})
    today, undated = surveyed.predict(buyers).to_numpy()
    assert undated == pytest.approx(today)
    with pytest.raises(InputError, match="Buyer 1 has the year 0, when no design was on offer"):
        surveyed.predict(buyers.with_columns(year=0))


def test_a_region_is_a_segment_even_where_nothing_else_is_known_of_its_buyers(purchases):
    study = study_of(totals(purchases, quantity=None))
    assert shares_of(study, segment={"country": "Italy"}) == pytest.approx(
        shares_of(study, region="Italy"), rel=1e-4
    )
