"""The products of a market."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from gap_core.data.tables import Table


@dataclass(frozen=True)
class Designs(Table):
    """A table with a row for each product. Its reals are float64, and its price is the list price."""

    ids: Sequence[str]
    available_from: np.ndarray  # float64 [D]: the first period on sale, or -inf where none is stated
    available_until: np.ndarray  # float64 [D]: the last period on sale, or +inf
    cost: np.ndarray  # float64 [D]: of one unit, or NaN where it is not known

    @classmethod
    def of(
        cls,
        table: Table,
        ids: Sequence[str],
        dates: tuple[np.ndarray, np.ndarray] | None = None,
        cost: np.ndarray | None = None,
    ) -> Self:
        """Name a table's rows. Without `dates`, every design is on sale in every period."""
        first, last = dates or (np.full(table.rows, -np.inf), np.full(table.rows, np.inf))
        cost = np.full(table.rows, np.nan) if cost is None else cost
        return cls(table.attributes, table.columns, table.rows, ids, first, last, cost)

    def subset(self, rows: np.ndarray) -> Self:
        dates = self.available_from[rows], self.available_until[rows]
        return self.of(self.take(rows), [self.ids[row] for row in rows], dates, self.cost[rows])

    def places_among(self, subset: np.ndarray) -> np.ndarray:
        """Return each design's place in `subset`, or -1 for a design that is not in it."""
        places = np.full(self.rows, -1, np.int32)
        places[subset] = np.arange(len(subset))
        return places
