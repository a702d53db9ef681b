"""The paper's demand: utility is the dot product of a buyer's features and a design's latent code."""

from dataclasses import replace

import torch
from torch import Tensor

from gap_core.demand.buyer_inputs import BuyerInputs
from gap_core.demand.buyer_tower import BuyerTower
from gap_core.demand.history.scene import Scene
from gap_core.demand.mixture import Mixture
from gap_core.demand.timeless import Timeless
from gap_core.demand.utility import KeptValuations, Tastes, Valuations
from gap_core.feasibility.vae import DesignVae
from gap_core.networks.buffers import number_buffer


class PaperDemand(Timeless):
    """A `DemandModel` with no constants, hidden tastes or notion of a copy. Price is one more attribute to it."""

    def __init__(
        self, buyer_tower: BuyerTower, vae: DesignVae, fitted: KeptValuations, spread: float
    ) -> None:
        super().__init__()
        self.buyer_tower, self.vae, self.fitted = buyer_tower, vae, fitted
        self.spread = number_buffer(spread)  # of every new design's utility

    def tastes(self, buyers: BuyerInputs) -> Tastes:
        return self.buyer_tower(buyers)

    def existing(self) -> Valuations:
        return self.fitted()

    def mixture(self) -> Mixture:
        return Mixture(self.fitted())

    def in_scene(self, scene: Scene) -> "tuple[PaperDemand, float]":
        then = replace(self.value(scene.designs), spread=self.fitted().spread)
        return PaperDemand(self.buyer_tower, self.vae, KeptValuations(then), float(self.spread)), 0.0

    def taste_axes(self) -> Tensor | None:
        return None

    def price_slopes(self) -> None:
        return None

    def value(self, designs: Tensor) -> Valuations:
        return Valuations.plain(self.vae.posterior(designs)[0], self.spread)

    def value_by_attributes(self, designs: Tensor, averaged: Tensor | None = None) -> Valuations:
        return self.value(
            designs if averaged is None else torch.where(averaged, self.vae.encoder.centre, designs)
        )

    def value_edits(self, originals: Tensor, designs: Tensor) -> Valuations:
        return self.value(designs)
