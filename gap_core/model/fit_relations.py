"""Turns the attributes' regressions into a feasibility test, calibrated on left-out designs."""

from dataclasses import replace

import torch
from torch import Tensor

from gap_core.model.fit_regressions import fit_regressions
from gap_core.model.layout import DesignLayout
from gap_core.model.pairings import Pairings
from gap_core.model.relations import TAIL_DEGREES, Relations

PASS_RATE = 0.975  # of unseen designs, on each of the two tests
_SLOPES = (0.0, 1.0, 2.0, 4.0, 6.0, 9.0, 13.0, 20.0)
_LEAST_SCALE = 0.01


def fit_relations(layout: DesignLayout, designs: Tensor) -> Relations:
    known = layout.known(designs)
    filled = torch.where(designs.isnan(), designs.nanmean(0).nan_to_num(), designs)
    regressions, left_out = fit_regressions(layout, filled, known)
    if not known.all():
        filled = regressions.complete(designs)
        regressions, left_out = fit_regressions(layout, filled, known)

    reals, marginal = layout.reals, layout.marginal_logits(designs)
    scale = _student_scale((filled - left_out)[:, :reals], known[:, :reals])
    slope, offset = _calibrate_logits(layout, filled, known, left_out, marginal)
    typical, low, high = (
        filled.new_zeros(known.shape[1]),
        filled[:, :reals].amin(0),
        filled[:, :reals].amax(0),
    )
    pairings = Pairings.of(layout, designs)
    relations = Relations(
        layout, regressions, pairings, scale, slope, offset, marginal, typical, low, high, 0.0, scale
    )
    relations = replace(
        relations, typical=relations.examine(designs, left_out)[0].sum(0) / known.sum(0).clamp(min=1)
    )
    surprise, residuals = relations.examine(designs, left_out)
    return replace(
        relations,
        threshold=float(surprise.sum(1).quantile(PASS_RATE, interpolation="higher")),
        residual_limit=_residual_limits(residuals.abs()),
    )


def _residual_limits(sizes: Tensor) -> Tensor:
    """A limit for each real, in proportion to its own tail, such that `PASS_RATE` of designs are within all."""
    if not sizes.shape[1]:
        return sizes[0]
    tails = sizes.quantile(0.95, dim=0).clamp(min=2.3)
    return tails * (sizes / tails).amax(1).quantile(PASS_RATE, interpolation="higher").clamp(1.5, 3.0)


def _student_scale(residuals: Tensor, known: Tensor) -> Tensor:
    squares, count = residuals**2 * known, known.sum(0).clamp(min=1)
    variance = squares.sum(0) / count + _LEAST_SCALE**2
    for _ in range(10):
        variance = (squares * (TAIL_DEGREES + 1) / (TAIL_DEGREES + squares / variance)).sum(
            0
        ) / count + _LEAST_SCALE**2
    return variance.sqrt()


def _calibrate_logits(
    layout: DesignLayout, designs: Tensor, known: Tensor, left_out: Tensor, marginal: Tensor
) -> tuple[Tensor, Tensor]:
    """For each discrete attribute, the mix of its prediction and its frequencies that best fits left-out designs."""
    reals = layout.reals
    is_binary = layout.owner < reals + layout.binaries
    options = [
        (torch.where(is_binary, 2 * slope, slope), prior * marginal - is_binary * slope)
        for slope in _SLOPES
        for prior in (1.0, 0.5, 0.0)
    ]
    losses = [
        (layout.discrete_nll(left_out * slope + offset, designs) * known[:, reals:]).sum(0)
        for slope, offset in options
    ]
    best = torch.stack(losses).argmin(0)[layout.owner[reals:] - reals]
    slope, offset = (
        torch.stack(part)[:, reals:].gather(0, best[None])[0] for part in zip(*options, strict=True)
    )
    return torch.cat([slope.new_ones(reals), slope]), torch.cat([offset.new_zeros(reals), offset])
