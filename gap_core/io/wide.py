"""A table with a column for each period, read as if it had a row for each."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa

from gap_core.io.dates import spans
from gap_core.io.part import Part
from gap_core.io.text import fold

_BOUNDARY = re.compile(r"[\s_.:(/-]+|(?<=[^\W\d_])(?=\d)")
_JOINT = re.compile(r"_|(?<=^\d{4}) (?=\d\d?$)")  # as in 2024_01 and 2024 01
_TIME_WORD = re.compile(r"f?y|cy|year|m|month|w|wk|week|p|period")

# A column's position in a part; or the text, the blank or the values that stand in for one.
type Cells = int | str | np.ndarray | None
Measures = dict[str, dict[str, str]]  # for each measure, the header of each period


def period_columns(headers: Sequence[str]) -> Measures:
    """Find the headers that name a period, alone or beside a measure: '2021', 'Jan-24', 'units_2021', 'Q1 2024 price'.

    The measure of a period that stands alone is "". Each measure keeps only its commonest length of period, since a
    year among months is their sum.
    """
    return {measure: max(lengths.values(), key=len) for measure, lengths in _by_length(headers).items()}


def _by_length(headers: Sequence[str]) -> dict[str, dict[str, dict[str, str]]]:
    """Return the header of each period, by measure and by the length of the period."""
    splits = [(header, *each) for header in headers if re.search(r"\d", header) for each in _splits(header)]
    found: dict[str, dict[str, dict[str, str]]] = {}
    spellings, placed = dict[str, str](), set[str]()
    for (header, measure, period), span in zip(
        splits, spans([fold(each[2]) for each in splits]), strict=True
    ):
        if header not in placed and (span or period.isdecimal()):
            placed.add(header)
            measure = (
                "" if _TIME_WORD.fullmatch(fold(measure)) else spellings.setdefault(fold(measure), measure)
            )
            length = span or ("year" if len(period) == 4 else "number")
            found.setdefault(measure, {}).setdefault(length, {})[fold(period)] = header
    return found


def _splits(header: str) -> list[tuple[str, str]]:
    """List the ways to part a header into a measure and a period, with the longest period first."""
    splits = [("", header)]
    for match in _BOUNDARY.finditer(header):
        before, after = header[: match.start()], header[match.end() :]
        splits += [(before, after.rstrip(")") if "(" in match[0] else after), (after, before)]
    named = [each for each in splits if not each[0][:1].isdigit()]
    return sorted(
        ((measure, _JOINT.sub("-", period)) for measure, period in named), key=lambda each: -len(each[1])
    )


def unpivoted(part: Part, quantity: str, period: str) -> list[Part]:
    """Return a part for each period that has a column of sales, or none if no header is such.

    Those headers name `quantity` beside the period, or else only the period. A measure such as 'price_2021'
    becomes a column too, and every other column holds for all periods.
    """
    positions = part.positions()
    measures = period_columns(list(positions))
    own = next((each for each in measures if fold(each) == fold(quantity)), "")
    sales = measures.pop(own, {})
    shared = {name: len(each.keys() & sales.keys()) for name, each in measures.items() if name}
    measures = {name: measures[name] for name, count in shared.items() if 2 * count > len(measures[name])}
    spread = {
        header
        for name, lengths in _by_length(list(positions)).items()
        if name in (own, *measures)
        for headers in lengths.values()
        for header in headers.values()
    }
    measures[quantity] = sales
    replaced = set(map(fold, measures))
    fixed = {name: at for name, at in positions.items() if name not in spread and fold(name) not in replaced}
    parts = []
    for label, header in sales.items():
        columns = [
            *fixed.values(),
            *(positions.get(each.get(label, "")) for each in measures.values()),
            label,
        ]
        parts.append(rearranged(part, f"at '{header}'", [*fixed, *measures, period], columns))
    return parts


def rearranged(part: Part, where: str, names: Sequence[str], columns: Sequence[Cells]) -> Part:
    """Return the same rows with other columns. `where` tells a reader of messages which these are."""
    return replace(part, label=f"{part.label} ({where})", header=names, reader=partial(_read, part, columns))


def _read(part: Part, columns: Sequence[Cells], positions: Sequence[int], rows: int) -> list[pa.ChunkedArray]:
    wanted = [columns[position] for position in positions]
    stored = [each for each in wanted if isinstance(each, int)]
    arrays = dict(zip(stored, part.reader(stored, rows) if stored else [], strict=True))
    return [
        arrays[each] if isinstance(each, int) else pa.chunked_array([_made_up(each, rows)]) for each in wanted
    ]


def _made_up(cells: str | np.ndarray | None, rows: int) -> pa.Array:
    if isinstance(cells, np.ndarray):
        return pa.array(cells[:rows])
    return pa.repeat(pa.scalar(cells, pa.string()), rows)
