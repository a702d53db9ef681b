"""Groups concepts, sorted best first, into distinct gaps."""

import torch
from torch import Tensor

from gap_core.search.distance import Ruler


def distinct_best(ruler: Ruler, ranked: Tensor, most: int, closeness: float = 1.0) -> list[int]:
    """The best concept, then the best that is distinct from it, and so on."""
    leaders: list[int] = []
    places, is_open = ruler.place(ranked), torch.ones_like(ranked[:, 0], dtype=torch.bool)
    while len(leaders) < most and is_open.any():
        leaders.append(int(is_open.nonzero()[0]))
        is_open &= (places - places[leaders[-1]]).norm(dim=1) >= closeness * ruler.distinct_from
    return leaders


def group(ruler: Ruler, ranked: Tensor, leaders: list[int]) -> Tensor:
    """Each concept's gap: the nearest among those whose leader is at least as good as it."""
    positions = torch.arange(len(ranked), device=ranked.device)
    outranks = positions[:, None] < positions[leaders]
    return ruler.between(ranked, ranked[leaders]).masked_fill(outranks, torch.inf).argmin(1)
