"""The tasks that can be learnt from: their offers' rows, their people and their picks."""

from dataclasses import dataclass

import numpy as np

from gap_core.data.tasks import NOTHING
from gap_core.errors import InputError
from gap_core.ingest.kinds import read_truths
from gap_core.ingest.notes import Notes
from gap_core.ingest.source import Source
from gap_core.ingest.tasks.assignment import TaskAssignment
from gap_core.ingest.tasks.grouping import group_rows, places, require_none_rows
from gap_core.ingest.tasks.names import named
from gap_core.ingest.tasks.picks import read_picks
from gap_core.ingest.tasks.wide import SHOWN
from gap_core.io.limits import MIN_TASKS
from gap_core.io.text import BLANKS, counted


@dataclass(frozen=True)
class Answers:
    """`source` holds the M offers alone, in the file's order. The other fields are as in `Tasks`."""

    source: Source
    order: np.ndarray  # [M]: each offer's row of `source`
    task: np.ndarray
    buyer: np.ndarray
    chosen: np.ndarray
    offers_nothing: np.ndarray
    allows_no_pick: bool
    numbered_by: str | None
    used: list[str]  # the columns that said which alternatives were shown

    @property
    def picked(self) -> np.ndarray:
        """Whether each offer was picked [M]."""
        return places(self.task) == self.chosen[self.task]


def read_answers(source: Source, roles: TaskAssignment, notes: Notes) -> Answers:
    for column in source.read(roles.buyer_id):
        blank = np.array([key in BLANKS for key in column.texts.keys])[column.texts.codes]
        column.refuse_any(blank, "names no buyer. Fill it in, or delete the row.")
    rows = group_rows(source, roles.buyer_id, roles.task_id, roles.chosen, roles.none, roles.period)
    require_none_rows(source, roles.none, rows.is_none)
    picks = read_picks(source, rows, roles, notes)
    absent, used = _not_shown(source, roles, picks.picked, rows.is_none, notes)
    is_offer = ~rows.is_none & ~absent
    took_nothing = picks.answered & (rows.count(picks.picked & is_offer) == 0)
    allows_no_pick = bool(took_nothing.any() and not rows.is_none.any())
    offers_nothing = (rows.count(rows.is_none) > 0) | took_nothing | allows_no_pick
    has_choice = rows.count(is_offer) + offers_nothing > 1

    def leave_out(tasks: np.ndarray, why: str, cure: str = "") -> list[str]:
        first = source.locate(int(tasks[rows.task].argmax())).rpartition(", ")[2]
        return [
            f"Left out for {why}: {counted(int(tasks.sum()), 'task')}, the first at {first}.{cure}"
        ] * bool(tasks.any())

    cure = "" if rows.is_none.any() else f" Where nothing was chosen, write 0 in '{roles.chosen}'."
    dropped = leave_out(~picks.answered, "having no answer", cure)
    dropped += leave_out(picks.answered & ~has_choice, "offering no choice")
    kept = picks.answered & has_choice
    if kept.sum() < MIN_TASKS:
        raise InputError(
            f"{source.label} has {counted(int(kept.sum()), 'task')} to learn from. Give at least {MIN_TASKS}, each "
            f"with a row for every alternative. {' '.join(dropped)}".strip()
        )
    notes.add(*dropped)
    if allows_no_pick:
        notes.add(
            f"Nothing was picked in {counted(int((took_nothing & kept).sum()), 'task')}, so every task is taken to "
            "have allowed that. If those went unanswered, delete them."
        )
    offers = rows.in_order(is_offer & kept[rows.task])
    task = (np.cumsum(kept, dtype=np.int32) - 1)[rows.task[offers]]
    chosen, picked = np.full(kept.sum(), NOTHING, np.int32), picks.picked[offers]
    chosen[task[picked]] = places(task)[picked]
    buyer = np.unique(rows.person[kept], return_inverse=True)[1].astype(np.int32)
    return Answers(
        *source.at(offers), task, buyer, chosen, offers_nothing[kept], allows_no_pick, rows.numbered_by, used
    )


def _not_shown(
    source: Source, roles: TaskAssignment, picked: np.ndarray, is_none: np.ndarray, notes: Notes
) -> tuple[np.ndarray, list[str]]:
    """Mark the rows of alternatives that could not be picked, and name the columns that say so."""
    absent, used = np.zeros(source.rows, bool), []
    for name in named("available", roles.free):
        truths = None if roles.is_vouched(name) else read_truths(source.column(name))
        unavailable = np.zeros_like(absent) if truths is None else (truths == 0) & ~is_none
        if name == SHOWN:
            problem = "names an alternative whose cells are blank. Correct it, or fill them in."
            source.column(roles.chosen).refuse_any(unavailable & picked, problem)
        elif not unavailable.any() or (unavailable & picked).any():
            continue
        else:
            notes.add(
                f"Left out as not on offer, by '{name}': {counted(int(unavailable.sum()), 'alternative')}."
            )
        absent |= unavailable
        used.append(name)
    return absent, used
