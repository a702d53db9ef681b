"""Feasibility in a survey: a concept takes levels that were shown, in combinations that were not prohibited."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn

from gap_core.encoding.layout import DesignLayout
from gap_core.feasibility.levels import level_owners, levels_of
from gap_core.feasibility.protocol import Judgement
from gap_core.networks.buffers import number_buffer

_ROUNDING = 1e-3


class Levels(nn.Module):
    """The L levels of a survey: each value of the numbers that have few, and then those of `levels_of`."""

    def __init__(self, layout: DesignLayout, real: Tensor, edges: Tensor) -> None:
        super().__init__()
        # A number's level belongs to a real [l], and takes in the values between two edges [2, l].
        self.layout, self.real, self.edges = layout, nn.Buffer(real), nn.Buffer(edges)

    def forward(self, designs: Tensor) -> Tensor:
        values = designs[:, self.real]
        return torch.cat(
            [(self.edges[0] < values) & (values <= self.edges[1]), levels_of(self.layout, designs)], 1
        )

    @property
    def owner(self) -> Tensor:
        return torch.cat([self.real, level_owners(self.layout)])


class Prohibitions(nn.Module):
    """Levels that a survey never showed together, though chance would have."""

    def __init__(self, levels: Levels, pairs: Tensor, triples: Tensor) -> None:
        super().__init__()
        self.levels, self.pairs, self.triples = (
            levels,
            nn.Buffer(pairs),
            nn.Buffer(triples),
        )  # bool [L, L]; [t, 3]

    def forward(self, designs: Tensor) -> Tensor:
        """Count the prohibitions that each attribute of each design breaks [n, A]."""
        levels = self.levels(designs)
        broken = levels * (levels @ self.pairs.to(levels))
        broken.index_add_(1, self.triples.flatten(), levels[:, self.triples].prod(2).repeat_interleave(3, 1))
        return broken.new_zeros(len(designs), len(self.levels.layout.subjective)).index_add(
            1, self.levels.owner, broken
        )


class ShownLevels(nn.Module):
    """A `FeasibilityModel` whose `nll` counts the ways in which a design departs from what was shown."""

    def __init__(
        self,
        layout: DesignLayout,
        prohibitions: Prohibitions,
        examples: Tensor,
        ties: Tensor,
        bounded: Tensor,
        bounded_owner: Tensor,
        bounds: Tensor,
    ) -> None:
        super().__init__()
        self.layout, self.prohibitions, self.threshold = layout, prohibitions, number_buffer(0.0)
        self.examples = nn.Buffer(examples)  # [n, W]: some of what was shown, with no value missing
        # [L + 1, t]: sums of levels and of one that were zero in every offer. No data can value a design off them.
        self.ties = nn.Buffer(ties)
        # [W, b]: each real, and what other attributes leave of one that follows them, as a price may. Each belongs to
        # an attribute [b], and has its least and greatest [2, b].
        self.bounded, self.bounded_owner = nn.Buffer(bounded), nn.Buffer(bounded_owner)
        self.bounds = nn.Buffer(bounds)

    def judge(self, designs: Tensor) -> Judgement:
        departures = self.misfit(designs).sum(1)
        return Judgement(departures, departures == 0)

    def complete(self, designs: Tensor) -> Tensor:
        return torch.where(designs.isnan(), self.examples.mean(0), designs)

    def misfit(self, designs: Tensor) -> Tensor:
        levels, is_missing = self.prohibitions.levels, designs.isnan()
        is_unseen = ~self.layout.known(designs) & ~self.layout.by_attribute(designs).isnan()
        sums = designs.nan_to_num() @ self.bounded
        outside = (sums < self.bounds[0] - _ROUNDING) | (sums > self.bounds[1] + _ROUNDING)
        outside &= is_missing.float() @ self.bounded.abs() == 0
        misfit = (self.prohibitions(designs) + is_unseen).index_add(1, self.bounded_owner, outside.float())
        off = (levels(designs) @ self.ties[:-1] + self.ties[-1]) @ self.ties[:-1].T
        off = (off.abs() > 10 * _ROUNDING) * levels(designs) * self.layout.known(designs).all(1, keepdim=True)
        return misfit.index_add(1, levels.owner, off)

    def draw(self, count: int, existing: Tensor, confine: Callable[[Tensor], Tensor]) -> Tensor:
        """Cross two offers that were shown. Where much is prohibited, that passes far more often than a free draw."""
        one, other = self.examples[torch.randint(len(self.examples), (2, count), device=existing.device)]
        is_swapped = torch.rand(count, len(self.layout.subjective), device=existing.device) < 0.5
        return confined(self.layout, torch.where(is_swapped[:, self.layout.owner], one, other), confine)

    def is_safe(self, designs: Tensor, fixed: Sequence[int]) -> Tensor:
        return torch.ones_like(designs[:, 0], dtype=torch.bool)


def confined(layout: DesignLayout, designs: Tensor, confine: Callable[[Tensor], Tensor]) -> Tensor:
    """Put whole designs within the user's bounds, which are stated for reals and logits."""
    return layout.likeliest(confine(torch.where(layout.owner < layout.reals, designs, 2 * designs - 1)))
