"""Rare options that are each allowed, but that no design has all at once."""

from collections.abc import Sequence
from typing import Self

import torch
from torch import Tensor, nn

from gap_core.encoding.layout import DesignLayout
from gap_core.feasibility.constants import FREE_OPTIONS, OPTION_LEVELS, OPTION_RARITY, STACK_QUANTILE
from gap_core.feasibility.levels import is_among, level_owners, levels_of
from gap_core.networks.buffers import number_buffer


class Stacks(nn.Module):
    """An option is a rare level of an attribute with few levels. Any two may meet, but more need a precedent.

    The precedent is the existing design that lacks the fewest of them.
    """

    def __init__(self, layout: DesignLayout, options: Tensor, precedents: Tensor, allowance: float) -> None:
        super().__init__()
        self.layout = layout
        self.options = nn.Buffer(options)  # [K]: levels
        self.precedents = nn.Buffer(precedents)  # bool [D, K]: the options of each existing design
        self.allowance = number_buffer(allowance)  # how many of a concept's options its precedent may lack

    @classmethod
    def of(cls, layout: DesignLayout, designs: Tensor) -> Self:
        levels, owners = levels_of(layout, designs), level_owners(layout)
        counts, nothing = levels.sum(0), levels.new_zeros(len(layout.subjective))
        commonest = nothing.scatter_reduce(0, owners, counts, "amax")[owners]
        siblings = nothing.index_add(0, owners, torch.ones_like(counts))[owners]
        options = ((siblings <= OPTION_LEVELS) & (counts <= OPTION_RARITY * commonest)).nonzero()[:, 0]
        has = levels[:, options]
        # Where options are many, every design is a new stack, and a concept may be as new as they are.
        lacking = has.sum(1) - (has @ has.T).fill_diagonal_(0).amax(1)
        return cls(layout, options, has > 0, float(lacking.quantile(STACK_QUANTILE, interpolation="lower")))

    def objections(self, designs: Tensor, fixed: Sequence[int] = ()) -> Tensor:
        """Return [n, levels], where the options that the precedent lacks share the blame if they are too many."""
        levels = levels_of(self.layout, designs.detach())
        has, precedents = levels[:, self.options], self.precedents.to(levels)
        shared, nearest = (has @ precedents.T).max(1)
        lacking = has.sum(1) - shared
        surplus = lacking - self.allowance
        if fixed:
            # What is new among the user's own choices is not held against the rest.
            asked = has * is_among(level_owners(self.layout)[self.options], fixed)
            surplus = surplus - asked.sum(1) + (asked @ precedents.T).amax(1)
        is_stacked = (surplus > 0.5) & (has.sum(1) > FREE_OPTIONS + 0.5)
        blame = is_stacked * surplus / lacking.clamp(min=1)
        return torch.zeros_like(levels).index_add(1, self.options, blame[:, None] * (1 - precedents[nearest]))
