"""The choice simulator: what a population would buy from a line-up, and what new designs would win from it.

A buyer picks a newcomer with probability `sigmoid(its utility - the buyer's inclusive value)`. The inclusive
value is computed once, so each pair of a buyer and a concept costs one dot product and one sigmoid.

A share is a part of what is bought. A volume is a part of what today's market buys, so it also shows growth. The two
are the same where nobody can buy nothing.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import torch
from torch import Tensor

from gap_core.demand.constants import COPY_NESTING, INTERVAL_Z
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


class EntryVolumes(NamedTuple):
    volume: Tensor
    low: Tensor  # with `high`, the volume's 80% interval
    high: Tensor
    growth: Tensor  # the part of the volume that comes from those who bought nothing


class _Block(NamedTuple):
    """Some buyers, and some newcomers that each enter alone."""

    buyers: slice
    designs: Tensor
    logits: Tensor  # It lies in a buffer that the next block overwrites.
    # The part of their chance that every other alternative loses. None where that is the newcomer's own chance,
    # as it is for all but a copy, which takes the rest from its original.
    displaced: Tensor | None

    def evenly(self, chances: Tensor) -> Tensor:
        return chances if self.displaced is None else self.displaced


@dataclass(frozen=True)
class ChoiceSimulator:
    """Wherever a method takes `new` designs, each of them enters the market alone, unless it says otherwise."""

    population: Population
    lineup: Lineup

    @cached_property
    def inclusive_values(self) -> Tensor:
        return self.population.inclusive_values(self.lineup.designs, self.lineup.choice_sets)

    @cached_property
    def buying(self) -> Tensor:
        """Each buyer's chance of buying anything [C]."""
        if self.population.outside is None:
            return torch.ones_like(self.population.weight)
        return (self.inclusive_values - self.population.outside).sigmoid()

    @cached_property
    def purchase_weight(self) -> Tensor:
        """The volume that each buyer's purchase stands for [C]."""
        return self.population.weight / (1 - self.population.outside_share)

    @cached_property
    def market_volume(self) -> float:
        """All that is bought from this line-up, over what is bought from today's."""
        if self.population.outside is None:
            return 1.0
        return float(
            self.purchase_weight.double() @ self.buying.double() / self.population.weight.double().sum()
        )

    @cached_property
    def current_shares(self) -> Tensor:
        purchasers = replace(self.population, weight=self.population.weight * self.buying)
        return purchasers.shares(self.lineup.designs, self.lineup.choice_sets)

    @property
    def current_volumes(self) -> Tensor:
        return self.current_shares * self.market_volume

    def with_outside(self, share: float) -> "ChoiceSimulator":
        """Let each buyer buy nothing with this chance. What that is worth stays fixed when the line-up changes."""
        if not share:
            return self
        outside = self.inclusive_values + math.log(share / (1 - share))
        return self.among(replace(self.population, outside=outside, outside_share=share))

    def with_nothing_at_zero(self) -> "ChoiceSimulator":
        """Let buyers buy nothing, where their utilities are already measured from that."""
        share = float(self.population.weight @ (-self.inclusive_values).sigmoid())
        outside = torch.zeros_like(self.inclusive_values)
        return self.among(replace(self.population, outside=outside, outside_share=share))

    def utilities(self) -> Iterator[tuple[slice, Tensor]]:
        """Yield blocks of buyers, each with its utilities for the line-up."""
        return self.population.utilities(self.lineup.designs, self.lineup.choice_sets)

    def chances(self) -> Iterator[tuple[slice, Tensor]]:
        """Yield blocks of buyers, each with its chances of buying each design of the line-up."""
        for block, utility in self.utilities():
            yield block, utility.softmax(1).mul_(self.buying[block, None])

    def expected(self, worth: Tensor) -> Tensor:
        """Return what each buyer is expected to bring in, given each design's `worth` [n] or [n, K]."""
        return torch.cat([chances @ worth for _, chances in self.chances()])

    def among(self, population: Population) -> "ChoiceSimulator":
        return ChoiceSimulator(population, self.lineup)

    def sample(self, buyers: int, seed: int = 0) -> "ChoiceSimulator":
        """Return a quicker simulator, with at most this many buyers."""
        return self.among(self.population.sample(buyers, seed))

    def joined_by(self, new: Valuations) -> "ChoiceSimulator":
        """Put all these designs on sale together, after those of the line-up."""
        return ChoiceSimulator(self.population, self.lineup.joined_by(new))

    def diversion(self, after: "ChoiceSimulator") -> Tensor:
        """Return what each design of this line-up loses in `after`, as a share of that market. It may be longer."""
        return (self.current_volumes - after.current_volumes[: len(self.lineup)]) / after.market_volume

    def smooth_volumes(self, new: Valuations) -> Tensor:
        """Return volumes [n] that are differentiable, and so have no correction for copies."""
        logits = self.population.with_hidden_(self._buyer_side @ _design_side(new).T, slice(None), new)
        return self.purchase_weight @ logits.sigmoid()

    def probabilities(self, new: Valuations) -> Tensor:
        """Return each buyer's chance of picking each design [C, n]."""
        chances = new.constants.new_empty(len(self.population), len(new))
        for block in self._blocks(new):
            chances[block.buyers, block.designs] = block.logits.sigmoid_()
        return chances

    def volumes(self, new: Valuations) -> Tensor:
        """Return each design's volume [n] at its expected appeal."""
        return self._volumes(new)[0]

    def shares(self, new: Valuations) -> Tensor:
        """Return each design's share [n] at its expected appeal."""
        volumes, growth = self._volumes(new)
        return volumes / (self.market_volume + growth)

    def entries(self, new: Valuations) -> EntryVolumes:
        return EntryVolumes(*self._totals(new)[:4])

    def scores(self, new: Valuations) -> EntryScores:
        *volumes, growth, information = self._totals(new)
        new_part = growth / volumes[0].clamp(min=_LEAST_CHANCE)
        share, low, high = (each / (self.market_volume + new_part * each) for each in volumes)
        return EntryScores(share, low, high, 1 + information / volumes[0] / self.log_alternatives)

    def losses(self, new: Valuations, worth: Tensor) -> Tensor:
        """Return the worth [n, K] that each newcomer takes from the line-up, whose designs have `worth` [., K]."""
        at_stake, totals = self.expected(worth), worth.new_zeros(len(new), worth.shape[1])
        for block in self._blocks(new, displacing=True):
            weight, chances = self.purchase_weight[block.buyers], block.logits.sigmoid_()
            evenly = block.evenly(chances)
            from_original = (weight @ (chances - evenly))[:, None] * worth[new.original[block.designs]]
            totals[block.designs] += evenly.T @ (weight[:, None] * at_stake[block.buyers]) + from_original
        return totals

    @property
    def log_alternatives(self) -> float:
        """The paper's `log(1 / p0)`, where `p0` is a newcomer's share if buyers choose at random."""
        return math.log(int(self.lineup.offered.any(0).sum()) + 1)

    @cached_property
    def _buyer_side(self) -> Tensor:
        values, outside = self.inclusive_values, self.population.outside
        values = values if outside is None else values.logaddexp(outside)
        return torch.column_stack([self.population.tastes.factor, -values])

    def _volumes(self, new: Valuations) -> Tensor:
        """Return each design's volume and its growth [2, n]."""
        totals = new.constants.new_zeros(2, len(new))
        for block in self._blocks(new, self.population.outside is not None):
            chances = block.logits.sigmoid_()
            volume = self.purchase_weight[block.buyers] @ chances
            totals[:, block.designs] += torch.stack([volume, self._growth(block, chances)])
        return totals

    def _totals(self, new: Valuations) -> Tensor:
        """Sum every figure [5, n] in one pass, since correcting for copies costs more than the sums do."""
        totals, has_outside = new.constants.new_zeros(5, len(new)), self.population.outside is not None
        for block in self._blocks(new, has_outside):
            weight, reach = self.purchase_weight[block.buyers], INTERVAL_Z * new.spread[block.designs]
            low, high = (weight @ (block.logits + each).sigmoid_() for each in (-reach, reach))
            chances = block.logits.sigmoid_().clamp_(min=_LEAST_CHANCE)
            if_buying = chances
            if has_outside:
                buying = self.buying[block.buyers, None]
                if_buying = chances / (buying + (1 - buying) * block.evenly(chances)).maximum(chances)
            information = weight @ if_buying.log().mul_(chances)
            totals[:, block.designs] += torch.stack(
                [weight @ chances, low, high, self._growth(block, chances), information]
            )
        return totals

    def _growth(self, block: _Block, chances: Tensor) -> Tensor:
        if self.population.outside is None:
            return chances.new_zeros(chances.shape[1])
        return (self.purchase_weight[block.buyers] * (1 - self.buying[block.buyers])) @ block.evenly(chances)

    def _blocks(self, new: Valuations, displacing: bool = False) -> Iterator[_Block]:
        """Without `displacing`, the blocks of copies do not say whom they displace, which is quicker."""
        device, buffer = new.constants.device, new.constants.new_empty(0)
        for copies in (False, True):
            for designs in filter(len, ((new.likeness > 0) == copies).nonzero()[:, 0].split(_CONCEPT_BLOCK)):
                block = self.lineup.corrected(new.take(designs))
                design_side = _design_side(block).T.contiguous()
                originals = self.lineup.designs.take(block.original) if copies else None
                for buyers in blocks(len(self.population), len(designs), device):
                    logits = torch.mm(self._buyer_side[buyers], design_side, out=buffer.resize_(0))
                    logits, displaced = self.population.with_hidden_(logits, buyers, block), None
                    if originals:
                        theirs = self._logits_on_sale(buyers, block.original, originals)
                        displaced = _displaced(logits, theirs, block.likeness) if displacing else None
                        logits = logits_beside_originals(logits, theirs, block.likeness)
                    yield _Block(buyers, designs, logits, displaced)

    def _logits_on_sale(self, buyers: slice, places: Tensor, designs: Valuations) -> Tensor:
        """Return some buyers' logits for the line-up's `designs` at these places, which may be off sale."""
        logits = self._buyer_side[buyers] @ _design_side(designs).T
        logits += self.lineup.choice_sets.offsets[:, places][self.population.choice_set[buyers]]
        return self.population.with_hidden_(logits, buyers, designs)


def _displaced(logits: Tensor, of_originals: Tensor, likeness: Tensor) -> Tensor:
    """Return the part of its chance that an unrelated alternative loses to a copy, from the odds that it adds."""
    nest = COPY_NESTING * torch.logaddexp(
        of_originals / COPY_NESTING, (logits + likeness.log()) / COPY_NESTING
    )
    added = (nest.exp() - of_originals.exp()).clamp(min=0) + (logits + (-likeness).log1p()).exp()
    return added.log().sigmoid()


def _design_side(designs: Valuations) -> Tensor:
    return torch.column_stack([designs.factor, torch.ones_like(designs.constants)])
