"""What a study says of the data that it used."""

from typing import Any

import numpy as np

from gap_core.data.market import Market
from gap_core.data.splits import Split
from gap_core.data.tables import Table
from gap_core.evaluation.tasks import tasks_used
from gap_core.ingest.launches import launch_periods
from gap_core.ingest.periods import show_period


def knows_buyers(market: Market) -> bool:
    """Return whether who bought what is tested. Plain totals cannot show it, and tasks have tests of their own."""
    return not market.tasks and (market.describes_buyers or not market.history)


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
        "quantity": market.roles.quantity,
        "knows_buyers": knows_buyers(market),
        "history": history_used(market),
        "tasks": tasks_used(market),
        "cost": market.roles.cost,
        "buyer_attributes": kinds(market.buyers),
        "design_attributes": kinds(market.designs),
        "notes": list(market.notes),
        "split": split.summary(market),
    }


def history_used(market: Market) -> dict[str, Any] | None:
    if (history := market.history) is None:
        return None
    periods, is_date = np.unique(history.period), market.roles.period_is_date
    return {
        "sales": float(market.purchase_weights().sum(dtype=np.float64)),
        "offers": len(market.offers.design),
        "periods": len(periods),
        "span": [show_period(end, is_date) for end in periods[[0, -1]]] if market.roles.period else None,
        "region": market.roles.region,
        "regions": list(history.regions) if market.roles.region else [],
        "conditions": [each.name for each in history.conditions.attributes],
        "instruments": [each.name for each in history.instruments.attributes],
        "launches": len(launch_periods(market)),
    }
