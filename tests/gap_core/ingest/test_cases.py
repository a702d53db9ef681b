"""Made-up files in the forms that real ones take, read as `init` and then `run` would read them."""

import numpy as np
import pytest

from gap_core import run_study
from gap_core.ingest.conform import to_frame
from tests.samples import drafted, names, noted


@pytest.fixture
def case(cases, tmp_path):
    def read(name):
        return drafted(
            tmp_path, next((cases / name).glob("purchases.*")), next((cases / name).glob("designs.*"), None)
        )

    return read


def kinds(table):
    return {each.name: each.kind for each in table.attributes}


def test_company_as_brand(case):
    market, spec = case("company-as-brand")
    assert (spec.brand, spec.design_id, market.designs.rows) == ("Company", ("Company", "model"), 25)


def test_dual_values(case):
    market, _ = case("dual-values")
    assert to_frame(market.designs).select("city_mpg", "road_mpg")[4:6].rows() == [(19, 26), (None, None)]
    assert "'city_mpg' ('21/64'), 'road_mpg' ('27/70')" in noted(market)


def test_flat_brand_only(case):
    market, spec = case("flat-brand-only")
    assert (names(market.designs), spec.price) == (["Make", "Range", "Price ($)"], "Price ($)")


def test_flat_sales_roles(case):
    market, spec = case("flat-sales-roles")
    assert spec.price == "Price ($)"
    assert kinds(market.buyers) == {"age": "real"} | dict.fromkeys(
        ["area", "Census Tract", "Voting District"], "categorical"
    )


def test_full_market(case):
    results = run_study(case("full-market")[0])
    assert results.gaps.is_empty() and "no gap" in results.metrics["verdict"][0]["text"]
    shares = results.study.simulate({"drop": ["m0"]}).shares
    assert shares["share_after"].sum() == pytest.approx(1) and shares["share_after"][0] == 0


def test_multi_select(case):
    buyers = to_frame(case("multi-select")[0].buyers).select("^used_at.*$")
    assert buyers.width == 6
    assert [name[9:] for name, used in buyers.row(0, named=True).items() if used] == ["Cafe", "Gym", "School"]


def test_price_with_unit_in_name(case):
    assert case("price-with-unit-in-name")[1].price == "Showroom_Price(in thousands)"


def test_qualtrics_headers(case):
    buyers = case("qualtrics-headers")[0].buyers
    assert (buyers.rows, kinds(buyers)) == (400, {"Q2": "real", "Q3": "categorical"})


def test_spec_two_row_header(case):
    market, spec = case("spec-two-row-header")
    assert (market.designs.rows, spec.ignore) == (24, ("Model Year",))
    assert names(market.designs) == ["Make", "Engine (L)", "Fuel use Town", "Fuel use Road"]


def test_stata_spss(case):
    assert case("stata-spss")[0].buyers.attribute("area").levels == ("City", "Rural", "Town")


def test_survey_scale_with_words(case):
    levels = case("survey-scale-with-words")[0].buyers.attribute("cups_a_day").levels
    assert set(levels) == {"Under 1", "1", "2", "3", "4", "Over 4"}


def test_surveymonkey_headers(case):
    buyers = to_frame(case("surveymonkey-headers")[0].buyers)
    uses = buyers.select(f"What do you use it for? {use}" for use in ("Work", "Games", "Photos"))
    assert (uses.height, uses.row(0), uses.row(2)) == (400, (False, False, True), (False, True, True))


def test_thousands_points(case):
    prices = case("thousands-points")[0].designs.columns["price"]
    assert 10_000 < prices.min() < prices.max() < 100_000 and 28_000 in prices


def test_units(case):
    market, _ = case("units")
    assert to_frame(market.designs).select("weight", "battery").row(1) == (1.05, 3050)
    assert "'weight' (kg), 'battery' (mAh)" in noted(market)


def test_units_mixed(case):
    market, _ = case("units-mixed")
    designs = to_frame(market.designs).select("power", "screen", "ram", "price_gulf")
    assert designs[2:4].rows() == [(74, 5.2, 8, 1170), (81, None, 16, 1205)]
    assert np.isnan(market.designs.columns["power"][20]) and "'power' ('bhp')" in noted(market)
