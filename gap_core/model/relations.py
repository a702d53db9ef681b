"""Feasibility as the relations between attributes: each one is predicted from all the others.

A value counts against a design only as far as the other attributes make it less likely than it is in the
market at large. A rare combination that obeys every relation is therefore unusual, but buildable.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor
from torch.nn import functional

from gap_core.model.layout import DesignLayout
from gap_core.model.pairings import Pairings

TAIL_DEGREES = 4  # Student's t: real catalogues hold slips and oddities
FAR_OUTSIDE = 0.5  # of an attribute's range: beyond that, the market says nothing about what can be built
_STUDENT_CONSTANT = (
    0.5 * math.log(TAIL_DEGREES * math.pi)
    + math.lgamma(TAIL_DEGREES / 2)
    - math.lgamma((TAIL_DEGREES + 1) / 2)
)
_PRODUCT_WEIGHT = 0.2
_IMPUTATION_ROUNDS = 6


def student_nll(standardized: Tensor) -> Tensor:
    return (TAIL_DEGREES + 1) / 2 * torch.log1p(standardized**2 / TAIL_DEGREES) + _STUDENT_CONSTANT


def with_products(designs: Tensor, pairs: Tensor) -> Tensor:
    """The designs' columns, then the products of the `pairs` [2, P] of reals, which let a relation bend."""
    return torch.cat(
        [designs, _PRODUCT_WEIGHT * (designs[:, pairs[0]] * designs[:, pairs[1]]).clamp(-9, 9)], 1
    )


@dataclass(frozen=True)
class Regressions:
    """A regression for each attribute, as one low-rank product plus a sparse one.

    The sparse one takes each attribute's own part out of its ridge regression, and holds those that use few terms.
    """

    mean: Tensor  # [W]
    pairs: Tensor
    basis: Tensor  # [features, rank]
    loadings: Tensor  # [rank, W]
    sparse_index: Tensor  # [2, n]: a feature and a column
    sparse_weight: Tensor  # [n]
    intercept: Tensor  # [W]

    def predict(self, designs: Tensor) -> Tensor:
        features = with_products(designs, self.pairs)
        low_rank = features @ self.basis @ self.loadings
        return low_rank + (self._sparse @ features.T.contiguous()).T + self.intercept

    @cached_property
    def _sparse(self) -> Tensor:
        """[W, features]."""
        shape = (len(self.intercept), len(self.basis))
        return torch.sparse_coo_tensor(
            self.sparse_index.flip(0), self.sparse_weight, shape, check_invariants=True
        ).coalesce()

    def complete(self, designs: Tensor) -> Tensor:
        """Fill each missing value with what the other attributes imply."""
        missing = designs.isnan()
        filled = torch.where(missing, self.mean, designs)
        for _ in range(_IMPUTATION_ROUNDS if missing.any() else 0):
            filled = torch.where(missing, 0.3 * filled + 0.7 * self.predict(filled).clamp(-4, 4), designs)
        return filled


@dataclass(frozen=True)
class Relations:
    layout: DesignLayout
    regressions: Regressions
    pairings: Pairings
    scale: Tensor  # [reals]: of each relation's residual
    slope: Tensor  # [W]: with `offset`, turns a discrete prediction into a logit
    offset: Tensor  # [W]
    marginal: Tensor  # [W]: logits
    typical: Tensor  # [A]: the average surprise, which stands in for an unknown value's
    low: Tensor  # [reals]
    high: Tensor  # [reals]
    threshold: float  # gamma_1, on the total surprise
    residual_limit: Tensor  # [reals], in units of `scale`

    def outputs(self, predictions: Tensor) -> Tensor:
        """Expected reals and discrete logits."""
        return predictions * self.slope + self.offset

    def surprises(self, designs: Tensor, predictions: Tensor) -> tuple[Tensor, Tensor]:
        """Each attribute's surprise [n, A], and the reals' standardized residuals [n, reals].

        Surprise is minus the log probability, from even odds, that a value belongs with the rest of its design
        and was not drawn from the market at random.
        """
        layout, values = self.layout, designs[:, : self.layout.reals]
        residuals = (values - predictions[:, : layout.reals]) / self.scale
        real = student_nll(residuals) + self.scale.log() - student_nll(values.clamp(-3, 3))
        discrete = layout.discrete_nll(self.outputs(predictions), designs)
        discrete = discrete - layout.discrete_nll(self.marginal.expand_as(designs), designs)
        return functional.softplus(torch.cat([real, discrete], 1)), residuals

    def examine(self, designs: Tensor, predictions: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """`surprises`, for designs that may have unknown values."""
        filled, known = self.regressions.complete(designs), self.layout.known(designs)
        surprise, residuals = self.surprises(
            filled, self.regressions.predict(filled) if predictions is None else predictions
        )
        return torch.where(known, surprise, self.typical), residuals * known[:, : self.layout.reals]

    def judge(self, designs: Tensor) -> tuple[Tensor, Tensor]:
        """Each design's total surprise, and whether it is feasible."""
        surprise, residuals = self.examine(designs)
        values, margin = designs[:, : self.layout.reals], FAR_OUTSIDE * (self.high - self.low)
        broken = (
            (residuals.abs() > self.residual_limit)
            | (values < self.low - margin)
            | (values > self.high + margin)
        )
        sound = ~broken.any(1) & ~self.pairings.contradictory(designs)
        return surprise.sum(1), (surprise.sum(1) <= self.threshold) & sound
