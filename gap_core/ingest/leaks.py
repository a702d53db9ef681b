"""Columns of the purchases that follow from the design bought instead of leading to it.

Strength alone cannot tell a leak from a good predictor: income may sort buyers more sharply than a car's
age sorts models. So a column is a leak only if the design all but fixes it, or if a weaker tie comes with
a second sign: values that repeat a design attribute's, or a name that speaks of the product.
"""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median

import numpy as np

from gap_core.data.tables import Attribute, Table
from gap_core.io.text import Lookup, spoken, words

SAMPLE_ROWS = 10_000
FIXED = {"real": 0.9, "binary": 0.97, "categorical": 0.9}  # of the variance, explained by the design
SUSPECT = 0.5
_FEWEST_PAIRS = 30
_AFTER_PURCHASE = frozenset(
    "paid bought purchased chosen selected transaction invoice payment msrp trim financed".split()  # noqa: SIM905
)
_THE_PRICE = re.compile(
    r"((list|base|retail|sale|sales|sold|selling|purchase|unit|net|gross|total|final|deal) )*"
    r"(price|prix|preis|precio|kaufpreis)( (paid|each|in))?( \w{3})?|amount paid"
)
_MONEY = frozenset(["price", "cost", "amount", "total", "revenue", "spent", "discount", "commission", "vat"])
_PRODUCT = frozenset(["car", "vehicle", "veh", "vh", "model", "product", "design", "engine"])
_SPECIFICATION = frozenset(
    """range power horsepower hp kw torque displacement cylinders mpg battery ram storage screen seats doors
    transmission gearbox drivetrain wheelbase""".split()  # noqa: SIM905
)
_OF_A_PERSON = frozenset(["age", "family", "sex", "gender"])  # unless a word for the product goes with it
_BEFORE_PURCHASE = frozenset(
    """income salary wealth budget household children kids education before previous prior prev last old
    former current prefer prefers preferred preference favourite favorite ideal desired want wants wanted need
    needs needed required intended stated taste importance sensitivity loyalty willing willingness""".split()  # noqa: SIM905
)


def about_the_buyer(column_name: str) -> bool:
    name = set(words(column_name))
    return bool(
        name & _BEFORE_PURCHASE or {"max", "price"} <= name or (name & _OF_A_PERSON and not name & _PRODUCT)
    )


@dataclass(frozen=True)
class Tie:
    """How closely one column follows the design bought."""

    name: str
    strength: float
    evidence: str | None  # set if the column is a leak by itself


