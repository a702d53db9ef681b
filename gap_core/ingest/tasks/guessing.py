"""A first guess at what the columns of a table of tasks mean."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache
from itertools import chain, combinations, product
from typing import Any

import numpy as np

from gap_core.config.market_file import Layout
from gap_core.errors import InputError
from gap_core.ingest.amounts import holds_amounts
from gap_core.ingest.guessing import named_for
from gap_core.ingest.keys import joint_codes
from gap_core.ingest.notes import Notes
from gap_core.ingest.other_kinds import named_as_time, sign_of_tasks
from gap_core.ingest.sales_columns import CIRCUMSTANCES
from gap_core.ingest.source import Source, Sources
from gap_core.ingest.tasks.answers import Answers, read_answers
from gap_core.ingest.tasks.assignment import assign_task_roles
from gap_core.ingest.tasks.grouping import differs_within, is_fixed, never_repeats
from gap_core.ingest.tasks.headers import find_alternatives
from gap_core.ingest.tasks.names import is_named, named
from gap_core.ingest.tasks.nothing import guess_none
from gap_core.ingest.tasks.picks import read_marks
from gap_core.ingest.tasks.sorting import Sorted, sort_columns
from gap_core.ingest.tasks.wide import as_long
from gap_core.io.limits import MAX_ALTERNATIVES
from gap_core.io.text import listed, spoken

_MOST_TRIED = 8  # of the first columns, as ids and as marks
_PAID = re.compile(r"(\w+ )?(cost|fare|fee|premium)")
_UNIT_COST = re.compile(r"(unit|variable|marginal|production) cost|cogs")

type Guessed = dict[str, Any]  # keys of `Layout`


def guess_structure(table: Source, chosen: str | None = None) -> Guessed | None:
    """Return `chosen`, `task_id` and `buyer_id`, or None if the table holds no tasks."""
    given = [table.require(chosen, "--chosen names")] if chosen else []
    likely = given or named("chosen", table.names)
    by_name = [
        *product(_buyers(table), named("task", table.names)),
        *combinations(named("task", table.names), 1),
    ]
    for name in likely:
        if keys := _long(table, name, by_name, may_repeat=True):
            return keys
    sign = any(sign_of_tasks(table, key) for key in ((), named_for("design_id", table.names)[:1]))
    answers = given or [*likely, *named("answer", table.names)]
    for name in given or [*answers, *named_for("design_id", table.names)]:
        if keys := _wide(table, name, bool(given or sign)):
            return keys
    for name in given or dict.fromkeys([*answers, *table.names[: 2 * _MOST_TRIED]] if sign else []):
        ids = dict.fromkeys([*chain(*by_name), *(each for each in table.names[:_MOST_TRIED] if each != name)])
        if keys := _long(
            table, name, [*by_name, *combinations(ids, 1), *combinations(ids, 2)], name in likely
        ):
            return keys
    if likely and by_name and (given or sign):  # Reading the market will say what is wrong with the picks.
        return _with_ids(table, likely[0], by_name[0])
    if given or sign:
        raise InputError(
            f"{table.label} seems to hold choice tasks, but nothing shows which rows make up a task and which was "
            "picked. Call those columns 'respondent', 'task' and 'chosen', or write the market file by hand. The "
            f"columns are {listed(table.names, 20)}."
        )
    return None


def _buyers(table: Source) -> list[str]:
    """Return the columns that are named like a person's id. A bare 'id' comes last."""
    return sorted(named("buyer", table.names), key=lambda name: spoken(name) == "id")


def _wide(table: Source, chosen: str, is_expected: bool) -> Guessed | None:
    answers = table.preview([chosen])
    if not answers or not 1 < len(labels := answers[chosen].labels()[1]) <= MAX_ALTERNATIVES:
        return None
    found = find_alternatives([name for name in table.names if name != chosen], labels)
    stems = [stem for each in found for stem in each.columns]
    # Purchases too may have a rating of each brand beside the one bought, but no price of each.
    if len(found) < 2 or not (is_expected or (_prices(stems) and len(stems) > len(found))):
        return None
    # A long table's marks do not pick among columns such as q1 and q2.
    if (
        read_marks(answers[chosen]) is not None
        and [each.number for each in found] != [0, 1]
        and not _prices(stems)
    ):
        return None
    keys: Guessed = {"chosen": chosen}
    ids = [table.column(name) for name in _buyers(table)]
    if buyer := next((each for each in ids if each.codes.max() + 1 < table.rows), ids[0] if ids else None):
        keys["buyer_id"] = buyer.name
    who = buyer.codes if buyer else np.zeros(table.rows, int)
    tasks = (name for name in named("task", table.names) if never_repeats(who, table.column(name).codes))
    return keys | ({"task_id": task} if (task := next(tasks, None)) else {})


def _long(table: Source, chosen: str, keys: Sequence[Sequence[str]], may_repeat: bool) -> Guessed | None:
    """Find the first of these keys whose groups of rows have one pick each."""
    if not keys:
        return None
    column = table.column(chosen)
    if (marks := read_marks(column)) is None and not may_repeat:
        return None
    codes = cache(lambda name: table.column(name).codes)

    def fits(names: Sequence[str]) -> bool:
        groups = joint_codes(list(map(codes, names)))
        if not 1.5 <= table.rows / (groups.max() + 1) <= MAX_ALTERNATIVES:
            return False
        if marks is not None and 0.3 < (picks := np.bincount(groups, marks == 1)).mean() < 1.05:
            return bool((picks > 1).mean() < 0.05)
        return may_repeat and column.codes.max() > 0 and not differs_within(groups, column.comparable).any()

    return next((_with_ids(table, chosen, key) for key in keys if fits(key)), None)


