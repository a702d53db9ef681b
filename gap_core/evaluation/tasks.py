"""How well held-out tasks are predicted: the last ones of people whom the fit knows, and all those of strangers."""

from typing import Any

import numpy as np

from gap_core.data.market import Market
from gap_core.data.splits import Side, Split
from gap_core.data.tasks import NOTHING, Tasks
from gap_core.demand.tasks.fitting import TaskDemandFit
from gap_core.demand.tasks.task_fit import TaskFit
from gap_core.model.fitted_market import FittedMarket


def task_backtest(fitted: FittedMarket, market: Market, split: Split) -> dict[str, Any]:
    """Each part is None where the split holds out no such task."""
    model, demand, every = fitted.model, fitted.model.part_worths, market.tasks
    assert demand is not None and every is not None
    plain = TaskDemandFit(market, split, model.encoders, model.settings, model.device).people_fit
    parts: dict[str, Any] = {}
    for name, side in (("known_people", Side.TEST), ("new_people", Side.ENTRANT)):
        tasks = every.take((split.task_side == side) & (every.buyers.weight[every.buyer] > 0))
        if not len(tasks):
            parts[name] = None
            continue
        fit = TaskFit.of(tasks, demand.chances(tasks, model.encoders))
        fits = {"model": fit, "plain_logit": plain.plain_fit(tasks), "chance": fit.by_chance}
        if side == Side.TEST:
            fits["population"] = TaskFit.of(tasks, demand.chances(tasks, model.encoders, knows=False))
        parts[name] = {
            "tasks": len(tasks),
            "people": int(np.count_nonzero(tasks.counts)),
            "models": {
                label: {"log_loss": each.log_loss, "top_1": each.hit_rate}
                | dict(zip(("gain", "gain_error"), fit.gain_over(each), strict=True))
                for label, each in fits.items()
            },
        }
    return parts


def tasks_used(market: Market) -> dict[str, Any] | None:
    tasks: Tasks | None = market.tasks
    if tasks is None or market.roles.tasks is None:
        return None
    return {
        "tasks": len(tasks),
        "people": tasks.buyers.rows,
        "alternatives": [int(tasks.sizes.min()), int(tasks.sizes.max())],
        "chose_nothing": float(np.mean(tasks.chosen == NOTHING)) if tasks.offers_nothing.any() else None,
        "are_trips": bool(tasks.design.min() >= 0),
        "rivals": market.roles.tasks.rivals,
        "conditions": [each.name for each in tasks.conditions.attributes],
    }
