"""Levels that do not go together, such as a brand and another brand's home country."""

from collections.abc import Sequence
from typing import Self

import torch
from torch import Tensor, nn
from torch.nn import functional

from gap_core.encoding.layout import DesignLayout
from gap_core.feasibility.constants import MOST_PAIRED_LEVELS, ODD_PAIR_SHARE, TIE_BY_CHANCE, TIE_RATIO
from gap_core.feasibility.levels import is_among, level_owners, levels_of
from gap_core.networks.buffers import optional_buffer


class Pairings(nn.Module):
    """Two attributes are tied if mixing them at random would often give a new pair, yet real designs seldom do.

    A new or odd pair of tied attributes is not proposed, while any other may be the very gap. A tie is strict
    if no design has ever been an exception, and a new pair is then not feasible either.
    """

    def __init__(self, layout: DesignLayout, forbidden: Tensor | None, strict: Tensor | None) -> None:
        super().__init__()
        self.layout = layout
        self.forbidden = optional_buffer(forbidden)  # bool [levels, levels], or None where no pair is
        self.strict = optional_buffer(strict)  # those of them that belong to strict ties

    @classmethod
    def of(cls, layout: DesignLayout, designs: Tensor) -> Self:
        owner = level_owners(layout)
        if len(owner) > MOST_PAIRED_LEVELS:
            return cls(layout, None, None)
        levels = levels_of(layout, designs)
        member = functional.one_hot(owner, len(layout.subjective)).float()
        together, counts = levels.T @ levels, levels.sum(0)
        never = (together == 0) & (owner[:, None] != owner)
        by_chance = member.T @ (never * counts[:, None] * counts) @ member / len(designs) ** 2
        # A pair seen once would have been new had its design been left out.
        once = (together == 1) & (counts[:, None] > 1) & (counts > 1)
        exceptions = member.T @ once.float() @ member
        tied = (by_chance >= TIE_BY_CHANCE) & (by_chance >= TIE_RATIO * (exceptions + 1) / len(designs))
        # A pair that rests on an odd design or two is no precedent, unless one of its levels has no better partner.
        by_attribute = owner.expand_as(together)
        usual = together.new_zeros(len(owner), member.shape[1]).scatter_reduce(
            1, by_attribute, together, "amax"
        )
        has_better = together < usual[:, owner]
        rare = together <= (ODD_PAIR_SHARE * counts[:, None] * counts / len(designs)).clamp(min=1)
        forbidden = (never | rare & has_better & has_better.T) & tied[owner][:, owner]
        strict = never & (tied & (exceptions == 0))[owner][:, owner]
        return cls(layout, *(each if each.any() else None for each in (forbidden, strict)))

    def objections(self, designs: Tensor, fixed: Sequence[int] = ()) -> Tensor:
        """Count the forbidden pairs that each level would be in [n, levels], apart from those among `fixed` ones."""
        pairs = self.forbidden
        if pairs is not None and fixed:
            is_fixed = is_among(level_owners(self.layout), fixed)
            pairs = pairs & ~(is_fixed[:, None] & is_fixed)
        return self._partners(designs, pairs)

    def clashes(self, designs: Tensor, fixed: Sequence[int] = ()) -> Tensor:
        """Count each design's forbidden pairs. It is differentiable."""
        return (self.objections(designs, fixed) * levels_of(self.layout, designs)).sum(1) / 2

    def contradictory(self, designs: Tensor) -> Tensor:
        """Return which designs break a strict tie, as bool [n]."""
        return (self._partners(designs, self.strict) * levels_of(self.layout, designs)).sum(1) > 0

    def _partners(self, designs: Tensor, pairs: Tensor | None) -> Tensor:
        levels = levels_of(self.layout, designs)
        return torch.zeros_like(levels) if pairs is None else levels @ pairs.to(levels)
