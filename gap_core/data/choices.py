"""Who chose what, and out of which choice set."""

from dataclasses import dataclass

import numpy as np

NO_DESIGN = -1


@dataclass(frozen=True)
class Choices:
    """Each row says that a buyer took the offer of a design in a choice set, `count` times.

    A choice of rank 1 is a purchase. A choice of rank 2 is what the buyer would otherwise have taken, and so
    on. It stands in the row after the one that it ranks below.
    """

    buyer: np.ndarray  # int32 [N]: a row of the buyers
    choice_set: np.ndarray  # int32 [N]
    design: np.ndarray  # int32 [N]: a row of the designs
    count: np.ndarray  # float32 [N]
    rank: np.ndarray  # int8 [N]
    period: np.ndarray  # float64 [N]: zero where the market has no periods; a date counts days since 1970

    def __post_init__(self) -> None:
        lower = np.flatnonzero(self.rank != 1)
        continues = (lower > 0) & (self.rank[lower] == self.rank[lower - 1] + 1)
        for column in (self.buyer, self.choice_set):
            continues &= column[lower] == column[lower - 1]
        if not continues.all():
            raise ValueError(f"Choice {lower[~continues][0]} does not follow the choice that it ranks below.")

    def __len__(self) -> int:
        return len(self.design)

    def followed_by(self, second_choices: np.ndarray) -> "Choices":
        """Put a row of rank 2 after each of these purchases whose second choice is not `NO_DESIGN`."""
        rows = np.repeat(np.arange(len(self)), 1 + (second_choices != NO_DESIGN))
        is_second = np.append(False, rows[1:] == rows[:-1])
        design = np.where(is_second, second_choices[rows], self.design[rows]).astype(np.int32)
        rank = 1 + is_second.astype(np.int8)
        return Choices(
            self.buyer[rows], self.choice_set[rows], design, self.count[rows], rank, self.period[rows]
        )

    def outranked_by(self, rows: np.ndarray) -> np.ndarray:
        """Return the designs [rows, lowest rank - 1] that each buyer ranked higher, padded with `NO_DESIGN`."""
        ranks = self.rank[rows, None]
        steps = np.arange(1, ranks.max(initial=1))
        return np.where(steps < ranks, self.design[np.maximum(rows[:, None] - steps, 0)], NO_DESIGN)
