"""Fits all that a history adds to the default demand."""

from functools import cached_property
from typing import Any

import numpy as np
import torch

from gap_core.config.settings import ModelSettings
from gap_core.data.groups import group_means, numbered
from gap_core.demand.calibration import Calibration
from gap_core.demand.hidden.evidence import LineUps
from gap_core.demand.hidden.fitting import HiddenFit
from gap_core.demand.history import constants
from gap_core.demand.history.demand import HistoryDemand
from gap_core.demand.history.drift import follow
from gap_core.demand.history.fit_launches import ByAttributes, fit_launches
from gap_core.demand.history.launches import Neighbourhood
from gap_core.demand.history.line_ups import compared_line_ups
from gap_core.demand.history.outside import Growth, market_growth
from gap_core.demand.history.price_effect import PriceEffect
from gap_core.demand.history.record import Record
from gap_core.demand.history.response import Response
from gap_core.demand.history.training import TrainingHistory
from gap_core.demand.own_price import Slope, presumed_slope
from gap_core.demand.training_data import TrainingData
from gap_core.encoding.geometry import main_axes


class HistoryFit:
    """What the offers' sales say by themselves, before any design is described by its attributes."""

    def __init__(self, data: TrainingData, history: TrainingHistory, settings: ModelSettings) -> None:
        self.data, self.history, self.settings, self.offers = data, history, settings, history.offers
        offers, designs = history.offers, len(data.designs)
        self.response = Response.fit(offers, designs, history.regions, data.designs.device)
        self.utilities = self.response.utilities(offers)
        self.drift = follow(offers, self.utilities)
        self.effect = PriceEffect.of(
            offers, self.drift.steady_sales, history.controls, history.instruments, data.brands
        )
        shares = self.drift.shares, self.drift.usual_shares
        self.record = Record(offers.period, offers.region, offers.design, *shares, history.regions, designs)

    @cached_property
    def pooled_shares(self) -> np.ndarray:
        """Each design's usual share while it was on sale [D]. One that never was gets the least."""
        offers = self.offers
        shares = group_means(
            offers.design, self.drift.usual_shares, offers.set_sales + 1e-9, len(self.data.designs)
        )
        return np.nan_to_num(shares, nan=np.nanmin(shares))

    def line_ups(self, designs: torch.Tensor) -> LineUps | None:
        return compared_line_ups(self.offers, self.utilities, self.data.choices.sales(), designs)

    @cached_property
    def slope(self) -> Slope:
        own, brand = (self._concentration(each, constants.GROWTH_MEAN) for each in self._owners)
        return self.effect.posterior(
            presumed_slope(self.settings.price_elasticity, self.data.margin, own, brand)
        )

    @cached_property
    def growth(self) -> Growth:
        offers, levels = self.offers, self.history.price_levels
        real = np.ptp(levels) < constants.INFLATED
        prices = np.nan_to_num(self.effect.explained_prices + real * levels)
        conditions = np.nan_to_num(offers.conditions) @ self.response.shared[1:].double().cpu().numpy()
        return market_growth(
            offers, self.drift.shares, self.slope.mean * prices + conditions, self.history.potential_buyers
        )

    def demand(
        self, calibration: Calibration, hidden: HiddenFit | None
    ) -> tuple[HistoryDemand, dict[str, Any]]:
        pooled, slope, left_out = calibration.demand(hidden, self.slope)
        offers, new = self.offers, pooled.explained()
        niches = (calibration.utility - torch.as_tensor(self.pooled_shares).to(new.constants).log()).exp()
        neighbourhood = self._neighbourhood(calibration, niches * float(offers.set_offers.mean()))
        # A launch's own price is in its premium, so only its conditions are taken out.
        at_any_price = offers.as_newcomers()
        launches, figures = fit_launches(
            neighbourhood,
            offers,
            self.record,
            np.log(self.drift.shares) - self.response.utilities(at_any_price),
            lambda rows: calibration.price(self.history.versions(rows)),
            ByAttributes(calibration.priced.attributes, left_out, float(new.spread.median()), float(pooled.price_elasticity)),
        )
        slopes = torch.as_tensor(self._slopes(slope)).to(new.constants)
        demand = HistoryDemand(pooled, self.record, self.response, launches, slopes, self.growth.mean)
        return demand, self._figures(slope) | {"history": figures | self._history_figures()}

    def _neighbourhood(self, calibration: Calibration, scales: torch.Tensor) -> Neighbourhood:
        data, attributes = self.data, calibration.priced.attributes
        every = torch.eye(data.layout.width, device=attributes.device)
        axes = every[:, ~data.brand_columns & (attributes.std(0) > 1e-6)]
        components = main_axes(attributes @ axes, max(len(data.layout.subjective), axes.shape[1] // 2))
        axes = axes if components is None else axes @ components
        axes = axes / (attributes @ axes).var(0).sum().sqrt().clamp(min=1e-6)
        brand_axes = torch.cat([every, calibration.price.regressions.mean[None]])[:, data.brand_columns]
        brands = data.designs[:, data.brand_columns].nan_to_num()
        return Neighbourhood(axes, brand_axes, brands, scales)

    def _slopes(self, slope: Slope) -> np.ndarray:
        """Designs differ in their slopes only where prices move enough, for reasons of their own, to show it."""
        offers, slopes = self.offers, np.full(len(self.data.designs), slope.mean)
        if slope.source != "within designs" or self.effect.within is None:
            return slopes
        own = group_means(offers.design, self.response.price_slopes(offers), offers.sales + 1e-9, len(slopes))
        own = np.nan_to_num(own + slope.mean - self.effect.within.slope, nan=slope.mean)
        return own.clip(constants.SLOPE_FACTOR * slope.mean, slope.mean / constants.SLOPE_FACTOR)

    @property
    def _owners(self) -> tuple[np.ndarray, np.ndarray]:
        return self.offers.design, self.data.brands[self.offers.design]

    def _concentration(self, owner: np.ndarray, growth: float) -> float:
        """Return the share that the average purchase's owner has in its set, among all who might buy."""
        return float(np.average(self._shares_of(owner, growth), weights=self.offers.sales))

    def _shares_of(self, owner: np.ndarray, growth: float) -> np.ndarray:
        cell, buying = (
            numbered(self.offers.choice_set, owner),
            self.offers.set_sales / self.history.potential_buyers,
        )
        return np.bincount(cell, self.drift.shares)[cell] * (
            1 - np.nan_to_num(growth * (1 - buying.clip(0, 1)))
        )

    def _figures(self, slope: Slope) -> dict[str, Any]:
        if self.data.price is None:
            return {}
        offers, effect = self.offers, self.effect
        elasticities = self._slopes(slope)[offers.design] * (
            1 - self._shares_of(offers.design, self.growth.mean)
        )
        return {
            "price_elasticity": float(
                np.average(elasticities, weights=offers.sales * (offers.period == offers.period.max()))
            ),
            "elasticity_spread": slope.spread,
            "price_source": slope.source,
            "price_estimates": {
                "within_designs": effect.within and effect.within._asdict(),
                "instruments": effect.instrumented and effect.instrumented._asdict(),
                "first_stage_f": effect.first_stage_f,
                "instruments_are": effect.instruments_are,
            },
        }

    def _history_figures(self) -> dict[str, Any]:
        has_outside = not np.isnan(self.history.potential_buyers).all()
        return {
            "periods": len(np.unique(self.offers.period)),
            "regions": len(np.unique(self.offers.region)),
            "offers": len(self.offers),
            "drift_half_life": self.drift.half_life
            if self.drift.half_life < constants.HALF_LIVES[-1]
            else None,
            "market_growth": self.growth._asdict() if has_outside else None,
            "restated": list(self.history.restated),
        }
