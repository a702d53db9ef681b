"""How the gaps moved since a study's previous result."""

from collections.abc import Sequence
from typing import Any

from gap_core.data.tables import Table
from gap_core.model.fitted_market import FittedMarket


def movement(
    fitted: FittedMarket, gaps: Table, shares: Sequence[float], old_gaps: Table, old_shares: Sequence[float]
) -> dict[str, Any]:
    """Pair new gaps with old ones, nearest first. Two that are not distinct products are the same gap."""
    model, distance = fitted.model, fitted.distance
    if {(each.name, each.kind) for each in gaps.attributes} != {
        (each.name, each.kind) for each in old_gaps.attributes
    }:
        return {"comparable": False, "gaps": [], "gone": []}
    distances = distance.between(model.encode(gaps), model.encode_complete(old_gaps))
    matches: dict[int, int] = {}
    for pair in distances.flatten().argsort(stable=True).tolist():
        new, old = divmod(pair, old_gaps.rows)
        if (
            distances[new, old] < distance.distinct_from
            and new not in matches
            and old not in matches.values()
        ):
            matches[new] = old

    def before(old: int | None) -> dict[str, Any]:
        return {
            "previous_rank": None if old is None else old + 1,
            "previous_share": None if old is None else old_shares[old],
        }

    return {
        "comparable": True,
        "gaps": [
            {"rank": new + 1, "share": share} | before(matches.get(new)) for new, share in enumerate(shares)
        ],
        "gone": [before(old) for old in range(old_gaps.rows) if old not in matches.values()],
    }
