"""Scoring and search against their plain forms: `python -m benchmarks.search [--device cuda]`.

It needs only torch and NumPy.
"""

import argparse
import time
from typing import NamedTuple

import numpy as np
import torch

from benchmarks.common import print_table, seconds
from gap_core.config.settings import ModelSettings, SearchSettings
from gap_core.data.splits import split_choices
from gap_core.demand.utility import utilities
from gap_core.encoding import Encoders
from gap_core.model.fitted_market import FittedMarket
from gap_core.model.fitting import fit_model
from gap_core.networks.device import pick_device
from gap_core.networks.repeatability import seeded
from gap_core.search.search import Search
from gap_core.search.space import Constraints, DesignSpace
from gap_core.simulator.cars import SimulatedMarket, simulate_market

BUYERS, DESIGNS, CONCEPTS, ALGORITHM_1_SAMPLES = 50_000, 297, 8192, 100_000


def fit(world: SimulatedMarket, device: torch.device) -> FittedMarket:
    market = world.market
    split = split_choices(market, "all", np.zeros(DESIGNS, np.int8))
    model = fit_model(market, split, Encoders.fit(market, split), ModelSettings(), device)
    return FittedMarket.of(model, market, split)


def scoring(fitted: FittedMarket) -> None:
    simulator, model = fitted.simulator, fitted.model
    designs = model.feasibility.draw(2 * CONCEPTS, model.designs, DesignSpace(model, Constraints()).confine)
    valuations = model.demand.value(designs[fitted.distance.novelty(designs) >= 1][:CONCEPTS])
    population, existing, few = simulator.population, simulator.lineup.designs, 10

    def softmax_for_each() -> None:
        rivals = utilities(population.tastes, existing)
        for own in utilities(population.tastes, valuations.take(slice(few))).T:
            float(population.weight @ torch.cat([rivals, own[:, None]], 1).softmax(1)[:, -1])

    plain = few * BUYERS / min(seconds(softmax_for_each) for _ in range(3))
    fast = (
        len(valuations)
        * BUYERS
        / min(seconds(lambda: simulator.among(population).shares(valuations).cpu()) for _ in range(3))
    )
    header = ["Blocked, with a cached log-sum-exp", "A softmax for each concept", "Ratio"]
    print_table(
        "Buyer-concept pairs scored a second",
        header,
        [[f"{fast:.2g}", f"{plain:.2g}", f"{fast / plain:.0f}x"]],
    )


class Find(NamedTuple):
    share: float
    true_share: float
    seconds: float

    def __str__(self) -> str:
        return f"{self.share:.2%} (truly {self.true_share:.2%}) in {self.seconds:.2f} s"


def race(world: SimulatedMarket, fitted: FittedMarket) -> list[object]:
    """Algorithm 1 against gradient search with ever more steps, both judged by the final model's unbranded share."""
    space = DesignSpace(fitted.model, Constraints())

    def best(samples: int, steps: int) -> Find:
        began, search = time.perf_counter(), Search(fitted, SearchSettings(samples=samples), space)
        with seeded(0, fitted.model.device):
            drawn, feasible, wanted = search.sample()
            found = drawn[wanted & (fitted.distance.novelty(drawn) >= 1)]
            found = torch.cat([found, search.climb(drawn, feasible, steps)]) if steps else found
        share, row = fitted.simulator.shares(fitted.unbranded(found)).max(0)
        share, elapsed = float(share), time.perf_counter() - began
        return Find(share, world.true_shares(space.realize(found[row][None])[0])[0], elapsed)

    best(100, 10)  # warms the caches that both sides use
    target = best(ALGORITHM_1_SAMPLES, 0)
    for steps in (10, 20, 40, 100):
        if (find := best(300, steps)).share >= target.share:
            return [target, f"{find}, {steps} steps", f"{find.seconds / target.seconds:.3f}"]
    return [target, f"{find}, {steps} steps", f"not reached: {1 - find.share / target.share:.0%} short"]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="auto")
    device = pick_device(parser.parse_args().device)
    worlds = {seed: simulate_market(BUYERS, DESIGNS, seed) for seed in range(2000, 2010)}
    markets = {seed: fit(world, device) for seed, world in worlds.items()}
    scoring(markets[2000])
    header = ["Seed", f"Algorithm 1's best of {ALGORITHM_1_SAMPLES:,}", "Gradient search", "Time ratio"]
    rows = [[seed, *race(worlds[seed], fitted)] for seed, fitted in markets.items()]
    print_table(f"Time to as good a concept, on {device}", header, rows)
