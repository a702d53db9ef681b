"""Typed tables to numbers, with statistics from training rows only."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from gap_core.data.market import Market
from gap_core.data.restating import restated
from gap_core.data.splits import Side, Split
from gap_core.data.tasks import Tasks
from gap_core.encoding.buyers import BuyerEncoder
from gap_core.encoding.designs import DesignEncoder
from gap_core.encoding.shown import encoder_of_shown, with_shown


@dataclass(frozen=True)
class Encoders:
    buyers: BuyerEncoder
    designs: DesignEncoder  # in today's terms, where the market has a history
    conditions: DesignEncoder | None = None

    @classmethod
    def fit(cls, market: Market, split: Split) -> Self:
        if market.tasks:
            return cls._of_tasks(market, market.tasks.take(split.training_tasks), split)
        purchases = split.training_rows[market.choices.rank[split.training_rows] == 1]
        conditions = market.history.conditions.take(split.training_offers(market)) if market.history else None
        return cls(
            BuyerEncoder.fit(market.buyers, market.choices.buyer[purchases], market.buyers.key),
            DesignEncoder.fit(restated(market, split).designs.take(split.designs(Side.FIT))),
            DesignEncoder.fit(conditions) if conditions and conditions.attributes else None,
        )

    @classmethod
    def _of_tasks(cls, market: Market, tasks: Tasks, split: Split) -> Self:
        """The buyers are the purchasers where anything is known of those, and otherwise the people who answered."""
        buyers, rows = tasks.buyers, np.unique(tasks.buyer)
        if len(market.choices) and market.describes_buyers:
            buyers, rows = market.buyers, market.choices.buyer[split.training_rows]
        if len(market.choices):
            designs = with_shown(
                market.designs.take(split.designs(Side.FIT)), tasks.shown, market.roles.price
            )
        else:
            designs = encoder_of_shown(tasks.shown)
        conditions = DesignEncoder.fit(tasks.conditions) if tasks.conditions.attributes else None
        return cls(BuyerEncoder.fit(buyers, rows, buyers.key), designs, conditions)

    def summary(self) -> dict[str, int]:
        return {
            "buyer_attributes": len(self.buyers.attributes),
            "buyer_inputs": self.buyers.layout.width,
            "embedded_categories": self.buyers.layout.embedded,
            "design_attributes": len(self.designs.attributes),
            "design_inputs": self.designs.width,
        }
