"""How right the gaps and the substitution are in lifelike simulated markets, where the truth is known."""

from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

import numpy as np
import torch

from benchmarks.common import print_table, side_by_side
from gap_core import run_study
from gap_core.model.fitted_market import FittedMarket
from gap_core.simulator.lifelike import FORMS, LUCK_SPREAD, Form, simulate_lifelike_market
from gap_core.simulator.lifelike_totals import simulate_lifelike_totals

MARKETS = 10  # of each form with a gap, and as many without
FIRST_SEED = 4000  # the defaults were developed on lower seeds
type Evidence = Literal["first choices", "second choices", "totals"]


class Trial(NamedTuple):
    form: Form
    seed: int
    gap: Literal["inside", "edge"] | None
    evidence: Evidence


def diversion(fitted: FittedMarket) -> np.ndarray:
    """Return [D, D]: the part of each design's buyers who move to each other design when it is dropped."""
    simulator, weight = fitted.simulator, fitted.simulator.population.weight
    blocks = ((weight[block], utility.double().softmax(1)) for block, utility in simulator.utilities())
    moved = torch.stack([(each / (1 - each + 1e-12) * part[:, None]).T @ each for part, each in blocks]).sum(
        0
    )
    moved.fill_diagonal_(0)
    return (moved / moved.sum(1, keepdim=True)).numpy()


def measure(trial: Trial) -> dict[str, Any]:
    if trial.evidence == "totals":
        world = simulate_lifelike_totals(trial.form, trial.seed, gap=trial.gap)
        on_sale = world.lineup
    else:
        is_surveyed = trial.evidence == "second choices"
        world = simulate_lifelike_market(trial.form, trial.seed, gap=trial.gap, second_choices=is_surveyed)
        on_sale = np.arange(world.market.designs.rows)
    results = run_study(world.market, device="cpu")
    gaps, sales = results.study.gaps, world.market.sales()[on_sale]
    moved = diversion(results.study.fitted)[np.ix_(on_sale, on_sale)]
    misplaced = np.abs(moved - world.true_diversion()).sum(1) / 2
    figures = {
        "misplaced": float(misplaced @ sales / sales.sum()),
        "any_claim": results.gaps["beats_ordinary"].any(),
        "gaps": gaps.rows,
        "broken": int(np.sum(~world.is_buildable(gaps))),
    }
    if not gaps.rows:
        return figures
    top, luck = results.gaps.row(0, named=True), LUCK_SPREAD * np.random.default_rng(trial.seed).normal()
    truth, outcome = (float(world.true_shares(gaps, each)[0]) for each in (0.0, luck))
    found, low, high = (
        world.in_missing_segment(gaps)[0],
        top["predicted_share_low"],
        top["predicted_share_high"],
    )
    return figures | {
        "found": found,
        "claimed": found and top["beats_ordinary"],
        "covered": low <= truth <= high,
        "covered_with_luck": low <= outcome <= high,
        "ratio": top["predicted_share"] / truth,
    }


def trials(evidence: Evidence) -> Iterator[Trial]:
    for form in FORMS:
        for number in range(MARKETS):
            yield Trial(form, FIRST_SEED + number, "edge" if number % 2 else "inside", evidence)
            yield Trial(form, FIRST_SEED + MARKETS + number, None, evidence)


def column(runs: dict[Trial, dict[str, Any]]) -> dict[str, str]:
    with_gap, without = (
        [each for trial, each in runs.items() if bool(trial.gap) == has] for has in (True, False)
    )

    def count(name: str, among: list[dict[str, Any]]) -> str:
        return f"{sum(bool(each.get(name)) for each in among)} of {len(among)}"

    errors = np.log([each["ratio"] for each in with_gap if "ratio" in each])
    misplaced = np.mean([each["misplaced"] for each in runs.values()])
    broken, gaps = (sum(each[name] for each in runs.values()) for name in ("broken", "gaps"))
    return {
        "The top gap lies in the missing segment": count("found", with_gap),
        "It lies there, and is claimed": count("claimed", with_gap),
        "Markets with no gap that get a claim": count("any_claim", without),
        "The top gap's true share is in its 80% interval": count("covered", with_gap),
        "The same, with luck drawn for it": count("covered_with_luck", with_gap),
        "Median factor by which its share is off": f"{np.exp(np.median(np.abs(errors))):.2f}",
        "Median of its predicted over its true share": f"{np.exp(np.median(errors)):.2f}",
        "A dropped design's buyers sent to the wrong design": f"{misplaced:.3f}",
        "Gaps that break a relation or have the wrong label": f"{broken} of {gaps}",
    }


def print_study(title: str, evidence: Evidence) -> None:
    runs = side_by_side(measure, trials(evidence))
    columns = [column({trial: each for trial, each in runs.items() if trial.form == form}) for form in FORMS]
    rows = ([label, *(each[label] for each in columns)] for label in columns[0])
    print_table(f"Lifelike simulated markets: {title}", ["Measure", *FORMS], rows)


def lifelike() -> None:
    print_study("first choices only", "first choices")
    print_study("with second choices", "second choices")


def lifelike_totals() -> None:
    print_study("sales totals over 20 periods", "totals")
