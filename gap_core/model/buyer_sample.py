"""The buyers that a fitted study keeps, so that it can answer questions without the market's files."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch

from gap_core.data.groups import group_leaders
from gap_core.data.market import Market
from gap_core.data.splits import Split
from gap_core.data.tables import Table, thinned
from gap_core.demand.protocol import tastes_of
from gap_core.demand.tasks.demand import PartWorthDemand, as_tastes
from gap_core.demand.tasks.sample import Sample
from gap_core.demand.utility import Tastes
from gap_core.model.constants import PERIOD_BUYERS, SAMPLE_BUYERS, SAMPLE_CELLS
from gap_core.model.gap_model import GapModel


@dataclass(frozen=True)
class BuyerSample:
    """The buyer of each purchase, or of a random sample of a large market's. What they chose is not kept."""

    attributes: Table
    weight: np.ndarray
    period: np.ndarray
    region: np.ndarray  # zeros where the market has no regions
    are_groups: bool  # whether each row stands for as many buyers as its weight, as a total does
    person: np.ndarray | None  # equal for the rows of one buyer; None where each row is another buyer
    tastes: Tastes
    hold_out_tastes: Tastes | None

    @classmethod
    def of(cls, model: GapModel, market: Market) -> Self:
        """Buyers of held-out designs are included too, so that the market has its true proportions."""
        most = min(SAMPLE_BUYERS, SAMPLE_CELLS // max(1, len(market.buyers.attributes)))
        rows = np.flatnonzero(market.purchase_weights() > 0)
        region = (
            market.history.region[market.choices.choice_set]
            if market.history
            else np.broadcast_to(np.int32(0), len(market.choices))
        )
        # However small a region is, it keeps a buyer. Where nothing else is known of buyers, one stands for them all.
        latest = (
            rows[group_leaders(region[rows], market.choices.period[rows])] if market.history else rows[:0]
        )
        are_alike = market.history is not None and not market.describes_buyers
        rows = np.union1d(latest, thinned(rows, 0 if are_alike else most))
        attributes = market.buyers.take(market.choices.buyer[rows])
        encoded, hold_out = model.encoders.buyers.encode(attributes), model.hold_out_demand
        person = np.unique(market.buyer_keys(rows), return_inverse=True)[1].astype(np.int32)
        return cls(
            attributes if market.roles.quantity else model.encoders.buyers.without_rare_levels(attributes),
            market.weights(rows),
            market.choices.period[rows],
            region[rows],
            are_alike or market.roles.quantity is not None,
            person if person.max() + 1 < len(rows) else None,
            tastes_of(model.demand.tastes, encoded, model.device),
            tastes_of(hold_out.tastes, encoded, model.device) if hold_out else None,
        )

    @classmethod
    def of_part_worths(cls, model: GapModel, demand: PartWorthDemand, market: Market, split: Split) -> Self:
        """Each row is one draw of somebody's tastes."""
        sample = Sample.of(demand.people, model.encoders.buyers, market, split)
        count = len(sample.person)
        return cls(
            model.encoders.buyers.without_rare_levels(sample.attributes.take(sample.person)),
            np.ones(count, np.float32),
            np.zeros(count) if sample.purchase is None else market.choices.period[sample.purchase],
            np.broadcast_to(np.int32(0), count),
            False,
            None if market.roles.quantity and market.describes_buyers else sample.person.astype(np.int32),
            as_tastes(demand.people, sample.part_worths),
            None,
        )

    def to(self, device: torch.device) -> Self:
        hold_out = None if self.hold_out_tastes is None else self.hold_out_tastes.to(device)
        return replace(self, tastes=self.tastes.to(device), hold_out_tastes=hold_out)

    def nearest(self, rows: np.ndarray, period: float, count: int) -> np.ndarray:
        """Return those of `rows` who bought in this period, and in the nearest others until there are this many."""
        if len(rows) <= count:
            return rows
        apart = np.abs(self.period[rows] - period)
        return rows[apart <= np.partition(apart, count)[count]]

    def near(self, period: float, regions: np.ndarray) -> np.ndarray:
        """Return the rows who stand for these regions' buyers in a period. Totals need no other period's."""
        count = 0 if self.are_groups else PERIOD_BUYERS // len(regions)
        return np.sort(
            np.concatenate(
                [self.nearest(np.flatnonzero(self.region == each), period, count) for each in regions]
            )
        )

    def people(self, rows: np.ndarray) -> float:
        """Return how many buyers these rows speak for. One who has most of the rows leaves little to the others."""
        if self.are_groups:
            return float(self.weight[rows].sum())
        if self.person is None or not len(rows):
            return len(rows)
        return len(rows) ** 2 / float(np.square(np.bincount(self.person[rows]), dtype=float).sum())
