"""Gathers every figure about a study: the content of `metrics.json`."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from torch import Tensor

from gap_core.data.market import Market
from gap_core.data.restating import restated
from gap_core.data.splits import Side, Split, is_launch_split
from gap_core.evaluation.constants import SCORING_BUYERS
from gap_core.evaluation.data_used import knows_buyers
from gap_core.evaluation.entrants import entrant_choices, share_backtest
from gap_core.evaluation.history import history_backtest
from gap_core.evaluation.tasks import task_backtest
from gap_core.feasibility.scores import FeasibilityScores
from gap_core.ingest.periods import show_period
from gap_core.model.fitted_market import FittedMarket
from gap_core.search.concepts import Concepts

_HISTOGRAM_BINS = 30


def backtest(fitted: FittedMarket, market: Market, split: Split, concepts: Concepts) -> dict[str, Any] | None:
    """Return every part of the backtest, or None where nothing is held out. A part that does not apply is None."""
    if not split.design_side.any() and split.launched_from is None and split.training_tasks.all():
        return None
    parts = dict.fromkeys(["choice", "shares", "later_periods", "entrants", "nearness", "tasks"])
    parts |= {"tasks": task_backtest(fitted, market, split)} if market.tasks else {}
    if not len(market.choices):
        return parts
    parts |= share_parts(fitted, market, split)
    if is_launch_split(split.name):  # It asks one question, and a backfill asks it many times.
        return parts
    # Imported here: scikit-learn takes a second to load, and the split `all` has no use for it.
    from gap_core.evaluation.choice import choice_backtest
    from gap_core.evaluation.nearness import nearness_backtest

    if knows_buyers(market):
        parts["choice"] = choice_backtest(fitted, market, split)
        parts["entrants"] = entrant_choices(fitted, market, split)
    return parts | {"nearness": nearness_backtest(fitted, market, split, concepts)}


def share_parts(fitted: FittedMarket, market: Market, split: Split) -> dict[str, Any]:
    """Return the parts of the backtest that judge shares. They need no search."""
    if market.history:
        return history_backtest(fitted, market, split)
    return {"shares": share_backtest(fitted, market, split)}


def paper_tables(
    fitted: FittedMarket,
    market: Market,
    split: Split,
    concepts: Concepts,
    feasibility: FeasibilityScores,
    tested: Mapping[str, Any] | None,
) -> dict[str, Any]:
    """Return the paper's three tables and its Figure 2. What needs held-out designs is None without them."""
    training, tested = fitted.model.figures, tested or {}
    choice, entrants, nearness = (tested.get(name) for name in ("choice", "entrants", "nearness"))
    existing = choice["models"]["model"] if choice else training
    chance = choice["chance_top_1"] if choice else 1 / fitted.designs.rows
    held_out = restated(market, split).designs.take(split.designs(Side.TEST))
    rho_squared = {
        "sampled": _rho_squared(fitted, fitted.model.encode(concepts.feasible)),
        "held_out": _rho_squared(fitted, (fitted.whole or fitted).model.encode(held_out)),
        "held_out_on_own_buyers": np.array(entrants["rho_squared"] if entrants else []),
    }
    edges = np.histogram_bin_edges(np.concatenate(list(rho_squared.values())), _HISTOGRAM_BINS)
    return {
        "table_1": {
            "buyers": "test" if choice else "validation",
            "existing": {"top_1": existing["top_1"], "top_5": existing["top_5"], "chance_top_1": chance},
            "held_out": entrants and {name: entrants[name] for name in ("top_1", "top_5", "chance_top_1")},
        }
        if knows_buyers(market)
        else _table_1_of_tasks(training, tested),
        "table_2": {
            name: feasibility.figures[name] for name in ("existing_nll", "held_out_nll", "independent_nll")
        }
        if len(market.choices)
        else None,
        "table_3": nearness and nearness["table_3"],
        "figure_2": {"edges": edges.tolist()}
        | {name: np.histogram(values, edges)[0].tolist() for name, values in rho_squared.items()},
    }


def _table_1_of_tasks(training: Mapping[str, Any], tested: Mapping[str, Any]) -> dict[str, Any] | None:
    """A task has too few alternatives for a top five."""
    if "validation_tasks" not in training:
        return None
    figures = {name: training[name] for name in ("top_1", "chance_top_1")}
    if known := tested.get("tasks") and tested["tasks"]["known_people"]:
        figures = {
            "top_1": known["models"]["model"]["top_1"],
            "chance_top_1": known["models"]["chance"]["top_1"],
        }
    return {
        "buyers": "test" if known else "validation",
        "existing": figures | {"top_5": None},
        "held_out": None,
    }


def _rho_squared(fitted: FittedMarket, designs: Tensor) -> np.ndarray:
    if not len(designs):
        return np.zeros(0)
    simulator = fitted.simulator.sample(SCORING_BUYERS)
    valuations = fitted.model.demand.value(designs)
    return simulator.scores(valuations).rho_squared.cpu().numpy()


def today(fitted: FittedMarket) -> dict[str, Any] | None:
    """Say which period's market the gaps enter, where the market has periods."""
    if not fitted.roles.period or fitted.period is None:
        return None
    return {
        "period": show_period(fitted.period, fitted.roles.period_is_date),
        "designs": int(fitted.on_sale.sum()),
    }
