"""A market's choices as training sees them: encoded, and dealt out in batches."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from gap_core.data.choices import NO_DESIGN
from gap_core.data.market import EVERY_ROW, Market, Rows
from gap_core.demand.buyer_inputs import BLOCK_ROWS, BuyerExpander, BuyerInputs
from gap_core.demand.choice_fit import ChoiceFit
from gap_core.demand.choice_sets import ChoiceSets
from gap_core.demand.constants import PSEUDO_PURCHASES
from gap_core.demand.population import Population
from gap_core.demand.utility import Tastes
from gap_core.encoding.buyers import BuyerEncoder, EncodedBuyers

WINDOW_BYTES = 256 << 20
_RUN_ROWS = 1024


class Batch(NamedTuple):
    buyers: BuyerInputs
    design: Tensor
    weight: Tensor
    choice_set: Tensor
    outranked_by: Tensor


class Prediction(NamedTuple):
    """What a model says about a batch of buyers."""

    utilities: Tensor  # [C, D], at list prices
    price_slopes: Tensor | None = None  # [C]; None where the model does not respond to price
    penalty: Tensor | float = 0.0  # what training adds to the loss of the choices
    # With hidden tastes: turns the utilities of what is on offer into log probabilities, summed over the types.
    mixed: Callable[[Tensor], Tensor] | None = None


Predictor = Callable[[BuyerInputs], Prediction]


@dataclass
class ChoiceData:
    """N choices among D designs. The designs and the choice sets are numbered again from zero."""

    buyers: EncodedBuyers  # a row for each choice
    buyer_key: np.ndarray
    design: np.ndarray
    count: np.ndarray
    weight: np.ndarray  # the count times the buyer's weight, scaled to average one
    is_purchase: np.ndarray  # whether the choice has rank 1
    outranked_by: np.ndarray  # [N, lowest rank - 1]
    choice_set: np.ndarray  # [N]: a row of `offered`
    offered: np.ndarray  # bool [S, D]
    price_changes: np.ndarray | None  # [S, D]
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
        """Take these rows of the market's choices, all of which must be of these designs."""
        choices, weight = market.choices, market.weights(rows)
        # The appended place is the one that `NO_DESIGN` indexes.
        places = np.concatenate([market.designs.places_among(designs), [NO_DESIGN]], dtype=np.int64)
        return cls(
            encoder.encode(market.buyers, choices.buyer[rows]),
            market.buyer_keys(rows),
            places[choices.design[rows]],
            choices.count[rows],
            weight / np.float32(weight.mean(dtype=np.float64)),
            choices.rank[rows] == 1,
            places[choices.outranked_by(rows)],
            *market.choice_sets(rows, designs),
            device,
        )

    def __len__(self) -> int:
        return len(self.design)

    @cached_property
    def choice_sets(self) -> ChoiceSets:
        offsets = torch.as_tensor(self.offered, device=self.device).float().log()
        changes = self.price_changes
        return ChoiceSets(offsets, None if changes is None else torch.as_tensor(changes).to(offsets))

    @cached_property
    def exposure(self) -> np.ndarray:
        """The part of all purchases [D] for which each design was on offer, and a little for one that never was."""
        sizes = self.set_sizes()
        return (sizes @ self.offered).clip(PSEUDO_PURCHASES) / sizes.sum()

    @cached_property
    def second_choice_rows(self) -> np.ndarray:
        return np.flatnonzero((self.outranked_by != NO_DESIGN).sum(1) == 1)

    def purchases_among(self, rows: np.ndarray) -> np.ndarray:
        return rows[self.is_purchase[rows]]

    def observations(self, rows: Rows = EVERY_ROW) -> float:
        """Return how many choices these rows stand for, which is what a prior is weighed against."""
        return float(self.count[rows].sum(dtype=np.float64))

    def purchase_counts(self, rows: Rows = EVERY_ROW) -> np.ndarray:
        """Return how many purchases of each design were seen, whatever their buyers' weights."""
        return np.bincount(
            self.design[rows], self.count[rows] * self.is_purchase[rows], self.offered.shape[1]
        )

    def purchase_weights(self, rows: Rows = EVERY_ROW) -> np.ndarray:
        """Return each row's weight in sales, scaled so that an average purchase counts one."""
        return self.weight[rows] * self.is_purchase[rows] * np.float32(self.observations() / len(self))

    def sales(self, rows: Rows = EVERY_ROW) -> np.ndarray:
        """Return each design's weighted purchases, and a little more, so that no design's odds are zero."""
        return (
            np.bincount(self.design[rows], self.purchase_weights(rows), self.offered.shape[1])
            + PSEUDO_PURCHASES
        )

    def set_sizes(self, rows: Rows = EVERY_ROW) -> np.ndarray:
        """Return the weighted purchases that were made in each choice set."""
        return np.bincount(self.choice_set[rows], self.purchase_weights(rows), len(self.offered))

    def popularity(self, rows: Rows = EVERY_ROW) -> Tensor:
        """Return the constants [D] of a model that knows only each design's sales and where it was on offer."""
        sales, set_sizes = self.sales(rows), self.set_sizes(rows)
        odds = sales / sales.sum()
        for _ in range(30 if len(self.offered) > 1 else 0):
            exposure = (set_sizes / (self.offered @ odds)) @ self.offered
            odds = sales / np.where(exposure > 0, exposure, exposure.max())
        return torch.tensor(np.log(odds), dtype=torch.float32, device=self.device)

    def population(self, rows: np.ndarray, tastes: Tastes) -> Population:
        return Population.of(tastes, self.purchase_weights(rows), self.choice_set[rows])

    def offer_utilities(self, batch: Batch, prediction: Prediction) -> Tensor:
        """Return the utilities [C, D] of what each choice was made from.

        That is the buyer's choice set at its own prices, less the designs that the buyer ranked higher. A
        softmax of them gives the rank-ordered logit.
        """
        utilities = self.choice_sets.adjust_(prediction.utilities, batch.choice_set, prediction.price_slopes)
        for higher in batch.outranked_by.T:
            is_taken = higher[:, None] == torch.arange(utilities.shape[1], device=self.device)
            utilities = utilities.masked_fill(is_taken, -torch.inf)
        return prediction.mixed(utilities) if prediction.mixed else utilities

    @torch.no_grad()
    def fit_of(self, predictor: Predictor, rows: np.ndarray) -> ChoiceFit:
        """Measure how well a model predicts the choices in `rows`."""
        expander = BuyerExpander(self.buyers.layout, min(len(rows), BLOCK_ROWS), self.device)
        columns = (self._load(block) for block in np.array_split(rows, 1 + len(rows) // BLOCK_ROWS))
        batches = (Batch(expander.expand(numbers, slots), *rest) for numbers, slots, *rest in columns)
        blocks = ((self.offer_utilities(batch, predictor(batch.buyers)), batch.design) for batch in batches)
        return ChoiceFit.of(blocks, torch.as_tensor(self.weight[rows], device=self.device))

    def batches(
        self, rows: np.ndarray, size: int, rng: np.random.Generator, dtype: torch.dtype = torch.float32
    ) -> Iterator[Batch]:
        """Deal `rows` once in random order, in batches of about equal size. Each batch overwrites the last."""
        expander = BuyerExpander(self.buyers.layout, size, self.device, dtype)
        for columns, order in self._windows(rows, rng):
            buffers = [column.new_empty(size, *column.shape[1:]) for column in columns]
            for picked in torch.as_tensor(order, device=self.device).tensor_split(-(-len(order) // size)):
                numbers, slots, *rest = (
                    torch.index_select(column, 0, picked, out=buffer[: len(picked)])
                    for column, buffer in zip(columns, buffers, strict=True)
                )
                yield Batch(expander.expand(numbers, slots), *rest)

    def _windows(
        self, rows: np.ndarray, rng: np.random.Generator
    ) -> Iterator[tuple[list[Tensor], np.ndarray]]:
        """Yield columns on the device, and an order to take their rows in. Data that is too large comes in parts."""
        if self._resident is not None:
            yield self._resident, rng.permutation(rows)
            return
        runs = np.array_split(rows, 1 + len(rows) // _RUN_ROWS)
        windows = 1 + self._bytes * len(rows) // len(self) // WINDOW_BYTES
        for picked in np.array_split(rng.permutation(len(runs)), min(windows, len(runs))):
            window = np.concatenate([runs[index] for index in np.sort(picked)])
            yield self._load(window), rng.permutation(len(window))

    @property
    def _bytes(self) -> int:
        return self.buyers.numbers.nbytes + self.buyers.slots.nbytes

    @cached_property
    def _resident(self) -> list[Tensor] | None:
        if isinstance(self.buyers.numbers, np.memmap) or isinstance(self.buyers.slots, np.memmap):
            return None
        if self.device.type == "cuda" and self._bytes > torch.cuda.mem_get_info(self.device)[0] // 2:
            return None
        return self._load(EVERY_ROW)

    def _load(self, rows: Rows) -> list[Tensor]:
        columns = (
            self.buyers.numbers,
            self.buyers.slots,
            self.design,
            self.weight,
            self.choice_set,
            self.outranked_by,
        )
        return [torch.as_tensor(column[rows], device=self.device) for column in columns]


def popularity_predictor(constants: Tensor) -> Predictor:
    """Return the model in which every buyer has these utilities."""
    return lambda buyers: Prediction(constants.repeat(len(buyers.dense), 1))
