"""The network that every learned part is made of: a linear path beside a stack of hidden layers."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from gap_core.networks.device import has_bfloat16

# With fewer multiplications in the first layer, converting to bfloat16 costs more time than it saves.
BFLOAT16_FROM_PRODUCTS = 1 << 24


class Tower(nn.Module):
    """Computes `direct(s) + layers(s)`, where `s = (x - centre) * scale * gate`, with ReLU between the layers.

    Where the tower is `gated`, the gate is learned. Weight decay on both the gate and the weights then
    switches off the inputs that do not help.
    """

    def __init__(
        self,
        centre: Tensor,
        scale: Tensor,
        hidden: Sequence[int],
        outputs: int,
        *,
        gated: bool = False,
        dropout: float = 0.0,
    ) -> None:
        super().__init__()
        self.centre, self.scale = nn.Buffer(centre), nn.Buffer(scale)
        self.gate = nn.Parameter(torch.ones_like(centre), requires_grad=gated)
        self.direct = nn.Linear(len(centre), outputs)
        self.layers = nn.ModuleList(nn.Linear(*sizes) for sizes in pairwise([len(centre), *hidden]))
        if hidden:
            self.layers.append(nn.Linear(hidden[-1], outputs, bias=False))
        self.dropout = nn.Dropout(dropout)
        for bias in self.biases():
            nn.init.zeros_(bias)
        # The weights are drawn on the CPU, so that a seed starts every device from the same ones.
        self.to(centre.device)

    def forward(self, inputs: Tensor) -> Tensor:
        """Map [..., inputs] to float32 [..., outputs], multiplying at the precision of the inputs."""
        weight, bias = self._first_layers()
        # Folding the normalization into the weights spares a pass over the inputs, which are far larger.
        weight = weight * (self.scale * self.gate)
        bias = torch.addmv(bias, weight, self.centre, alpha=-1)
        with torch.autocast(inputs.device.type, torch.bfloat16, enabled=inputs.dtype == torch.bfloat16):
            both_paths = functional.linear(inputs, weight, bias)
            if not self.layers:
                return both_paths.float()
            direct, hidden = both_paths.split(
                [self.direct.out_features, len(weight) - self.direct.out_features], -1
            )
            _, *middle, last = self.layers
            for layer in middle:
                hidden = layer(hidden.relu())
            return direct.float() + last(self.dropout(hidden.relu())).float()

    def hidden_weights(self) -> list[Tensor]:
        return [each for each in self.layers.parameters() if each.ndim == 2]

    def biases(self) -> list[Tensor]:
        return [self.direct.bias, *(each for each in self.layers.parameters() if each.ndim == 1)]

    def training_dtype(self, rows: int) -> torch.dtype:
        """Return bfloat16 where the hardware has it and batches of so many rows would gain, and otherwise float32."""
        is_large = rows * self._first_layers()[0].numel() >= BFLOAT16_FROM_PRODUCTS
        return torch.bfloat16 if is_large and has_bfloat16(self.centre.device) else torch.float32

    def _first_layers(self) -> tuple[Tensor, Tensor]:
        """Stack the weights and the biases of both paths, so that one product reads the inputs for both."""
        if not self.layers:
            return self.direct.weight, self.direct.bias
        weight, bias = self.layers[0].parameters()
        return torch.cat([self.direct.weight, weight]), torch.cat([self.direct.bias, bias])
