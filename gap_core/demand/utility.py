"""The two sides of utility. Buyer i's utility for design j is

    u_ij = tastes_i . vector_j + price_slope_i * price_premium_j + constant_j + by_type_j[type of i]

so a population's utilities for a set of designs are one matrix product, and a lookup where there are hidden tastes.
"""

from collections.abc import Iterator
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Self

import torch
from torch import Tensor, nn

from gap_core.demand.constants import LEAST_LIKENESS
from gap_core.encoding.geometry import squared_distances

NO_ORIGINAL = -1


@dataclass(frozen=True)
class Tastes:
    """What C buyers care about."""

    vectors: Tensor  # [C, K]
    price_slopes: Tensor  # [C]: utility per unit of log price

    def __len__(self) -> int:
        return len(self.vectors)

    def take(self, rows: Tensor | slice) -> Self:
        return type(self)(self.vectors[rows], self.price_slopes[rows])

    def to(self, device: torch.device) -> Self:
        return type(self)(self.vectors.to(device), self.price_slopes.to(device))

    @cached_property
    def factor(self) -> Tensor:
        """The buyers' side of the product. Its columns pair with those of `Valuations.factor`."""
        return torch.column_stack([self.vectors, self.price_slopes, torch.ones_like(self.price_slopes)])


@dataclass(frozen=True)
class Valuations:
    """What n designs are worth to buyers, and how sure that is."""

    vectors: Tensor  # [n, K]
    price_premiums: Tensor  # [n]: the log of the price over what the other attributes imply
    constants: Tensor  # [n]: the appeal that all buyers share
    by_type: Tensor  # [n, members, types]: what each hidden type adds. It is one zero where there are none.
    spread: Tensor  # [n]: the constant's standard deviation
    luck: Tensor  # [n]: the spread that would be left if the model were known exactly
    signature: Tensor  # [n, columns]: designs much nearer than 1 here are copies. With no columns, none is.
    original: Tensor  # [n]: the existing design that a newcomer is a version of, or else is nearest to
    likeness: Tensor  # [n]: to that design, from 0 to 1

    @classmethod
    def plain(cls, vectors: Tensor, spread: Tensor | float = 0.0) -> Self:
        """Value designs by their vectors alone, with no price, no constant and no notion of a copy."""
        zeros = vectors.new_zeros(len(vectors))
        nobody = torch.full_like(zeros, NO_ORIGINAL, dtype=torch.long)
        return cls(
            vectors, zeros, zeros, zeros[:, None, None], zeros + spread, zeros, vectors[:, :0], nobody, zeros
        )

    def __len__(self) -> int:
        return len(self.constants)

    def tensors(self) -> Iterator[Tensor]:
        return (getattr(self, field.name) for field in fields(self))

    def take(self, rows: Tensor | slice) -> Self:
        return type(self)(*(each[rows] for each in self.tensors()))

    def join(self, other: Self) -> Self:
        return type(self)(*map(torch.cat, zip(self.tensors(), other.tensors(), strict=True)))

    @torch.no_grad()
    def nearest_among(self, existing: Self) -> Tensor:
        """Return the existing design [n] that each is most like. Of those with one signature, the nearest in price."""
        apart = squared_distances(self.signature.double(), existing.signature.double())
        return (apart + 1e-4 * (self.price_premiums[:, None] - existing.price_premiums).abs()).argmin(1)

    def as_versions(self, existing: Self, originals: Tensor) -> Self:
        """Tie each design to the existing one at `originals` [n], by how alike the two are."""
        apart = (self.signature - existing.signature[originals]).square().sum(1)
        return replace(self, original=originals, likeness=likeness_at(apart))

    @cached_property
    def factor(self) -> Tensor:
        """The designs' side of the product. Its columns pair with those of `Tastes.factor`."""
        return torch.column_stack([self.vectors, self.price_premiums, self.constants])

    @property
    def types(self) -> int:
        return self.by_type.shape[1] * self.by_type.shape[2]

    @cached_property
    def type_utilities(self) -> Tensor:
        """[types, n], with the members one after another."""
        return self.by_type.flatten(1).T.contiguous()

    @cached_property
    def type_odds(self) -> Tensor:
        return self.by_type.flatten(1).exp()


def likeness_at(squared_distances: Tensor) -> Tensor:
    """It is 1 between copies, and falls to 0 well before the usual distance between neighbours' signatures."""
    return (((-squared_distances).exp().float() - LEAST_LIKENESS) / (1 - LEAST_LIKENESS)).clamp(0, 1)


class KeptValuations(nn.Module):
    """Holds valuations as buffers, so that they move with the model that owns them. Calling it returns them."""

    def __init__(self, valuations: Valuations) -> None:
        super().__init__()
        for field, values in zip(fields(valuations), valuations.tensors(), strict=True):
            self.register_buffer(field.name, values.detach().clone())

    def forward(self) -> Valuations:
        return Valuations(**dict(self.named_buffers()))


def utilities(tastes: Tastes, designs: Valuations) -> Tensor:
    """Return each buyer's utility for each design at its list price [C, n], without hidden tastes."""
    return tastes.factor @ designs.factor.T
