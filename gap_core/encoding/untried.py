"""Traits that a survey showed and that no design on the market has."""

from typing import Self

import torch
from torch import Tensor, nn

from gap_core.encoding.geometry import span
from gap_core.encoding.layout import DesignLayout

_ROUNDING = 1e-3


class Untried(nn.Module):
    """A trait is untried if it is a level that no design has, or a number outside the designs' range."""

    def __init__(self, layout: DesignLayout, low: Tensor, high: Tensor) -> None:
        super().__init__()
        self.layout, self.low, self.high = (
            layout,
            nn.Buffer(low),
            nn.Buffer(high),
        )  # [W]: what the designs span

    @classmethod
    def of(cls, layout: DesignLayout, designs: Tensor, price: int | None) -> Self:
        """A new price is no new trait."""
        low, high = span(designs)
        is_free = (low > high) | (layout.owner == (-1 if price is None else price))
        bound = torch.finfo(low.dtype).max
        return cls(layout, low.masked_fill(is_free, -bound), high.masked_fill(is_free, bound))

    def forward(self, designs: Tensor) -> Tensor:
        """Return which attributes of each design are untried, as bool [n, A]."""
        outside = (designs < self.low - _ROUNDING) | (designs > self.high + _ROUNDING)
        return self.layout.by_attribute(outside.float()) > 0

    def left_out(self, designs: Tensor) -> Tensor:
        """Return the designs with the nearest number or yes or no that has been tried, and a new level as missing."""
        layout = self.layout
        is_level = layout.owner >= layout.reals + layout.binaries
        return designs.clamp(self.low, self.high).masked_fill(
            self(designs)[:, layout.owner] & is_level, torch.nan
        )
