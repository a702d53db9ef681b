"""How people's attributes move their tastes: a ridge regression in which each attribute finds its own size."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from gap_core.demand.buyer_inputs import input_blocks
from gap_core.demand.tasks.constants import COLUMN_SPREAD, EFFECT_SPREAD, MOST_INPUTS, POOLED_TASTES
from gap_core.encoding.buyers import EncodedBuyers
from gap_core.encoding.constants import STEPS_PER_UNIT


class Inputs(NamedTuple):
    """Buyers' attributes as a regression sees them: `values = (dense - centre) @ projection`."""

    values: Tensor  # [N, P]
    centre: Tensor
    projection: Tensor

    @classmethod
    def of(cls, dense: Tensor, numbers: int, weight: Tensor) -> "Inputs":
        """The first so many of the `dense` inputs are `numbers`, and the rest are one-hot."""
        centre, scales = weight @ dense / weight.sum(), dense.new_ones(dense.shape[1])
        scales[:numbers] = COLUMN_SPREAD / STEPS_PER_UNIT
        dense = dense - centre
        projection = scales.diag()[:, weight @ dense.square() > 1e-6 * weight.sum()]
        if projection.shape[1] > MOST_INPUTS:
            values = dense @ projection
            projection = projection @ torch.linalg.eigh(values.T @ values).eigenvectors[:, -MOST_INPUTS:]
        return cls(dense @ projection, centre, projection)


def dense_inputs(buyers: EncodedBuyers, device: torch.device) -> Tensor:
    return torch.cat([block.dense.clone() for block in input_blocks(buyers, np.arange(len(buyers)), device)])


class Effects:
    def __init__(self, inputs: Tensor, weight: Tensor, tastes: int) -> None:
        self.inputs, self.weighted = inputs, inputs.T * weight
        self.gram = (self.weighted @ inputs).double()
        self.slopes = inputs.new_zeros(inputs.shape[1], tastes)
        self.variances = torch.full_like(self.gram.diagonal(), EFFECT_SPREAD**2)  # in tastes' own variances

    def start_from(self, other: "Effects") -> None:
        self.slopes, self.variances = other.slopes, other.variances

    def expected(self) -> Tensor:
        """Return the deviations [N, K] that attributes alone would give."""
        return self.inputs @ self.slopes

    def learn(self, deviations: Tensor, root: Tensor, shown: Tensor) -> None:
        """`shown` is the part of a whitened taste that one person's tasks reveal. Its axes are fitted apart."""
        if not len(self.slopes):
            return
        reliability, turn = torch.linalg.eigh(shown)
        basis, reliability = root @ turn, reliability.clamp(min=0)
        to_axes = torch.linalg.inv(basis).T
        evidence = (self.weighted @ (deviations - self.expected())).double() @ to_axes
        evidence += self.gram @ self.slopes.double() @ to_axes * reliability
        spreads = self.variances.sqrt()[:, None]
        sizes, directions = torch.linalg.eigh(spreads * self.gram * spreads.T)
        left = 1 / (1 + sizes.clamp(min=0)[:, None] * reliability)
        slopes = spreads * (directions @ (left * (directions.T @ (spreads * evidence))))
        found, learned = slopes.square().sum(1), (directions.square() @ (1 - left)).sum(1)
        usual = (found.sum() + POOLED_TASTES * EFFECT_SPREAD**2) / (learned.sum() + POOLED_TASTES)
        self.variances = (found + POOLED_TASTES * usual) / (learned + POOLED_TASTES)
        self.slopes = (slopes @ basis.T).float()
