"""How utility differs from one choice set to another."""

from dataclasses import dataclass
from functools import cached_property

from torch import Tensor

from gap_core.demand.copies import Nests


@dataclass(frozen=True)
class ChoiceSets:
    """The offers of n designs in S choice sets.

    Where every design is on offer everywhere at its list price, there is nothing to add to utility. That is the
    fast path, in which one matrix product serves all buyers.
    """

    offsets: Tensor  # [S, n]: added to utility, and minus infinity where a design is not on offer
    price_changes: Tensor | None = None  # [S, n]: the log of an offer's price over the list price
    nests: Nests | None = None  # of the designs that copy each other

    @cached_property
    def _has_offsets(self) -> bool:
        return bool(self.offsets.any())

    def adjust_(self, utilities: Tensor, choice_set: Tensor, price_slopes: Tensor | None) -> Tensor:
        """Turn buyers' utilities [C, n] at list prices into those of the offers that each faces, in place."""
        rows = choice_set if len(self.offsets) > 1 else slice(None)
        if self.price_changes is not None and price_slopes is not None:
            utilities.addcmul_(price_slopes[:, None], self.price_changes[rows])
        if self._has_offsets:
            utilities.add_(self.offsets[rows])
        return self.nests.adjust_(utilities) if self.nests else utilities
