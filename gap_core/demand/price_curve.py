"""How a price becomes the premium that a buyer's price slope multiplies."""

from typing import Self

import torch
from torch import Tensor, nn
from torch.nn import functional

from gap_core.networks.buffers import number_buffer

_GRID = 513


class PriceCurve(nn.Module):
    """A rising line in the price or in its log, whose slope changes smoothly at some `knots`, or at none."""

    def __init__(self, logged: bool, knots: Tensor, slopes: Tensor, rounding: float, level: float) -> None:
        super().__init__()
        self.logged, self.knots = logged, nn.Buffer(knots)  # float64 [k]
        self.slopes = nn.Buffer(slopes)  # float64 [k + 1]: before, between and after the knots
        self.rounding = number_buffer(rounding)  # about how far from a knot its corner is cut
        self.level = number_buffer(level)

    @classmethod
    def straight(cls, logged: bool, slope: float, device: torch.device) -> Self:
        slopes = torch.tensor([slope], dtype=torch.float64, device=device)
        return cls(logged, slopes[:0], slopes, 1.0, 0.0)

    def forward(self, prices: Tensor) -> Tensor:
        return self._along(self.place(prices))

    def place(self, prices: Tensor) -> Tensor:
        """Return prices on the scale of the knots."""
        return prices.clamp(min=1e-30).log() if self.logged else prices

    def corners(self, places: Tensor) -> Tensor:
        """Return [..., k]: how far beyond each knot these places lie."""
        return (
            functional.softplus((places[..., None] - self.knots.to(places)) / self.rounding) * self.rounding
        )

    def per_log_price(self, prices: Tensor) -> Tensor:
        passed = ((self.place(prices)[..., None] - self.knots.to(prices)) / self.rounding).sigmoid()
        slopes = self.slopes.to(prices)
        return (slopes[0] + passed @ slopes.diff()) * (1 if self.logged else prices)

    def price_at(self, premiums: Tensor) -> Tensor:
        """Invert the curve by interpolation. Beyond the grid it is straight."""
        ends = (self.knots[0], self.knots[-1]) if len(self.knots) else (0.0, 0.0)
        places = torch.linspace(0, 1, _GRID).to(premiums)
        places = ends[0] - 10 * self.rounding + places * (ends[1] - ends[0] + 20 * self.rounding)
        heights = self._along(places)
        above = torch.searchsorted(heights, premiums.contiguous()).clamp(1, _GRID - 1)
        part = (premiums - heights[above - 1]) / (heights[above] - heights[above - 1])
        found = places[above - 1] + part * (places[1] - places[0])
        return found.exp() if self.logged else found

    def _along(self, places: Tensor) -> Tensor:
        slopes = self.slopes.to(places)
        return slopes[0] * places + self.corners(places) @ slopes.diff() - self.level
