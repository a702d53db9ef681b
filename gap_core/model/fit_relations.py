"""Fits every attribute's relation from one decomposition, and calibrates them on left-out designs."""

from collections import defaultdict
from dataclasses import replace

import torch
from torch import Tensor

from gap_core.model.layout import DesignLayout
from gap_core.model.relations import TAIL_DEGREES, Regressions, Relations, with_products

PASS_RATE = 0.975  # of unseen designs, on each of the two tests
_PENALTIES = (0.03, 0.3, 3.0, 30.0, 300.0, 3000.0, 1e5)
_SLOPES = (0.0, 1.0, 2.0, 4.0, 6.0, 9.0, 13.0, 20.0)
_ALL_PAIRS_UP_TO = 20  # reals; with more, only their squares
_FEW_MISSING = 0.05  # below this share, an attribute's imputed values are fitted as if they were known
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
    relations = Relations(layout, regressions, scale, slope, offset, marginal, typical, low, high, 0.0, scale)
    relations = replace(
        relations, typical=relations.examine(designs, left_out)[0].sum(0) / known.sum(0).clamp(min=1)
    )
    surprise, residuals = relations.examine(designs, left_out)
    return replace(
        relations,
        threshold=float(surprise.sum(1).quantile(PASS_RATE, interpolation="higher")),
        residual_limit=_residual_limits(residuals.abs()),
    )


def fit_regressions(layout: DesignLayout, designs: Tensor, known: Tensor) -> tuple[Regressions, Tensor]:
    """The regressions, and what each predicts for each design when that design is left out of its fit."""
    reals, owner = layout.reals, layout.owner.cpu()
    pairs = (
        torch.triu_indices(reals, reals) if reals <= _ALL_PAIRS_UP_TO else torch.arange(reals).expand(2, -1)
    )
    features = with_products(designs.cpu().double(), pairs)
    duals, left_out = torch.zeros(2, len(features), layout.width, dtype=torch.float64)
    intercept = features.new_zeros(layout.width)
    by_rows, own_index = defaultdict(list), []
    for attribute, rows in enumerate(known.cpu().T):
        few_missing = rows.float().mean() > 1 - _FEW_MISSING or rows.sum() < 4
        by_rows[None if few_missing else tuple(rows.nonzero()[:, 0].tolist())].append(attribute)
    for key, attributes in by_rows.items():
        rows = torch.arange(len(features)) if key is None else torch.tensor(key)
        ridge = _Ridge(features[rows])
        for attribute in attributes:
            columns = (owner == attribute).nonzero()[:, 0]
            own = torch.cat([columns, layout.width + (pairs == attribute).any(0).nonzero()[:, 0]])
            dual, residuals, intercept[columns] = ridge.regress(own, len(columns), robust=attribute < reals)
            duals[rows[:, None], columns] = dual
            left_out[rows[:, None], columns] = features[rows[:, None], columns] - residuals
            own_index.append(torch.cartesian_prod(own, columns))
    index = torch.cat(own_index).T
    # Each dual sums to zero, so the features need no centring here.
    weights = features.T @ duals
    basis = torch.linalg.svd(features, full_matrices=False).Vh.T
    parts = (basis, basis.T @ weights, weights[index[0], index[1]], intercept, left_out)
    basis, loadings, own_weight, intercept, left_out = (part.to(designs) for part in parts)
    pairs, index = pairs.contiguous().to(designs.device), index.contiguous().to(designs.device)
    return Regressions(designs.mean(0), pairs, basis, loadings, index, own_weight, intercept), left_out


class _Ridge:
    """Ridge regressions of some columns on the rest, read off the inverse of the whole regularized Gram matrix."""

    def __init__(self, features: Tensor) -> None:
        self.mean = features.mean(0)
        self.centred = features - self.mean
        self.left, self.singular, right = torch.linalg.svd(self.centred, full_matrices=False)
        self.right = right.T.contiguous()
        self.penalties = features.new_tensor(_PENALTIES)[:, None, None]
        self.inverse = 1 / (self.singular**2 + self.penalties)  # [penalties, 1, rank]
        self.leverage = (self.inverse * self.singular**2)[:, 0] @ (self.left**2).T + 1 / len(features)
        self.at_mean = self.centred @ self.mean

    def regress(self, own: Tensor, targets: int, robust: bool) -> tuple[Tensor, Tensor, Tensor]:
        """Predict the first `targets` of the `own` columns from all other columns, at the best penalty.

        Returns the dual coefficients, the leave-one-out residuals and the intercepts.
        """
        right = self.right[own]
        precision = (
            torch.eye(len(own)) - (right * self.singular**2 * self.inverse) @ right.T
        ) / self.penalties
        projected = (right * self.singular * self.inverse) @ self.left.T  # [penalties, own, rows]
        residuals = torch.linalg.solve(precision, projected)
        leverage = self.leverage - (residuals * projected).sum(1)
        left_out = residuals[:, :targets] / (1 - leverage[:, None]).clamp(min=1e-9)
        best = int((left_out.abs() if robust else left_out**2).sum((1, 2)).argmin())
        dual = residuals[best, :targets].T / self.penalties[best]
        others_at_mean = self.at_mean - self.centred[:, own] @ self.mean[own]
        return dual, left_out[best].T, self.mean[own[:targets]] - others_at_mean @ dual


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
