import numpy as np
import polars as pl
import pytest

from gap_core import ModelSettings, SearchSettings, ingest, make_split, read_market_file, run_study
from gap_core.ingest.conform import to_frame
from tests.sales import study_of as quick_study_of


def study_of(folder, tmp_path, split, settings=None):
    spec = read_market_file(folder / "market.toml")
    market = ingest(spec, tmp_path)
    return market, run_study(
        market, make_split(market, split, spec.split_rule(split)), settings, SearchSettings(samples=1000)
    )


def assert_sensible(market, concepts):
    designs = to_frame(market.designs)
    for name in designs.columns:
        assert concepts[name].null_count() == 0
        if designs[name].dtype.is_numeric():
            assert concepts[name].is_between(designs[name].min(), designs[name].max()).all(), name
        else:
            assert set(concepts[name]) <= set(designs[name])


@pytest.mark.parametrize("split", ["random-0", "since-2008"])
def test_philadelphia(real_markets, tmp_path, split):
    market, results = study_of(real_markets / "philadelphia", tmp_path, split)
    assert_sensible(market, results.concepts)
    assert set(results.concepts["cylinders"]) <= set(range(3, 9))
    assert (results.concepts["engine_litres_min"] <= results.concepts["engine_litres_max"]).all()
    assert results.metrics["checks"]["no_leak_between_splits"]["passed"]
    assert 0.05 < results.metrics["headline"]["gain_over_popularity"] < 0.3  # much more would be a leak
    assert results.metrics["feasibility"]["auc"] > 0.9
    # Its market file names no brand, and a dropped design's buyers mostly keep to its body type.
    assert market.roles.brand == "brand"
    shares = results.study.simulate({"drop": "Ford F150"}).shares
    bodies = dict(zip(market.designs.ids, to_frame(market.designs)["body"], strict=True))
    gains = shares.filter(pl.col("share_change") > 0)
    kept = gains.filter(pl.col("design").replace_strict(bodies) == "Pick-up truck")
    assert kept["share_change"].sum() > 0.5 * gains["share_change"].sum()


def test_france_where_dearer_cars_look_better_liked(real_markets, tmp_path):
    market, results = study_of(real_markets / "france", tmp_path, "all", ModelSettings(epochs=3))
    assert_sensible(market, results.concepts)
    assert results.metrics["training"]["gain"] > 0.12
    designs = to_frame(market.designs)
    shares = [
        results.study.score(designs.with_columns(pl.col("price_eur") * factor))["predicted_share"]
        for factor in (0.8, 1, 1.2)
    ]
    assert (np.diff(shares, axis=0) < 0).all()
    for name in ("RENAULT CLIO", "BMW Z3", "PEUGEOT 306"):
        after = results.study.simulate({"add": {"Copy": {"based_on": name}}}).shares.filter(
            pl.col("design").is_in([name, "Copy"])
        )
        assert after["share_after"].sum() <= 1.1 * after["share_before"].sum()
    assert results.gaps["brand"].n_unique() > 2
    losers = 0
    for index in np.argsort(-market.sales())[:20].tolist():
        edit = {market.designs.ids[index]: {"power_hp": 1.1 * designs["power_hp"][index]}}
        losers += results.study.simulate({"edit": edit}).shares["share_change"][index] < 0
    assert losers <= 2


def test_orange_juice_where_eleven_designs_could_fit_any_pattern(real_markets, tmp_path):
    """The brands with two designs are the big ones, but a second design does not make a small brand big."""
    market = ingest(read_market_file(real_markets / "orange-juice" / "market.toml"), tmp_path)
    fitted = quick_study_of(market, hidden_tastes=True).fitted
    again = fitted.simulator.shares(fitted.model.demand.value_by_attributes(fitted.model.designs))
    for name in ("Florida Gold 64", "Florida's Natural 64", "Tree Fresh 64"):
        assert 0.015 < again[market.designs.ids.index(name)] < 0.05  # Each usually has about 3%.
    assert fitted.model.figures["price_source"] == "within designs"
