"""A fitted model facing its market's buyers: all that scoring and searching need."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import torch
from torch import Tensor

from gap_core.availability import Availability
from gap_core.market import Market, Roles
from gap_core.model.contest import Contest
from gap_core.model.gap_model import ChoiceModel, GapModel
from gap_core.model.logit import Crowd
from gap_core.model.training import thinned
from gap_core.schema import Table
from gap_core.search.distance import Ruler
from gap_core.splits import Side, Split

PANEL_ROWS, PANEL_CELLS = 100_000, 30_000_000


@dataclass(frozen=True)
class Panel:
    """The market's buyers, or a random sample of a large market's. Their choices are not kept."""

    buyers: Table
    weight: np.ndarray
    period: np.ndarray
    features: Tensor
    scout_features: Tensor | None
    person: np.ndarray | None = None  # equal for the rows of one buyer; None where each row is a buyer

    def people(self, rows: np.ndarray) -> float:
        """How many buyers these rows speak for. One who has most of the rows leaves little to the others."""
        if self.person is None or not len(rows):
            return len(rows)
        return len(rows) ** 2 / float(np.square(np.bincount(self.person[rows]), dtype=float).sum())


@dataclass(frozen=True)
class Arena:
    model: GapModel
    roles: Roles
    designs: Table  # the D existing designs
    design_ids: Sequence[str]
    availability: Availability
    panel: Panel
    rows: np.ndarray  # the panel's buyers who count: all of them, or a segment
    segment_share: float = 1.0

    @classmethod
    def of(cls, model: GapModel, market: Market, split: Split) -> Self:
        """Buyers of held-out designs are in the panel too, so that the market has its true proportions."""
        most = min(PANEL_ROWS, PANEL_CELLS // max(1, len(market.buyers.attributes)))
        rows, existing = thinned(np.flatnonzero(market.weight > 0), most), split.designs(Side.FIT)
        buyers = market.buyers.take(rows)
        encoded = model.encoders.buyers.encode(buyers)
        scout_features = model.scout.features(encoded) if model.scout else None
        person = np.unique(market.buyer_key[rows], return_inverse=True)[1].astype(np.int32)
        panel = Panel(
            model.encoders.buyers.without_rare_levels(buyers),
            market.weight[rows],
            market.period[rows],
            model.choice.features(encoded),
            scout_features,
            person if person.max() + 1 < len(rows) else None,
        )
        ids = [market.design_ids[index] for index in existing]
        availability = Availability.of(market, existing)
        # Where only held-out designs were on offer, the model has no market to put a newcomer in.
        choice_set, offered = availability.choice_sets(panel.period)
        counted = np.flatnonzero(offered.sum(1)[choice_set])
        return cls(model, market.roles, market.designs.take(existing), ids, availability, panel, counted)

    def segment(self, chosen: np.ndarray) -> Self:
        """The arena of only those panel buyers for whom `chosen` is true."""
        rows, weight = self.rows[chosen[self.rows]], self.panel.weight
        return replace(
            self,
            rows=rows,
            segment_share=self.segment_share * float(weight[rows].sum() / weight[self.rows].sum()),
        )

    @cached_property
    def contest(self) -> Contest:
        return self._contest(self.model.choice, self.panel.features)

    @cached_property
    def scout_contest(self) -> Contest:
        assert self.model.scout is not None and self.panel.scout_features is not None
        return self._contest(self.model.scout, self.panel.scout_features)

    @cached_property
    def ruler(self) -> Ruler:
        return Ruler(self.model, self.roles.price, self.roles.brand)

    @cached_property
    def ordinary_share(self) -> float:
        """The median design's share of those buyers here who could choose it."""
        if self.segment_share == 1:
            return self.model.thresholds.ordinary_share
        crowd, offered = self.contest.crowd, self.contest.lineup.offered
        reach = offered.new_zeros(len(offered)).index_add_(0, crowd.choice_set, crowd.weight) @ offered
        return float((self.contest.current_shares / reach).nanmedian())

    def _contest(self, choice: ChoiceModel, features: Tensor) -> Contest:
        choice_set, offered = self.availability.choice_sets(self.panel.period[self.rows])
        features = features[torch.as_tensor(self.rows, device=features.device)]
        return Contest(Crowd.of(features, self.panel.weight[self.rows], choice_set), choice.lineup(offered))

    def score(self, designs: Table) -> dict[str, np.ndarray]:
        """The result columns, for designs that each enter the market alone."""
        parts = [self._score(block) for block in self.model.encode(designs).split(4096)]
        columns = {name: torch.cat([part[name] for part in parts]).cpu().numpy() for name in parts[0]}
        return columns | {"nearest_design": np.array(self.design_ids, object)[columns["nearest_design"]]}

    def _score(self, designs: Tensor) -> dict[str, Tensor]:
        share, low, high, rho_squared = self.contest.scores(self.model.choice.demand.offers(designs))
        nll, feasible = self.model.feasibility.judge(designs)
        return {
            "predicted_share": share,
            "predicted_share_low": low,
            "predicted_share_high": high,
            "rho_squared": rho_squared,
            "feasibility_nll": nll,
            "feasible": feasible,
            "nearest_design": self.ruler.nearest(self.model.completed(designs))[:, 0],
        }
