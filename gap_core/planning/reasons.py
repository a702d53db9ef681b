"""Why it wins: how a design differs from its neighbours, and how its share moves with each main attribute."""

from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from gap_core.data.tables import Table
from gap_core.demand.utility import Valuations
from gap_core.model.fitted_market import FittedMarket
from gap_core.planning.constants import MAIN_ATTRIBUTES, MOST_TRIAL_VALUES, SLOPE_BUYERS, TRIAL_STEPS


def neighbours(fitted: FittedMarket, design: Table, count: int = 3, most: int = 4) -> list[dict[str, Any]]:
    """List the existing designs nearest to a one-row table, each with the attributes in which it differs the most."""
    model = fitted.model
    vector, attributes = model.encode_complete(design), model.encoders.designs.attributes
    found = []
    for index in fitted.distance.nearest(vector, count)[0].tolist():
        distances = model.layout.by_attribute((vector[0] - fitted.distance.existing[index]) ** 2)
        names = (
            attributes[place].name
            for place in distances.argsort(descending=True, stable=True)[: 3 * most].tolist()
        )
        pairs = (
            {"attribute": name, "gap": design.label(name, 0), "design": fitted.designs.label(name, index)}
            for name in names
        )
        differences = [pair for pair in pairs if pair["design"] not in (None, pair["gap"])][:most]
        share = float(fitted.simulator.current_shares[index])
        found.append({"name": fitted.designs.ids[index], "share": share, "differences": differences})
    return found


def leverage(fitted: FittedMarket, vectors: Tensor) -> Tensor:
    """Return the slope of each design's log share in each of its columns [n, W]."""
    simulator = fitted.simulator.sample(SLOPE_BUYERS)
    vectors = fitted.model.feasibility.complete(vectors).clone().requires_grad_()
    shares = simulator.smooth_volumes(fitted.model.demand.value(vectors))
    return torch.autograd.grad((shares + 1e-30).log().sum(), vectors)[0].nan_to_num()


def main_attributes(fitted: FittedMarket, slopes: Tensor, count: int) -> list[str]:
    """Name price and brand, then those attributes whose usual variation moves these designs' shares the most."""
    model, roles = fitted.model, fitted.roles
    effects = model.layout.by_attribute(
        (slopes * fitted.distance.existing.std(0, correction=0)).square().mean(0)
    )
    ranked = (
        model.encoders.designs.attributes[place].name
        for place in effects.argsort(descending=True, stable=True).tolist()
    )
    return list(dict.fromkeys(filter(None, (roles.price, roles.brand, *ranked))))[:count]


def sensitivities(fitted: FittedMarket, design: Table, slopes: Tensor) -> list[dict[str, Any]]:
    """List the share of a one-row table's design as each main attribute changes alone."""
    model, encoder = fitted.model, fitted.model.encoders.designs
    vector = model.encode_complete(design)
    own = encoder.decode(vector.cpu().numpy())
    trials = {
        name: _trial_values(fitted, own, design, name)
        for name in main_attributes(fitted, slopes[None], MAIN_ATTRIBUTES)
    }
    variants = own.take(np.zeros(sum(map(len, trials.values())), int))
    rows = np.split(np.arange(variants.rows), np.cumsum([len(values) for values in trials.values()]))
    for (name, values), own_rows in zip(trials.items(), rows, strict=False):
        variants.columns[name][own_rows] = values
    vectors = model.encode(variants)
    valued = model.demand.value(vectors)
    if (price := fitted.roles.price) in trials and price:
        valued = _keeping_quality(fitted, valued, model.value(own), rows[list(trials).index(price)])
    shares = fitted.simulator.shares(valued).tolist()
    feasible = model.feasibility.judge(vectors).feasible.tolist()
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


def _keeping_quality(
    fitted: FittedMarket, variants: Valuations, own: Valuations, repriced: np.ndarray
) -> Valuations:
    """At these rows only the design's price changes, so it is no sign of unseen quality, and buyers mind it more."""
    if (slopes := fitted.model.demand.price_slopes()) is None:
        return variants
    # As far as the design copies an existing one, it has that one's slope already.
    steeper = (1 - own.likeness) * -slopes.quality
    constants = variants.constants.clone()
    constants[repriced] += steeper * (variants.price_premiums[repriced] - own.price_premiums)
    return replace(variants, constants=constants)


def _trial_values(fitted: FittedMarket, own: Table, design: Table, name: str) -> np.ndarray:
    """Return values near a real's own, or the levels that the nearest existing designs have."""
    model, encoder = fitted.model, fitted.model.encoders.designs
    attribute, current = encoder.attribute(name), own.columns[name]
    if attribute.kind == "binary":
        return np.arange(2)
    if attribute.kind == "categorical":
        nearest = fitted.distance.between(model.encode(own), fitted.distance.existing)[0].argsort(stable=True)
        levels = fitted.distance.existing[nearest, encoder.blocks[name]].argmax(1).tolist()
        return np.array(list(dict.fromkeys([int(current[0]), *levels]))[:MOST_TRIAL_VALUES])
    real = encoder.real(name)
    if real.allowed:
        nearby = np.array(sorted(real.allowed, key=lambda value: abs(value - current[0]))[:3])
    else:
        nearby = real.snap(real.restore(real.normalize(current) + np.array(TRIAL_STEPS)), real.low, real.high)
    exact = design.columns[name]
    return np.unique([*nearby, *exact[~np.isnan(exact)]])
