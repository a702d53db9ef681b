"""Regresses each attribute on the others: on all of them by ridge, or on a few where that predicts better."""

from collections import defaultdict

import torch
from torch import Tensor

from gap_core.encoding.layout import DesignLayout
from gap_core.feasibility.constants import ALL_PRODUCTS_UP_TO, CLEARLY_BETTER, FEW_MISSING, RIDGE_PENALTIES
from gap_core.feasibility.regressions import Regressions, with_products
from gap_core.feasibility.stepwise import select

_TARGETS_AT_ONCE = 128


def fit_regressions(layout: DesignLayout, designs: Tensor, known: Tensor) -> tuple[Regressions, Tensor]:
    """Return the regressions, and what each predicts for each design when that design is left out of its fit."""
    reals = layout.reals
    pairs = (
        torch.triu_indices(reals, reals) if reals <= ALL_PRODUCTS_UP_TO else torch.arange(reals).expand(2, -1)
    )
    fit = _Fit(with_products(designs.cpu().double(), pairs), layout.owner.cpu(), pairs)
    by_rows = defaultdict(list)
    for attribute, rows in enumerate(known.cpu().T):
        few_missing = rows.float().mean() > 1 - FEW_MISSING or rows.sum() < 4
        by_rows[None if few_missing else tuple(rows.nonzero()[:, 0].tolist())].append(attribute)
    for key, attributes in by_rows.items():
        rows = torch.arange(len(designs)) if key is None else torch.tensor(key)
        ridge = _Ridge(fit.features[rows])
        for attribute in attributes:
            fit.on_all(ridge, rows, attribute, robust=attribute < reals)
        for targets in torch.tensor(attributes).split(_TARGETS_AT_ONCE):
            fit.on_few(ridge, rows, targets[targets < reals])
    return fit.regressions(designs), fit.left_out.to(designs)


class _Ridge:
    """Ridge regressions of some columns on the rest, read off the inverse of the whole regularized Gram matrix."""

    def __init__(self, features: Tensor) -> None:
        self.mean = features.mean(0)
        self.centred = features - self.mean
        self.left, self.singular, right = torch.linalg.svd(self.centred, full_matrices=False)
        self.right = right.T.contiguous()
        self.penalties = features.new_tensor(RIDGE_PENALTIES)[:, None, None]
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


class _Fit:
    """Gathers the regressions, in float64 on the CPU."""

    def __init__(self, features: Tensor, owner: Tensor, pairs: Tensor) -> None:
        self.features, self.owner, self.pairs = features, owner, pairs
        self.duals, self.left_out = features.new_zeros(2, len(features), len(owner))
        self.intercept = features.new_zeros(len(owner))
        self.own_index: list[Tensor] = []
        self.few_index: list[Tensor] = []
        self.few_weight: list[Tensor] = []

    def on_all(self, ridge: _Ridge, rows: Tensor, attribute: int, robust: bool) -> None:
        columns = (self.owner == attribute).nonzero()[:, 0]
        own = torch.cat([columns, len(self.owner) + (self.pairs == attribute).any(0).nonzero()[:, 0]])
        dual, residuals, self.intercept[columns] = ridge.regress(own, len(columns), robust)
        self.duals[rows[:, None], columns] = dual
        self.left_out[rows[:, None], columns] = self.features[rows[:, None], columns] - residuals
        self.own_index.append(torch.cartesian_prod(own, columns))

    def on_few(self, ridge: _Ridge, rows: Tensor, reals: Tensor) -> None:
        """Replace these reals' ridge regressions where a few terms do clearly better."""
        allowed = torch.cat([self.owner != reals[:, None], (self.pairs != reals[:, None, None]).all(1)], 1)
        few = select(ridge.centred, ridge.centred.T[reals], allowed)
        values = self.features[rows[:, None], reals]
        ridge_error = (values - self.left_out[rows[:, None], reals]).abs().sum(0)
        wins = few.left_out.abs().sum(1) < CLEARLY_BETTER * ridge_error
        reals, chosen, weights = reals[wins], few.chosen[wins], few.weights[wins]
        self.duals[:, reals] = 0
        self.left_out[rows[:, None], reals] = (values - few.left_out.T)[:, wins]
        self.intercept[reals] = ridge.mean[reals] - (ridge.mean[chosen] * weights).sum(1)
        self.few_index.append(torch.stack([chosen, reals[:, None].expand_as(chosen)], 2)[weights != 0])
        self.few_weight.append(weights[weights != 0])

    def regressions(self, designs: Tensor) -> Regressions:
        # Each dual sums to zero, so the features need no centring here.
        weights, own = self.features.T @ self.duals, torch.cat(self.own_index)
        basis = torch.linalg.svd(self.features, full_matrices=False).Vh.T
        sparse = torch.sparse_coo_tensor(
            torch.cat([own, *self.few_index]).T.flip(0),
            torch.cat([-weights[own[:, 0], own[:, 1]], *self.few_weight]),
            weights.T.shape,
            check_invariants=True,
        ).coalesce()
        return Regressions(
            mean=designs.mean(0),
            pairs=self.pairs.contiguous().to(designs.device),
            basis=basis.to(designs),
            loadings=(basis.T @ weights).to(designs),
            sparse_index=sparse.indices().to(designs.device),
            sparse_weight=sparse.values().to(designs),
            intercept=self.intercept.to(designs),
        )
