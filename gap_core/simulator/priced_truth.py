"""What is true of a priced simulated market in its last period, summed over its regions."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize

from gap_core.data.market import Market
from gap_core.simulator.engineering import BRANDS
from gap_core.simulator.priced_demand import Demand
from gap_core.simulator.totals import last_lineup

_STEP = 1e-5  # in log price, for central differences


@dataclass(frozen=True)
class PricedMarket:
    """Questions and answers are arrays over the L designs of `lineup`.

    `factors` multiply each design's current price in every region. Units are expected ones, with no sampling noise.
    """

    market: Market
    demand: Demand
    appeal: np.ndarray  # [regions, D]
    price: np.ndarray  # [regions, D]
    potential_buyers: np.ndarray  # [regions]

    @property
    def lineup(self) -> np.ndarray:
        return last_lineup(self.market)

    @property
    def brands(self) -> np.ndarray:
        """The name of each design's brand [L]."""
        return np.array(BRANDS)[self.market.designs.columns["brand"][self.lineup]]

    def true_units(self, factors: np.ndarray | float = 1.0) -> np.ndarray:
        return self._sales(factors)[0].sum(0)

    def true_elasticities(self) -> np.ndarray:
        """Return each design's elasticity of units to its own price."""
        steps = _STEP * np.eye(len(self.lineup))
        up, down = (np.diag([self.true_units(np.exp(sign * step)) for step in steps]) for sign in (1, -1))
        return np.log(up / down) / (2 * _STEP)

    def true_mean_elasticity(self) -> float:
        """Return the mean of those, weighted by units."""
        return float(np.average(self.true_elasticities(), weights=self.true_units()))

    def true_profit(self, brand: str, factors: np.ndarray | float = 1.0) -> float:
        units, price = self._sales(factors)
        return float(
            (units * (price - self.market.designs.cost[self.lineup]))[:, self._owned_by(brand)].sum()
        )

    def best_factors(self, brand: str) -> np.ndarray:
        """Return the factors that earn the brand the most while its rivals keep their prices."""
        own, current = self._owned_by(brand), self.true_profit(brand)

        def factors(logs: np.ndarray) -> np.ndarray:
            every = np.ones(len(own))
            every[own] = np.exp(logs)
            return every

        return factors(
            minimize(lambda logs: -self.true_profit(brand, factors(logs)) / current, np.zeros(own.sum())).x
        )

    def true_best_profit(self, brand: str) -> float:
        return self.true_profit(brand, self.best_factors(brand))

    def _owned_by(self, brand: str) -> np.ndarray:
        if brand not in self.brands:
            raise ValueError(f"'{brand}' has no design on sale in the last period.")
        return self.brands == brand

    def _sales(self, factors: np.ndarray | float) -> tuple[np.ndarray, np.ndarray]:
        """Return the units and the prices, each [regions, L]."""
        lineup, price = self.lineup, self.price.copy()
        price[:, lineup] *= factors
        units = self.potential_buyers[:, None] * self.demand.shares(self.appeal, price)
        return units[:, lineup], price[:, lineup]
