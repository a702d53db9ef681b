"""Gathers every figure about a study: the content of `metrics.json`."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from gap_core.data.market import Market
from gap_core.data.splits import Side, Split
from gap_core.data.tables import Table
from gap_core.evaluation.constants import SCORING_BUYERS
from gap_core.feasibility.scores import FeasibilityScores
from gap_core.ingest.periods import show_period
from gap_core.model.fitted_market import FittedMarket
from gap_core.search.concepts import Concepts

_HISTOGRAM_BINS = 30


def backtest(fitted: FittedMarket, market: Market, split: Split, concepts: Concepts) -> dict[str, Any] | None:
    """Return every part of the backtest, or None where no design is held out."""
    if not split.design_side.any():
        return None
    # Imported here: scikit-learn takes a second to load, and the split `all` has no use for it.
    from gap_core.evaluation.choice import choice_backtest
    from gap_core.evaluation.entrants import entrant_choices, share_backtest
    from gap_core.evaluation.nearness import nearness_backtest

    return {
        "choice": choice_backtest(fitted.model, market, split),
        "shares": share_backtest(fitted, market, split),
        "entrants": entrant_choices(fitted, market, split),
        "nearness": nearness_backtest(fitted, market, split, concepts),
    }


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
    rho_squared = {
        "sampled": _rho_squared(fitted, concepts.feasible),
        "held_out": _rho_squared(fitted, market.designs.take(split.designs(Side.TEST))),
        "held_out_on_own_buyers": np.array(entrants["rho_squared"] if entrants else []),
    }
    edges = np.histogram_bin_edges(np.concatenate(list(rho_squared.values())), _HISTOGRAM_BINS)
    return {
        "table_1": {
            "buyers": "test" if choice else "validation",
            "existing": {"top_1": existing["top_1"], "top_5": existing["top_5"], "chance_top_1": chance},
            "held_out": entrants and {name: entrants[name] for name in ("top_1", "top_5", "chance_top_1")},
        },
        "table_2": {
            name: feasibility.figures[name] for name in ("existing_nll", "held_out_nll", "independent_nll")
        },
        "table_3": nearness and nearness["table_3"],
        "figure_2": {"edges": edges.tolist()}
        | {name: np.histogram(values, edges)[0].tolist() for name, values in rho_squared.items()},
    }


def _rho_squared(fitted: FittedMarket, designs: Table) -> np.ndarray:
    if not designs.rows:
        return np.zeros(0)
    simulator = fitted.simulator.sample(SCORING_BUYERS)
    valuations = fitted.model.value(designs)
    return simulator.scores(valuations).rho_squared.cpu().numpy()


def today(fitted: FittedMarket) -> dict[str, Any] | None:
    """Say which period's market the gaps enter, where the market has periods."""
    if not fitted.roles.period or fitted.period is None:
        return None
    return {
        "period": show_period(fitted.period, fitted.roles.period_is_date),
        "designs": int(fitted.on_sale.sum()),
    }


def data_used(market: Market, split: Split) -> dict[str, Any]:
    def kinds(table: Table) -> dict[str, list[str]]:
        return {
            kind: [each.name for each in table.attributes if each.kind == kind]
            for kind in ("real", "binary", "categorical")
        }

    return {
        "purchases": market.purchase_count(),
        "buyers": market.buyers.people(),
        "designs": market.designs.rows,
        "weighted": bool(np.ptp(market.buyers.weight) > 0),
        "price": market.roles.price,
        "brand": market.roles.brand,
        "period": market.roles.period,
        "buyer_attributes": kinds(market.buyers),
        "design_attributes": kinds(market.designs),
        "notes": list(market.notes),
        "split": split.summary(market),
    }
