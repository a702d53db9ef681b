"""A market after typing: the four tables, and what follows from joining them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from gap_core.data.buyers import Buyers
from gap_core.data.choices import Choices
from gap_core.data.designs import Designs
from gap_core.data.history import History
from gap_core.data.offers import Offers
from gap_core.data.tables import Attribute, Table
from gap_core.data.tasks import TaskRoles, Tasks

type Rows = np.ndarray | slice
EVERY_ROW = slice(None)


@dataclass(frozen=True)
class Roles:
    """The names, as the user's tables spell them, of the columns that later commands look for."""

    design_id: Sequence[str]
    price: str | None = None
    brand: str | None = None
    period: str | None = None
    period_is_date: bool = False
    # For each attribute, the values that stand for "unknown".
    missing: Mapping[str, Sequence[str]] = field(default_factory=dict)
    # For some attributes of the designs, the direction that every buyer prefers: 1 for higher, and -1 for lower.
    better: Mapping[str, int] = field(default_factory=dict)
    quantity: str | None = None  # where there is one, a row is a total of sales, and no single buyer
    region: str | None = None  # It is one of the buyers' attributes too.
    cost: str | None = None
    margin: float | None = None  # the usual part of a price that is left after its cost
    tasks: TaskRoles | None = None


@dataclass(frozen=True)
class Market:
    """N choices among D designs. Wherever a method takes `rows`, they are rows of the choices."""

    name: str
    roles: Roles
    designs: Designs
    offers: Offers
    buyers: Buyers
    choices: Choices
    notes: Sequence[str] = ()  # what was set aside or repaired while reading, a sentence each
    # With a history, `designs` holds the latest version of each, and the offers state their own prices.
    history: History | None = None
    # With tasks there is no history, and `choices` holds the purchases alone, of which there may be none.
    tasks: Tasks | None = None

    @classmethod
    def of_purchases(
        cls,
        name: str,
        roles: Roles,
        designs: Designs,
        buyers: Buyers,
        bought: np.ndarray,
        period: np.ndarray,
        notes: Sequence[str] = (),
        second_choices: np.ndarray | None = None,
    ) -> Self:
        """Build the simplest market, in which each row of `buyers` bought one design at its list price.

        `second_choices` holds the design that each would otherwise have bought, or `NO_DESIGN`.
        """
        offers, choice_set = Offers.by_period(designs, bought, period)
        # A column of one value is broadcast, and so takes no memory.
        count, rank = (np.broadcast_to(one, buyers.rows) for one in (np.float32(1), np.int8(1)))
        choices = Choices(np.arange(buyers.rows, dtype=np.int32), choice_set, bought, count, rank, period)
        if second_choices is not None:
            choices = choices.followed_by(second_choices)
        return cls(name, roles, designs, offers, buyers, choices, notes)

    @property
    def describes_buyers(self) -> bool:
        """Whether anything but their region is known of them."""
        return any(each.name != self.roles.region for each in self.buyers.attributes)

    def offered_designs(self, offers: np.ndarray, attributes: Iterable[Attribute] | None = None) -> Table:
        """Return the designs as they were in these rows of the offers, with the price that each had there."""
        table = self.designs.take(self.offers.design[offers], attributes)
        columns, changing = dict(table.columns), self.history.specifications.columns if self.history else {}
        columns |= {name: changing[name][offers] for name in changing if name in columns}
        if self.roles.price in columns:
            stated = self.offers.price[offers]
            columns[self.roles.price] = np.where(np.isnan(stated), columns[self.roles.price], stated)
        return Table(table.attributes, columns, table.rows)

    def line_ups(self) -> np.ndarray:
        """Return bool [sets, D]: the designs that the offers put in each choice set."""
        return self.offers.as_matrices(np.unique(self.offers.choice_set), self.designs)[0]

    def offer_sales(self, rows: Rows = EVERY_ROW) -> np.ndarray:
        """Return the weighted purchases [M] of each offer, in a market with a history."""
        return np.bincount(self.offers_taken(rows), self.purchase_weights(rows), len(self.offers.design))

    def offers_taken(self, rows: Rows = EVERY_ROW) -> np.ndarray:
        """Return each choice's row of the offers, in a market with a history."""
        width = np.int64(self.designs.rows)
        return np.searchsorted(
            self.offers.choice_set * width + self.offers.design,
            self.choices.choice_set[rows] * width + self.choices.design[rows],
        )

    def buyer_keys(self, rows: Rows = EVERY_ROW) -> np.ndarray:
        return self.buyers.key[self.choices.buyer[rows]]

    def weights(self, rows: Rows = EVERY_ROW) -> np.ndarray:
        """Return how much each choice counts in a fit: its count, times its buyer's weight."""
        return self.buyers.weight[self.choices.buyer[rows]] * self.choices.count[rows]

    def purchase_weights(self, rows: Rows = EVERY_ROW) -> np.ndarray:
        """Return how much each choice counts in sales. A second choice sold nothing."""
        return self.weights(rows) * (self.choices.rank[rows] == 1)

    def sales(self, rows: Rows = EVERY_ROW) -> np.ndarray:
        """Return each design's weighted purchases."""
        return np.bincount(self.choices.design[rows], self.purchase_weights(rows), self.designs.rows)

    def purchase_count(self, rows: Rows = EVERY_ROW) -> int:
        return round(self.choices.count[rows].sum(dtype=np.float64, where=self.choices.rank[rows] == 1))

    def choice_sets(
        self, rows: np.ndarray, designs: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
        """Return what the choices in `rows` were made from, as far as these `designs` go.

        That is each choice's set [rows], which designs each set offers [sets, designs], and the log of each
        offer's price over its list price. The last is None where no price differs. Sets that are alike are merged.
        """
        used = np.flatnonzero(np.bincount(self.choices.choice_set[rows]))
        which = np.searchsorted(used, self.choices.choice_set[rows]).astype(np.int32)
        offered, prices = self.offers.as_matrices(used, self.designs)
        offered[which, self.choices.design[rows]] = True
        if prices is not None and self.roles.price:
            changes = np.nan_to_num(np.log(prices / self.designs.columns[self.roles.price]))
            return which, offered[:, designs], changes[:, designs]
        distinct, merged = np.unique(offered[:, designs], axis=0, return_inverse=True)
        return merged.astype(np.int32).reshape(-1)[which], distinct, None
