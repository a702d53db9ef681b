"""A simulated conjoint survey of coffee machines, whose respondents' part-worths are known."""

from dataclasses import dataclass

import numpy as np

from gap_core.data.buyers import Buyers
from gap_core.data.choices import NO_DESIGN
from gap_core.data.designs import Designs
from gap_core.data.hashing import mix
from gap_core.data.market import Market, Roles
from gap_core.data.rivals import market_of_tasks
from gap_core.data.tables import BOOLEAN_LEVELS, Attribute, Table
from gap_core.data.tasks import NOTHING, TaskRoles, Tasks
from gap_core.encoding.levels import match_levels
from gap_core.simulator.cars import chances_of

BRAND = Attribute("brand", "categorical", ("Arna", "Belmo", "Crema", "Dorsa"))
FINISH = Attribute("finish", "categorical", ("Black", "Steel", "White"))
FEATURES = tuple(
    Attribute(name, "binary", BOOLEAN_LEVELS) for name in ("grinder", "frother", "timer", "pods")
)
ATTRIBUTES = (BRAND, FINISH, *FEATURES, Attribute("cups", "real"), Attribute("price", "real"))
BUYER_ATTRIBUTES = (
    Attribute("income", "real"),
    Attribute("age", "real"),
    Attribute("works_at_home", "binary", BOOLEAN_LEVELS),
)
CUPS, PRICES = (2.0, 6.0, 12.0), (60.0, 100.0, 140.0, 180.0, 220.0)
# For each of `_columns`: the average part-worth, and how far the two camps lie on either side of it.
_MEANS = np.array([0.4, 0, 0.2, -0.6, 0, 0.3, -0.3, 0.9, 0.6, 0.2, -0.2, 0.4, 0, 0.5])
_CAMPS = np.array([0.5, 0, -0.5, 0, 0, 0.4, 0, 1.2, 0.8, -0.3, -1.2, 0, 0, 0])
_SPREAD, _PRICE_SLOPE = 0.7, -1.6


@dataclass(frozen=True)
class SimulatedSurvey:
    market: Market
    part_worths: np.ndarray  # [people, columns]
    camp: np.ndarray  # bool [people]: whether each is one of those who want beans, not pods

    def utilities(self, designs: Table) -> np.ndarray:
        """Return [people, designs]. Choosing nothing is worth zero."""
        return self.part_worths @ _columns(designs).T

    def true_shares(self, designs: Table) -> np.ndarray:
        """Return each new design's share of what is bought, if it joined today's designs alone."""
        own, rivals = (
            np.exp(self.utilities(designs)),
            np.exp(self.utilities(self.market.designs)).sum(1, keepdims=True),
        )
        assert self.market.tasks is not None
        everything = own + rivals + self.market.tasks.offers_nothing.any()
        return (own / everything).sum(0) / ((own + rivals) / everything).sum(0)


def simulate_survey(
    people: int = 300,
    tasks: int = 12,
    alternatives: int = 4,
    seed: int = 0,
    *,
    none: bool = True,
    today: int = 0,
) -> SimulatedSurvey:
    """No machine both grinds and takes pods. With `today`, the market has so many designs on sale, with their costs."""
    rng = np.random.default_rng(seed)
    buyers = {
        "income": (50_000 * np.exp(0.4 * rng.normal(size=people))).round(-2).astype(np.float32),
        "age": rng.integers(20, 75, people).astype(np.float32),
        "works_at_home": (rng.random(people) < 0.4).astype(np.int8),
    }
    camp = rng.random(people) < np.where(buyers["works_at_home"], 0.7, 0.25)
    worths = (
        _MEANS + np.where(camp, 1, -1)[:, None] * _CAMPS + _SPREAD * rng.normal(size=(people, len(_MEANS)))
    )
    worths[:, -2] = _PRICE_SLOPE * (buyers["income"] / 50_000) ** -0.7 * np.exp(0.3 * rng.normal(size=people))

    shown, count = draw_machines(people * tasks * alternatives, rng), people * tasks
    felt = (_columns(shown).reshape(people, -1, len(_MEANS)) @ worths[:, :, None]).reshape(
        count, alternatives
    )
    chances = chances_of(np.pad(felt, ((0, 0), (0, int(none)))))
    picks = (chances.cumsum(1) < rng.random((count, 1))).sum(1).clip(max=chances.shape[1] - 1)
    answered = Tasks(
        Buyers.of(
            Table(BUYER_ATTRIBUTES, buyers, people),
            np.ones(people, np.float32),
            mix(np.arange(1, people + 1, dtype=np.uint64)),  # as ids from 0 are read from a file
        ),
        [str(number) for number in range(people)],
        np.arange(people, dtype=np.int32).repeat(tasks),
        np.where(picks == alternatives, NOTHING, picks).astype(np.int32),
        np.full(count, none),
        np.arange(count, dtype=np.int32).repeat(alternatives),
        np.full(shown.rows, NO_DESIGN, np.int32),
        shown,
        Table((), {}, shown.rows),
        np.full(shown.rows, np.nan),
    )
    roles = TaskRoles(["respondent"], ["task"], "chosen", allows_no_pick=none)
    named = Roles(["model"] * bool(today), "price", "brand", cost="cost" if today else None, tasks=roles)
    market = market_of_tasks("coffee", named, answered, _on_sale(today, rng) if today else None)
    return SimulatedSurvey(market, worths, camp)


def draw_machines(count: int, rng: np.random.Generator) -> Table:
    columns = {
        each.name: rng.integers(len(each.levels), size=count).astype(np.int8) for each in ATTRIBUTES[:-2]
    }
    columns["pods"] *= 1 - columns["grinder"]
    return Table(
        ATTRIBUTES, columns | {"cups": rng.choice(CUPS, count), "price": rng.choice(PRICES, count)}, count
    )


def _on_sale(count: int, rng: np.random.Generator) -> Designs:
    table = draw_machines(count, rng)
    own = table.columns
    cost = 35.0 + 45 * own["grinder"] + 25 * own["frother"] + 30 * own["timer"] + 2 * own["cups"]
    prices = (1.5 * cost * np.exp(0.05 * rng.normal(size=count))).round().clip(PRICES[0], PRICES[-1])
    ids = [f"{BRAND.levels[brand]} {number + 1}" for number, brand in enumerate(own["brand"])]
    return Designs.of(Table(ATTRIBUTES, {**own, "price": prices}, count), ids, cost=cost)


def _columns(designs: Table) -> np.ndarray:
    labels = (np.eye(len(each.levels))[match_levels(designs, each)] for each in (BRAND, FINISH))
    features = (match_levels(designs, each) - 0.5 for each in FEATURES)
    numbers = (
        np.log(designs.columns["cups"] / 6),
        (designs.columns["price"] - 140) / 80,
        np.ones(designs.rows),
    )
    return np.column_stack([*labels, *features, *numbers])
