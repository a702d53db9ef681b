"""Where a member's clusters of ideals start: among the designs, and in the emptiest places between and beside them."""

from typing import NamedTuple

import torch
from torch import Tensor

from gap_core.demand.hidden import constants
from gap_core.encoding.geometry import k_means, squared_distances


class Clusters(NamedTuple):
    centres: Tensor  # [K, columns]
    scatter: Tensor  # [K, draws, columns]: each ideal's offset from its centre
    log_sizes: Tensor  # [K]
    size_spreads: Tensor  # [K]


def first_clusters(places: Tensor, scale: Tensor, shares: Tensor, with_vacant: bool) -> Clusters:
    """Draw them on the CPU, so that a seed gives every device the same ones. `scale` makes distances comparable."""
    device, (places, scale, shares) = places.device, (each.cpu() for each in (places, scale, shares))
    member = k_means(places * scale, min(constants.SERVED_CLUSTERS, max(2, len(places) // 3)))
    centres = member.T @ places / member.sum(0)[:, None]
    sizes, drawn_from = (
        (shares @ member + constants.EVEN_SIZES / len(centres)) / (1 + constants.EVEN_SIZES),
        member.T,
    )
    spreads = torch.full_like(sizes, constants.SIZE_SPREAD)
    residuals = places - member @ centres
    if with_vacant:
        vacant = _vacant(centres, places, scale)
        centres, ones = torch.cat([centres, vacant]), torch.ones(len(vacant))
        sizes = torch.cat([sizes, ones * constants.VACANT_SHARE / len(vacant)])
        spreads = torch.cat([spreads, ones * constants.VACANT_SIZE_SPREAD])
        drawn_from = torch.cat([drawn_from, torch.ones(len(vacant), len(places))])
    half = residuals[torch.multinomial(drawn_from, constants.CLUSTER_DRAWS // 2, replacement=True)]
    parts = centres, constants.FIRST_SCATTER * torch.cat([half, -half], 1), sizes.log(), spreads
    return Clusters(*(each.to(device) for each in parts))


def _vacant(centres: Tensor, places: Tensor, scale: Tensor) -> Tensor:
    """Return places that are far from the designs and from each other, yet keep the attributes' relations."""
    start, ahead, behind = centres[torch.randint(len(centres), (3, constants.VACANT_CANDIDATES))]
    candidates = start + torch.rand(len(start), 1) * (ahead - behind)
    importance = scale**2 * places.var(0)
    inside = (candidates >= centres.amin(0)) & (candidates <= centres.amax(0))
    candidates = torch.cat([centres, candidates[inside.float() @ importance > 0.9 * importance.sum()]])
    scaled, nearest = candidates * scale, min(constants.VACANT_NEIGHBOURS, len(places))
    room = squared_distances(scaled, places * scale).topk(nearest, largest=False).values.sqrt().mean(1)
    picked = []
    for _ in range(constants.VACANT_CLUSTERS):
        picked.append(int(room.argmax()))
        room = room.minimum((scaled - scaled[picked[-1]]).norm(dim=1))
    return candidates[picked]
