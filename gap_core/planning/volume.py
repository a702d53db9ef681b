"""The source of volume, or diversion, which is whose buyers a newcomer takes."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from gap_core.data.tables import Table
from gap_core.demand.choice_simulator import ChoiceSimulator

# These stand in a table where a design would.
NOTHING, OTHERS = "(buying nothing)", "(all other designs)"


@dataclass(frozen=True)
class SourceOfVolume:
    """`losses` are what the other designs would sell without the newcomer, less what they sell with it.

    Every figure is a share of the market that has the newcomer.
    """

    design_ids: Sequence[str]
    brands: Sequence[str | None]
    losses: np.ndarray
    own_brand: str | None
    new_to_market: float | None = (
        None  # won from those who would buy nothing; None where the market's size is fixed
    )

    @property
    def gain(self) -> float:
        return float(self.losses.sum()) + (self.new_to_market or 0.0)

    @property
    def by_brand(self) -> dict[str, float]:
        totals: dict[str, float] = defaultdict(float)
        for brand, loss in zip(self.brands, self.losses.tolist(), strict=True):
            if brand is not None:
                totals[brand] += loss
        return dict(sorted(totals.items(), key=lambda item: -item[1]))

    @property
    def net_gain(self) -> float | None:
        """The gain less its own brand's losses; None where it has no brand."""
        return None if self.own_brand is None else self.gain - self.by_brand.get(self.own_brand, 0.0)

    def summary(self, most: int = 5) -> dict[str, Any]:
        largest = np.argsort(-self.losses, kind="stable")[:most]
        return {
            "gain": self.gain,
            "own_brand": self.own_brand,
            "net_gain": self.net_gain,
            "designs": [
                {"name": self.design_ids[index], "loss": float(self.losses[index])} for index in largest
            ],
            "brands": [{"name": brand, "loss": loss} for brand, loss in list(self.by_brand.items())[:most]],
        } | ({} if self.new_to_market is None else {"new_to_market": self.new_to_market})


def new_to_market(without: ChoiceSimulator, launched: ChoiceSimulator) -> float | None:
    return 1 - without.market_volume / launched.market_volume if launched.population.outside_share else None


def brands_of(designs: Table, brand: str | None) -> list[str | None]:
    labels = [designs.label(brand, row) if brand else None for row in range(designs.rows)]
    return [None if label is None else str(label) for label in labels]
