"""A first guess at what a user's columns mean, from their names and their values."""

import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from itertools import combinations
from typing import Any

import numpy as np

from gap_core.data.tables import Table
from gap_core.errors import InputError
from gap_core.ingest.buyers import guess_buyer_id
from gap_core.ingest.column import Column
from gap_core.ingest.keys import Keys, hash_ids
from gap_core.ingest.kinds import Typed, named_as_place, type_column
from gap_core.ingest.leaks import LeakFinder, Tie, explained, is_suspect
from gap_core.ingest.other_kinds import named_as_time
from gap_core.ingest.personal import is_personal
from gap_core.ingest.second_choices import find_second_choices, named_as_second_choice
from gap_core.ingest.source import Source
from gap_core.io.limits import MAX_DESIGNS, MIN_DESIGNS
from gap_core.io.text import Lookup, listed, spoken

# Patterns for a name's words, joined by spaces. Within a role, the likelier come first.
_DESIGN_WORDS = (
    "design",
    "model|modell|mod[eè]le",
    "product|sku|item|nameplate",
    "vehicle|car|choice|chosen",
)
_BUYER = "buyer|household|hh|customer|client|respondent|user|person|shopper"
_PATTERNS = {
    "design_id": [rf"(\w+ )?({each})( (id|name|code|no|bought|purchased))?" for each in _DESIGN_WORDS],
    "brand": [
        r"(\w+ )?(brand|make|manufacturer|marque|marke|marca|hersteller)( name)?",
        r"(car )?(company|maker|automaker|oem|producer|vendor|mfr|mfg)( name)?",
    ],
    "price": [
        r"(list |base |retail )?(price|msrp|rrp|prix|preis|precio)( \w{3})?",
        r"(\w+ ){0,2}(price|msrp)( in \w+| (?!per|rank|index|change)\w+)?",
    ],
    "buyer_id": [rf"({_BUYER}) ?(id|no|number|key)|id ({_BUYER})", _BUYER],
    "weight": [r"(survey|sample|sampling|final|household|hh|respondent) (weight|wt|wgt)", "weight|wgt|wt"],
    "period": [
        r"(purchase|sale|order|model) (year|date|month|quarter)",
        "period|year|date|month|quarter|wave",
    ],
    "available_from": [r"(first|launch|start|intro) (year|date|period|month)|available from|launched|from"],
    "available_until": [r"(last|end|final) (year|date|period|month)|available (until|to)|discontinued|until"],
}
_REGION = re.compile(
    r"(\w+ )?(country|market|territory|area|shop|retailer|chain|location|site|land|pays)( (id|code|name|no|number))?"
)
_SURVEY_ROWS = 5000
_SURVEY_COLUMNS = 100


def named_for(role: str, names: Sequence[str]) -> list[str]:
    """Return the names that suggest a role, likeliest first. 'Second choice' and 'second make' suggest none."""
    names = [name for name in names if not named_as_second_choice(name)]
    return [name for pattern in _PATTERNS[role] for name in names if re.fullmatch(pattern, spoken(name))]


def named_as_region(name: str) -> bool:
    return named_as_place(name) or bool(_REGION.fullmatch(spoken(name)))


def usable(column: Column) -> Typed | None:
    """Type a column. Return None if it is no attribute, or if reading the market will refuse it in its turn."""
    with suppress(InputError):
        typed = type_column(column)
        return None if typed.set_aside or is_personal(column.name, typed.attribute.levels) else typed
    return None


def shared_key(purchases: Source, designs: Source, totals: bool = False) -> list[str]:
    """Return the fewest columns of both tables that tell the designs apart. Beside totals, a period is none."""
    shared = [name for name in designs.names if purchases.find(name)]
    shared = [name for name in shared if not (totals and (named_as_time(name) or named_as_region(name)))]
    if not shared:
        raise InputError(
            f"{purchases.label} and {designs.label} share no column, so nothing says what was bought. "
            "Give the column of design ids the same name in both."
        )
    shared = list(dict.fromkeys([*named_for("design_id", shared), *named_for("brand", shared), *shared]))[:8]
    columns = dict(zip(shared, designs.read(shared), strict=True))

    def matches(name: str) -> bool:
        lookup = Lookup(columns[name].texts.spellings)
        bought = purchases.column(purchases.require(name, "the designs have")).texts
        return bought.counts[[lookup.find(key) is not None for key in bought.keys]].sum() > purchases.rows / 2

    matching = list(filter(matches, shared)) or shared
    # A price that happens to differ for every design is no key while there are names to go by.
    named = [
        name for name in matching if name in named_for("design_id", matching) + named_for("brand", matching)
    ]
    keys = [key for pool in (named, matching) for size in (1, 2, 3) for key in combinations(pool, size)]
    best = max(keys, key=lambda key: len(Keys.read([columns[name] for name in key]).values))
    return sorted(best, key=lambda name: not named_for("brand", [name]))


