"""Encoded purchases, dealt out in shuffled batches."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from gap_core.availability import Availability, renumbering
from gap_core.encoding.buyers import BuyerEncoder, EncodedBuyers
from gap_core.market import Market
from gap_core.model.logit import ChoiceFit, Crowd

WINDOW_BYTES = 256 << 20
_RUN_ROWS = 1024


class Batch(NamedTuple):
    numbers: Tensor
    slots: Tensor
    choice: Tensor
    weight: Tensor
    choice_set: Tensor


@dataclass
class Purchases:
    """N purchases among D designs. Weights average one."""

    buyers: EncodedBuyers
    choice: np.ndarray
    weight: np.ndarray
    buyer_key: np.ndarray
    choice_set: np.ndarray  # [N]: a row of `offered`
    offered: np.ndarray  # bool [sets, D]
    device: torch.device

    @classmethod
    def of(
        cls,
        market: Market,
        rows: np.ndarray,
        designs: np.ndarray,
        encoder: BuyerEncoder,
        device: torch.device,
    ) -> Self:
        choice_set, offered = Availability.of(market, designs, rows).choice_sets(market.period[rows])
        weight = market.weight[rows] / np.float32(market.weight[rows].mean(dtype=np.float64))
        choice = renumbering(market, designs)[market.choice[rows]].astype(np.int64)
        return cls(
            encoder.encode(market.buyers, rows),
            choice,
            weight,
            market.buyer_key[rows],
            choice_set,
            offered,
            device,
        )

    def __len__(self) -> int:
        return len(self.choice)

    @cached_property
    def log_offered(self) -> Tensor:
        """[sets, D]: zero where a design is on offer, and minus infinity elsewhere."""
        return torch.as_tensor(self.offered, device=self.device).float().log()

    def sales(self, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        """Weighted purchases of each design, plus a half so that no design's odds are zero."""
        return np.bincount(self.choice[rows], self.weight[rows], self.offered.shape[1]) + 0.5

    def popularity(self, rows: np.ndarray | slice = slice(None)) -> Tensor:
        """The constants [D] of a model that knows only each design's sales and when it was on offer."""
        sales = self.sales(rows)
        set_sizes = np.bincount(self.choice_set[rows], self.weight[rows], len(self.offered))
        odds = sales / sales.sum()
        for _ in range(30 if len(self.offered) > 1 else 0):
            exposure = (set_sizes / (self.offered @ odds)) @ self.offered
            odds = sales / np.where(exposure > 0, exposure, exposure.max())
        return torch.tensor(np.log(odds), dtype=torch.float32, device=self.device)

    def crowd(self, rows: np.ndarray, features: Tensor) -> Crowd:
        return Crowd.of(features, self.weight[rows], self.choice_set[rows])

    def fit_of(
        self, rows: np.ndarray, features: Tensor, vectors: Tensor | None, constants: Tensor
    ) -> ChoiceFit:
        """How well these utilities predict the choices in `rows`."""
        choice = torch.as_tensor(self.choice[rows], device=self.device)
        return self.crowd(rows, features).fit_of(vectors, constants + self.log_offered, choice)

    def popularity_fit(self, rows: np.ndarray, constants: Tensor) -> ChoiceFit:
        return self.fit_of(
            rows, constants.new_zeros(len(rows), 1), constants.new_zeros(len(constants), 1), constants
        )

    def batches(self, rows: np.ndarray, size: int, rng: np.random.Generator) -> Iterator[Batch]:
        """One pass over `rows` in random order. Data that does not fit on the device goes a window at a time."""
        if self._resident is not None:
            yield from self._deal(self._resident, rng.permutation(rows), size)
            return
        runs = np.array_split(rows, 1 + len(rows) // _RUN_ROWS)
        windows = 1 + self._bytes * len(rows) // len(self) // WINDOW_BYTES
        for picked in np.array_split(rng.permutation(len(runs)), min(windows, len(runs))):
            window = np.concatenate([runs[index] for index in np.sort(picked)])
            yield from self._deal(self._load(window), rng.permutation(len(window)), size)

    @property
    def _bytes(self) -> int:
        return self.buyers.numbers.nbytes + self.buyers.slots.nbytes

    @cached_property
    def _resident(self) -> Batch | None:
        if isinstance(self.buyers.numbers, np.memmap) or isinstance(self.buyers.slots, np.memmap):
            return None
        if self.device.type == "cuda" and self._bytes > torch.cuda.mem_get_info(self.device)[0] // 2:
            return None
        return self._load(slice(None))

    def _load(self, rows: np.ndarray | slice) -> Batch:
        columns = (self.buyers.numbers, self.buyers.slots, self.choice, self.weight, self.choice_set)
        return Batch(*(torch.as_tensor(column[rows], device=self.device) for column in columns))

    def _deal(self, data: Batch, order: np.ndarray, size: int) -> Iterator[Batch]:
        """Batches of equal size, give or take one. Each overwrites the last, which spares page faults."""
        buffers = [column.new_empty(min(size, len(order)), *column.shape[1:]) for column in data]
        for picked in torch.as_tensor(order, device=self.device).tensor_split(-(-len(order) // size)):
            pairs = zip(data, buffers, strict=True)
            yield Batch(
                *(torch.index_select(column, 0, picked, out=out[: len(picked)]) for column, out in pairs)
            )
