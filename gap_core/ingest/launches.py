"""When designs were launched, and the splits `launches-PERIOD` that judge the launches of one period."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from gap_core.data.groups import group_leaders, numbered
from gap_core.data.market import Market
from gap_core.data.splits import launch_split_name
from gap_core.errors import InputError
from gap_core.ingest.column import Column
from gap_core.ingest.periods import read_times, show_period
from gap_core.ingest.piece import Piece
from gap_core.io.numerals import NumberStyle

OFFERED_PERIODS = 12  # The UI lists this many, which is a year of months. Any other can be typed in.


class Spells(NamedTuple):
    """Each design's time on offer in each region of a history."""

    began: np.ndarray  # the period in which it came
    is_launch: np.ndarray  # whether it came after the region's first period, and was still there in the next
    # A row of the offers. A launch's first period is only part of one, so this is its second. Else it is the latest.
    judged: np.ndarray


def spells(market: Market) -> Spells:
    history, sets = market.history, market.offers.choice_set
    assert history is not None
    # Each set's place in a list that has one region's sets after another's, so that the next place is the next period.
    place = np.lexsort([history.period, history.region]).argsort()[sets]
    region, period = history.region[sets], history.period[sets]
    spell = numbered(market.offers.design, region)
    first, last = group_leaders(spell, -period), group_leaders(spell, period)
    opened = np.full(len(history.regions), np.inf)
    np.minimum.at(opened, history.region, history.period)
    full = np.flatnonzero((place == place[first][spell] + 1) & (period[first][spell] > opened[region]))
    is_launch = np.zeros(len(first), bool)
    is_launch[spell[full]], last[spell[full]] = True, full
    return Spells(period[first], is_launch, last)


def first_offered(market: Market) -> np.ndarray:
    """Return when each design came on offer: as stated, else at its first purchase, else before all periods."""
    first_sale = np.full(market.designs.rows, np.inf)
    bought = market.choices.rank == 1
    np.minimum.at(first_sale, market.choices.design[bought], market.choices.period[bought])
    first_sale[np.isinf(first_sale)] = -np.inf
    return np.where(np.isfinite(market.designs.available_from), market.designs.available_from, first_sale)


def launch_periods(market: Market) -> np.ndarray:
    """Return the period of each launch that a backtest could judge."""
    if market.history:
        each = spells(market)
        return each.began[each.is_launch]
    if not market.roles.period:
        return np.zeros(0)
    periods = first_offered(market)[market.sales() > 0]
    return periods[periods > market.choices.period.min()]


def launch_splits(market: Market) -> dict[str, float]:
    """Return each split's period by its name, in order. A history has later shares to judge even with no launch."""
    periods = np.unique(market.history.period)[1:] if market.history else np.unique(launch_periods(market))
    return {
        launch_split_name(show_period(each, market.roles.period_is_date)): each for each in periods.tolist()
    }


def period_of_split(market: Market, name: str) -> float:
    if not market.roles.period:
        raise InputError("It needs `period`. Name the purchases' column that says when.")
    if name not in (splits := launch_splits(market)):
        raise InputError(
            f"That period has nothing to judge, or none before it to learn from. {_range_of(splits)}"
        )
    return splits[name]


def launch_splits_between(market: Market, first: str, last: str) -> list[str]:
    """Name the splits from one period to another, each written as in the data. An end that is empty is open."""
    if not market.roles.period:
        raise InputError(f"'{market.name}' has no `period`. Name the purchases' column that says when.")
    low, high = (
        _read_period(market, text, end) if text.strip() else open_end
        for text, end, open_end in ((first, False, -np.inf), (last, True, np.inf))
    )
    if low > high:
        raise InputError(f"The launches are asked for from {first} to {last}. Put the earlier period first.")
    splits = launch_splits(market)
    if not (names := [name for name, period in splits.items() if low <= period <= high]):
        raise InputError(
            f"'{market.name}' has nothing to backtest from {first} to {last}. {_range_of(splits)}"
        )
    return names


def _read_period(market: Market, text: str, end: bool) -> float:
    piece = Piece(pa.chunked_array([[text]]), NumberStyle())
    column = Column(market.roles.period or "", [piece], lambda _: "The period asked for")
    return float(read_times(column, market.roles.period_is_date, end)[0])


def _range_of(splits: Mapping[str, float]) -> str:
    if not (names := list(splits)):
        return "No design is launched after its first period."
    return f"Its splits of launches run from '{names[0]}' to '{names[-1]}'."


def latest_launch_splits(market: Market) -> list[str]:
    """Name the splits of the latest periods that have a launch."""
    periods = np.unique(launch_periods(market))[-OFFERED_PERIODS:]
    return [name for name, period in launch_splits(market).items() if period in periods]
