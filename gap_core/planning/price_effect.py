"""What a change of price does to utility, how far the data supports one, and where that knowledge comes from."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from torch import Tensor

from gap_core.demand.price_curve import PriceCurve
from gap_core.demand.protocol import PriceSlopes
from gap_core.errors import InputError
from gap_core.model.fitted_market import FittedMarket
from gap_core.planning.constants import BAND_COVERAGE, LEAST_BAND, LEAST_SLOPE, MOST_BAND

_SOURCES = {
    "instruments": "was measured with instruments",
    "within designs": "was measured from changes in each design's own price",
    "survey": "was measured from the prices that the survey showed",
    "trips": "was measured from the prices that shoppers met on their trips",
    "given": "is the `price_elasticity` that the market file gives, and was not measured",
    "margin": "was not measured: it is the one that would make the `margin` a good one",
    "prior": "was not measured: it is a prior, under which a margin of about a quarter is a good one",
}


@dataclass(frozen=True)
class PriceEffect:
    """Unless tasks have shown its curve, a premium is linear in the log price, or in a price that is not logged."""

    slopes: PriceSlopes
    curve: PriceCurve
    source: str

    @classmethod
    def of(cls, fitted: FittedMarket, asker: str) -> Self:
        model, name = fitted.model, fitted.roles.price
        if name is None:
            raise InputError(f"{asker} needs a price. Name its column as `price` in the market file.")
        if (slopes := model.demand.price_slopes()) is None:
            if fitted.roles.tasks:
                raise InputError(
                    f"{asker} needs a price effect, and the tasks showed no prices to learn one from."
                )
            raise InputError(
                f'{asker} needs a price effect, and the paper\'s method has none. Use `method = "best"` in [model].'
            )
        source, real = model.figures.get("price_source") or "prior", model.encoders.designs.real(name)
        if slopes.curve:
            return cls(slopes, slopes.curve, source)
        prices = np.nanmax(fitted.designs.columns[name]) * np.array([0.9, 1])
        pair = fitted.designs.take(np.zeros(2, int))
        pair = replace(pair, columns={**pair.columns, name: prices})
        premiums = model.demand.value_by_attributes(model.encode(pair)).price_premiums
        step = np.diff(np.log(prices) if real.logged else prices)[0]
        rate = float(premiums[1] - premiums[0]) / step
        return cls(slopes, PriceCurve.straight(real.logged, rate, model.device), source)

    @property
    def is_measured(self) -> bool:
        return self.source in ("instruments", "within designs", "survey", "trips")

    @property
    def note(self) -> str:
        slopes = self.slopes
        return (
            f"The price effect, {slopes.usual:.1f} give or take {slopes.spread:.1f}, "
            f"{_SOURCES.get(self.source, f'comes from {self.source}')}."
        )

    def premium_change(self, prices: Tensor, old: Tensor) -> Tensor:
        return self.curve(prices) - self.curve(old)

    def price_change(self, premium_change: Tensor, old: Tensor) -> Tensor:
        return self.curve.price_at(self.curve(old) + premium_change) - old

    def per_log_price(self, prices: Tensor) -> Tensor:
        """Return the slope of the premium in the log price."""
        return self.curve.per_log_price(prices)

    def errors(self, normal: Tensor) -> Tensor:
        """Return the errors in the slope that lie at these standard normals."""
        return (self.slopes.spread * normal).clamp(max=(LEAST_SLOPE - 1) * self.slopes.usual)


def price_band(fitted: FittedMarket) -> float:
    """Return the part of itself by which any price may move: as far as real designs lie from their implied prices."""
    if fitted.roles.tasks:
        return MOST_BAND
    premiums = fitted.model.demand.existing().price_premiums[fitted.on_sale].abs().cpu().numpy()
    return float(np.clip(np.quantile(premiums, BAND_COVERAGE), LEAST_BAND, MOST_BAND))


def band_about(fitted: FittedMarket, prices: np.ndarray) -> np.ndarray:
    """Return the ends [n, 2] of the prices that the data supports about these. A survey supports all that it showed."""
    if fitted.rivals in ("designs", "shown"):
        real = fitted.model.encoders.designs.real(fitted.roles.price or "")
        return np.column_stack([np.minimum(prices, real.low), np.maximum(prices, real.high)])
    return prices[:, None] * (1 + price_band(fitted) * np.array([-1, 1]))


def supported_prices(fitted: FittedMarket) -> np.ndarray:
    """Return each design's least and greatest price [D, 2]: those at which it was seen, and the band about today's."""
    band = band_about(fitted, fitted.designs.columns[fitted.roles.price or ""])
    seen = band if fitted.price_ranges is None else fitted.price_ranges
    return np.column_stack([np.fmin(band[:, 0], seen[:, 0]), np.fmax(band[:, 1], seen[:, 1])])
