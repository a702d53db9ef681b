"""What new designs would win from a crowd, each entering the market alone.

A buyer picks a newcomer with probability `sigmoid(utility - logsumexp over the designs on sale)`. The
log-sum-exp is computed once, so a buyer and a concept cost one dot product and one sigmoid.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import torch
from torch import Tensor

from gap_core.model.appeal import Z_80
from gap_core.model.demand import Offers
from gap_core.model.lineup import Lineup
from gap_core.model.logit import Crowd, blocks

_CONCEPT_BLOCK = 256


@dataclass(frozen=True)
class Contest:
    crowd: Crowd
    lineup: Lineup

    @cached_property
    def log_sum_exp(self) -> Tensor:
        return self.crowd.log_sum_exp(self.lineup.offers.vectors, self.lineup.offsets)

    @cached_property
    def current_shares(self) -> Tensor:
        return self.crowd.shares(self.lineup.offers.vectors, self.lineup.offsets)

    def among(self, crowd: Crowd) -> "Contest":
        return Contest(crowd, self.lineup)

    def joined_by(self, offers: Offers) -> "Contest":
        return Contest(self.crowd, self.lineup.join(self.lineup.newcomers(offers)))

    def plain_logits(self, offers: Offers) -> Tensor:
        """[C, n], differentiable, with no correction for copies."""
        return self._buyer_side @ _design_side(offers).T

    def logits(self, offer: Offers) -> Tensor:
        """[C]: one design's, corrected for the designs that it copies."""
        lineup, sets = self.lineup, self.crowd.choice_set
        newcomer, likeness = lineup.newcomers(offer), offer.likeness(lineup.offers)[0]
        near = likeness.nonzero()[:, 0]
        own = newcomer.fitted_crowding + newcomer.offered.log() - (lineup.offered @ likeness)[:, None].log1p()
        added = newcomer.offered * likeness[near]
        lost = added / (lineup.copies[:, near] + added)
        rivals = self.crowd.features @ lineup.offers.vectors[near].T + lineup.offsets[:, near][sets]
        removed = ((rivals - self.log_sum_exp[:, None]).exp() * lost[sets]).sum(1)
        return self.plain_logits(offer)[:, 0] + own[sets, 0] - (-removed).log1p()

    def shares(self, offers: Offers) -> Tensor:
        """[n]: at each design's expected appeal."""
        totals = offers.constants.new_zeros(len(offers))
        for buyers, designs, logits in self._blocks(offers):
            totals[designs] += self.crowd.weight[buyers] @ logits.sigmoid_()
        return totals

    def interval(self, offers: Offers) -> tuple[Tensor, Tensor]:
        """The ends of each share's 80% interval."""
        low, high = (replace(offers, constants=offers.constants + z * offers.spread) for z in (-Z_80, Z_80))
        return self.shares(low), self.shares(high)

    def rho_squared(self, offers: Offers) -> Tensor:
        """[n]: the paper's rho-squared, with each purchase indicator replaced by its expectation."""
        information, shares = offers.constants.new_zeros(2, len(offers))
        for buyers, designs, logits in self._blocks(offers):
            probabilities = logits.clamp_(min=-60).sigmoid_()
            shares[designs] += self.crowd.weight[buyers] @ probabilities
            information[designs] += self.crowd.weight[buyers] @ probabilities.log().mul_(probabilities)
        return 1 + information / shares / self.log_alternatives

    @property
    def log_alternatives(self) -> float:
        """`log(1 / p0)`."""
        return math.log(len(self.lineup.offers) + 1)

    @cached_property
    def _buyer_side(self) -> Tensor:
        column = self.log_sum_exp[:, None]
        return torch.cat([self.crowd.features, torch.ones_like(column), -column], 1)

    def _blocks(self, offers: Offers) -> Iterator[tuple[slice, Tensor, Tensor]]:
        """Buyers, designs and their logits, in a buffer that the next block overwrites."""
        device = offers.constants.device
        parts = blocks(len(offers), len(self.lineup.offers), device)
        is_copy = torch.cat([offers.take(part).likeness(self.lineup.offers).any(1) for part in parts])
        for index in is_copy.nonzero():
            yield slice(None), index, self.logits(offers.take(index))[:, None]
        buffer = offers.constants.new_empty(0)
        for designs in (~is_copy).nonzero()[:, 0].split(_CONCEPT_BLOCK):
            design_side = _design_side(offers)[designs].T.contiguous()
            for buyers in blocks(len(self.crowd), len(designs), device):
                yield buyers, designs, torch.mm(self._buyer_side[buyers], design_side, out=buffer.resize_(0))


def _design_side(offers: Offers) -> Tensor:
    column = offers.constants[:, None]
    return torch.cat([offers.vectors, column, torch.ones_like(column)], 1)
