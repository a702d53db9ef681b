"""A simulated car market that is as hard as a real one: attributes tell little of what a buyer wants.

Each buyer wants one of eight segments, and their attributes only tilt the odds of which. Brands differ, and each
design has its own luck. One label follows from a number, and one category matters to nobody.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from gap_core.data.buyers import Buyers
from gap_core.data.designs import Designs
from gap_core.data.market import Market, Roles
from gap_core.data.tables import Attribute, Table
from gap_core.encoding.levels import match_levels
from gap_core.simulator import engineering, tastes
from gap_core.simulator.cars import TRUTH_ROWS, cars_of, chances_of
from gap_core.simulator.engineering import Cars

Form = Literal["ideal points", "linear", "nests"]
FORMS: tuple[Form, ...] = ("ideal points", "linear", "nests")

SEGMENTS = 8
BRAND_SPREAD, LUCK_SPREAD, PRICE_SLOPE = 0.6, 0.5, -1.5
# In the plane of size and power: how far designs and ideals lie from their segment's centre, and how far it reaches.
DESIGN_SCATTER, IDEAL_SCATTER, SEGMENT_REACH = 0.13, 0.1, 0.4
# Between these, 60% to 85% of second choices stay in the segment, as surveys find for vans, trucks and SUVs.
FUSSINESS = (6.5, 10.0)
# It gives buyers' attributes about 0.2 nats of information, as they have in real markets.
TILT = 0.36
RING_RADIUS = 0.85

SIZE_CLASS = Attribute("size_class", "categorical", ("Compact", "Large", "Midsize", "Small"))
GRILLE = Attribute("grille", "categorical", ("Bars", "Honeycomb", "Mesh", "Plain"))
ATTRIBUTES = (*engineering.ATTRIBUTES, SIZE_CLASS, GRILLE)
_CLASS_FROM_CM, _CLASSES_BY_LENGTH = (400, 440, 485), np.array([3, 0, 2, 1], np.int8)


@dataclass(frozen=True)
class HiddenTastes:
    """What N buyers want. None of it is in the market's tables."""

    form: Form
    centres: np.ndarray  # [segments, 2]
    fussiness: float
    segment: np.ndarray  # [N]
    quirks: np.ndarray  # [N, 4]: standard normal
    brand_effects: np.ndarray

    def segment_of(self, cars: Cars) -> np.ndarray:
        """Return the nearest segment of each car, or -1 where none is near."""
        distances = np.linalg.norm(self._place(cars)[:, None] - self.centres, axis=2)
        return np.where(distances.min(1) <= SEGMENT_REACH, distances.argmin(1), -1)

    def utilities(self, cars: Cars, rows: slice) -> np.ndarray:
        """Return [rows, cars], without luck."""
        place, wanted, quirks = self._place(cars), self.centres[self.segment[rows]], self.quirks[rows]
        ideal = wanted + IDEAL_SCATTER * quirks[:, :2]
        if self.form == "ideal points":
            own = -self.fussiness * _squared(ideal, place)
        elif self.form == "linear":
            own = 2 * self.fussiness * ideal @ place.T
            own += quirks[:, 2:] @ np.stack([cars["hybrid"], cars["all_wheel_drive"]])
        else:
            # All the cars of a segment are alike to a buyer. One that belongs to no segment is judged where it is.
            nest = self.segment_of(cars)
            own = (
                -0.7
                * self.fussiness
                * _squared(wanted, np.where(nest[:, None] < 0, place, self.centres[nest]))
            )
        shared = self.brand_effects[cars["brand"]] + PRICE_SLOPE * engineering.price_premium(cars)
        return (own + shared).astype(np.float32)

    def _place(self, cars: Cars) -> np.ndarray:
        """With linear tastes, more is better in a buyer's direction, but only up to the segments' ring."""
        place = engineering.position(cars)
        beyond = np.maximum(1, np.linalg.norm(place, axis=1, keepdims=True) / RING_RADIUS)
        return place / beyond if self.form == "linear" else place


