"""How far apart designs are in a market with tasks, where one more level of any attribute has been valued."""

import torch
from torch import Tensor

from gap_core.data.market import Roles
from gap_core.encoding.geometry import neighbour_distances
from gap_core.encoding.untried import Untried
from gap_core.model import constants
from gap_core.model.distance import DesignDistance
from gap_core.model.gap_model import GapModel


class LevelDistance(DesignDistance):
    """Another level counts as one, and so does a number's whole range. The brand counts only where little else does."""

    def __init__(self, model: GapModel, roles: Roles, branded: Tensor, on_sale: Tensor) -> None:
        assert roles.tasks is not None
        layout, encoder = model.layout, model.encoders.designs
        self.existing, self._on_sale, self._rivals = (
            model.feasibility.complete(model.designs),
            on_sale,
            roles.tasks.rivals,
        )
        scales = torch.where(layout.owner < layout.reals + layout.binaries, 1.0, 0.5**0.5)
        for index, real in enumerate(encoder.reals):
            low, high = real.normalize(torch.tensor([real.low, real.high], dtype=torch.float64).numpy())
            scales[index] = 0 if real.attribute.name == roles.price or low == high else 1 / (high - low)
        others = layout.by_attribute(scales * ~branded).count_nonzero()
        has_many = others >= (1 if self._rivals == "purchases" else constants.FEW_ATTRIBUTES)
        self._scales = scales * ~branded if has_many else scales
        self._untried = Untried.of(layout, model.designs, encoder.positions.get(roles.price or ""))
        attributes = int(layout.by_attribute(self._scales).count_nonzero())
        self._new_from, self.unserved_from = constants.LEAST_STEP, 1.0
        self.distinct_from = (
            constants.TWO_LEVELS if attributes > constants.FEW_ATTRIBUTES else constants.LEAST_STEP
        )
        if self._rivals == "purchases":
            usual = float(self.between(self.existing, self.existing).median())
            neighbours = neighbour_distances(self.place(self.existing))
            self._new_from = min(1.0, max(float(neighbours.median()), constants.NEW_FROM * usual))
            isolated = max(
                constants.UNSERVED_FROM * usual, float(neighbours.quantile(constants.MOST_ISOLATED))
            )
            self.unserved_from = max(1.0, isolated / self._new_from)
            self.distinct_from = min(
                constants.TWO_LEVELS, max(self._new_from, constants.DISTINCT_FROM * usual)
            )

    def place(self, designs: Tensor) -> Tensor:
        return designs * self._scales

    def novelty(self, designs: Tensor, least: Tensor | float = 1.0) -> Tensor:
        """A trait that no design has makes any design new. So is every design, where none is known to be on sale."""
        apart = self.between(designs, self.existing[self._on_sale]).amin(1) / self._new_from / least
        return apart.masked_fill(self.is_untried(designs) | (self._rivals == "shown"), torch.inf)

    def is_unserved(self, designs: Tensor) -> Tensor:
        """Without today's market, no place is known to be unserved."""
        return super().is_unserved(designs) & (self._rivals != "shown")

    def is_untried(self, designs: Tensor) -> Tensor:
        return (self._untried(designs) & (self._untried.layout.by_attribute(self._scales) > 0)).any(1)
