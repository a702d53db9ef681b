"""The typed attributes, conditions and costs of the alternatives that were shown."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from gap_core.data.tables import BOOLEAN_LEVELS, MISSING_CODE, Attribute, Table
from gap_core.errors import InputError
from gap_core.ingest.attributes import as_floats
from gap_core.ingest.column import Column, ColumnError
from gap_core.ingest.kinds import Typed, named_as_id, type_attributes, type_column
from gap_core.ingest.notes import BOUNDS, CONSTANT, ROW_ID, SCALE, SEVERAL, Notes
from gap_core.ingest.options import read_option
from gap_core.ingest.piece import widened
from gap_core.ingest.tasks.answers import Answers
from gap_core.ingest.tasks.assignment import TaskAssignment
from gap_core.ingest.tasks.leaks import gives_away
from gap_core.io.limits import MAX_SHOWN_COLUMNS, require_at_most
from gap_core.io.text import BLANKS, PLACEHOLDERS, fold

_MOST_LEVELS = 30  # that a survey gives one attribute
_RAREST_LEVEL = 0.02  # of the rows. A word among numbers that is rarer is a slip.


def type_shown(column: Column, roles: TaskAssignment) -> list[Typed]:
    """Type an alternative's column. Every level of a survey is meant, so none is read as unknown or refused."""
    declared = roles.types.get(fold(column.name))
    try:
        found = type_attributes(column, declared, of_buyers=False)
    except ColumnError:
        if declared or not _holds_levels(column):
            raise
        return [_as_labels(column)]
    typed, attribute = found[0], found[0].attribute
    if attribute.kind == "real":
        if roles.price and fold(column.name) == fold(roles.price):
            column.refuse_any(typed.values < 0, "is a negative price. Correct it, or empty the cell.")
        if (
            not declared
            and any(each[0] in (BOUNDS, SEVERAL) for each in typed.remarks)
            and _holds_levels(column)
        ):
            return [_as_labels(column)]
        return [replace(typed, values=widened(typed.values))]
    filled = set(column.texts.keys) - BLANKS
    if len(filled) == 1 and not typed.set_aside and declared != "categorical":
        # 'Included' on some alternatives, and nothing on the others.
        box = Attribute(column.name, "binary", BOOLEAN_LEVELS, option=filled.pop())
        is_no = attribute.levels == BOOLEAN_LEVELS and typed.values.max() == 0
        return found if is_no else [Typed(box, read_option(column, box))]
    if not declared and named_as_id(column.name) and len(attribute.levels) > _MOST_LEVELS:
        return [Typed.aside(column.name, ROW_ID)]
    return found


def _holds_levels(column: Column) -> bool:
    codes, labels = column.labels(PLACEHOLDERS)
    counts = np.bincount(codes[codes >= 0])
    return 0 < len(labels) <= _MOST_LEVELS and counts.min() >= _RAREST_LEVEL * counts.sum()


def _as_labels(column: Column) -> Typed:
    return replace(type_column(column, "categorical"), remarks=((SCALE, ""),))


def admitted(typed: Typed, answers: Answers, roles: TaskAssignment, notes: Notes) -> Typed | None:
    """Return an attribute of the offers [M], unless it is set aside, never varies or gives the pick away."""
    name, real = typed.attribute.name, typed.attribute.kind == "real"
    if not typed.set_aside:
        values = as_floats(typed)
        if np.isnan(values).all() or (values == values[0]).all():
            typed = replace(typed, set_aside=CONSTANT)
        elif fold(typed.attribute.column) not in roles.keep | roles.of_designs and (
            evidence := gives_away(name, values, real, answers)
        ):
            notes.leaks[name] = evidence
            return None
    attribute = typed.admitted(notes, "choices", roles.subjective)
    return replace(typed, attribute=attribute) if attribute else None


def at_rows(typed: Typed, rows: np.ndarray) -> Typed:
    """Return the values in these rows, with a blank for -1."""
    if not len(typed.values):
        return typed
    blank = np.array([np.nan if typed.attribute.kind == "real" else MISSING_CODE], typed.values.dtype)
    return replace(typed, values=np.concatenate([typed.values, blank])[rows])


def table_of(columns: Iterable[Typed], rows: int) -> Table:
    by_attribute = {each.attribute: each.values for each in columns}
    return Table(tuple(by_attribute), {each.name: values for each, values in by_attribute.items()}, rows)


def shown_table(columns: Sequence[Typed], answers: Answers, notes: Notes) -> Table:
    label = answers.source.label
    if not columns:
        raise InputError(
            f"No column of {label} describes the alternatives. Add columns that tell them apart, such as price or "
            f"brand. {' '.join(notes.sentences())}".strip()
        )
    widths = {
        each.name: len(each.levels) if each.kind == "categorical" else 1
        for each in (c.attribute for c in columns)
    }
    widest = max(widths, key=widths.__getitem__)
    cure = f"Group the {widths[widest]:,} levels of '{widest}', or name" if widths[widest] > 1 else "Name"
    things = "numbers, yes-or-no columns and levels"
    require_at_most(
        sum(widths.values()), MAX_SHOWN_COLUMNS, things, label, f"{cure} some columns under `ignore`."
    )
    return table_of(columns, len(answers.task))


def read_conditions(answers: Answers, roles: TaskAssignment, notes: Notes) -> Table:
    typed = [each for column in answers.source.read(roles.conditions) for each in type_shown(column, roles)]
    kept = [at_rows(each, answers.order) for each in typed if each.admitted(notes, "conditions", ())]
    return table_of(kept, len(answers.task))


def read_costs(column: Column) -> np.ndarray:
    values = widened(column.numbers())
    column.refuse_any(values < 0, "is a negative cost. Correct it, or empty the cell.")
    if np.isnan(values).all():
        column.refuse(0, "is no cost, and no other row has one.", "Fill the column, or drop its role.")
    return values
