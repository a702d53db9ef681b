"""A lifelike simulated market seen only through its sales totals, while designs enter and leave."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from gap_core.data.tables import Table
from gap_core.simulator.cars import TRUTH_ROWS, chances_of
from gap_core.simulator.lifelike import (
    ATTRIBUTES,
    FORMS,
    LUCK_SPREAD,
    Form,
    LifelikeMarket,
    draw_designs,
    served_centres,
    simulate_lifelike_market,
)
from gap_core.simulator.totals import last_lineup, market_of_totals

LIVES = np.arange(4, 17)  # the numbers of periods for which a design may be on sale, all equally likely
WOBBLE = 0.1  # the spread of a design's appeal from one period to the next


@dataclass(frozen=True)
class LifelikeTotals(LifelikeMarket):
    """The truth is that of the last period, so `true_diversion` has a row and a column for each of `lineup`."""

    last_wobble: np.ndarray  # [D]

    @property
    def lineup(self) -> np.ndarray:
        return last_lineup(self.market)

    def _existing(self) -> np.ndarray:
        return (super()._existing() + self.last_wobble)[:, self.lineup]


def simulate_lifelike_totals(
    form: Form = "ideal points",
    seed: int = 0,
    *,
    gap: Literal["inside", "edge"] | None = "inside",
    periods: int = 20,
    purchases: int = 30_000,
    designs: int = 168,
) -> LifelikeTotals:
    """Draw a market that opens with the buyers and designs of `simulate_lifelike_market` for the same seed.

    `purchases` are made in each period, and about `designs` are on sale. Launches fall in the served segments
    at random, so each segment is more crowded at some times than at others.
    """
    opening = simulate_lifelike_market(form, seed, gap=gap, designs=designs)
    rng = np.random.default_rng([seed, FORMS.index(form), 1])
    on_sale = _careers(designs, periods, rng)
    launches = on_sale.shape[1] - designs
    launched = draw_designs(
        rng.choice(served_centres(opening.tastes.centres, opening.missing), launches), rng
    )
    cars = {
        name: np.append(values, launched.columns[name])
        for name, values in opening.market.designs.columns.items()
    }
    luck = np.append(opening.luck, LUCK_SPREAD * rng.standard_normal(launches, np.float32))
    wobble = WOBBLE * rng.standard_normal(on_sale.shape, np.float32)

    # A period only rescales each design's odds, so two matrix products give the shares of them all.
    odds = chances_of(opening.tastes.utilities(cars, slice(TRUTH_ROWS)) + luck)
    scale = on_sale * np.exp(wobble)
    shares = (scale * ((1 / (scale @ odds.T)) @ odds)).astype(np.float64)
    units = rng.multinomial(purchases, shares / shares.sum(1, keepdims=True))
    market = market_of_totals(
        "lifelike", Table(ATTRIBUTES, cars, len(luck)), on_sale[:, None], units[:, None], cars["price"]
    )
    return LifelikeTotals(market, opening.tastes, luck, opening.missing, wobble[-1])


def _careers(designs: int, periods: int, rng: np.random.Generator) -> np.ndarray:
    """Return when each design is on sale [periods, D]. The opening line-up comes first, and then the launches."""
    # Long-lived designs are the likelier to be on sale at any one time, and each is part of the way through.
    remaining = 1 + rng.integers(rng.choice(LIVES, designs, p=LIVES / LIVES.sum()))
    launch = np.repeat(np.arange(1, periods), rng.poisson(designs / LIVES.mean(), periods - 1))
    first = np.append(np.zeros(designs), launch)
    gone = np.append(remaining, launch + rng.choice(LIVES, len(launch)))
    period = np.arange(periods)[:, None]
    return (first <= period) & (period < gone)
