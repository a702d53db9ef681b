"""Typed tables to numbers, with statistics from training rows only."""

from dataclasses import dataclass
from typing import Self

from gap_core.data.market import Market
from gap_core.data.restating import restated
from gap_core.data.splits import Side, Split
from gap_core.encoding.buyers import BuyerEncoder
from gap_core.encoding.designs import DesignEncoder


@dataclass(frozen=True)
class Encoders:
    buyers: BuyerEncoder
    designs: DesignEncoder  # in today's terms, where the market has a history
    conditions: DesignEncoder | None = None

    @classmethod
    def fit(cls, market: Market, split: Split) -> Self:
        purchases = split.training_rows[market.choices.rank[split.training_rows] == 1]
        conditions = market.history.conditions.take(split.training_offers(market)) if market.history else None
        return cls(
            BuyerEncoder.fit(market.buyers, market.choices.buyer[purchases], market.buyers.key),
            DesignEncoder.fit(restated(market, split).designs.take(split.designs(Side.FIT))),
            DesignEncoder.fit(conditions) if conditions and conditions.attributes else None,
        )

    def summary(self) -> dict[str, int]:
        return {
            "buyer_attributes": len(self.buyers.attributes),
            "buyer_inputs": self.buyers.layout.width,
            "embedded_categories": self.buyers.layout.embedded,
            "design_attributes": len(self.designs.attributes),
            "design_inputs": self.designs.width,
        }
