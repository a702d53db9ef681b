"""The work of each step: call `gap_core`, write into a draft folder, and return facts to show.

Imports are made where they are used, so that loading the definitions costs neither torch nor Polars.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gap_assets import sources, summary
from gap_assets.home import Home
from gap_assets.plan import Plan
from gap_core.errors import DesignGapError, InputError

if TYPE_CHECKING:
    import torch

    from gap_core.data.market import Market
    from gap_core.data.splits import Split
    from gap_core.model.fitted_market import FittedMarket
    from gap_core.model.gap_model import GapModel

Facts = dict[str, Any]


class UnusableDataError(InputError):
    """The market's files cannot be read, so none of its studies can run."""


class LeakError(DesignGapError):
    def __init__(self, key: str, rows: int) -> None:
        super().__init__(
            f"{key}: {rows} purchases would be both fitted and tested on, so nothing was published."
        )
        self.rows = rows


def output_folder(home: Home, plan: Plan, step: str) -> Path:
    if step == "msqe_report":
        return home.results(plan.key)
    return home.work(plan.spec.name if step == "raw_purchases" else plan.key) / step


@dataclass
class Inputs:
    """The earlier steps' outputs, loaded when first used."""

    home: Home
    plan: Plan
    pick_device: Callable[[], torch.device]

    def folder(self, step: str) -> Path:
        return output_folder(self.home, self.plan, step)

    @cached_property
    def market(self) -> Market:
        from gap_core.storage.market import load_market

        return load_market(self.folder("raw_purchases"))

    @cached_property
    def split(self) -> Split:
        from gap_core.storage.market import load_split

        return load_split(self.folder("typed_splits"))

    @cached_property
    def model(self) -> GapModel:
        from gap_core.storage.model import load_model

        return load_model(self.folder("trained_model"), self.pick_device())

    @cached_property
    def fitted(self) -> FittedMarket:
        from gap_core.model.fitted_market import FittedMarket

        return FittedMarket.of(self.model, self.market, self.split)


def _ingest(inputs: Inputs, draft: Path) -> Facts:
    from gap_core.evaluation.data_used import history_used
    from gap_core.evaluation.tasks import tasks_used
    from gap_core.ingest.launches import latest_launch_splits
    from gap_core.ingest.purchases import ingest

    try:
        market = ingest(inputs.plan.spec, draft)
    except InputError as error:
        raise UnusableDataError(*error.args) from error
    finally:  # Whatever came of reading a file that changed meanwhile, result or error, is void.
        sources.require_unchanged(inputs.plan.spec, inputs.plan.snapshot.signatures)
    return {
        "purchases": market.purchase_count(),
        "designs": market.designs.rows,
        "buyer_attributes": {each.name: each.kind for each in market.buyers.attributes},
        "design_attributes": {each.name: each.kind for each in market.designs.attributes},
        "files": list(inputs.plan.snapshot.hashes),
        "notes": list(market.notes),
        "rows": market.buyers.rows,
        "tasks": tasks_used(market),
        "totals": market.roles.quantity is not None,
        "history": history_used(market),
        "launch_splits": [] if market.tasks else latest_launch_splits(market),
    }


def _split(inputs: Inputs, draft: Path) -> Facts:
    from gap_core.ingest.segments import make_split
    from gap_core.storage.market import save_split

    plan = inputs.plan
    split = make_split(inputs.market, plan.split, plan.spec.split_rule(plan.split))
    facts = split.summary(inputs.market)
    if facts["leaked_rows"]:
        raise LeakError(plan.key, facts["leaked_rows"])
    save_split(split, draft)
    return facts


def _encode(inputs: Inputs, draft: Path) -> Facts:
    from gap_core.encoding import Encoders
    from gap_core.storage.encoders import save_encoders

    encoders = Encoders.fit(inputs.market, inputs.split)
    save_encoders(encoders, draft)
    return dict(encoders.summary())


def _fit(inputs: Inputs, draft: Path) -> Facts:
    from gap_core.model.fitting import fit_model
    from gap_core.storage.encoders import load_encoders
    from gap_core.storage.model import save_model

    encoders = load_encoders(inputs.folder("normalization_stats"))
    model = fit_model(inputs.market, inputs.split, encoders, inputs.plan.spec.model, inputs.pick_device())
    save_model(model, draft)
    return dict(model.figures)


def _score_feasibility(inputs: Inputs, draft: Path) -> Facts:
    from gap_core.evaluation.feasibility import measure_feasibility
    from gap_core.storage.feasibility import save_feasibility_scores

    scores = measure_feasibility(inputs.model, inputs.market, inputs.split)
    save_feasibility_scores(scores, draft)
    return {**scores.figures, "device": str(inputs.model.device)}


def _search(inputs: Inputs, draft: Path) -> Facts:
    from gap_core.planning.request import search_gaps
    from gap_core.storage.concepts import save_concepts

    concepts = search_gaps(inputs.fitted, inputs.plan.spec.search)
    save_concepts(concepts, draft)
    return {**concepts.summary(), "device": str(inputs.model.device)}


def _report(inputs: Inputs, draft: Path) -> Facts:
    from gap_core.results import Results
    from gap_core.storage.concepts import load_concepts
    from gap_core.storage.feasibility import load_feasibility_scores

    home, plan = inputs.home, inputs.plan
    cites = plan.split == "all"
    backtests = summary.current_backtests(home, plan.snapshot) if cites else []
    results = Results.gather(
        inputs.fitted,
        inputs.market,
        inputs.split,
        load_feasibility_scores(inputs.folder("feasibility_scores")),
        load_concepts(inputs.folder("sampled_concepts")),
        plan.spec.search,
        plan.spec.market_size,
        plan.spec.description,
        fingerprints={**plan.fingerprints, "code": plan.snapshot.code},
        across_splits=summary.across_splits(home, plan.snapshot, backtests) if cites else None,
    )
    if home.published_stamp(plan.key) and not plan.is_published(home):  # Not when mending the same results.
        results = results.compared_with(home.results(plan.key))
    results.write(draft)
    return {
        "inputs": plan.inputs,
        "sources": plan.snapshot.hashes,
        "notes": list(inputs.market.notes),
        "cites": summary.fingerprint(plan.snapshot, backtests),
    }


STEPS: dict[str, Callable[[Inputs, Path], Facts]] = {
    "raw_purchases": _ingest,
    "typed_splits": _split,
    "normalization_stats": _encode,
    "trained_model": _fit,
    "feasibility_scores": _score_feasibility,
    "sampled_concepts": _search,
    "msqe_report": _report,
}
