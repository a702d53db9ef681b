"""Dates, months and quarters as days since 1970."""

import calendar
import re
from collections.abc import Sequence
from datetime import date, timedelta
from math import nan

import numpy as np

from gap_core.io.numerals import CellError
from gap_core.io.text import PLACEHOLDERS

_EPOCH = date(1970, 1, 1)
_MONTH_NAMES = "january february march april may june july august september october november december"
_MONTHS = {name[:n]: number for number, name in enumerate(_MONTH_NAMES.split(), 1) for n in (3, 4, 9)}
_TIME = re.compile(r"[t ]\d\d?:\d\d(:\d\d([.,]\d+)?)? ?([ap]m)? ?(z|utc|[-+]\d\d(:?\d\d)?)?$")
_YEAR, _NAME = r"(?P<year>[12]\d{3})", rf"(?P<month>{'|'.join(_MONTHS)})\.?"
_FORMS = [
    re.compile(form)
    for form in (
        r"(?P<year>[12]\d{3}|9999)([-/.])(?P<month>\d\d?)\2(?P<day>\d\d?)",
        r"(?P<first>\d\d?)([-/.])(?P<second>\d\d?)\2(?P<year>[12]\d{3}|\d\d)",
        rf"(?P<day>\d\d?)[-. ]+{_NAME}[-, ]+(?P<year>[12]\d{{3}}|\d\d)",
        rf"{_NAME} (?P<day>\d\d?),? {_YEAR}",
        rf"{_YEAR}[-/m](?P<month>\d\d?)",
        rf"(?P<month>\d\d?)[-/]{_YEAR}",
        rf"{_NAME}[- ]{_YEAR}",
        rf"{_YEAR}[- ]?q(?P<quarter>[1-4])",
        rf"q(?P<quarter>[1-4])[-/ ]{_YEAR}",
    )
]


def days(day: date) -> float:
    return float(day.toordinal() - _EPOCH.toordinal())


def day_of(count: float) -> date:
    return _EPOCH + timedelta(days=count)


def _span(key: str, day_first: bool) -> tuple[float, float] | None:
    """The first and last day that a text covers."""
    key = _TIME.sub("", key)
    if not (match := next(filter(None, (form.fullmatch(key) for form in _FORMS)), None)):
        return None
    parts = match.groupdict()
    year = int(parts["year"])
    if year < 100:
        year += 2000 if year < 69 else 1900
    if "first" in parts:
        parts["day"], parts["month"] = (parts["first"], parts["second"])[:: 1 if day_first else -1]
    if "quarter" in parts:
        last = 3 * int(parts["quarter"])
        first = last - 2
    else:
        first = last = _MONTHS.get(parts["month"]) or int(parts["month"])
    try:
        start = date(year, first, int(parts.get("day", 1)))
    except ValueError:
        return None
    return days(start), days(
        start if "day" in parts else date(year, last, calendar.monthrange(year, last)[1])
    )


def is_date(key: str) -> bool:
    return any(_span(key, day_first) for day_first in (True, False))


def parse_dates(keys: Sequence[str], end: bool = False) -> list[float]:
    """The days of one column's folded texts, NaN for a blank. With `end`, a month means its last day."""
    readings, failures = [], []
    for day_first in (True, False):
        spans = [(nan, nan) if key in PLACEHOLDERS else _span(key, day_first) for key in keys]
        if None in spans:
            failures.append([position for position, span in enumerate(spans) if span is None])
        else:
            readings.append([span[end] for span in spans if span])
    if not readings:
        raise CellError(min(failures, key=len)[0], "is not a date like the others")
    for position, (one, other) in enumerate(zip(readings[0], readings[-1], strict=True)):
        if one != other and one == one:
            raise CellError(position, f"could mean {day_of(one)} or {day_of(other)}")
    return readings[0]


def days_from_numbers(values: np.ndarray) -> np.ndarray | None:
    """The days that a spreadsheet's serial numbers, or numbers like 20240131, stand for, if all are such."""
    filled = values[values == values]
    if not len(filled):
        return None
    if 20_000 <= filled.min() <= filled.max() < 70_000:  # 1954 to 2091
        return np.floor(values.astype(np.float64)) + days(date(1899, 12, 30))
    if 1900_01_01 <= filled.min() <= filled.max() < 2100_00_00:
        distinct, codes = np.unique(values, return_inverse=True)
        keys = [f"{x // 10_000:.0f}-{x // 100 % 100:.0f}-{x % 100:.0f}" if x == x else "" for x in distinct]
        if all(map(is_date, filter(None, keys))):
            return np.array(parse_dates(keys))[codes]
    return None


def year_start(years: np.ndarray) -> np.ndarray:
    """The day on which each year starts. Blanks stay blank."""
    starts = (np.nan_to_num(years).astype(np.int64) - 1970).astype("datetime64[Y]").astype("datetime64[D]")
    return np.where(np.isnan(years), np.nan, starts.astype(np.int64))


def in_years(day_counts: np.ndarray) -> np.ndarray:
    """Days as years with a fraction, a unit that reads well as an attribute."""
    whole = np.nan_to_num(day_counts).astype(np.int64).astype("datetime64[D]").astype("datetime64[Y]")
    years = whole.astype(np.int64) + 1970.0
    start = year_start(years)
    return years + (day_counts - start) / (year_start(years + 1) - start)
