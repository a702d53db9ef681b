from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from scipy.special import softmax

from gap_core import InputError, make_split, simulate_market
from gap_core.ingest.conform import conform, to_frame
from gap_core.model.fitted_market import FittedMarket
from gap_core.study import Study
from tests.markets import fit, with_column


@pytest.fixture(scope="module")
def study(results_all):
    return results_all.study


@pytest.fixture(scope="module")
def best_seller(simulated):
    return simulated.market.designs.ids[np.bincount(simulated.market.choices.design).argmax()]


def row(simulation, design):
    return simulation.shares.row(by_predicate=pl.col("design") == design, named=True)


def test_a_newcomers_share_and_sources_agree_with_the_truth(simulated, study):
    """Tolerances: a factor of 1.5 on the median share, and 20% of the volume put on the wrong design."""
    frame = pl.concat(
        [to_frame(simulated.segment_designs(10)), to_frame(simulate_market(10, 20, 99).market.designs)]
    )
    designs = conform(frame, simulated.market.designs.attributes, simulated.market.roles, "designs").table
    existing, scored, factors, misplaced = simulated.utilities(), study.score(frame), [], []
    for index, attributes in enumerate(frame.to_dicts()):
        after = softmax(np.column_stack([existing, simulated.utilities(designs)[:, index]]), 1).mean(0)
        true_losses = softmax(existing, 1).mean(0) - after[:-1]
        simulation = study.simulate({"add": {"New": attributes}})
        volume, share = simulation.volume["New"], row(simulation, "New")["share_after"]
        assert simulation.shares["share_after"].sum() == pytest.approx(1)
        assert share == pytest.approx(scored["predicted_share"][index], rel=1e-3)
        assert volume.losses.sum() == pytest.approx(share)
        assert sum(volume.by_brand.values()) == pytest.approx(share)
        assert volume.net_gain == pytest.approx(share - volume.by_brand[attributes["brand"]])
        factors.append(np.exp(abs(np.log(share / after[-1]))))
        misplaced.append(np.abs(volume.losses / share - true_losses / after[-1]).sum() / 2)
    assert np.median(factors) < 1.5
    assert np.mean(misplaced) < 0.2


def test_the_buyers_of_a_dropped_design_go_where_they_truly_would(simulated, study, best_seller):
    """Tolerance: 20% put on the wrong design. The prior presumes hidden tastes, and this market has none."""
    utilities, index = simulated.utilities(), simulated.market.designs.ids.index(best_seller)
    before = softmax(utilities, 1).mean(0)
    utilities[:, index] = -np.inf
    truth = np.delete(softmax(utilities, 1).mean(0) - before, index)
    shares = study.simulate({"drop": best_seller.upper()}).shares
    gains = np.delete((shares["share_after"] - shares["share_before"]).to_numpy(), index)
    assert shares["share_after"][index] == 0
    assert np.abs(gains / gains.sum() - truth / truth.sum()).sum() / 2 < 0.2


def test_units_revenue_and_intervals(study, best_seller):
    simulation = study.simulate(
        {"edit": {best_seller: {"price": "$20,000"}}, "add": {"New": {"based_on": "gap-1"}}}
    )
    edited, new, scored = (
        row(simulation, best_seller),
        row(simulation, "New"),
        study.score(to_frame(study.gaps)),
    )
    assert edited["revenue_after"] == pytest.approx(edited["share_after"] * 500_000 * 20_000)
    assert new["share_before"] == new["revenue_before"] == 0
    for end in ("low", "high"):
        expected = scored[f"predicted_share_{end}"][0] / scored["predicted_share"][0]
        assert new[f"share_after_{end}"] / new["share_after"] == pytest.approx(expected, rel=0.05)


