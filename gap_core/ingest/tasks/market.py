"""A market from choice tasks alone."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from gap_core.config.market_file import Layout
from gap_core.data.choices import NO_DESIGN
from gap_core.data.market import Market, Roles
from gap_core.data.rivals import market_of_tasks
from gap_core.data.tasks import Tasks
from gap_core.errors import InputError
from gap_core.ingest.better import read_better
from gap_core.ingest.buyers import Store
from gap_core.ingest.column import Column
from gap_core.ingest.keys import Keys, is_blank
from gap_core.ingest.kinds import Typed
from gap_core.ingest.notes import Notes
from gap_core.ingest.roles import evident_brand
from gap_core.ingest.source import Sources
from gap_core.ingest.tasks.answers import Answers, read_answers
from gap_core.ingest.tasks.assignment import TaskAssignment, assign_task_roles
from gap_core.ingest.tasks.nothing import guess_none
from gap_core.ingest.tasks.people import read_people
from gap_core.ingest.tasks.shown import (
    admitted,
    at_rows,
    read_conditions,
    read_costs,
    shown_table,
    type_shown,
)
from gap_core.ingest.tasks.sorting import sort_columns
from gap_core.ingest.tasks.today import Today
from gap_core.io.limits import MAX_DESIGNS, require_at_most


def tasks_market(name: str, layout: Layout, sources: Sources, store: Store, notes: Notes) -> Market:
    assert sources.choices
    roles = assign_task_roles(layout, sources)
    answers = read_answers(sources.choices, roles, notes)
    names = sort_columns(answers, roles, notes)
    names.refuse_unvarying(answers.source.label)
    listing = sources.designs
    today = Today.read(listing, answers, names.of_alternatives, roles, notes) if listing else None
    shown = _shown(answers, names.of_alternatives, today, roles, notes)
    tasks = tasks_of(answers, shown, names.of_people, sources, roles, store, notes)
    designs, ids = None, list[str]()
    if today:
        cost = np.where(np.isnan(tasks.cost), np.append(today.costs(), np.nan)[today.design], tasks.cost)
        tasks = replace(tasks, design=today.design, cost=cost)
        designs = today.designs(tasks)
    elif roles.purchase_key:
        design, ids = _products(answers, roles.purchase_key)
        tasks = replace(tasks, design=design)
    price, brand = (each if each in tasks.shown.columns else None for each in (roles.price, roles.brand))
    if not price and (roles.cost or layout.margin):
        raise InputError(
            f"The tasks of {answers.source.label} show no difference in '{roles.price}', so profit cannot be judged. "
            "Take out `cost` and `margin`."
        )
    described = replace(roles, buyer_attributes=[each.column for each in tasks.buyers.attributes])
    named = Roles(
        tuple(roles.design_key),
        price,
        brand or evident_brand(tasks.shown),
        missing={name: values for each in reversed(sources.given()) for name, values in each.unknown.items()},
        better=read_better(layout.better, described, sources.choices, tasks.shown, notes),
        cost=roles.cost,
        margin=layout.margin,
        tasks=roles.remembered(answers.allows_no_pick),
    )
    return market_of_tasks(name, named, tasks, designs, ids, notes.sentences())


def tasks_of(
    answers: Answers,
    shown: Sequence[Typed],
    of_people: Sequence[str],
    sources: Sources,
    roles: TaskAssignment,
    store: Store,
    notes: Notes,
) -> Tasks:
    """Return the tasks, with offers that name no design."""
    if not roles.none and (none := guess_none(answers.source, [each.attribute.column for each in shown])):
        name, value = next(iter(none.items()))
        notes.add(
            "Some rows look like choosing nothing, but were read as designs. If that is what they stand for, add "
            f'`none = {{ {name} = "{value}" }}`.'
        )
    table, cost = shown_table(shown, answers, notes), np.full(len(answers.task), np.nan)
    if roles.cost and answers.source.find(roles.cost):
        cost = read_costs(answers.source.column(roles.cost))[answers.order]
    return Tasks(
        *read_people(answers, of_people, sources.buyers, roles, store, notes),
        answers.buyer,
        answers.chosen,
        answers.offers_nothing,
        answers.task,
        np.full(len(answers.task), NO_DESIGN, np.int32),
        table,
        read_conditions(answers, roles, notes),
        cost,
    )


def _shown(
    answers: Answers, names: Sequence[str], today: Today | None, roles: TaskAssignment, notes: Notes
) -> list[Typed]:
    def typed(column: Column) -> list[Typed]:
        found = today.typed_with(column) if today else type_shown(column, roles)
        return [at_rows(each, answers.order) for each in found]

    def kept(columns: Iterable[Typed]) -> list[Typed]:
        return list(filter(None, (admitted(each, answers, roles, notes) for each in columns)))

    def read(names: Sequence[str]) -> list[Typed]:
        return kept(each for found in answers.source.each(names, typed) for each in found)

    shown = read(names) + kept(today.looked_up() if today else ())
    if all(each.attribute.name == roles.price for each in shown):
        shown = read([name for name in roles.purchase_key if name not in names]) + shown
    return shown


def _products(answers: Answers, key: Sequence[str]) -> tuple[np.ndarray, list[str]]:
    """Return each offer's design, and the designs' ids."""
    columns = answers.source.read(key)
    keys = Keys.read(columns)
    unnamed = np.array(list(map(is_blank, keys.values)))[keys.codes]
    columns[0].refuse_any(
        unnamed, "names no design. Fill it in or, if the row is for choosing nothing, set `none`."
    )
    require_at_most(len(keys.values), MAX_DESIGNS, "designs", answers.source.label, "Take out `design_id`.")
    return keys.codes[answers.order].astype(np.int32), keys.ids()
