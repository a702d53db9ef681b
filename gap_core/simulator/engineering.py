"""The simulated world's engineering: which cars can be built."""

from collections.abc import Callable, Mapping

import numpy as np

from gap_core.data.tables import BOOLEAN_LEVELS, Attribute

Cars = Mapping[str, np.ndarray]

BRANDS = ("Alder", "Brisa", "Corvo", "Dunmore", "Elan", "Fjord")
BODIES = ("Hatchback", "SUV", "Sedan", "Wagon")
ATTRIBUTES = (
    Attribute("brand", "categorical", BRANDS),
    Attribute("body", "categorical", BODIES),
    Attribute("length_cm", "real"),
    Attribute("power_hp", "real"),
    Attribute("seats", "real"),
    Attribute("cylinders", "real"),
    Attribute("hybrid", "binary", BOOLEAN_LEVELS),
    Attribute("all_wheel_drive", "binary", BOOLEAN_LEVELS),
    Attribute("weight_kg", "real"),
    Attribute("boot_litres", "real"),
    Attribute("seconds_to_100", "real"),
    Attribute("litres_per_100km", "real"),
    Attribute("price", "real"),
    Attribute("sportiness", "real", subjective=True),
)
TOLERANCE = 3.0  # a car is buildable while each relation holds within this many of its spreads

_BRAND_MARKUP = np.array([1.0, 0.94, 1.15, 1.0, 1.08, 0.97])
_BODY_WEIGHT = np.array([0.96, 1.12, 1.0, 1.04])
_BODY_BOOT = np.array([0.85, 1.15, 1.0, 1.25])

# Attribute: (what the others imply for it, its relative spread around that, its decimals).
_RELATIONS: dict[str, tuple[Callable[[Cars], np.ndarray], float, int]] = {
    "seats": (lambda car: 4.9 * (car["length_cm"] / 440) ** 1.5, 0.06, 0),
    "cylinders": (lambda car: 4.5 * (car["power_hp"] / 160) ** 0.55, 0.07, 0),
    "weight_kg": (
        lambda car: (
            1350 * (car["length_cm"] / 440) ** 2 * (car["power_hp"] / 160) ** 0.1 * _BODY_WEIGHT[car["body"]]
            + 110.0 * car["hybrid"]
            + 80.0 * car["all_wheel_drive"]
        ),
        0.03,
        0,
    ),
    "boot_litres": (lambda car: 450 * (car["length_cm"] / 440) ** 3 * _BODY_BOOT[car["body"]], 0.06, 0),
    "seconds_to_100": (lambda car: 1.5 + 1.3 * (car["weight_kg"] / car["power_hp"]) ** 0.8, 0.035, 1),
    "litres_per_100km": (
        lambda car: (1.2 + car["weight_kg"] / 400 + car["power_hp"] / 80) * (1 - 0.25 * car["hybrid"]),
        0.04,
        1,
    ),
    "price": (
        lambda car: (
            (3000 + 8 * car["weight_kg"] + 90 * car["power_hp"] + 2500.0 * car["hybrid"])
            * _BRAND_MARKUP[car["brand"]]
        ),
        0.05,
        -1,
    ),
    "sportiness": (lambda car: 30 / car["seconds_to_100"] ** 0.85, 0.08, 1),
}


def position(cars: Cars) -> np.ndarray:
    """Return where cars stand in the plane of size and power, [cars, 2]. Those built span -1 to 1 in each."""
    return np.stack([np.log(cars["length_cm"] / 440) / 0.2, np.log(cars["power_hp"] / 160) / 0.8], 1)


def build(positions: np.ndarray, rng: np.random.Generator, brand: str | None = None) -> dict[str, np.ndarray]:
    """Draw random buildable cars at these places in the plane."""
    count, (size, power) = len(positions), positions.T
    body_odds = np.stack([-1.5 * size, size, 0 * size, 0.5 * size], 1) + rng.gumbel(size=(count, 4))
    cars = {
        "brand": rng.integers(len(BRANDS), size=count).astype(np.int8),
        "body": body_odds.argmax(1).astype(np.int8),
        "length_cm": np.rint(440 * np.exp(0.2 * size)),
        "power_hp": np.rint(160 * np.exp(0.8 * power)),
        "hybrid": (rng.random(count) < 0.25).astype(np.int8),
        "all_wheel_drive": (rng.logistic(size=count) < size + power - 0.8).astype(np.int8),
    }
    if brand is not None:
        cars["brand"][:] = BRANDS.index(brand)
    for name, (implied, spread, decimals) in _RELATIONS.items():
        whole_and_small = name in ("seats", "cylinders")  # rounding is most of their spread
        noise = rng.normal(size=count).clip(-2.5, 2.5) * spread * (0.25 if whole_and_small else 1)
        cars[name] = (implied(cars) * np.exp(noise)).round(decimals)
    return cars


def model_names(cars: Cars) -> list[str]:
    return [f"{BRANDS[brand]} {100 + index}" for index, brand in enumerate(cars["brand"])]


def price_premium(cars: Cars) -> np.ndarray:
    """Return the log of each car's price over the usual one for such a car."""
    return np.log(cars["price"] / _RELATIONS["price"][0](cars))


def is_buildable(cars: Cars) -> np.ndarray:
    misses = [
        np.abs(np.log(cars[name] / implied(cars))) / spread
        for name, (implied, spread, _) in _RELATIONS.items()
    ]
    return np.max(misses, 0) <= TOLERANCE
