"""What the default makes of a design from its attributes alone."""

from dataclasses import replace

from torch import Tensor, nn

from gap_core.demand.appeal import Appeal
from gap_core.demand.hidden.openings import Openings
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
        hidden: Openings | None,
        novelty: Novelty | None,
        unknown_variance: Tensor,
        drift_variance: float,
        copy_distance: float,
    ) -> None:
        super().__init__()
        self.layout, self.price, self.tower, self.appeal = layout, price, tower, appeal
        self.hidden, self.novelty = hidden, novelty
        self.unknown_variance = nn.Buffer(unknown_variance)  # [A]: the doubt that not knowing each adds
        # Constants are averages over the periods, and a launch sells in a few of them.
        self.drift_variance = number_buffer(drift_variance)
        self.copy_distance = number_buffer(copy_distance)

    def forward(self, designs: Tensor, averaged: Tensor | None = None) -> Valuations:
        """The `averaged` columns, given as bool [W], count as the market's average. The price premium stays."""
        attributes, premiums = self.price(designs)
        attributes = attributes if averaged is None else attributes.masked_fill(averaged, 0)
        vectors = self.tower(attributes)
        constants, spread, luck, foreseen = self.appeal(attributes, vectors)
        valued = Valuations.plain(vectors)
        variance = (
            spread**2 + self.drift_variance + (~self.layout.known(designs)).float() @ self.unknown_variance
        )
        if self.hidden:
            opening = self.hidden(attributes, foreseen)
            valued = replace(valued, by_type=opening.by_type)
            constants, variance = constants + opening.mean, variance + opening.variance
        if self.novelty:
            variance = variance + self.novelty(designs)
        return replace(
            valued,
            price_premiums=premiums,
            constants=constants,
            spread=variance.sqrt(),
            luck=(luck**2 + self.drift_variance).sqrt(),
            signature=attributes / self.copy_distance,
        )
