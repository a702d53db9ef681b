"""When each purchase was made and each design was on offer, on one scale."""

from dataclasses import replace

import numpy as np

from gap_core.ingest.column import Column
from gap_core.io.dates import day_of, in_years, year_start

_STILL_ON_OFFER = ("present", "current", "now", "today", "ongoing")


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
    problem = "is no date, though the market's periods are dates. Write it as 2024-01-31, or as a year."
    column.refuse_any(~is_year(values) & ~np.isnan(values), problem)
    return year_start(values + 1) - 1 if end else year_start(values)


def show_period(value: float, is_date: bool) -> str:
    return str(day_of(value)) if is_date else f"{value:.10g}"
