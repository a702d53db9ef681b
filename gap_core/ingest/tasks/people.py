"""The people who answered: their ids, their weights, and their attributes from either table."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from gap_core.data.buyers import Buyers
from gap_core.data.hashing import mix
from gap_core.data.tables import Table
from gap_core.errors import InputError
from gap_core.ingest.buyers import BuyerColumns, Store, read_weights
from gap_core.ingest.keys import Keys, hash_ids
from gap_core.ingest.kinds import Typed
from gap_core.ingest.notes import Notes
from gap_core.ingest.personal import is_personal
from gap_core.ingest.source import Source
from gap_core.ingest.tasks.answers import Answers
from gap_core.ingest.tasks.assignment import TaskAssignment
from gap_core.ingest.tasks.grouping import differs_within, first_rows
from gap_core.ingest.tasks.shown import at_rows
from gap_core.io.text import counted, fold, listed

_FULL_NAME = re.compile(r"[^\W\d_]+([ ,.'-]+[^\W\d_]+)+\.?")


def read_people(
    answers: Answers,
    names: Sequence[str],
    table: Source | None,
    roles: TaskAssignment,
    store: Store,
    notes: Notes,
) -> tuple[Buyers, list[str]]:
    """Return the buyers and their ids. `names` are their columns in the choices, and `table` has a row for each."""
    person = np.empty(len(answers.task), np.int64)
    person[answers.order] = answers.buyer[answers.task]
    firsts = first_rows(person)
    source, back = answers.source.at(firsts)
    key = hash_ids(source.read(roles.buyer_id or roles.task_id))[0][back]
    if not roles.buyer_id:
        key = mix(key)  # Task 7 is not the buyer whose id is 7.
        notes.add(
            "With no `buyer_id`, each task counts as a person of its own. Name it to learn each person's tastes."
        )
    columns = list(
        _from_choices(answers.source, person, [n for n in names if not (table and table.find(n))], key, roles)
    )
    weight = np.ones(len(firsts), np.float32)
    if roles.weight and answers.source.find(roles.weight):
        column = answers.source.column(roles.weight)
        problem = "differs from the weight on this person's other rows. Give each person one weight."
        column.refuse_any(differs_within(person, column.numbers().astype(float)), problem)
        weighed, rows = answers.source.at(filled_rows(person, column.comparable))
        weight = read_weights(weighed, roles.weight)[rows]
    if table:
        table, rows = _matched(table, key, roles, notes)
        columns += _from_table(table, rows, key, roles)
        if roles.weight and not answers.source.find(roles.weight):
            stated = read_weights(table, roles.weight)
            weight = np.append(stated, stated.mean())[rows]
    attributes = []
    for typed in sorted(columns, key=lambda each: fold(each.attribute.name)):
        if attribute := typed.admitted(notes, "buyers", roles.subjective):
            attributes.append(attribute)
            store[attribute.name] = typed.values
    buyers = Buyers.of(Table(tuple(attributes), store, len(firsts)), weight, key)
    return buyers, _ids(source, back, roles, notes)


def filled_rows(person: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Return a row for each person: their first with a value, if they have one."""
    order = np.argsort(np.isnan(values), kind="stable")
    return order[first_rows(person[order])]


def made_up_ids(numbers: np.ndarray) -> list[str]:
    return [f"buyer-{number + 1}" for number in numbers.tolist()]


def _ids(source: Source, back: np.ndarray, roles: TaskAssignment, notes: Notes) -> list[str]:
    if not roles.buyer_id:
        return made_up_ids(np.arange(len(back)))
    columns = source.read(roles.buyer_id)
    if personal := [
        each.name
        for each in columns
        if fold(each.name) not in roles.keep and _singles_out(each.name, each.labels()[1])
    ]:
        notes.add(
            f"The ids in {listed(personal)} are personal details, so results call the buyers buyer-1, buyer-2 and so "
            "on, in the order in which they first appear. To show the ids, name the column under `keep`."
        )
        return made_up_ids(back)
    keys = Keys.read(columns)
    ids = keys.ids()
    return [ids[code] for code in keys.codes[back].tolist()]


def _singles_out(name: str, ids: Sequence[str]) -> bool:
    are_names = 2 * sum(bool(_FULL_NAME.fullmatch(each)) for each in ids) > len(ids)
    return are_names or any("@" in each for each in ids) or is_personal(name, ids)


def _typed(
    source: Source, name: str, rows: np.ndarray, key: np.ndarray, roles: TaskAssignment
) -> Iterator[Typed]:
    people = BuyerColumns(source, roles, roles.buyer_id, key, np.zeros(len(key), bool))
    for typed in people.type_column(source.column(name)):
        if typed.attribute.kind == "real":
            typed = replace(typed, values=typed.values.astype(np.float32))
        yield at_rows(typed, rows)


def _from_choices(
    choices: Source, person: np.ndarray, names: Sequence[str], key: np.ndarray, roles: TaskAssignment
) -> Iterator[Typed]:
    for name in names:
        source, rows = choices.at(filled_rows(person, choices.column(name).comparable))
        yield from _typed(source, name, rows, key, roles)


def _from_table(table: Source, rows: np.ndarray, key: np.ndarray, roles: TaskAssignment) -> Iterator[Typed]:
    taken = roles.ignore | set(map(fold, filter(None, [*roles.buyer_id, roles.weight])))
    for name in table.names:
        if fold(name) not in taken:
            yield from _typed(table, name, rows, key[rows >= 0], roles)


def _matched(
    table: Source, key: np.ndarray, roles: TaskAssignment, notes: Notes
) -> tuple[Source, np.ndarray]:
    """Return the table's rows of those who answered, and each person's row there, or -1."""
    columns = table.read(
        [table.require(name, "holds the buyers' ids in the choices") for name in roles.buyer_id]
    )
    listed_keys, blank = hash_ids(columns)
    columns[0].refuse_any(blank, "names no buyer. Fill it in, or delete the row.")
    distinct, firsts = np.unique(listed_keys, return_index=True)
    columns[0].refuse_any(
        ~np.isin(np.arange(table.rows), firsts), "is listed twice. Keep one row for each buyer."
    )
    place = np.searchsorted(distinct, key).clip(max=len(distinct) - 1)
    found = distinct[place] == key
    if not found.any():
        raise InputError(
            f"{table.label} lists none of the buyers who answered. Write {listed(roles.buyer_id)} alike in both tables."
        )
    if not found.all():
        notes.add(
            f"Not in the table of buyers, and so of unknown attributes: {counted(int((~found).sum()), 'buyer')}."
        )
    rows = np.full(len(key), -1)
    table, rows[found] = table.at(firsts[place[found]])
    return table, rows
