"""The choice simulator: what a population would buy from a line-up, and what new designs would win from it.

A buyer picks a newcomer with probability `sigmoid(its utility - the buyer's inclusive value)`. The inclusive
value is computed once, so each pair of a buyer and a concept costs one dot product and one sigmoid.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import torch
from torch import Tensor

from gap_core.demand.constants import INTERVAL_Z
from gap_core.demand.copies import logits_beside_originals
from gap_core.demand.lineup import Lineup
from gap_core.demand.population import Population
from gap_core.demand.utility import Valuations
from gap_core.networks.device import blocks

_CONCEPT_BLOCK = 256
_LEAST_CHANCE = 1e-26  # keeps the logarithm finite


class EntryScores(NamedTuple):
    share: Tensor
    low: Tensor  # with `high`, the share's 80% interval
    high: Tensor
    rho_squared: Tensor  # the paper's, with each purchase indicator replaced by its expectation


@dataclass(frozen=True)
class ChoiceSimulator:
    """Wherever a method takes `new` designs, each of them enters the market alone, unless it says otherwise."""

    population: Population
    lineup: Lineup

    @cached_property
    def inclusive_values(self) -> Tensor:
        return self.population.inclusive_values(self.lineup.designs, self.lineup.choice_sets)

    @cached_property
    def current_shares(self) -> Tensor:
        return self.population.shares(self.lineup.designs, self.lineup.choice_sets)

    def utilities(self) -> Iterator[tuple[slice, Tensor]]:
        """Yield blocks of buyers, each with its utilities for the line-up."""
        return self.population.utilities(self.lineup.designs, self.lineup.choice_sets)

    def among(self, population: Population) -> "ChoiceSimulator":
        return ChoiceSimulator(population, self.lineup)

    def sample(self, buyers: int, seed: int = 0) -> "ChoiceSimulator":
        """Return a quicker simulator, with at most this many buyers."""
        return self.among(self.population.sample(buyers, seed))

    def joined_by(self, new: Valuations) -> "ChoiceSimulator":
        """Put all these designs on sale together, after those of the line-up."""
        return ChoiceSimulator(self.population, self.lineup.joined_by(new))

    def diversion(self, after: "ChoiceSimulator") -> Tensor:
        """Return the share that each design of this line-up loses in `after`, whose line-up may be longer."""
        return self.current_shares - after.current_shares[: len(self.lineup)]

    def smooth_shares(self, new: Valuations) -> Tensor:
        """Return shares [n] that are differentiable, and so have no correction for copies."""
        logits = self.population.with_hidden_(self._buyer_side @ _design_side(new).T, slice(None), new)
        return self.population.weight @ logits.sigmoid()

    def probabilities(self, new: Valuations) -> Tensor:
        """Return each buyer's chance of picking each design [C, n]."""
        chances = new.constants.new_empty(len(self.population), len(new))
        for buyers, designs, logits in self._blocks(new):
            chances[buyers, designs] = logits.sigmoid_()
        return chances

    def shares(self, new: Valuations) -> Tensor:
        """Return each design's share [n] at its expected appeal."""
        totals = new.constants.new_zeros(len(new))
        for buyers, designs, logits in self._blocks(new):
            totals[designs] += self.population.weight[buyers] @ logits.sigmoid_()
        return totals

    def scores(self, new: Valuations) -> EntryScores:
        """Compute every score in one pass, since correcting for copies costs more than the sums do."""
        totals = new.constants.new_zeros(4, len(new))
        for buyers, designs, logits in self._blocks(new):
            weight, reach = self.population.weight[buyers], INTERVAL_Z * new.spread[designs]
            low, high = weight @ (logits - reach).sigmoid_(), weight @ (logits + reach).sigmoid_()
            chances = logits.sigmoid_().clamp_(min=_LEAST_CHANCE)
            totals[:, designs] += torch.stack(
                [weight @ chances, low, high, weight @ chances.log().mul_(chances)]
            )
        shares, low, high, information = totals
        return EntryScores(shares, low, high, 1 + information / shares / self.log_alternatives)

    @property
    def log_alternatives(self) -> float:
        """The paper's `log(1 / p0)`, where `p0` is a newcomer's share if buyers choose at random."""
        return math.log(int(self.lineup.offered.any(0).sum()) + 1)

    @cached_property
    def _buyer_side(self) -> Tensor:
        return torch.column_stack([self.population.tastes.factor, -self.inclusive_values])

    def _blocks(self, new: Valuations) -> Iterator[tuple[slice, Tensor, Tensor]]:
        """Yield buyers, designs and their logits, in a buffer that the next block overwrites."""
        device, buffer = new.constants.device, new.constants.new_empty(0)
        for copies in (False, True):
            for designs in filter(len, ((new.likeness > 0) == copies).nonzero()[:, 0].split(_CONCEPT_BLOCK)):
                block = self.lineup.corrected(new.take(designs))
                design_side = _design_side(block).T.contiguous()
                originals = self.lineup.designs.take(block.original) if copies else None
                for buyers in blocks(len(self.population), len(designs), device):
                    logits = torch.mm(self._buyer_side[buyers], design_side, out=buffer.resize_(0))
                    logits = self.population.with_hidden_(logits, buyers, block)
                    yield (
                        buyers,
                        designs,
                        self._beside(logits, buyers, block, originals) if originals else logits,
                    )

    def _beside(self, logits: Tensor, buyers: slice, copies: Valuations, originals: Valuations) -> Tensor:
        """Return some buyers' logits for copies, given that each one's original may be on sale too."""
        theirs = self._buyer_side[buyers] @ _design_side(originals).T
        theirs += self.lineup.choice_sets.offsets[:, copies.original][self.population.choice_set[buyers]]
        return logits_beside_originals(
            logits, self.population.with_hidden_(theirs, buyers, originals), copies.likeness
        )


def _design_side(designs: Valuations) -> Tensor:
    return torch.column_stack([designs.factor, torch.ones_like(designs.constants)])
