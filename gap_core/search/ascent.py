"""Gradient search in the latent space. It reaches gaps, which by definition sampling seldom does."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import torch
from torch import Tensor
from torch.optim.lr_scheduler import LambdaLR

from gap_core.demand.utility import Valuations
from gap_core.encoding.constants import MANY_ATTRIBUTES
from gap_core.model.distance import DesignDistance
from gap_core.networks.optimization import adam, descend, group
from gap_core.progress import track
from gap_core.search import constants
from gap_core.search.objectives import Objective
from gap_core.search.space import DesignSpace


@dataclass(frozen=True)
class Ascent:
    space: DesignSpace
    valued: Callable[[Tensor], Valuations]
    distance: DesignDistance
    objective: Objective
    least_novelty: Tensor | float = 1.0  # for all designs, or for each

    def value(self, designs: Tensor) -> Tensor:
        """Return the cautious log objective [n], less penalties for straining feasibility or copying a design."""
        valued = self.valued(designs)
        cautious = replace(valued, constants=valued.constants - constants.PESSIMISM * valued.spread)
        strain = self.space.model.generative.strain(designs, self.space.fixed)
        copying = (
            (1 + constants.NOVELTY_MARGIN - self.distance.novelty(designs, self.least_novelty))
            .relu()
            .square()
        )
        return (
            self.objective.log_value(cautious, designs, smooth=True)
            - strain
            - constants.COPYING_COST * copying
        )

    def climb(self, starts: Tensor, steps: int) -> Tensor:
        """Return better concepts [n, W] than these, by moving each one's code and shifting its decoded values."""
        vae, layout = self.space.model.generative.vae, self.space.layout
        codes = vae.posterior(starts)[0].clone().requires_grad_()
        shifts = torch.zeros_like(starts, requires_grad=True)
        is_tethered = torch.arange(len(starts), device=starts.device) % 2
        tether = is_tethered * constants.TETHER / self.distance.distinct_from**2
        # A rating follows from the objective attributes, so it cannot be set.
        adjustable = ~layout.subjective[layout.owner]
        # Many small shifts would add up to a design like no other, so with many attributes each moves less.
        leeway = min(1.0, MANY_ATTRIBUTES / len(layout.subjective))
        optimizer = adam([group([codes], constants.RATE), group([shifts], constants.RATE * leeway)])
        scheduler = LambdaLR(optimizer, lambda step: min(1.0, (1 - step / steps) / constants.SLOWING))
        settled, is_settled = starts, torch.zeros_like(adjustable)
        for step in track(range(steps), "Searching"):
            decoded, deviation = vae.decode(codes)
            reach = torch.cat(
                [deviation.detach(), torch.full_like(decoded[:, layout.reals :], constants.LOGIT_REACH)], 1
            )
            outputs = self.space.confine(decoded + shifts * reach * adjustable)
            # A design takes its likeliest levels, while the gradient flows through their probabilities.
            soft = layout.probabilities(outputs)
            designs = soft + (layout.likeliest(outputs) - soft).detach()
            if step == int(constants.ROAMING * steps):
                settled, is_settled = self.space.realize(designs)[1], self._discrete_columns()
            designs = torch.where(is_settled, settled, designs)
            stray = ((designs - decoded)[:, : layout.reals] / deviation.detach()).square().sum(1)
            costs = constants.STRAY_COST * stray + constants.RARITY_COST * codes.square().sum(1)
            costs = costs + tether * (designs - starts).square().sum(1)
            descend(optimizer, (costs - self.value(designs)).sum(), scheduler)
        return designs.detach()

    def _discrete_columns(self) -> Tensor:
        """Return bool [W], which is true for all but the reals that vary smoothly."""
        discrete = torch.ones_like(self.space.layout.owner, dtype=torch.bool)
        for index, real in enumerate(self.space.encoder.reals):
            round_values = (real.high - real.low) * 10**real.decimals
            discrete[index] = bool(real.allowed) or round_values <= constants.COARSE_VALUES
        return discrete
