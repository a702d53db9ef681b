"""A Gaussian process from a design's attributes to its mean utility, with the uncertainty that is left."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from gap_core.model.optimizer import Adam, Group, one_cycle
from gap_core.model.state import freeze, parameters

ELASTICITY_MEAN, ELASTICITY_SPREAD = -1.5, 1.0  # prior on utility per unit of log price
_TUNING_DESIGNS, _TUNING_STEPS = 400, 60
_RELEVANCE_SPREAD = 0.7
_LEVEL_VARIANCE = 25.0


def squared_distances(left: Tensor, right: Tensor) -> Tensor:
    return ((left**2).sum(1)[:, None] + (right**2).sum(1) - 2 * left @ right.T).clamp(min=0)


@dataclass
class Kernel:
    """Linear and smooth terms in the attributes, each with a learned relevance, and a smooth term in the tastes."""

    owner: Tensor  # [columns]: the attribute of each input column
    base: Tensor  # [columns]: brings the average design to unit length
    log_relevance: Tensor  # [attributes]
    log_sizes: Tensor  # three amplitudes, two inverse lengths, the taste norm's amplitude, the noise

    def __call__(self, left: tuple[Tensor, Tensor], right: tuple[Tensor, Tensor]) -> Tensor:
        weight, (linear, smooth, taste, reach, taste_reach, norm, _) = self.weight, self.log_sizes.exp()
        left_inputs, right_inputs = left[0] * weight, right[0] * weight
        return (
            _LEVEL_VARIANCE
            + linear**2 * left_inputs @ right_inputs.T
            + smooth**2 * _matern(reach**2 * squared_distances(left_inputs, right_inputs))
            + taste**2 * torch.exp(-0.5 * taste_reach**2 * squared_distances(left[1], right[1]))
            + norm**2 * (left[1] ** 2).sum(1)[:, None] * (right[1] ** 2).sum(1)
        )

    def diagonal(self, inputs: Tensor, tastes: Tensor) -> Tensor:
        linear, smooth, taste, _, _, norm, _ = self.log_sizes.exp()
        lengths = ((inputs * self.weight) ** 2).sum(1)
        return _LEVEL_VARIANCE + linear**2 * lengths + smooth**2 + taste**2 + (norm * (tastes**2).sum(1)) ** 2

    @property
    def weight(self) -> Tensor:
        return self.base * self.log_relevance.exp()[self.owner]

    @property
    def noise(self) -> Tensor:
        return (2 * self.log_sizes[-1]).exp()


def _matern(squared: Tensor) -> Tensor:
    distance = (5 * squared + 1e-9).sqrt()
    return (1 + distance + distance**2 / 3) * torch.exp(-distance)


@dataclass
class Appeal:
    kernel: Kernel
    inputs: Tensor  # [D, columns]
    tastes: Tensor  # [D, K], scaled by `whitening`
    whitening: Tensor  # [K, K]
    coefficients: Tensor  # [D]
    inverse_factor: Tensor  # [D, D]
    level: float
    widening: float  # what makes the interval cover four in five left-out designs

    def predict(self, inputs: Tensor, vectors: Tensor) -> tuple[Tensor, Tensor]:
        """The mean and standard deviation [n] of new designs' mean utility, unexplained appeal included."""
        new = (inputs.double(), vectors.double() @ self.whitening)
        cross = self.kernel(new, (self.inputs, self.tastes))
        variance = self.kernel.diagonal(*new) - ((cross @ self.inverse_factor.T) ** 2).sum(1)
        spread = self.widening * (variance.clamp(min=0) + self.kernel.noise).sqrt()
        return (self.level + cross @ self.coefficients).float(), spread.float()

    def change_spread(self, inputs: Tensor, vectors: Tensor, originals: Tensor) -> Tensor:
        """The standard deviation [n] of the change in mean utility from existing designs to these versions."""
        new, known = (inputs.double(), vectors.double() @ self.whitening), (self.inputs, self.tastes)
        old = (self.inputs[originals], self.tastes[originals])
        prior = self.kernel.diagonal(*new) + self.kernel.diagonal(*old) - 2 * self.kernel(new, old).diagonal()
        explained = (((self.kernel(new, known) - self.kernel(old, known)) @ self.inverse_factor.T) ** 2).sum(
            1
        )
        return (self.widening * (prior - explained).clamp(min=0).sqrt()).float()


