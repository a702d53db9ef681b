"""Rows of sales totals that add up other rows, and so would count their sales twice."""

import re
from collections.abc import Sequence

import numpy as np

from gap_core.ingest.assignment import Assignment
from gap_core.ingest.column import Column
from gap_core.ingest.keys import joint_codes
from gap_core.ingest.notes import Notes
from gap_core.ingest.source import Source
from gap_core.io.text import counted, listed

_WORD = r"(grand |sub-? ?)?(totals?|totaal|totale|sum|summe|gesamt|insgesamt|total général)"
_BARE = re.compile(rf"{_WORD}:?")
# Labels of one kind are judged together: one brand's subtotal is a part of the market, but all brands' are the whole.
_KINDS = (
    _BARE,
    re.compile(rf"\(?all\)?( \w+)?|overall|world(wide)?|{_WORD} market|market {_WORD}"),
    re.compile(rf"{_WORD}:? .+|.+ {_WORD}:?"),
)
_LEAST_COVERED = 0.95  # of the rows that a total stands for, which allows for rounding


def find_subtotals(sales: Source, quantity: np.ndarray, roles: Assignment, notes: Notes) -> np.ndarray:
    """Mark the rows that are labelled as totals and hold as much as the rest, which 'Colgate Total' does not."""
    keys = [sales.read(names) for names in (roles.purchase_key, [roles.period], [roles.region]) if all(names)]  # type: ignore[arg-type]
    dimensions = [*keys, *([each] for each in sales.read(roles.buyer_attributes))]
    kinds = [_kinds(columns) for columns in dimensions]
    found, sold = np.zeros(sales.rows, bool), np.nan_to_num(quantity)
    plain = ~np.any([kind >= 0 for kind in kinds[: len(keys)] if kind.min() < 0], axis=0)
    brand = [sales.column(name).codes for name in [sales.find(roles.brand or "")] if name]
    totals, doubtful = [], []
    for columns, kind in zip(dimensions, kinds, strict=True):
        if kind.max() < 0 or kind.min() >= 0:
            continue
        is_key = any(columns is each for each in keys)
        others = [column.codes for key in keys if key is not columns for column in key]
        cell = joint_codes([np.zeros(sales.rows, int), *others])
        for each in np.unique(kind[kind >= 0]):
            rows = kind == each
            held = sold[rows].sum()
            rest, of_brands = (
                sold[plain & (kind < 0) & np.isin(by, by[rows])].sum()
                for by in (cell, joint_codes([cell, *brand]))
            )
            # An export may give subtotals only to the brands that have several designs.
            adds_up = held >= _LEAST_COVERED * rest or np.isclose(held, of_brands, rtol=1e-3)
            if adds_up and (rest > 0 or (is_key and each == 0)):
                found |= rows
                totals.append(_label(columns, int(rows.argmax())))
            elif is_key:
                doubtful.append((rows, _label(columns, int(rows.argmax()))))
    if found.any():
        notes.add(
            f"Left out as totals of other rows, such as {listed(totals, 3)}: {counted(int(found.sum()), 'row')}."
        )
    if names := [name for rows, name in doubtful if not found[rows].all()]:
        notes.add(
            f"Kept, since other rows do not add up to it: {listed(names)}. If it is a total, delete its rows."
        )
    return found


def _kinds(columns: Sequence[Column]) -> np.ndarray:
    """Return which kind of total each row is labelled as, or -1."""
    found = np.full(sum(len(piece.array) for piece in columns[0].pieces), -1, np.int8)
    for column in (each for each in columns if each.plain_numbers is None):
        kinds = [
            next((at for at, each in enumerate(_KINDS) if each.fullmatch(key)), -1)
            for key in column.texts.keys
        ]
        found = np.maximum(found, np.array(kinds, np.int8)[column.texts.codes])
    return found


def _label(columns: Sequence[Column], row: int) -> str:
    return " ".join(filter(None, (each.texts.spellings[each.texts.codes[row]] for each in columns)))
