"""Levels that do not go together, such as a brand and another brand's home country."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Self

import torch
from torch import Tensor
from torch.nn import functional

from gap_core.model.layout import DesignLayout

_MOST_LEVELS = 1000  # the cost grows with their square
_LEAST_BY_CHANCE, _LEAST_RATIO = 0.2, 4


@dataclass(frozen=True)
class Pairings:
    """Two attributes are tied if mixing them at random would often give a new pair, yet real designs seldom do.

    A new pair of tied attributes is not proposed, while any other new pair may be the very gap. A tie is strict
    if no design has ever been an exception, and a new pair is then not feasible either.
    """

    layout: DesignLayout
    forbidden: Tensor | None  # bool [levels, levels]
    strict: Tensor | None  # those of them that belong to strict ties

    @classmethod
    def of(cls, layout: DesignLayout, designs: Tensor) -> Self:
        owner = _owner(layout)
        if len(owner) > _MOST_LEVELS:
            return cls(layout, None, None)
        levels = _levels(layout, designs)
        member = functional.one_hot(owner, len(layout.subjective)).float()
        together, counts = levels.T @ levels, levels.sum(0)
        never = (together == 0) & (owner[:, None] != owner)
        by_chance = member.T @ (never * counts[:, None] * counts) @ member / len(designs) ** 2
        # A pair seen once would have been new had its design been left out.
        once = (together == 1) & (counts[:, None] > 1) & (counts > 1)
        exceptions = member.T @ once.float() @ member
        tied = (by_chance >= _LEAST_BY_CHANCE) & (by_chance >= _LEAST_RATIO * (exceptions + 1) / len(designs))
        forbidden, strict = (never & each[owner][:, owner] for each in (tied, tied & (exceptions == 0)))
        return cls(layout, *(each if each.any() else None for each in (forbidden, strict)))

    def allowing(self, attributes: Collection[int]) -> Self:
        """With any pair among these attributes free to be proposed."""
        if self.forbidden is None:
            return self
        owner = _owner(self.layout)
        among = torch.isin(owner, owner.new_tensor(list(attributes)))
        return replace(self, forbidden=self.forbidden & ~(among[:, None] & among))

    def clashes(self, designs: Tensor) -> Tensor:
        """[n]: how many forbidden pairs each design has. It is differentiable."""
        return self._count(designs, self.forbidden)

    def contradictory(self, designs: Tensor) -> Tensor:
        """bool [n]: whether each design breaks a strict tie."""
        return self._count(designs, self.strict) > 0

    def _count(self, designs: Tensor, pairs: Tensor | None) -> Tensor:
        if pairs is None:
            return designs.new_zeros(len(designs))
        levels = _levels(self.layout, designs)
        return (levels @ pairs.to(levels) * levels).sum(1) / 2


def _levels(layout: DesignLayout, designs: Tensor) -> Tensor:
    """The discrete columns, then one for each binary being false. An unknown value is at no level."""
    _, binaries, categories = layout.split(designs)
    return torch.cat([binaries, categories, 1 - binaries], 1).nan_to_num()


def _owner(layout: DesignLayout) -> Tensor:
    _, binaries, categories = layout.split(layout.owner)
    return torch.cat([binaries, categories, binaries])
