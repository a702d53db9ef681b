"""The space in which buyers have ideals, and what is presumed about it before the fit."""

from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor
from torch.nn import functional

from gap_core.demand.hidden import constants
from gap_core.encoding.geometry import main_axes


@dataclass(frozen=True)
class TasteSpace:
    """Places of D designs in C columns, which belong to A attributes. A brand is no part of a place."""

    axes: Tensor  # [W, C]
    places: Tensor  # [D, C], centred
    membership: Tensor  # [C, A]: one where a column belongs to an attribute
    sources: list[int] | None  # each attribute's number in the design's layout; None for principal components
    kind: int | None  # the attribute that tells kinds of product apart, such as a body type
    is_branded: Tensor  # bool [A]: whether an attribute comes with the brand, as luxury does

    @classmethod
    def of(cls, attributes: Tensor, owner: Tensor, is_brand: Tensor, branded: Tensor) -> Self | None:
        """Return None where the designs differ in nothing but brand and price."""
        kept = ((attributes.std(0) > 1e-6) & ~is_brand).nonzero()[:, 0]
        if not len(kept):
            return None
        axes = functional.one_hot(kept, len(owner)).T.to(attributes)
        sources, owners = owner[kept].unique(return_inverse=True)
        size = max(len(sources), len(kept) // constants.COLUMNS_PER_ATTRIBUTE)
        if (components := main_axes(attributes @ axes, size)) is not None:
            axes = axes @ components / (attributes @ axes @ components).std(0).amax()
            places = attributes @ axes
            return cls(
                axes,
                places,
                torch.eye(places.shape[1]).to(places),
                None,
                None,
                torch.zeros_like(places[0], dtype=torch.bool),
            )
        places, membership = attributes @ axes, functional.one_hot(owners).to(attributes)
        return cls(
            axes,
            places,
            membership,
            sources.tolist(),
            _kind(places - places.mean(0), membership),
            branded[kept].float() @ membership > 0,
        )

    @property
    def variances(self) -> Tensor:
        return self.places.var(0) @ self.membership

    def by_column(self, weights: Tensor) -> Tensor:
        return weights @ self.membership.T

    def first_weights(self, observed_correlations: Tensor) -> Tensor:
        """Return the centre [A] of the prior on the attributes' weights, at which the designs have a spread of one.

        Hidden tastes are likelier to differ where observed ones do. Attributes that repeat each other share a weight.
        """
        overlaps = self.membership.T @ (self.places.T @ self.places).square() @ self.membership
        repeats = (overlaps / (overlaps.diag()[:, None] * overlaps.diag()).sqrt()).sum(1)
        weights = (observed_correlations + constants.LEAST_OBSERVED_CORRELATION).sqrt() / repeats
        if self.kind is not None:
            weights[self.kind] *= constants.KIND_WEIGHT
        # A rare yes or no is not blown up to the spread of a number.
        weights = weights / self.variances.clamp(min=0.25)
        return weights / (weights @ self.variances)


def _kind(centred: Tensor, membership: Tensor) -> int | None:
    """Return the category that explains the most of the other attributes, if it is a kind of product."""
    best, most, sizes = None, constants.KIND_EXPLAINS, membership.sum(0)
    for category in (sizes > 1).nonzero()[:, 0].tolist():
        levels = centred[:, membership[:, category] > 0]
        fitted = levels @ (torch.linalg.pinv(levels, rtol=1e-3) @ centred)
        explained = fitted.square().sum(0) @ membership / (centred.square().sum(0) @ membership)
        by_chance = levels.shape[1] / len(levels)
        of_others = float(explained.sum() - 1) / max(1, len(explained) - 1) - by_chance
        if of_others > most and not _is_label(levels, centred[:, membership @ (sizes == 1).float() > 0]):
            best, most = category, of_others
    return best


def _is_label(levels: Tensor, numbers: Tensor) -> bool:
    """Return whether a category's centred levels cut the order of one of these numbers into stretches."""
    ranks = numbers.argsort(dim=0, stable=True).argsort(dim=0).to(numbers) / len(numbers)
    ranks = (ranks - ranks.mean(0))[:, [len(column.unique()) > 2 for column in numbers.T]]
    explained = (levels @ (torch.linalg.pinv(levels, rtol=1e-3) @ ranks)).square().sum(
        0
    ) / ranks.square().sum(0)
    # Stretches with these shares of the designs explain exactly this much of the order.
    at_most = 1 - ((levels > 0).float().mean(0) ** 3).sum()
    return bool((explained > constants.LABEL_EXPLAINS * at_most).any())
