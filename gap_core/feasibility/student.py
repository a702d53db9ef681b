"""Student's t distribution, which the default uses for the errors of real attributes."""

import math

import torch
from torch import Tensor

from gap_core.feasibility.constants import LEAST_RESIDUAL_SCALE, TAIL_DEGREES

_LOG_NORMALIZER = (
    0.5 * math.log(TAIL_DEGREES * math.pi)
    + math.lgamma(TAIL_DEGREES / 2)
    - math.lgamma((TAIL_DEGREES + 1) / 2)
)


def student_nll(standardized: Tensor) -> Tensor:
    return (TAIL_DEGREES + 1) / 2 * torch.log1p(standardized**2 / TAIL_DEGREES) + _LOG_NORMALIZER


def student_scale(residuals: Tensor, known: Tensor) -> Tensor:
    """Fit the scale of each column's `known` residuals by expectation-maximization."""
    squares, count = residuals**2 * known, known.sum(0).clamp(min=1)
    variance = squares.sum(0) / count + LEAST_RESIDUAL_SCALE**2
    for _ in range(10):
        weights = (TAIL_DEGREES + 1) / (TAIL_DEGREES + squares / variance)
        variance = (squares * weights).sum(0) / count + LEAST_RESIDUAL_SCALE**2
    return variance.sqrt()
