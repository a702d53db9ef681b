"""A market that has both purchases and a survey. The two share one set of attributes."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from gap_core.config.market_file import Layout
from gap_core.data.designs import Designs
from gap_core.data.market import Market
from gap_core.data.rivals import latest_period
from gap_core.data.tables import BOOLEAN_LEVELS, Attribute
from gap_core.errors import InputError
from gap_core.ingest.assignment import COLUMN_LISTS
from gap_core.ingest.attributes import as_floats
from gap_core.ingest.better import read_better
from gap_core.ingest.column import Column
from gap_core.ingest.conform import read_as, refuse_slipped_prices, with_new_levels
from gap_core.ingest.kinds import Typed, read_truths
from gap_core.ingest.notes import CONSTANT, EMPTY, Notes
from gap_core.ingest.piece import widened
from gap_core.ingest.source import Source, Sources
from gap_core.ingest.tasks.answers import Answers, read_answers
from gap_core.ingest.tasks.assignment import TaskAssignment, assign_task_roles
from gap_core.ingest.tasks.market import tasks_of
from gap_core.ingest.tasks.shown import admitted, at_rows, table_of, type_shown
from gap_core.ingest.tasks.sorting import sort_columns
from gap_core.io.text import fold, listed, spell

# The levels that a design has if nobody has thought to list the attribute, likeliest first.
_ABSENT = (r"none|no|false|0", r"(no|not|without) .*|without|absent", r"standard|regular|normal|conventional")


def purchases_layout(layout: Layout, sources: Sources) -> Layout:
    """Return the keys that concern the purchases and their designs, and not the survey alone."""
    purchases = sources.purchases
    assert purchases

    def is_theirs(name: str) -> bool:
        return bool(purchases.find(name) or (sources.designs and sources.designs.find(name)))

    keys: dict[str, Any] = {"better": {}}  # It is read once the survey has added its attributes.
    for setting in (*COLUMN_LISTS, "conditions"):
        given = getattr(layout, setting)
        names = tuple(filter(is_theirs, given))
        keys[setting] = {name: given[name] for name in names} if isinstance(given, dict) else names
    for setting in ("weight", "period", "region"):
        if (name := getattr(layout, setting)) and not purchases.find(name):
            keys[setting] = None
    if layout.cost and not is_theirs(layout.cost):
        keys["cost"] = None
    if layout.quantity:
        if layout.weight and not any(
            each and each.find(layout.weight) for each in (sources.choices, sources.buyers)
        ):
            raise InputError(
                "With `quantity`, only the survey can have a `weight`, and it has none. Take it out."
            )
        keys |= {"buyer_id": (), "weight": None}
    elif not (layout.respondent_id or all(map(purchases.find, layout.buyer_id))):
        keys["buyer_id"] = ()
    own = layout.model_copy(update=keys)
    if layout.period and not own.period and (layout.available_from or layout.available_until):
        purchases.require(layout.period, "`period` names")
    return own


def with_survey(market: Market, layout: Layout, sources: Sources, notes: Notes) -> Market:
    listing = sources.designs or sources.purchases
    assert sources.choices and listing
    if market.history:
        market = latest_period(market)
        notes.add(
            "A survey speaks of today, so only the latest period's sales are used, with any regions together, and "
            "the market's size is fixed."
        )
    known = market.designs.attributes
    roles = assign_task_roles(layout, sources, [name for each in known for name in (each.name, each.column)])
    answers = read_answers(sources.choices, roles, notes)
    names = sort_columns(answers, roles, notes)
    names.refuse_unvarying(answers.source.label)
    columns = {each.name: Typed(each, market.designs.columns[each.name]) for each in known}
    shown = {}
    for column in map(answers.source.column, names.of_alternatives):
        if alike := [each for each in known if fold(column.name) in (fold(each.name), fold(each.column))]:
            for typed in (_as_in_designs(each, column, market.roles.price, notes) for each in alike):
                shown[typed.attribute.name] = at_rows(typed, answers.order)
                columns[typed.attribute.name] = Typed(typed.attribute, columns[typed.attribute.name].values)
        else:
            for typed, today in _new_attributes(column, answers, listing, roles, notes):
                shown[typed.attribute.name] = typed
                columns[typed.attribute.name] = Typed(
                    typed.attribute, np.full(market.designs.rows, today, typed.values.dtype)
                )
    tasks = tasks_of(
        answers,
        [shown[name] for name in columns if name in shown],
        names.of_people,
        sources,
        roles,
        {},
        notes,
    )
    old = market.designs
    if market.roles.price in shown:
        refuse_slipped_prices(tasks.shown, old, market.roles.price, "offer")
    designs = Designs.of(
        table_of(columns.values(), old.rows), old.ids, (old.available_from, old.available_until), old.cost
    )
    buyer_columns = [each.column for each in (*market.buyers.attributes, *tasks.buyers.attributes)]
    described = replace(roles, price=market.roles.price, buyer_attributes=buyer_columns)
    named = replace(
        market.roles,
        missing={name: values for each in sources.given() for name, values in each.unknown.items()},
        better=read_better(layout.better, described, listing, designs, notes),
        cost=market.roles.cost or roles.cost,
        tasks=replace(roles.remembered(answers.allows_no_pick), rivals="purchases"),
    )
    return replace(market, roles=named, designs=designs, tasks=tasks, notes=notes.sentences())


def _as_in_designs(known: Attribute, column: Column, price: str | None, notes: Notes) -> Typed:
    if known.levels == BOOLEAN_LEVELS and not known.option and read_truths(column) is None:
        attribute, values = with_new_levels(column, known)
    else:
        attribute, values = read_as(known, column, notes)
    if known.name == price:
        column.refuse_any(values < 0, "is a negative price. Correct it, or empty the cell.")
    if added := attribute.levels[len(known.levels) :]:
        attribute = replace(attribute, kind="categorical")
        notes.add(f"Levels of '{known.name}' that only the survey has: {listed(added)}.")
    return Typed(attribute, widened(values) if known.kind == "real" else values)


def _new_attributes(
    column: Column, answers: Answers, listing: Source, roles: TaskAssignment, notes: Notes
) -> Iterator[tuple[Typed, float]]:
    """Type a column that tells no two designs apart. Return the offers' values, and the one that all designs have."""
    name = listing.find(column.name)
    if name:
        column = column.followed_by(listing.column(name))
    for whole in type_shown(column, roles):
        if not (typed := admitted(at_rows(whole, answers.order), answers, roles, notes)):
            continue
        stated = as_floats(replace(whole, values=whole.values[answers.source.rows :]))
        values = np.unique(stated[~np.isnan(stated)])
        if len(values) > 1:
            raise InputError(
                f"The survey showed '{column.name}', but the column of that name in {listing.label} is no attribute "
                "of the designs. Name it under `design_columns` or [types], or else under `ignore`."
            )
        if (today := values[0] if len(values) else _when_absent(typed)) is None:
            raise InputError(
                f"The survey showed '{column.name}', and nothing says what today's designs have. Add that column to "
                f"{listing.label}, or name it under `ignore`."
            )
        for why in (CONSTANT, EMPTY):
            notes.readmit(name, why)
        attribute = typed.attribute
        label = spell(float(today)) if attribute.kind == "real" else attribute.levels[int(today)]
        notes.add(
            f"Only the survey varies '{attribute.name}'. Every design of today is taken to have '{label}'."
        )
        yield typed, today


def _when_absent(typed: Typed) -> float | None:
    if typed.attribute.kind == "real":
        return 0.0 if (typed.values == 0).any() else None
    keys: Sequence[str] = list(map(fold, typed.attribute.levels))
    return next((code for each in _ABSENT for code, key in enumerate(keys) if re.fullmatch(each, key)), None)
