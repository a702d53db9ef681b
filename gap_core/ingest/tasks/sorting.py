"""What each column with no role describes: the alternatives, the people, or only the survey itself."""

from dataclasses import dataclass, field

import numpy as np

from gap_core.ingest.column import Column, ColumnError
from gap_core.ingest.notes import CONSTANT, EMPTY, NUMBERING, Notes
from gap_core.ingest.tasks.answers import Answers
from gap_core.ingest.tasks.assignment import TaskAssignment
from gap_core.ingest.tasks.grouping import differs_within, is_fixed, never_repeats, places, value_of_each
from gap_core.ingest.tasks.names import is_named
from gap_core.ingest.tasks.wide import NUMBER
from gap_core.io.text import fold, listed


@dataclass
class Sorted:
    of_alternatives: list[str] = field(default_factory=list)
    of_people: list[str] = field(default_factory=list)
    of_tasks: list[str] = field(default_factory=list)  # They vary, but never within a task.

    def refuse_unvarying(self, label: str) -> None:
        if self.of_tasks:
            raise ColumnError(
                f"{label}: the alternatives of a task never differ in {listed(self.of_tasks, 20)}, so no pick can "
                "show what that is worth.",
                "Name each such column under `ignore`, and give it no other role.",
            )


def sort_columns(answers: Answers, roles: TaskAssignment, notes: Notes) -> Sorted:
    found, person = Sorted(), answers.buyer[answers.task]
    # Where a task is to take or leave one offer, an attribute can only differ between tasks.
    are_single = len(answers.task) == len(answers.buyer)
    names = [name for name in roles.free if name not in (*answers.used, NUMBER)]
    for column in map(answers.source.column, names):
        name, values = column.name, column.comparable[answers.order]
        may_be_personal = fold(name) not in roles.of_designs and not (
            are_single and person[-1] + 1 == len(person)
        )
        if np.isnan(values).all():
            notes.leave_out(name, "choices", EMPTY)
        elif (values == values[0]).all():
            notes.leave_out(name, "choices", CONSTANT)
        elif not roles.is_vouched(name) and _only_numbers(column, values, answers):
            notes.leave_out(name, "choices", NUMBERING)
        elif may_be_personal and _describes_people(values, answers):
            found.of_people.append(name)
        elif is_fixed(answers.task, values) and not are_single:
            found.of_tasks.append(name)
        else:
            found.of_alternatives.append(name)
    return found


def _describes_people(values: np.ndarray, answers: Answers) -> bool:
    """A person's age may stand on only one of their rows. A tick on some rows is no such thing."""
    person = answers.buyer[answers.task]
    if is_fixed(person, values):
        return True
    have_several = len(answers.buyer) >= 2 * (person[-1] + 1)
    return bool(
        have_several and np.nanmin(values) < np.nanmax(values) and not differs_within(person, values).any()
    )


def _only_numbers(column: Column, values: np.ndarray, answers: Answers) -> bool:
    name, task, are_numbers = column.name, answers.task, column.plain_numbers is not None
    if name == answers.numbered_by:
        return True
    if is_fixed(task, values):
        if is_named("version", name) or is_named("task", name):
            return True
        each = value_of_each(task, values)
        counts_up = np.array_equal(each - each[0], np.arange(len(each)))
        return are_numbers and (counts_up or np.array_equal(each - each[0], places(answers.buyer)))
    if not are_numbers or (values % 1 != 0).any() or not never_repeats(task, values):
        return False
    is_row_id = len(np.unique(values)) == len(values) > np.ptp(values) / 2
    return is_row_id or is_named("position", name) or np.array_equal(values - values[0], places(task))
