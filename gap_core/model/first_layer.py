"""A tower's first layer, which is most of the work on wide data.

The inputs' centring and scaling are folded into the weights, so the inputs are read once. Left to autograd, that
folding makes five temporaries as large as the weights at every step.
"""

from typing import Any

import torch
from torch import Tensor

_ONEDNN_FROM = 1 << 26  # multiplications
_HAS_ONEDNN = torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability() == "AVX512"


def first_layer(inputs: Tensor, centre: Tensor, scale: Tensor, weights: Tensor, bias: Tensor) -> Tensor:
    """`((inputs - centre) * scale) @ weights.T + bias`, at the inputs' precision. `centre` is a constant."""
    outputs: Tensor = _FirstLayer.apply(torch.atleast_2d(inputs).flatten(0, -2), centre, scale, weights, bias)
    return outputs.view(*inputs.shape[:-1], len(weights))


class _FirstLayer(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, inputs: Tensor, centre: Tensor, scale: Tensor, weights: Tensor, bias: Tensor
    ) -> Tensor:
        ctx.save_for_backward(inputs, centre, scale, weights)
        folded = (weights * scale).to(inputs.dtype)
        return _linear(inputs, folded, torch.addmv(bias, weights, centre * scale, alpha=-1).to(inputs.dtype))

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        (inputs, centre, scale, weights), outputs = ctx.saved_tensors, gradients[0]
        needs_inputs, _, needs_scale, *needs_rest = ctx.needs_input_grad
        of_inputs = (outputs.to(weights) @ weights).mul_(scale).to(inputs) if needs_inputs else None
        if not (needs_scale or any(needs_rest)):
            return of_inputs, None, None, None, None
        of_bias = outputs.sum(0, dtype=weights.dtype)
        of_folded = _linear(outputs.T, inputs.T).to(weights).addr_(of_bias, centre, alpha=-1)
        of_scale = torch.linalg.vecdot(of_folded, weights, dim=0) if needs_scale else None
        return of_inputs, None, of_scale, of_folded.mul_(scale), of_bias


def _linear(left: Tensor, right: Tensor, bias: Tensor | None = None) -> Tensor:
    """torch gives float32 products to MKL, which leaves AVX-512 unused on AMD processors. oneDNN uses it."""
    if (
        _HAS_ONEDNN
        and left.is_cpu
        and left.dtype == torch.float32
        and left.numel() * len(right) >= _ONEDNN_FROM
    ):
        product: Tensor = torch.ops.mkldnn._linear_pointwise(left, right, bias, "none", [], "")
        return product
    return torch.nn.functional.linear(left, right, bias)
