"""How far apart two designs are, and how far is far enough to be a different product."""

import torch
from torch import Tensor

from gap_core.model.appeal import squared_distances
from gap_core.model.fit_demand import neighbour_distances
from gap_core.model.gap_model import GapModel

NEW_FROM, DISTINCT_FROM = 0.15, 0.4  # of the usual distance between any two existing designs


class Ruler:
    """Distance in normalized attributes. Price and brand do not count: a new badge or price is no new product."""

    def __init__(self, model: GapModel, price: str | None, brand: str | None) -> None:
        self.counted = torch.ones_like(model.designs[0])
        blocks = model.encoders.designs.blocks
        if len(blocks) > 3:
            for name in filter(None, (price, brand)):
                self.counted[blocks[name]] = 0
        self.existing = model.completed(model.designs)
        neighbours = neighbour_distances(self.existing * self.counted)
        usual = float(self.between(self.existing, self.existing).median())
        # At least as far as designs usually are from their neighbour, yet no further than a tenth of them are.
        self.new_from = float(
            neighbours.median().clamp(min=NEW_FROM * usual).minimum(neighbours.quantile(0.9))
        )
        self.distinct_from = max(self.new_from, DISTINCT_FROM * usual)

    def between(self, left: Tensor, right: Tensor) -> Tensor:
        return (squared_distances(left * self.counted, right * self.counted) + 1e-9).sqrt()

    def novelty(self, designs: Tensor) -> Tensor:
        """[n]: the distance to the nearest existing design, in units of the least that counts as new."""
        return self.between(designs, self.existing).amin(1) / self.new_from

    def nearest(self, designs: Tensor, count: int = 1) -> Tensor:
        """[n, count]: the most similar existing designs. Here price and brand do count."""
        return squared_distances(designs.double(), self.existing.double()).argsort(dim=1, stable=True)[
            :, :count
        ]
