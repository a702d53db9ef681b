"""The notes that come with an answer."""

from dataclasses import replace

import numpy as np
from torch import Tensor

from gap_core.data.tables import Table
from gap_core.ingest.periods import show_period
from gap_core.io.text import listed
from gap_core.model.fitted_market import FittedMarket
from gap_core.planning.accounts import prices_of
from gap_core.planning.changes import Changes
from gap_core.planning.constants import NOTICEABLE_PRICE_LEVEL
from gap_core.planning.price_effect import PriceEffect, supported_prices


def effect_note(fitted: FittedMarket, effect: PriceEffect) -> str:
    """Give the price effect as the verdict does: as an elasticity, which is milder than the slope of utility."""
    elasticity = fitted.model.figures.get("price_elasticity") or effect.slopes.usual
    spread = fitted.model.figures["elasticity_spread"] if fitted.roles.tasks else effect.slopes.spread
    source = replace(effect, slopes=effect.slopes._replace(usual=elasticity, spread=spread)).note
    return f"{source} It is the average elasticity in today's market: 1% dearer, about {-elasticity:.1f}% less share."


def market_note(fitted: FittedMarket, market_size: float | None) -> str | None:
    """Say which period and regions of a history an answer is about, or that it is about no real market."""
    roles, past = fitted.roles, fitted.past
    if fitted.rivals == "shown":
        return (
            "The market here is a typical task of the survey. Its designs are profiles that were shown, and no "
            "products, so no gap is claimed. Name today's market as `designs` in the market file."
        )
    if not past or fitted.sets is None or fitted.period is None:
        return None
    regions = [past.regions[each] for each in past.region[fitted.sets]]
    parts = [f"{roles.period} {show_period(fitted.period, roles.period_is_date)}"] if roles.period else []
    if roles.region:
        parts.append(
            f"{roles.region} '{regions[0]}'" if len(regions) == 1 else f"{len(regions):,} regions together"
        )
    if not parts:
        return None
    basis = (
        " Units and money are for that one period."
        if roles.period and fitted.units and not market_size
        else ""
    )
    return f"The market is that of {', '.join(parts)}.{basis}"


def how_to_let_it_grow(fitted: FittedMarket) -> str:
    return "" if fitted.roles.tasks else " `potential_buyers` in the market file would change that."


def off_sale_notes(fitted: FittedMarket, changes: Changes) -> list[str]:
    named = sorted({*changes.dropped, *changes.originals.values()})
    names = [changes.ids[index] for index in named if not fitted.on_sale[index]]
    if not names or fitted.period is None:
        return []
    period = show_period(fitted.period, fitted.roles.period_is_date)
    return [
        f"Not on sale in {period}: {listed(names)}. Dropping one changes nothing, and editing one brings it back."
    ]


def design_notes(
    fitted: FittedMarket, name: str, design: Table, vector: Tensor, feasible: bool, is_new: bool
) -> list[str]:
    model, notes = fitted.model, []
    attributes = model.encoders.designs.attributes
    unknown = [
        each.name
        for each, known in zip(attributes, model.layout.known(vector)[0].tolist(), strict=True)
        if not known
    ]
    if is_new and (blank := [each for each in unknown if design.label(each, 0) is None]):
        notes.append(
            f"'{name}' gives no {listed(blank)}, so the model infers what is missing from its other attributes."
        )
    notes += [
        f"'{name}' has the {each} '{label}', which the model has never seen."
        for each in unknown
        if (label := design.label(each, 0))
    ]
    if not feasible:
        worst = attributes[int(model.feasibility.misfit(vector).argmax())]
        notes.append(
            f"'{name}' does not look buildable: its {worst.name} does not fit the rest. Its share is an extrapolation."
        )
    return notes


def price_notes(fitted: FittedMarket, changes: Changes, shares: np.ndarray) -> list[str]:
    """Say where prices move further than the model can follow. `shares` are those before the scenario."""
    if not fitted.roles.price:
        return []
    (before, after), notes = prices_of(fitted, changes), []
    replaced = {
        original: index
        for index, original in changes.originals.items()
        if (index == original or original in changes.dropped) and before[original] > 0 and after[index] >= 0
    }
    level = sum(
        shares[original] * (after[index] / before[original] - 1) for original, index in replaced.items()
    )
    if not fitted.outside_share and abs(level) >= NOTICEABLE_PRICE_LEVEL:
        notes.append(
            f"The general price level moves by {level:+.1%}, but the market's size is held fixed: nobody starts or "
            f"stops buying.{how_to_let_it_grow(fitted)}"
        )
    if not fitted.costs:
        return notes
    low, high = supported_prices(fitted).T
    if beyond := [
        changes.ids[index] for old, index in replaced.items() if not low[old] <= after[index] <= high[old]
    ]:
        notes.append(
            f"Priced beyond what the data supports, so the profit is an extrapolation: {listed(beyond)}."
        )
    if unpriced := [changes.ids[index] for index in np.flatnonzero(np.isnan(after))]:
        notes.append(
            f"Left out of the totals of revenue and profit, for having no price: {listed(unpriced)}."
        )
    return notes
