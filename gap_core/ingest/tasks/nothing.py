"""Rows that seem to stand for choosing nothing, where the market file does not say so."""

import re
from collections.abc import Sequence

import numpy as np

from gap_core.data.tables import thinned
from gap_core.ingest.column import Column
from gap_core.ingest.guessing import named_for
from gap_core.ingest.source import PREVIEW_ROWS, Source
from gap_core.ingest.tasks.names import NOTHING_LABEL
from gap_core.ingest.tasks.picks import read_marks
from gap_core.ingest.tasks.wide import SHOWN
from gap_core.io.text import PLACEHOLDERS, spoken

_MOST_COLUMNS = 50
_ZERO = re.compile(r"(\W*|[a-z]{3} )0[^1-9]*(e[-+]?\d+)?")  # as in '$0.00' and '0 GB'


def guess_none(table: Source, names: Sequence[str]) -> dict[str, str]:
    """Return a condition for rows that are flagged as none, or whose attributes are all blank or zero."""
    shown = np.flatnonzero(table.column(SHOWN).comparable) if table.find(SHOWN) else np.arange(table.rows)
    sample = table.at(thinned(shown, PREVIEW_ROWS))[0]
    columns = sample.read([name for name in names if table.find(name)][:_MOST_COLUMNS])
    for column in columns:
        marks = read_marks(column) if _says_nothing(spoken(column.name).removeprefix("is ")) else None
        if marks is not None and 0 < (marks == 1).mean() <= 0.5:
            return {column.name: _commonest(column, marks == 1)}
    voids = {each.name: rows for each in columns if 0 < (rows := _is_void(each)).mean() < 1}
    labels = {each.name: _commonest(each, voids[each.name]) for each in columns if each.name in voids}
    for name in sorted(labels, key=lambda name: not _says_nothing(labels[name])):
        rows = voids[name]
        # A warranty of 'none' leaves the other attributes as they are, and has a price.
        alike = [other for other, each in voids.items() if each[rows].all()]
        is_free = set(named_for("price", names)[:1]) <= set(alike)
        least = 2 if _says_nothing(labels[name]) else 3
        if is_free and rows.mean() <= 0.5 and len(alike) >= least and 2 * len(alike) > len(voids):
            return {name: labels[name]}
    return {}


def _says_nothing(text: str) -> bool:
    return bool(NOTHING_LABEL.fullmatch(spoken(text)))


def _is_void(column: Column) -> np.ndarray:
    texts = column.texts
    is_void = [key in PLACEHOLDERS or bool(_ZERO.fullmatch(key)) or _says_nothing(key) for key in texts.keys]
    return np.array(is_void)[texts.codes]


def _commonest(column: Column, rows: np.ndarray) -> str:
    return column.texts.spellings[np.bincount(column.texts.codes[rows]).argmax()]