def flat_key(table: Source, totals: bool = False) -> list[str]:
    """Return the column that names the design, with the brand before it where two brands share a name."""

    def could_be_key(count: int) -> bool:
        return MIN_DESIGNS <= count <= min(MAX_DESIGNS, table.rows / (1 if totals else 2))

    named = named_for("design_id", table.names)
    key = next((name for name in named if could_be_key(len(table.column(name).labels()[1]))), None)
    if key is None:
        typed = list(filter(None, table.each(table.names[:_SURVEY_COLUMNS], usable)))
        rows = slice(None, None, table.rows // _SURVEY_ROWS + 1)

        def fixes(candidate: Typed) -> int:
            groups = candidate.values[rows].astype(np.int64) + 1
            return sum(explained(other.values[rows], groups, real=False) > 0.9 for other in typed)

        scores = {
            each.attribute.name: fixes(each) for each in typed if could_be_key(len(each.attribute.levels))
        }
        key = max(scores, key=scores.__getitem__) if scores and max(scores.values()) > 2 else None
    if key is None:
        raise InputError(
            f"No column of {table.label} looks like the design that was bought. Name it with --design-id. "
            f"The columns are {listed(table.names, 20)}."
        )
    for brand in [name for name in named_for("brand", table.names) if name != key][:1]:
        if len(Keys.read(table.read([brand, key])).values) > len(Keys.read(table.read([key])).values):
            return [brand, key]
    return [key]


def second_choices(purchases: Source, designs: Source | None, key: Sequence[str]) -> list[list[str]]:
    """Return the columns that seem to name what each buyer would otherwise have bought, likeliest first."""
    bought = list(filter(None, map(purchases.find, key)))
    if len(bought) < len(key):
        return []
    names = [name for name in purchases.names if name not in bought]
    with suppress(InputError):  # Reading the market will refuse its ids in their turn.
        return find_second_choices(purchases, names, bought, Keys.read((designs or purchases).read(key)))
    return []


def buyer_id(purchases: Source, key: Sequence[str], taken: Collection[str]) -> str | None:
    """Find the column of buyers' ids by its name, or else by how its values repeat."""
    names = [name for name in purchases.names if name not in (*map(purchases.find, key), *taken)]
    named = (name for name in named_for("buyer_id", names) if _is_id(purchases, name))
    return next(named, None) or guess_buyer_id(purchases, names, key)


def flat_design_columns(
    table: Source, key: Sequence[str], buyer: str | None, taken: Collection[str]
) -> list[str]:
    """Return the columns that follow from the design. Among the buyer's, they would be leaks."""
    keys, ids = Keys.read(table.read(key)), hash_ids([table.column(buyer)]) if buyer else None
    finder = LeakFinder(keys.codes, Table((), {}, len(keys.values)), key, buyers=ids and (ids[0], ~ids[1]))

    def measure(column: Column) -> Tie | None:
        typed = usable(column)
        return finder.measure(typed.attribute, typed.values) if typed else None

    names = [name for name in table.names if name not in (*key, buyer, *taken)]
    ties = list(filter(None, table.each(names, measure)))
    leaks = finder.leaks(ties)
    found = [name for name in key if len(key) > 1 and named_for("brand", [name])]
    found += leaks
    if found == named_for("brand", found):  # A brand alone leaves nothing to search.
        found += [tie.name for tie in ties if is_suspect(tie) and tie.name not in leaks]
    if not found:
        raise InputError(
            f"No column of {table.label} stays the same for each design under {listed(key)}. Give a table "
            "of designs as well, or name the columns that describe them with --design-columns."
        )
    return found


def guess_roles(
    purchases: Source, designs: Source | None, key: Sequence[str], described: Sequence[str]
) -> dict[str, Any]:
    """Return the optional roles that names suggest, given the key and the columns that describe the designs."""
    listing = designs or purchases
    in_purchases = {purchases.find(name) for name in (key if designs else [*key, *described])}
    of_buyers = [name for name in purchases.names if name not in in_purchases]

    def first(role: str, source: Source, names: Sequence[str], real: bool = False) -> str | None:
        for name in named_for(role, names):
            typed = usable(source.column(name)) if real else None
            is_measure = typed and typed.attribute.unit and role != "price"  # a weight of '70 kg'
            if not real or (typed and typed.attribute.kind == "real" and not is_measure):
                return name
        return None

    roles = {
        "weight": first("weight", purchases, of_buyers, real=True),
        "period": first("period", purchases, of_buyers, real=True),
        "price": first("price", listing, described, real=True),
        "brand": first("brand", listing, described),
    }
    if roles["period"]:
        roles |= {role: first(role, listing, described) for role in ("available_from", "available_until")}
    return {role: name for role, name in roles.items() if name}


def _is_id(source: Source, name: str) -> bool:
    """Return whether a column holds ids.

    A `household` that holds 'Couple' and 'Single', or a count of people, does not.
    """
    return len(source.column(name).texts.keys) > max(20, source.rows / 1000)
