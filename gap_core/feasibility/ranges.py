"""The range of a real that goes with a level, such as the lengths of a compact car or the mileage of a hybrid."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn

from gap_core.encoding.layout import DesignLayout
from gap_core.feasibility.constants import DECISIVE, LONGEST_PUSH, LOOSE_MARGIN, RANGE_INSET
from gap_core.feasibility.levels import as_logits, is_among, level_owners, levels_of

_ROUNDING = 1e-4  # in standard deviations: a design that stands on a bound is within it


class Ranges(nn.Module):
    """B bounds, each saying that a design at `level` keeps `side * real` below an edge.

    A label is an attribute that follows from one real by thresholds. Any other level has only loose bounds.
    """

    def __init__(
        self,
        layout: DesignLayout,
        level: Tensor,
        real: Tensor,
        side: Tensor,
        is_label: Tensor,
        safe: Tensor,
        lenient: Tensor,
        limit: Tensor,
    ) -> None:
        super().__init__()
        self.layout = layout
        self.level, self.real = nn.Buffer(level), nn.Buffer(real)  # [B]
        self.side = nn.Buffer(side)  # [B]: 1 for an upper bound, and -1 for a lower one
        self.is_label = nn.Buffer(is_label)  # bool [B]
        self.safe = nn.Buffer(safe)  # [B]: the edge for concepts
        self.lenient = nn.Buffer(lenient)  # [B]: the edge where a constraint or another level presses on it
        self.limit = nn.Buffer(limit)  # [B]: the edge of what is feasible, infinite but for an exact label

    def objections(self, designs: Tensor, fixed: Sequence[int] = ()) -> Tensor:
        """Return how far each design's reals lie outside the ranges of each level [n, levels]."""
        real_fixed = is_among(self.real, fixed)
        level_fixed = is_among(level_owners(self.layout)[self.level], fixed) & ~self.is_label
        edges = torch.where(real_fixed | self._opposed(designs), self.lenient, self.safe)
        return self._beyond(designs, edges.masked_fill(real_fixed & level_fixed, torch.inf))

    def contradictions(self, designs: Tensor) -> Tensor:
        """Return which attributes are exact labels that their real plainly contradicts, as bool [n, A]."""
        broken = self._beyond(designs, self.limit) * levels_of(self.layout, designs)
        by_attribute = broken.new_zeros(len(designs), len(self.layout.subjective))
        return by_attribute.index_add(1, level_owners(self.layout), broken) > 0

    def relabel(self, designs: Tensor, confine: Callable[[Tensor], Tensor]) -> Tensor:
        """Give each label the level nearest to its real, unless that is fixed. Then nudge the real into its range."""
        if not self.is_label.any():
            return designs
        layout, inner = self.layout, (self.safe - RANGE_INSET).masked_fill(~self.is_label, torch.inf)
        scores = levels_of(layout, designs) - DECISIVE * self._beyond(designs, inner + RANGE_INSET)
        chosen = layout.likeliest(confine(as_logits(layout, scores)))
        excess = self._excess(designs, inner) * levels_of(layout, chosen)[:, self.level]
        # A long push would leave the other reals behind, so a concept that needs one stays unsafe.
        excess = excess * (excess <= LONGEST_PUSH)
        # Two labels of one real may both push it, and the longer push then satisfies both.
        index, still = self.real.expand_as(excess), torch.zeros_like(designs)
        down, up = (still.scatter_reduce(1, index, excess * (self.side == side), "amax") for side in (1, -1))
        reals = confine(designs - down + up)[:, : layout.reals]
        return torch.cat([reals, chosen[:, layout.reals :]], 1)

    def _opposed(self, designs: Tensor) -> Tensor:
        """Return which loose bounds face a level of the design whose own designs all lie beyond them, as bool [n, B].

        Hybrids are thrifty and pick-ups are thirsty, so a hybrid pick-up lies between the two.
        """
        holds = (levels_of(self.layout, designs.detach())[:, self.level] > 0.5) & ~self.is_label
        upper, edges = (self.side > 0).long(), torch.where(holds, self.safe, torch.inf)
        tightest = designs.new_full((len(designs), 2 * self.layout.reals), torch.inf)
        tightest = tightest.scatter_reduce(1, (2 * self.real + upper).expand_as(edges), edges, "amin")
        return (self.safe + tightest[:, 2 * self.real + 1 - upper] < 2 * LOOSE_MARGIN) & ~self.is_label

    def _excess(self, designs: Tensor, edges: Tensor) -> Tensor:
        """Return [n, B]. An unknown value is within every bound."""
        values = designs.index_select(1, self.real)
        return (self.side * values.nan_to_num() - edges - _ROUNDING).relu() * ~values.isnan()

    def _beyond(self, designs: Tensor, edges: Tensor) -> Tensor:
        by_level = designs.new_zeros(len(designs), len(level_owners(self.layout)))
        return by_level.index_add(1, self.level, self._excess(designs, edges))
