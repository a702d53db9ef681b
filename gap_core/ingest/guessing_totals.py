"""A first guess at what the columns of a table of sales totals mean."""

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from gap_core.errors import InputError
from gap_core.ingest.amounts import holds_amounts
from gap_core.ingest.guessing import flat_key, named_for, shared_key
from gap_core.ingest.other_kinds import named_as_count, named_as_units, sign_of_tasks, sign_of_totals
from gap_core.ingest.sales_columns import CIRCUMSTANCES, Guess, SalesColumns
from gap_core.ingest.source import Source
from gap_core.io.numerals import is_currency
from gap_core.io.text import fold, spoken
from gap_core.io.wide import period_columns

_COST = re.compile(
    r"(unit|variable|marginal|production|wholesale) cost( \w{3})?|(cost|cogs)( per \w+| price| \w{3})?"
)
_MONEY = re.compile(r"revenue|value|amount|dollars|[$€£¥]|(?<![a-z])(usd|eur|gbp)(?![a-z])")
_FEWEST_NUMBERED = 6  # columns under bare numbers, for those to be periods


def guess_totals(
    table: Source,
    designs: Source | None,
    design_id: Sequence[str],
    design_columns: Sequence[str],
    quantity: str | None,
) -> Guess | None:
    """Guess the keys that the user has not given. Return None if the table holds no totals, or none that is named."""
    keys = _wide_names(table, designs, design_id, quantity)
    if keys:
        table, quantity = table.unpivoted(keys["quantity"], keys["period"]), keys["quantity"]
    counts = [table.require(quantity, "--quantity names")] if quantity else _counts(table)
    if not counts:
        return None
    key = [(designs or table).require(each, "--design-id names") for each in design_id] or _key(
        table, designs
    )
    sold_key = [table.require(name, "names the designs") for name in key]
    if not quantity and (sign_of_tasks(table, sold_key) or not sign_of_totals(table, sold_key)):
        return None
    columns = SalesColumns(table, sold_key, counts[0])
    keys = {"design_id": key, "quantity": counts[0], "period": keys.get("period") or columns.period()}
    keys["region"] = columns.region(keys["period"])
    listed_names = designs.names if designs else []
    prices = (name for name in named_for("price", columns.free) if holds_amounts(table.column(name)))
    keys["price"] = next(prices, None) or next(iter(named_for("price", listed_names)), None)
    costs = [name for name in (*columns.free, *listed_names) if _COST.fullmatch(spoken(name))]
    keys["cost"] = costs[0] if costs and keys["price"] else None
    given = [table.require(each, "--design-columns names") for each in design_columns]
    columns.take(*keys.values(), *given)
    guess = Guess(keys)
    columns.circumstances(guess)
    if designs:
        _listed_circumstances(designs, guess)
    else:
        keys["design_columns"] = given or columns.of_the_design(keys["price"], key)
    described = listed_names or [*keys["design_columns"], *columns.free]
    keys["brand"] = next(iter(named_for("brand", described)), None)
    guess.keys = {role: names for role, names in keys.items() if names}
    return guess


def _listed_circumstances(designs: Source, guess: Guess) -> None:
    """Add the roles that names suggest in a designs table. Only one with a row for each period has conditions."""
    keys = guess.keys
    for role, (plausible, _) in CIRCUMSTANCES.items():
        needs = {"conditions": keys["period"] and designs.find(keys["period"]), "instruments": keys["price"]}
        named = [
            name for name in designs.names if re.search(plausible, spoken(name)) and needs.get(role, True)
        ]
        keys[role] = keys[role] or (named[0] if named and role == "potential_buyers" else named)


def _key(table: Source, designs: Source | None) -> list[str]:
    return shared_key(table, designs, totals=True) if designs else flat_key(table, totals=True)


def _wide_names(
    table: Source, designs: Source | None, design_id: Sequence[str], quantity: str | None
) -> dict[str, Any]:
    """Return names for the quantity and the period, if the sales stand in a column for each period."""
    if quantity and table.find(quantity):
        return {}
    measures = period_columns(table.names)
    counts = [each for each in measures if fold(each) == fold(quantity or "")] or named_as_count(measures)
    for measure in (*counts, ""):
        periods = measures.get(measure, {})
        is_numbered = all(each.isdecimal() and len(each) < 4 for each in periods)
        if len(periods) < (_FEWEST_NUMBERED if is_numbered else 2):
            continue
        # One buyer's orders in each year stand under the same headers, but there a design has many rows.
        with suppress(InputError):
            key = list(filter(None, map(table.find, design_id or _key(table, designs))))
            is_plain = (named_as_units(measure) or not (measure or is_numbered)) and all(
                map(holds_amounts, table.read(list(periods.values())))
            )
            if quantity or is_plain or sign_of_totals(table, key):
                names = {
                    "quantity": [quantity or measure, "units", "units sold"],
                    "period": ["period", "sales period"],
                }
                return {
                    role: next(x for x in each if x and not table.find(x)) for role, each in names.items()
                }
    return {}


def _counts(table: Source) -> list[str]:
    """Return the columns that may count sales, likeliest first. Fractions are more often money than units."""
    found = {}
    for name, column in table.preview(named_as_count(table.names)).items():
        if _MONEY.search(name.casefold()) or not holds_amounts(column) or column.holds_dates:
            continue
        try:
            values, unit = column.amounts()
        except InputError:
            values, unit = np.ones(1), ""  # Reading it in full will name the cell at fault.
        if np.nanmax(values, initial=0) > 0 and not is_currency(unit):
            found[name] = bool((values % 1 > 0).any())
    return sorted(found, key=found.__getitem__)
