"""A whole study in one call, with no Dagster."""

import torch

from gap_core.config.settings import ModelSettings, SearchSettings
from gap_core.data.market import Market
from gap_core.data.splits import Split
from gap_core.encoding import Encoders
from gap_core.evaluation.feasibility import measure_feasibility
from gap_core.ingest.segments import make_split
from gap_core.model.fitted_market import FittedMarket
from gap_core.model.fitting import fit_model
from gap_core.planning.request import search_gaps, usual_search
from gap_core.results import Results


def run_study(
    market: Market,
    split: str | Split = "all",
    model: ModelSettings | None = None,
    search: SearchSettings | None = None,
    *,
    market_size: float | None = None,
    description: str | None = None,
    device: str | torch.device = "auto",
) -> Results:
    """Fit, search and evaluate. `split` is `all`, `random-N`, or one from `make_split`."""
    split = make_split(market, split) if isinstance(split, str) else split
    gap_model = fit_model(market, split, Encoders.fit(market, split), model or ModelSettings(), device)
    fitted = FittedMarket.of(gap_model, market, split)
    search = search or usual_search(fitted)
    feasibility = measure_feasibility(gap_model, market, split)
    return Results.gather(
        fitted, market, split, feasibility, search_gaps(fitted, search), search, market_size, description
    )
