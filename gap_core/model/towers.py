"""The network that every part is made of: a linear path beside a stack of hidden layers."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import torch
from torch import Tensor
from torch.nn import functional

from gap_core.model.first_layer import first_layer


def _weights(inputs: int, outputs: int, device: torch.device) -> Tensor:
    return ((torch.rand(outputs, inputs) * 2 - 1) / max(1, inputs) ** 0.5).to(device).requires_grad_()


def _thinned_out(values: Tensor, rate: float) -> Tensor:
    """Dropout that takes four decisions from each random number, as drawing them is most of its cost."""
    words = torch.empty(-(-values.numel() // 4), dtype=torch.int64, device=values.device).random_()
    draws = words.view(torch.int16)[: values.numel()].view(values.shape) & 0x7FFF
    return values * ((draws >= int(rate * 0x8000)).to(values.dtype) / (1 - rate))


@dataclass
class Tower:
    """`linear @ s + hidden(s) + bias`, where `s = (x - centre) * scale * gate`.

    A gate under weight decay, together with the weights' own decay, switches off inputs that do not help.
    """

    centre: Tensor
    scale: Tensor
    gate: Tensor
    linear: Tensor
    layers: Sequence[Tensor]
    biases: Sequence[Tensor]  # one for each hidden layer, then the output's

    @classmethod
    def create(
        cls,
        centre: Tensor,
        hidden: Sequence[int],
        outputs: int,
        scale: Tensor | None = None,
        gated: bool = False,
    ) -> Self:
        inputs, device = len(centre), centre.device
        widths = [inputs, *hidden, outputs] if hidden else []
        return cls(
            centre,
            torch.ones_like(centre) if scale is None else scale,
            torch.ones_like(centre).requires_grad_(gated),
            _weights(inputs, outputs, device),
            [_weights(before, after, device) for before, after in pairwise(widths)],
            [torch.zeros(width, device=device, requires_grad=True) for width in (*hidden, outputs)],
        )

    def __call__(self, inputs: Tensor, dropout: float = 0.0) -> Tensor:
        """[..., inputs] to float32 [..., outputs], multiplying at the inputs' precision."""
        # Both paths share one product.
        weights = torch.cat([self.linear, *self.layers[:1]])
        bias = torch.cat([self.biases[-1], *self.biases[:-1][:1]])
        both = first_layer(inputs, self.centre, self.scale * self.gate, weights, bias)
        if not self.layers:
            return both.float()
        direct, hidden = both.split([len(self.linear), len(self.layers[0])], -1)
        for weight, offset in zip(self.layers[1:-1], self.biases[1:-1], strict=True):
            hidden = functional.linear(hidden.relu(), weight.to(inputs.dtype), offset.to(inputs.dtype))
        hidden = _thinned_out(hidden.relu(), dropout) if dropout else hidden.relu()
        return direct.float() + functional.linear(hidden, self.layers[-1].to(inputs.dtype)).float()
