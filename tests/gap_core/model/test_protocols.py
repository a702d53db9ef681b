"""What every demand model and every feasibility model must do, whichever method made it."""

from copy import copy
from dataclasses import replace

import numpy as np
import pytest
import torch

from gap_core import ModelSettings, SearchSettings, make_split
from gap_core.demand.protocol import DemandModel
from gap_core.feasibility.protocol import FeasibilityModel
from gap_core.model.fitted_market import FittedMarket
from gap_core.model.methods import METHODS
from gap_core.search.gaps import find_gaps
from tests.markets import fit, with_column


@pytest.fixture(scope="module")
def models(small_market):
    return {method: fit(small_market, settings=ModelSettings(method)) for method in METHODS}


@pytest.fixture(params=METHODS)
def model(request, models):
    return models[request.param]


def test_each_part_is_a_frozen_module_with_all_of_its_protocol(model):
    for part, protocol in ((model.demand, DemandModel), (model.feasibility, FeasibilityModel)):
        assert isinstance(part, torch.nn.Module)
        assert [name for name in vars(protocol) if not name.startswith("_") and not hasattr(part, name)] == []
    assert not any(each.training for each in model.modules())
    assert not any(each.requires_grad for each in model.parameters())


def test_moving_a_model_leaves_no_tensor_behind(model):
    strays = [
        name for module in model.modules() for name, value in vars(module).items() if torch.is_tensor(value)
    ]
    assert strays == []


def test_an_edit_that_changes_nothing_is_worth_what_the_design_is(model):
    edited, existing = model.demand.value_edits(torch.arange(50), model.designs), model.demand.existing()
    torch.testing.assert_close(edited.factor, existing.factor, atol=1e-4, rtol=1e-4)


def test_a_broken_design_is_infeasible_names_its_fault_and_is_pushed_back(model, small_market):
    designs, feasibility = small_market.designs, model.feasibility
    broken = model.encode(
        with_column(designs, "weight_kg", designs.columns["weight_kg"] * 3)
    ).requires_grad_()
    place = model.encoders.designs.positions["weight_kg"]
    assert feasibility.judge(model.designs).feasible.float().mean() > 0.9
    assert not feasibility.judge(broken).feasible.any()
    # A broken relation casts doubt on each of its few members.
    assert place in feasibility.misfit(broken).mean(0).topk(3).indices
    assert (torch.autograd.grad(feasibility.strain(broken, []).sum(), broken)[0][:, place] > 0).all()


def test_missing_values_are_filled_and_the_rest_are_kept(model, small_market):
    holed = model.encode(with_column(small_market.designs, "weight_kg", np.full(50, np.nan)))
    filled = model.feasibility.complete(holed)
    assert filled.isfinite().all() and model.demand.value(holed).factor.isfinite().all()
    assert torch.equal(filled[~holed.isnan()], holed[~holed.isnan()])


def test_the_search_climbs_with_either_feasibility_model(models, small_market):
    mixed = copy(models["best"])
    mixed._modules = mixed._modules | {"feasibility": models["paper"].feasibility}
    fitted = replace(
        FittedMarket.of(models["best"], small_market, make_split(small_market, "all")), model=mixed
    )
    concepts = find_gaps(fitted, SearchSettings(samples=300))
    assert concepts.counts["climbed"] > 0
    assert models["paper"].feasibility.judge(mixed.encode(concepts.gaps)).feasible.all()
