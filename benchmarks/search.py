"""Scoring and search against their plain forms: `python -m benchmarks.search [--device cuda]`.

It needs neither Polars nor Dagster.
"""

import argparse
import time

import numpy as np
import torch

from benchmarks.common import print_table, seconds
from gap_core.encoding import Encoders
from gap_core.model.device import pick_device, seeded
from gap_core.model.fitting import fit_model
from gap_core.search.arena import Arena
from gap_core.search.gaps import Search
from gap_core.search.sampler import draw_concepts
from gap_core.search.space import Constraints, DesignSpace
from gap_core.settings import ModelSettings, SearchSettings
from gap_core.simulator.cars import simulate_market
from gap_core.splits import split_purchases

BUYERS, DESIGNS, CONCEPTS, ALGORITHM_1_SAMPLES = 50_000, 297, 8192, 100_000


def fitted_arena(seed: int, device: torch.device) -> Arena:
    market = simulate_market(BUYERS, DESIGNS, seed).market
    split = split_purchases(market, "all", np.zeros(DESIGNS, np.int8))
    return Arena.of(
        fit_model(market, split, Encoders.fit(market, split), ModelSettings(), device), market, split
    )


def scoring(arena: Arena) -> None:
    contest, model = arena.contest, arena.model
    designs = draw_concepts(DesignSpace(model, Constraints()), 2 * CONCEPTS)
    offers = model.choice.demand.offers(designs[arena.ruler.novelty(designs) >= 1][:CONCEPTS])
    crowd, existing, few = contest.crowd, contest.lineup.offers, 10

    def softmax_for_each() -> None:
        rivals = crowd.features @ existing.vectors.T + existing.constants
        for own in (crowd.features @ offers.vectors[:few].T + offers.constants[:few]).T:
            float(crowd.weight @ torch.cat([rivals, own[:, None]], 1).softmax(1)[:, -1])

    plain = few * BUYERS / min(seconds(softmax_for_each) for _ in range(3))
    fast = (
        len(offers)
        * BUYERS
        / min(seconds(lambda: contest.among(crowd).shares(offers).cpu()) for _ in range(3))
    )
    header = ["Blocked, with a cached log-sum-exp", "A softmax for each concept", "Ratio"]
    print_table(
        "Buyer-concept pairs scored a second",
        header,
        [[f"{fast:.2g}", f"{plain:.2g}", f"{fast / plain:.0f}x"]],
    )


def race(arena: Arena) -> list[str]:
    """Algorithm 1 and gradient search, on the same model and judged by the same share."""
    space = DesignSpace(arena.model, Constraints())

    def best(samples: int, steps: int) -> tuple[float, float]:
        began, search = time.perf_counter(), Search(arena, SearchSettings(samples=samples), space)
        with seeded(0, arena.model.device):
            drawn, feasible, wanted = search.sample()
            accepted = wanted & (arena.ruler.novelty(drawn) >= 1)
            found = (
                torch.cat([drawn[accepted], search.climb(drawn, feasible, steps)])
                if steps
                else drawn[accepted]
            )
        share = float(arena.contest.shares(arena.model.choice.demand.offers(found)).max())
        return share, time.perf_counter() - began

    best(100, 10)  # warms the caches that both sides use
    target, slow = best(ALGORITHM_1_SAMPLES, 0)
    for steps in (10, 20, 40, 100):
        share, fast = best(300, steps)
        if share >= target:
            return [
                f"{target:.2%} in {slow:.2f} s",
                f"{share:.2%} in {fast:.2f} s ({steps} steps)",
                f"{fast / slow:.3f}",
            ]
    return [f"{target:.2%} in {slow:.2f} s", f"only {share:.2%} in {fast:.2f} s", "missed"]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="auto")
    device = pick_device(parser.parse_args().device)
    arenas = {seed: fitted_arena(seed, device) for seed in (1000, 1001, 1002)}
    scoring(arenas[1000])
    header = [
        "Simulated market",
        f"Algorithm 1's best of {ALGORITHM_1_SAMPLES:,}",
        "Gradient search",
        "Time ratio",
    ]
    print_table(
        f"Time to as good a concept, on {device}",
        header,
        ([seed, *race(arena)] for seed, arena in arenas.items()),
    )
