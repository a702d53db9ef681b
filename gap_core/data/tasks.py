"""Choice tasks: the screens of a conjoint survey, or the shopping trips of a panel."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal, Self

import numpy as np

from gap_core.data.buyers import Buyers
from gap_core.data.tables import Table

NOTHING = -1
# What a concept competes with: designs that have purchases, a table of today's designs, the products on a panel's
# shelves, or the designs that a survey showed.
Rivals = Literal["purchases", "designs", "panel", "shown"]


@dataclass(frozen=True)
class TaskRoles:
    """The columns of a table of tasks, as the user spells them."""

    buyer_id: Sequence[str]
    task_id: Sequence[str]
    chosen: str
    # A row stands for choosing nothing if each of these columns has one of its values.
    none: Mapping[str, Sequence[str]] = field(default_factory=dict)
    # Whether buyers could pick no row at all, so that every task offers nothing without a row for it.
    allows_no_pick: bool = False
    rivals: Rivals = "shown"


@dataclass(frozen=True)
class Tasks:
    """Each of T tasks is a choice set with one choice. The tasks are in order of buyer, and then of time.

    The M offers are in order of task, and every task has one at least. Choosing nothing is no offer.
    """

    buyers: Buyers  # a row for each person
    buyer_ids: Sequence[str]  # as the user wrote them, or made up where those are personal details
    buyer: np.ndarray  # int32 [T]: a row of the buyers
    chosen: np.ndarray  # int32 [T]: the pick's place among its task's offers, from 0, or `NOTHING`
    offers_nothing: np.ndarray  # bool [T]
    task: np.ndarray  # int32 [M]
    design: (
        np.ndarray
    )  # int32 [M]: a row of the market's designs, or `NO_DESIGN` for an offer that names none
    shown: Table  # [M]: the attributes as they were shown, the price among them. Its reals are float64.
    conditions: Table  # [M]
    cost: np.ndarray  # float64 [M]: NaN where it is not known

    def __len__(self) -> int:
        return len(self.buyer)

    @cached_property
    def sizes(self) -> np.ndarray:
        """How many offers each task has [T]."""
        return np.bincount(self.task, minlength=len(self))

    @cached_property
    def starts(self) -> np.ndarray:
        """Each task's first offer [T]."""
        return self.sizes.cumsum() - self.sizes

    @property
    def places(self) -> np.ndarray:
        """Each offer's place in its task [M]."""
        return np.arange(len(self.task)) - self.starts[self.task]

    @cached_property
    def counts(self) -> np.ndarray:
        """How many tasks each buyer has."""
        return np.bincount(self.buyer, minlength=self.buyers.rows)

    @cached_property
    def earlier(self) -> np.ndarray:
        """How many of its buyer's tasks come before each [T]."""
        return np.arange(len(self)) - (self.counts.cumsum() - self.counts)[self.buyer]

    @property
    def later(self) -> np.ndarray:
        """How many of its buyer's tasks come after each [T]."""
        return self.counts[self.buyer] - 1 - self.earlier

    def take(self, kept: np.ndarray) -> Self:
        """Return the tasks for which `kept` [T] is true. Every buyer keeps their row, even with no task left."""
        offers = np.flatnonzero(kept[self.task])
        return replace(
            self,
            buyer=self.buyer[kept],
            chosen=self.chosen[kept],
            offers_nothing=self.offers_nothing[kept],
            task=(kept.cumsum(dtype=np.int32) - 1)[self.task[offers]],
            design=self.design[offers],
            shown=self.shown.take(offers),
            conditions=self.conditions.take(offers),
            cost=self.cost[offers],
        )
