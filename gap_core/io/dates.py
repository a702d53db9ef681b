"""Dates, weeks, months and quarters as days since 1970.

Polars reads each spelling. What is ours is settling the order of day and month for a whole column.
"""

import re
from collections.abc import Sequence
from datetime import date, timedelta
from functools import cache

import numpy as np

from gap_core.io.numerals import CellError
from gap_core.io.text import PLACEHOLDERS

_EPOCH = date(1970, 1, 1)
_LANGUAGES = ("pt", "nl", "it", "es", "fr", "de", "en_GB", "en")  # of month names; the last one wins
_FIRST_SERIAL = 30_000  # 1982. A lower number, such as 20241, may be a year and its quarter.
_DAYS = ["%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%d %b %Y", "%d %b %y", "%b %d %Y", "%Y %b %d"]
_EITHER_ORDER = [f"{{}}{mark}{{}}{mark}{year}" for mark in "-/." for year in ("%Y", "%y")]
_MONTHS = ["%Y-%m", "%Y/%m", "%m-%Y", "%m/%Y", "%b %Y", "%Y %b", "%b %y"]
_TIME = re.compile(r"(t|,? )\d\d?:\d\d(:\d\d([.,]\d+)?)? ?([ap]m)? ?(z|utc|gmt)?([-+]\d\d(:?\d\d)?)?$")
_NUMERIC = re.compile(r"\d{4}[-/m]\d\d?|\d\d?[-/]\d{4}|\d{4}([-/.])\d\d?\1\d\d?|\d\d?([-/.])\d\d?\2\d{2,4}")
_WEEK = re.compile(r"(?:(\d{4})[ /_-]?)?(?:w|wk|week|cw|kw)[ _-]?(\d\d?)(?(1)|,?[ /_-](\d{4}))")
_NAMED = re.compile(r"(?=.*\d\d)([\d ./-]*?)(?:(?:st|nd|rd|th) )?(q[1-4]|[^\W\d_]{3,9})(?:[ ./,-]|$)(.*)")


def days(day: date) -> float:
    return float(day.toordinal() - _EPOCH.toordinal())


def day_of(count: float) -> date:
    return _EPOCH + timedelta(days=count)


@cache
def _english_months() -> dict[str, str]:
    """Return the English abbreviation of each month's names, and of each quarter's first month."""
    from babel.dates import get_month_names

    english = get_month_names("abbreviated", locale="en")
    return {f"q{quarter}": english[3 * quarter - 2] for quarter in range(1, 5)} | {
        name.casefold().rstrip("."): english[number]
        for language in _LANGUAGES
        for width in ("wide", "abbreviated")
        for number, name in get_month_names(width, locale=language).items()
    }


def _tidied(key: str) -> tuple[str, str]:
    """Return a text that may be a date in the form that the formats expect, and what it spans if it is no day."""
    key = _TIME.sub("", key)
    if _NUMERIC.fullmatch(key):
        return key.replace("m", "-"), "1mo"
    if week := _WEEK.fullmatch(key):
        return f"{week[1] or week[3]} w{week[2]}", "1w"
    if (named := _NAMED.fullmatch(key)) and (month := _english_months().get(named[2])):
        pieces = re.split(r"(?:st|nd|rd|th)?[ ./,-]+", f"{named[1]} {month} {named[3]}")
        return " ".join(filter(None, pieces)), "3mo" if named[2][0] == "q" else "1mo"
    return "", "0d"


def _readings(keys: Sequence[str], end: bool = False) -> np.ndarray:
    """Return each text's first or last day [2, keys], once if the day comes first and once if the month does.

    It is NaN where the text has no such reading.
    """
    tidied = list(map(_tidied, keys))
    if not any(text for text, _ in tidied):
        return np.full((2, len(keys)), np.nan)
    import polars as pl  # Here, so that reading a market file does not load it.

    texts = pl.DataFrame(tidied, ["text", "span"], orient="row")

    def first_fit(text: pl.Expr, formats: Sequence[str]) -> pl.Expr:
        fits = [text.str.to_date(each, strict=False) for each in formats]
        return pl.coalesce(pl.when(fit.dt.year() >= 1000).then(fit) for fit in fits)

    stretch = first_fit("1 " + pl.col("text"), [*(f"%d {each}" for each in _MONTHS), "%u %G w%V"])
    if end:
        stretch = stretch.dt.offset_by(pl.col("span")).dt.offset_by("-1d")
    readings = {
        str(order): pl.coalesce(
            stretch, first_fit(pl.col("text"), [*_DAYS, *(each.format(*order) for each in _EITHER_ORDER)])
        ).cast(pl.Int32)
        for order in (("%d", "%m"), ("%m", "%d"))
    }
    found = texts.join(texts.unique().with_columns(**readings), texts.columns, "left", maintain_order="left")
    return found.select(*readings).cast(pl.Float64).to_numpy().T


