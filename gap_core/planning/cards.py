"""All that a planner is told about each gap."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from gap_core.model.contest import Contest
from gap_core.model.demand import Offers
from gap_core.planning.buyers import buyer_profiles
from gap_core.planning.prose import spelled
from gap_core.planning.reasons import leverage, main_attributes, neighbours, sensitivities
from gap_core.planning.volume import SourceOfVolume, brands_of
from gap_core.schema import Table
from gap_core.search.arena import Arena

SHOWN_ATTRIBUTES = 30
CLEAR_WIN = 1.1  # times the ordinary share, at the low end of the interval


def beats_ordinary(arena: Arena, scores: Mapping[str, np.ndarray]) -> np.ndarray:
    return scores["predicted_share_low"] > CLEAR_WIN * arena.ordinary_share


def describe(
    arena: Arena, designs: Table, scores: Mapping[str, np.ndarray], market_size: float | None
) -> list[dict[str, Any]]:
    """A card for each of these new designs: specification, share, neighbours, buyers and source of volume."""
    if not designs.rows:
        return []
    model, contest, roles = arena.model, arena.contest, arena.roles
    vectors = model.encode(designs)
    offers, slopes = model.choice.demand.offers(vectors), leverage(arena, vectors)
    probabilities = contest.probabilities(offers)
    profiles = buyer_profiles(arena, probabilities.cpu().numpy())
    main = main_attributes(arena, slopes, SHOWN_ATTRIBUTES)
    shown = [name for name in model.encoders.designs.order if name in main]
    kinds = [name for name in shown if designs.attribute(name).kind == "categorical"][:3]
    headline = sorted(list(dict.fromkeys([*kinds, *main]))[:7], key=shown.index)
    brands, own_brands = brands_of(arena.designs, roles.brand), brands_of(designs, roles.brand)
    cards = []
    for row in range(designs.rows):
        design, offer = designs.take(np.array([row])), offers.take(slice(row, row + 1))
        card = {"rank": row + 1} | {
            name: values[row : row + 1].tolist()[0] for name, values in scores.items()
        }
        units = None if market_size is None else market_size * arena.segment_share * card["predicted_share"]
        price = design.label(roles.price, 0) if roles.price else None
        card |= {
            "units": units,
            "revenue": units * price if units is not None and isinstance(price, float) else None,
            "summary": ", ".join(f"{name} {spelled(design.label(name, 0))}" for name in headline),
            "specification": [
                {"attribute": name, "value": design.label(name, 0), "main": name in main[:8]}
                for name in shown
            ],
            "neighbours": neighbours(arena, design),
            "buyers": profiles[row],
            "volume": SourceOfVolume(
                arena.design_ids, brands, _losses(contest, offer), own_brands[row]
            ).summary(),
            "sensitivities": sensitivities(arena, design, slopes[row]),
        }
        cards.append(card)
    return cards


def _losses(contest: Contest, offer: Offers) -> np.ndarray:
    return (contest.current_shares - contest.joined_by(offer).current_shares[:-1]).cpu().numpy()
