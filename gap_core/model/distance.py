"""How far apart two designs are, and how far is far enough to be a different product."""

import torch
from torch import Tensor

from gap_core.data.market import Roles
from gap_core.encoding.geometry import main_axes, neighbour_distances, squared_distances
from gap_core.model.constants import DISTINCT_FROM, FEW_ATTRIBUTES, MOST_ISOLATED, NEW_FROM
from gap_core.model.gap_model import GapModel


class DesignDistance:
    """Measures in normalized attributes. Price and brand do not count, as a new badge or price is no new product."""

    def __init__(self, model: GapModel, roles: Roles) -> None:
        self.existing, blocks = model.feasibility.complete(model.designs), model.encoders.designs.blocks
        self._counted = torch.ones_like(self.existing[0])
        if len(blocks) > FEW_ATTRIBUTES:
            for name in filter(None, (roles.price, roles.brand)):
                self._counted[blocks[name]] = 0
        self._axes = main_axes((self.existing - self.existing.mean(0)) * self._counted, len(blocks))
        self._places = self.place(self.existing)
        neighbours = neighbour_distances(self._places)
        usual = float(_distances(self._places, self._places).median())
        # A new design is at least as far from every other as designs usually are from their nearest neighbour.
        self.new_from = float(
            neighbours.median().clamp(min=NEW_FROM * usual).minimum(neighbours.quantile(MOST_ISOLATED))
        )
        self.distinct_from = max(self.new_from, DISTINCT_FROM * usual)

    def place(self, designs: Tensor) -> Tensor:
        """Return coordinates in which this distance is the Euclidean one."""
        return designs * self._counted if self._axes is None else designs @ self._axes

    def between(self, left: Tensor, right: Tensor) -> Tensor:
        return _distances(self.place(left), self.place(right))

    def novelty(self, designs: Tensor) -> Tensor:
        """Return the distance [n] to the nearest existing design, in units of the least that counts as new."""
        return _distances(self.place(designs), self._places).amin(1) / self.new_from

    def nearest(self, designs: Tensor, count: int = 1) -> Tensor:
        """Return the most similar existing designs [n, count]. Here every attribute counts."""
        distances = squared_distances(designs.double(), self.existing.double())
        return distances.topk(min(count, len(self.existing)), largest=False).indices


def _distances(left: Tensor, right: Tensor) -> Tensor:
    return (squared_distances(left, right) + 1e-9).sqrt()
