"""What one unit of a design costs to make: as the market states it, or else as its attributes imply."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from gap_core.data.designs import Designs
from gap_core.data.market import Roles
from gap_core.demand.utility import Valuations
from gap_core.model.constants import (
    LEAST_COST,
    LEAST_ON_SALE,
    MARGIN_SPREAD,
    NEXT_TO_NOTHING,
    PENALTIES,
    PRIOR_DESIGNS,
    PRIOR_ERROR,
    VALUE_WEIGHT,
)
from gap_core.model.gap_model import GapModel


class UnitCosts(NamedTuple):
    cost: Tensor  # float64 [n]
    spread: Tensor  # [n]: the standard deviation of its logarithm

    def unless(self, stated: Tensor) -> "UnitCosts":
        """Put the costs that are `stated`, and so sure, in place of these. The others are NaN."""
        return UnitCosts(torch.where(stated.isnan(), self.cost, stated), self.spread * stated.isnan())


@dataclass(frozen=True)
class Ridge:
    """A Bayesian ridge regression whose penalty has the least leave-one-out error."""

    centre: Tensor  # [W]
    level: Tensor
    slopes: Tensor  # [W]
    axes: Tensor  # [W, rank]: the directions in which the designs differ
    settled: Tensor  # [rank]: the part of the prior's variance that the data removes along each
    prior_variance: Tensor  # of each slope
    left_out: Tensor  # [n]: each design's value, as the others predict it

    @classmethod
    def fit(cls, features: Tensor, values: Tensor, directions: Tensor) -> Self:
        """A column whose slope goes against its sign in `directions` [W] is left out."""
        fitted = cls._fit(features, values)
        while (wrong := fitted.slopes * directions < -1e-12).any():
            features, directions = features * ~wrong, directions * ~wrong
            fitted = cls._fit(features, values)
        return fitted

    @classmethod
    def _fit(cls, features: Tensor, values: Tensor) -> Self:
        centre, level, count = features.mean(0), values.mean(), len(values)
        left, sizes, right = torch.linalg.svd(features - centre, full_matrices=False)
        penalties, along = values.new_tensor(PENALTIES), left.T @ (values - level)
        settled = sizes[:, None] ** 2 / (sizes[:, None] ** 2 + penalties)
        residuals = (values - level)[:, None] - left @ (settled * along[:, None])
        errors = residuals / (1 - 1 / count - left.square() @ settled).clamp(min=1e-9)
        best = errors.square().sum(0).argmin()
        slopes = right.T @ (sizes / (sizes**2 + penalties[best]) * along)
        variance = (values - level) @ residuals[:, best] / max(1, count - 1) / penalties[best]
        return cls(centre, level, slopes, right.T, settled[:, best], variance, values - errors[:, best])

    def __call__(self, features: Tensor) -> Tensor:
        return self.level + (features - self.centre) @ self.slopes

    def variance(self, changes: Tensor) -> Tensor:
        """Return the variance [n] of what these changes in the features [n, W] do to the prediction."""
        unsettled = changes.square().sum(1) - (changes @ self.axes).square() @ self.settled
        return self.prior_variance * unsettled.clamp(min=0)


@dataclass(frozen=True)
class ImpliedPrices:
    """The log price that a design's other attributes imply, its brand among them."""

    model: GapModel
    roles: Roles
    designs: Designs
    on_sale: Tensor

    def features(self, designs: Tensor) -> Tensor:
        """The price is hidden first, so that it cannot come back through a value that is filled in."""
        if designs.isnan().any():
            designs = self.model.feasibility.complete(designs.masked_fill(self.is_price, torch.nan))
        features = designs.masked_fill(self.is_price, 0)
        if self._has_few_designs:
            features = torch.column_stack([features, VALUE_WEIGHT * self._stated_value(designs)])
        return features.double()

    @property
    def _has_few_designs(self) -> bool:
        return self.roles.tasks is not None and self.roles.tasks.rivals == "designs"

    def _stated_value(self, designs: Tensor) -> Tensor:
        """A few designs cannot price each feature. They can show how price follows the features' stated worth."""
        demand, positions = self.model.part_worths, self.model.encoders.designs.positions
        assert demand is not None
        coding, respondents = demand.columns.attributes, demand.people.respondents
        worths = (respondents.weight @ respondents.means)[: len(coding.owner)]
        return coding(designs) @ (worths * (coding.owner != positions.get(self.roles.brand or "", -1)))

    @cached_property
    def existing(self) -> Tensor:
        """The features of the market's designs."""
        return self.features(self.model.encode(self.designs))

    @cached_property
    def prices(self) -> Tensor:
        return self.existing.new_tensor(self.designs.columns[self.roles.price or ""])

    @cached_property
    def rows(self) -> Tensor:
        """Bool [D]: the designs that the regression learns from."""
        return self.preferably_on_sale(self.prices > 0)

    def preferably_on_sale(self, usable: Tensor) -> Tensor:
        return usable & self.on_sale if (usable & self.on_sale).sum() >= LEAST_ON_SALE else usable

    @cached_property
    def ridge(self) -> Ridge:
        return Ridge.fit(self.existing[self.rows], self.prices[self.rows].log(), self.directions)

    @cached_property
    def directions(self) -> Tensor:
        """[W]: 1 or -1 for an attribute under `[better]`, and otherwise 0."""
        directions = torch.zeros_like(self.existing[0])
        for name, direction in self.roles.better.items():
            directions[self.model.encoders.designs.blocks[name].start] = direction
        directions[self.model.layout.width :] = 1
        return directions

    @cached_property
    def is_price(self) -> Tensor:
        return self.model.layout.owner == self.model.encoders.designs.positions[self.roles.price or ""]


