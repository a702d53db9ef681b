"""A market with a history, and a study of it, are the same once saved and loaded."""

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from gap_core import Study, load_market
from gap_core.storage.market import save_market
from tests.pinned import assert_pinned
from tests.sales import offers, results_of, sold, totals
from tests.samples import offers_of

YEAR, MODEL = pl.col("year"), pl.col("model")


@pytest.fixture(scope="module")
def market():
    """It has every part that a history may have."""
    table = sold(offers(6).filter((MODEL != "M00") | (YEAR < 4), (MODEL != "M01") | (YEAR > 2)))
    table = table.with_columns(
        cost=0.6 * pl.col("list_price"),
        wage=pl.col("price") / pl.col("list_price"),
        power=(pl.col("power") * 1.1**YEAR).round(1),
    )
    return totals(table, potential_buyers="buyers", cost="cost", instruments=["wage"])


@pytest.fixture(scope="module")
def saved(market, tmp_path_factory):
    results, folder = results_of(market, hidden_tastes=True), tmp_path_factory.mktemp("history")
    results.write(folder)
    save_market(market, folder / "model")
    return results, folder


@pytest.mark.parametrize("artefact", ["market", "model", "study"])
def test_the_stored_keys_of_a_history_are_pinned(saved, artefact):
    assert_pinned(f"{artefact}-history", saved[1] / "model" / f"{artefact}.json")


def test_a_loaded_market_has_the_same_offers(market, saved):
    loaded = load_market(saved[1] / "model")
    assert_frame_equal(offers_of(loaded), offers_of(market), check_exact=True)
    assert loaded.history.potential_buyers.tolist() == market.history.potential_buyers.tolist()
    assert (loaded.roles.quantity, loaded.roles.region, loaded.roles.cost) == ("units", "country", "cost")


@pytest.mark.parametrize("where", [{}, {"period": 2, "region": "Spain"}])
def test_a_loaded_study_gives_the_same_answers(saved, where):
    results, folder = saved
    scenario = {"edit": {"M02": {"price": 19_000}}, "drop": "M03", "add": {"New": {"based_on": "M04"}}}

    def answers(study):
        return [
            study.score(results.gaps["make", "power", "litres", "price"], **where),
            study.simulate(scenario, **where).shares,
            study.price("Aro", **where).prices,
            study.elasticities("Aro", **where),
        ]

    for ours, loaded in zip(answers(results.study), answers(Study.load(folder, "cpu")), strict=True):
        assert len(ours)
        assert_frame_equal(loaded, ours, check_exact=True)
