"""The effect of a design's own price on its log odds, by two-stage least squares within designs."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from gap_core.data.groups import group_means, numbered
from gap_core.demand.history import constants
from gap_core.demand.history.drift import prior_purchases
from gap_core.demand.history.offers import OfferData
from gap_core.demand.own_price import Slope


class Estimate(NamedTuple):
    slope: float
    error: float


@dataclass(frozen=True)
class PriceEffect:
    """Each estimate is None where nothing varies that could give it."""

    within: Estimate | None  # from every change of price; its error allows for prices that follow demand
    instrumented: Estimate | None
    first_stage_f: float | None
    # [M]: log prices, less what strong instruments leave unexplained within designs
    explained_prices: np.ndarray

    @classmethod
    def of(
        cls,
        offers: OfferData,
        steady_sales: np.ndarray,
        controls: np.ndarray,
        instruments: np.ndarray,
        brand: np.ndarray,
    ) -> Self:
        """Each spell and each set has a fixed effect. `controls` [M, K] are the attributes that change."""
        used = np.flatnonzero(~np.isnan(offers.log_price) & (steady_sales > 0))
        if not len(used):
            return cls(None, None, None, offers.log_price)
        odds, weight = (each[used] for each in _log_sales(offers.sales, steady_sales.clip(1e-9)))
        others = np.column_stack([offers.conditions, controls, offers.is_first, offers.is_last])
        columns = np.column_stack([odds, offers.log_price[used], instruments[used], others[used]])
        swept = _swept(columns, weight, numbered(offers.spell[used]), numbered(offers.choice_set[used]))
        own, others = np.split(swept * weight[:, None] ** 0.5, [2 + instruments.shape[1]], 1)
        own = own - _projected(own, others)
        odds, price = own[:, :2].T
        clusters = [numbered(each[used]) for each in (offers.design, offers.period, brand[offers.design])]
        if np.mean(price**2) < 1e-8:
            return cls(None, None, None, offers.log_price)
        within, fitted = _estimate(odds, price, price, clusters), _projected(price, own[:, 2:])
        unexplained = np.mean((odds - within.slope * price) ** 2 - weight / steady_sales[used])
        bias = constants.PASSED_ON * max(0.0, unexplained) / np.mean(price**2) / max(1.0, -within.slope)
        within = Estimate(within.slope, float(np.hypot(within.error, bias)))
        if np.mean(fitted**2) < 1e-12:
            return cls(within, None, 0.0 if instruments.size else None, offers.log_price)
        first_stage = _estimate(price, fitted, fitted, clusters)
        f, explained = (
            (first_stage.slope / first_stage.error) ** 2 / instruments.shape[1],
            offers.log_price.copy(),
        )
        effect = cls(within, _estimate(odds, price, fitted, clusters), f, explained)
        explained[used] -= effect.is_instrumented * (price - fitted) / weight**0.5
        return effect

    @property
    def instruments_are(self) -> str | None:
        """An estimate under which dearer sells more shows that the instruments move demand too."""
        if self.first_stage_f is None:
            return None
        if self.instrumented is None or self.first_stage_f < constants.STRONG_INSTRUMENTS:
            return "weak"
        return "strong" if self.instrumented.slope < 0 else "invalid"

    @property
    def is_instrumented(self) -> bool:
        return self.instruments_are == "strong"

    def posterior(self, prior: Slope) -> Slope:
        """Join the best estimate to the prior. One under which dearer sells more shows only that it is biased."""
        best = self.instrumented if self.is_instrumented else self.within
        if best is None or best.slope >= 0:
            return prior
        part = prior.spread**2 / (prior.spread**2 + best.error**2)
        measured = "instruments" if self.is_instrumented else "within designs"
        return Slope(
            prior.mean + part * (best.slope - prior.mean),
            prior.spread * (1 - part) ** 0.5,
            measured if part >= constants.MEASURED_PART else prior.source,
        )


def _log_sales(sales: np.ndarray, steady: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the working response of a gamma-Poisson model, and its weights. With many sales it is their plain log.

    A plain log has no value at zero, and is biased near it.
    """
    prior = prior_purchases(sales, steady)
    likeliest, weight = steady * (sales + prior) / (steady + prior), steady / (steady + prior)
    return np.log(likeliest) + sales / likeliest - 1, weight / weight.mean()


def _swept(columns: np.ndarray, weight: np.ndarray, *effects: np.ndarray) -> np.ndarray:
    """Take the fixed effects out of each column in turn. A missing value is then at its fixed effects."""
    swept = np.array(columns.T, order="C")
    for column in swept:
        for _ in range(constants.MOST_SWEEPS):
            for groups in effects:
                means = np.nan_to_num(group_means(groups, column, weight))
                column -= means[groups]
            if np.abs(means).max() < constants.SWEEP_TOLERANCE:
                break
    return np.nan_to_num(swept.T)


def _projected(values: np.ndarray, onto: np.ndarray) -> np.ndarray:
    """Columns that the fixed effects have emptied hold only rounding, and are left out."""
    onto = onto[:, np.mean(onto**2, 0) > 1e-10]
    return onto @ np.linalg.lstsq(onto, values, rcond=1e-7)[0]


def _estimate(
    outcome: np.ndarray, cause: np.ndarray, instrument: np.ndarray, clusters: list[np.ndarray]
) -> Estimate:
    """Return the slope, with the largest of its standard errors over the ways of clustering."""
    slope = instrument @ outcome / (instrument @ cause)
    scores = instrument * (outcome - slope * cause)
    sums = [np.bincount(each, scores) for each in clusters if each.max() + 1 >= constants.LEAST_CLUSTERS]
    variance = max(each @ each * len(each) / max(1, len(each) - 1) for each in (scores, *sums))
    return Estimate(float(slope), max(1e-9, float(variance**0.5 / abs(instrument @ cause))))
