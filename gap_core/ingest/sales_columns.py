"""Which columns of a sales table are its times, its places, its conditions and its designs' attributes."""

import re
from calendar import month_abbr, month_name
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from gap_core.errors import InputError
from gap_core.ingest.amounts import holds_amounts
from gap_core.ingest.guessing import named_as_region, named_for, usable
from gap_core.ingest.keys import Keys, joint_codes
from gap_core.ingest.leaks import explained
from gap_core.ingest.other_kinds import named_as_time
from gap_core.ingest.periods import LAST_WEEK
from gap_core.ingest.source import Source
from gap_core.io.limits import MAX_REGIONS
from gap_core.io.text import listed, spoken

_OUTCOME = re.compile(
    r"\b(revenue|turnover|sales|sold|share|rank|profit|margin|stock|inventory|orders|returns|umsatz"
    r"|ytd|yoy|growth|change|cumulative|forecast)\b|\b(total|sum|average|avg|units|value|amount)( \d+)?$"
    rf"|^(q [1-4]|{'|'.join([*month_name[1:], *month_abbr[1:]]).lower()})$"
)
# For each role, the names that are plausible and those that are doubtful.
CIRCUMSTANCES = {
    "potential_buyers": (
        r"\b(potential (buyers|customers)|households|market (size|potential))\b",
        r"\b(population|traffic|footfall|visitors)\b",
    ),
    "instruments": (
        r"\b(instrument|exchange rate|fx|ppi|(cost|input|material|commodity|wage) (price )?index)\b",
        r"\b(tariff|duty|tax|freight|wages?|costs?)\b",
    ),
    "conditions": (
        r"\b(coupons?|promo\w*|advert\w*|ads?|featured?|display(ed)?|deal|campaign|on sale|flyer)\b",
        r"\b(discount|distribution|acv|shelf|holiday|weather|temperature|marketing)\b",
    ),
}
_FIXED = 0.5  # of a column's variance, explained by the design; technical progress explains some of the rest
_ALL_BUT_EQUAL = 0.95  # a rank correlation with the designs' sales that no true attribute reaches
_FEWEST_TO_RANK = 12


@dataclass
class Guess:
    keys: dict[str, Any]  # those of `Layout`
    doubtful: dict[str, list[str]] = field(default_factory=dict)  # further columns that may play a role


