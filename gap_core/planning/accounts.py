"""A scenario's units, revenue and profit, for designs and for brands."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor

from gap_core.model.costs import Costs
from gap_core.model.fitted_market import FittedMarket
from gap_core.planning.changes import Changes
from gap_core.planning.intervals import Outcomes, errors_of
from gap_core.planning.sales import Scale


@dataclass(frozen=True)
class Accounts:
    """For each figure, by its column's name, its outcomes before and after. A row is a design of the scenario."""

    figures: dict[str, tuple[Outcomes, Outcomes]]
    costs: dict[str, np.ndarray]  # the columns of unit costs

    @classmethod
    def of(
        cls,
        fitted: FittedMarket,
        changes: Changes,
        vectors: Mapping[int, Tensor],
        volumes: tuple[Outcomes, Outcomes],
        scale: Scale,
    ) -> Self:
        if not (scale.is_known or fitted.costs or fitted.outside_share):
            return cls({}, {})
        was, now = (each * scale.purchases for each in volumes)
        figures = {scale.name("units"): (was, now)}
        if not fitted.roles.price:
            return cls(figures, {})
        old_price, price = (Outcomes(each, each[:, None]) for each in prices_of(fitted, changes))
        figures[scale.name("revenue")] = was * old_price, now * price
        if not fitted.costs:
            return cls(figures, {})
        old_cost, cost = _costs(fitted, fitted.costs, changes, vectors, price.values)
        figures[scale.name("profit")] = was * (old_price - old_cost), now * (price - cost)
        existed = np.arange(len(changes.ids)) < changes.existing
        return cls(
            figures, {"cost_before": np.where(existed, old_cost.values, np.nan)} | cost.columns("cost_after")
        )

    def summed(self, old_groups: list[int], groups: list[int], count: int) -> Accounts:
        """A design that has no price adds nothing to the money."""

        def total(each: Outcomes, places: list[int]) -> Outcomes:
            return Outcomes(np.nan_to_num(each.values), np.nan_to_num(each.draws)).summed(places, count)

        figures = {
            name: (total(was, old_groups), total(now, groups)) for name, (was, now) in self.figures.items()
        }
        return Accounts(figures, {})

    def columns(self) -> dict[str, np.ndarray]:
        columns = dict(self.costs)
        for name, (was, now) in self.figures.items():
            columns |= {f"{name}_before": was.values} | now.columns(f"{name}_after")
            columns |= (now - was).columns(f"{name}_change")
        return columns


def prices_of(fitted: FittedMarket, changes: Changes) -> tuple[np.ndarray, np.ndarray]:
    """Return each design's price before and after. One that is added had none, which counts as zero."""
    name = fitted.roles.price or ""
    before = np.pad(fitted.designs.columns[name], (0, len(changes.ids) - changes.existing))
    after = before.copy()
    after[list(changes.designs)] = [design.columns[name][0] for design in changes.designs.values()]
    return before, after


def _costs(
    fitted: FittedMarket, costs: Costs, changes: Changes, vectors: Mapping[int, Tensor], prices: np.ndarray
) -> tuple[Outcomes, Outcomes]:
    """Return each design's unit cost before and after. A version shares the error in its original's."""
    parts, inherited, count = [costs.existing], dict[int, int](), changes.existing
    for slot, (index, vector) in enumerate(vectors.items(), count):
        price, stated = costs.margins.new_tensor([[prices[index]], [changes.costs.get(index, np.nan)]])
        if (original := changes.originals.get(index)) is None:
            estimate = costs.of_new(vector, price, fitted.model.demand.value(vector))
        else:
            estimate = costs.of_versions(torch.tensor([original], device=vector.device), vector)
            inherited |= {} if index in changes.costs else {slot: original}
        parts.append(estimate.unless(stated))
    cost, spread = map(torch.cat, zip(*parts, strict=True))
    drawn = Outcomes.of(cost, cost[:, None] * errors_of(spread, inherited, seed=2).exp())
    before = np.arange(len(changes.ids)).clip(max=count - 1)
    after = before.copy()
    after[list(vectors)] = np.arange(count, len(cost))
    was, now = (Outcomes(drawn.values[rows], drawn.draws[rows]) for rows in (before, after))
    was.values[count:], was.draws[count:] = 0, 0  # An added design had no cost before.
    return was, now
