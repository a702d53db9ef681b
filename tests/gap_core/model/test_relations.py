import numpy as np
import pytest
import torch
from sklearn.linear_model import Ridge
from sklearn.model_selection import LeaveOneOut, cross_val_predict

from gap_core.encoding.designs import DesignEncoder
from gap_core.model import fit_relations as module
from gap_core.model.layout import DesignLayout
from gap_core.model.relations import with_products
from tests.markets import with_column


@pytest.mark.parametrize("name", ["weight_kg", "body"])
def test_the_shared_decomposition_matches_one_ridge_regression_for_each_attribute(
    small_market, monkeypatch, name
):
    monkeypatch.setattr(module, "_PENALTIES", (2.0,))
    encoder = DesignEncoder.fit(small_market.designs)
    layout, designs = (
        DesignLayout.of(encoder, torch.device("cpu")),
        torch.as_tensor(encoder.encode(small_market.designs)),
    )
    regressions, left_out = module.fit_regressions(layout, designs, layout.known(designs))
    place, block = encoder.positions[name], encoder.blocks[name]
    others = torch.cat([layout.owner != place, (regressions.pairs != place).all(0)])
    inputs, target = (
        with_products(designs, regressions.pairs)[:, others].double().numpy(),
        designs[:, block].numpy(),
    )
    expected = Ridge(2.0).fit(inputs, target).predict(inputs).reshape(target.shape)
    np.testing.assert_allclose(regressions.predict(designs)[:, block], expected, atol=2e-3)
    expected = cross_val_predict(Ridge(2.0), inputs, target, cv=LeaveOneOut()).reshape(target.shape)
    np.testing.assert_allclose(left_out[:, block], expected, atol=2e-3)


def feasible_share(results, designs):
    model = results.study.arena.model
    return float(model.feasibility.judge(model.encode(designs))[1].float().mean())


def test_what_nobody_has_built_is_still_buildable(simulated, results_all):
    assert feasible_share(results_all, simulated.segment_designs(300)) > 0.85


@pytest.mark.parametrize(
    ("name", "factor"), [("weight_kg", 0.7), ("price", 0.6), ("power_hp", 2), ("length_cm", 50)]
)
def test_a_broken_relation_is_not_buildable(simulated, results_all, name, factor):
    designs = simulated.segment_designs(300)
    assert feasible_share(results_all, with_column(designs, name, designs.columns[name] * factor)) < 0.03


def test_a_missing_value_is_inferred_and_not_held_against_a_design(simulated, results_all):
    model, designs = results_all.study.arena.model, simulated.segment_designs(300)
    holed = with_column(designs, "weight_kg", np.full(300, np.nan))
    inferred = model.encoders.designs.decode(model.completed(model.encode(holed)).numpy()).columns[
        "weight_kg"
    ]
    assert np.median(np.abs(inferred / designs.columns["weight_kg"] - 1)) < 0.03
    assert feasible_share(results_all, holed) > 0.85
