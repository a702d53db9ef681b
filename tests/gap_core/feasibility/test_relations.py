import numpy as np
import pytest
import torch
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.model_selection import LeaveOneOut, cross_val_predict

from gap_core.encoding.designs import DesignEncoder
from gap_core.encoding.layout import DesignLayout
from gap_core.feasibility import fit_regressions as module
from gap_core.feasibility.regressions import with_products
from gap_core.feasibility.stepwise import select
from tests.markets import table, with_column


@pytest.mark.parametrize("name", ["weight_kg", "body"])
def test_the_shared_decomposition_matches_one_ridge_regression_for_each_attribute(
    small_market, monkeypatch, name
):
    monkeypatch.setattr(module, "RIDGE_PENALTIES", (2.0,))
    monkeypatch.setattr(module, "CLEARLY_BETTER", 0)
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
    np.testing.assert_allclose(regressions(designs)[:, block], expected, atol=2e-3)
    expected = cross_val_predict(Ridge(2.0), inputs, target, cv=LeaveOneOut()).reshape(target.shape)
    np.testing.assert_allclose(left_out[:, block], expected, atol=2e-3)


def test_forward_selection_finds_the_true_terms_and_matches_least_squares_on_them():
    rng = np.random.default_rng(0)
    features = rng.normal(size=(80, 300)) + rng.normal(size=(80, 1))
    targets = np.stack([features[:, [5, 17, 200]] @ [2, -1, 0.5], 0 * features[:, 0]])
    targets += 0.1 * rng.normal(size=targets.shape)
    features, targets = features - features.mean(0), targets - targets.mean(1, keepdims=True)
    found = select(torch.tensor(features), torch.tensor(targets), torch.ones(2, 300, dtype=torch.bool))
    assert (found.weights != 0).sum(1).tolist() == [3, 0]
    assert found.chosen[0, :3].tolist() == [5, 17, 200]
    inputs = features[:, [5, 17, 200]]
    np.testing.assert_allclose(
        found.weights[0, :3], LinearRegression().fit(inputs, targets[0]).coef_, atol=1e-4
    )
    predicted = cross_val_predict(LinearRegression(), inputs, targets[0], cv=LeaveOneOut())
    np.testing.assert_allclose(found.left_out[0], targets[0] - predicted, atol=1e-4)


def test_a_relation_is_as_sharp_among_hundreds_of_unrelated_attributes():
    rng = np.random.default_rng(1)
    columns = {f"x{index}": rng.normal(size=300) for index in range(400)}
    columns["total"] = columns["x3"] + 2 * columns["x90"] + 10 + 0.1 * rng.normal(size=300)
    designs = table(**columns)
    encoder = DesignEncoder.fit(designs.take(np.arange(100)))
    layout, encoded = DesignLayout.of(encoder, torch.device("cpu")), torch.as_tensor(encoder.encode(designs))
    regressions, _ = module.fit_regressions(layout, encoded[:100], layout.known(encoded[:100]))
    predicted = encoder.decode(regressions(encoded[100:]).numpy()).columns["total"]
    assert np.median(np.abs(predicted - columns["total"][100:])) < 0.2  # knowing nothing gives 1.5


def feasible_share(results, designs):
    model = results.study.fitted.model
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
    model, designs = results_all.study.fitted.model, simulated.segment_designs(300)
    holed = with_column(designs, "weight_kg", np.full(300, np.nan))
    inferred = model.encoders.designs.decode(model.encode_complete(holed).numpy()).columns["weight_kg"]
    assert np.median(np.abs(inferred / designs.columns["weight_kg"] - 1)) < 0.03
    assert feasible_share(results_all, holed) > 0.85
