"""What makes a run on a card repeatable, checked on the CPU by watching every kernel that a study calls."""

from dataclasses import replace

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from gap_core import SearchSettings, run_study, simulate_survey
from gap_core.ingest.conform import to_frame
from gap_core.networks import repeatability
from tests.markets import QUICK, hurried, with_periods

# Both lists follow the documentation of `torch.use_deterministic_algorithms`.
NEED_THE_MODE = {"scatter_add", "index_add", "index_put", "index_copy", "scatter", "embedding_dense_backward"}
NEVER_REPEAT = {"median.dim", "nanmedian.dim", "nll_loss2d_forward", "histc", "bincount", "cumsum", "put"}


class Kernels(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.guarded, self.faults = set(), set()

    def __torch_dispatch__(self, kernel, types, arguments=(), keywords=None):
        name = kernel.overloadpacket.__name__.rstrip("_")
        is_sparse_product = name.endswith("mm") and any(
            getattr(each, "is_sparse", False) for each in arguments
        )
        if is_sparse_product or {name, kernel.__name__} & NEVER_REPEAT:
            self.faults.add(kernel.__name__)
        elif name in NEED_THE_MODE:
            (self.guarded if torch.are_deterministic_algorithms_enabled() else self.faults).add(name)
        return kernel(*arguments, **keywords or {})


@pytest.fixture
def as_on_a_card(monkeypatch):
    monkeypatch.setattr(repeatability, "sums_in_any_order", lambda _: True)
    monkeypatch.setenv("CUBLAS_WORKSPACE_CONFIG", ":4096:8")


@pytest.mark.parametrize("method", QUICK)
@hurried()
def test_every_sum_of_a_study_and_its_questions_has_a_fixed_order(
    small_market, tmp_path, as_on_a_card, method
):
    market = with_periods(replace(small_market, roles=replace(small_market.roles, margin=0.25)))
    designs, name = to_frame(market.designs)[:3], market.designs.ids[1]
    with Kernels() as kernels:
        results = run_study(
            market, "random-0", QUICK[method], SearchSettings(samples=200, gaps=2), device="cpu"
        )
        results.study.save(tmp_path)
        study = results.compared_with(tmp_path).study
        study.predict(to_frame(market.buyers)[:5], add=designs)
        study.score(designs, {"age": ":40"})
        study.explain(designs)
        study.simulate({"add": {"Copy": {"based_on": name}}, "edit": {name: {"price": 20_000}}})
        study.search(samples=200, gaps=2, lineup=True, objective="profit")
        study.retire(market.designs.label("brand", 1))
        if method == "best":
            study.price(design=name)
            study.elasticities(design=name)
    assert kernels.faults == set()
    assert {"scatter_add", "index_put"} <= kernels.guarded
    assert not torch.are_deterministic_algorithms_enabled()


def test_every_sum_of_a_study_of_tasks_has_a_fixed_order(as_on_a_card):
    with Kernels() as kernels:
        study = run_study(
            simulate_survey(40, 6, today=5).market, "random-0", search=SearchSettings(samples=200, gaps=2)
        ).study
        study.part_worths()
        study.survey(respondents=2, tasks=2)
    assert kernels.faults == set()
    assert "index_add" in kernels.guarded


def test_a_cards_dense_regressions_predict_what_the_sparse_ones_do(results_all, request):
    model = results_all.study.fitted.model
    sparse = model.feasibility.relations.regressions(model.designs)
    request.getfixturevalue("as_on_a_card")
    torch.testing.assert_close(
        model.feasibility.relations.regressions(model.designs), sparse, atol=1e-4, rtol=0
    )
