"""What shares come to in units and in money."""

import numpy as np

from gap_core.demand.price import revenue
from gap_core.model.fitted_market import FittedMarket


def sales(
    fitted: FittedMarket, shares: np.ndarray, prices: np.ndarray | None, market_size: float | None
) -> dict[str, np.ndarray]:
    """Return `units` where the market's size is known, and `revenue` where the prices are known too."""
    if not market_size:
        return {}
    units = shares.astype(np.float64) * market_size * fitted.segment_share
    return {"units": units} if prices is None else {"units": units, "revenue": revenue(units, prices)}
