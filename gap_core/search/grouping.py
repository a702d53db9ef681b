"""Groups concepts, sorted best first, into distinct gaps."""

import torch
from torch import Tensor

from gap_core.model.distance import DesignDistance


def distinct_best(distance: DesignDistance, ranked: Tensor, most: int, closeness: float = 1.0) -> list[int]:
    """Return the places of the best concept, then the best that is distinct from it, and so on."""
    leaders: list[int] = []
    places, is_open = distance.place(ranked), torch.ones_like(ranked[:, 0], dtype=torch.bool)
    while len(leaders) < most and is_open.any():
        leaders.append(int(is_open.nonzero()[0]))
        is_open &= (places - places[leaders[-1]]).norm(dim=1) >= closeness * distance.distinct_from
    return leaders


def group(distance: DesignDistance, ranked: Tensor, leaders: list[int]) -> Tensor:
    """Return each concept's gap, which is the nearest among those whose leader is at least as good as it."""
    positions = torch.arange(len(ranked), device=ranked.device)
    outranks = positions[:, None] < positions[leaders]
    return distance.between(ranked, ranked[leaders]).masked_fill(outranks, torch.inf).argmin(1)


def best_first(designs: Tensor, values: Tensor) -> Tensor:
    return designs[values.double().argsort(descending=True, stable=True)]
