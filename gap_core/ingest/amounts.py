"""Which columns are amounts, and what their odd cells mean: '65+', '21/64', a unit with no number."""

import re
from collections import Counter
from dataclasses import dataclass

import numpy as np

from gap_core.ingest.column import Column, ColumnError
from gap_core.ingest.notes import BOUNDS, DATES, SEVERAL, UNITS, Remark
from gap_core.io.dates import in_years
from gap_core.io.numerals import Numeral, is_currency, read_numeral
from gap_core.io.text import NON_ANSWER, PLACEHOLDERS, counted, fold, words

SCALE_POINTS = 12  # a column with more different numbers is a measure, not a scale
_MOST_SEVERAL = 0.25  # of a column's cells may hold several numbers
_MOST_UNITS = 4
_BOUND = re.compile(
    r"(?:[<>≤≥]=?|under|over|above|below|up to|at least|(?:less|more|fewer) than) ?(?P<after>.+)"
    r"|(?P<before>.+?) ?(?:\+|plus|(?:or|and) (?:more|less|fewer|over|under|above|below|older|younger|up))",
    re.IGNORECASE,
)
_SEVERAL = re.compile(r"\d\D*?(/|\s?[-\u2013]\s?|\b(to|or|and)\b|[(;]|, )\D*\d")
_SCALE_END = re.compile(
    r".*\d|none|never|always|neutral|neither|daily|more|less|other|excellent|poor"
    r"|(not|very|strongly|extremely|completely|definitely|somewhat|highly) "
)
_BIRTH = frozenset(["birth", "birthday", "birthdate", "born", "dob"])


@dataclass(frozen=True)
class Amounts:
    values: np.ndarray
    unit: str = ""
    remarks: tuple[Remark, ...] = ()


def _distinct(column: Column) -> dict[int, str]:
    """Return the texts that are not blanks, by their position."""
    pairs = enumerate(zip(column.texts.keys, column.texts.spellings, strict=True))
    return {position: text for position, (key, text) in pairs if key not in PLACEHOLDERS}


def _numerals(column: Column) -> dict[str, Numeral | None]:
    """Return up to 1,000 of the column's different texts, each with the number that it spells."""
    texts = list(dict.fromkeys(_distinct(column).values()))
    return {text: read_numeral(text) for text in texts[:: len(texts) // 1000 + 1]}


def holds_amounts(column: Column) -> bool:
    """Return whether the column is meant as numbers or dates, even if some cell will then be refused."""
    if column.plain_numbers is not None or column.holds_dates:
        return True
    sample = _numerals(column)
    numerals = list(filter(None, sample.values()))
    padded = [text for text in sample if text[0] == "0" and len(text) > 1 and text.isdigit()]
    if not numerals or (padded and sum(len(text) == len(padded[0]) for text in sample) >= 0.8 * len(sample)):
        return False  # codes of one width, such as postcodes
    if any(each.unit for each in numerals) and not _are_measures(sample):
        return False
    one_word_fills_most = len(numerals) >= max(10, 0.75 * len(sample))  # such as 'not asked'
    return one_word_fills_most or column.looks_like(lambda texts: map(read_numeral, texts))


def _are_measures(sample: dict[str, Numeral | None]) -> bool:
    """Return whether the texts are measures such as '150 hp', and not names such as '4WD', '5G' or '12A'."""
    numerals = {text: each for text, each in sample.items() if each}
    units = Counter(each.unit.lower() for each in numerals.values() if each.unit)
    if 2 * units.total() < len(numerals) or all(unit == "%" or is_currency(unit) for unit in units):
        return True
    names = [text for text, each in numerals.items() if re.fullmatch(r"\d+[A-Za-z]", text)]
    if len(names) == len(numerals):
        return len(sample) == len(names) > 8 and len(units) == 1
    return len(numerals) >= 3 and len(units) <= _MOST_UNITS


def is_scale(column: Column) -> bool:
    """Return whether a few whole numbers stand beside worded answers, as in 'Under 1', '1', '2', 'Over 2'."""
    if column.plain_numbers is not None or column.holds_dates:
        return False
    sample = _numerals(column)
    worded = [fold(text) for text, numeral in sample.items() if not numeral]
    points = [text for text, numeral in sample.items() if numeral]
    is_short = all(text.isdecimal() and int(text) <= SCALE_POINTS for text in points)
    are_answers = all(_SCALE_END.match(key) or NON_ANSWER.fullmatch(key) for key in worded)
    return bool(worded) and is_short and (are_answers or any(map(_BOUND.fullmatch, worded)))


def may_be_names(column: Column) -> bool:
    """Return whether a column that is no measure after all reads well as labels: '2GB', '4GB' and 'Shared'."""
    sample = {} if column.plain_numbers is not None else _numerals(column)
    return len(sample) <= SCALE_POINTS and any(each and each.unit[:1].isalpha() for each in sample.values())


def fits_name(unit: str, name: str) -> bool:
    """Return whether a column that had bare numbers when it was fitted may now be given in this unit."""
    return unit in ("", "%") or is_currency(unit) or set() < set(words(unit)) <= set(words(name))


def read_amounts(column: Column, cure: str, unit: str = "", is_private: bool = False) -> Amounts:
    """Return a real attribute's values, in `unit` if one is given. Dates become years with a fraction.

    Remarks end up in the report, so they quote no cell of a private column.
    """
    if column.holds_dates:
        years = in_years(column.days())
        # A whole date of birth would single a buyer out, and the year says as much about taste.
        is_birth = not _BIRTH.isdisjoint(words(column.name))
        return Amounts(np.floor(years)) if is_birth else Amounts(years, "", ((DATES, ""),))
    remarks: list[Remark] = []
    try:
        values, found = column.amounts(cure, unit)
    except ColumnError:
        if column.plain_numbers is not None:
            raise
        respelled, remarks = _odd_cells(column, is_private)
        values, found = column.amounts(cure, unit, respelled)
    return Amounts(values, found, (*remarks, *([(UNITS, found)] if found not in (unit, "%") else [])))


def _odd_cells(column: Column, is_private: bool) -> tuple[dict[int, str], list[Remark]]:
    """Return what to read in place of the cells that are about numbers without being one, and what to say of it."""
    numerals = {position: (text, read_numeral(text)) for position, text in _distinct(column).items()}
    units = {numeral.unit for _, numeral in numerals.values() if numeral}
    odd = {position: text for position, (text, numeral) in numerals.items() if not numeral}
    bounds = {
        at: match[match.lastindex or 0] for at, text in odd.items() if (match := _BOUND.fullmatch(text))
    }
    bounds = {position: text for position, text in bounds.items() if read_numeral(text)}
    several = {
        at: "" for at, text in odd.items() if at not in bounds and (text in units or _SEVERAL.search(text))
    }
    if column.texts.counts[list(several)].sum() > _MOST_SEVERAL * column.texts.counts[list(numerals)].sum():
        several = {}
    remarks = []
    for sentence, cells in ((BOUNDS, bounds), (SEVERAL, several)):
        if cells:
            count = int(column.texts.counts[list(cells)].sum())
            quoted = f"'{odd[min(cells)][:40]}'" + (f" and {count - 1:,} more" if count > 1 else "")
            remarks.append((sentence, counted(count, "cell") if is_private else quoted))
    return bounds | several, remarks
