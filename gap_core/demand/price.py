"""Price: how it is kept apart from a design's other attributes, and the revenue that it brings."""

from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor, nn

from gap_core.demand.constants import LEAST_WORTH, UNPRICED_WORTH
from gap_core.demand.training_data import TrainingData
from gap_core.feasibility.regressions import Regressions
from gap_core.networks.buffers import number_buffer


class PricedDesigns(NamedTuple):
    attributes: Tensor  # [n, W]: centred, complete, and with the price at zero
    price_premiums: Tensor  # [n]: the log of the price over what the other attributes imply


class HedonicPrice(nn.Module):
    """Splits a design's price into what its other attributes imply, and a premium on top of that.

    Only the premium reaches utility as a price. It does so by one path, whose slope is kept negative. An attribute
    under `[better]` takes the same path: more of it than the others imply is a discount, so it cannot lose a buyer.
    """

    def __init__(self, regressions: Regressions, column: int | None, log_scale: float, worth: Tensor) -> None:
        super().__init__()
        self.regressions, self.column = regressions, column  # The column is None in a market without prices.
        self.log_scale = number_buffer(log_scale)  # the change in log price for one unit of that column
        self.worth = nn.Buffer(worth)  # [W]: in log price, for one unit of each column under `[better]`

    @classmethod
    def of(cls, regressions: Regressions, data: TrainingData) -> Self:
        encoder, directions = data.encoders.designs, torch.zeros_like(regressions.mean)
        for name, direction in data.better.items():
            directions[encoder.blocks[name].start] = direction
        if data.price is None:
            return cls(regressions, None, 0.0, UNPRICED_WORTH * directions)
        real, column = encoder.real(data.price), encoder.blocks[data.price].start
        log_scale = real.scale / (1 if real.logged else max(abs(real.mean), real.scale))
        # An attribute is worth what the market charges for it.
        designs = regressions.complete(data.designs).clone().requires_grad_()
        charged = log_scale * torch.autograd.grad(regressions(designs)[:, column].mean(), designs)[0].sum(0)
        return cls(regressions, column, log_scale, directions * (directions * charged).clamp(min=LEAST_WORTH))

    def forward(self, designs: Tensor) -> PricedDesigns:
        mean, is_price = self.regressions.mean, torch.zeros_like(self.regressions.mean, dtype=torch.bool)
        if self.column is not None:
            is_price[self.column] = True
        others = designs
        # Missing values are filled in without the price or the better attributes, or those would have a second path.
        if designs.isnan().any() or self.worth.any():
            others = self.regressions.complete(designs.masked_fill(is_price | (self.worth != 0), torch.nan))
        others = torch.where(is_price, mean, others)
        premiums = (designs - self.regressions(others)).nan_to_num() @ is_price.float()
        return PricedDesigns(
            others - mean, premiums * self.log_scale - (designs - others).nan_to_num() @ self.worth
        )


def revenue[Amounts: (np.ndarray, Tensor)](units: Amounts, prices: Amounts) -> Amounts:
    """Return what designs earn. Shares may stand for the units where only an order is needed."""
    return units * prices
