"""A warped Gaussian process from a design's attributes to its mean utility, with the uncertainty that is left."""

from dataclasses import dataclass

import torch
from torch import Tensor

from gap_core.model.components import squared_distances

Z_80 = 1.2816  # the standard normal's 90th percentile
_LEVEL_VARIANCE = 25.0

# Designs as the kernel sees them: attributes [n, columns] and whitened taste vectors [n, K].
Points = tuple[Tensor, Tensor]


@dataclass
class Kernel:
    """Linear and smooth terms in the attributes, each with a learned relevance, and three terms in the tastes.

    Of those, the quadratics carry on falling beyond the market's edge, as utility does for buyers with ideal points.
    """

    owner: Tensor  # [columns]: the attribute of each input column
    base: Tensor  # brings the average design to unit length
    log_relevance: Tensor  # [attributes]
    log_sizes: Tensor  # three amplitudes, two inverse lengths, the two quadratics' amplitudes, the noise

    def __call__(self, left: Points, right: Points) -> Tensor:
        linear, smooth, taste, reach, taste_reach, curvature, norm, _ = self.log_sizes.exp()
        ours, theirs = left[0] * self.weight, right[0] * self.weight
        return (
            _LEVEL_VARIANCE
            + linear**2 * ours @ theirs.T
            + smooth**2 * _matern(reach**2 * squared_distances(ours, theirs))
            + taste**2 * torch.exp(-0.5 * taste_reach**2 * squared_distances(left[1], right[1]))
            + curvature**2 * (1 + left[1] @ right[1].T) ** 2
            + norm**2 * (left[1] ** 2).sum(1)[:, None] * (right[1] ** 2).sum(1)
        )

    def diagonal(self, points: Points) -> Tensor:
        linear, smooth, taste, _, _, curvature, norm, _ = self.log_sizes.exp()
        lengths, taste_lengths = points[0] ** 2 @ self.weight**2, (points[1] ** 2).sum(1)
        return (
            _LEVEL_VARIANCE
            + linear**2 * lengths
            + smooth**2
            + taste**2
            + (curvature * (1 + taste_lengths)) ** 2
            + (norm * taste_lengths) ** 2
        )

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
class Warp:
    """A rising curve from utility to the scale on which errors are normal. It is straight at both ends.

    In real markets hits stray further from expectation than flops do, and gaps are hoped-for hits.
    """

    level: float
    scale: float
    shape: Tensor  # the bend before squashing to (-1, 1), and where it lies

    def __call__(self, utility: Tensor) -> Tensor:
        centred = self._centred(utility)
        return centred - self._bend * (centred**2 + 1).sqrt()

    def slope(self, utility: Tensor) -> Tensor:
        centred = self._centred(utility)
        return (1 - self._bend * centred / (centred**2 + 1).sqrt()) / self.scale

    def inverse(self, warped: Tensor) -> Tensor:
        flatness = 1 - self._bend**2
        centred = (warped + self._bend * (warped**2 + flatness).sqrt()) / flatness
        return (centred + self.shape[1]) * self.scale + self.level

    @property
    def _bend(self) -> Tensor:
        return 0.8 * self.shape[0].tanh()

    def _centred(self, utility: Tensor) -> Tensor:
        return (utility - self.level) / self.scale - self.shape[1]


@dataclass
class Appeal:
    kernel: Kernel
    warp: Warp
    known: Points  # the D existing designs
    axes: Tensor | None  # [columns, k]: where attributes are many, the kernel sees their main components
    whitening: Tensor  # [K, K]
    coefficients: Tensor  # [D]
    inverse_factor: Tensor  # [D, D]: of the covariance's Cholesky factor
    widening: float  # what makes the interval cover four in five unseen designs

    def predict(self, inputs: Tensor, tastes: Tensor) -> tuple[Tensor, Tensor]:
        """The median [n] of new designs' mean utility, and its spread, unexplained appeal included."""
        new = self._points(inputs, tastes)
        cross = self.kernel(new, self.known)
        variance = self.kernel.diagonal(new) - ((cross @ self.inverse_factor.T) ** 2).sum(1)
        return self._unwarped(cross @ self.coefficients, variance.clamp(min=0) + self.kernel.noise)

    def change_spread(self, inputs: Tensor, tastes: Tensor, originals: Tensor) -> Tensor:
        """The spread [n] of the change in mean utility from the existing designs at `originals` to these."""
        new, old = self._points(inputs, tastes), (self.known[0][originals], self.known[1][originals])
        cross = self.kernel(new, self.known)
        prior = self.kernel.diagonal(new) + self.kernel.diagonal(old) - 2 * self.kernel(new, old).diagonal()
        explained = (((cross - self.kernel(old, self.known)) @ self.inverse_factor.T) ** 2).sum(1)
        return self._unwarped(cross @ self.coefficients, (prior - explained).clamp(min=0))[1]

    def _points(self, inputs: Tensor, tastes: Tensor) -> Points:
        return (
            inputs if self.axes is None else inputs @ self.axes
        ).double(), tastes.double() @ self.whitening

    def _unwarped(self, mean: Tensor, variance: Tensor) -> tuple[Tensor, Tensor]:
        """The median, and the standard deviation of a normal with as wide an 80% interval."""
        reach = Z_80 * self.widening * variance.sqrt()
        width = self.warp.inverse(mean + reach) - self.warp.inverse(mean - reach)
        return self.warp.inverse(mean).float(), (width / (2 * Z_80)).float()