@dataclass(frozen=True)
class LifelikeMarket:
    market: Market
    tastes: HiddenTastes
    luck: np.ndarray  # [D]
    missing: int | None  # the segment that nobody serves

    def in_missing_segment(self, designs: Table) -> np.ndarray:
        return self.tastes.segment_of(cars_of(designs)) == self.missing

    def is_buildable(self, designs: Table) -> np.ndarray:
        """Return which designs obey the engineering relations, and have the label that their length implies."""
        cars = cars_of(designs)
        return engineering.is_buildable(cars) & (match_levels(designs, SIZE_CLASS) == _size_class(cars))

    def segment_designs(self, count: int, seed: int = 0) -> Table:
        """Draw buildable designs, from each segment in turn."""
        rng = np.random.default_rng(seed)
        return draw_designs(self.tastes.centres[np.arange(count) % SEGMENTS], rng)

    def true_shares(self, designs: Table, luck: np.ndarray | float = 0.0) -> np.ndarray:
        """Return each new design's share if it entered the market alone."""
        rivals = np.logaddexp.reduce(self._existing(), 1, keepdims=True)
        own = self.tastes.utilities(cars_of(designs), slice(TRUTH_ROWS)) + luck
        return tastes.expit(np.maximum(own - rivals, -60)).mean(0)

    def true_diversion(self) -> np.ndarray:
        """Return [D, D]: the part of each design's buyers who would move to each other design, were it dropped."""
        chances = chances_of(self._existing().astype(np.float64))
        moved = (chances / (1 - chances)).T @ chances
        np.fill_diagonal(moved, 0)
        return moved / moved.sum(1, keepdims=True)

    def _existing(self) -> np.ndarray:
        return self.tastes.utilities(cars_of(self.market.designs), slice(TRUTH_ROWS)) + self.luck


def simulate_lifelike_market(
    form: Form = "ideal points",
    seed: int = 0,
    *,
    gap: Literal["inside", "edge"] | None = "inside",
    second_choices: bool = False,
    rows: int = 30_000,
    designs: int = 168,
) -> LifelikeMarket:
    """Draw a market. With linear tastes the segments lie on a ring, so every gap is at the edge."""
    rng = np.random.default_rng([seed, FORMS.index(form)])
    centres = _centres(form, rng)
    missing = {None: None, "inside": 0, "edge": int(rng.integers(1, SEGMENTS))}[gap]
    served = served_centres(centres, missing)
    specs = draw_designs(served[np.arange(designs) % len(served)], rng)
    luck = (LUCK_SPREAD * rng.normal(size=designs)).astype(np.float32)

    buyers = tastes.draw_buyers(rows, rng)
    traits = tastes.traits(buyers)
    odds = TILT * (traits - traits.mean(0)) @ rng.normal(size=(traits.shape[1], SEGMENTS))
    odds += 0.15 * rng.normal(size=SEGMENTS) + rng.gumbel(size=odds.shape)
    brand_effects = BRAND_SPREAD * rng.normal(size=len(engineering.BRANDS))
    quirks = rng.normal(size=(rows, 4))
    wants = HiddenTastes(form, centres, rng.uniform(*FUSSINESS), odds.argmax(1), quirks, brand_effects)

    felt = wants.utilities(specs.columns, slice(None)) + luck + rng.gumbel(size=(rows, designs))
    first, second = np.argpartition(-felt, (0, 1), 1)[:, :2].T.astype(np.int32)
    people = Table(tastes.ATTRIBUTES, buyers, rows)
    market = Market.of_purchases(
        name="lifelike",
        roles=Roles(["model"], price="price", brand="brand"),
        designs=Designs.of(specs, engineering.model_names(specs.columns)),
        buyers=Buyers.of(people, np.ones(rows, np.float32), np.arange(rows, dtype=np.uint64)),
        bought=first,
        period=np.zeros(rows),
        second_choices=second if second_choices else None,
    )
    return LifelikeMarket(market, wants, luck, missing)


def _centres(form: Form, rng: np.random.Generator) -> np.ndarray:
    """Return a ring, or a grid of three by three that starts at its middle and lacks one corner."""
    if form == "linear":
        angles = 2 * np.pi * (np.arange(SEGMENTS) + rng.random()) / SEGMENTS
        return RING_RADIUS * np.column_stack([np.cos(angles), np.sin(angles)])
    grid = np.array([(0, 0), (1, 0), (0, 1), (-1, 0), (0, -1), (1, 1), (-1, -1), (1, -1)])
    return 0.7 * grid * rng.choice([-1, 1], 2) + 0.04 * rng.normal(size=grid.shape)


def served_centres(centres: np.ndarray, missing: int | None) -> np.ndarray:
    return centres if missing is None else np.delete(centres, missing, 0)


def draw_designs(centres: np.ndarray, rng: np.random.Generator) -> Table:
    cars = engineering.build(centres + DESIGN_SCATTER * rng.normal(size=centres.shape).clip(-2, 2), rng)
    grilles = rng.integers(len(GRILLE.levels), size=len(centres)).astype(np.int8)
    return Table(ATTRIBUTES, cars | {"size_class": _size_class(cars), "grille": grilles}, len(centres))


def _size_class(cars: Cars) -> np.ndarray:
    return _CLASSES_BY_LENGTH[np.searchsorted(_CLASS_FROM_CM, cars["length_cm"], "right")]


def _squared(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    return (left**2).sum(1)[:, None] + (right**2).sum(1) - 2 * left @ right.T
