"""How far apart two designs are, and how far is far enough to be a different product."""

import torch
from torch import Tensor

from gap_core.data.market import Roles
from gap_core.encoding.geometry import main_axes, neighbour_distances, squared_distances
from gap_core.model.constants import (
    DISTINCT_FROM,
    FEW_ATTRIBUTES,
    LEAST_IN_NUMBERS,
    MINDED_VARIANCE,
    MOST_ISOLATED,
    NEW_FROM,
    NEW_IN_NUMBERS,
    UNSERVED_FROM,
)
from gap_core.model.gap_model import GapModel


class DesignDistance:
    """Measures as buyers see designs, or in normalized attributes where the model has no hidden tastes.

    Price and brand do not count, as a new badge or price is no new product.
    """

    def __init__(self, model: GapModel, roles: Roles, branded: Tensor, on_sale: Tensor) -> None:
        self.existing, blocks = model.feasibility.complete(model.designs), model.encoders.designs.blocks
        self._on_sale, self._counted = on_sale, torch.ones_like(self.existing[0])
        if len(blocks) > FEW_ATTRIBUTES:
            self._counted[branded] = 0
            if roles.price:
                self._counted[blocks[roles.price]] = 0
        centred, self._axes = (
            (self.existing - self.existing.mean(0)) * self._counted,
            model.demand.taste_axes(),
        )
        if self._axes is None or len(blocks) <= FEW_ATTRIBUTES:
            self._axes = main_axes(centred, len(blocks))
        else:
            self._axes = _leading(centred, self._axes)
        self._places = self.place(self.existing)
        self.new_from, usual = _least_new(self._places)
        self.distinct_from = max(self.new_from, DISTINCT_FROM * usual)
        isolated = float(neighbour_distances(self._places).quantile(MOST_ISOLATED))
        self.unserved_from = max(UNSERVED_FROM * usual, isolated) / self.new_from  # as a novelty

        self._is_number = torch.arange(model.layout.width, device=centred.device) < model.layout.reals
        self._number_places = self.place(self.existing * self._is_number)
        in_numbers = self._number_places.var(0).sum() / self._places.var(0).sum()
        self._numbers_new_from = (
            NEW_IN_NUMBERS * _least_new(self._number_places)[0] * bool(in_numbers >= LEAST_IN_NUMBERS)
        )

    def place(self, designs: Tensor) -> Tensor:
        """Return coordinates in which this distance is the Euclidean one."""
        return designs * self._counted if self._axes is None else designs * self._counted @ self._axes

    def between(self, left: Tensor, right: Tensor) -> Tensor:
        return _distances(self.place(left), self.place(right))

    def novelty(self, designs: Tensor) -> Tensor:
        """Return the distance [n] to the nearest design on sale, in units of the least that counts as new."""
        novelty = _distances(self.place(designs), self._places[self._on_sale]).amin(1) / self.new_from
        if not self._numbers_new_from:
            return novelty
        in_numbers = _distances(self.place(designs * self._is_number), self._number_places[self._on_sale])
        return novelty.minimum(in_numbers.amin(1) / self._numbers_new_from)

    def is_unserved(self, designs: Tensor) -> Tensor:
        return self.novelty(designs) >= self.unserved_from

    def nearest(self, designs: Tensor, count: int = 1) -> Tensor:
        """Return the most similar designs on sale [n, count]. Here every attribute counts."""
        distances = squared_distances(designs.double(), self.existing.double())
        distances = distances.masked_fill(~self._on_sale, torch.inf)
        return distances.topk(min(count, int(self._on_sale.sum())), largest=False).indices


def _leading(centred: Tensor, axes: Tensor) -> Tensor:
    """Keep the main directions alone, or many attributes that buyers hardly mind would add up to something new."""
    _, sizes, turns = torch.linalg.svd(centred @ axes, full_matrices=False)
    before = sizes.square() @ torch.ones(len(sizes), len(sizes), device=sizes.device).triu(1)
    return axes @ turns[before <= MINDED_VARIANCE * sizes.square().sum()].T


def _least_new(places: Tensor) -> tuple[float, float]:
    """Return the least distance that is new, and the usual one between two designs.

    A new design is at least as far from every other as designs usually are from their nearest neighbour.
    """
    neighbours, usual = neighbour_distances(places), float(_distances(places, places).median())
    return float(
        neighbours.median().clamp(min=NEW_FROM * usual).minimum(neighbours.quantile(MOST_ISOLATED))
    ), usual


def _distances(left: Tensor, right: Tensor) -> Tensor:
    return (squared_distances(left, right) + 1e-9).sqrt()
