"""The points of the report's map: the designs on sale, feasible concepts with their demand, and the gaps."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from gap_core.data.tables import Table
from gap_core.model.fitted_market import FittedMarket
from gap_core.planning.constants import MAP_BUYERS
from gap_core.planning.reasons import leverage, main_attributes
from gap_core.search.concepts import Concepts

_ATTRIBUTE_AXES, _DEMAND_POINTS = 8, 1000


def market_map(fitted: FittedMarket, concepts: Concepts) -> dict[str, Any]:
    """Return the map's layers.

    Each has a list of values for each axis: two principal components, then the main reals.
    """
    model, existing = fitted.model, fitted.distance.existing
    encoder, centre = model.encoders.designs, existing.mean(0)
    components = torch.linalg.svd(existing - centre, full_matrices=False).Vh[:2]
    landmarks = concepts.gaps if concepts.gaps.rows else fitted.designs
    ranked = main_attributes(fitted, leverage(fitted, model.encode(landmarks)), len(encoder.attributes))
    reals = [
        name for name in ranked if encoder.attribute(name).kind == "real" and not encoder.real(name).allowed
    ]
    reals = reals[:_ATTRIBUTE_AXES]

    def layer(designs: Table, shares: Tensor) -> dict[str, Any]:
        vectors = model.encode_complete(designs)
        values = [*((vectors - centre) @ components.T).T.double().round(decimals=3).tolist()]
        values += [[designs.label(name, row) for row in range(designs.rows)] for name in reals]
        return {"share": [float(f"{share:.3g}") for share in shares.tolist()], "values": values}

    def demand(designs: Table) -> Tensor:
        simulator = fitted.simulator.sample(MAP_BUYERS)
        return simulator.shares(model.value(designs))

    def loadings(component: Tensor) -> list[str]:
        weights = model.layout.by_attribute(component**2).argsort(descending=True, stable=True)[:3]
        return [encoder.attributes[place].name for place in weights.tolist()]

    feasible = concepts.feasible.take(np.arange(min(concepts.feasible.rows, _DEMAND_POINTS)))
    feasible = feasible if feasible.rows else landmarks
    on_sale = fitted.on_sale.nonzero()[:, 0].cpu().numpy()
    gap_shares = fitted.simulator.shares(model.value(concepts.gaps))
    return {
        "axes": [{"attribute": None, "mostly": loadings(each)} for each in components]
        + [{"attribute": name} for name in reals],
        "designs": layer(fitted.designs.take(on_sale), fitted.simulator.current_shares[on_sale])
        | {"names": [fitted.designs.ids[index] for index in on_sale]},
        "demand": layer(feasible, demand(feasible)),
        "gaps": layer(concepts.gaps, gap_shares),
    }
