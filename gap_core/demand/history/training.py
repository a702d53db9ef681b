"""All that a fit may see of a market's history."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch
from torch import Tensor

from gap_core.data.indices import indices
from gap_core.data.market import Market
from gap_core.data.restating import count_scale
from gap_core.data.splits import Side, Split
from gap_core.demand.history.offers import OfferData
from gap_core.encoding import Encoders


@dataclass(frozen=True)
class TrainingHistory:
    """Each array has a row for each of the M `offers`."""

    offers: OfferData
    regions: int
    controls: np.ndarray  # [M, K]: the numbers that change within a design, restated
    instruments: np.ndarray  # [M, I]
    price_levels: np.ndarray  # the log of the index that each price was divided by
    potential_buyers: np.ndarray  # in the units of the sales, or NaN
    restated: Sequence[str]  # the attributes, other than the price, that progress
    versions: Callable[[np.ndarray], Tensor]  # encodes the designs as they were in some of the offers

    @classmethod
    def of(
        cls, stated: Market, market: Market, split: Split, encoders: Encoders, device: torch.device
    ) -> Self:
        """`market` is the `stated` one, restated. Sales count so that the average purchase weighs one."""
        assert market.history is not None and stated.history is not None
        history, rows, today = market.history, split.training_offers(market), split.today(market)
        offers = OfferData.of(market, rows, split.designs(Side.FIT), encoders.conditions, today)
        sales, training = market.offer_sales(split.training_rows)[rows], split.training_rows
        per_weight = market.purchase_count(training) / sales.sum()
        levels, price = indices(stated, today).columns, market.roles.price
        changing = (
            each.name for each in stated.history.specifications.attributes if each.kind != "categorical"
        )
        return cls(
            replace(offers, sales=sales * per_weight),
            len(history.regions),
            _logged([history.specifications.columns[name][rows] for name in changing], len(rows)),
            _logged([column[rows] for column in history.instruments.columns.values()], len(rows)),
            np.log(levels[price][offers.choice_set]) if price else np.zeros(len(rows)),
            history.potential_buyers[offers.choice_set] * count_scale(stated, split) * per_weight,
            [name for name in levels if name != price],
            lambda some: torch.as_tensor(
                encoders.designs.encode(market.offered_designs(rows[some])), device=device
            ),
        )


def _logged(columns: list[np.ndarray], rows: int) -> np.ndarray:
    """Take the log of each column that is positive throughout, as a price answers to it in proportion."""
    logged = (each if (each <= 0).any() else np.log(each) for each in columns)
    return np.column_stack(
        [np.zeros((rows, 0)), *(each / (np.nanstd(each) or 1) for each in logged if not np.isnan(each).all())]
    )