@dataclass(frozen=True)
class Costs:
    """Cost from attributes is the implied price times an implied ratio of cost to price.

    So every priced design teaches it, however few have a cost, and an error in the implied price nearly cancels
    between that cost and the premium.
    """

    implied: ImpliedPrices
    known: Tensor  # [D]: NaN where a design's cost must be estimated
    known_spread: float

    @classmethod
    def of(cls, model: GapModel, roles: Roles, designs: Designs, on_sale: Tensor) -> Self | None:
        if roles.price is None:
            return None
        prices, known, spread = designs.columns[roles.price], designs.cost, 0.0
        if np.isnan(known).all() and roles.margin is not None:
            known = (1 - roles.margin) * prices
            spread = MARGIN_SPREAD * min(1, roles.margin / (1 - roles.margin))
        if not (~np.isnan(known) & (prices > 0)).any():
            return None
        implied = ImpliedPrices(model, roles, designs, on_sale)
        return cls(implied, implied.prices.new_tensor(known), spread)

    @property
    def is_assumed(self) -> bool:
        """Whether the costs only follow from a `margin`."""
        return bool(np.isnan(self.implied.designs.cost).all())

    @cached_property
    def existing(self) -> UnitCosts:
        cost, spread = self._from_scratch(self.implied.existing, self.implied.prices)
        is_blank = self.known.isnan()
        return UnitCosts(
            torch.where(is_blank, cost, self.known), torch.where(is_blank, spread, self.known_spread)
        )

    @cached_property
    def margins(self) -> Tensor:
        """What one sale of each existing design earns. One without a price counts as earning nothing."""
        return (self.implied.prices - self.existing.cost).nan_to_num()

    def of_new(self, designs: Tensor, prices: Tensor, valued: Valuations) -> UnitCosts:
        """Cost encoded newcomers. As far as one copies an existing design, it is a version of that, as in demand."""
        new = self._from_scratch(self.implied.features(designs), prices)
        if not valued.likeness.any():
            return new
        version, likeness = self.of_versions(valued.original, designs), valued.likeness.double()
        return UnitCosts(new.cost.lerp(version.cost, likeness), new.spread.lerp(version.spread, likeness))

    def of_versions(self, originals: Tensor, designs: Tensor) -> UnitCosts:
        """Cost the existing designs at `originals`, once they are changed into `designs`. Price plays no part."""
        changes, (cost, spread) = (
            self.implied.features(designs) - self.implied.existing[originals],
            self.existing,
        )
        ratio = (changes @ (self.implied.ridge.slopes + self._ratio.slopes)).exp()
        return UnitCosts(cost[originals] * ratio, (spread[originals] ** 2 + self._variance(changes)).sqrt())

    def _from_scratch(self, features: Tensor, prices: Tensor) -> UnitCosts:
        cost = self._with_quality(self.implied.ridge(features), self._ratio(features), prices)
        # The left-out errors hold the doubt about a usual design already, and an unusual one has more.
        unusual = self._variance(features.detach() - self._ratio.centre) - self._usual_variance
        return UnitCosts(cost, (self._error_variance + self.known_spread**2 + unusual.clamp(min=0)).sqrt())

    def _with_quality(self, log_implied: Tensor, log_ratio: Tensor, prices: Tensor) -> Tensor:
        """Buyers take a newcomer's premium as a sign of unseen quality, so that quality must be paid for."""
        by_attributes, premium = (log_implied + log_ratio).exp(), (prices - log_implied.exp()).nan_to_num()
        return (by_attributes + self._paid_part * premium).maximum(LEAST_COST * by_attributes)

    @cached_property
    def _paid_part(self) -> float:
        """The part of a premium that buys quality. With no slopes to tell by, it is the usual cost of a price."""
        slopes = self.implied.model.demand.price_slopes()
        return (
            float(self._ratio.level.exp())
            if slopes is None
            else max(0.0, slopes.quality / max(-slopes.usual, 1e-9))
        )

    @cached_property
    def _rows(self) -> Tensor:
        costed = ~self.known.isnan() & (self.implied.prices > 0)
        return self.implied.preferably_on_sale(costed)

    @cached_property
    def _log_costs(self) -> Tensor:
        return self.known.maximum(NEXT_TO_NOTHING * self.implied.prices)[self._rows].log()

    @cached_property
    def _ratio(self) -> Ridge:
        implied, features = self.implied, self.implied.existing[self._rows]
        values = self._log_costs - implied.ridge(features)
        ratio = Ridge.fit(features, values, torch.zeros_like(implied.directions))
        # An improvement under `[better]` must not come out cheaper.
        is_wrong = (ratio.slopes + implied.ridge.slopes) * implied.directions < 0
        return Ridge.fit(features, values, implied.directions * is_wrong) if is_wrong.any() else ratio

    def _variance(self, changes: Tensor) -> Tensor:
        return self.implied.ridge.variance(changes) + self._ratio.variance(changes)

    @cached_property
    def _usual_variance(self) -> Tensor:
        return self._variance(self.implied.existing[self._rows] - self._ratio.centre).mean()

    @cached_property
    def _error_variance(self) -> Tensor:
        """How far the whole estimate, with its premium, misses the log cost of a design that is left out."""
        implied, prices = self.implied, self.implied.prices[self._rows]
        log_implied = implied.ridge(implied.existing).masked_scatter(implied.rows, implied.ridge.left_out)
        estimates = self._with_quality(log_implied[self._rows], self._ratio.left_out, prices)
        errors = estimates.log() - self._log_costs
        return (errors.square().sum() + PRIOR_DESIGNS * PRIOR_ERROR**2) / (len(errors) - 1 + PRIOR_DESIGNS)
