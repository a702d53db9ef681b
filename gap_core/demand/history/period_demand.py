"""The default demand in one period. Each region's own liking for a design is one more column of the taste vectors."""

from copy import copy
from dataclasses import replace
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn

from gap_core.demand.buyer_inputs import BuyerInputs
from gap_core.demand.default import DefaultDemand
from gap_core.demand.history import constants
from gap_core.demand.history.launches import Launches
from gap_core.demand.history.offers import OfferData
from gap_core.demand.history.record import Standing
from gap_core.demand.history.response import Response
from gap_core.demand.history.scene import Scene
from gap_core.demand.mixture import Mixture
from gap_core.demand.population import Population
from gap_core.demand.protocol import PriceSlopes
from gap_core.demand.utility import Tastes, Valuations


class PeriodDemand(nn.Module):
    """A `DemandModel` in which designs on sale have their shares in each region, and newcomers fare as launches do."""

    def __init__(
        self, pooled: DefaultDemand, launches: Launches, response: Response, standing: Standing, scene: Scene
    ) -> None:
        super().__init__()
        self.pooled, self.launches, self.offer_response = pooled, launches, response
        fitted, neighbourhood = pooled.existing(), launches.neighbourhood
        every = torch.arange(len(fitted), device=fitted.constants.device)
        self.rivals = neighbourhood.rivals(standing, pooled.valuer.price(scene.designs).attributes).in_regions(every.new_tensor(scene.regions))
        self.leaving: Tensor | None = None
        self.spread_factor = launches.spread_factor(scene.region_weights)
        shares = fitted.constants.new_tensor(
            (standing.usual_shares if scene.is_usual else standing.shares)[scene.regions]
        )
        self.log_offered = (shares > 0).float().log()
        # Where a design is not on sale, it would come as a launch does, though with its record elsewhere.
        returning = self.value_launches(scene.designs, every, torch.zeros_like(shares[:1]))
        appeal = returning.constants[:, None] + returning.vectors[:, -len(shares) :]
        scales = neighbourhood.scales.log()
        sold = (
            shares.T.log()
            + (scales - scales.mean() - pooled.price_elasticity * fitted.price_premiums)[:, None]
        )
        self.regional = torch.where(shares.T > 0, sold, appeal) - fitted.constants[:, None]
        self.spread = torch.where((shares > 0).any(0), fitted.spread, returning.spread)
        if scene.population.tastes.factor[:, :-1].diff(dim=0).any():
            self._match(scene.population, shares)

    def tastes(self, buyers: BuyerInputs) -> Tastes:
        return self.pooled.tastes(buyers)

    def existing(self) -> Valuations:
        return replace(_with_regions(self.pooled.existing(), self.regional), spread=self.spread)

    def mixture(self) -> Mixture:
        return Mixture(self.existing(), self.log_offered, regions=len(self.log_offered))

    def taste_axes(self) -> Tensor | None:
        return self.pooled.taste_axes()

    def price_slopes(self) -> PriceSlopes | None:
        return self.pooled.price_slopes()

    def value(self, designs: Tensor) -> Valuations:
        new = self.pooled.value(designs)
        regional = self._launched(designs, new).lerp(self.regional[new.original], new.likeness[:, None])
        return self._widened(_with_regions(new, regional))

    def value_by_attributes(self, designs: Tensor, averaged: Tensor | None = None) -> Valuations:
        new = self.pooled.value_by_attributes(designs, averaged)
        return self._widened(_with_regions(new, self._launched(designs, new, averaged)))

    def value_edits(self, originals: Tensor, designs: Tensor) -> Valuations:
        edited = self.pooled.value_edits(originals, designs)
        off_sale = self.spread[originals] ** 2 - self.pooled.existing().spread[originals] ** 2
        edited = replace(edited, spread=(edited.spread**2 + off_sale.relu()).sqrt())
        return _with_regions(edited, self.regional[originals])

    def value_launches(self, designs: Tensor, own: Tensor, leaving: Tensor) -> Valuations:
        new = self.pooled.value_by_attributes(designs)
        attributes = self.pooled.valuer.price(designs).attributes
        regional = self.launches(attributes, new.constants, self.rivals, leaving, own)
        return replace(_with_regions(new, regional), spread=new.spread * self.launches.widening)

    def succeeding(self, leaving: Tensor) -> Self:
        later = copy(self)
        later.leaving = leaving[None].float()
        return later

    def response(self, offers: OfferData) -> np.ndarray:
        return self.offer_response.utilities(offers)

    def in_scene(self, scene: Scene) -> tuple[Self, float]:
        raise TypeError("A period's demand is taken from that of the whole history.")

    def _launched(self, designs: Tensor, new: Valuations, averaged: Tensor | None = None) -> Tensor:
        attributes = self.pooled.valuer.price(designs).attributes
        attributes = attributes if averaged is None else attributes.masked_fill(averaged, 0)
        return self.launches(attributes, new.constants, self.rivals, self.leaving)

    def _widened(self, new: Valuations) -> Valuations:
        factor = self.spread_factor + (1 - self.spread_factor) * new.likeness
        return replace(new, spread=new.spread * factor, luck=new.luck * factor)

    def _match(self, population: Population, shares: Tensor) -> None:
        """Adjust each region's liking until its buyers, with their own tastes, give every design its share there."""
        region = nn.functional.one_hot(population.choice_set.long(), len(shares)).float()
        weights = region * population.weight[:, None] / (population.weight @ region)
        common = population.tastes.factor @ self.pooled.existing().factor.T
        for _ in range(constants.CONSTANT_ROUNDS):
            chances = (common + (self.regional.T + self.log_offered)[population.choice_set]).softmax(1)
            self.regional = self.regional + (shares / (weights.T @ chances)).log().nan_to_num(0, 0, 0).T


def _with_regions(designs: Valuations, regional: Tensor) -> Valuations:
    return replace(designs, vectors=torch.cat([designs.vectors, regional], 1))
