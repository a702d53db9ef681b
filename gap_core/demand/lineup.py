"""The designs on sale, and the choice sets in which each is."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import torch
from torch import Tensor

from gap_core.demand.choice_sets import ChoiceSets
from gap_core.demand.copies import Nests
from gap_core.demand.utility import Valuations


@dataclass(frozen=True)
class Lineup:
    """Holds n designs at their list prices. The fitted designs come first, and keep their places when off sale."""

    designs: Valuations
    offered: Tensor  # [sets, n]: one or zero
    # [fitted designs]: what was added to their constants, so that a sample of buyers gives them their exact shares.
    corrections: Tensor | None = None

    @classmethod
    def of(cls, designs: Valuations, offered: Tensor | np.ndarray) -> Self:
        return cls(designs, torch.as_tensor(offered).to(designs.constants))

    def __len__(self) -> int:
        return len(self.designs)

    @cached_property
    def choice_sets(self) -> ChoiceSets:
        return ChoiceSets(self.offered.log(), nests=Nests.of(self.designs))

    def corrected(self, new: Valuations, inherited: float | None = None) -> Valuations:
        """Give newcomers the `inherited` part of their originals' corrections. By default that is their likeness."""
        if self.corrections is None:
            return new
        part = new.likeness if inherited is None else inherited
        return replace(new, constants=new.constants + part * self.corrections[new.original])

    def joined_by(
        self, new: Valuations, offered: Tensor | np.ndarray | None = None, inherited: float | None = None
    ) -> "Lineup":
        """Put these designs after the others. They are on sale to everyone, unless `offered` [sets, n] says where."""
        added = Lineup.of(new, torch.ones(len(self.offered), len(new)) if offered is None else offered)
        designs = self.designs.join(self.corrected(new, inherited))
        return Lineup(designs, torch.cat([self.offered, added.offered], 1), self.corrections)

    def without(self, designs: list[int]) -> "Lineup":
        """These designs keep their places, but are on sale to nobody."""
        offered = self.offered.clone()
        offered[:, designs] = 0
        return replace(self, offered=offered)
