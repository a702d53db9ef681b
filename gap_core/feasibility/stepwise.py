"""Forward selection for many targets at once: it finds a relation among a few attributes of a wide table."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from gap_core.feasibility.constants import MOST_TERMS

_COLLINEAR = 1e-3  # of a feature's variance: with less of it left, it adds only noise


@dataclass(frozen=True)
class Selection:
    chosen: Tensor  # [targets, MOST_TERMS]: features
    weights: Tensor  # [targets, MOST_TERMS]: zero once no feature helps
    left_out: Tensor  # [targets, rows]: leave-one-out residuals, given the chosen features


def select(features: Tensor, targets: Tensor, allowed: Tensor) -> Selection:
    """Least squares of centred `targets` [T, rows] on a few centred `features` [rows, F], of those `allowed` [T, F].

    A feature joins only if it explains more than the best of so many useless ones would.
    """
    rows, count = features.shape
    lengths = features.norm(dim=0).clamp(min=1e-9)
    units = (features / lengths).float()
    residuals = targets.float().clone()
    # A feature that marks out one design would explain that design away, and nothing else.
    overlap, unexplained = residuals @ units, (allowed & (units.square().amax(0) < 0.6)).float()
    directions = units.new_zeros(len(targets), MOST_TERMS, rows)
    chosen = torch.zeros(len(targets), MOST_TERMS, dtype=torch.long)
    active = torch.arange(len(targets))
    for term in range(min(MOST_TERMS, rows // 8)):
        gain, best = (overlap**2 / unexplained).masked_fill_(unexplained < _COLLINEAR, 0).max(1)
        remaining = residuals[active].square().sum(1) - gain
        helps = gain > 2 * math.log(count + 1) * remaining / (rows - term - 2) + 1e-6
        active, best, overlap, unexplained = (each[helps] for each in (active, best, overlap, unexplained))
        earlier, new = directions[active, :term], units.T[best]
        new = new - ((earlier @ new[..., None]) * earlier).sum(1)
        new = new / new.norm(dim=1, keepdim=True)
        along, shared = (new * residuals[active]).sum(1, keepdim=True), new @ units
        residuals[active] -= along * new
        overlap, unexplained = overlap - along * shared, unexplained - shared**2
        directions[active, term], chosen[active, term] = new, best
    triangle = directions.double() @ features.T[chosen].mT
    triangle += torch.diag_embed(~directions.any(2))
    weights = torch.linalg.solve_triangular(triangle, directions.double() @ targets[..., None], upper=True)
    leverage = directions.square().sum(1) + 1 / rows
    return Selection(chosen, weights[..., 0], (residuals / (1 - leverage).clamp(min=1e-6)).double())
