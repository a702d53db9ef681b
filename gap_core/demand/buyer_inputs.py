"""Buyers are stored at a byte or two for each attribute. Only a batch at a time is expanded for the network."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from gap_core.encoding.buyers import BuyerLayout, EncodedBuyers

BLOCK_ROWS = 2048


class BuyerInputs(NamedTuple):
    dense: Tensor  # [C, numbers + one-hot slots]
    embedded_slots: Tensor  # [C, embedded categories]


class BuyerExpander:
    """Expands up to `rows` buyers at a time. Each batch overwrites the last, which spares page faults."""

    def __init__(
        self, layout: BuyerLayout, rows: int, device: torch.device, dtype: torch.dtype = torch.float32
    ) -> None:
        self.layout = layout
        self.buffer = torch.empty(rows, layout.numbers + layout.one_hot_slots, dtype=dtype, device=device)

    def expand(self, numbers: Tensor, slots: Tensor) -> BuyerInputs:
        dense, first_slot = self.buffer[: len(numbers)], self.layout.numbers
        one_hot, embedded = slots.tensor_split([slots.shape[1] - self.layout.embedded], 1)
        dense[:, :first_slot].copy_(numbers)
        dense[:, first_slot:].zero_()
        starts = torch.arange(first_slot, dense.numel() + first_slot, dense.shape[1], device=dense.device)
        # This is five times as fast as `scatter_`.
        dense.view(-1).index_fill_(0, (starts[:, None] + one_hot).view(-1), 1.0)
        return BuyerInputs(dense, embedded)

    def take(self, buyers: EncodedBuyers, rows: np.ndarray) -> BuyerInputs:
        columns = (
            torch.as_tensor(each[rows], device=self.buffer.device) for each in (buyers.numbers, buyers.slots)
        )
        return self.expand(*columns)


def input_blocks(buyers: EncodedBuyers, rows: np.ndarray, device: torch.device) -> Iterator[BuyerInputs]:
    """Yield these rows in order. Each block must be used before the next is asked for."""
    expander = BuyerExpander(buyers.layout, min(len(rows), BLOCK_ROWS), device)
    return (expander.take(buyers, block) for block in np.array_split(rows, 1 + len(rows) // BLOCK_ROWS))
