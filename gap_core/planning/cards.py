"""All that a planner is told about each gap."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from gap_core.data.tables import Table
from gap_core.model.fitted_market import FittedMarket
from gap_core.planning.buyers import buyer_profiles
from gap_core.planning.constants import MAIN_ATTRIBUTES, SHOWN_ATTRIBUTES
from gap_core.planning.prose import spelled
from gap_core.planning.reasons import leverage, main_attributes, neighbours, sensitivities
from gap_core.planning.sales import Scale
from gap_core.planning.volume import SourceOfVolume, brands_of, new_to_market


def describe(
    fitted: FittedMarket, designs: Table, scores: Mapping[str, np.ndarray], market_size: float | None
) -> list[dict[str, Any]]:
    """Return a card for each new design, with its specification, share, neighbours, buyers and source of volume."""
    if not designs.rows:
        return []
    model, simulator, roles = fitted.model, fitted.simulator, fitted.roles
    vectors = model.encode(designs)
    valuations, slopes = model.demand.value(vectors), leverage(fitted, vectors)
    probabilities = simulator.probabilities(valuations)
    profiles = buyer_profiles(fitted, probabilities)
    # A trait that only a survey has is what its gap is about.
    untried = model.figures.get("untried", [])
    main = list(dict.fromkeys([*untried, *main_attributes(fitted, slopes, SHOWN_ATTRIBUTES)]))
    shown = [name for name in model.encoders.designs.order if name in main]
    kinds = [name for name in shown if designs.attribute(name).kind == "categorical"][:3]
    headline = sorted(list(dict.fromkeys([*untried[:2], *kinds, *main]))[:7], key=shown.index)
    brands, own_brands = brands_of(fitted.designs, roles.brand), brands_of(designs, roles.brand)
    scale, cards = Scale.of(fitted, market_size), []
    for row in range(designs.rows):
        design = designs.take(np.array([row]))
        launched = simulator.joined_by(valuations.take(slice(row, row + 1)))
        diversion = simulator.diversion(launched).cpu().numpy()
        volume = SourceOfVolume(
            fitted.designs.ids, brands, diversion, own_brands[row], new_to_market(simulator, launched)
        )
        card = {"rank": row + 1} | {name: _cell(values, row) for name, values in scores.items()}
        units = card.get("units", card["predicted_share"] * scale.purchases) if scale.is_known else None
        price = _cell(designs.columns[roles.price], row) if roles.price else None
        card |= {
            "units": units,
            "revenue": None if units is None or price is None else units * price,
            "summary": ", ".join(f"{name} {spelled(design.label(name, 0))}" for name in headline),
            "specification": [
                {"attribute": name, "value": design.label(name, 0), "main": name in main[:MAIN_ATTRIBUTES]}
                for name in shown
            ],
            "neighbours": neighbours(fitted, design),
            "buyers": profiles[row],
            "volume": volume.summary(),
            "sensitivities": sensitivities(fitted, design, slopes[row]),
        }
        if fitted.rivals == "shown":  # The profiles of a survey are nobody's products.
            card |= {
                "neighbours": [],
                "volume": volume.summary() | {"designs": [], "brands": [], "net_gain": None},
            }
        cards.append(card)
    return cards


def _cell(values: np.ndarray, row: int) -> Any:
    value = values[row : row + 1].tolist()[0]
    return value if value == value else None
