"""What the default makes of a design from its attributes alone."""

from dataclasses import replace

import torch
from torch import Tensor, nn

from gap_core.demand.appeal import Appeal
from gap_core.demand.hidden.constants import MEMBER_OPTIMISM
from gap_core.demand.hidden.tastes import HiddenTastes
from gap_core.demand.novelty import Novelty
from gap_core.demand.price import HedonicPrice
from gap_core.demand.utility import Valuations
from gap_core.encoding.layout import DesignLayout
from gap_core.networks.buffers import number_buffer
from gap_core.networks.tower import Tower


class DesignValuer(nn.Module):
    """A design's constant is the appeal that its attributes predict, plus the opening that hidden tastes give it."""

    def __init__(
        self,
        layout: DesignLayout,
        price: HedonicPrice,
        tower: Tower,
        appeal: Appeal,
        hidden: HiddenTastes | None,
        novelty: Novelty | None,
        unknown_variance: Tensor,
        copy_distance: float,
    ) -> None:
        super().__init__()
        self.layout, self.price, self.tower, self.appeal = layout, price, tower, appeal
        self.hidden, self.novelty = hidden, novelty
        self.unknown_variance = nn.Buffer(unknown_variance)  # [A]: the doubt that not knowing each adds
        self.copy_distance = number_buffer(copy_distance)

    def forward(self, designs: Tensor, averaged: Tensor | None = None) -> Valuations:
        """The `averaged` columns, given as bool [W], count as the market's average. The price premium stays."""
        attributes, premiums = self.price(designs)
        attributes = attributes if averaged is None else attributes.masked_fill(averaged, 0)
        vectors = self.tower(attributes)
        constants, spread, luck = self.appeal(attributes, vectors)
        valued = Valuations.plain(vectors)
        variance = spread**2 + (~self.layout.known(designs)).float() @ self.unknown_variance
        if self.hidden:
            chances, openings = self.hidden(attributes)
            opening = openings.mean(1, keepdim=True)
            valued = replace(valued, by_type=chances + (openings - opening)[:, :, None])
            constants, variance = constants + opening[:, 0], variance + members_variance(valued.by_type)
        if self.novelty:
            variance = variance + self.novelty(designs, attributes)
        return replace(
            valued,
            price_premiums=premiums,
            constants=constants,
            spread=variance.sqrt(),
            luck=luck,
            signature=attributes / self.copy_distance,
        )


def members_variance(by_type: Tensor) -> Tensor:
    """Return the variance [n] of appeal that comes from the members' disagreement about a design's opening."""
    if by_type.shape[1] == 1:
        return torch.zeros_like(by_type[:, 0, 0])
    return MEMBER_OPTIMISM**2 * by_type.logsumexp(2).var(1)
