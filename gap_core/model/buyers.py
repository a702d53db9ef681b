"""The buyer tower `h_c`, and the expansion of compact buyers into its inputs."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from gap_core.encoding.buyers import EMBEDDING_WIDTH, STEPS_PER_UNIT, BuyerLayout, EncodedBuyers
from gap_core.model.towers import Tower

_BLOCK_ROWS = 2048


def expand(layout: BuyerLayout, numbers: Tensor, slots: Tensor, buffer: Tensor) -> Tensor:
    """Write a batch's numbers and one-hot columns into the first rows of `buffer`, and return those."""
    inputs = buffer[: len(numbers)]
    inputs[:, : layout.numbers].copy_(numbers)
    inputs[:, layout.numbers :].zero_()
    starts = torch.arange(
        layout.numbers, inputs.numel() + layout.numbers, inputs.shape[1], device=inputs.device
    )
    hot = starts[:, None] + slots[:, : slots.shape[1] - layout.embedded]
    inputs.view(-1).index_fill_(0, hot.view(-1), 1.0)  # five times as fast as `scatter_`
    return inputs


@dataclass
class BuyerTower:
    layout: BuyerLayout
    embeddings: (
        Tensor  # [embedded slots, EMBEDDING_WIDTH]; zero at first, and so for good where no row trains it
    )
    tower: Tower

    @classmethod
    def create(
        cls,
        buyers: EncodedBuyers,
        hidden: Sequence[int],
        features: int,
        device: torch.device,
        gated: bool = False,
    ) -> Self:
        layout = buyers.layout
        numbers, slots = _on_device(buyers, np.arange(0, len(buyers), 1 + len(buyers) // 4096), device)
        buffer = torch.empty(len(numbers), layout.numbers + layout.one_hot_slots, device=device)
        centre = functional.pad(
            expand(layout, numbers, slots, buffer).mean(0), (0, layout.embedded * EMBEDDING_WIDTH)
        )
        scale = torch.ones_like(centre)
        scale[: layout.numbers] = 1 / STEPS_PER_UNIT
        # No training row varies these columns, so their weights would stay random.
        scale[: buffer.shape[1]] *= buffer.amax(0) > buffer.amin(0)
        embeddings = torch.zeros(layout.embedded_slots, EMBEDDING_WIDTH, device=device)
        tower = Tower.create(centre, hidden, features, scale, gated)
        return cls(layout, embeddings.requires_grad_(layout.embedded > 0), tower)

    def buffer(self, rows: int, dtype: torch.dtype = torch.float32) -> Tensor:
        width = self.layout.numbers + self.layout.one_hot_slots
        return torch.empty(rows, width, dtype=dtype, device=self.embeddings.device)

    def __call__(self, numbers: Tensor, slots: Tensor, buffer: Tensor, dropout: float = 0.0) -> Tensor:
        inputs = expand(self.layout, numbers, slots, buffer)
        if self.layout.embedded:
            embedded = functional.embedding(slots[:, -self.layout.embedded :].long(), self.embeddings)
            inputs = torch.cat([inputs, embedded.flatten(1).to(inputs.dtype)], 1)
        return self.tower(inputs, dropout)

    @torch.no_grad()
    def features(self, buyers: EncodedBuyers, rows: np.ndarray | None = None) -> Tensor:
        """float32 [rows, features], on the tower's device."""
        rows = np.arange(len(buyers)) if rows is None else rows
        buffer = self.buffer(min(len(rows), _BLOCK_ROWS))
        blocks = np.array_split(rows, 1 + len(rows) // _BLOCK_ROWS)
        return torch.cat([self(*_on_device(buyers, block, buffer.device), buffer) for block in blocks])


def _on_device(buyers: EncodedBuyers, rows: np.ndarray, device: torch.device) -> tuple[Tensor, Tensor]:
    return torch.as_tensor(buyers.numbers[rows], device=device), torch.as_tensor(
        buyers.slots[rows], device=device
    )
