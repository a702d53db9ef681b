"""What a search maximizes: share, revenue, or a brand's gain net of its own losses."""

from dataclasses import dataclass, replace
from functools import cached_property

import torch
from torch import Tensor

from gap_core.encoding.designs import Real
from gap_core.model.contest import Contest
from gap_core.model.demand import Offers


@dataclass(frozen=True)
class Goal:
    contest: Contest
    price: tuple[int, Real] | None = None  # for revenue: its column, and how that is normalized
    own_designs: Tensor | None = None  # for a brand's gain: bool [designs on sale]

    def log_value(self, offers: Offers, designs: Tensor, smooth: bool = False) -> Tensor:
        """[n]. With `smooth` it is differentiable, and ignores copies."""
        contest = self._counted
        shares = (
            contest.crowd.weight @ contest.plain_logits(offers).sigmoid()
            if smooth
            else contest.shares(offers)
        )
        value = (shares + 1e-30).log()
        if self.price is None:
            return value
        column, real = self.price
        price = designs[:, column] * real.scale + real.mean
        return value + (price if real.logged else price.clamp(min=1e-9).log())

    def after(self, offer: Offers) -> "Goal":
        """The goal once one more design of ours is on sale. What a later one takes from it is no gain."""
        own = self.own_designs
        if own is None:
            own = torch.zeros_like(self.contest.lineup.offers.constants, dtype=torch.bool)
        return Goal(self.contest.joined_by(offer), self.price, torch.cat([own, own.new_ones(1)]))

    def among(self, buyers: int) -> "Goal":
        return replace(self, contest=self.contest.among(self.contest.crowd.sample(buyers)))

    @cached_property
    def _counted(self) -> Contest:
        """Each buyer counts as far as they would otherwise buy from someone else."""
        if self.own_designs is None:
            return self.contest
        crowd, lineup = self.contest.crowd, self.contest.lineup
        own = crowd.log_sum_exp(lineup.offers.vectors[self.own_designs], lineup.offsets[:, self.own_designs])
        from_rivals = -(own - self.contest.log_sum_exp).clamp(max=0).expm1()
        return self.contest.among(replace(crowd, weight=crowd.weight * from_rivals))
