"""Fits demand to a market's tasks, and to its purchases if it has those too."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from gap_core.config.settings import ModelSettings
from gap_core.data.market import Market
from gap_core.data.splits import Side, Split
from gap_core.demand.constants import PSEUDO_PURCHASES
from gap_core.demand.novelty import Novelty
from gap_core.demand.tasks.columns import Columns
from gap_core.demand.tasks.constants import STATISTICS_OFFERS
from gap_core.demand.tasks.demand import PartWorthDemand
from gap_core.demand.tasks.fit_people import Learned, PeopleFit
from gap_core.demand.tasks.purchases import Purchases
from gap_core.demand.tasks.sample import Sample
from gap_core.demand.tasks.sold import Existing, Sold
from gap_core.demand.tasks.structure import PLAIN_LOGIT, Form
from gap_core.demand.tasks.valuer import PartWorthValuer
from gap_core.demand.utility import KeptValuations
from gap_core.encoding import Encoders
from gap_core.encoding.buyers import BuyerEncoder
from gap_core.encoding.geometry import span
from gap_core.encoding.layout import DesignLayout
from gap_core.encoding.untried import Untried


@dataclass(frozen=True)
class TaskDemandFit:
    market: Market
    split: Split
    encoders: Encoders
    settings: ModelSettings
    device: torch.device

    @cached_property
    def people_fit(self) -> PeopleFit:
        assert self.market.tasks is not None
        tasks, encoders = self.market.tasks.take(self.split.training_tasks), self.encoders
        if self.is_of_purchasers:
            encoders = replace(
                encoders, buyers=BuyerEncoder.fit(tasks.buyers, np.unique(tasks.buyer), tasks.buyers.key)
            )
        form = Form() if self.settings.hidden_tastes else PLAIN_LOGIT
        return PeopleFit(self.market, tasks, encoders, form, self.device)

    @property
    def is_of_purchasers(self) -> bool:
        return len(self.market.choices) > 0 and self.market.describes_buyers

    @cached_property
    def designs(self) -> Tensor:
        """The existing designs, encoded."""
        existing = self.market.designs.take(self.split.designs(Side.FIT))
        return torch.as_tensor(self.encoders.designs.encode(existing), device=self.device)

    @cached_property
    def layout(self) -> DesignLayout:
        return DesignLayout.of(self.encoders.designs, self.device)

    @cached_property
    def untried(self) -> Untried:
        return Untried.of(self.layout, self.designs, self._price)

    def run(self) -> tuple[PartWorthDemand, dict[str, Any]]:
        market, split = self.market, self.split
        validates = split.task_side[split.training_tasks] == Side.VALIDATION
        columns, learned, figures = self.people_fit.run(validates, self.settings.epochs)
        existing, people = self._existing(columns), learned.people
        purchases = Purchases(market, split, self.device) if len(market.choices) else None
        if purchases and self.is_of_purchasers:
            people = purchases.purchasers(people, self.encoders.buyers, existing)
        sample = Sample.of(people, self.encoders.buyers, market, split)
        choice_set, offered = sample.line_ups(market, split.designs(Side.FIT))
        tastes = people.signed(sample.part_worths)
        utilities = tastes @ existing.T + existing.new_tensor(offered).log()[choice_set]
        constants = purchases.constants(utilities) if purchases else torch.zeros_like(existing[:, 0])
        utilities, sold = utilities + constants, None
        if purchases:
            buyers = torch.column_stack([tastes, -utilities.logsumexp(1)])
            is_counted = self.layout.owner != (-1 if self._price is None else self._price)
            sales = Existing(self.designs, existing, constants, purchases.counts)
            sold = Sold.fit(self.untried, is_counted, sales, buyers, float(self._steepness(columns).mean()))
            figures |= {"trust_in_stated_shares": float(sold.trust)}
        can_buy_nothing = not purchases and bool(self.people_fit.tasks.offers_nothing.any())
        chances = utilities.softmax(1) * (utilities.logsumexp(1, True).sigmoid() if can_buy_nothing else 1)

        valuer = self._valuer(columns, learned, tastes, chances.mean(0) @ existing, sold)
        explained = valuer(self.designs)
        variance = (
            1 / (purchases.counts + PSEUDO_PURCHASES)
            if purchases
            else explained.spread**2 - explained.luck**2
        )
        fitted = replace(
            explained,
            vectors=existing[:, :-1],
            constants=constants,
            spread=variance.sqrt(),
            luck=0 * variance,
        )
        slope = float(chances.sum(1) @ tastes[:, -1] / chances.sum())
        demand = PartWorthDemand(
            people, valuer, KeptValuations(fitted), KeptValuations(explained), slope, can_buy_nothing
        )
        return demand, figures | self._price_figures(demand, learned, chances, tastes[:, -1])

    @property
    def _price(self) -> int | None:
        return self.encoders.designs.positions.get(self.market.roles.price or "")

    def _steepness(self, columns: Columns) -> Tensor:
        """Return how far the price's column moves for a unit of log price, at each existing design [D]."""
        if columns.price is None:
            return torch.ones_like(self.designs[:, 0])
        return columns.curve.per_log_price(columns.prices(self.designs)).float()

    def _existing(self, columns: Columns) -> Tensor:
        """Return the existing designs' columns [D, F]. A panel's products keep their usual conditions."""
        own, offers = columns(self.designs), self.people_fit.offers
        if offers.product.min() >= 0:
            extras = columns.of_offers(offers)[:, columns.buying + 1 : -1]
            totals = own.new_zeros(len(own), extras.shape[1] + 1)
            totals.index_add_(
                0, offers.product, torch.column_stack([extras, torch.ones_like(offers.product)])
            )
            own[:, columns.buying + 1 : -1] = totals[:, :-1] / totals[:, -1:].clamp(min=1)
        return own

    def _valuer(
        self,
        columns: Columns,
        learned: Learned,
        tastes: Tensor,
        rivals: Tensor,
        sold: Sold | None,
    ) -> PartWorthValuer:
        shown = self.people_fit.offers.designs
        shown = shown[:: 1 + len(shown) // STATISTICS_OFFERS]
        # A value that is missing or was never shown may be worth as much as the attribute's others differ.
        weights = tastes.square().mean(0) * columns(shown).var(0)
        variances = weights.new_zeros(len(self.layout.subjective))
        variances.index_add_(0, columns.attributes.owner, weights[: columns.buying])
        if columns.price is not None:
            variances[columns.price] = weights[-1]
        known = torch.cat([shown, self.designs]) if sold else shown
        low, high = span(known)
        novelty = Novelty(self.layout, low, high, variances)
        of_products = slice(columns.width - 1 - columns.products, columns.width - 1)
        luck = (
            (tastes.mean(0).square() + learned.mean_covariance.diagonal())[of_products]
            .mean()
            .nan_to_num()
            .sqrt()
        )
        assert self.market.roles.tasks is not None
        has_copies = self.market.roles.tasks.rivals != "shown"
        covariance, average = learned.mean_covariance, self.designs.nanmean(0).nan_to_num()
        return PartWorthValuer(columns, covariance, rivals, average, novelty, float(luck), has_copies, sold)

    def _price_figures(
        self, demand: PartWorthDemand, learned: Learned, chances: Tensor, slopes: Tensor
    ) -> dict[str, Any]:
        if (effect := demand.price_slopes()) is None:
            return {}
        steepness = self._steepness(demand.columns)
        elasticity = float(slopes @ (chances * (1 - chances)) @ steepness / chances.sum())
        respondents = learned.people.respondents
        return {
            "price_elasticity": elasticity,
            "elasticity_spread": abs(elasticity) * effect.spread / max(-effect.usual, 1e-9),
            "price_source": "trips" if self.people_fit.offers.product.min() >= 0 else "survey",
            # It is taken before any slope is held below zero, so it can show that dearer was chosen more.
            "price_errors_from_zero": float(
                respondents.weight @ respondents.means[:, -1] / learned.mean_covariance[-1, -1].sqrt()
            ),
        }