def test_an_edited_design_keeps_its_own_appeal_and_is_flagged_when_it_cannot_be_built(simulated, study):
    lucky = int(simulated.appeal.argmax())
    name, power = simulated.market.designs.ids[lucky], simulated.market.designs.columns["power_hp"][lucky]
    slight = row(study.simulate({"edit": {name: {"power_hp": power + 1}}}), name)
    assert slight["share_after"] == pytest.approx(slight["share_before"], rel=0.02)
    assert slight["feasible"]
    absurd = study.simulate({"edit": {name: {"power_hp": 3 * power}}})
    assert row(absurd, name)["feasible"] is False
    assert "does not look buildable: its power_hp" in absurd.notes[0]


def test_an_odd_design_that_exists_is_not_flagged_for_a_slight_edit(small_market):
    weight = small_market.designs.columns["weight_kg"] * np.where(np.arange(50) == 9, 0.3, 1)
    market = replace(small_market, designs=with_column(small_market.designs, "weight_kg", weight))
    study = Study(FittedMarket.of(fit(market), market, make_split(market, "all")), market.designs, [])
    name, price = market.designs.ids[9], market.designs.columns["price"][9]
    assert not study.score(to_frame(market.designs)[9])["feasible"][0]
    assert row(study.simulate({"edit": {name: {"price": price + 10}}}), name)["feasible"]
    assert not row(study.simulate({"edit": {name: {"price": price * 4}}}), name)["feasible"]


def test_raising_only_the_price_never_raises_a_share(simulated, study):
    existing = to_frame(simulated.market.designs)
    holed = existing.with_columns(weight_kg=None, power_hp=None)
    designs = pl.concat(
        [existing[:30], holed[:30], to_frame(simulated.segment_designs(30))], how="vertical_relaxed"
    )
    factors = (0.3, 0.9, 1, 1.001, 1.02, 1.3, 4)
    ladder = [
        study.score(designs.with_columns(pl.col("price") * factor))["predicted_share"] for factor in factors
    ]
    assert (np.diff(ladder, axis=0) < 0).all()
    for name, price in zip(simulated.market.designs.ids[:10], existing["price"], strict=False):
        dearer = row(study.simulate({"edit": {name: {"price": price * 1.05}}}), name)
        assert dearer["share_after"] < dearer["share_before"]


def test_segments_add_up_to_the_market(study):
    scenario = {"add": {"New": {"based_on": "gap-1"}}}
    parts = [row(study.simulate(scenario, {"age": ages}), "New") for ages in (":40", ["41:60", "61:"])]
    assert parts[0]["share_after"] != pytest.approx(parts[1]["share_after"], rel=0.05)
    # Each market draws its own buyers' hidden types, which moves a newcomer's share by a few percent.
    assert sum(part["units_after"] for part in parts) == pytest.approx(
        row(study.simulate(scenario), "New")["units_after"], rel=0.04
    )


def test_a_new_brand_and_missing_attributes_are_reported(study):
    notes = study.simulate({"add": {"New": {"brand": "Zephyr", "length_cm": 420, "power_hp": 140}}}).notes
    assert "gives no" in notes[0]
    assert "brand 'Zephyr', which the model has never seen" in notes[1]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "changes nothing"),
        ("dorp = 'x'", "Did you mean 'drop'"),
        ("drop = ['Nobody 1']", "has no design 'Nobody 1'"),
        ("[add.New]\nbrand = 'Aldr'", "Did you mean 'Alder'"),
        ("[add.New]\nprice = -500", "new price itself"),
        ("[add.New]\npower = 5", "Did you mean 'power_hp'"),
        ("[add.New]\npower_hp = [1, 2]", "Give one number"),
        ("[[add]]\nid = 'New'", "its own table"),
        ("[add.New car]", "not valid TOML"),
        ("drop = 'BEST'\n[edit.'BEST']\nprice = 1", "changed twice"),
        ("[add.'BEST']\nprice = 1", "has that id already"),
        ("drop = 'BEST'\n[segment]\nage = '200:'", "too few"),
    ],
)
def test_a_bad_scenario_is_refused_with_its_cure(study, best_seller, tmp_path, text, message):
    (tmp_path / "plan.toml").write_text(text.replace("BEST", best_seller))
    with pytest.raises(InputError, match=f"plan.toml: .*{message}"):
        study.simulate(tmp_path / "plan.toml")
