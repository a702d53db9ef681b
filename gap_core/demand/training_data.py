"""All that a fit may see of a market."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor

from gap_core.data.constants import LEAST_ROWS
from gap_core.data.market import Market
from gap_core.data.restating import restated
from gap_core.data.splits import Side, Split
from gap_core.data.tables import thinned
from gap_core.demand.choice_data import ChoiceData
from gap_core.demand.constants import PLAUSIBLE_MARGINS, VALIDATION_ROWS
from gap_core.demand.history.training import TrainingHistory
from gap_core.encoding import Encoders
from gap_core.encoding.layout import DesignLayout
from gap_core.errors import InputError


@dataclass(frozen=True)
class TrainingData:
    """A split's training choices and designs, encoded. Row numbers count within `choices`.

    The rows for fitting and validation are purchases. A second choice depends on the first through hidden tastes, so
    only those learn from it.
    """

    encoders: Encoders
    choices: ChoiceData
    fit_rows: np.ndarray
    validation_rows: np.ndarray
    layout: DesignLayout
    designs: Tensor  # [D, W]
    validation_designs: Tensor
    price: str | None  # the name of the designs' attribute that is their price
    brand: int | None  # the number of the attribute that is their brand
    better: Mapping[str, int]
    margin: float | None  # as stated, or as the costs have it
    history: TrainingHistory | None
    describes_buyers: bool  # whether they have any attribute but their region

    @classmethod
    def of(cls, market: Market, split: Split, encoders: Encoders, device: torch.device) -> Self:
        stated, market = market, restated(market, split)
        rows, existing = split.training_rows, split.designs(Side.FIT)
        weighted, validates = market.purchase_weights(rows) > 0, split.row_side[rows] == Side.VALIDATION
        if min(np.sum(weighted & validates), np.sum(weighted & ~validates)) < LEAST_ROWS:
            raise InputError(
                f"The split '{split.name}' of '{market.name}' leaves {len(np.unique(market.buyer_keys(rows)))} buyers "
                "to fit and validate on, which is too few. Add purchases, or check the `buyer_id` column."
            )

        def encoded(designs: np.ndarray) -> Tensor:
            return torch.as_tensor(encoders.designs.encode(market.designs.take(designs)), device=device)

        choices = ChoiceData.of(market, rows, existing, encoders.buyers, device)
        return cls(
            encoders,
            choices,
            np.flatnonzero(~validates & choices.is_purchase),
            thinned(np.flatnonzero(validates & choices.is_purchase), VALIDATION_ROWS),
            DesignLayout.of(encoders.designs, device),
            encoded(existing),
            encoded(split.designs(Side.VALIDATION)),
            market.roles.price,
            encoders.designs.positions.get(market.roles.brand or ""),
            market.roles.better,
            market.roles.margin or _usual_margin(market, split),
            TrainingHistory.of(stated, market, split, encoders, device) if market.history else None,
            market.describes_buyers,
        )

    @property
    def every_row(self) -> np.ndarray:
        return np.flatnonzero(self.choices.is_purchase)

    @property
    def launched(self) -> Tensor:
        """The period [D] in which a history first offers each design, counting from zero."""
        first = np.zeros(len(self.designs), int)
        if self.history:
            offers = self.history.offers
            designs, rows = np.unique(offers.design, return_index=True)
            first[designs] = offers.period[rows] - offers.period[0]
        return torch.as_tensor(first, device=self.designs.device)

    @property
    def brands(self) -> np.ndarray:
        """Numbers each design's brand [D]. A design with none is a brand of its own."""
        own = torch.eye(len(self.designs), device=self.designs.device) / 2
        return torch.cat([self.designs[:, self.brand_columns].nan_to_num(), own], 1).argmax(1).cpu().numpy()

    @property
    def brand_columns(self) -> Tensor:
        """Bool [W]."""
        return self.layout.owner == (-1 if self.brand is None else self.brand)


def _usual_margin(market: Market, split: Split) -> float | None:
    if market.roles.price is None:
        return None
    prices, sales = market.designs.columns[market.roles.price], market.sales(split.training_rows)
    if not (known := (prices > 0) & ~np.isnan(market.designs.cost) & (sales > 0)).any():
        return None
    margin = 1 - np.average(market.designs.cost[known] / prices[known], weights=sales[known])
    return float(margin) if PLAUSIBLE_MARGINS[0] <= margin <= PLAUSIBLE_MARGINS[1] else None
