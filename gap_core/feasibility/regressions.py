"""The prediction of each attribute of a design from all its others."""

import torch
from torch import Tensor, nn

from gap_core.feasibility.constants import IMPUTATION_ROUNDS, IMPUTATION_STEP, PRODUCT_CAP, PRODUCT_WEIGHT
from gap_core.networks import repeatability


def with_products(designs: Tensor, pairs: Tensor) -> Tensor:
    """Append the products of the `pairs` [2, P] of reals to the designs' columns, so that a relation can bend."""
    products = (designs[:, pairs[0]] * designs[:, pairs[1]]).clamp(-PRODUCT_CAP, PRODUCT_CAP)
    return torch.cat([designs, PRODUCT_WEIGHT * products], 1)


class Regressions(nn.Module):
    """A regression for each attribute, held as one low-rank matrix plus a sparse one.

    The sparse matrix takes each attribute's own columns out of its ridge regression. It also holds the
    regressions that use only a few terms.
    """

    def __init__(
        self,
        mean: Tensor,
        pairs: Tensor,
        basis: Tensor,
        loadings: Tensor,
        sparse_index: Tensor,
        sparse_weight: Tensor,
        intercept: Tensor,
    ) -> None:
        super().__init__()
        self.mean = nn.Buffer(mean)  # [W]
        self.pairs = nn.Buffer(pairs)  # [2, P]
        self.basis = nn.Buffer(basis)  # [features, rank]
        self.loadings = nn.Buffer(loadings)  # [rank, W]
        self.sparse_index = nn.Buffer(sparse_index)  # [2, n]: a column and a feature, in ascending order
        self.sparse_weight = nn.Buffer(sparse_weight)  # [n]
        self.intercept = nn.Buffer(intercept)  # [W]

    def forward(self, designs: Tensor) -> Tensor:
        """Predict every column of complete designs [n, W]."""
        features, shape = with_products(designs, self.pairs), (len(self.intercept), len(self.basis))
        sparse = torch.sparse_coo_tensor(
            self.sparse_index, self.sparse_weight, shape, is_coalesced=True, check_invariants=True
        )
        # Torch's deterministic mode does not cover a card's sparse product, and a card has speed to spare.
        matrix = sparse.to_dense() if repeatability.sums_in_any_order(designs.device) else sparse
        return features @ self.basis @ self.loadings + (matrix @ features.T.contiguous()).T + self.intercept

    def complete(self, designs: Tensor) -> Tensor:
        """Fill each missing value with what the other attributes imply."""
        missing = designs.isnan()
        filled = torch.where(missing, self.mean, designs)
        for _ in range(IMPUTATION_ROUNDS if missing.any() else 0):
            filled = torch.where(missing, filled.lerp(self(filled).clamp(-4, 4), IMPUTATION_STEP), designs)
        return filled
