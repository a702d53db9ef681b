"""A table of new designs, with their result columns."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from gap_core.config.settings import SearchSettings
from gap_core.data.tables import Table
from gap_core.io.text import fold
from gap_core.model.fitted_market import FittedMarket
from gap_core.planning.claims import results_of
from gap_core.planning.earnings import earnings_of
from gap_core.planning.sales import Scale
from gap_core.search.concepts import Concepts


def design_results(
    fitted: FittedMarket,
    designs: Table,
    searched: int,
    market_size: float | None,
    stated_costs: np.ndarray | None = None,
) -> dict[str, np.ndarray]:
    earnings = earnings_of(fitted, designs, Scale.of(fitted, market_size), stated_costs)
    return results_of(fitted, designs, searched) | earnings


def gap_results(
    fitted: FittedMarket, concepts: Concepts, settings: SearchSettings, market_size: float | None
) -> dict[str, np.ndarray]:
    """Return the result columns, and for a line-up each gap's share once the whole line-up is on sale."""
    results = design_results(fitted, gaps := concepts.gaps, concepts.searched, market_size)
    if settings.lineup:
        together = fitted.simulator.joined_by(fitted.model.value(gaps))
        results["share_in_lineup"] = together.current_shares[fitted.designs.rows :].cpu().numpy()
    return results


def with_results(frame: pl.DataFrame, results: Mapping[str, np.ndarray]) -> pl.DataFrame:
    """Append result columns. Where the user has a column of the same name, ours takes a prefix."""
    taken, columns = set(map(fold, frame.columns)), []
    for name, values in results.items():
        while fold(name) in taken:
            name = f"designgap_{name}"
        columns.append(
            pl.Series(name, values.tolist() if values.dtype == object else values, nan_to_null=True)
        )
    return frame.hstack(columns)
