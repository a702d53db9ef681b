"""Fits the Gaussian process of mean utility, and with it the average price effect."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from gap_core.model.appeal import Z_80, Appeal, Kernel, Warp
from gap_core.model.components import main_axes
from gap_core.model.optimizer import Adam, Group, one_cycle
from gap_core.model.state import freeze, parameters

ELASTICITY_MEAN, ELASTICITY_SPREAD = -1.5, 1.0  # the prior on utility per unit of log price
_TUNING_DESIGNS, _TUNING_STEPS = 400, 60
_FIRST_SIZES = (0.5, 0.5, 0.3, 0.7, 0.7, 0.15, 0.3, 0.5)
_RELEVANCE_SPREAD, _SIZE_SPREAD, _SHAPE_SPREAD = 0.7, 1.5, 0.7
_TUNED_ON_THEM = 1.08  # left-out errors still flatter, as the kernel was tuned on every design


@dataclass(frozen=True)
class Evidence:
    """What the choice model found out about D designs."""

    inputs: Tensor  # [D, columns], centred
    owner: Tensor  # [columns]
    tastes: Tensor  # [D, K]
    feature_covariance: Tensor  # [K, K], over buyers
    utility: Tensor  # [D]: mean utility
    purchases: Tensor  # [D]
    premium: Tensor  # [D]: log price above what the other attributes imply; zeros with no price


class AppealFit:
    """Chooses the kernel and the warp by marginal likelihood."""

    def __init__(self, evidence: Evidence) -> None:
        inputs, tastes, self.premium = (
            evidence.inputs.double(),
            evidence.tastes.double(),
            evidence.premium.double(),
        )
        owner, self.axes = evidence.owner, main_axes(evidence.inputs, int(evidence.owner.max()) + 1)
        if self.axes is not None:
            inputs, owner = inputs @ self.axes.double(), torch.arange(self.axes.shape[1], device=owner.device)
        values, axes = torch.linalg.eigh(evidence.feature_covariance.double())
        whitening = axes * values.clamp(min=0).sqrt()
        self.whitening = whitening / _typical_length(tastes @ whitening)
        self.points = inputs, tastes @ self.whitening
        self.purchases = evidence.purchases.double() + 0.5
        self.utility = evidence.utility.double() - ELASTICITY_MEAN * self.premium
        first_sizes = inputs.new_tensor(_FIRST_SIZES).log()
        relevance = inputs.new_zeros(int(owner.max()) + 1).requires_grad_()
        self.kernel = Kernel(
            owner, 1 / _typical_length(inputs), relevance, first_sizes.clone().requires_grad_()
        )
        scale = max(0.05, float(self.utility.std()))
        self.warp = Warp(float(self.utility.mean()), scale, inputs.new_zeros(2).requires_grad_())
        rows = evidence.purchases.argsort(stable=True)[:: math.ceil(len(inputs) / _TUNING_DESIGNS)]
        optimizer = Adam(Group(parameters(self.kernel, self.warp), rate=0.15))
        for step in range(_TUNING_STEPS):
            factor = torch.linalg.cholesky(
                self._covariance(rows, self.utility, self.purchases, price_unknown=True)
            )
            whitened = torch.linalg.solve_triangular(factor, self.warp(self.utility[rows, None]), upper=False)
            deviations = (
                whitened,
                relevance / _RELEVANCE_SPREAD,
                (self.kernel.log_sizes - first_sizes) / _SIZE_SPREAD,
                self.warp.shape / _SHAPE_SPREAD,
            )
            volume = (factor.diagonal() / self.warp.slope(self.utility[rows])).log().sum()
            loss = 0.5 * torch.cat([each.flatten() for each in deviations]).square().sum() + volume
            optimizer.descend(loss, one_cycle(step, _TUNING_STEPS))
        freeze(self.kernel, self.warp)

    def elasticity(self) -> tuple[float, float]:
        """The posterior mean and standard deviation of the price effect, given that it is negative."""
        effect = self.premium * self.warp.slope(self.utility)
        solved = torch.linalg.solve(
            self._covariance(slice(None), self.utility, self.purchases, price_unknown=True), effect
        )
        mean = ELASTICITY_MEAN + ELASTICITY_SPREAD**2 * solved @ self.warp(self.utility)
        spread = (ELASTICITY_SPREAD**2 - ELASTICITY_SPREAD**4 * solved @ effect).clamp(min=1e-6).sqrt()
        cut = -mean / spread
        hazard = torch.exp(-0.5 * cut**2 - torch.special.log_ndtr(cut)) / math.sqrt(2 * math.pi)
        return float(mean - spread * hazard), float(
            spread * (1 - hazard * (cut + hazard)).clamp(min=0).sqrt()
        )

    def finish(self, utility: Tensor) -> Appeal:
        """Condition on these mean utilities, from which the price effect has been taken out."""
        utility = expected = utility.double()
        warped = self.warp(utility)
        # A design's own luck must not set its weight, or unlucky ones would count for less: hence a second pass.
        for _ in range(2):
            purchases = self.purchases * (expected - utility).exp().clamp(0.3, 3)
            factor = torch.linalg.cholesky(
                self._covariance(slice(None), expected, purchases, price_unknown=False)
            )
            inverse = torch.linalg.solve_triangular(factor, torch.eye(len(factor)).to(factor), upper=False)
            coefficients, precisions = inverse.T @ (inverse @ warped), (inverse**2).sum(0)
            expected = self.warp.inverse(warped - coefficients / precisions)
        left_out_errors = coefficients / precisions.sqrt()
        widening = _TUNED_ON_THEM * max(1.0, float(left_out_errors.abs().quantile(0.8)) / Z_80)
        return Appeal(
            self.kernel,
            self.warp,
            self.points,
            self.axes,
            self.whitening,
            coefficients,
            inverse.contiguous(),
            widening,
        )

    def _covariance(
        self, rows: Tensor | slice, utility: Tensor, purchases: Tensor, price_unknown: bool
    ) -> Tensor:
        points, slope = (self.points[0][rows], self.points[1][rows]), self.warp.slope(utility[rows])
        noise = self.kernel.noise + slope**2 / purchases[rows] + 1e-6
        effect = ELASTICITY_SPREAD * self.premium[rows] * slope
        return self.kernel(points, points) + torch.diag(noise) + price_unknown * effect[:, None] * effect


def _typical_length(vectors: Tensor) -> Tensor:
    return (vectors**2).sum(1).mean().sqrt().clamp(min=1e-6)
