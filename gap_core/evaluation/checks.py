"""The checks of a study, each with its value and its threshold. Dagster and the report both show them."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from gap_core.data.tables import Table
from gap_core.demand.tasks.constants import SETTLED_WITHIN
from gap_core.encoding.designs import DesignEncoder
from gap_core.evaluation.audit import oddness, separation
from gap_core.evaluation.constants import AUDIT_QUANTILE, LEAST_SEPARATION
from gap_core.evaluation.findings import needed_gain
from gap_core.evaluation.verdict import gain_over_popularity
from gap_core.model.fitted_market import FittedMarket

Check = dict[str, Any]


def checks(fitted: FittedMarket, gaps: Table, metrics: Mapping[str, Any]) -> dict[str, Check]:
    leaked, density = metrics["data"]["split"]["leaked_rows"], metrics["feasibility"]
    found = {
        "no_leak_between_splits": _check(
            leaked, 0, leaked == 0, "Training rows that give away a held-out buyer, design or period."
        ),
        **(_of_buyers(metrics) if metrics["data"]["knows_buyers"] else {}),
        **(_of_tasks(metrics["training"]) if fitted.roles.tasks else {}),
    }
    if fitted.rivals != "purchases":  # The rest compare with a real market's designs.
        return found
    return found | {
        "feasibility_beats_independent": _check(
            density["held_out_nll"],
            density["independent_nll"],
            density["held_out_nll"] < density["independent_nll"],
            "NLL of unseen designs, which should be below that of independent attributes.",
        ),
        "gaps_are_feasible": gaps_are_feasible(fitted, gaps),
        "gaps_are_distinct": gaps_are_distinct(fitted, gaps),
    }


def _of_tasks(training: Mapping[str, Any]) -> dict[str, Check]:
    change, tolerance = training["last_change"], 10 * SETTLED_WITHIN
    gain, needed = training["gain_over_chance"], needed_gain(training["gain_over_chance_error"])
    return {
        "fit_converged": _check(
            change,
            tolerance,
            change <= tolerance,
            "What the last rounds moved the log-loss by, in nats. If it is high, raise or remove [model] epochs.",
        ),
        "beats_popularity": _check(
            gain, needed, gain >= needed, "Log-loss gain over equal chances in unseen tasks, in nats."
        ),
    }


def _of_buyers(metrics: Mapping[str, Any]) -> dict[str, Check]:
    signal, further = gain_over_popularity(metrics), metrics["training"]["further_training"]
    needed = needed_gain(signal["gain_error"])
    return {
        "fit_converged": _check(
            further["gain"],
            further["tolerance"],
            further["gain"] <= further["tolerance"],
            "Log-loss that more training would still gain, in nats. If it is high, raise "
            "[model] epochs, or remove it with batch_size and learning_rates.",
        ),
        "beats_popularity": _check(
            signal["gain"],
            needed,
            signal["gain"] >= needed,
            "Log-loss gain over a popularity count, in nats.",
        ),
    }


def gaps_are_feasible(fitted: FittedMarket, gaps: Table) -> Check:
    # No design can say how odd a trait is that only a survey has.
    untried = fitted.model.figures.get("untried", ())
    encoder, kept = (
        fitted.model.encoders.designs,
        [each for each in fitted.designs.attributes if each.name not in untried],
    )
    if untried:
        encoder = DesignEncoder.fit(fitted.designs.take(np.arange(fitted.designs.rows), kept))
    of_gaps, of_designs = oddness(encoder, fitted.designs, gaps)
    limit = float(of_designs.quantile(AUDIT_QUANTILE))
    fails = (of_gaps > limit).tolist()
    return _check(
        float(of_gaps.max()) if gaps.rows else None,
        limit,
        not any(fails),
        f"How oddly the oddest gap combines its attributes, which should be no more than for {AUDIT_QUANTILE:.0%} "
        f"of real designs.{_ranks(fails)}",
    )


def gaps_are_distinct(fitted: FittedMarket, gaps: Table) -> Check:
    on_sale = fitted.designs.take(fitted.on_sale.nonzero()[:, 0].cpu().numpy())
    apart = separation(fitted.model.encoders.designs, on_sale, gaps, (fitted.roles.price, fitted.roles.brand))
    fails = (apart < LEAST_SEPARATION).tolist()
    return _check(
        float(apart.min()) if gaps.rows else None,
        LEAST_SEPARATION,
        not any(fails),
        "The least distance from a gap to a design or a better gap, over the usual distance between "
        f"neighbouring designs.{_ranks(fails)}",
    )


def _ranks(fails: list[bool]) -> str:
    ranks = [str(rank) for rank, failed in enumerate(fails, 1) if failed]
    return f" It fails for gap{'s' * (len(ranks) > 1)} {', '.join(ranks)}." if ranks else ""


def _check(value: float | None, threshold: float, passed: bool, description: str) -> Check:
    return {"passed": bool(passed), "value": value, "threshold": threshold, "description": description}
