"""Gradient search in the latent space: it reaches gaps, where by definition sampling seldom goes."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor

from gap_core.model.components import MANY_ATTRIBUTES
from gap_core.model.demand import Demand
from gap_core.model.optimizer import Adam, Group
from gap_core.model.relations import Relations
from gap_core.progress import track
from gap_core.search.distance import Ruler
from gap_core.search.goal import Goal
from gap_core.search.space import DesignSpace

STARTS, STEPS, BUYERS = 96, 100, 2048
_ROAMING = 0.7  # of the steps; then the discrete attributes are settled, and the rest adjust to them
PESSIMISM = 0.5  # standard deviations of appeal held against a concept
FREE_RESIDUAL = 1.0  # a real may lean this far from its relation, in the relation's own spread, at no cost
_MARGIN = 0.15  # kept from the limits of feasibility and novelty, so that rounding does not cross them
_RATE = 0.25
# In units of log share.
_ODD_LEVEL_COST, _CLASH_COST, _STRAY_COST, _RARITY_COST, _COPYING_COST, _TETHER = 0.5, 1, 0.02, 0.003, 10, 0.3


@dataclass(frozen=True)
class Ascent:
    space: DesignSpace
    demand: Demand
    relations: Relations
    ruler: Ruler
    goal: Goal

    def value(self, designs: Tensor) -> Tensor:
        """[n]: the cautious log value of the goal, less penalties for straining a relation or copying a design."""
        offers = self.demand.by_attributes(designs)
        cautious = replace(offers, constants=offers.constants - PESSIMISM * offers.spread)
        surprise, residuals = self.relations.surprises(designs, self.relations.regressions.predict(designs))
        strain = (residuals.abs() - FREE_RESIDUAL).relu().square().sum(1)
        strain = strain + _ODD_LEVEL_COST * (surprise[:, self.space.layout.reals :] - 1).relu().sum(1)
        strain = strain + (surprise.sum(1) - (1 - _MARGIN) * self.relations.threshold).relu()
        strain = strain + _CLASH_COST * self.space.pairings.clashes(designs)
        copying = _COPYING_COST * (1 + _MARGIN - self.ruler.novelty(designs)).relu().square()
        return self.goal.log_value(cautious, designs, smooth=True) - strain - copying

    def climb(self, starts: Tensor, steps: int) -> Tensor:
        """Better concepts [n, W] from these. Half stay near their start, so that lesser peaks are found too."""
        vae, layout = self.space.model.vae, self.space.layout
        codes = vae.posterior(starts)[0].clone().requires_grad_()
        shifts = torch.zeros_like(starts, requires_grad=True)
        tether = torch.arange(len(starts), device=starts.device) % 2 * _TETHER / self.ruler.distinct_from**2
        # A rating follows from the objective attributes: it cannot be set.
        adjustable = ~layout.subjective[layout.owner]
        # Many small shifts would add up to a design like no other, so with many attributes each moves less.
        leeway = min(1.0, MANY_ATTRIBUTES / len(layout.subjective))
        optimizer = Adam(Group([codes], _RATE), Group([shifts], _RATE * leeway))
        settled, is_settled = starts, torch.zeros_like(adjustable)
        for step in track(range(steps), "Searching"):
            decoded, deviation = vae.decode(codes)
            reach = torch.cat([deviation.detach(), torch.full_like(decoded[:, layout.reals :], 2.0)], 1)
            outputs = self.space.confine(decoded + shifts * reach * adjustable)
            soft = layout.probabilities(outputs)
            designs = soft + (layout.likeliest(outputs) - soft).detach()  # straight-through
            if step == int(_ROAMING * steps):
                settled, is_settled = self.space.realize(designs)[1], self._discrete_columns()
            designs = torch.where(is_settled, settled, designs)
            stray = ((designs - decoded)[:, : layout.reals] / deviation.detach()).square().sum(1)
            value = self.value(designs) - _STRAY_COST * stray - _RARITY_COST * codes.square().sum(1)
            value = value - tether * (designs - starts).square().sum(1)
            remaining = 1 - step / steps
            optimizer.descend(-value.sum(), pace=min(1.0, 1.5 * remaining))
        return designs.detach()

    def _discrete_columns(self) -> Tensor:
        """bool [W]: all but the reals that vary smoothly."""
        discrete = torch.ones_like(self.space.layout.owner, dtype=torch.bool)
        for index, real in enumerate(self.space.encoder.reals):
            discrete[index] = bool(real.allowed) or (real.high - real.low) * 10**real.decimals <= 20
        return discrete
