"""New buyers or designs, typed as a fitted market's were; and typed rows as a user's table again."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal

import numpy as np
import polars as pl

from gap_core.data.market import Roles
from gap_core.data.tables import BOOLEAN_LEVELS, MISSING_CODE, Attribute, Table
from gap_core.errors import InputError
from gap_core.ingest.amounts import fits_name, read_amounts
from gap_core.ingest.column import Column, recode
from gap_core.ingest.keys import Keys
from gap_core.ingest.kinds import read_truths
from gap_core.ingest.notes import BOUNDS, SEVERAL, Notes
from gap_core.ingest.options import read_option
from gap_core.ingest.periods import read_times
from gap_core.ingest.piece import widened
from gap_core.ingest.source import Source
from gap_core.io.text import BLANKS, PLACEHOLDERS, TRUTHS, Lookup, counted, fold, listed


@dataclass(frozen=True)
class Conformed:
    table: Table  # levels never seen are appended to their attribute's
    ids: list[str] | None  # of designs, where the table has them; "" for a blank
    period: np.ndarray | None  # of buyers, where the table has them; NaN for a blank
    notes: list[str]


def conform(
    source: Any, attributes: Sequence[Attribute], roles: Roles, rows_are: Literal["buyers", "designs"]
) -> Conformed:
    """Read a path, or a Polars or pandas table, as rows with these attributes."""
    with TemporaryDirectory() as scratch:
        table = Source.open([source], f"The table of {rows_are}", Path(scratch), [a.name for a in attributes])
        notes = Notes()
        typed = typed_as(table, attributes, roles, rows_are, notes)
        ids, period, used = None, None, set(_columns_of(attributes, table))
        key = list(filter(None, map(table.find, roles.design_id)))
        if rows_are == "designs" and key and len(key) == len(roles.design_id):
            keys = Keys.read(table.read(key))
            ids = np.array(keys.ids(), object)[keys.codes].tolist()
            used.update(key)
        if rows_are == "buyers" and roles.period and (name := table.find(roles.period)):
            period = read_times(table.column(name), roles.period_is_date)
            used.add(name)

    notes.add(*table.notes, *unfamiliar(attributes, typed))
    if table.empty_rows:
        notes.add(f"Skipped for being empty: {counted(table.empty_rows, 'row')}.")
    if extra := [name for name in table.names if name not in used]:
        notes.add(f"Columns that the model does not use were ignored: {listed(extra)}.")
    return Conformed(typed, ids, period, notes.sentences())


def typed_as(
    table: Source,
    attributes: Sequence[Attribute],
    roles: Roles,
    rows_are: Literal["buyers", "designs"],
    notes: Notes,
) -> Table:
    known = _columns_of(attributes, table)
    table.unknown = {name: roles.missing.get(each[0].column, ()) for name, each in known.items()}

    def read(attribute: Attribute, column: Column) -> tuple[Attribute, np.ndarray]:
        attribute, values = read_as(attribute, column, notes)
        if attribute.kind != "real":
            return attribute, values
        if rows_are == "buyers":
            return attribute, values.astype(np.float32)
        if attribute.name == roles.price:
            column.refuse_any(values < 0, "is a negative price. Correct it, or empty the cell.")
        return attribute, widened(values)

    found = table.each(list(known), lambda column: [read(each, column) for each in known[column.name]])
    by_name = {pair[0].name: pair for pair in chain.from_iterable(found)}
    columns = {each.name: by_name[each.name][1] for each in attributes}
    return Table(tuple(by_name[name][0] for name in columns), columns, table.rows)


def read_as(attribute: Attribute, column: Column, notes: Notes) -> tuple[Attribute, np.ndarray]:
    """Return a column's values as this attribute's, and the attribute with any further levels."""
    if attribute.option and fold(column.name) == fold(attribute.column):
        return attribute, read_option(column, attribute)
    if attribute.kind == "real":
        return attribute, _amounts(column, attribute, notes)
    return _coded(column, attribute)


def _columns_of(attributes: Sequence[Attribute], table: Source) -> dict[str, list[Attribute]]:
    """Return the attributes that each column gives. An option comes from its own column, or from its list."""
    known: dict[str, list[Attribute]] = {}
    absent = {}
    for each in attributes:
        try:
            name = table.find(each.name) or table.require(each.column, "the model was fitted on")
            known.setdefault(name, []).append(each)
        except InputError as error:
            absent[each.column] = error
    if absent:
        first, *others = absent
        raise InputError(str(absent[first]) + (f" It also lacks {listed(others, 100)}." if others else ""))
    return known


def _amounts(column: Column, attribute: Attribute, notes: Notes) -> np.ndarray:
    """Read a column's amounts in the unit that the market was fitted in."""
    cure = "Write a plain number there, such as 1234.5, or empty the cell."
    amounts = read_amounts(column, cure, attribute.unit)
    if not (attribute.unit or fits_name(amounts.unit, attribute.name)):
        problem = f"is in {amounts.unit}, and the market's own numbers named no unit."
        column.refuse(int((~np.isnan(amounts.values)).argmax()), problem, cure)
    notes.remark(column.name, [each for each in amounts.remarks if each[0] in (BOUNDS, SEVERAL)])
    return amounts.values