def _tally(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return codes that keep the values' order, and each code's count. Small whole numbers are their own codes."""
    if values.dtype.kind in "bi" and 0 <= values.min() <= values.max() < 4 * len(values):
        codes = values.astype(np.int64)
        return codes, np.bincount(codes)
    return np.unique(values, return_inverse=True, return_counts=True)[1:]


def explained(values: np.ndarray, groups: np.ndarray, real: bool) -> float:
    """Return the share of a column's variance that lies between groups, corrected for their number.

    Numbers count by rank, so that outliers do not decide; labels by their Gini impurity.
    """
    paired = np.bincount(groups)[groups] > 1
    values, groups = values[paired], groups[paired]
    sizes = np.bincount(groups)
    freedom = len(values) - np.count_nonzero(sizes)
    if freedom < _FEWEST_PAIRS:
        return 0.0
    codes, counts = _tally(values)
    if len(values) - counts.max() < 10:
        return 0.0
    if real:
        ranks = (np.cumsum(counts) - counts / 2)[codes]
        total = ranks.var(ddof=1)
        within = (ranks**2).sum() - (np.bincount(groups, ranks) ** 2 / np.maximum(sizes, 1)).sum()
    else:
        cells, cell_counts = _tally(groups.astype(np.int64) * len(counts) + codes)
        total = (len(values) - (counts**2).sum() / len(values)) / (len(values) - 1)
        within = len(values) - (cell_counts[cells] / sizes[groups]).sum()
    return float(1 - within / freedom / total)


class LeakFinder:
    """Judges columns one at a time on a sample of the purchases, then together."""

    def __init__(
        self,
        choice: np.ndarray,
        designs: Table,
        design_names: Sequence[str],
        brand: str | None = None,
        buyers: tuple[np.ndarray, np.ndarray] | None = None,
    ) -> None:
        """`buyers` gives each row's buyer, and whether that is known."""
        rows = np.sort(
            np.random.default_rng(0).choice(len(choice), min(len(choice), SAMPLE_ROWS), replace=False)
        )
        if buyers is not None:
            # A loyal buyer counts once, or all that is particular to them would seem to follow from the design.
            keys, known = (each[rows] for each in buyers)
            firsts = np.unique(keys + choice[rows].astype(np.uint64), return_index=True)[1]
            rows = np.union1d(rows[firsts], rows[~known])
        self._rows = rows
        self._choice = choice[self._rows]
        self._designs, self._design_names, self._brand = designs, design_names, brand
        self._design_words = [set(words(each.name)) for each in designs.attributes]
        self._reals = [each.name for each in designs.attributes if each.kind == "real"]
        self._real_values = np.array([designs.columns[name] for name in self._reals]).reshape(
            -1, designs.rows
        )

    def measure(self, attribute: Attribute, column: np.ndarray) -> Tie:
        values, real = column[self._rows], attribute.kind == "real"
        filled = values == values if real else values >= 0
        values, choice = values[filled], self._choice[filled]
        strength = explained(values, choice, real)
        return Tie(attribute.name, strength, self._evidence(attribute, values, choice, filled, strength))

    def _evidence(
        self,
        attribute: Attribute,
        values: np.ndarray,
        choice: np.ndarray,
        filled: np.ndarray,
        strength: float,
    ) -> str | None:
        name = set(words(attribute.name))
        share = f"the design explains {strength:.0%} of it"
        # A name such as `income` or `previous_brand` outweighs all but a perfect match.
        if about_the_buyer(attribute.name):
            return share if strength >= 0.995 else None
        # Among small whole numbers, `price` or `power` may be a rating of how much that matters.
        if attribute.kind != "real" or values.max(initial=0) > 10 or (values % 1).any():
            if attribute.kind != "binary" and _THE_PRICE.fullmatch(spoken(attribute.name)):
                return "it is the price that was paid"
            if name & (_MONEY | _SPECIFICATION) and strength >= 0.1:
                return share
        if strength >= (
            0.25 if name & (_AFTER_PURCHASE | _SPECIFICATION) else SUSPECT if name & _PRODUCT else np.inf
        ):
            return share
        if strength >= 0.25:
            twin, agreement = self._closest_attribute(attribute, values, choice)
            named_alike = bool(name & set(words(twin)) - {"of", "is", "has"})
            if agreement >= (0.4 if named_alike else 0.8):
                return f"it repeats the design's '{twin}'"
        if strength >= FIXED[attribute.kind]:
            return share
        if strength >= 0.7 and any(each and each <= name for each in self._design_words):
            return share
        if not filled.all() and explained(filled, self._choice, real=False) >= FIXED["binary"]:
            return "it is filled in only for some designs"
        if attribute.kind == "real" and strength >= 0.1:
            # Such as the list price of each version of a design, under a name that does not say so.
            distinct, codes = np.unique(values, return_inverse=True)
            if 5 * len(distinct) < len(values) and explained(choice, codes, real=False) >= FIXED["real"]:
                return "its value tells which design it was"
        if len(attribute.levels) > 2:
            if explained(choice, values, real=False) >= FIXED["categorical"]:
                return "its value tells which design it was"
            if (
                self._brand
                and explained(self._designs.columns[self._brand][choice], values, real=False) >= 0.97
            ):
                return "its value tells which brand it was"
        return None

    def _closest_attribute(
        self, attribute: Attribute, values: np.ndarray, choice: np.ndarray
    ) -> tuple[str, float]:
        """Find the design attribute that the column best equals as it stands, with a score from 0 (by chance) to 1."""
        agreements = {"": 0.0}
        if attribute.kind == "real" and self._reals:
            step = len(values) // 500 + 1
            errors = np.abs(self._real_values[:, choice[::step]] - values[::step])
            spread = np.abs(values - np.median(values)).mean()
            closeness = 1 - (np.nan_to_num(errors, nan=spread).mean(axis=1) / spread) ** 2
            agreements |= zip(self._reals, closeness.tolist(), strict=True)
        elif attribute.kind != "real":
            lookup, chance = Lookup(attribute.levels), np.bincount(values).max() / len(values)
            for each in self._designs.attributes:
                codes = [lookup.find(level) for level in each.levels]
                if any(code is not None for code in codes):
                    own = np.array([-1 if code is None else code for code in [*codes, None]])
                    same = (own[self._designs.columns[each.name]][choice] == values).mean()
                    # Squared, because a stated liking for vans also matches the purchase quite often.
                    agreements[each.name] = max(0.0, (same - chance) / (1 - chance)) ** 2
        return max(agreements.items(), key=lambda item: item[1])

    def leaks(self, ties: Sequence[Tie]) -> dict[str, str]:
        """Return the evidence against each leaking column, with those named like the design's own, as in `vh_*`."""
        found = {tie.name: tie.evidence for tie in ties if tie.evidence}
        prefixes = Counter(map(_prefix, {*self._design_names, *found}))
        families: dict[str, list[Tie]] = {}
        for tie in ties:
            prefix = _prefix(tie.name)
            if prefix and prefixes[prefix] >= 2 and prefix in map(_prefix, self._design_names):
                families.setdefault(prefix, []).append(tie)
        for prefix, family in families.items():
            # Where most columns carry the prefix, it marks the export and not the design.
            if len(family) <= 0.75 * len(ties) and median(tie.strength for tie in family) >= 0.2:
                for tie in family:
                    if not set(words(tie.name)) & _BEFORE_PURCHASE:
                        found.setdefault(tie.name, f"it is named like the design's '{prefix}' columns")
        return {tie.name: found[tie.name] for tie in ties if tie.name in found}


def is_suspect(tie: Tie) -> bool:
    """Return whether a column that is no leak still deserves a second look."""
    return tie.strength >= (0.9 if about_the_buyer(tie.name) else SUSPECT)


def _prefix(name: str) -> str:
    parts = words(name)
    return parts[0] if len(parts) > 1 and not parts[1].isdigit() else ""