class SalesColumns:
    """The columns of a sales table that have no role yet, and how they follow the design."""

    def __init__(self, table: Source, key: Sequence[str], quantity: str) -> None:
        self._table, self._design = table, Keys.read(table.read(key)).codes
        self._quantity = np.nan_to_num(table.column(quantity).amounts()[0])
        self.free = [name for name in table.names if name not in (*key, quantity)]
        readable = table.preview(self.free)
        self._typed = dict(zip(readable, table.each(list(readable), usable), strict=True))

    def take(self, *names: Any) -> None:
        self.free = [name for name in self.free if name not in names]

    def is_real(self, name: str) -> bool:
        return bool((typed := self._typed.get(name)) and typed.attribute.kind == "real")

    def _codes(self, *names: str | None) -> np.ndarray:
        return joint_codes(
            [np.zeros_like(self._design), *(self._table.column(each).codes for each in names if each)]
        )

    def _is_fixed(self, name: str, by: np.ndarray) -> bool:
        """Return whether the column has one value in each group, apart from blanks."""
        if not (typed := self._typed.get(name)):
            return bool(joint_codes([by, self._codes(name)]).max() == len(np.unique(by)) - 1)
        known = typed.values == typed.values if self.is_real(name) else typed.values >= 0
        return bool(joint_codes([by[known], typed.values[known]]).max() == len(np.unique(by[known])) - 1)

    def period(self) -> str | None:
        """Return the finest column of times. A month or week that starts again each year gives way to the year."""
        times = {}
        for name, start in self._table.preview(self.free).items():
            if (start.holds_dates or named_as_time(name)) and not self._is_fixed(name, self._design):
                column = self._table.column(name)
                numbers = pl.Series(column.texts.keys).cast(pl.Float64, strict=False).drop_nulls().to_numpy()
                if column.holds_dates or len(numbers):
                    times[name] = column.holds_dates or numbers.max() > LAST_WEEK, column.codes.max()
        return max(times, key=times.__getitem__, default=None)

    def region(self, period: str | None) -> str | None:
        """Return the finest column of places, other than where a design is made."""
        offers = joint_codes([self._design, self._codes(period)])
        places = [name for name in self.free if named_as_region(name) and not self._is_fixed(name, offers)]
        sizes = {name: self._codes(name).max() + 1 for name in places}
        return max(
            (name for name in sizes if sizes[name] <= MAX_REGIONS), key=sizes.__getitem__, default=None
        )

    def circumstances(self, guess: Guess) -> None:
        """Add the roles that names suggest for columns that change within a design."""
        keys = guess.keys
        sets = self._codes(keys["period"], keys["region"])
        for role, patterns in CIRCUMSTANCES.items():
            plausible, doubtful = (
                [name for name in self.free if re.search(each, spoken(name))] for each in patterns
            )
            named = list(dict.fromkeys([*plausible, *doubtful]))
            if role == "potential_buyers":
                named = [name for name in named if self._is_fixed(name, sets)]
                sure = [name for name in plausible if name in named and self._exceeds_sales(name, sets)][:1]
            else:
                named = [name for name in named if self._could_be(role, name, keys["price"])]
                sure = [name for name in plausible if name in named]
            keys[role] = sure[0] if sure and role == "potential_buyers" else sure
            guess.doubtful[role] = [name for name in named if name not in sure]
            self.take(*named)

    def _could_be(self, role: str, name: str, price: str | None) -> bool:
        """A phone's display is no condition, and an instrument is a number that moves a price."""
        if role == "conditions":
            return bool(self._typed.get(name)) and not self._follows(name)
        return bool(price) and self.is_real(name)

    def _exceeds_sales(self, name: str, sets: np.ndarray) -> bool:
        with suppress(InputError):
            return not (self._table.column(name).numbers() <= np.bincount(sets, self._quantity)[sets]).any()
        return False

    def _follows(self, name: str) -> bool:
        """Return whether the design explains most of a column. One with a faulty cell counts, so that it is named."""
        if not (typed := self._typed.get(name)):
            column = self._table.column(name) if name in self._typed else None
            return bool(
                column and holds_amounts(column) and explained(column.codes, self._design, True) >= _FIXED
            )
        known = typed.values == typed.values if self.is_real(name) else typed.values >= 0
        strength = explained(typed.values[known], self._design[known], self.is_real(name))
        return strength >= _FIXED or self._is_fixed(name, self._design)

    def _moves_with_sales(self, name: str) -> bool:
        """Return whether a number rises and falls with a design's sales, as its revenue does, or is their sum."""
        if not (typed := self._typed.get(name)) or not self.is_real(name):
            return False
        rows = pl.DataFrame({"value": typed.values, "sold": self._quantity, "design": self._design})
        rows, both = rows.drop_nans().with_columns(pl.col("value").cast(float)), pl.col("value", "sold")
        tie = pl.corr("value", "sold", method="spearman").abs().fill_nan(0)
        within = rows.with_columns(both.rank()).select(both - both.mean().over("design")).select(tie).item()
        designs = rows.group_by("design").agg(pl.col("value").mean(), pl.col("sold").sum())
        between = designs.select(tie).item() if designs.height >= _FEWEST_TO_RANK else 0
        return bool((within or 0) > _FIXED or (between or 0) > _ALL_BUT_EQUAL)

    def of_the_design(self, price: str | None, key: Sequence[str]) -> list[str]:
        found = [
            name
            for name in self.free
            if self._follows(name) and not self._moves_with_sales(name) and not _OUTCOME.search(spoken(name))
        ]
        found += named_for("brand", key) if len(key) > 1 else []
        if not found and not price:
            raise InputError(
                f"No column of {self._table.label} describes the designs under {listed(key)}. Give a table of "
                "designs as well, or name the columns that describe them with --design-columns."
            )
        return [name for name in self._table.names if name in (*found, price)]
