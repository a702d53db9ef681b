"""The designs on sale, with the correction that stops a copy from winning buyers by being listed twice."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import torch
from torch import Tensor

from gap_core.demand.choice_sets import ChoiceSets
from gap_core.demand.utility import Valuations


@dataclass(frozen=True)
class Lineup:
    """Holds n designs at their list prices, and the choice sets in which each is on sale.

    As in path-size logit, a design's odds are divided by the number of its copies on sale, itself included.
    """

    designs: Valuations
    offered: Tensor  # [sets, n], from 0 to 1
    fitted_crowding: Tensor  # [sets, n]: the log of that number of copies when the constants were fitted

    @classmethod
    def as_fitted(cls, designs: Valuations, offered: Tensor | np.ndarray) -> Self:
        offered = torch.as_tensor(offered).to(designs.constants)
        return cls(designs, offered, _copies(designs, offered).log())

    def __len__(self) -> int:
        return len(self.designs)

    @cached_property
    def copies(self) -> Tensor:
        return _copies(self.designs, self.offered)

    @cached_property
    def choice_sets(self) -> ChoiceSets:
        return ChoiceSets(self.fitted_crowding - self.copies.log() + self.offered.log())

    def newcomers(self, designs: Valuations) -> "Lineup":
        """New designs are on sale to everyone, except that a copy is on sale only where its original is."""
        inherited = designs.inheritance(self.designs)
        likeness = designs.likeness(self.designs) * self.offered.amax(0)
        offered = 1 - likeness.amax(1) + (self.offered @ likeness.T).minimum(likeness.amax(1))
        return Lineup(designs, offered, (self.offered * self.fitted_crowding) @ inherited.T)

    def join(self, other: "Lineup") -> "Lineup":
        crowding = torch.cat([self.fitted_crowding, other.fitted_crowding], 1)
        return Lineup(self.designs.join(other.designs), torch.cat([self.offered, other.offered], 1), crowding)

    def without(self, designs: list[int]) -> "Lineup":
        """These designs keep their places, but are on sale to nobody."""
        offered = self.offered.clone()
        offered[:, designs] = 0
        return Lineup(self.designs, offered, self.fitted_crowding)


def _copies(designs: Valuations, offered: Tensor) -> Tensor:
    return 1 + offered @ designs.likeness(designs).fill_diagonal_(0)
