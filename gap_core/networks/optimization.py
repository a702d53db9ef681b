"""How every gradient fit sets up `torch.optim.Adam` and its learning rate."""

import math
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor
from torch.optim.lr_scheduler import LambdaLR

from gap_core.config.settings import ModelSettings, Part
from gap_core.errors import FitError

ParameterGroup = dict[str, Any]

# Fits last a few hundred steps, so the second moment must forget faster than at torch's default of 0.999.
ADAM_BETAS = (0.9, 0.99)
# Of the steps. Adam's first steps rest on too few gradients to be taken at the full rate.
WARM_UP = 0.05


def group(parameters: Iterable[Tensor], rate: float, decay: float = 0.0) -> ParameterGroup:
    """Describe parameters to an optimizer. `decay` adds `decay / 2` times their squared norm to the loss."""
    return {"params": list(parameters), "lr": rate, "weight_decay": decay}


def part_group(
    settings: ModelSettings, part: Part, parameters: Iterable[Tensor], rate: float, decay: float = 0.0
) -> ParameterGroup:
    """Describe a part whose rate the user may set, or which they may freeze. A frozen part has a rate of zero."""
    return group(
        parameters, 0.0 if part in settings.freeze else settings.learning_rates.get(part, rate), decay
    )


def adam(groups: Iterable[ParameterGroup]) -> torch.optim.Adam:
    return torch.optim.Adam(groups, betas=ADAM_BETAS, fused=True)


def warm_cosine(optimizer: torch.optim.Optimizer, steps: int) -> LambdaLR:
    """Raise the rate over the first few of these steps, then let it fall to zero along a cosine."""

    def factor(step: int) -> float:
        return min(1.0, (step + 1) / (WARM_UP * steps)) * (1 + math.cos(math.pi * min(1.0, step / steps))) / 2

    return LambdaLR(optimizer, factor)


def descend(optimizer: torch.optim.Optimizer, loss: Tensor, scheduler: LambdaLR | None = None) -> None:
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    if scheduler:
        scheduler.step()


def require_finite(loss: float, when: str) -> None:
    if not math.isfinite(loss):
        raise FitError(f"The loss stopped being finite {when}. Lower or remove [model] learning_rates.")