def _with_ids(table: Source, chosen: str, key: Sequence[str]) -> Guessed:
    buyers = _buyers(table)
    codes = {name: table.column(name).codes for name in (*key, *buyers)}
    if len(key) == 2:
        buyer, task = sorted(
            key, key=lambda name: (name not in buyers, is_named("task", name), -codes[name].max())
        )
        return {"chosen": chosen, "task_id": task, "buyer_id": buyer}
    whose = (name for name in buyers if name != key[0] and is_fixed(codes[key[0]], codes[name] * 1.0))
    return {"chosen": chosen, "task_id": key[0]} | ({"buyer_id": name} if (name := next(whose, None)) else {})


def _prices(names: Sequence[str]) -> list[str]:
    paid = [
        name for name in names if _PAID.fullmatch(spoken(name)) and not _UNIT_COST.fullmatch(spoken(name))
    ]
    return [*named_for("price", names), *paid]


def guess_task_roles(sources: Sources, structure: Guessed, design_id: Sequence[str]) -> Guessed:
    """Add the other roles. Where the table has a fault, reading the market will name it in its turn."""
    assert sources.choices
    keys = structure | ({"design_id": list(design_id)} if design_id else {})
    if sources.designs and not design_id:
        keys["design_id"] = [_design_key(sources.designs, sources.choices)]
    with suppress(InputError):
        table, layout = as_long(sources.choices, Layout.checked(structure, "The drafted market file"))
        if layout.chosen != structure["chosen"] and is_named("chosen", structure["chosen"]):
            keys["brand"] = "brand"  # a better name than 'choice' for the alternatives' labels
            table, layout = as_long(sources.choices, Layout.checked(structure | {"brand": "brand"}, ""))
        ids = [*layout.buyer_id, *layout.task_id, layout.chosen]
        if none := guess_none(table, [name for name in table.names if name not in ids]):
            keys["none"], layout = (
                none,
                layout.model_copy(update={"none": {k: (v,) for k, v in none.items()}}),
            )
        roles = assign_task_roles(layout, Sources(choices=table))
        answers = read_answers(table, roles, Notes())
        names = sort_columns(answers, roles, Notes())
        keys |= {role: name for role, name in _by_name(answers, names, sources) if name}
        keys |= _of_a_panel(answers, names, keys)
        used = [keys.get("period"), *keys.get("conditions", ())]
        keys |= (
            {"ignore": unused} if (unused := [name for name in names.of_tasks if name not in used]) else {}
        )
    return keys


def _by_name(answers: Answers, names: Sorted, sources: Sources) -> Iterator[tuple[str, str | None]]:
    def amounts(source: Source | None, found: Sequence[str]) -> str | None:
        return next((name for name in found if source and holds_amounts(source.column(name))), None)

    table, listing, people = answers.source, sources.designs, sources.buyers
    price = amounts(table, _prices(names.of_alternatives))
    yield "price", price
    yield "brand", next(iter(named_for("brand", names.of_alternatives)), None)
    for source in filter(None, (listing, table) if price else ()):
        yield "cost", amounts(source, [name for name in source.names if _UNIT_COST.fullmatch(spoken(name))])
    yield "weight", amounts(people, named_for("weight", people.names if people else []))
    yield "weight", amounts(table, named_for("weight", names.of_people))
    times = [name for name in names.of_tasks if named_as_time(name) or table.column(name).holds_dates]
    yield "period", amounts(table, times)


def _of_a_panel(answers: Answers, names: Sorted, keys: Guessed) -> Guessed:
    """Shelves hold the same products on each trip, which differ only in their prices and promotions."""
    table = answers.source
    varying = [name for name in names.of_alternatives if name not in (keys.get("price"), keys.get("cost"))]
    promotions = [
        name for name in varying if re.search(rf"{CIRCUMSTANCES['conditions'][0]}|^feat$", spoken(name))
    ]
    ids = keys.get("design_id") or [*named_for("design_id", varying), *named_for("brand", varying)]
    for name in filter(None, map(table.find, ids)):
        product = table.column(name).codes
        changing = [each for each in varying if not is_fixed(product, table.column(each).comparable)]
        if set(changing) <= set(promotions) and never_repeats(answers.task, product[answers.order]):
            return {"design_id": keys.get("design_id", [name])} | (
                {"conditions": changing} if changing else {}
            )
    return {}


def _design_key(designs: Source, choices: Source) -> str:
    """Return the column that tells the designs apart: one that is named so, or else labels."""
    names = [
        *named_for("design_id", designs.names),
        *(name for name in designs.names if spoken(name) in ("id", "name")),
    ]
    texts = [name for name in designs.names if not holds_amounts(designs.column(name))]
    for name in [*names, *sorted(texts, key=lambda name: bool(choices.find(name)))]:
        if designs.column(name).codes.max() + 1 == designs.rows:
            return name
    raise InputError(
        f"No column of {designs.label} tells its designs apart. Add one with a name for each, or give --design-id."
    )
