"""Simulated conjoint surveys: are the shares right, and do their intervals hold the truth as often as they claim?"""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from benchmarks.common import print_table, side_by_side
from gap_core import run_study, simulate_survey
from gap_core.simulator.conjoint import draw_machines

SIZES, DESIGNS, POPULATION = (100, 300, 1000), 200, 20_000


def errors(trial: tuple[int, int]) -> tuple[float, float]:
    """The truth is that of the population that the respondents were drawn from, before the same designs on sale."""
    people, seed = trial
    survey, designs = (
        simulate_survey(people, seed=seed, today=8),
        draw_machines(DESIGNS, np.random.default_rng(seed)),
    )
    everyone = simulate_survey(POPULATION, 1, seed=10_000 + seed)
    fitted = run_study(survey.market).study.fitted
    is_new = (fitted.model.value(designs).likeness == 0).numpy()
    true = replace(everyone, market=survey.market).true_shares(designs)[is_new]
    share, low, high = (
        fitted.score(designs)[f"predicted_share{end}"][is_new] for end in ("", "_low", "_high")
    )
    return float(np.exp(np.median(np.abs(np.log(share / true))))), float(
        np.mean((low <= true) & (true <= high))
    )


def surveys(seeds: Iterable[int] = range(10)) -> None:
    found = side_by_side(errors, [(people, seed) for seed in seeds for people in SIZES])
    means = {
        people: np.mean([each for trial, each in found.items() if trial[0] == people], 0) for people in SIZES
    }
    rows = [[people, f"{factor:.2f}", f"{coverage:.0%}"] for people, (factor, coverage) in means.items()]
    print_table(
        "New designs' shares in simulated surveys",
        ["People", "Median factor off", "Coverage of the 80% interval"],
        rows,
    )
