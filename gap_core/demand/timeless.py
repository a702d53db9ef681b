"""What a demand model answers about periods and regions when it has learned nothing from them."""

from typing import Self

import numpy as np
from torch import Tensor, nn

from gap_core.demand.history.offers import OfferData
from gap_core.demand.utility import Valuations


class Timeless(nn.Module):
    def value_by_attributes(self, designs: Tensor, averaged: Tensor | None = None) -> Valuations:
        raise NotImplementedError

    def value_launches(self, designs: Tensor, own: Tensor, leaving: Tensor) -> Valuations:
        return self.value_by_attributes(designs)

    def succeeding(self, leaving: Tensor) -> Self:
        return self

    def response(self, offers: OfferData) -> np.ndarray:
        return np.zeros(len(offers))
