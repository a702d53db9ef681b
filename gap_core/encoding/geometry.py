"""Distances between encoded designs, and the directions in which the designs really differ."""

import torch
from torch import Tensor
from torch.nn import functional

from gap_core.encoding.constants import MANY_ATTRIBUTES, NOISE_EDGE

_K_MEANS_ROUNDS = 10


def main_axes(centred: Tensor, attributes: int) -> Tensor | None:
    """Return the principal components [columns, k] that stand out from noise, or None where attributes are few.

    Among many attributes, small quirks add up until every design is equally far from every other, and a concept
    without quirks seems near them all. Distance is then better taken along these axes.
    """
    if attributes <= MANY_ATTRIBUTES:
        return None
    _, sizes, axes = torch.linalg.svd(centred, full_matrices=False)
    return axes[: max(3, int((sizes > NOISE_EDGE * sizes.median()).sum()))].T.contiguous()


def squared_distances(left: Tensor, right: Tensor) -> Tensor:
    return ((left**2).sum(1)[:, None] + (right**2).sum(1) - 2 * left @ right.T).clamp(min=0)


def neighbour_distances(points: Tensor) -> Tensor:
    """Return the distance from each point to the nearest one that differs from it."""
    squared = squared_distances(points.double(), points.double())
    return squared.masked_fill(squared < 1e-9, torch.inf).amin(1).sqrt().nan_to_num(posinf=1.0).float()


def k_means(points: Tensor, count: int) -> Tensor:
    """Return each point's cluster, one-hot [D, count]. Fitting needs only torch, so scikit-learn's is out of reach."""
    centres = points[torch.randint(len(points), (1,))]
    for _ in range(count - 1):
        chances = squared_distances(points, centres).amin(1) + 1e-9
        centres = torch.cat([centres, points[torch.multinomial(chances, 1)]])
    for _ in range(_K_MEANS_ROUNDS):
        member = functional.one_hot(squared_distances(points, centres).argmin(1), count).float()
        counts = member.sum(0)[:, None]
        centres = torch.where(counts > 0, member.T @ points / counts.clamp(min=1), centres)
    # Identical designs leave some clusters empty. Each of those shares the first design.
    member[0] += counts[:, 0] == 0
    return member / member.sum(1, keepdim=True)


def span(values: Tensor) -> Tensor:
    """Return each column's least and greatest known value [2, columns]."""
    return torch.stack([values.nan_to_num(torch.inf).amin(0), values.nan_to_num(-torch.inf).amax(0)])
