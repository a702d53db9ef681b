"""Tensor operations over the mixed-type blocks of a design vector."""

from typing import Self

import torch
from torch import Tensor, nn
from torch.nn import functional

from gap_core.encoding.designs import DesignEncoder


class DesignLayout(nn.Module):
    """Describes the W columns of A attributes: first the reals, then the binaries, then the categories' levels."""

    def __init__(self, reals: int, binaries: int, owner: Tensor, subjective: Tensor) -> None:
        super().__init__()
        self.reals, self.binaries = reals, binaries
        self.owner = nn.Buffer(owner)  # [W]: each column's attribute
        self.subjective = nn.Buffer(subjective)  # bool [A]

    @classmethod
    def of(cls, encoder: DesignEncoder, device: torch.device) -> Self:
        sizes = torch.tensor([block.stop - block.start for block in encoder.blocks.values()])
        subjective = torch.tensor([each.subjective for each in encoder.attributes], device=device)
        return cls(
            len(encoder.reals), len(encoder.binaries), torch.repeat_interleave(sizes).to(device), subjective
        )

    @property
    def width(self) -> int:
        return len(self.owner)

    def split(self, columns: Tensor) -> tuple[Tensor, ...]:
        """Split [..., W] into its real, binary and categorical columns."""
        return columns.split([self.reals, self.binaries, self.width - self.reals - self.binaries], -1)

    def by_attribute(self, columns: Tensor) -> Tensor:
        """Sum [..., W] to [..., A]."""
        single = self.reals + self.binaries
        return torch.cat([columns[..., :single], self._by_category(columns[..., single:])], -1)

    def known(self, designs: Tensor) -> Tensor:
        """Return which attributes are neither missing nor at a level that training never saw, as bool [..., A]."""
        totals = self.by_attribute(designs)
        is_category = torch.arange(totals.shape[-1], device=totals.device) >= self.reals + self.binaries
        return ~totals.isnan() & ~(is_category & (totals == 0))

    def probabilities(self, outputs: Tensor) -> Tensor:
        """Logits become probabilities, and reals stay as they are."""
        reals, binaries, levels = self.split(outputs)
        return torch.cat([reals, binaries.sigmoid(), self._log_softmax(levels).exp()], -1)

    def likeliest(self, outputs: Tensor) -> Tensor:
        """Logits become the likeliest values, and reals stay as they are."""
        reals, binaries, levels = self.split(outputs)
        position = torch.arange(levels.shape[-1], device=levels.device, dtype=levels.dtype)
        tied = torch.where(levels == self._category_max(levels), position, -1.0)
        return torch.cat(
            [reals, (binaries > 0).to(reals), (position == self._category_max(tied)).to(reals)], -1
        )

    def sample(self, outputs: Tensor) -> Tensor:
        """Logits become random values (by the Gumbel trick), and reals stay as they are."""
        reals, binaries, levels = self.split(torch.rand_like(outputs).clamp(1e-7, 1 - 1e-7))
        noise = torch.cat([torch.zeros_like(reals), binaries.logit(), -(-levels.log()).log()], -1)
        return self.likeliest(outputs + noise)

    def marginal_logits(self, designs: Tensor) -> Tensor:
        """Return [W]: the smoothed frequencies of each discrete value as logits, and zero for reals."""
        reals, binaries, levels = self.split((designs.nansum(0) + 0.5) / ((~designs.isnan()).sum(0) + 1))
        return torch.cat([torch.zeros_like(reals), binaries.logit(), levels.log()])

    def discrete_nll(self, outputs: Tensor, designs: Tensor) -> Tensor:
        """Return the negative log-likelihood of each discrete attribute under these logits [..., A - reals]."""
        _, binary_logits, level_logits = self.split(outputs)
        _, binaries, levels = self.split(designs)
        bernoulli = functional.softplus(binary_logits) - binaries * binary_logits
        return torch.cat([bernoulli, -self._by_category(levels * self._log_softmax(level_logits))], -1)

    @property
    def _category(self) -> Tensor:
        return self.owner[self.reals + self.binaries :] - self.reals - self.binaries

    def _per_category(self, levels: Tensor) -> Tensor:
        return levels.new_zeros(*levels.shape[:-1], len(self.subjective) - self.reals - self.binaries)

    def _by_category(self, levels: Tensor) -> Tensor:
        return self._per_category(levels).scatter_add(-1, self._category.expand_as(levels), levels)

    def _spread(self, per_category: Tensor, levels: Tensor) -> Tensor:
        return per_category.gather(-1, self._category.expand_as(levels))

    def _category_max(self, levels: Tensor) -> Tensor:
        index = self._category.expand_as(levels)
        peaks = self._per_category(levels).scatter_reduce(
            -1, index, levels.detach(), "amax", include_self=False
        )
        return self._spread(peaks, levels)

    def _log_softmax(self, levels: Tensor) -> Tensor:
        shifted = levels - self._category_max(levels)
        return shifted - self._spread(self._by_category(shifted.exp()).log(), levels)
