"""Finding the table in a sheet: below its title and its rows of headers, and above its legend."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from gap_core.errors import InputError
from gap_core.io.numerals import read_numeral
from gap_core.io.text import PLACEHOLDERS, fold

HEAD_ROWS = 200  # of a sheet or a text file, enough to find its header and its style
TAIL_ROWS = 100  # the longest legend
_SAMPLE_ROWS, _MOST_HEADER_ROWS = 30, 4
_PADDING = " \t\r\n\0\x1a\xa0\u200b\ufeff"
_QUALTRICS = '{"ImportId":'
_SURVEYMONKEY = ("Response", "Open-Ended Response")  # its second header over a question with one answer
_DATE = re.compile(r"\d+[-/.]\d+[-/.]\d+")
_NOTE = re.compile(
    r"[*†‡¹²³©]|[(\[]\w[)\]] |.* = |n ?= ?\d"
    r"|(data )?(sources?|(foot)?notes?|legend|key|abbreviations|base|quelle)( \d)? ?(:|$)",
    re.IGNORECASE,
)

Row = Sequence[str]


def _filled(row: Row) -> dict[int, str]:
    return {position: text for position, cell in enumerate(row) if cell and (text := cell.strip(_PADDING))}


def _is_figure(text: str) -> bool:
    return bool(read_numeral(text) or _DATE.match(text))


class _Body:
    """What the first rows below a header look like."""

    def __init__(self, rows: Sequence[Row]) -> None:
        self.rows = [cells for cells in map(_filled, rows[:_SAMPLE_ROWS]) if len(cells) > 1]

    def texts(self, position: int) -> list[str]:
        return [row[position] for row in self.rows if fold(row.get(position, "")) not in PLACEHOLDERS]

    def holds_figures(self, position: int) -> bool:
        texts = self.texts(position)
        return len(texts) > 1 and sum(map(_is_figure, texts)) >= 0.7 * len(texts)

    @cached_property
    def dense(self) -> set[int]:
        counts = Counter(position for row in self.rows for position in row)
        return {position for position, count in counts.items() if 2 * count > len(self.rows)}

    def has_room_for(self, row: Mapping[int, str]) -> bool:
        """Return whether a row fills most of the usual columns, with a figure in one of those that hold figures."""
        if 2 * len(self.dense & row.keys()) <= len(self.dense):
            return False
        has_figure = any(_is_figure(text) and self.holds_figures(at) for at, text in row.items())
        return has_figure or not any(map(self.holds_figures, self.dense))


@dataclass(frozen=True)
class Header:
    names: list[str]
    rows: range  # where it stands, from 0

    def notes(self, label: str) -> list[str]:
        span = f"Rows {self.rows.start + 1} to {self.rows.stop}"
        return [f"{span} of {label} were read as its header."] if len(self.rows) > 1 else []


def find_header(head: Sequence[Row], label: str) -> Header:
    """Return the first row that spans the table, which a title does not, with the rows that add to its names."""
    filled = list(map(_filled, head))
    if not any(filled):
        raise InputError(f"{label} is empty. Export it again, with a header row and the data below it.")
    start, stop = _spanning_rows(filled)
    while stop - start < _MOST_HEADER_ROWS and _adds_to_header(_names(filled[start:stop]), head[stop:]):
        stop += 1
    names, width = _names(filled[start:stop]), max(map(len, head[start:stop]))
    return Header([names.get(position, "") for position in range(width)], range(start, stop))


def _spanning_rows(filled: Sequence[dict[int, str]]) -> tuple[int, int]:
    widest = max(map(len, filled))
    table_rows = [row for row in filled if len(row) > 1 or (row and widest == 1)]
    counts = Counter(position for row in table_rows for position in row)
    dense = {position for position, count in counts.items() if 2 * count > len(table_rows)}

    def spans(positions: set[int]) -> bool:
        unnamed = dense - positions
        mostly_named = len(unnamed) <= len(dense) / 4 or unnamed == {min(dense)}  # an index has no name
        return mostly_named and 2 * len(positions) >= widest

    for index, (row, below) in enumerate(zip(filled, [*filled[1:], {}], strict=True)):
        if row in table_rows and spans(set(row)):
            return index, index + 1
        # Headings over groups of columns reach across the table, and the row below is not whole without them.
        needed = _has_repeats(below) or dense & row.keys() - below.keys()
        if len(row) > 1 and 2 * max(row) + 2 >= widest and needed and spans({*row, *below}):
            return index, index + 2
    return filled.index(table_rows[0]), filled.index(table_rows[0]) + 1


def _has_repeats(names: Mapping[int, str]) -> bool:
    return len(set(map(fold, names.values()))) < len(names)


def _adds_to_header(names: Mapping[int, str], below: Sequence[Row]) -> bool:
    """Return whether the first row below these names is more header, not data."""
    if any(_QUALTRICS in cell for row in below[:2] for cell in row[:3]):
        return True
    if len(below) < 3 or not (row := _filled(below[0])):
        return False
    body, unnamed = _Body(below[1:]), {at for at in row if at not in names and at > min(names)}
    # A heading over several columns leaves those after its first unnamed. What stands there proves little.
    own = {at: text for at, text in row.items() if at in names and at + 1 not in unnamed}
    if any(
        text in body.texts(at) or (_is_figure(text) and body.holds_figures(at)) for at, text in own.items()
    ):
        return False
    words = [text for at, text in row.items() if body.holds_figures(at) and fold(text) not in PLACEHOLDERS]
    words = [text for text in words if not any(map(str.isdigit, text)) or not _is_figure(text)]
    has_gaps = bool(body.dense - row.keys())
    return bool(
        any(text in _SURVEYMONKEY for text in row.values())
        or (unnamed and has_gaps and not own)
        or (words and (unnamed or _has_repeats(names) or min(body.dense, default=0) not in row))
        or len(set(words)) >= max(2, sum(map(body.holds_figures, body.dense)))
    )


def _names(rows: Sequence[Mapping[int, str]]) -> dict[int, str]:
    """Return one name for each column. If the first row already gives that, the rest only describe the columns."""
    names = dict(rows[0])
    if any(_QUALTRICS in text for text in rows[-1].values()) or (
        all(row.keys() <= names.keys() for row in rows) and not _has_repeats(names)
    ):
        return names
    for row in rows[1:]:
        above = names.copy()
        for position, text in row.items():
            heading = above.get(max((at for at in above if at <= position), default=-1), "")
            adds_nothing = text in (*_SURVEYMONKEY, heading) or fold(text) in PLACEHOLDERS
            names[position] = heading if adds_nothing else f"{heading} {text}".strip()
    return names


def find_footer(start: Sequence[Row], tail: Mapping[int, Row]) -> int | None:
    """Return the number of the row at which a legend or footnotes begin, if the table ends with any.

    `start` holds the first rows below the header, and `tail` the last rows that are not empty, by number.
    """
    body, found = _Body(start), None
    for number in sorted(tail, reverse=True)[: max(0, len(tail) - 1)] if body.rows else ():
        row = _filled(tail[number])
        if body.has_room_for(row):
            break
        text, after_gap = ", ".join(row.values()), number - 1 not in tail
        is_heading = after_gap and not any(map(str.isdigit, text))
        is_sentence = len(row) == 1 and text.count(" ") >= (2 if is_heading else 4)
        if _NOTE.match(text) or is_sentence:
            found = number
    return found


def footer_notes(label: str, footer: int | None) -> list[str]:
    return [f"The notes below the table in {label}, from row {footer:,} on, were skipped."] if footer else []
