"""Algorithm 1: draw concepts, and reject the infeasible and the unwanted."""

import torch
from torch import Tensor

from gap_core.model.contest import Contest
from gap_core.model.gap_model import SUBSET_BUYERS, GapModel, merit
from gap_core.model.relations import Relations
from gap_core.search.space import DesignSpace

_BANDWIDTH = 0.3
_REPAIR_ROUNDS = 5
_TOLERATED_RESIDUAL, _TOLERATED_SURPRISE = 1.0, 1.0


def draw_concepts(space: DesignSpace, count: int) -> Tensor:
    """[count, W]: a latent code, then `x_d ~ p(x_d | h_d)`. The paper's codes are `N(0, I)`."""
    model, layout = space.model, space.layout
    codes = torch.randn(count, model.vae.latent, device=model.device)
    if relations := model.feasibility if isinstance(model.feasibility, Relations) else None:
        # So few designs do not fill the prior. Drawn around theirs, codes are as varied as the market is.
        mean, deviation = model.vae.posterior(model.completed(model.designs))
        origins = torch.randint(len(mean), (count,), device=model.device)
        codes = mean[origins] + (deviation[origins] ** 2 + _BANDWIDTH**2).sqrt() * codes
    outputs, deviation = model.vae.decode(codes)
    outputs[:, : layout.reals] += deviation * torch.randn_like(deviation)
    designs = layout.sample(space.confine(outputs))
    return repair(space, relations, designs) if relations else designs


def repair(space: DesignSpace, relations: Relations, designs: Tensor) -> Tensor:
    """Move the values that do not fit the rest of their design towards what the rest implies."""
    layout = space.layout
    for _ in range(_REPAIR_ROUNDS):
        predictions = relations.regressions.predict(designs)
        surprise, residuals = relations.surprises(designs, predictions)
        implied = layout.sample(space.confine(relations.outputs(predictions)))
        # Only some at a time, or two attributes at odds would swap sides for ever.
        replaced = (surprise > _TOLERATED_SURPRISE) & (torch.rand_like(surprise) < 0.5)
        step = replaced.float()
        step[:, : layout.reals] = 0.7 * (
            1 - _TOLERATED_RESIDUAL / residuals.abs().clamp(min=_TOLERATED_RESIDUAL)
        )
        designs = torch.lerp(designs, implied, step[:, layout.owner])
    return designs


def wanted(model: GapModel, contest: Contest, designs: Tensor) -> Tensor:
    """bool [n]: merit is at least `gamma_2`. Those below `gamma_s` on a subset of buyers are not scored further."""
    method, offers = model.settings.method, model.choice.demand.offers(designs)
    passed = (
        merit(method, contest.among(contest.crowd.sample(SUBSET_BUYERS)), offers) >= model.thresholds.gamma_s
    )
    if passed.any():
        passed[passed.clone()] = merit(method, contest, offers.take(passed)) >= model.thresholds.gamma_2
    return passed
