"""Why it wins: how a design differs from its neighbours, and how its share moves with each main attribute."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from gap_core.schema import Table
from gap_core.search.arena import Arena

MAIN_ATTRIBUTES = 8
_BUYERS = 4096
_STEPS = (-0.6, -0.3, 0.3, 0.6)  # standard deviations
_MOST_VALUES = 5


def neighbours(arena: Arena, design: Table, count: int = 3, most: int = 4) -> list[dict[str, Any]]:
    """The existing designs nearest to a one-row table, each with the attributes in which it differs the most."""
    model = arena.model
    vector, attributes = model.completed(model.encode(design)), model.encoders.designs.attributes
    found = []
    for index in arena.ruler.nearest(vector, count)[0].tolist():
        distances = model.vae.layout.by_attribute((vector[0] - arena.ruler.existing[index]) ** 2)
        names = (
            attributes[place].name
            for place in distances.argsort(descending=True, stable=True)[: 3 * most].tolist()
        )
        pairs = (
            {"attribute": name, "gap": design.label(name, 0), "design": arena.designs.label(name, index)}
            for name in names
        )
        differences = [pair for pair in pairs if pair["design"] not in (None, pair["gap"])][:most]
        share = float(arena.contest.current_shares[index])
        found.append({"name": arena.design_ids[index], "share": share, "differences": differences})
    return found


def leverage(arena: Arena, vectors: Tensor) -> Tensor:
    """[n, W]: the slope of each design's log share in each of its columns."""
    contest = arena.contest.among(arena.contest.crowd.sample(_BUYERS))
    vectors = arena.model.completed(vectors).clone().requires_grad_()
    shares = contest.crowd.weight @ contest.plain_logits(arena.model.choice.demand.offers(vectors)).sigmoid()
    return torch.autograd.grad((shares + 1e-30).log().sum(), vectors)[0].nan_to_num()


def main_attributes(arena: Arena, slopes: Tensor, count: int) -> list[str]:
    """Price and brand, then those attributes whose usual variation moves these designs' shares the most."""
    model, roles = arena.model, arena.roles
    effects = model.vae.layout.by_attribute((slopes * arena.ruler.existing.std(0)).square().mean(0))
    ranked = (
        model.encoders.designs.attributes[place].name
        for place in effects.argsort(descending=True, stable=True).tolist()
    )
    return list(dict.fromkeys(filter(None, (roles.price, roles.brand, *ranked))))[:count]


def sensitivities(arena: Arena, design: Table, slopes: Tensor) -> list[dict[str, Any]]:
    """The share of a one-row table's design as each main attribute changes alone."""
    model, encoder = arena.model, arena.model.encoders.designs
    vector = model.completed(model.encode(design))
    own = encoder.decode(vector.cpu().numpy())
    trials = {
        name: _trial_values(arena, own, design, name)
        for name in main_attributes(arena, slopes[None], MAIN_ATTRIBUTES)
    }
    variants = own.take(np.zeros(sum(map(len, trials.values())), int))
    rows = np.split(np.arange(variants.rows), np.cumsum([len(values) for values in trials.values()]))
    for (name, values), own_rows in zip(trials.items(), rows, strict=False):
        variants.columns[name][own_rows] = values
    vectors = model.encode(variants)
    shares = arena.contest.shares(model.choice.demand.offers(vectors)).tolist()
    feasible = model.feasibility.judge(vectors)[1].tolist()
    return [
        {
            "attribute": name,
            "value": design.label(name, 0),
            "points": [
                {"value": variants.label(name, row), "share": shares[row], "feasible": feasible[row]}
                for row in own_rows
            ],
        }
        for name, own_rows in zip(trials, rows, strict=False)
    ]


def _trial_values(arena: Arena, own: Table, design: Table, name: str) -> np.ndarray:
    """Values near a real's own, or the levels that the nearest existing designs have."""
    model, encoder = arena.model, arena.model.encoders.designs
    attribute, current = encoder.attribute(name), own.columns[name]
    if attribute.kind == "binary":
        return np.arange(2)
    if attribute.kind == "categorical":
        nearest = arena.ruler.between(model.encode(own), arena.ruler.existing)[0].argsort(stable=True)
        levels = arena.ruler.existing[nearest, encoder.blocks[name]].argmax(1).tolist()
        return np.array(list(dict.fromkeys([int(current[0]), *levels]))[:_MOST_VALUES])
    real = encoder.real(name)
    if real.allowed:
        nearby = np.array(sorted(real.allowed, key=lambda value: abs(value - current[0]))[:3])
    else:
        nearby = real.snap(real.restore(real.normalize(current) + np.array(_STEPS)), real.low, real.high)
    exact = design.columns[name]
    return np.unique([*nearby, *exact[~np.isnan(exact)]])
