"""The designs on sale, with the correction that stops a copy from winning buyers by being listed twice."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import torch
from torch import Tensor

from gap_core.model.demand import Offers


@dataclass(frozen=True)
class Lineup:
    """As in path-size logit, a design's odds are divided by the number of its copies on offer, itself included."""

    offers: Offers
    offered: Tensor  # [sets, n], from 0 to 1
    fitted_crowding: Tensor  # [sets, n]: the log of that number when the constants were fitted

    @classmethod
    def as_fitted(cls, offers: Offers, offered: Tensor) -> Self:
        return cls(offers, offered, _copies(offers, offered).log())

    @cached_property
    def copies(self) -> Tensor:
        """[sets, n]."""
        return _copies(self.offers, self.offered)

    @cached_property
    def offsets(self) -> Tensor:
        """[sets, n]: the corrected constants."""
        return self.offers.constants + self.fitted_crowding - self.copies.log() + self.offered.log()

    def newcomers(self, offers: Offers) -> "Lineup":
        """New designs are on offer to everyone, except that a copy is on offer only where its original is."""
        inherited = offers.inheritance(self.offers)
        likeness = offers.likeness(self.offers) * self.offered.amax(0)
        offered = 1 - likeness.amax(1) + (self.offered @ likeness.T).minimum(likeness.amax(1))
        return Lineup(offers, offered, (self.offered * self.fitted_crowding) @ inherited.T)

    def join(self, other: "Lineup") -> "Lineup":
        crowding = torch.cat([self.fitted_crowding, other.fitted_crowding], 1)
        return Lineup(self.offers.join(other.offers), torch.cat([self.offered, other.offered], 1), crowding)

    def without(self, designs: list[int]) -> "Lineup":
        """These designs keep their places, but are on offer to nobody."""
        offered = self.offered.clone()
        offered[:, designs] = 0
        return Lineup(self.offers, offered, self.fitted_crowding)


def _copies(offers: Offers, offered: Tensor) -> Tensor:
    return 1 + offered @ offers.likeness(offers).fill_diagonal_(0)
