"""All that a planner is told about tastes in a market with tasks."""

from typing import Any

from gap_core.model.fitted_market import FittedMarket
from gap_core.planning.part_worths import PartWorths
from gap_core.planning.worth import worth_table


def taste_summary(fitted: FittedMarket) -> dict[str, Any]:
    summary, slopes = PartWorths.of(fitted).summary(), fitted.model.demand.price_slopes()
    # Without a clear dislike of price, a part-worth has no value in money.
    has_money = slopes is not None and slopes.usual < -2 * slopes.spread
    rows = (
        worth_table(fitted, {}, fitted.model.figures["shown"]).drop("charged").to_dicts() if has_money else []
    )
    return summary | {"willingness_to_pay": rows}
