"""The default demand: observed tastes from two towers, hidden tastes, and appeal from a Gaussian process."""

from dataclasses import replace

import torch
from torch import Tensor, nn

from gap_core.demand.buyer_inputs import BuyerInputs
from gap_core.demand.buyer_tower import BuyerTower
from gap_core.demand.history.scene import Scene
from gap_core.demand.mixture import Mixture
from gap_core.demand.protocol import PriceSlopes
from gap_core.demand.timeless import Timeless
from gap_core.demand.utility import KeptValuations, Tastes, Valuations
from gap_core.demand.valuer import DesignValuer
from gap_core.networks.buffers import number_buffer


class TasteCalibration(nn.Module):
    """Centres the buyers' taste vectors, moves their price slopes to the estimated mean, and keeps those negative."""

    def __init__(self, vector_shift: Tensor, price_shift: float) -> None:
        super().__init__()
        self.vector_shift, self.price_shift = nn.Buffer(vector_shift), number_buffer(price_shift)

    def forward(self, tastes: Tastes) -> Tastes:
        return Tastes(
            tastes.vectors + self.vector_shift, (tastes.price_slopes + self.price_shift).clamp(max=0)
        )


class DefaultDemand(Timeless):
    """A `DemandModel` in which an existing design also has what its attributes leave unexplained.

    A copy or an edit of that design inherits this.
    """

    def __init__(
        self,
        buyer_tower: BuyerTower,
        calibration: TasteCalibration,
        valuer: DesignValuer,
        fitted: KeptValuations,
        explained: KeptValuations,
        log_exposure: Tensor,
        price_elasticity: float,
        own_slopes: Tensor,
        usual_slope: float,
        elasticity_spread: float,
    ) -> None:
        super().__init__()
        self.buyer_tower, self.calibration, self.valuer = buyer_tower, calibration, valuer
        self.fitted = fitted  # the existing designs as their sales show them
        self.explained = explained  # the same designs as their attributes alone would have them
        self.log_exposure = nn.Buffer(log_exposure)
        self.price_elasticity = number_buffer(price_elasticity)  # the average buyer's price slope
        # The same for a version of an existing design. There, a higher price is no sign of unseen quality.
        # [D], and their mean
        self.own_slopes, self.usual_slope = nn.Buffer(own_slopes), number_buffer(usual_slope)
        self.elasticity_spread = number_buffer(elasticity_spread)

    def tastes(self, buyers: BuyerInputs) -> Tastes:
        return self.calibration(self.buyer_tower(buyers))

    def existing(self) -> Valuations:
        return self.fitted()

    def mixture(self) -> Mixture:
        return Mixture(self.fitted(), self.log_exposure)

    def taste_axes(self) -> Tensor | None:
        return self.valuer.hidden.tastes.taste_axes if self.valuer.hidden else None

    def price_slopes(self) -> PriceSlopes | None:
        if self.valuer.price.column is None:
            return None
        usual, between, spread = map(float, (self.usual_slope, self.price_elasticity, self.elasticity_spread))
        return PriceSlopes(self.own_slopes, usual, between, spread)

    def in_scene(self, scene: Scene) -> "tuple[DefaultDemand, float]":
        return self, 0.0

    def value(self, designs: Tensor) -> Valuations:
        new, fitted = self.valuer(designs), self.fitted()
        originals = new.nearest_among(fitted)
        new = new.as_versions(fitted, originals)
        return self._inheriting(new, new.likeness)

    def value_by_attributes(self, designs: Tensor, averaged: Tensor | None = None) -> Valuations:
        return self.valuer(designs, averaged)

    def value_edits(self, originals: Tensor, designs: Tensor) -> Valuations:
        new, valuer = self.valuer(designs).as_versions(self.fitted(), originals), self.valuer
        attributes = valuer.price(designs).attributes
        variance = valuer.appeal.change_spread(attributes, new.vectors, originals) ** 2
        edited = self._inheriting(new, torch.ones_like(new.likeness))
        if hidden := valuer.hidden:
            variance += hidden.remote_variance(attributes) + hidden.disagreement(
                edited.by_type, is_change=True
            )
        if valuer.novelty:
            variance += valuer.novelty(designs)
        return replace(edited, spread=(edited.spread**2 + variance).sqrt())

    def _inheriting(self, new: Valuations, part: Tensor) -> Valuations:
        """Give new designs this part [n] of what attributes leave unexplained in their originals."""
        fitted, explained = self.fitted().take(new.original), self.explained().take(new.original)
        price_change = new.price_premiums - part * fitted.price_premiums
        steeper = self.own_slopes[new.original] - self.price_elasticity
        repriced = steeper * (new.price_premiums - fitted.price_premiums)
        variance = new.spread**2 * (1 - part**2) + (part * fitted.spread) ** 2
        return replace(
            new,
            vectors=new.vectors + part[:, None] * (fitted.vectors - explained.vectors),
            constants=new.constants + part * (fitted.constants - explained.constants + repriced),
            by_type=new.by_type + part[:, None, None] * (fitted.by_type - explained.by_type),
            spread=(variance + (price_change * self.elasticity_spread) ** 2).sqrt(),
            luck=new.luck * (1 - part**2).sqrt(),
        )
