"""Fitted values that are not learned by gradient, in the forms that an `nn.Module` keeps in its `state_dict`."""

import torch
from torch import Tensor, nn


def number_buffer(value: float) -> Tensor:
    """Keep every digit of the number. Having no dimensions, it still leaves a float32 operand float32."""
    return nn.Buffer(torch.tensor(value, dtype=torch.float64))


def optional_buffer(values: Tensor | None) -> Tensor | None:
    return None if values is None else nn.Buffer(values)
