"""How right the elasticities and the best prices are in simulated markets where prices follow an unseen quality."""

import logging
from itertools import product
from typing import NamedTuple

import numpy as np
import polars as pl

from benchmarks.common import print_table, side_by_side
from gap_core import run_study
from gap_core.simulator.priced import simulate_priced_market
from gap_core.simulator.priced_demand import FORMS, Form

SEEDS = range(5000, 5010)  # the defaults were developed on lower seeds
CLOSE, ENOUGH_PROFIT = 0.15, 0.95


class Measured(NamedTuple):
    """Each elasticity is over the true one, and each profit over the brand's true best."""

    elasticity: float
    uninstrumented: float
    profits: list[float]  # of each brand, at the prices recommended for it
    profits_today: list[float]


def measure(trial: tuple[Form, int]) -> Measured:
    logging.disable(logging.WARNING)  # Every answer would repeat its notes.
    world = simulate_priced_market(trial[1], form=trial[0])
    results = run_study(world.market, device="cpu")
    study, ids = results.study, [world.market.designs.ids[each] for each in world.lineup]
    own = dict(
        study.elasticities().filter(pl.col("design") == pl.col("rival"))["design", "elasticity"].rows()
    )
    elasticity = np.average([own[each] for each in ids], weights=world.true_units())
    estimates = results.metrics["training"]["price_estimates"]
    weakened = estimates["within_designs"]["slope"] / estimates["instruments"]["slope"]
    profits, today = [], []
    for brand in np.unique(world.brands).tolist():
        prices = study.price(brand).prices
        factors = dict(zip(prices["design"], prices["supported_price"] / prices["price"], strict=True))
        best = world.true_best_profit(brand)
        profits.append(world.true_profit(brand, np.array([factors.get(each, 1.0) for each in ids])) / best)
        today.append(world.true_profit(brand) / best)
    ratio = float(elasticity / world.true_mean_elasticity())
    return Measured(ratio, ratio * weakened, profits, today)


def column(runs: list[Measured]) -> dict[str, str]:
    errors, plain = np.array([each[:2] for each in runs]).T - 1
    profits, today = (np.concatenate([each[part] for each in runs]) for part in (2, 3))
    return {
        f"Markets whose mean elasticity is within {CLOSE:.0%}": f"{np.sum(abs(errors) <= CLOSE)} of {len(runs)}",
        "Its error: mean; largest": f"{errors.mean():+.1%}; {errors[abs(errors).argmax()]:+.1%}",
        "Its mean error, were the instrument ignored": f"{plain.mean():+.1%}",
        "Profit at the recommended prices, of the best: mean; least": f"{profits.mean():.1%}; {profits.min():.1%}",
        f"Brands that earn {ENOUGH_PROFIT:.0%} of it": f"{np.sum(profits >= ENOUGH_PROFIT)} of {len(profits)}",
        "The same at today's prices": f"{np.sum(today >= ENOUGH_PROFIT)} of {len(today)}",
    }


def priced() -> None:
    runs = side_by_side(measure, product(FORMS, SEEDS))
    columns = [column([each for trial, each in runs.items() if trial[0] == form]) for form in FORMS]
    rows = ([label, *(each[label] for each in columns)] for label in columns[0])
    print_table("Simulated markets where price follows unseen quality", ["Measure", *FORMS], rows)
