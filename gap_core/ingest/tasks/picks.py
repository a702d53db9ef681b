"""Which row was picked in each task, whether `chosen` marks that row or names it."""

from dataclasses import dataclass

import numpy as np

from gap_core.errors import InputError
from gap_core.ingest.column import Column
from gap_core.ingest.notes import Notes
from gap_core.ingest.options import TICKS
from gap_core.ingest.source import Source
from gap_core.ingest.tasks.assignment import TaskAssignment
from gap_core.ingest.tasks.grouping import Grouping, differs_within, is_fixed, value_of_each
from gap_core.ingest.tasks.names import bare
from gap_core.io.text import PLACEHOLDERS, TRUTHS, counted, listed

_MARKS = (
    dict.fromkeys([*TICKS, "chosen", "picked", "bought", "*"], True)
    | dict.fromkeys(["not chosen", "not picked", "not selected", "not bought", "unchecked"], False)
    | TRUTHS
)
_MOST_LABELS = 5000
_ENOUGH_TO_MISS = 30  # answers, among which some should be for the last alternative


@dataclass(frozen=True)
class Picks:
    picked: np.ndarray  # bool [R]
    answered: np.ndarray  # bool [T]. An answer with no row picked is for nothing.


def read_marks(column: Column) -> np.ndarray | None:
    """Return 1 for a yes or a tick, 0 for a no and NaN for a blank, if the column holds nothing else."""
    keys = column.texts.keys
    if not set(keys) <= _MARKS.keys() | PLACEHOLDERS:
        return None
    return np.array([_MARKS.get(key, np.nan) for key in keys], float)[column.texts.codes]


def read_picks(source: Source, rows: Grouping, roles: TaskAssignment, notes: Notes) -> Picks:
    column = source.column(roles.chosen)
    marks = read_marks(column)
    # A 0 or 1 that is the same throughout each task is an alternative's number.
    if marks is None or (rows.count(marks == 1).max() > 1 and is_fixed(rows.task, marks)):
        picks = _named(source, column, rows, roles, notes)
    else:
        # Where a row stands for nothing, someone who marked no row has not answered.
        picks = Picks(marks == 1, rows.count(marks == 1 if rows.is_none.any() else ~np.isnan(marks)) > 0)
    _refuse_two_picks(column, rows, picks.picked, roles)
    if not (picks.picked & ~rows.is_none).any():
        raise InputError(
            f"{source.label}, column '{column.name}': no alternative is ever picked. Mark each task's pick with a 1, "
            "or give its number on every row of the task."
        )
    return picks


def _refuse_two_picks(column: Column, rows: Grouping, picked: np.ndarray, roles: TaskAssignment) -> None:
    faulty = rows.count(picked) > 1
    if faulty.any():
        task = rows.task[(picked & faulty[rows.task]).argmax()]
        first, second = np.flatnonzero(picked & (rows.task == task))[:2].tolist()
        cure = "add the column that tells them apart to `task_id`" if roles.buyer_id else "name `buyer_id`"
        column.refuse(
            second,
            f"is a second pick in the task of {column.locate(first).rpartition(', ')[2]}. In all: "
            f"{counted(int(faulty.sum()), 'task')} with several picks.",
            f"Keep one pick in each task. If these rows are of different tasks, {cure}.",
        )


def _named(source: Source, column: Column, rows: Grouping, roles: TaskAssignment, notes: Notes) -> Picks:
    """Read a column that repeats the number or the label of each task's pick."""
    codes, labels = column.labels(PLACEHOLDERS)
    keys = {key: code for code, key in enumerate(dict.fromkeys(map(bare, labels)))}
    stated = np.array([*(keys[bare(label)] for label in labels), np.nan])[codes]
    if (differing := differs_within(rows.task, stated)).any():
        unclear = np.array([key not in _MARKS and key not in PLACEHOLDERS for key in column.texts.keys])
        column.refuse(
            int((unclear[column.texts.codes] if unclear.any() else differing).argmax()),
            "is no yes or no, and the rows of a task do not all name one pick.",
            "Write 1 for the pick and 0 for the others, or the pick's number on every row of its task.",
        )
    answer = value_of_each(rows.task, stated)
    numbers, number = np.unique(rows.position, return_inverse=True)
    options = [np.array([keys.get(f"{each:g}", -1) for each in numbers])[number]]
    # A count of doors may equal the pick's number by chance, so numbers are looked for among ids alone.
    ids = [*roles.purchase_key, *filter(None, [roles.brand and source.find(roles.brand)])]
    for other in map(source.column, dict.fromkeys([*ids, *roles.free])):
        if (other.name in ids or other.plain_numbers is None) and len(other.texts.keys) <= _MOST_LABELS:
            options.append(
                np.array([keys.get(bare(each), -1) for each in other.texts.spellings])[other.texts.codes]
            )
    naming = max(options, key=lambda each: int((rows.count(each == answer[rows.task]) == 1).sum()))
    picked, answered = naming == answer[rows.task], ~np.isnan(answer)
    unmatched = (answered & (rows.count(picked) == 0))[rows.task] & ~np.isnan(stated)
    if picked.any() and unmatched.any():
        problem = "names an alternative that this task did not show. Correct it, or add the alternative."
        column.refuse_any(unmatched & np.isin(stated, naming[~rows.is_none]), problem)
        if naming is options[0] and "0" in keys and answered.sum() >= _ENOUGH_TO_MISS:
            _refuse_counting_from_zero(column, rows, picked, stated == keys["0"])
        values = [labels[code] for code in np.unique(codes[unmatched])]
        tasks = counted(np.count_nonzero(rows.count(unmatched)), "task")
        notes.add(
            f"Read as choosing nothing, for naming no alternative: {listed(values)} in '{column.name}' ({tasks})."
        )
    return Picks(picked, answered)


def _refuse_counting_from_zero(
    column: Column, rows: Grouping, picked: np.ndarray, is_zero: np.ndarray
) -> None:
    last = rows.position[np.isfinite(rows.position)].max()
    if rows.position.min() > 0 and not picked[rows.position == last].any():
        column.refuse(
            int(is_zero.argmax()),
            f"may be the first alternative or none, since alternative {last:g} is never picked.",
            "Number the picks as the alternatives are, and write 'none' for choosing nothing.",
        )
