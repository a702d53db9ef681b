"""From a user's tables to a typed, checked `Market`."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from gap_core.config.market_file import Layout, MarketSpec, check_name
from gap_core.errors import InputError
from gap_core.ingest.assignment import Assignment, assign_roles
from gap_core.ingest.column import Column
from gap_core.ingest.designs import Catalogue
from gap_core.ingest.keys import RowHasher, hash_ids
from gap_core.ingest.kinds import Typed, type_column
from gap_core.ingest.leaks import LeakFinder, Tie, is_suspect
from gap_core.ingest.notes import Notes
from gap_core.ingest.periods import read_times
from gap_core.ingest.source import Source
from gap_core.io.text import counted, fold
from gap_core.market import Market, Roles, StoredColumns
from gap_core.schema import Attribute, Table

Store = StoredColumns | dict[str, np.ndarray]


def ingest(spec: MarketSpec, folder: Path) -> Market:
    """Read, type and check a market, and save it in `folder`. A refusal leaves the folder as it was."""
    with _staging(folder) as scratch:
        needed = [*spec.design_id, *spec.buyer_id, *filter(None, (spec.weight, spec.period))]
        purchases = Source.open(spec.purchase_files(), "purchases", scratch, needed)
        needed = [*spec.design_id, *filter(None, (spec.price, spec.brand, spec.available_from))]
        designs = Source.open(spec.files(spec.designs), "designs", scratch, needed) if spec.designs else None
        staged = scratch / "market"
        build_market(spec.name, spec, purchases, designs, StoredColumns(staged / "buyers"), Notes()).save(
            staged
        )
        folder.mkdir(exist_ok=True)
        shutil.rmtree(folder / "buyers", ignore_errors=True)
        for path in staged.iterdir():
            path.replace(folder / path.name)
    return Market.load(folder)


@contextmanager
def _staging(folder: Path) -> Iterator[Path]:
    folder.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".reading-", dir=folder.parent) as scratch:
        yield Path(scratch)


def market_from_tables(
    purchases: Any, designs: Any = None, *, design_id: str | list[str], name: str = "market", **keys: Any
) -> Market:
    """A market in memory, from Polars or pandas tables or from paths.

    `keys` are those of the market file that say what columns mean, such as `weight` or `types`.
    """
    check_name(name, "market name")
    layout = Layout.checked({"design_id": design_id, **keys}, "market_from_tables")
    if (designs is None) != bool(layout.design_columns):
        raise InputError("Give either a table of designs, or `design_columns` for one flat table.")
    with TemporaryDirectory() as scratch:
        bought = Source.open([purchases], "The purchases table", Path(scratch), layout.design_id)
        listed = (
            None
            if designs is None
            else Source.open([designs], "The designs table", Path(scratch), layout.design_id)
        )
        return build_market(name, layout, bought, listed, {}, Notes())


def build_market(
    name: str, layout: Layout, purchases: Source, designs: Source | None, store: Store, notes: Notes
) -> Market:
    """Each buyer column goes to `store` as soon as it is typed."""
    notes.add(*purchases.notes, *(designs.notes if designs else ()))
    roles = assign_roles(layout, purchases, designs or purchases)
    catalogue = Catalogue.read(designs or purchases, roles, designs is None, notes)
    choice = catalogue.choices(purchases, roles, notes)
    design_ids = catalogue.keys.ids()
    if choice.min() == choice.max():
        raise InputError(
            f"Every row of {purchases.label} is of the design '{design_ids[choice[0]]}', so there is no "
            "choice to learn from. Add the purchases of its rivals."
        )
    weight = _weights(purchases, roles)
    period, is_date = _periods(purchases, roles)
    first, last = catalogue.availability(roles, is_date)
    _check_availability(purchases, roles, (period < first[choice]) | (period > last[choice]), notes)
    design_table = catalogue.attributes(roles, notes)
    if unsold := len(design_ids) - int(np.count_nonzero(np.bincount(choice))):
        notes.add(f"Still in the market, though nobody bought them: {counted(unsold, 'design')}.")

    keys, anonymous = _buyer_keys(purchases, roles, notes)
    hasher = RowHasher(anonymous)
    hasher.add(Attribute("(design)", "categorical", tuple(design_ids)), choice)
    hasher.add(Attribute("(period)", "real"), period)
    hasher.add(Attribute("(weight)", "real"), weight)
    finder = LeakFinder(choice, design_table, [*roles.design_key, *roles.design_attributes], roles.brand)
    buyers = _buyers(purchases, roles, finder, hasher, store, notes)
    if anonymous.any():
        keys[anonymous] = hasher.hashes()
    unknown = {**purchases.unknown, **catalogue.source.unknown}
    return Market(
        name=name,
        roles=Roles(roles.design_key, roles.price, roles.brand, roles.period, is_date, unknown),
        buyers=buyers,
        designs=design_table,
        design_ids=design_ids,
        choice=choice,
        weight=weight,
        buyer_key=keys,
        period=period,
        available_from=first,
        available_until=last,
        notes=notes.sentences(),
    )


def _buyer_keys(purchases: Source, roles: Assignment, notes: Notes) -> tuple[np.ndarray, np.ndarray]:
    """The hash of each row's buyer id, and which rows have none."""
    if not roles.buyer_id:
        return np.zeros(purchases.rows, np.uint64), np.ones(purchases.rows, bool)
    keys, anonymous = hash_ids(purchases.read(roles.buyer_id))
    if anonymous.any():
        notes.add(f"Counted as separate buyers for lack of an id: {counted(int(anonymous.sum()), 'row')}.")
    return keys, anonymous


