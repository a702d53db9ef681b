"""The laws of a scenario, on random changes to a simulated market that has periods and a `[better]` attribute."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from gap_core import InputError, Study, make_split
from gap_core.ingest.conform import to_frame
from gap_core.model.fitted_market import FittedMarket
from gap_core.planning.prose import simulation_text
from tests.markets import fit, with_periods

ROUNDING = 1e-6
law = settings(max_examples=12, deadline=None, derandomize=True, database=None)
on_sale = st.integers(0, 24).map(lambda number: 2 * number + 1)  # The even designs have left.
factors = st.dictionaries(
    st.sampled_from(["price", "power_hp", "length_cm", "weight_kg"]),
    st.sampled_from([0.8, 0.97, 1.002, 1.02, 1.3]),
    max_size=2,
)
periods = st.sampled_from([None, "all"])


@pytest.fixture(scope="module")
def market(small_market):
    roles = replace(small_market.roles, better={"boot_litres": 1, "litres_per_100km": -1, "hybrid": 1})
    return with_periods(replace(small_market, roles=roles))


@pytest.fixture(scope="module")
def study(market):
    return Study(FittedMarket.of(fit(market), market, make_split(market, "all")), market.designs, [])


@pytest.fixture(scope="module")
def growing(study):
    """The same market, in which buyers may buy nothing."""
    return replace(study, fitted=replace(study.fitted, outside_share=0.6, units=1.0))


def scaled(market, design, by):
    return {name: market.designs.columns[name][design] * factor for name, factor in by.items()}


def version(market, design, by):
    return {"based_on": market.designs.ids[design]} | scaled(market, design, by)


def typed_out(market, design, by):
    return to_frame(market.designs).row(design, named=True) | scaled(market, design, by)


def after(study, scenario, period=None):
    return study.simulate(scenario, period=period).shares["share_after"].to_numpy()


@law
@given(on_sale, factors, factors, st.sampled_from([version, typed_out]), periods)
def test_adding_a_design_raises_no_share_and_dropping_one_lowers_none(
    study, market, design, one, other, how, period
):
    first, second = how(market, design, one), how(market, design, other)
    alone = study.simulate({"add": {"A": first}}, period=period).shares
    both = after(study, {"add": {"A": first, "B": second}}, period)
    dropped = after(study, {"add": {"A": first, "B": second}, "drop": market.designs.ids[design]}, period)
    assert (alone["share_change"][:-1] <= ROUNDING).all()
    assert (both[:-1] <= alone["share_after"].to_numpy() + ROUNDING).all()
    assert (np.delete(dropped - both, design) >= -ROUNDING).all()


@law
@given(on_sale, factors, st.sampled_from([version, typed_out]))
def test_an_exact_copy_adds_at_most_a_tenth(study, market, design, by, how):
    copied = study.simulate({"add": {"Copy": how(market, design, {})}}).shares
    pair = copied["share_after"][design] + copied["share_after"][-1]
    assert 1 <= pair / copied["share_before"][design] <= 1.1
    assert copied["share_after"][design] == pytest.approx(copied["share_after"][-1], rel=1e-3)
    # So does a copy of a design that is itself new.
    new, gone = how(market, design, by), {"drop": market.designs.ids[design]}
    twice = after(study, gone | {"add": {"A": new, "B": new}})[-2:].sum()
    assert 1 - ROUNDING <= twice / after(study, gone | {"add": {"A": new}})[-1] <= 1.1


@law
@given(st.integers(0, 49), factors, periods)
def test_a_successor_equals_an_edit(study, market, design, by, period):
    name = market.designs.ids[design]
    edited = study.simulate({"edit": {name: scaled(market, design, by)}}, period=period)
    succeeded = study.simulate({"drop": name, "add": {"Next": version(market, design, by)}}, period=period)
    columns = ["share_after", "share_after_low", "share_after_high"]
    places = np.where(np.arange(50) == design, 50, np.arange(50))
    np.testing.assert_allclose(succeeded.shares[places, columns], edited.shares[columns], rtol=1e-4)
    np.testing.assert_allclose(
        *(each.brands.sort("brand").drop("brand") for each in (edited, succeeded)), atol=1e-6
    )


@law
@given(
    on_sale, st.sampled_from([1.001, 1.1, 2]), st.sampled_from(["boot_litres", "litres_per_100km"]), factors
)
def test_a_free_improvement_never_loses_share(study, market, design, factor, name, by):
    improved = by | {name: factor ** market.roles.better[name]}
    plain, better = (
        after(study, {"edit": {market.designs.ids[design]: scaled(market, design, each)}})[design]
        for each in (by, improved)
    )
    assert better > plain
    rows = pl.DataFrame(
        [
            typed_out(market, design, each) | {"hybrid": has}
            for each, has in ((by, False), (improved, False), (improved, True))
        ]
    )
    assert (study.score(rows)["predicted_share"].diff()[1:] > 0).all()


@settings(law, max_examples=3)
@given(on_sale, factors, st.sampled_from([version, typed_out]), periods)
def test_the_laws_hold_in_units_where_buyers_may_buy_nothing(growing, market, design, by, how, period):
    def units(**scenario):
        return growing.simulate(scenario, period=period).shares["units_after"].to_numpy()

    name, new = market.designs.ids[design], how(market, design, by)
    before, copied = (
        growing.simulate({"add": {"Copy": how(market, design, {})}}, period=period)
        .shares["units_before", "units_after"]
        .to_numpy()
        .T
    )
    assert 1 <= (copied[design] + copied[-1]) / before[design] <= 1.1
    added, dropped = units(add={"A": new}), units(add={"A": new}, drop=name)
    assert (added[:-1] <= before[:-1] + ROUNDING).all() and added.sum() > 1
    assert (np.delete(dropped - added, design) >= -ROUNDING).all() and dropped.sum() < added.sum()
    edited = units(edit={name: scaled(market, design, by)})[design]
    assert units(drop=name, add={"Next": version(market, design, by)})[-1] == pytest.approx(edited, rel=1e-4)
    assert units(edit={name: scaled(market, design, by | {"boot_litres": 1.1})})[design] > edited


def test_an_improvement_never_makes_a_design_cheaper(study, market):
    fitted = replace(study.fitted, roles=replace(market.roles, margin=0.25))
    for name, direction in market.roles.better.items():
        improved = fitted.model.designs.clone()
        improved[:, fitted.model.encoders.designs.blocks[name]] += direction
        costs = fitted.costs.of_versions(torch.arange(50), improved).cost
        assert (costs >= fitted.costs.existing.cost * (1 - ROUNDING)).all()


def test_a_copy_in_predict_shares_its_originals_buyers(study, market):
    buyers, name = to_frame(market.buyers)[:200].with_columns(year=3), market.designs.ids[7]
    before, joined = study.predict(buyers), study.predict(buyers, add=to_frame(market.designs)[7])
    assert ((joined[name] + joined["new-1"]) / before[name]).is_between(1 - ROUNDING, 1.1).all()


def test_brands_add_up_and_each_change_has_an_interval(study, market):
    name, brand = market.designs.ids[3], market.designs.label("brand", 3)
    simulation = study.simulate(
        {"drop": market.designs.ids[5], "edit": {name: scaled(market, 3, {"price": 0.9})}}
    )
    shares, brands = simulation.shares, simulation.brands
    totals = shares.group_by("brand").agg(pl.col("share_before", "share_after").sum()).sort("brand")
    np.testing.assert_allclose(brands.sort("brand")["share_before", "share_after"], totals.drop("brand"))
    for table in (shares, brands):
        assert table["share_change"].is_between(table["change_low"], table["change_high"]).all()
    assert 0 < shares["change_low"][3] < shares["share_change"][3] < shares["change_high"][3]
    assert shares["change_high"][5] < 0
    assert f"\n{brand}  " in simulation_text(simulation).partition("Brand")[2]


def test_an_edit_that_changes_nothing_has_no_doubt_about_its_change(study, market):
    shares = study.simulate({"edit": {market.designs.ids[3]: {}}}).shares
    assert shares["share_after_high"][3] > 1.05 * shares["share_after"][3]
    assert max(shares["change_high"].max(), -shares["change_low"].min()) < 0.01 * shares["share_after"][3]


def test_the_market_is_the_latest_periods_unless_another_is_asked_for(study, market):
    scenario, left = {"drop": market.designs.ids[0]}, np.arange(50) % 2 == 0
    today, then, pooled = (study.simulate(scenario, period=each) for each in (None, "2", "all"))
    assert today.shares["share_before"].filter(left).max() == 0
    assert "Not on sale in 3" in today.notes[0]
    assert (then.shares["share_before"] > 0).all()
    np.testing.assert_allclose(pooled.shares["share_before"], (market.sales() + 0.5) / 2525, rtol=0.1)
    design = to_frame(market.designs)[0]
    assert study.score(design)["nearest_design"][0] != study.score(design, period=2)["nearest_design"][0]
    for period, message in ((2024, "Give one from 1 to 3"), ("soon", "period")):
        with pytest.raises(InputError, match=message):
            study.score(design, period=period)