def are_dates(keys: Sequence[str]) -> np.ndarray:
    return ~np.isnan(_readings(keys)).all(0)


def spans(keys: Sequence[str]) -> list[str]:
    """Return whether each text names a day, a week, a month or a quarter, or "" if it is no date."""
    lengths = np.fmax.reduce(_readings(keys, end=True) - _readings(keys))
    names = np.array(["day", "week", "month", "quarter", ""])
    return list(names[np.digitize(lengths, [1, 7, 31, 92])])


def parse_dates(keys: Sequence[str], end: bool = False) -> np.ndarray:
    """Return the days of one column's folded texts, NaN for a blank. With `end`, a month means its last day."""
    readings = _readings(keys, end)
    unread = np.isnan(readings) & np.array([key not in PLACEHOLDERS for key in keys])
    if unread.any(1).all():
        raise CellError(int(unread[unread.sum(1).argmin()].argmax()), "is not a date like the others")
    readings = readings[~unread.any(1)]
    if (monthly := _are_months(readings)).any():
        readings = readings[monthly]
    for position in np.flatnonzero(np.ptp(readings, 0) > 0).tolist():
        raise CellError(position, "could mean {} or {}".format(*map(day_of, readings[:, position])))
    return readings[0]


def _are_months(readings: np.ndarray) -> np.ndarray:
    """Return which readings give the first days of over twelve months. The other has only days in early January."""
    dates = [np.unique(each[each == each]).astype(np.int64).astype("datetime64[D]") for each in readings]
    return np.array([len(each) > 12 and (each == each.astype("datetime64[M]")).all() for each in dates])


def days_from_numbers(values: np.ndarray) -> np.ndarray | None:
    """Return the days that a spreadsheet's serial numbers, or numbers like 20240131, stand for, if all are such."""
    filled = values[values == values]
    if not len(filled):
        return None
    if 20_000 <= filled.min() <= filled.max() < 70_000:  # 1954 to 2091
        return np.floor(values.astype(np.float64)) + days(date(1899, 12, 30))
    if 1900_01_01 <= filled.min() <= filled.max() < 2100_00_00:
        distinct, codes = np.unique(values, return_inverse=True)
        keys = [f"{x // 10_000:.0f}-{x // 100 % 100:.0f}-{x % 100:.0f}" if x == x else "" for x in distinct]
        if are_dates(list(filter(None, keys))).all():
            return parse_dates(keys)[codes]
    return None


def days_from_codes(values: np.ndarray, weeks: bool, end: bool = False) -> np.ndarray | None:
    """Return the days that numbers like 202403, 20240131 or a spreadsheet's 45322 stand for, if all are such.

    After the year comes a month, unless `weeks` says otherwise or some number is above 12.
    """
    filled = values[values == values]
    if not len(filled) or (filled % 1).any() or filled.min() < _FIRST_SERIAL:
        return None
    if filled.min() < 1900_01 or filled.max() >= 2100_00:
        return days_from_numbers(values)
    distinct, codes = np.unique(values, return_inverse=True)
    mark = "w" if weeks or (filled % 100).max() > 12 else "-"
    keys = [f"{x // 100:.0f}{mark}{x % 100:.0f}" if x == x else "" for x in distinct]
    return parse_dates(keys, end)[codes] if are_dates(list(filter(None, keys))).all() else None


def year_start(years: np.ndarray) -> np.ndarray:
    """Return the day on which each year starts. Blanks stay blank."""
    starts = (np.nan_to_num(years).astype(np.int64) - 1970).astype("datetime64[Y]").astype("datetime64[D]")
    return np.where(np.isnan(years), np.nan, starts.astype(np.int64))


def in_years(day_counts: np.ndarray) -> np.ndarray:
    """Return days as years with a fraction, a unit that reads well as an attribute."""
    whole = np.nan_to_num(day_counts).astype(np.int64).astype("datetime64[D]").astype("datetime64[Y]")
    years = whole.astype(np.int64) + 1970.0
    start = year_start(years)
    return years + (day_counts - start) / (year_start(years + 1) - start)
