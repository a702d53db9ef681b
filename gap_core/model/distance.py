"""How far apart two designs are, and how far is far enough to be a different product."""

import torch
from torch import Tensor

from gap_core.data.market import Roles
from gap_core.encoding.geometry import main_axes, neighbour_distances, squared_distances
from gap_core.model import constants
from gap_core.model.gap_model import GapModel


class View:
    """One way of seeing designs: along some `axes` [W, k] of the `counted` columns, or along those columns."""

    def __init__(self, existing: Tensor, on_sale: Tensor, counted: Tensor, axes: Tensor | None) -> None:
        self._counted, self._axes = counted, axes
        places = self.place(existing)
        self._on_sale, self.variance = places[on_sale], float(places.var(0).sum())
        neighbours = neighbour_distances(places)
        self.usual = float(_distances(places, places).median())
        self.isolated = float(neighbours.quantile(constants.MOST_ISOLATED))
        # A new design is at least as far from every other as designs usually are from their nearest neighbour.
        self.new_from = min(max(float(neighbours.median()), constants.NEW_FROM * self.usual), self.isolated)

    def place(self, designs: Tensor) -> Tensor:
        return designs * self._counted if self._axes is None else designs * self._counted @ self._axes

    def novelty(self, designs: Tensor) -> Tensor:
        return _distances(self.place(designs), self._on_sale).amin(1) / self.new_from


class DesignDistance:
    """Measures as buyers see designs, or in normalized attributes where the model has no hidden tastes.

    Price and brand do not count, as a new badge or price is no new product.
    """

    def __init__(self, model: GapModel, roles: Roles, branded: Tensor, on_sale: Tensor) -> None:
        self.existing, blocks = model.feasibility.complete(model.designs), model.encoders.designs.blocks
        self._on_sale, counted, has_many = (
            on_sale,
            torch.ones_like(self.existing[0]),
            len(blocks) > constants.FEW_ATTRIBUTES,
        )
        if has_many:
            counted[branded] = 0
            if roles.price:
                counted[blocks[roles.price]] = 0
        centred, axes = (self.existing - self.existing.mean(0)) * counted, model.demand.taste_axes()
        self._on_paper = self._to_buyers = View(
            self.existing, on_sale, counted, main_axes(centred, len(blocks))
        )
        self._in_numbers = None
        if axes is not None and has_many:
            axes, is_number = _leading(centred, axes), torch.arange(len(counted)) < model.layout.reals
            self._to_buyers = View(self.existing, on_sale, counted, axes)
            numbers = View(self.existing, on_sale, counted * is_number.to(counted), axes)
            if numbers.variance >= constants.LEAST_IN_NUMBERS * self._to_buyers.variance:
                self._in_numbers = numbers
        view = self._to_buyers
        self.distinct_from = max(view.new_from, constants.DISTINCT_FROM * view.usual)
        # It is in the units of `novelty`.
        self.unserved_from = max(constants.UNSERVED_FROM * view.usual, view.isolated) / view.new_from

    def place(self, designs: Tensor) -> Tensor:
        """Return coordinates in which this distance is the Euclidean one."""
        return self._to_buyers.place(designs)

    def between(self, left: Tensor, right: Tensor) -> Tensor:
        return _distances(self.place(left), self.place(right))

    def novelty(self, designs: Tensor, least: Tensor | float = 1.0) -> Tensor:
        """Return the distance [n] to the nearest design on sale, in units of the least that counts as new.

        A design must be new on paper, and `least` times as new to buyers, by its numbers as well as its labels.
        """
        to_buyers = self._to_buyers.novelty(designs)
        if self._in_numbers:
            to_buyers = to_buyers.minimum(self._in_numbers.novelty(designs) / constants.NEW_IN_NUMBERS)
        return self._on_paper.novelty(designs).minimum(to_buyers / least)

    def is_unserved(self, designs: Tensor) -> Tensor:
        return self.novelty(designs, self.unserved_from) >= 1

    def is_untried(self, designs: Tensor) -> Tensor:
        """Return which designs lie in a place that would be unserved even if every retired design were on sale."""
        return self.between(designs, self.existing).amin(1) >= self.unserved_from * self._to_buyers.new_from

    def nearest(self, designs: Tensor, count: int = 1) -> Tensor:
        """Return the most similar designs on sale [n, count]. Here every attribute counts."""
        distances = squared_distances(designs.double(), self.existing.double())
        distances = distances.masked_fill(~self._on_sale, torch.inf)
        return distances.topk(min(count, int(self._on_sale.sum())), largest=False).indices


def _leading(centred: Tensor, axes: Tensor) -> Tensor:
    """Keep the main directions alone, or many attributes that buyers hardly mind would add up to something new."""
    _, sizes, turns = torch.linalg.svd(centred @ axes, full_matrices=False)
    before = sizes.square() @ torch.ones(len(sizes), len(sizes), device=sizes.device).triu(1)
    return axes @ turns[before <= constants.MINDED_VARIANCE * sizes.square().sum()].T


def _distances(left: Tensor, right: Tensor) -> Tensor:
    return (squared_distances(left, right) + 1e-9).sqrt()
