"""Demand from part-worths, which answers the search and the planner as any other demand model does."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from gap_core.data.tables import with_blanks
from gap_core.data.tasks import Tasks
from gap_core.demand.buyer_inputs import BuyerInputs
from gap_core.demand.history.scene import Scene
from gap_core.demand.mixture import Mixture
from gap_core.demand.protocol import PriceSlopes
from gap_core.demand.tasks.columns import Columns, EncodedOffers
from gap_core.demand.tasks.constants import LEAST_SPREAD, WIDENING
from gap_core.demand.tasks.effects import dense_inputs
from gap_core.demand.tasks.people import People
from gap_core.demand.tasks.sold import Inherited
from gap_core.demand.tasks.valuer import PartWorthValuer
from gap_core.demand.timeless import Timeless
from gap_core.demand.utility import KeptValuations, Tastes, Valuations
from gap_core.encoding import Encoders
from gap_core.networks.buffers import number_buffer


class PartWorthDemand(Timeless):
    """A `DemandModel` whose hidden tastes are draws from what each respondent's answers leave likely."""

    def __init__(
        self,
        people: People,
        valuer: PartWorthValuer,
        fitted: KeptValuations,
        explained: KeptValuations,
        price_slope: float,
        can_buy_nothing: bool,
    ) -> None:
        super().__init__()
        self.people, self.valuer = people, valuer
        self.fitted = fitted  # the existing designs as their sales or their shoppers show them
        self.explained = explained  # the same designs as their attributes alone would have them
        self.price_slope = number_buffer(price_slope)  # of the average purchase
        self.can_buy_nothing = can_buy_nothing  # If so, that has a utility of zero.

    @property
    def columns(self) -> Columns:
        return self.valuer.columns

    def tastes(self, buyers: BuyerInputs) -> Tastes:
        """Return what attributes alone suggest. A share needs draws about that, which `People` gives."""
        strangers = self.people.strangers
        return as_tastes(self.people, strangers.shifts(buyers.dense) + strangers.draws.mean(0))

    def chances(self, tasks: Tasks, encoders: Encoders, knows: bool = True) -> np.ndarray:
        """Return each alternative's probability, as `People.chances` does."""
        device, buyers = self.people.signs.device, with_blanks(tasks.buyers, encoders.buyers.attributes)
        columns = self.columns.of_offers(EncodedOffers.of(tasks, encoders, device))
        return self.people.chances(
            tasks, columns, dense_inputs(encoders.buyers.encode(buyers), device), knows
        )

    def existing(self) -> Valuations:
        return self.fitted()

    def mixture(self) -> Mixture:
        return Mixture(self.fitted())

    def taste_axes(self) -> Tensor | None:
        return None

    def price_slopes(self) -> PriceSlopes | None:
        if self.columns.price is None:
            return None
        slope = float(self.price_slope)
        own, spread = (
            torch.full_like(self.fitted().constants, slope),
            float(self.valuer.covariance[-1, -1].sqrt()),
        )
        signal = min(float(self.valuer.sold.signal), -slope) if self.valuer.sold else 0.0
        return PriceSlopes(own, slope, slope, WIDENING * spread, self.columns.curve, signal)

    def in_scene(self, scene: Scene) -> "tuple[PartWorthDemand, float]":
        return self, 0.0

    def value(self, designs: Tensor) -> Valuations:
        new, fitted = self.valuer(designs), self.fitted()
        if not new.signature.shape[1]:
            return new
        originals = new.nearest_among(fitted)
        new = new.as_versions(fitted, originals)
        if self.valuer.sold and new.likeness.any():
            inherited = Inherited(originals, new.likeness)
            new = self.valuer(designs, None, inherited).as_versions(fitted, originals)
        return self._inheriting(new, originals, new.likeness)

    def value_by_attributes(self, designs: Tensor, averaged: Tensor | None = None) -> Valuations:
        return self.valuer(designs, averaged)

    def value_edits(self, originals: Tensor, designs: Tensor) -> Valuations:
        inherited = Inherited(originals, torch.ones_like(designs[:, 0]))
        new, old = self.valuer(designs, None, inherited), self.explained().take(originals)
        change = self.valuer.change_variance(designs, new, old, originals)
        new = new.as_versions(self.fitted(), originals) if new.signature.shape[1] else new
        edited = self._inheriting(new, *inherited)
        return replace(
            edited, spread=(self.fitted().spread[originals] ** 2 + change).sqrt().clamp(min=LEAST_SPREAD)
        )

    def _inheriting(self, new: Valuations, originals: Tensor, part: Tensor) -> Valuations:
        """Give new designs this part [n] of what attributes leave unexplained in their originals."""
        fitted, explained = self.fitted().take(originals), self.explained().take(originals)
        return replace(
            new,
            vectors=new.vectors + part[:, None] * (fitted.vectors - explained.vectors),
            constants=new.constants + part * (fitted.constants - explained.constants),
            spread=(new.spread**2 - (part * new.luck) ** 2).clamp(min=LEAST_SPREAD**2).sqrt(),
            luck=new.luck * (1 - part**2).sqrt(),
        )


def as_tastes(people: People, part_worths: Tensor) -> Tastes:
    signed = people.signed(part_worths)
    return Tastes(signed[:, :-1], signed[:, -1])
