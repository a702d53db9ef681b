"""The default demand of a market with a history. Every question is put to one period of it."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn

from gap_core.demand.buyer_inputs import BuyerInputs
from gap_core.demand.default import DefaultDemand
from gap_core.demand.history.constants import MOST_OUTSIDE
from gap_core.demand.history.launches import Launches
from gap_core.demand.history.period_demand import PeriodDemand
from gap_core.demand.history.record import Record
from gap_core.demand.history.response import Response
from gap_core.demand.history.scene import Scene
from gap_core.demand.mixture import Mixture
from gap_core.demand.protocol import DemandModel, PriceSlopes
from gap_core.demand.timeless import Timeless
from gap_core.demand.utility import KeptValuations, Tastes, Valuations
from gap_core.networks.buffers import number_buffer


class HistoryDemand(Timeless):
    """As a `DemandModel`, it is the `pooled` one, in which each design has its average share while on sale."""

    def __init__(
        self,
        pooled: DefaultDemand,
        record: Record,
        offer_response: Response,
        launches: Launches,
        slopes: Tensor,
        growth: float,
    ) -> None:
        super().__init__()
        self.pooled, self.record, self.offer_response, self.launches = (
            pooled,
            record,
            offer_response,
            launches,
        )
        self.slopes = nn.Buffer(slopes)  # [D]: of each design's log odds in its own log price
        self.growth = number_buffer(growth)

    def in_scene(self, scene: Scene) -> tuple[DemandModel, float]:
        pooled, standing = self.pooled, self.record.standing(scene.period)
        outside_share = 0.0 if np.isnan(scene.buying) else float(self.growth) * max(0.0, 1 - scene.buying)
        outside_share = min(outside_share, MOST_OUTSIDE)
        was = pooled.existing()
        now = pooled.value_edits(torch.arange(len(was), device=self.slopes.device), scene.designs)
        fitted = replace(
            now,
            by_type=now.by_type.log_softmax(2),
            spread=was.spread,
            original=was.original,
            likeness=was.likeness,
        )
        shares, weights = map(
            self.slopes.new_tensor, (standing.usual_shares[scene.regions], scene.region_weights)
        )
        crowding = Mixture(fitted).crowding(shares, weights, 1 - outside_share)
        sold = weights @ shares
        then = DefaultDemand(
            pooled.buyer_tower,
            pooled.calibration,
            pooled.valuer,
            KeptValuations(fitted),
            KeptValuations(pooled.valuer(scene.designs)),
            pooled.log_exposure,
            float(pooled.price_elasticity),
            self.slopes * crowding,
            float(sold @ (self.slopes * crowding)),
            float(pooled.elasticity_spread),
        )
        return PeriodDemand(then, self.launches, self.offer_response, standing, scene), outside_share

    def tastes(self, buyers: BuyerInputs) -> Tastes:
        return self.pooled.tastes(buyers)

    def existing(self) -> Valuations:
        return self.pooled.existing()

    def mixture(self) -> Mixture:
        return self.pooled.mixture()

    def taste_axes(self) -> Tensor | None:
        return self.pooled.taste_axes()

    def price_slopes(self) -> PriceSlopes | None:
        return self.pooled.price_slopes()

    def value(self, designs: Tensor) -> Valuations:
        return self.pooled.value(designs)

    def value_by_attributes(self, designs: Tensor, averaged: Tensor | None = None) -> Valuations:
        return self.pooled.value_by_attributes(designs, averaged)

    def value_edits(self, originals: Tensor, designs: Tensor) -> Valuations:
        return self.pooled.value_edits(originals, designs)
