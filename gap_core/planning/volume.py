"""The source of volume, or diversion, which is whose buyers a newcomer takes."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from gap_core.data.tables import Table


@dataclass(frozen=True)
class SourceOfVolume:
    """`losses` are the shares that the other designs would have without the newcomer, less those with it."""

    design_ids: Sequence[str]
    brands: Sequence[str | None]
    losses: np.ndarray
    own_brand: str | None

    @property
    def gain(self) -> float:
        return float(self.losses.sum())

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
        }


def brands_of(designs: Table, brand: str | None) -> list[str | None]:
    labels = [designs.label(brand, row) if brand else None for row in range(designs.rows)]
    return [None if label is None else str(label) for label in labels]
