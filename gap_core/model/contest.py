"""What new designs would win from a crowd, each entering the market alone.

A buyer picks a newcomer with probability `sigmoid(utility - logsumexp over the designs on sale)`. The
log-sum-exp is computed once, so a buyer and a concept cost one dot product and one sigmoid.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import torch
from torch import Tensor

from gap_core.model.appeal import Z_80
from gap_core.model.demand import Offers
from gap_core.model.lineup import Lineup
from gap_core.model.logit import Crowd, blocks

_CONCEPT_BLOCK = 256
_LEAST_CHANCE = 1e-26  # keeps the logarithm finite


class Scores(NamedTuple):
    share: Tensor
    low: Tensor  # with `high`, the share's 80% interval
    high: Tensor
    rho_squared: Tensor  # the paper's, with each purchase indicator replaced by its expectation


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

    def probabilities(self, offers: Offers) -> Tensor:
        """[C, n]: each buyer's chance of picking each design."""
        chances = offers.constants.new_empty(len(self.crowd), len(offers))
        for buyers, designs, logits in self._blocks(offers):
            chances[buyers, designs] = logits.sigmoid_()
        return chances

    def shares(self, offers: Offers) -> Tensor:
        """[n]: at each design's expected appeal."""
        totals = offers.constants.new_zeros(len(offers))
        for buyers, designs, logits in self._blocks(offers):
            totals[designs] += self.crowd.weight[buyers] @ logits.sigmoid_()
        return totals

    def scores(self, offers: Offers) -> Scores:
        """All in one pass, since correcting for copies costs more than the sums do."""
        totals = offers.constants.new_zeros(4, len(offers))
        for buyers, designs, logits in self._blocks(offers):
            weight, reach = self.crowd.weight[buyers], Z_80 * offers.spread[designs]
            low, high = weight @ (logits - reach).sigmoid_(), weight @ (logits + reach).sigmoid_()
            chances = logits.sigmoid_().clamp_(min=_LEAST_CHANCE)
            totals[:, designs] += torch.stack(
                [weight @ chances, low, high, weight @ chances.log().mul_(chances)]
            )
        shares, low, high, information = totals
        return Scores(shares, low, high, 1 + information / shares / self.log_alternatives)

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
        buffer = offers.constants.new_empty(0)
        for copies in (False, True):
            for designs in filter(len, (is_copy == copies).nonzero()[:, 0].split(_CONCEPT_BLOCK)):
                block = offers.take(designs)
                design_side, correction = (
                    _design_side(block).T.contiguous(),
                    self._correction(block) if copies else None,
                )
                for buyers in blocks(len(self.crowd), len(designs), device):
                    logits = torch.mm(self._buyer_side[buyers], design_side, out=buffer.resize_(0))
                    yield buyers, designs, logits.add_(correction(buyers)) if correction else logits

    def _correction(self, offers: Offers) -> Callable[[slice], Tensor]:
        """What to add to some buyers' logits for designs that copy others: both lose odds, as `Lineup` has it."""
        lineup, newcomers, likeness = (
            self.lineup,
            self.lineup.newcomers(offers),
            offers.likeness(self.lineup.offers),
        )
        own = newcomers.fitted_crowding + newcomers.offered.log() - (lineup.offered @ likeness.T).log1p()
        copy, original = likeness.nonzero().T
        added = newcomers.offered[:, copy] * likeness[copy, original]
        log_lost = lineup.offsets[:, original] + (added / (lineup.copies[:, original] + added)).log()
        vectors = lineup.offers.vectors[original].T.contiguous()

        def correction(buyers: slice) -> Tensor:
            sets = self.crowd.choice_set[buyers] if len(own) > 1 else slice(None)
            lost = torch.addmm(log_lost[sets], self.crowd.features[buyers], vectors)
            lost = lost.sub_(self.log_sum_exp[buyers, None]).exp_()
            remaining = lost.new_ones(len(offers), len(lost)).index_add_(
                0, copy, lost.T.contiguous(), alpha=-1
            )
            return own[sets] - remaining.log_().T

        return correction


def _design_side(offers: Offers) -> Tensor:
    column = offers.constants[:, None]
    return torch.cat([offers.vectors, column, torch.ones_like(column)], 1)
