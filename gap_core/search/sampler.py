"""The second half of the paper's Algorithm 1: rejecting the concepts that buyers do not want."""

from torch import Tensor

from gap_core.demand.choice_simulator import ChoiceSimulator
from gap_core.model.constants import SUBSET_BUYERS
from gap_core.model.gap_model import GapModel


def wanted(model: GapModel, simulator: ChoiceSimulator, designs: Tensor) -> Tensor:
    """Return which designs have a merit of `gamma_2`. Those below `gamma_s` on a few buyers are not scored further."""
    merit, valuations = model.method.merit, model.demand.value(designs)
    passed = merit(simulator.sample(SUBSET_BUYERS), valuations) >= model.thresholds.gamma_s
    if passed.any():
        passed[passed.clone()] = merit(simulator, valuations.take(passed)) >= model.thresholds.gamma_2
    return passed
