"""Levels that do not go together, such as a brand and another brand's home country."""

from collections.abc import Sequence
from typing import Self

import torch
from torch import Tensor, nn
from torch.nn import functional

from gap_core.encoding.layout import DesignLayout
from gap_core.feasibility.constants import MOST_PAIRED_LEVELS, TIE_BY_CHANCE, TIE_RATIO
from gap_core.networks.buffers import optional_buffer


class Pairings(nn.Module):
    """Two attributes are tied if mixing them at random would often give a new pair, yet real designs seldom do.

    A new pair of tied attributes is not proposed, while any other new pair may be the very gap. A tie is strict
    if no design has ever been an exception, and a new pair is then not feasible either.
    """

    def __init__(self, layout: DesignLayout, forbidden: Tensor | None, strict: Tensor | None) -> None:
        super().__init__()
        self.layout = layout
        self.forbidden = optional_buffer(forbidden)  # bool [levels, levels], or None where no pair is
        self.strict = optional_buffer(strict)  # those of them that belong to strict ties

    @classmethod
    def of(cls, layout: DesignLayout, designs: Tensor) -> Self:
        owner = _owner(layout)
        if len(owner) > MOST_PAIRED_LEVELS:
            return cls(layout, None, None)
        levels = _levels(layout, designs)
        member = functional.one_hot(owner, len(layout.subjective)).float()
        together, counts = levels.T @ levels, levels.sum(0)
        never = (together == 0) & (owner[:, None] != owner)
        by_chance = member.T @ (never * counts[:, None] * counts) @ member / len(designs) ** 2
        # A pair seen once would have been new had its design been left out.
        once = (together == 1) & (counts[:, None] > 1) & (counts > 1)
        exceptions = member.T @ once.float() @ member
        tied = (by_chance >= TIE_BY_CHANCE) & (by_chance >= TIE_RATIO * (exceptions + 1) / len(designs))
        forbidden, strict = (never & each[owner][:, owner] for each in (tied, tied & (exceptions == 0)))
        return cls(layout, *(each if each.any() else None for each in (forbidden, strict)))

    def clashes(self, designs: Tensor, fixed: Sequence[int] = ()) -> Tensor:
        """Count each design's forbidden pairs, apart from those among the `fixed` attributes. It is differentiable."""
        pairs = self.forbidden
        if pairs is not None and fixed:
            owner = _owner(self.layout)
            is_fixed = torch.isin(owner, owner.new_tensor(fixed))
            pairs = pairs & ~(is_fixed[:, None] & is_fixed)
        return self._count(designs, pairs)

    def contradictory(self, designs: Tensor) -> Tensor:
        """Return which designs break a strict tie, as bool [n]."""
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
