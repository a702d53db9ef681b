"""How near the concepts come to the held-out designs: the paper's MSqE, and what else can win it."""

from typing import Any

import numpy as np
from scipy.spatial.distance import cdist

from gap_core.data.market import Market
from gap_core.data.restating import restated
from gap_core.data.splits import Side, Split
from gap_core.evaluation.constants import RANDOM_DRAWS, SCORING_BUYERS
from gap_core.evaluation.feasibility import unseen_designs
from gap_core.evaluation.representatives import cluster_centres, representatives
from gap_core.model.fitted_market import FittedMarket
from gap_core.search.concepts import Concepts


def msqe(concepts: np.ndarray, designs: np.ndarray) -> float:
    """Return the mean squared difference per coordinate, over every pair of a concept and a design."""
    return float(np.mean(concepts.var(0) + designs.var(0) + (concepts.mean(0) - designs.mean(0)) ** 2))


def nearest_distance(concepts: np.ndarray, designs: np.ndarray, sales: np.ndarray) -> float:
    return float(np.average(cdist(designs, concepts).min(1), weights=sales))


def nearness_backtest(
    fitted: FittedMarket, market: Market, split: Split, concepts: Concepts
) -> dict[str, Any] | None:
    """Return the paper's Table 3 and the rival sets of concepts, or None where there is nothing to compare."""
    model = fitted.model
    if not (concepts.feasible.rows and concepts.wanted.rows and split.design_side.any()):
        return None

    spaces = {
        "attributes": lambda designs: designs,
        "latent": lambda designs: model.generative.vae.posterior(designs)[0],
    }
    accepted = model.encode_complete(concepts.wanted)
    feasible = model.encode_complete(concepts.feasible)
    everything = (fitted.whole or fitted).model.encode_complete(restated(market, split).designs)
    table_3 = {}
    for space, project in spaces.items():
        test = project(everything).cpu().numpy()[split.designs(Side.TEST)]
        predicted, random = (msqe(project(each).cpu().numpy(), test) for each in (accepted, feasible))
        table_3[space] = {"predicted": predicted, "random": random, "ratio": predicted / random}

    points, pool, designs = (each.double().cpu().numpy() for each in (accepted, feasible, everything))
    unseen, existing, training = unseen_designs(model, split), split.designs(Side.FIT), split.training_rows
    sales = market.sales()[unseen] + 1e-9
    known_sales = market.sales(training)[existing] + 1e-9
    simulator = fitted.simulator.sample(SCORING_BUYERS)
    shares = simulator.shares(model.demand.value(accepted)).cpu().numpy()
    valuations = model.demand.value(feasible)
    # A predicted share is a median. Sales add up by the mean, which is higher where appeal is less certain.
    mean_shares = simulator.shares(valuations) * (valuations.spread**2 / 2).exp()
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
        [figures(pool[rng.permutation(len(pool))[: len(chosen)]]) for _ in range(RANDOM_DRAWS)], 0
    )
    measured = {name: figures(rival) for name, rival in rivals.items()} | {"random": by_chance}
    names = ("msqe", "nearest", "msqe_ratio", "nearest_ratio")
    sets = {
        name: dict(zip(names, [*each.tolist(), *(each / by_chance).tolist()], strict=True))
        for name, each in measured.items()
    }
    return {"table_3": table_3, "count": len(chosen), "sets": sets}
