"""How near the concepts come to the held-out designs: the paper's MSqE, and what else can win it."""

from typing import Any

import numpy as np
import torch
from scipy.spatial.distance import cdist

from gap_core.evaluation.feasibility import unseen_designs
from gap_core.evaluation.representatives import cluster_centres, representatives
from gap_core.market import Market
from gap_core.schema import Table
from gap_core.search.arena import Arena
from gap_core.search.concepts import Concepts
from gap_core.splits import Side, Split

_RANDOM_DRAWS, _BUYERS = 100, 8192


def msqe(concepts: np.ndarray, designs: np.ndarray) -> float:
    """The mean squared difference per coordinate, over every pair of a concept and a design."""
    return float(np.mean(concepts.var(0) + designs.var(0) + (concepts.mean(0) - designs.mean(0)) ** 2))


def nearest_distance(concepts: np.ndarray, designs: np.ndarray, sales: np.ndarray) -> float:
    return float(np.average(cdist(designs, concepts).min(1), weights=sales))


def nearness_backtest(
    arena: Arena, market: Market, split: Split, concepts: Concepts
) -> dict[str, Any] | None:
    """None where sampling drew no concept to compare with."""
    model = arena.model
    if not (concepts.feasible.rows and concepts.wanted.rows):
        return None

    def vectors(designs: Table) -> torch.Tensor:
        return model.completed(model.encode(designs))

    spaces = {
        "attributes": lambda designs: designs,
        "latent": lambda designs: model.vae.posterior(designs)[0],
    }
    accepted, feasible, everything = (
        vectors(concepts.wanted),
        vectors(concepts.feasible),
        vectors(market.designs),
    )
    table_3 = {}
    for space, project in spaces.items():
        test = project(everything).cpu().numpy()[split.designs(Side.TEST)]
        predicted, random = (msqe(project(each).cpu().numpy(), test) for each in (accepted, feasible))
        table_3[space] = {"predicted": predicted, "random": random, "ratio": predicted / random}

    points, pool, designs = (each.double().cpu().numpy() for each in (accepted, feasible, everything))
    unseen, existing, training = unseen_designs(model, split), split.designs(Side.FIT), split.training_rows
    sales = np.bincount(market.choice, market.weight, len(designs))[unseen] + 1e-9
    known_sales = np.bincount(market.choice[training], market.weight[training], len(designs))[existing] + 1e-9
    contest = arena.contest.among(arena.contest.crowd.sample(_BUYERS))
    shares = contest.shares(model.choice.demand.offers(accepted)).cpu().numpy()
    offers = model.choice.demand.offers(feasible)
    # A predicted share is a median. Sales add up by the mean, which is higher where appeal is less certain.
    mean_shares = contest.shares(offers) * (offers.spread**2 / 2).exp()
    chosen = representatives(model, pool, mean_shares.double().cpu().numpy())
    rivals = {
        "representatives": chosen,
        "highest_share": points[np.argsort(-shares, kind="stable")[: len(chosen)]],
        "k_means": cluster_centres(designs[existing], known_sales, len(chosen), attempts=3),
        "centroid": designs[existing].mean(0, keepdims=True),
    }

    def figures(rival: np.ndarray) -> np.ndarray:
        return np.array([msqe(rival, designs[unseen]), nearest_distance(rival, designs[unseen], sales)])

    rng = np.random.default_rng(0)
    by_chance = np.mean(
        [figures(pool[rng.permutation(len(pool))[: len(chosen)]]) for _ in range(_RANDOM_DRAWS)], 0
    )
    measured = {name: figures(rival) for name, rival in rivals.items()} | {"random": by_chance}
    names = ("msqe", "nearest", "msqe_ratio", "nearest_ratio")
    sets = {
        name: dict(zip(names, [*each.tolist(), *(each / by_chance).tolist()], strict=True))
        for name, each in measured.items()
    }
    return {"table_3": table_3, "count": len(chosen), "sets": sets}
