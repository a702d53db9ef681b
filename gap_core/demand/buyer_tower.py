"""The buyer tower, which is the paper's `h_c`."""

from collections.abc import Sequence
from typing import Self

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from gap_core.demand.buyer_inputs import BuyerExpander, BuyerInputs
from gap_core.demand.utility import Tastes
from gap_core.encoding.buyers import EncodedBuyers
from gap_core.encoding.constants import EMBEDDING_WIDTH, STEPS_PER_UNIT
from gap_core.networks.tower import Tower

_CENTRING_ROWS = 4096


class BuyerTower(nn.Module):
    """Maps buyers' attributes to their tastes. Unless it `learns_price`, every price slope is zero."""

    def __init__(self, embedding: nn.Embedding, tower: Tower, learns_price: bool) -> None:
        super().__init__()
        self.embedding, self.tower, self.learns_price = embedding, tower, learns_price

    @classmethod
    def untrained(
        cls,
        buyers: EncodedBuyers,
        hidden: Sequence[int],
        tastes: int,
        device: torch.device,
        *,
        learns_price: bool = False,
        gated: bool = False,
        dropout: float = 0.0,
    ) -> Self:
        layout, rows = buyers.layout, np.arange(0, len(buyers), 1 + len(buyers) // _CENTRING_ROWS)
        sample = BuyerExpander(layout, len(rows), device).take(buyers, rows).dense
        centre = functional.pad(sample.mean(0), (0, layout.embedded * EMBEDDING_WIDTH))
        scale = torch.ones_like(centre)
        scale[: layout.numbers] = 1 / STEPS_PER_UNIT
        # A column that never varies is switched off, or its weights would stay random.
        scale[: sample.shape[1]] *= sample.amax(0) > sample.amin(0)
        # Embeddings start at zero, so a level that no row trains has no effect.
        embeddings = centre.new_zeros(layout.embedded_slots, EMBEDDING_WIDTH)
        tower = Tower(centre, scale, hidden, tastes + learns_price, gated=gated, dropout=dropout)
        return cls(nn.Embedding.from_pretrained(embeddings, freeze=False), tower, learns_price)

    def forward(self, buyers: BuyerInputs) -> Tastes:
        inputs = buyers.dense
        if buyers.embedded_slots.shape[1]:
            embedded = self.embedding(buyers.embedded_slots.long()).flatten(1)
            inputs = torch.cat([inputs, embedded.to(inputs.dtype)], 1)
        outputs = self.tower(inputs)
        if not self.learns_price:
            return Tastes(outputs, outputs.new_zeros(len(outputs)))
        vectors, price_slopes = outputs.split([outputs.shape[1] - 1, 1], 1)
        return Tastes(vectors, price_slopes[:, 0])
