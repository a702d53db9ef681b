"""A warped Gaussian process that predicts a design's constant from its attributes, and says how sure it is."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from gap_core.demand.constants import INTERVAL_Z, LEVEL_VARIANCE, MOST_BEND
from gap_core.encoding.geometry import squared_distances
from gap_core.networks.buffers import number_buffer, optional_buffer

# Designs as the kernel sees them: their attributes [n, columns], and their whitened taste vectors [n, K].
Points = tuple[Tensor, Tensor]


class Forecast(NamedTuple):
    """Of n new designs' constants."""

    median: Tensor
    spread: Tensor
    luck: Tensor  # the spread that would be left if the process were known exactly
    foreseen_opening: Tensor  # what the process would make of each design's opening, from those of the others


class Kernel(nn.Module):
    """Has a linear and a smooth term in the attributes, and a smooth and two quadratic terms in the taste vectors.

    The quadratics carry on falling beyond the market's edge, as utility does for buyers with ideal points.
    """

    def __init__(self, owner: Tensor, base: Tensor, log_relevance: Tensor, log_sizes: Tensor) -> None:
        super().__init__()
        self.owner = nn.Buffer(owner)  # [columns]: the attribute of each input column
        self.base = nn.Buffer(base)  # the scale that brings the average design to unit length
        self.log_relevance = nn.Parameter(log_relevance)  # [attributes]
        # Three amplitudes, two inverse lengths, the two quadratics' amplitudes, and the noise.
        self.log_sizes = nn.Parameter(log_sizes)

    def forward(self, left: Points, right: Points) -> Tensor:
        linear, smooth, taste, reach, taste_reach, curvature, norm, _ = self.log_sizes.exp()
        ours, theirs = left[0] * self.weight, right[0] * self.weight
        return (
            LEVEL_VARIANCE
            + linear**2 * ours @ theirs.T
            + smooth**2 * _matern(reach**2 * squared_distances(ours, theirs))
            + taste**2 * torch.exp(-0.5 * taste_reach**2 * squared_distances(left[1], right[1]))
            + curvature**2 * (1 + left[1] @ right[1].T) ** 2
            + norm**2 * (left[1] ** 2).sum(1)[:, None] * (right[1] ** 2).sum(1)
        )

    def diagonal(self, points: Points) -> Tensor:
        linear, smooth, taste, _, _, curvature, norm, _ = self.log_sizes.exp()
        lengths, taste_lengths = points[0] ** 2 @ self.weight**2, (points[1] ** 2).sum(1)
        quadratics = (curvature * (1 + taste_lengths)) ** 2 + (norm * taste_lengths) ** 2
        return LEVEL_VARIANCE + linear**2 * lengths + smooth**2 + taste**2 + quadratics

    @property
    def weight(self) -> Tensor:
        return self.base * self.log_relevance.exp()[self.owner]

    @property
    def noise(self) -> Tensor:
        """The variance of the appeal that attributes do not explain."""
        return (2 * self.log_sizes[-1]).exp()


def _matern(squared: Tensor) -> Tensor:
    distance = (5 * squared + 1e-9).sqrt()
    return (1 + distance + distance**2 / 3) * torch.exp(-distance)


class Warp(nn.Module):
    """A rising curve from utility to the scale on which errors are normal. It is straight at both ends.

    In real markets, hits stray further from expectation than flops do, and a gap is a hoped-for hit.
    """

    def __init__(self, level: float, scale: float, shape: Tensor) -> None:
        super().__init__()
        self.level, self.scale = number_buffer(level), number_buffer(scale)
        self.shape = nn.Parameter(shape)  # the bend before it is squashed, and where the bend lies

    def forward(self, utility: Tensor) -> Tensor:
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
        return MOST_BEND * self.shape[0].tanh()

    def _centred(self, utility: Tensor) -> Tensor:
        return (utility - self.level) / self.scale - self.shape[1]


class Appeal(nn.Module):
    """The process, conditioned on the constants of the D existing designs. It computes in float64."""

    def __init__(
        self,
        kernel: Kernel,
        warp: Warp,
        known_attributes: Tensor,
        known_vectors: Tensor,
        axes: Tensor | None,
        whitening: Tensor,
        coefficients: Tensor,
        opening_coefficients: Tensor,
        inverse_factor: Tensor,
        widening: float,
    ) -> None:
        super().__init__()
        self.kernel, self.warp = kernel, warp
        self.known_attributes, self.known_vectors = nn.Buffer(known_attributes), nn.Buffer(known_vectors)
        self.axes = optional_buffer(axes)  # [columns, k]: what the kernel sees of many attributes
        self.whitening = nn.Buffer(whitening)  # [K, K]
        self.coefficients = nn.Buffer(coefficients)  # [D]
        self.opening_coefficients = nn.Buffer(opening_coefficients)  # [D]: the same, were openings the target
        self.inverse_factor = nn.Buffer(inverse_factor)  # [D, D]: of the covariance's Cholesky factor
        self.widening = number_buffer(widening)  # what makes the interval cover four in five unseen designs

    def forward(self, attributes: Tensor, vectors: Tensor) -> Forecast:
        new = self._points(attributes, vectors)
        cross = self.kernel(new, self._known(slice(None)))
        variance = self.kernel.diagonal(new) - ((cross @ self.inverse_factor.T) ** 2).sum(1)
        variance = variance.clamp(min=0) + self.kernel.noise
        median, spread = self._unwarped(cross @ self.coefficients, variance)
        luck = spread * (self.kernel.noise / variance).sqrt().float()
        return Forecast(median, spread, luck, (cross @ self.opening_coefficients).float())

    def change_spread(self, attributes: Tensor, vectors: Tensor, originals: Tensor) -> Tensor:
        """Return the spread [n] of the change in constant from the existing designs at `originals` to these."""
        new, old, known = self._points(attributes, vectors), self._known(originals), self._known(slice(None))
        cross = self.kernel(new, known)
        prior = self.kernel.diagonal(new) + self.kernel.diagonal(old) - 2 * self.kernel(new, old).diagonal()
        explained = (((cross - self.kernel(old, known)) @ self.inverse_factor.T) ** 2).sum(1)
        return self._unwarped(cross @ self.coefficients, (prior - explained).clamp(min=0))[1]

    def _known(self, rows: Tensor | slice) -> Points:
        return self.known_attributes[rows], self.known_vectors[rows]

    def _points(self, attributes: Tensor, vectors: Tensor) -> Points:
        seen = attributes if self.axes is None else attributes @ self.axes
        return seen.double(), vectors.double() @ self.whitening

    def _unwarped(self, mean: Tensor, variance: Tensor) -> tuple[Tensor, Tensor]:
        """Return the median, and the standard deviation of a normal whose 80% interval is as wide."""
        reach = INTERVAL_Z * self.widening * variance.sqrt()
        width = self.warp.inverse(mean + reach) - self.warp.inverse(mean - reach)
        return self.warp.inverse(mean).float(), (width / (2 * INTERVAL_Z)).float()
