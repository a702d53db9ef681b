"""The choice simulator: what a population would buy from a line-up, and what new designs would win from it.

A buyer picks a newcomer with probability `sigmoid(its utility - the buyer's inclusive value)`. The inclusive
value is computed once, so each pair of a buyer and a concept costs one dot product and one sigmoid.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import torch
from torch import Tensor

from gap_core.demand.constants import INTERVAL_Z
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
        return ChoiceSimulator(self.population, self.lineup.join(self.lineup.newcomers(new)))

    def diversion(self, after: "ChoiceSimulator") -> Tensor:
        """Return the share that each design of this line-up loses in `after`, whose line-up may be longer."""
        return self.current_shares - after.current_shares[: len(self.lineup)]

    def smooth_shares(self, new: Valuations) -> Tensor:
        """Return shares [n] that are differentiable, and so have no correction for copies."""
        return self.population.weight @ (self._buyer_side @ _design_side(new).T).sigmoid()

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
        return math.log(len(self.lineup) + 1)

    @cached_property
    def _buyer_side(self) -> Tensor:
        return torch.column_stack([self.population.tastes.factor, -self.inclusive_values])

    def _blocks(self, new: Valuations) -> Iterator[tuple[slice, Tensor, Tensor]]:
        """Yield buyers, designs and their logits, in a buffer that the next block overwrites."""
        device, buffer = new.constants.device, new.constants.new_empty(0)
        parts = blocks(len(new), len(self.lineup), device)
        is_copy = torch.cat([new.take(part).likeness(self.lineup.designs).any(1) for part in parts])
        for copies in (False, True):
            for designs in filter(len, (is_copy == copies).nonzero()[:, 0].split(_CONCEPT_BLOCK)):
                block = new.take(designs)
                design_side = _design_side(block).T.contiguous()
                correction = self._copy_correction(block) if copies else None
                for buyers in blocks(len(self.population), len(designs), device):
                    logits = torch.mm(self._buyer_side[buyers], design_side, out=buffer.resize_(0))
                    yield buyers, designs, logits.add_(correction(buyers)) if correction else logits

    def _copy_correction(self, new: Valuations) -> Callable[[slice], Tensor]:
        """Return what to add to some buyers' logits for designs that copy others. Both lose odds, as in `Lineup`."""
        lineup = self.lineup
        newcomers = self.lineup.newcomers(new)
        likeness = new.likeness(self.lineup.designs)
        own = newcomers.fitted_crowding + newcomers.offered.log() - (lineup.offered @ likeness.T).log1p()
        copy, original = likeness.nonzero().T
        added = newcomers.offered[:, copy] * likeness[copy, original]
        log_lost = (
            lineup.choice_sets.offsets[:, original] + (added / (lineup.copies[:, original] + added)).log()
        )
        originals = _design_side(lineup.designs)[original].T.contiguous()

        def correction(buyers: slice) -> Tensor:
            sets = self.population.choice_set[buyers] if len(own) > 1 else slice(None)
            lost = torch.addmm(log_lost[sets], self._buyer_side[buyers], originals).exp_()
            remaining = lost.new_ones(len(new), len(lost)).index_add_(0, copy, lost.T.contiguous(), alpha=-1)
            return own[sets] - remaining.log_().T

        return correction


def _design_side(designs: Valuations) -> Tensor:
    return torch.column_stack([designs.factor, torch.ones_like(designs.constants)])
