"""All that a person's part-worths multiply, for an offer in a task or for a design in the market."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from gap_core.data.tables import with_blanks
from gap_core.data.tasks import Tasks
from gap_core.demand.price_curve import PriceCurve
from gap_core.demand.tasks.coding import Coding, bends_of, knots_of
from gap_core.demand.tasks.constants import COLUMN_SPREAD, CORNER, LEAST_STEEPNESS
from gap_core.encoding import Encoders


@dataclass(frozen=True)
class EncodedOffers:
    designs: Tensor  # [M, W]
    conditions: Tensor  # [M, columns]
    product: Tensor  # [M]: a row of the market's designs, or -1

    @classmethod
    def of(cls, tasks: Tasks, encoders: Encoders, device: torch.device) -> Self:
        conditions = np.zeros((len(tasks.task), 0), np.float32)
        if encoders.conditions:
            conditions = encoders.conditions.encode(tasks.conditions)
        parts = (
            encoders.designs.encode(with_blanks(tasks.shown, encoders.designs.attributes)),
            conditions,
            tasks.design.astype(int),
        )
        return cls(*(torch.as_tensor(each, device=device) for each in parts))

    def take(self, rows: Tensor | slice) -> Self:
        return type(self)(self.designs[rows], self.conditions[rows], self.product[rows])


class Columns(nn.Module):
    """In order: the attributes, a one for buying anything, the conditions, each product's own, and the price.

    Choosing nothing is zero in them all. The price's is zero where there is no price.
    """

    def __init__(
        self,
        attributes: Coding,
        conditions: Coding | None,
        products: int,
        price: int | None,
        curve: PriceCurve,
    ) -> None:
        super().__init__()
        self.attributes, self.conditions, self.curve = attributes, conditions, curve
        self.products = products  # none, unless a panel's attributes fail to tell its products apart
        self.price = price  # its place among the reals

    @property
    def buying(self) -> int:
        """The place of the column for buying anything."""
        return len(self.attributes.owner)

    @property
    def width(self) -> int:
        return self.buying + 2 + self.products + (len(self.conditions.owner) if self.conditions else 0)

    def forward(self, designs: Tensor) -> Tensor:
        """Return the columns [n, F] of new designs, under average conditions."""
        own = torch.column_stack([self.attributes(designs), designs.new_ones(len(designs))])
        return torch.column_stack(
            [functional.pad(own, (0, self.width - self.buying - 2)), self._premiums(designs)]
        )

    def of_offers(self, offers: EncodedOffers) -> Tensor:
        columns = self(offers.designs)
        if self.conditions:
            columns[:, self.buying + 1 : -1 - self.products] = self.conditions(offers.conditions)
        if self.products:
            own = (offers.product[:, None] == torch.arange(self.products, device=columns.device)).float()
            columns[:, -1 - self.products : -1] = own - own.mean(1, keepdim=True)
        return columns

    def prices(self, designs: Tensor) -> Tensor:
        return self.attributes.units(designs)[:, self.price]

    def _premiums(self, designs: Tensor) -> Tensor:
        if self.price is None:
            return designs.new_zeros(len(designs))
        return (self.curve(self.prices(designs)) * ~designs[:, self.price].isnan()).float()


def straight_curve(prices: Tensor, bends: bool, in_ratios: bool) -> PriceCurve:
    """Return a curve with knots that it does not yet use."""
    knots = knots_of(prices)[0]
    logged = bool(bends and in_ratios and knots[0] > 0)
    knots = knots.log() if logged else knots
    inner = knots[1:-1] if bends else knots[:0]
    rounding = CORNER * float(knots.diff().min()) if len(inner) else 1.0
    return _standardized(PriceCurve(logged, inner, inner.new_ones(len(inner) + 1), rounding, 0.0), prices)


class PriceBends:
    """Columns for a trial fit, whose part-worths say how the price curve should bend."""

    def __init__(self, curve: PriceCurve, prices: Tensor) -> None:
        self.curve, self.prices, parts = curve, prices, self._parts(curve, prices)
        self.centre = parts.mean(0)
        centred = parts - self.centre
        self.mixing = bends_of(centred[:, 0], centred[:, 1:], len(curve.knots))

    def __call__(self, prices: Tensor) -> Tensor:
        return ((self._parts(self.curve, prices) - self.centre) @ self.mixing).float()

    def bent(self, price_slope: float, worths: Tensor) -> PriceCurve:
        """Return the curve that does with one slope what the straight one and these bends did together."""
        curve = self.curve
        if price_slope >= 0:
            return curve
        changes = self.mixing @ worths.double() / price_slope
        slopes = curve.slopes + torch.ones(len(changes), len(changes)).tril().to(changes) @ changes
        slopes = slopes.maximum(LEAST_STEEPNESS * curve.slopes)
        return _standardized(
            PriceCurve(curve.logged, curve.knots, slopes, float(curve.rounding), 0.0), self.prices
        )

    @staticmethod
    def _parts(curve: PriceCurve, prices: Tensor) -> Tensor:
        return torch.column_stack([curve.place(prices), curve.corners(curve.place(prices))])


def _standardized(curve: PriceCurve, prices: Tensor) -> PriceCurve:
    premiums = curve(prices)
    scale = COLUMN_SPREAD / (float(premiums.std(correction=0)) or 1.0)
    level = scale * float(premiums.mean())
    return PriceCurve(curve.logged, curve.knots, curve.slopes * scale, float(curve.rounding), level)
