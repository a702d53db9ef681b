"""What the search and the planner ask of a demand model."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple, Protocol

import numpy as np
import torch
from torch import Tensor

from gap_core.demand.buyer_inputs import BuyerInputs, input_blocks
from gap_core.demand.choice_data import Prediction, Predictor
from gap_core.demand.history.offers import OfferData
from gap_core.demand.history.scene import Scene
from gap_core.demand.mixture import Mixture
from gap_core.demand.price_curve import PriceCurve
from gap_core.demand.utility import Tastes, Valuations, utilities
from gap_core.encoding.buyers import EncodedBuyers


class PriceSlopes(NamedTuple):
    """The average buyer's utility for a unit of log price."""

    own: Tensor  # [D]: when an existing design's price changes, and nothing else does
    usual: float  # the same for a design that has no record
    between: (
        float  # from one design to a dearer one, which is also better in ways that the table does not show
    )
    spread: float  # the standard deviation of `usual`
    curve: PriceCurve | None = None  # what stands for the log price, where the model has learned a shape
    signal: float = 0.0  # what a newcomer's constant gains with its price, beyond what `between` says

    @property
    def quality(self) -> float:
        """What a dearer newcomer gains back, for being better in ways that the table does not show."""
        return self.between - self.usual + self.signal


class DemandModel(Protocol):
    """An `nn.Module` that gives both sides of utility. `designs` are encoded [n, W], and may have missing values."""

    def tastes(self, buyers: BuyerInputs) -> Tastes: ...

    def existing(self) -> Valuations:
        """Value the designs that the model was fitted to."""

    def mixture(self) -> Mixture:
        """Return what gives buyers their hidden types."""

    def taste_axes(self) -> Tensor | None:
        """Return [W, columns], along which designs differ as buyers see them. None where the model cannot say."""

    def price_slopes(self) -> PriceSlopes | None:
        """Return None where the model has no price effect of its own."""

    def value(self, designs: Tensor) -> Valuations:
        """Value new designs."""

    def value_by_attributes(self, designs: Tensor, averaged: Tensor | None = None) -> Valuations:
        """Value new designs as if none were a copy, and as if the `averaged` columns were the market's average."""

    def value_edits(self, originals: Tensor, designs: Tensor) -> Valuations:
        """Value the existing designs at the indices `originals`, once they are changed into `designs`."""

    def in_scene(self, scene: Scene) -> "tuple[DemandModel, float]":
        """Return the demand in one period of a history, and the part of a design's lost buyers who buy nothing."""

    def succeeding(self, leaving: Tensor) -> "DemandModel":
        """Return the demand for newcomers that come as these existing designs, given as bool [D], go."""

    def value_launches(self, designs: Tensor, own: Tensor, leaving: Tensor) -> Valuations:
        """Value newcomers by their attributes, and by the record of their `own` design [n] in other regions, or -1.

        `leaving` [n, D] is one for the designs that go as each comes.
        """

    def response(self, offers: OfferData) -> np.ndarray:
        """Return what each offer's price and conditions add to its design's usual log odds."""


@torch.no_grad()
def tastes_of(
    tastes: Callable[[BuyerInputs], Tastes],
    buyers: EncodedBuyers,
    device: torch.device,
    rows: np.ndarray | None = None,
) -> Tastes:
    """Apply a model's `tastes` to these rows of the buyers, or to all of them, a block at a time."""
    rows = np.arange(len(buyers)) if rows is None else rows
    parts = [tastes(block) for block in input_blocks(buyers, rows, device)]
    return Tastes(
        torch.cat([each.vectors for each in parts]), torch.cat([each.price_slopes for each in parts])
    )


def predictor(demand: DemandModel) -> Predictor:
    """Return the model's prediction of choices among the existing designs."""
    existing, mixture = demand.existing(), demand.mixture()

    def predict(buyers: BuyerInputs) -> Prediction:
        tastes = demand.tastes(buyers)
        listed = utilities(tastes, existing)
        if mixture.is_plain:
            return Prediction(listed, tastes.price_slopes)
        mixed = partial(mixture.log_probabilities, mixture.type_chances(listed), designs=existing)
        return Prediction(listed, tastes.price_slopes, mixed=mixed)

    return predict
