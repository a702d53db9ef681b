"""Fits the Gaussian process of the designs' constants, and with it the average price effect."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from gap_core.demand import constants
from gap_core.demand.appeal import Appeal, Kernel, Warp
from gap_core.demand.constants import ELASTICITY_MEAN, ELASTICITY_SPREAD
from gap_core.encoding.geometry import main_axes
from gap_core.networks.optimization import adam, descend, group, warm_cosine


@dataclass(frozen=True)
class Evidence:
    """What the towers found out about D designs."""

    attributes: Tensor  # [D, columns], centred
    owner: Tensor  # [columns]: the attribute of each column
    vectors: Tensor  # [D, K]
    taste_covariance: Tensor  # [K, K], over the buyers
    utility: Tensor  # [D]: the average buyer's
    purchases: Tensor  # [D]
    price_premiums: Tensor  # [D]: zeros in a market without prices
    openings: Tensor  # [D]: as hidden tastes predict them without seeing each design's appeal


class AppealFit:
    """Chooses the kernel, the warp and the trust in openings by marginal likelihood. Price is integrated out."""

    def __init__(self, evidence: Evidence) -> None:
        attributes, vectors, owner = evidence.attributes.double(), evidence.vectors.double(), evidence.owner
        self.axes = main_axes(evidence.attributes, int(owner.max()) + 1)
        if self.axes is not None:
            attributes = attributes @ self.axes.double()
            owner = torch.arange(self.axes.shape[1], device=owner.device)
        # After whitening, two vectors are as far apart as buyers' utilities for them differ.
        variances, directions = torch.linalg.eigh(evidence.taste_covariance.double())
        whitening = directions * variances.clamp(min=0).sqrt()
        self.whitening = whitening / _typical_length(vectors @ whitening)
        self.points = attributes, vectors @ self.whitening
        self.premiums = evidence.price_premiums.double()
        self.purchases = evidence.purchases.double() + constants.PSEUDO_PURCHASES
        self.openings = evidence.openings.double()
        self.with_openings = evidence.utility.double() - ELASTICITY_MEAN * self.premiums
        # How far openings carry over to a design that the fit has not seen. Where they are mostly noise, it is low.
        self.trust = self.openings.new_ones((), requires_grad=True)
        self.first_sizes = attributes.new_tensor(constants.FIRST_KERNEL_SIZES).log()
        relevance = attributes.new_zeros(int(owner.max()) + 1)
        self.kernel = Kernel(owner, 1 / _typical_length(attributes), relevance, self.first_sizes.clone())
        utility = self.utility.detach()
        scale = max(constants.LEAST_UTILITY_SCALE, float(utility.std()))
        self.warp = Warp(float(utility.mean()), scale, attributes.new_zeros(2)).to(attributes.device)
        self._tune(
            evidence.purchases.argsort(stable=True)[:: math.ceil(len(attributes) / constants.TUNING_DESIGNS)]
        )

    @property
    def utility(self) -> Tensor:
        return self.with_openings - self.trust * self.openings

    def elasticity(self, measured: float = 0.0, information: float = 0.0) -> tuple[float, float]:
        """Return the posterior mean and standard deviation of the price effect, given that it is negative.

        It joins the prior, the comparison between designs, and a `measured` slope whose precision is `information`.
        """
        effect = self.premiums * self.warp.slope(self.utility)
        covariance = self._covariance(slice(None), self.utility, self.purchases, price_unknown=True)
        solved = torch.linalg.solve(covariance, effect)
        mean = ELASTICITY_MEAN + ELASTICITY_SPREAD**2 * solved @ self.warp(self.utility)
        precision = 1 / (ELASTICITY_SPREAD**2 - ELASTICITY_SPREAD**4 * solved @ effect).clamp(min=1e-6)
        mean = (mean * precision + measured * information) / (precision + information)
        spread = (precision + information).rsqrt()
        # These are the moments of a normal that is cut off at zero.
        cut = -mean / spread
        hazard = torch.exp(-0.5 * cut**2 - torch.special.log_ndtr(cut)) / math.sqrt(2 * math.pi)
        return float(mean - spread * hazard), float(
            spread * (1 - hazard * (cut + hazard)).clamp(min=0).sqrt()
        )

    def finish(self, utility: Tensor, launched: Tensor) -> tuple[Appeal, Tensor]:
        """Condition the process on constants with no price effect.

        Return it, and what other designs predict for each. For one that was `launched` [D] after the first period,
        they are only those that came before it.
        """
        utility = expected = utility.double()
        warped = self.warp(utility)
        # A design's own luck must not set its weight, or unlucky ones would count for less. The second pass
        # therefore weighs each design by the sales that the others predict for it.
        for _ in range(2):
            purchases = self.purchases * (expected - utility).exp().clamp(*constants.REWEIGHTING_LIMITS)
            covariance = self._covariance(slice(None), expected, purchases, price_unknown=False)
            factor = torch.linalg.cholesky(covariance)
            inverse = torch.linalg.solve_triangular(factor, torch.eye(len(factor)).to(factor), upper=False)
            coefficients, precisions = inverse.T @ (inverse @ warped), (inverse**2).sum(0)
            expected = self.warp.inverse(warped - coefficients / precisions)
        left_out_errors = (coefficients / precisions.sqrt()).abs()
        widening = constants.TUNING_OPTIMISM * max(
            1.0, float(left_out_errors.quantile(constants.COVERAGE)) / constants.INTERVAL_Z
        )
        appeal = Appeal(
            self.kernel,
            self.warp,
            *self.points,
            self.axes,
            self.whitening,
            coefficients,
            inverse.T @ (inverse @ self.openings),
            inverse.contiguous(),
            widening,
        )
        if launched.any():
            foreseen = self.warp.inverse(_from_earlier(covariance, warped, launched))
            expected = torch.where(launched > 0, foreseen, expected)
        return appeal, expected.float()

    def _tune(self, rows: Tensor) -> None:
        optimizer = adam(
            [group([*self.kernel.parameters(), *self.warp.parameters(), self.trust], constants.TUNING_RATE)]
        )
        scheduler = warm_cosine(optimizer, constants.TUNING_STEPS)
        for _ in range(constants.TUNING_STEPS):
            descend(optimizer, self._negative_log_posterior(rows), scheduler)
        self.kernel.requires_grad_(False)
        self.warp.requires_grad_(False)
        self.trust = self.trust.detach().clamp(0, 1)

    def _negative_log_posterior(self, rows: Tensor) -> Tensor:
        factor = torch.linalg.cholesky(
            self._covariance(rows, self.utility, self.purchases, price_unknown=True)
        )
        deviations = (
            torch.linalg.solve_triangular(factor, self.warp(self.utility[rows, None]), upper=False)[:, 0],
            self.kernel.log_relevance / constants.RELEVANCE_SPREAD,
            (self.kernel.log_sizes - self.first_sizes) / constants.SIZE_SPREAD,
            self.warp.shape / constants.SHAPE_SPREAD,
            (self.trust[None] - 1) / constants.TRUST_SPREAD,
        )
        log_volume = (factor.diagonal() / self.warp.slope(self.utility[rows])).log().sum()
        return 0.5 * torch.cat(deviations).square().sum() + log_volume

    def _covariance(
        self, rows: Tensor | slice, utility: Tensor, purchases: Tensor, price_unknown: bool
    ) -> Tensor:
        """Add to the kernel each design's unexplained appeal, its sampling error, and any doubt about price."""
        points, slope = (self.points[0][rows], self.points[1][rows]), self.warp.slope(utility[rows])
        noise = self.kernel.noise + slope**2 / purchases[rows] + 1e-6
        effect = ELASTICITY_SPREAD * self.premiums[rows] * slope
        return self.kernel(points, points) + torch.diag(noise) + price_unknown * effect[:, None] * effect


def _from_earlier(covariance: Tensor, values: Tensor, times: Tensor) -> Tensor:
    """Predict each value from those with earlier times. The Cholesky factor in that order holds all the predictions."""
    order = times.argsort(stable=True)
    factor = torch.linalg.cholesky(covariance[order][:, order])
    innovations = torch.linalg.solve_triangular(factor, values[order, None], upper=False)[:, 0]
    return ((factor * (times[order] < times[order, None])) @ innovations)[order.argsort()]


def _typical_length(vectors: Tensor) -> Tensor:
    return (vectors**2).sum(1).mean().sqrt().clamp(min=1e-6)
