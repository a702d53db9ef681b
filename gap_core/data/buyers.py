"""The people who choose."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from gap_core.data.tables import Table


@dataclass(frozen=True)
class Buyers(Table):
    """A table with a row for each person or group, as they were when they chose. Its reals are float32.

    Someone whose attributes were recorded twice has two rows with the same key.
    """

    weight: np.ndarray  # float32 [rows]: the survey weight
    key: np.ndarray  # uint64 [rows]: a hash of who it is, which stays the same as rows are added

    @classmethod
    def of(cls, table: Table, weight: np.ndarray, key: np.ndarray) -> Self:
        return cls(table.attributes, table.columns, table.rows, weight, key)

    def people(self) -> int:
        """Count the distinct keys. Sorting them is many times quicker than `np.unique`, which hashes."""
        return 1 + int(np.count_nonzero(np.diff(np.sort(self.key))))
