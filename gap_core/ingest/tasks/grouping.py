"""Which task each row of a long table belongs to, whose task that is, and in what order they came."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from gap_core.errors import InputError
from gap_core.ingest.column import Column
from gap_core.ingest.keys import Keys, is_blank, joint_codes
from gap_core.ingest.periods import NO_PERIOD, read_times
from gap_core.ingest.source import Source
from gap_core.ingest.tasks.names import bare, named
from gap_core.io.limits import MAX_ALTERNATIVES, MAX_OFFERS, require_at_most
from gap_core.io.text import BLANKS, TRUTHS, as_stored_number, fold, listed


@dataclass(frozen=True)
class Grouping:
    """The R rows of a table in T tasks, which are numbered in order of person and then of time."""

    task: np.ndarray  # [R]
    person: np.ndarray  # [T]
    is_none: np.ndarray  # bool [R]
    position: np.ndarray  # [R]: the alternative's own number, or else its place among its task's rows, from 1
    numbered_by: str | None  # the column that holds those numbers

    def count(self, marked: np.ndarray) -> np.ndarray:
        """Return how many of each task's rows are marked."""
        return np.bincount(self.task[marked], minlength=len(self.person))

    def in_order(self, marked: np.ndarray) -> np.ndarray:
        """Return the marked rows, by task and then as they were shown."""
        rows = np.flatnonzero(marked)
        return rows[np.lexsort([self.position[rows], self.task[rows]])]


def group_rows(
    source: Source,
    buyer_id: Sequence[str],
    task_id: Sequence[str],
    chosen: str,
    none: Mapping[str, Sequence[str]],
    period: str | None = None,
) -> Grouping:
    """A task that names no buyer is a person of its own."""
    is_none = none_rows(source, none)
    require_at_most(
        source.rows - int(is_none.sum()), MAX_OFFERS, "offers", source.label, "Use a sample of the people."
    )
    who, anonymous = np.zeros(source.rows, np.int64), np.ones(source.rows, bool)
    if buyer_id:
        keys = Keys.read(source.read(buyer_id))
        who, anonymous = keys.codes, np.array(list(map(is_blank, keys.values)))[keys.codes]
    ids = source.read(task_id)
    for column in ids:
        column.refuse_any(np.isnan(column.comparable), "names no task. Fill it in, or delete the row.")
    task = joint_codes([who, *(column.codes for column in ids)])
    firsts = first_rows(task)
    times = [each[firsts] for each in map(_as_time, ids) if each is not None]
    if period:
        times.insert(0, _periods(source.column(period), task, firsts))
    order = np.lexsort([firsts, *reversed(times), who[firsts]])
    task, firsts = np.argsort(order)[task], firsts[order]
    is_new = np.append(True, np.diff(who[firsts]) != 0) | anonymous[firsts]
    sizes = np.bincount(task, ~is_none)
    cure = "Check that `buyer_id` and `task_id` together tell the tasks apart."
    where = f"{source.locate(int(firsts[sizes.argmax()]))}: this task"
    require_at_most(int(sizes.max()), MAX_ALTERNATIVES, "alternatives", where, cure)
    taken = (*buyer_id, *task_id, source.find(chosen))
    others = [name for name in source.names if name not in taken and source.in_every_file(name)]
    return Grouping(task, np.cumsum(is_new) - 1, is_none, *_positions(source, others, task, is_none))


def none_rows(source: Source, none: Mapping[str, Sequence[str]]) -> np.ndarray:
    found = np.full(source.rows, bool(none))
    for name, values in none.items():
        texts, wanted = source.column(name).texts, set(map(_meaning, values))
        found &= np.array([_meaning(text) in wanted for text in texts.spellings])[texts.codes]
    return found


def require_none_rows(source: Source, none: Mapping[str, Sequence[str]], is_none: np.ndarray) -> None:
    if none and not is_none.any():
        name = next(iter(none))
        raise InputError(
            f"`none` matches no row of {source.label}, whose '{name}' holds {listed(source.column(name).labels()[1])}. "
            "Correct it, or take it out if no row stands for choosing nothing."
        )


def _meaning(text: str) -> str | bool:
    key = as_stored_number(fold(text))
    return "" if key in BLANKS else TRUTHS.get(key, key)


def first_rows(groups: np.ndarray) -> np.ndarray:
    """Return the first row of each group. They are numbered from 0, with no gap."""
    return np.unique(groups, return_index=True)[1]


def places(groups: np.ndarray) -> np.ndarray:
    """Return how many rows of its group come before each."""
    sizes, found = np.bincount(groups), np.empty(len(groups), np.int64)
    found[np.argsort(groups, kind="stable")] = np.arange(len(groups)) - (sizes.cumsum() - sizes).repeat(sizes)
    return found


def value_of_each(groups: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Return the first value in each group that is not NaN, if it has one."""
    found, filled = np.full(groups.max() + 1, np.nan), np.flatnonzero(~np.isnan(values))[::-1]
    found[groups[filled]] = values[filled]
    return found


def differs_within(groups: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Mark the rows whose value is not their group's first. A blank differs from nothing."""
    return np.abs(values - value_of_each(groups, values)[groups]) > 0


def is_fixed(groups: np.ndarray, values: np.ndarray) -> bool:
    """Return whether each group has one value, where a blank is a value too."""
    return not (differs_within(groups, values).any() or differs_within(groups, np.isnan(values) * 1.0).any())


def never_repeats(groups: np.ndarray, values: np.ndarray) -> bool:
    return bool(joint_codes([groups, values]).max() + 1 == len(groups))


def _as_time(column: Column) -> np.ndarray | None:
    """Return numbers that sort the task ids, if those are numbers or dates or end in a number."""
    if column.plain_numbers is not None:
        return column.plain_numbers
    if column.holds_dates:
        return column.days()
    keys = column.texts.keys
    if not all(key[-1].isdecimal() for key in keys if key):
        return None
    numbers = [tuple(map(int, re.findall(r"\d+", key))) for key in keys]
    ranks = {each: rank for rank, each in enumerate(sorted(set(numbers)))}
    return np.array([ranks[each] for each in numbers])[column.texts.codes]


def _periods(column: Column, task: np.ndarray, firsts: np.ndarray) -> np.ndarray:
    periods = value_of_each(task, read_times(column, column.holds_dates))
    if np.isnan(periods).any():
        column.refuse(int(firsts[np.isnan(periods)].min()), NO_PERIOD)
    return periods


def _positions(
    source: Source, names: Sequence[str], task: np.ndarray, is_none: np.ndarray
) -> tuple[np.ndarray, str | None]:
    for name in named("position", names):
        texts = source.column(name).texts
        keys = map(bare, texts.spellings)
        numbers = np.array([float(key) if key.isdecimal() else np.inf for key in keys])[texts.codes]
        shown = numbers[~is_none]
        if len(shown) and shown.max() <= np.bincount(task).max() + 1 and never_repeats(task[~is_none], shown):
            return numbers, name
    return places(task) + 1.0, None
