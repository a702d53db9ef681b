"""The simulated world's buyers: who they are and what they want."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from gap_core.data.tables import BOOLEAN_LEVELS, Attribute
from gap_core.simulator.engineering import BRANDS, Cars, position

ATTRIBUTES = (
    Attribute("age", "real"),
    Attribute("income", "real"),
    Attribute("children", "real"),
    Attribute("commute_km", "real"),
    Attribute("area", "categorical", ("City", "Country", "Suburb")),
    Attribute("region", "categorical", ("East", "North", "South", "West")),
    Attribute("tows_a_trailer", "binary", BOOLEAN_LEVELS),
    Attribute("green_minded", "binary", BOOLEAN_LEVELS),
)


def expit(log_odds: np.ndarray) -> np.ndarray:
    """SciPy has this, but the simulator must run where only torch and NumPy are installed."""
    return 1 / (1 + np.exp(-log_odds))


def draw_buyers(count: int, rng: np.random.Generator) -> dict[str, np.ndarray]:
    age = rng.uniform(20, 80, count)
    area = rng.choice(3, count, p=[0.35, 0.25, 0.4])
    reals = {
        "age": age.round(),
        "income": (52_000 * np.exp(0.45 * rng.normal(size=count) - ((age - 52) / 50) ** 2)).round(-2),
        "children": rng.poisson(0.15 + 1.6 * np.exp(-(((age - 40) / 13) ** 2))).clip(0, 5),
        "commute_km": (rng.gamma(2, 6, count) * np.array([0.6, 1.6, 1.1])[area]).round(),
    }
    codes = {
        "area": area,
        "region": rng.integers(4, size=count),
        "tows_a_trailer": rng.random(count) < np.array([0.08, 0.4, 0.2])[area],
        "green_minded": rng.random(count) < 0.3,
    }
    return {name: values.astype(np.float32) for name, values in reals.items()} | {
        name: values.astype(np.int8) for name, values in codes.items()
    }


def traits(buyers: Mapping[str, np.ndarray]) -> np.ndarray:
    """Return the buyers' attributes that drive taste, roughly standardized, [buyers, 6]."""
    return np.stack(
        [
            (buyers["age"] - 50) / 17,
            np.log(buyers["income"] / 46_000) / 0.46,
            np.minimum(buyers["children"], 3) - 0.75,
            np.log1p(buyers["commute_km"]) / 0.75 - 3.1,
            np.array([-1.1, 1.3, 0.1], np.float32)[buyers["area"]],
            2.0 * buyers["tows_a_trailer"] - 0.4,
        ],
        1,
    ).astype(np.float32)


@dataclass(frozen=True)
class Tastes:
    """Each buyer has an ideal size and power, and minds price, fuel, body and brand in their own way.

    About a fifth, picked out by two of their traits, want what lies at `wanted`.
    """

    wanted: np.ndarray  # [2]
    ideal_weights: np.ndarray  # [6, 2]
    niche_traits: np.ndarray  # [2]: indices of traits
    niche_signs: np.ndarray  # [2]
    brand_by_region: np.ndarray  # [4, brands]

    @classmethod
    def draw(cls, wanted: np.ndarray, rng: np.random.Generator) -> Self:
        typical = np.array([[0, -0.3], [0.2, 0.6], [0.55, 0], [0, 0.15], [0.3, 0], [0.2, 0.25]])
        return cls(
            wanted,
            typical + 0.15 * rng.normal(size=typical.shape),
            rng.choice([0, 1, 3], 2, replace=False),
            rng.choice([-1, 1], 2),
            0.4 * rng.normal(size=(4, len(BRANDS))),
        )

    def utilities(self, buyers: Mapping[str, np.ndarray], cars: Cars) -> np.ndarray:
        """Return float32 [buyers, cars], without the appeal that attributes do not explain."""
        trait = traits(buyers)
        in_niche = expit(6 * (trait[:, self.niche_traits] * self.niche_signs).min(1) - 0.5)[:, None]
        ideal = (1 - in_niche) * 0.9 * np.tanh(trait @ self.ideal_weights) + in_niche * self.wanted
        fussiness = 3.0 + 2.0 * in_niche
        place = position(cars)
        weights = np.column_stack(
            [
                2 * fussiness * ideal,
                -fussiness,
                -1.2 * np.exp(-0.35 * trait[:, 1]),
                -0.8 * expit(trait[:, 3]) - 0.5 * buyers["green_minded"],
                0.9 * buyers["green_minded"] - 0.4,
                0.5 * trait[:, 5] + 0.25 * trait[:, 4] - 0.2,
                0.4 * trait[:, 4],
                self.brand_by_region[buyers["region"]],
            ]
        )
        features = np.column_stack(
            [
                place,
                (place**2).sum(1),
                np.log(cars["price"] / 30_000),
                np.log(cars["litres_per_100km"] / 6),
                cars["hybrid"],
                cars["all_wheel_drive"],
                cars["body"] == 1,
                np.eye(len(BRANDS))[cars["brand"]],
            ]
        )
        return weights.astype(np.float32) @ features.astype(np.float32).T
