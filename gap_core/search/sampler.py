"""The two halves of the paper's Algorithm 1: drawing concepts, and rejecting those that buyers do not want."""

import torch
from torch import Tensor

from gap_core.demand.choice_simulator import ChoiceSimulator
from gap_core.model.constants import SUBSET_BUYERS
from gap_core.model.gap_model import GapModel
from gap_core.search.space import DesignSpace


def draw_concepts(space: DesignSpace, count: int) -> Tensor:
    """Return concepts [count, W], each from a latent code and then `x_d ~ p(x_d | h_d)`."""
    feasibility, layout = space.model.feasibility, space.layout
    outputs, deviation = feasibility.vae.decode(feasibility.draw_codes(count, space.model.designs))
    outputs[:, : layout.reals] += deviation * torch.randn_like(deviation)
    return feasibility.repair(layout.sample(space.confine(outputs)), space.confine)


def wanted(model: GapModel, simulator: ChoiceSimulator, designs: Tensor) -> Tensor:
    """Return which designs have a merit of `gamma_2`. Those below `gamma_s` on a few buyers are not scored further."""
    merit, valuations = model.method.merit, model.demand.value(designs)
    passed = merit(simulator.sample(SUBSET_BUYERS), valuations) >= model.thresholds.gamma_s
    if passed.any():
        passed[passed.clone()] = merit(simulator, valuations.take(passed)) >= model.thresholds.gamma_2
    return passed
