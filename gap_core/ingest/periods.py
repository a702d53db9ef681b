"""When each purchase was made and each design was on offer, on one scale."""

from dataclasses import replace

import numpy as np

from gap_core.ingest.column import Column
from gap_core.io.dates import day_of, days_from_codes, in_years, year_start
from gap_core.io.text import words

_STILL_ON_OFFER = ("present", "current", "now", "today", "ongoing")
_WEEK = frozenset(["week", "wk", "yearweek", "woche", "kw", "semaine"])
LAST_WEEK = 53
NO_PERIOD = "is no period. Fill it in, or delete the row."


def is_year(values: np.ndarray) -> np.ndarray:
    return (values >= 1800) & (values <= 9999) & (values % 1 == 0)


def read_times(column: Column, as_dates: bool, end: bool = False) -> np.ndarray:
    """Read days since 1970 if `as_dates`, and otherwise plain numbers. A blank is NaN.

    A year stands in for a date: its first day or, with `end`, its last.
    """
    if end:
        column = replace(column, unknown=[*column.unknown, *_STILL_ON_OFFER])
    if column.holds_dates:
        days = column.days(end)
        return days if as_dates else np.floor(in_years(days))
    values = column.numbers("Write a period as a number, such as 2024, or a date, such as 2024-01-31.")
    values = values.astype(np.float64)
    if not as_dates:
        return values
    if (coded := coded_days(column.name, values, end)) is not None:
        return coded
    problem = "is no date, though the market's periods are dates. Write it as 2024-01-31, or as a year."
    column.refuse_any(~is_year(values) & ~np.isnan(values), problem)
    return year_start(values + 1) - 1 if end else year_start(values)


def read_periods(column: Column, coded: bool = False) -> tuple[np.ndarray, bool]:
    """Return each row's period, and whether those are dates. With `coded`, a number such as 202403 is one too."""
    period, is_date = read_times(column, column.holds_dates), column.holds_dates
    column.refuse_any(np.isnan(period), NO_PERIOD)
    days = coded_days(column.name, period) if coded and not is_date else None
    return (period, is_date) if days is None else (days, True)


def coded_days(name: str, values: np.ndarray, end: bool = False) -> np.ndarray | None:
    return days_from_codes(values, not _WEEK.isdisjoint(words(name)), end)


def show_period(value: float, is_date: bool) -> str:
    return str(day_of(value)) if is_date else f"{value:.10g}"
