"""Levels that do not go together, such as a brand and another brand's home country."""

from collections.abc import Collection
from dataclasses import dataclass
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

    A new pair of tied attributes is a contradiction. Any other new pair may be the very gap.
    """

    layout: DesignLayout
    forbidden: Tensor | None  # [levels, levels], of zeros and ones

    @classmethod
    def of(cls, layout: DesignLayout, designs: Tensor, fixed: Collection[int]) -> Self:
        """A pair of `fixed` attributes is the user's own choice, and is never forbidden."""
        levels = _levels(layout, designs).nan_to_num()
        if levels.shape[1] > _MOST_LEVELS:
            return cls(layout, None)
        owner = layout.owner[layout.reals :]
        owner = torch.cat([owner, owner[: layout.binaries]])
        member = functional.one_hot(owner, len(layout.subjective)).float()
        together, counts = levels.T @ levels, levels.sum(0)
        never = (together == 0) & (owner[:, None] != owner)
        by_chance = member.T @ (never * counts[:, None] * counts) @ member / len(designs) ** 2
        # A pair seen once would have been new had its design been left out.
        once = (together == 1) & (counts[:, None] > 1) & (counts > 1)
        in_fact = (member.T @ once.float() @ member + 1) / len(designs)
        tied = (by_chance >= _LEAST_BY_CHANCE) & (by_chance >= _LEAST_RATIO * in_fact)
        is_fixed = torch.isin(owner, owner.new_tensor(list(fixed)))
        forbidden = never & tied[owner][:, owner] & ~(is_fixed[:, None] & is_fixed)
        return cls(layout, forbidden.float() if forbidden.any() else None)

    def clashes(self, designs: Tensor) -> Tensor:
        """[n]: how many forbidden pairs each design has. It is differentiable."""
        if self.forbidden is None:
            return designs.new_zeros(len(designs))
        levels = _levels(self.layout, designs)
        return (levels @ self.forbidden * levels).sum(1) / 2


def _levels(layout: DesignLayout, designs: Tensor) -> Tensor:
    """The discrete columns, then one for each binary being false."""
    _, binaries, categories = layout.split(designs)
    return torch.cat([binaries, categories, 1 - binaries], 1)
