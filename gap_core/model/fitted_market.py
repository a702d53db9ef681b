"""A fitted model facing its market's buyers and designs. Scoring, searching and planning need nothing else."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import torch
from torch import Tensor

from gap_core.data.availability import Availability
from gap_core.data.designs import Designs
from gap_core.data.market import Market, Roles
from gap_core.data.past_offers import PastOffers
from gap_core.data.restating import restated
from gap_core.data.splits import Side, Split
from gap_core.data.tables import Table, thinned
from gap_core.data.tasks import Rivals
from gap_core.demand.choice_simulator import ChoiceSimulator
from gap_core.demand.population import Population
from gap_core.demand.protocol import DemandModel
from gap_core.demand.tasks.sample import in_turn
from gap_core.demand.utility import Tastes, Valuations
from gap_core.encoding.brands import branded_columns
from gap_core.model.buyer_sample import BuyerSample
from gap_core.model.constants import ORDINARY_DESIGNS, PERIOD_BUYERS
from gap_core.model.costs import Costs, ImpliedPrices
from gap_core.model.distance import DesignDistance
from gap_core.model.gap_model import GapModel
from gap_core.model.level_distance import LevelDistance
from gap_core.model.periods import market_in
from gap_core.model.shown_costs import ShownCosts
from gap_core.networks.repeatability import repeatable

_SCORED_AT_ONCE = 4096


@dataclass(frozen=True)
class FittedMarket:
    """Buyers face the designs that are on sale in one period, at list prices."""

    model: GapModel
    roles: Roles
    designs: Designs  # those that the model was fitted to
    availability: Availability
    buyers: BuyerSample
    rows: np.ndarray  # the buyers who count: all of them, or a segment
    period: float | None  # None lets each buyer face the designs of their own period
    segment_share: float = 1.0
    region_share: float = 1.0  # of the period's sales, where the market is one region's
    units: float | None = None  # what the period's market sold in all, where the data holds totals
    # The part of a design's lost buyers who buy nothing instead. It is 0 where the market's size is taken as fixed.
    outside_share: float = 0.0
    price_ranges: np.ndarray | None = (
        None  # [D, 2]: the least and most that each has cost, in the period's money
    )
    # A market with a history has its past. It is then the market of some of its `sets`, taken from the `whole`.
    past: PastOffers | None = None
    sets: np.ndarray | None = None
    whole: "FittedMarket | None" = None
    line_ups: np.ndarray | None = (
        None  # bool [sets, D]: what buyers face, where there are tasks and no purchases
    )

    @classmethod
    def of(cls, model: GapModel, market: Market, split: Split) -> "FittedMarket":
        existing = split.designs(Side.FIT)
        with repeatable(model.device):
            demand, availability = model.part_worths, Availability.of(market, existing)
            buyers = (
                BuyerSample.of_part_worths(model, demand, market, split)
                if demand
                else BuyerSample.of(model, market)
            )
        if not len(market.choices):
            rows, line_ups = np.arange(len(buyers.weight)), market.line_ups()
            fitted = cls(
                model, market.roles, market.designs, availability, buyers, rows, 0.0, line_ups=line_ups
            )
            with repeatable(model.device):
                return replace(fitted, outside_share=fitted.simulator.population.outside_share)
        # Where only held-out designs were on sale, the model has no market to put a newcomer in.
        choice_set, offered = availability.choice_sets(buyers.period)
        counted = np.flatnonzero(offered.sum(1)[choice_set])
        designs, past = (
            restated(market, split).designs.subset(existing),
            PastOffers.of(market, split) if market.history else None,
        )
        return cls(
            model, market.roles, designs, availability, buyers, counted, split.today(market), past=past
        ).at()

    def at(self, period: float | None = None, region: int | None = None) -> "FittedMarket":
        """Return the market of a period, which is by default this one's. A history may be narrowed to one region."""
        period = self.period if period is None else period
        if self.past is None or period is None:
            return replace(self, period=period)
        return market_in(self.whole or self, self.past, self.past.sets_of(period, region))

    @property
    def rivals(self) -> Rivals:
        return self.roles.tasks.rivals if self.roles.tasks else "purchases"

    @cached_property
    def facing(self) -> np.ndarray:
        """Those of the `rows` who stand for the period's buyers."""
        if self.period is None or self.past:
            return self.rows
        return self.buyers.nearest(self.rows, self.period, PERIOD_BUYERS)

    @property
    def offered(self) -> np.ndarray:
        """Bool [sets, D]: the designs on sale in each choice set that the buyers face."""
        return self._choice_sets[1]

    def segment(self, chosen: np.ndarray) -> Self:
        """Return the market of only those buyers for whom `chosen` is true."""
        rows, weight = self.rows[chosen[self.rows]], self.buyers.weight
        if self.line_ups is not None:  # Some of them buy nothing more often than others do.
            weight = np.bincount(
                self.rows, weight[self.rows] * self.simulator.buying.cpu().numpy(), len(weight)
            )
        share = float(weight[rows].sum() / weight[self.rows].sum())
        return replace(self, rows=rows, segment_share=self.segment_share * share)

    @cached_property
    def simulator(self) -> ChoiceSimulator:
        return self._simulator(self.model.demand, self.buyers.tastes)

    @cached_property
    def hold_out_simulator(self) -> ChoiceSimulator | None:
        demand, tastes = self.model.hold_out_demand, self.buyers.hold_out_tastes
        return None if demand is None or tastes is None else self._simulator(demand, tastes)

    @cached_property
    def distance(self) -> DesignDistance:
        return (LevelDistance if self.roles.tasks else DesignDistance)(
            self.model, self.roles, self.branded_columns, self.on_sale
        )

    @cached_property
    def costs(self) -> Costs | None:
        """None where the market gives no price, or neither a cost nor a margin."""
        if self.roles.price and self.model.figures.get("cost_parts"):
            return ShownCosts.from_parts(ImpliedPrices(self.model, self.roles, self.designs, self.on_sale))
        return Costs.of(self.model, self.roles, self.designs, self.on_sale)

    @cached_property
    def on_sale(self) -> Tensor:
        """Bool [D]."""
        return torch.as_tensor(self._choice_sets[1].any(0), device=self.model.device)

    @cached_property
    def branded_columns(self) -> Tensor:
        model = self.model
        # A survey gives every brand every attribute, whatever today's few designs happen to have.
        designs = model.designs[:0] if self.rivals in ("designs", "shown") else model.designs
        return branded_columns(
            model.layout, designs, model.encoders.designs.positions.get(self.roles.brand or "")
        )

    def unbranded(self, designs: Tensor) -> Valuations:
        """Value encoded designs by their attributes, as if the market's average brand made them."""
        return self.model.demand.value_by_attributes(designs, self.branded_columns)

    @cached_property
    def newcomer_shares(self) -> Tensor:
        """What the designs on sale would each win as a newcomer of the average brand, with average luck."""
        rows = thinned(self.on_sale.nonzero()[:, 0].cpu().numpy(), ORDINARY_DESIGNS)
        return self.simulator.shares(self.unbranded(self.model.designs[rows]))

    @property
    def ordinary_share(self) -> float:
        return float(self.newcomer_shares.median())

    def score(self, designs: Table) -> dict[str, np.ndarray]:
        """Return the result columns, for designs that each enter the market alone."""
        parts = [self._score(block) for block in self.model.encode(designs).split(_SCORED_AT_ONCE)]
        columns = {name: torch.cat([part[name] for part in parts]).cpu().numpy() for name in parts[0]}
        return columns | {"nearest_design": np.array(self.designs.ids, object)[columns["nearest_design"]]}

    @cached_property
    def _choice_sets(self) -> tuple[np.ndarray, np.ndarray]:
        if self.line_ups is not None:
            return in_turn(self.facing, len(self.line_ups)), self.line_ups
        if self.past and self.sets is not None:
            return self.past.places(self.sets)[self.buyers.region[self.facing]], self.past.offered(
                self.sets, self.designs.rows
            )
        periods = self.buyers.period[self.facing]
        return self.availability.choice_sets(
            periods if self.period is None else np.full(len(periods), self.period)
        )

    def _simulator(self, demand: DemandModel, tastes: Tastes) -> ChoiceSimulator:
        choice_set, offered = self._choice_sets
        tastes = tastes.take(torch.as_tensor(self.facing, device=self.model.device))
        population = Population.of(tastes, self.buyers.weight[self.facing], choice_set)
        simulator = demand.mixture().simulator(population, offered)
        if self.model.part_worths and self.model.part_worths.can_buy_nothing:
            return simulator.with_nothing_at_zero()
        return simulator.with_outside(self.outside_share)

    def _score(self, designs: Tensor) -> dict[str, Tensor]:
        share, low, high, rho_squared = self.simulator.scores(self.model.demand.value(designs))
        nll, feasible = self.model.feasibility.judge(designs)
        return {
            "predicted_share": share,
            "predicted_share_low": low,
            "predicted_share_high": high,
            "rho_squared": rho_squared,
            "feasibility_nll": nll,
            "feasible": feasible,
            "nearest_design": self.distance.nearest(self.model.feasibility.complete(designs))[:, 0],
        }
