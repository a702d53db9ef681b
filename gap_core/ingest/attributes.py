"""The typed columns that describe the designs, with a value for each design or, in a history, for each offer."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import chain

import numpy as np

from gap_core.data.tables import MISSING_CODE, Table
from gap_core.errors import InputError
from gap_core.ingest.assignment import Assignment
from gap_core.ingest.column import Column, recode
from gap_core.ingest.designs import Catalogue
from gap_core.ingest.kinds import Typed, too_varied, type_attributes
from gap_core.ingest.notes import CONSTANT, EMPTY, ZERO, Notes
from gap_core.ingest.piece import widened
from gap_core.io.text import fold, listed


def design_attributes(catalogue: Catalogue, sold: Catalogue, roles: Assignment, notes: Notes) -> Table:
    """Type the designs' columns. `sold` has those that stand among the purchases."""
    attributes, columns, disputed = [], {}, set[str]()

    def summarize(table: Catalogue, column: Column) -> list[Typed]:
        return [
            _summarized(table, each, column, roles, disputed) for each in typed_rows(table, column, roles)
        ]

    for table, names in by_table(catalogue, sold, roles.design_attributes, roles):
        for typed in chain.from_iterable(table.source.each(names, partial(summarize, table))):
            name = typed.attribute.name
            if typed.set_aside and name in (roles.price, roles.brand):
                raise InputError(
                    f"{table.source.label}, column '{name}' is empty. Fill it, or drop its role."
                )
            if attribute := typed.admitted(notes, "designs", roles.subjective):
                attributes.append(attribute)
                columns[name] = typed.values
    if not attributes:
        raise InputError(
            f"No column of {catalogue.source.label} describes the designs. Add columns that tell them apart, "
            f"such as price or size. {' '.join(notes.sentences())}".strip()
        )
    if columns.keys() <= {roles.brand}:
        notes.add(
            f"Only the brand, '{roles.brand}', describes the designs, which leaves nothing to search. "
            "Add columns that tell them apart, such as price or size."
        )
    if disputed:
        notes.add(
            f"A design's rows disagree on {listed(sorted(disputed))}. Each design takes the median of "
            "its numbers and the commonest of its labels."
        )
    return Table(tuple(attributes), columns, len(columns[attributes[0].name]))


def by_table[Rows: Catalogue](
    catalogue: Rows, sold: Rows, names: list[str], roles: Assignment
) -> Iterator[tuple[Rows, list[str]]]:
    """Pair each table with those of these columns that are read from it."""
    of_purchases = [name for name in names if name in roles.in_purchases and sold is not catalogue]
    yield catalogue, [name for name in names if name not in of_purchases]
    yield sold, of_purchases


def typed_rows(table: Catalogue, column: Column, roles: Assignment) -> Iterator[Typed]:
    """Type a design column row by row. Unless it is set aside, its values are floats with NaN for unknown."""
    has_role = column.name in (roles.price, roles.brand)
    for typed in type_attributes(column, roles.types.get(fold(column.name)), of_buyers=False):
        if typed.set_aside == EMPTY or (typed.set_aside and not has_role):
            yield typed
            continue
        values, remarks = as_floats(typed), typed.remarks
        may_hide = typed.attribute.kind == "real" and table.flat and column.name not in table.source.unknown
        if may_hide and table.zero_is_unknown(values):
            values[values == 0] = np.nan
            remarks = (*remarks, (ZERO, ""))
        if column.name == roles.price:
            values = table.checked_prices(column, values)
        yield Typed(typed.attribute, values, EMPTY if np.isnan(values).all() else None, remarks)


def unit_costs(table: Catalogue, name: str) -> np.ndarray:
    """Return the cost of each design or, in a history, of each offer."""
    column = table.source.column(name)
    values = widened(column.numbers())
    column.refuse_any(values < 0, "is a negative cost. Correct it, or empty the cell.")
    if np.isnan(values).all():
        raise InputError(f"{table.source.label}, column '{name}' is empty. Fill it, or drop its role.")
    return table.summarize(column, values, True)[0]


def as_floats(typed: Typed) -> np.ndarray:
    real = typed.attribute.kind == "real"
    return widened(typed.values) if real else np.where(typed.values < 0, np.nan, typed.values)


def _summarized(
    table: Catalogue, typed: Typed, column: Column, roles: Assignment, disputed: set[str]
) -> Typed:
    if typed.set_aside:
        return typed
    real = typed.attribute.kind == "real"
    summary, disagree = table.summarize(column, typed.values, real)
    if disagree:
        disputed.add(column.name)
    constant = np.nanmin(summary) == np.nanmax(summary) and column.name not in (roles.price, roles.brand)
    typed = replace(typed, values=summary, set_aside=CONSTANT if constant else None)
    if real:
        return typed
    typed = with_used_levels(typed)
    if constant or fold(column.name) in roles.types:
        return typed
    return replace(
        typed, set_aside=too_varied(column.name, replace(typed, values=table.one_each(typed.values)))
    )


def with_used_levels(typed: Typed) -> Typed:
    """Return the column with whole codes again, and without the levels that no design ended up with."""
    codes = np.nan_to_num(typed.values, nan=MISSING_CODE).astype(np.int32)
    levels = typed.attribute.levels
    used = np.isin(np.arange(len(levels)), codes) | (typed.attribute.kind == "binary")
    attribute = replace(typed.attribute, levels=tuple(levels[code] for code in np.flatnonzero(used)))
    return replace(typed, attribute=attribute, values=recode(codes, (np.cumsum(used) - 1).tolist()))
