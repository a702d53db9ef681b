"""Which designs are held out, and which side of a study each choice is on."""

import re
from dataclasses import dataclass, field, replace
from enum import IntEnum
from hashlib import blake2b
from typing import Any

import numpy as np

from gap_core.data.choices import NO_DESIGN
from gap_core.data.constants import (
    HELD_OUT_TASKS,
    LEAST_ROWS,
    MOST_HELD_OUT,
    TEST_FRACTION,
    VALIDATION_FRACTION,
)
from gap_core.data.market import Market
from gap_core.data.tasks import Tasks


class Side(IntEnum):
    """The side of a choice or a design. Only choices are ever `ENTRANT` or `UNUSED`."""

    FIT = 0
    VALIDATION = 1
    TEST = 2
    ENTRANT = 3  # bought a held-out design, or is a task of someone who is held out whole
    UNUSED = 4  # would put one buyer on both sides, or is a second choice that involves a held-out design


@dataclass(frozen=True)
class Split:
    name: str
    design_side: np.ndarray  # int8 [D]
    row_side: np.ndarray  # int8 [N]
    launched_from: float | None = None
    task_side: np.ndarray = field(default_factory=lambda: np.zeros(0, np.int8))  # int8 [T]

    def rows(self, *sides: Side) -> np.ndarray:
        return np.flatnonzero(np.isin(self.row_side, sides))

    def designs(self, *sides: Side) -> np.ndarray:
        return np.flatnonzero(np.isin(self.design_side, sides))

    @property
    def training_rows(self) -> np.ndarray:
        """Every choice that fitting may see."""
        return self.rows(Side.FIT, Side.VALIDATION)

    @property
    def training_tasks(self) -> np.ndarray:
        """Bool [T]."""
        return self.task_side <= Side.VALIDATION

    def today(self, market: Market) -> float:
        """Return the latest period in which fitting may see a sale."""
        rows = self.training_rows
        return float(market.choices.period[rows][market.purchase_weights(rows) > 0].max())

    def training_offers(self, market: Market) -> np.ndarray:
        """Return the rows of the offers that fitting may see, in a market with a history."""
        assert market.history is not None
        sold = np.bincount(
            market.choices.choice_set[self.training_rows],
            market.purchase_weights(self.training_rows),
            len(market.history.period),
        )
        return np.flatnonzero(
            (sold > 0)[market.offers.choice_set] & (self.design_side[market.offers.design] == Side.FIT)
        )

    def summary(self, market: Market) -> dict[str, Any]:
        """Count the purchases and designs on each side, and the training rows that give away something held out."""
        training, is_purchase = self.training_rows, market.choices.rank == 1
        tested_buyers = market.buyer_keys(self.rows(Side.TEST, Side.ENTRANT))
        leaked = np.isin(market.buyer_keys(training), tested_buyers)
        leaked |= self.design_side[market.choices.design[training]] != Side.FIT
        if self.launched_from is not None:
            leaked |= market.choices.period[training] >= self.launched_from
        leaks, tasks = int(leaked.sum()), market.tasks
        if tasks:
            # A fitted task must not come after a tested one of its buyer's, or belong to someone who is held out.
            is_fitted, is_tested = self.training_tasks, ~self.training_tasks
            leaks += int(np.sum(is_fitted[1:] & is_tested[:-1] & (np.diff(tasks.buyer) == 0)))
            leaks += int(np.isin(tasks.buyer[is_fitted], tasks.buyer[self.task_side == Side.ENTRANT]).sum())
        return {
            "tasks": tasks
            and {side.name.lower(): int(np.sum(self.task_side == side)) for side in list(Side)[:4]},
            "rows": {side.name.lower(): int(np.sum(self.row_side[is_purchase] == side)) for side in Side},
            "second_choices": int(np.count_nonzero(~is_purchase[training])),
            "designs": {side.name.lower(): len(self.designs(side)) for side in list(Side)[:3]},
            "held_out": [market.designs.ids[index] for index in np.flatnonzero(self.design_side).tolist()],
            "leaked_rows": leaks,
        }


def random_seed(name: str) -> int | None:
    """Return the N of a split named `random-N`, or None for any other name."""
    match = re.fullmatch(r"random-(0|[1-9][0-9]{0,8})", name)
    return int(match[1]) if match else None


def launch_split_name(period: str) -> str:
    """Name the split of a period, written as a number or as 2024-01-31. A name cannot hold two hyphens in a row."""
    return "launches-" + re.sub("^-", "minus", period).replace("+", "")


def is_launch_split(name: str) -> bool:
    return bool(
        re.fullmatch(r"launches-((minus)?[0-9]+(\.[0-9]+)?(e-?[0-9]+)?|[0-9]{4}-[0-9]{2}-[0-9]{2})", name)
    )


