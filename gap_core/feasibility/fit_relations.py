"""Turns the attributes' regressions into a feasibility test, calibrated on left-out designs."""

import torch
from torch import Tensor

from gap_core.config.settings import ModelSettings
from gap_core.encoding.layout import DesignLayout
from gap_core.feasibility.constants import LEAST_TAIL, LOGIT_SLOPES, PASS_RATE, TAIL_MULTIPLES, TAIL_QUANTILE
from gap_core.feasibility.fit_ranges import fit_ranges
from gap_core.feasibility.fit_regressions import fit_regressions
from gap_core.feasibility.fit_vae import fit_vae
from gap_core.feasibility.pairings import Pairings
from gap_core.feasibility.relations import Relations, RelationsTest
from gap_core.feasibility.stacks import Stacks
from gap_core.feasibility.student import student_scale


def fit_relations_test(
    layout: DesignLayout, designs: Tensor, settings: ModelSettings
) -> tuple[RelationsTest, dict[str, float]]:
    """Return the default's feasibility model, and its VAE's figures on unseen designs."""
    known, reals = layout.known(designs), layout.reals
    filled = torch.where(designs.isnan(), designs.nanmean(0).nan_to_num(), designs)
    regressions, left_out = fit_regressions(layout, filled, known)
    if not known.all():
        filled = regressions.complete(designs)
        regressions, left_out = fit_regressions(layout, filled, known)

    marginal = layout.marginal_logits(designs)
    scale = student_scale((filled - left_out)[:, :reals], known[:, :reals])
    slope, offset = _calibrate_logits(layout, filled, known, left_out, marginal)
    relations = Relations(
        layout, regressions, scale, slope, offset, marginal, filled.new_zeros(known.shape[1])
    )
    relations.typical.copy_(relations(designs, left_out).by_attribute.sum(0) / known.sum(0).clamp(min=1))
    surprise, residuals = relations(designs, left_out)
    vae, figures = fit_vae(layout, regressions.complete(designs), settings)
    test = RelationsTest(
        vae,
        relations,
        Pairings.of(layout, designs),
        fit_ranges(layout, designs),
        Stacks.of(layout, designs),
        low=filled[:, :reals].amin(0),
        high=filled[:, :reals].amax(0),
        residual_limit=_residual_limits(residuals.abs()),
        threshold=float(surprise.sum(1).quantile(PASS_RATE, interpolation="higher")),
    )
    return test, figures


def _residual_limits(sizes: Tensor) -> Tensor:
    """Set each real's limit in proportion to its own tail, so that `PASS_RATE` of the designs are within all."""
    if not sizes.shape[1]:
        return sizes[0]
    tails = sizes.quantile(TAIL_QUANTILE, dim=0).clamp(min=LEAST_TAIL)
    return tails * (sizes / tails).amax(1).quantile(PASS_RATE, interpolation="higher").clamp(*TAIL_MULTIPLES)


def _calibrate_logits(
    layout: DesignLayout, designs: Tensor, known: Tensor, left_out: Tensor, marginal: Tensor
) -> tuple[Tensor, Tensor]:
    """For each discrete attribute, find the mix of its prediction and frequencies that best fits left-out designs."""
    reals = layout.reals
    is_binary = layout.owner < reals + layout.binaries
    options = [
        (torch.where(is_binary, 2 * slope, slope), prior * marginal - is_binary * slope)
        for slope in LOGIT_SLOPES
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