def _coded(column: Column, attribute: Attribute) -> tuple[Attribute, np.ndarray]:
    if attribute.levels == BOOLEAN_LEVELS:
        if (truths := read_truths(column)) is not None:
            return attribute, truths
        keys, codes = column.texts.keys, column.texts.codes
        unclear = np.array([key not in TRUTHS and key not in PLACEHOLDERS for key in keys])
        column.refuse_any(unclear[codes], "is neither yes nor no. Write one of them, or empty the cell.")
        return attribute, recode(codes, [int(TRUTHS.get(key, MISSING_CODE)) for key in keys])
    return with_new_levels(column, attribute)


def with_new_levels(column: Column, attribute: Attribute) -> tuple[Attribute, np.ndarray]:
    codes, labels = column.labels(BLANKS - set(map(fold, attribute.levels)))
    lookup, levels, new_codes = Lookup(attribute.levels), list(attribute.levels), []
    for label in labels:
        if (
            attribute.levels[:2] == BOOLEAN_LEVELS and fold(label) in TRUTHS
        ):  # a yes or no with a third answer
            label = BOOLEAN_LEVELS[TRUTHS[fold(label)]]
        if (code := lookup.find(label)) is None:
            code = len(levels)
            levels.append(label)
        new_codes.append(code)
    return replace(attribute, levels=tuple(levels)), recode(codes, new_codes)


def unfamiliar(fitted: Sequence[Attribute], typed: Table) -> list[str]:
    """Say which levels are new, and which cells are blank."""
    notes, blanks = [], {}
    for before, after in zip(fitted, typed.attributes, strict=True):
        values = typed.columns[after.name]
        if unseen := after.levels[len(before.levels) :]:
            rows = counted(int((values >= len(before.levels)).sum()), "row")
            notes.append(
                f"'{after.name}' has levels that the model does not know, in {rows}: {listed(unseen)}."
            )
        if count := int((np.isnan(values) if after.kind == "real" else values < 0).sum()):
            blanks[after.name] = count
    if blanks:
        notes.append(f"Values are missing from {counted(sum(blanks.values()), 'cell')}, in {listed(blanks)}.")
    return notes


def refuse_slipped_prices(new: Table, existing: Table, price: str | None, row_is: str = "design") -> None:
    """A price of 18 among prices near 18,000 has lost its thousands on the way, as '18.000' easily does."""
    if price is None:
        return
    prices, (low, high) = new.columns[price], np.nanquantile(existing.columns[price], [0, 1])
    for factor, is_far in ((1000, prices < low / 30), (0.001, prices > high * 30)):
        for row in np.flatnonzero(is_far & (low / 2 <= prices * factor) & (prices * factor <= high * 2)):
            raise InputError(
                f"'{price}' is {prices[row]:,.10g}{f' in {row_is} {row + 1}' * (new.rows > 1)}, but the market's "
                f"prices run from {low:,.10g} to {high:,.10g}. If {prices[row] * factor:,.10g} is meant, write it as "
                f"{prices[row] * factor:.10g}."
            )


def to_frame(table: Table) -> pl.DataFrame:
    """Return the rows in the market's own units and labels, with null for a missing value."""
    return pl.DataFrame(
        [_to_series(each, table.columns[each.name]).alias(each.name) for each in table.attributes]
    )


def _to_series(attribute: Attribute, values: np.ndarray) -> pl.Series:
    if attribute.kind == "real":
        series = pl.Series(widened(values), nan_to_null=True)
        filled = values[~np.isnan(values)]
        whole = (np.abs(filled) < 2**53).all() and (filled % 1 == 0).all()
        return series.cast(pl.Int64) if whole else series
    if attribute.levels == BOOLEAN_LEVELS:
        levels = pl.Series([False, True, None])
    else:
        levels = pl.Series([*attribute.levels, None], dtype=pl.String)
    return levels.gather(values.astype(np.int64))