def launch_split_order(name: str) -> float:
    """Return a number that sorts one market's launch splits by their periods."""
    period = name.removeprefix("launches-")
    return float(period.replace("-", "") if period.count("-") == 2 else period.replace("minus", "-"))


def is_built_in(name: str) -> bool:
    return name == "all" or random_seed(name) is not None or is_launch_split(name)


def _digest(text: str) -> int:
    return int.from_bytes(blake2b(text.encode(), digest_size=8).digest())


def _uniform(keys: np.ndarray, salt: str) -> np.ndarray:
    """Return a draw in [0, 1) that depends on a key alone, so that new rows move no old one (SplitMix64)."""
    mixed = keys + np.uint64(_digest(salt))
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        mixed = (mixed ^ (mixed >> np.uint64(shift))) * np.uint64(factor)
    return (mixed >> np.uint64(11)) / 2.0**53


def random_designs(market: Market, name: str, test: int, validation: int) -> np.ndarray:
    """Return each design's side, with this many held out by a draw on their ids."""
    order = np.argsort([_digest(f"{name}/{design_id.casefold()}") for design_id in market.designs.ids])
    design_side = np.zeros(len(order), np.int8)
    design_side[order[:test]] = Side.TEST
    design_side[order[test : test + validation]] = Side.VALIDATION
    return design_side


def split_choices(
    market: Market, name: str, design_side: np.ndarray, launched_from: float | None = None
) -> Split:
    """Put each choice on a side, given the designs' sides. No buyer has rows in training and in test."""
    choices = market.choices
    is_purchase, held_out = choices.rank == 1, design_side[choices.design] != Side.FIT
    sides = _purchase_sides(market, is_purchase, name, design_side, launched_from)
    # A second choice follows its purchase and never moves it, so asking for them changes no backtest's buyers.
    row_side = sides[np.cumsum(is_purchase) - 1]
    lower = np.flatnonzero(~is_purchase)
    above = choices.outranked_by(lower)
    follows_held_out = ((above != NO_DESIGN) & (design_side[above] != Side.FIT)).any(1)
    row_side[lower[held_out[lower] | follows_held_out]] = Side.UNUSED
    split = Split(name, design_side, row_side, launched_from)
    return replace(split, task_side=_task_sides(market.tasks, name)) if market.tasks else split


def _task_sides(tasks: Tasks, name: str) -> np.ndarray:
    """Any split but `all` holds out some people whole, and the others' last tasks. The task before those validates."""
    keys, counts = tasks.buyers.key[tasks.buyer], tasks.counts[tasks.buyer]
    held = np.minimum(HELD_OUT_TASKS, counts * MOST_HELD_OUT + 1e-9).astype(int) * (name != "all")
    is_alone = counts - held == 1
    validates = np.where(
        is_alone, _uniform(keys, f"{name}/validation") < VALIDATION_FRACTION, tasks.later == held
    )
    sides = np.select([tasks.later < held, validates], [Side.TEST, Side.VALIDATION], Side.FIT).astype(np.int8)
    sides[(_uniform(keys, f"{name}/test") < TEST_FRACTION) & (name != "all")] = Side.ENTRANT
    return sides


def _purchase_sides(
    market: Market, purchases: np.ndarray, name: str, design_side: np.ndarray, launched_from: float | None
) -> np.ndarray:
    keys = market.buyer_keys(purchases)
    entrant = design_side[market.choices.design[purchases]] != Side.FIT
    draws = _uniform(keys, f"{name}/validation")
    row_side = np.where(draws < VALIDATION_FRACTION, Side.VALIDATION, Side.FIT).astype(np.int8)
    if launched_from is not None:
        # Later purchases must not decide which earlier ones are fitted, so the later ones give way.
        later = market.choices.period[purchases] >= launched_from
        trained_on = np.isin(keys, keys[~later & ~entrant])
        row_side[later] = Side.TEST
        row_side[entrant] = Side.ENTRANT
        row_side[(later | entrant) & trained_on] = Side.UNUSED
    elif design_side.any() and market.roles.quantity:
        # A total is no sample of buyers. To hold one out would tell the fit that its design had not sold.
        row_side[entrant] = Side.ENTRANT
    elif design_side.any():
        row_side[np.isin(keys, keys[entrant])] = Side.UNUSED
        row_side[_uniform(keys, f"{name}/test") < TEST_FRACTION] = Side.TEST
        row_side[entrant] = Side.ENTRANT
    if market.roles.quantity:
        # A few totals may hold any number of purchases, so chance must not leave either side without them.
        sold = np.flatnonzero((row_side <= Side.VALIDATION) & (market.purchase_weights(purchases) > 0))
        sold = sold[np.argsort(draws[sold])]
        row_side[sold[-LEAST_ROWS:]], row_side[sold[:LEAST_ROWS]] = Side.FIT, Side.VALIDATION
    return row_side
