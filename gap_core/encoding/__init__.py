"""Typed tables to numbers, with statistics from training rows only."""

from dataclasses import dataclass
from typing import Self

from gap_core.data.market import Market
from gap_core.data.splits import Side, Split
from gap_core.encoding.buyers import BuyerEncoder
from gap_core.encoding.designs import DesignEncoder


@dataclass(frozen=True)
class Encoders:
    buyers: BuyerEncoder
    designs: DesignEncoder

    @classmethod
    def fit(cls, market: Market, split: Split) -> Self:
        purchases = split.training_rows[market.choices.rank[split.training_rows] == 1]
        return cls(
            BuyerEncoder.fit(market.buyers, market.choices.buyer[purchases], market.buyers.key),
            DesignEncoder.fit(market.designs.take(split.designs(Side.FIT))),
        )

    def summary(self) -> dict[str, int]:
        return {
            "buyer_attributes": len(self.buyers.attributes),
            "buyer_inputs": self.buyers.layout.width,
            "embedded_categories": self.buyers.layout.embedded,
            "design_attributes": len(self.designs.attributes),
            "design_inputs": self.designs.width,
        }