@dataclass(frozen=True)
class Evidence:
    """What the choice model found out about D designs."""

    inputs: Tensor  # [D, columns], centred
    owner: Tensor
    vectors: Tensor  # [D, K]
    feature_covariance: Tensor  # [K, K], over buyers
    utility: Tensor  # [D]: mean utility
    purchases: Tensor  # [D]
    premium: Tensor  # [D]: log price above what the other attributes imply; zeros with no price


class AppealFit:
    """Chooses the kernel by marginal likelihood. The price effect is settled by the caller, then `finish`."""

    def __init__(self, evidence: Evidence) -> None:
        self.inputs, self.premium = evidence.inputs.double(), evidence.premium.double()
        values, axes = torch.linalg.eigh(evidence.feature_covariance.double())
        whitening = axes * values.clamp(min=0).sqrt()
        self.whitening = whitening / _typical_length(evidence.vectors.double() @ whitening)
        self.tastes = evidence.vectors.double() @ self.whitening
        self.sampling_noise = 1 / (evidence.purchases.double() + 0.5)
        utility = evidence.utility.double()
        self.target = utility - utility.mean() - ELASTICITY_MEAN * self.premium
        spread = float(utility.std().clamp(min=0.05))
        start = utility.new_tensor(
            [0.5 * spread, 0.5 * spread, 0.3 * spread, 0.7, 0.7, 0.3 * spread, 0.5 * spread]
        ).log()
        self.kernel = Kernel(
            evidence.owner,
            torch.ones_like(self.inputs[0]) / _typical_length(self.inputs),
            utility.new_zeros(int(evidence.owner.max()) + 1).requires_grad_(),
            start.clone().requires_grad_(),
        )
        rows = evidence.purchases.argsort(stable=True)[:: math.ceil(len(utility) / _TUNING_DESIGNS)]
        optimizer = Adam(Group(parameters(self.kernel), rate=0.15))
        for step in range(_TUNING_STEPS):
            factor = torch.linalg.cholesky(self._covariance(rows, with_price=True))
            whitened = torch.linalg.solve_triangular(factor, self.target[rows, None], upper=False)
            prior = (self.kernel.log_relevance**2).sum() / _RELEVANCE_SPREAD**2
            prior = prior + ((self.kernel.log_sizes - start) ** 2).sum() / 1.5**2
            optimizer.descend(
                0.5 * ((whitened**2).sum() + prior) + factor.diagonal().log().sum(),
                one_cycle(step, _TUNING_STEPS),
            )
        freeze(self.kernel)

    def elasticity(self) -> tuple[float, float]:
        """The posterior mean and standard deviation of the price effect, given that it is negative."""
        solved = torch.linalg.solve(self._covariance(slice(None), with_price=True), self.premium)
        mean = ELASTICITY_MEAN + ELASTICITY_SPREAD**2 * solved @ self.target
        spread = (ELASTICITY_SPREAD**2 - ELASTICITY_SPREAD**4 * solved @ self.premium).clamp(min=1e-6).sqrt()
        cut = -mean / spread
        hazard = torch.exp(-0.5 * cut**2 - torch.special.log_ndtr(cut)) / math.sqrt(2 * math.pi)
        return float(mean - spread * hazard), float(
            spread * (1 - hazard * (cut + hazard)).clamp(min=0).sqrt()
        )

    def finish(self, utility: Tensor) -> Appeal:
        """Condition on these mean utilities, from which the price effect has been taken out."""
        factor = torch.linalg.cholesky(self._covariance(slice(None), with_price=False))
        inverse_factor = torch.linalg.solve_triangular(factor, torch.eye(len(factor)).to(factor), upper=False)
        level = float(utility.mean())
        coefficients = inverse_factor.T @ (inverse_factor @ (utility.double() - level))
        left_out_errors = coefficients / (inverse_factor**2).sum(0).sqrt()
        widening = max(1.0, float(left_out_errors.abs().quantile(0.8)) / 1.2816)
        return Appeal(
            self.kernel,
            self.inputs,
            self.tastes,
            self.whitening,
            coefficients,
            inverse_factor.contiguous(),
            level,
            widening,
        )

    def _covariance(self, rows: Tensor | slice, with_price: bool) -> Tensor:
        designs = (self.inputs[rows], self.tastes[rows])
        covariance = self.kernel(designs, designs) + torch.diag(
            self.kernel.noise + self.sampling_noise[rows] + 1e-6
        )
        return covariance + with_price * ELASTICITY_SPREAD**2 * self.premium[rows, None] * self.premium[rows]


def _typical_length(vectors: Tensor) -> Tensor:
    return (vectors**2).sum(1).mean().sqrt().clamp(min=1e-6)
