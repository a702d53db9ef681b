"""The market's size, by which volumes come to units and money."""

from dataclasses import dataclass, replace
from typing import Self

from gap_core.data.tables import Attribute
from gap_core.errors import InputError
from gap_core.model.costs import Costs
from gap_core.model.fitted_market import FittedMarket

PER_THOUSAND = "_per_1000"


@dataclass(frozen=True)
class Scale:
    """Where the market's size is unknown, figures are for each 1,000 purchases today, and their names say so."""

    purchases: float
    is_known: bool

    @classmethod
    def of(cls, fitted: FittedMarket, market_size: float | None) -> Self:
        size = market_size * fitted.region_share if market_size else fitted.units
        return cls(size * fitted.segment_share, True) if size else cls(1000.0, False)

    def name(self, figure: str) -> str:
        return figure if self.is_known else figure + PER_THOUSAND


def required_costs(fitted: FittedMarket, asker: str) -> Costs:
    if fitted.roles.price is None:
        raise InputError(f"{asker} needs a price. Name its column as `price` in the market file.")
    if fitted.costs is None:
        raise InputError(
            f"{asker} needs costs. In the market file, name their column as `cost`, or give a `margin` such as 0.25."
        )
    return fitted.costs


def cost_attribute(fitted: FittedMarket, name: str) -> Attribute:
    """A cost is read as a price is, in the same currency."""
    return replace(fitted.designs.attribute(fitted.roles.price or ""), name=name)


def cost_names(fitted: FittedMarket) -> list[str]:
    """Return the names under which a user may state a design's cost. An attribute keeps its own name."""
    taken = {each.name.casefold() for each in fitted.designs.attributes}
    return [name for name in (fitted.roles.cost, "cost") if name and name.casefold() not in taken]
