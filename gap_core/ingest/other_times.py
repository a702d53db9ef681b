"""The columns of times that a sales table has beside its `period`, as when the year and the month stand apart."""

from contextlib import suppress

import numpy as np

from gap_core.errors import InputError
from gap_core.ingest.assignment import Assignment
from gap_core.ingest.column import Column
from gap_core.ingest.keys import joint_codes
from gap_core.ingest.lineups import Lineups
from gap_core.ingest.notes import Notes
from gap_core.ingest.other_kinds import named_as_time
from gap_core.ingest.periods import LAST_WEEK, is_year
from gap_core.ingest.source import Source
from gap_core.io.dates import in_years
from gap_core.io.text import fold, listed

_JOIN = "join them into one column, such as 2024-03, 2024-W05 or 2024Q1, and name that as `period`"


def summed_times(sales: Source, lineups: Lineups, roles: Assignment, notes: Notes) -> list[str]:
    """Return the columns of times over which an offer's rows are added up. Refuse a period that recurs each year."""
    spare = [name for name in roles.buyer_attributes if fold(name) not in roles.keep]
    times = list(sales.read(list(filter(named_as_time, spare))))
    period = lineups.sets.period[lineups.sets.of_row]
    if roles.period and not lineups.sets.is_date and period.max() <= LAST_WEEK:
        for column in times:
            if _runs_backwards(_years(column), period):
                raise InputError(
                    f"{sales.label}: '{roles.period}' starts again in each year of '{column.name}', so it would "
                    f"mix the years. To keep them apart, {_JOIN}. If '{column.name}' does not say when the sales "
                    "were made, put it under `ignore`."
                )
    offers = len(lineups.design)
    names = [each.name for each in times if joint_codes([lineups.taken, each.codes]).max() >= offers]
    if names and roles.period:
        notes.add(
            f"Sales were added up over {listed(names)}, so a period is a whole '{roles.period}'. Any "
            "`potential_buyers` must count all of it, and one that the data covers in part has too few sales. "
            f"For shorter periods, name the finer column as `period`; if it lacks the year, {_JOIN}."
        )
    elif names:
        notes.add(
            f"Sales were added up over {listed(names)}, so changes of price and launches are not seen. Name the "
            f"time of sale as `period`; if it stands in two columns, {_JOIN}."
        )
    return names


def _years(column: Column) -> np.ndarray:
    """Return each row's year, or NaN where the column gives none."""
    with suppress(InputError):  # A column that is left out need not be readable.
        values = np.floor(in_years(column.days())) if column.holds_dates else column.numbers()
        return np.where(is_year(values), values, np.nan)
    return np.full(len(column.codes), np.nan)


def _runs_backwards(years: np.ndarray, period: np.ndarray) -> bool:
    """Return whether a later period has a row of an earlier year."""
    known = ~np.isnan(years)
    in_order = years[known][np.lexsort([years[known], period[known]])]
    return bool((np.diff(in_order) < 0).any())
