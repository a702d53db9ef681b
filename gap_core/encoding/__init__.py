"""Typed tables to numbers, with statistics from training rows only."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from gap_core.encoding.buyers import BuyerEncoder
from gap_core.encoding.designs import DesignEncoder
from gap_core.market import Market
from gap_core.splits import Side, Split
from gap_core.storage import load_bundle, save_bundle


@dataclass(frozen=True)
class Encoders:
    buyers: BuyerEncoder
    designs: DesignEncoder

    @classmethod
    def fit(cls, market: Market, split: Split) -> Self:
        return cls(
            BuyerEncoder.fit(market.buyers, split.training_rows, market.buyer_key),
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

    def to_fields(self) -> dict[str, Any]:
        return {"buyers": self.buyers.to_fields(), "designs": self.designs.to_fields()}

    @classmethod
    def from_fields(cls, fields: dict[str, Any]) -> Self:
        return cls(BuyerEncoder.from_fields(fields["buyers"]), DesignEncoder.from_fields(fields["designs"]))

    def save(self, folder: Path) -> None:
        save_bundle(folder, "statistics", self.to_fields(), {})

    @classmethod
    def load(cls, folder: Path) -> Self:
        return cls.from_fields(load_bundle(folder, "statistics")[0])
