"""A simulated car market with one wanted segment that nobody makes, and the truth about it."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from gap_core.data.buyers import Buyers
from gap_core.data.designs import Designs
from gap_core.data.market import Market, Roles
from gap_core.data.tables import Table
from gap_core.encoding.levels import match_levels
from gap_core.simulator import engineering, padding, tastes
from gap_core.simulator.engineering import Cars

SEGMENT_RADIUS = 0.45
TRUTH_ROWS = 20_000  # true shares are taken over this many buyers
_BLOCK_CELLS = 1 << 22


@dataclass(frozen=True)
class SimulatedMarket:
    market: Market
    tastes: tastes.Tastes
    appeal: np.ndarray  # [D]: what each design's attributes do not explain

    def in_missing_segment(self, designs: Table) -> np.ndarray:
        return _distance(engineering.position(cars_of(designs)), self.tastes.wanted) <= SEGMENT_RADIUS

    def is_buildable(self, designs: Table) -> np.ndarray:
        return engineering.is_buildable(cars_of(designs))

    def segment_designs(self, count: int, seed: int = 0, brand: str | None = None) -> Table:
        """Draw random buildable designs, spread evenly over the missing segment. They may be of one `brand`."""
        rng = np.random.default_rng(seed)
        places = _places(count, rng, self.tastes.wanted, inside=True)
        return Table(engineering.ATTRIBUTES, engineering.build(places, rng, brand), count)

    def utilities(self, designs: Table | None = None, rows: np.ndarray | None = None) -> np.ndarray:
        """Return true utilities [rows, designs] of the existing designs, or of new ones with no unexplained appeal."""
        rows = np.arange(min(TRUTH_ROWS, self.market.buyers.rows)) if rows is None else rows
        buyers = self.market.buyers.take(rows, tastes.ATTRIBUTES).columns
        if designs is None:
            return self.tastes.utilities(buyers, cars_of(self.market.designs)) + self.appeal
        return self.tastes.utilities(buyers, cars_of(designs))

    def true_shares(self, designs: Table) -> np.ndarray:
        """Return each new design's share if it entered the market alone."""
        rivals = np.logaddexp.reduce(self.utilities(), 1, keepdims=True)
        return tastes.expit(self.utilities(designs) - rivals).mean(0)

    def true_log_loss(self, rows: np.ndarray) -> float:
        chances = chances_of(self.utilities(rows=rows))
        return -float(np.log(chances[np.arange(len(rows)), self.market.choices.design[rows]]).mean())


def simulate_market(
    rows: int = 20_000,
    designs: int = 150,
    seed: int = 0,
    *,
    at_edge: bool = False,
    buyer_attributes: int = 0,
    design_attributes: int = 0,
    appeal_spread: float = 0.3,
) -> SimulatedMarket:
    """Draw a market. The missing segment is a disc in size and power: among the designs, or at their edge."""
    rng = np.random.default_rng(seed)
    angle = rng.uniform(0, 2 * np.pi)
    direction = np.array([np.cos(angle), np.sin(angle)])
    wanted = direction * (0.8 / np.abs(direction).max() if at_edge else rng.uniform(0.2, 0.45))
    taste = tastes.Tastes.draw(wanted, rng)
    cars = engineering.build(_places(designs, rng, wanted, inside=False), rng)
    appeal = (appeal_spread * rng.normal(size=designs)).astype(np.float32)
    buyers = tastes.draw_buyers(rows, rng)

    def choices() -> Iterator[np.ndarray]:
        step = max(1, _BLOCK_CELLS // designs)
        for top in range(0, rows, step):
            block = {name: values[top : top + step] for name, values in buyers.items()}
            cumulative = chances_of(taste.utilities(block, cars) + appeal).cumsum(1)
            yield (cumulative[:, :-1] < rng.random((len(cumulative), 1))).sum(1)

    car_drivers = np.column_stack([1.7 * engineering.position(cars), cars["hybrid"], cars["all_wheel_drive"]])
    buyer_drivers = np.column_stack([0.3 * tastes.traits(buyers), rng.standard_normal((rows, 4), np.float32)])
    survey = padding.pad(
        Table(tastes.ATTRIBUTES, buyers, rows), buyer_attributes, "survey", buyer_drivers, 1.0, seed
    )
    specs = padding.pad(
        Table(engineering.ATTRIBUTES, cars, designs), design_attributes, "spec", car_drivers, 0.3, seed + 1
    )
    market = Market.of_purchases(
        name="simulated",
        roles=Roles(["model"], price="price", brand="brand"),
        designs=Designs.of(specs, engineering.model_names(cars)),
        buyers=Buyers.of(survey, np.ones(rows, np.float32), np.arange(rows, dtype=np.uint64)),
        bought=np.concatenate(list(choices())).astype(np.int32),
        period=np.zeros(rows),
    )
    return SimulatedMarket(market, taste, appeal)


def chances_of(utilities: np.ndarray) -> np.ndarray:
    odds = np.exp(utilities - utilities.max(1, keepdims=True))
    return odds / odds.sum(1, keepdims=True)


def _distance(places: np.ndarray, point: np.ndarray) -> np.ndarray:
    return np.linalg.norm(places - point, axis=1)


def _places(count: int, rng: np.random.Generator, wanted: np.ndarray, inside: bool) -> np.ndarray:
    places = rng.uniform(-1, 1, (50 * count + 500, 2))
    return places[(_distance(places, wanted) <= SEGMENT_RADIUS) == inside][:count]


def cars_of(designs: Table) -> Cars:
    return {
        each.name: designs.columns[each.name] if each.kind == "real" else match_levels(designs, each)
        for each in engineering.ATTRIBUTES
    }