def _weights(purchases: Source, roles: Assignment) -> np.ndarray:
    if not roles.weight:
        return np.ones(purchases.rows, np.float32)
    column = purchases.column(roles.weight)
    weight = column.numbers().astype(np.float32)
    column.refuse_any(weight < 0, "is a negative weight. Give 0 or more.")
    column.refuse_any(np.isnan(weight), "is no weight. Give one, or 0 for a row that should not count.")
    if not weight.any():
        raise InputError(f"{purchases.label}, column '{column.name}': every weight is 0. Give some above 0.")
    return weight


def _periods(purchases: Source, roles: Assignment) -> tuple[np.ndarray, bool]:
    if not roles.period:
        return np.zeros(purchases.rows), False
    column = purchases.column(roles.period)
    period = read_times(column, column.holds_dates)
    column.refuse_any(np.isnan(period), "is no period. Fill it in, or delete the row.")
    return period, column.holds_dates


def _check_availability(purchases: Source, roles: Assignment, outside: np.ndarray, notes: Notes) -> None:
    if roles.period and outside.mean() > 0.5:
        purchases.column(roles.period).refuse(
            int(outside.argmax()),
            f"lies outside its design's availability, as do {outside.mean():.0%} of the purchases. "
            "Write the period and the availability in the same unit, such as years or dates.",
        )
    if outside.any():
        notes.add(
            f"Outside their design's stated availability: {counted(int(outside.sum()), 'purchase')}. "
            "Each is taken as proof that its design was on offer in that period."
        )


def _buyers(
    purchases: Source, roles: Assignment, finder: LeakFinder, hasher: RowHasher, store: Store, notes: Notes
) -> Table:
    def examine(column: Column) -> tuple[Typed, Tie | None]:
        key = fold(column.name)
        typed = type_column(column, roles.types.get(key))
        if typed.set_aside:
            return typed, None
        if typed.attribute.kind == "real":
            typed = replace(typed, values=typed.values.astype(np.float32, copy=False))
        return typed, None if key in roles.keep else finder.measure(typed.attribute, typed.values)

    attributes, ties = [], []
    for typed, tie in purchases.each(roles.buyer_attributes, examine):
        if notes.admit(typed, "purchases"):
            name = typed.attribute.name
            attributes.append(replace(typed.attribute, subjective=fold(name) in roles.subjective))
            store[name] = typed.values
            hasher.add(typed.attribute, typed.values)
            ties += [tie] if tie else []
    notes.leaks = finder.leaks(ties)
    notes.suspects = [tie.name for tie in ties if is_suspect(tie) and tie.name not in notes.leaks]
    for leak in (each for each in attributes if each.name in notes.leaks):
        hasher.add(leak, store[leak.name], undo=True)
    kept = tuple(each for each in attributes if each.name not in notes.leaks)
    if not kept:
        raise InputError(
            f"No column of {purchases.label} describes the buyers. Add some, such as age or income. "
            f"{' '.join(notes.sentences())}".strip()
        )
    if isinstance(store, dict):
        store = {each.name: store[each.name] for each in kept}
    return Table(kept, store, purchases.rows)
