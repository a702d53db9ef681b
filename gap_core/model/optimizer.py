"""Fused Adam through torch's functional interface: building a `torch.optim.Adam` imports the compiler, for a second."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.optim.adam import adam


@dataclass(frozen=True)
class Group:
    parameters: Sequence[Tensor]
    rate: float
    decay: float = 0.0  # adds decay / 2 times the squared norm to the loss


class Adam:
    def __init__(self, *groups: Group) -> None:
        self.groups = [group for group in groups if group.parameters]
        self.parameters = [each for group in self.groups for each in group.parameters]
        self._kept: list[Tensor] = []
        self._state = [
            (
                [torch.zeros_like(each) for each in group.parameters],
                [torch.zeros_like(each) for each in group.parameters],
                [torch.zeros((), device=each.device) for each in group.parameters],
            )
            for group in self.groups
        ]

    def descend(self, loss: Tensor, pace: float = 1.0) -> None:
        """One step down `loss`, at `pace` times each group's rate."""
        if not self.parameters:
            return
        gradients = iter(torch.autograd.grad(loss, self.parameters, materialize_grads=True))
        with torch.no_grad():
            for group, (means, squares, steps) in zip(self.groups, self._state, strict=True):
                adam(
                    list(group.parameters),
                    [next(gradients).contiguous() for _ in group.parameters],
                    means,
                    squares,
                    [],
                    steps,
                    fused=True,
                    amsgrad=False,
                    beta1=0.9,
                    beta2=0.99,
                    lr=group.rate * pace,
                    weight_decay=group.decay,
                    eps=1e-8,
                    maximize=False,
                )

    def keep(self) -> None:
        """Remember the parameters as they are now."""
        self._kept = [each.detach().clone() for each in self.parameters]

    def restore(self) -> None:
        """Go back to the parameters last kept, if any."""
        for parameter, kept in zip(self.parameters, self._kept, strict=False):
            parameter.detach().copy_(kept)


def one_cycle(step: int, steps: int) -> float:
    """A pace that warms up over the first twentieth of the steps, then falls along a cosine."""
    return min(1.0, 20 * (step + 1) / steps) * 0.5 * (1 + math.cos(math.pi * step / steps))
