"""Whether a design's purchases really differ between periods or regions, or merely scatter."""

from functools import cached_property

import numpy as np
import polars as pl

from gap_core.data.tables import thinned

_MOST_ROWS = 200_000
_SHUFFLES = 30
_LEAST_DEVIATIONS = 6  # above the shuffles' mean, which mere scatter all but never reaches
_FEWEST_ODD_ROWS = 5  # fewer may be slips of the pen


class Variation:
    """A permutation test of how much lies between the cells of a design, against shuffles of its rows."""

    def __init__(self, design: np.ndarray, cell: np.ndarray) -> None:
        rows = thinned(np.arange(len(design)), _MOST_ROWS)
        self._rows = rows[np.argsort(design[rows], kind="stable")]
        self._design, self._cell = design[self._rows], np.unique(cell[self._rows], return_inverse=True)[1]

    @cached_property
    def _shuffled(self) -> list[np.ndarray]:
        rng = np.random.default_rng(0)
        return [self._cell[np.argsort(self._design + rng.random(len(self._rows)))] for _ in range(_SHUFFLES)]

    def is_real(self, values: np.ndarray, real: bool) -> bool:
        """Numbers count by their rank within the design, and labels by whether they are its commonest."""
        value = pl.col("value")
        is_odd = value != value.mode().min()
        score = value.rank() / value.count() if real else is_odd.cast(pl.Float64)
        rows = pl.DataFrame({"design": self._design, "value": values[self._rows]}).fill_nan(None)
        found = rows.select(score=(score - score.mean()).over("design"), odd=is_odd.over("design"))
        if found["odd"].sum() < _FEWEST_ODD_ROWS:
            return False
        known, scores = found["score"].is_not_null().to_numpy(), found["score"].drop_nulls().to_numpy()

        def between(cell: np.ndarray) -> float:
            return float(
                (np.bincount(cell[known], scores) ** 2 / np.maximum(np.bincount(cell[known]), 1)).sum()
            )

        by_chance = np.array(list(map(between, self._shuffled)))
        return bool(between(self._cell) > by_chance.mean() * (1 + 1e-9) + _LEAST_DEVIATIONS * by_chance.std())
