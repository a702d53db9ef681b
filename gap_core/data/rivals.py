"""Builds a market that has tasks, by settling which designs a concept would compete with."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from gap_core.data.choices import NO_DESIGN, Choices
from gap_core.data.constants import RIVAL_OFFERS, RIVAL_TASKS, USUAL_PRICE_PART
from gap_core.data.designs import Designs
from gap_core.data.groups import group_leaders, group_means
from gap_core.data.market import Market, Roles
from gap_core.data.offers import Offers
from gap_core.data.restating import as_round_as, restated
from gap_core.data.splits import Split
from gap_core.data.tables import Table, thinned
from gap_core.data.tasks import Rivals, Tasks


def market_of_tasks(
    name: str,
    roles: Roles,
    tasks: Tasks,
    today: Designs | None = None,
    design_ids: Sequence[str] = (),
    notes: Sequence[str] = (),
) -> Market:
    """Return a market with no purchases. Its offers are the line-ups in which a concept is judged.

    `tasks.design` counts the rows of `today` where that is given, and otherwise the `design_ids`, if any.
    """
    rivals: Rivals
    if today is not None:
        rivals, designs, sets, offered = "designs", today, np.zeros(today.rows), np.arange(today.rows)
    else:
        rivals = "panel" if design_ids and _are_products(tasks) else "shown"
        most = (
            np.clip(RIVAL_OFFERS // tasks.sizes.mean(), 1, RIVAL_TASKS) if rivals == "shown" else RIVAL_TASKS
        )
        rows = np.flatnonzero(np.isin(tasks.task, thinned(np.arange(len(tasks)), int(most))))
        sets = np.unique(tasks.task[rows], return_inverse=True)[1]
        if rivals == "panel":
            designs, offered = _usual_versions(tasks, design_ids), tasks.design[rows]
        else:
            designs, offered = _designs_shown(tasks, rows, design_ids)
    if rivals == "shown" or not _are_products(tasks):
        tasks = replace(tasks, design=np.full(len(tasks.task), NO_DESIGN, np.int32))
    assert roles.tasks is not None
    offers = Offers(sets.astype(np.int32), offered.astype(np.int32), np.full(len(sets), np.nan))
    kinds = np.int32, np.int32, np.int32, np.float32, np.int8, np.float64
    no_purchases = Choices(*(np.zeros(0, kind) for kind in kinds))
    roles = replace(roles, tasks=replace(roles.tasks, rivals=rivals))
    return Market(name, roles, designs, offers, tasks.buyers, no_purchases, notes, tasks=tasks)


def latest_period(market: Market) -> Market:
    """Return a history's latest period as a plain market, with its regions together. A survey speaks of today."""
    if (history := market.history) is None:
        return market
    everything = Split("all", np.zeros(market.designs.rows, np.int8), np.zeros(len(market.choices), np.int8))
    today, choices = everything.today(market), market.choices
    on_sale = np.unique(market.offers.design[history.period[market.offers.choice_set] == today])
    designs = restated(market, everything).designs.subset(on_sale)
    rows = np.flatnonzero(choices.period == today)
    design, one_set = (
        market.designs.places_among(on_sale)[choices.design[rows]],
        np.zeros(len(rows), np.int32),
    )
    designs = Designs.of(designs, designs.ids, cost=designs.cost)
    return replace(
        market,
        roles=replace(market.roles, period=None, period_is_date=False, region=None),
        designs=designs,
        offers=Offers.by_period(designs, design, one_set)[0],
        choices=Choices(
            choices.buyer[rows], one_set, design, choices.count[rows], choices.rank[rows], np.zeros(len(rows))
        ),
        history=None,
    )


def _are_products(tasks: Tasks) -> bool:
    """A product comes back at other prices or under other conditions. A survey's numbered profile never changes."""
    if (tasks.design == NO_DESIGN).any():
        return False
    firsts = np.zeros(tasks.design.max() + 1, int)
    firsts[tasks.design] = np.arange(len(tasks.design))
    columns = [*tasks.shown.columns.values(), *tasks.conditions.columns.values()]
    changes = (not np.array_equal(each, each[firsts[tasks.design]], equal_nan=True) for each in columns)
    return any(changes) or len(np.unique(tasks.design)) == tasks.sizes.max()


def _usual_versions(tasks: Tasks, ids: Sequence[str]) -> Designs:
    """Describe each product as buyers last saw it, at its average price in the last part of their trips."""
    age = (tasks.later / tasks.counts[tasks.buyer])[tasks.task]
    latest = group_leaders(tasks.design, -age)
    lately = age <= age[latest][tasks.design] + USUAL_PRICE_PART
    columns = {}
    for attribute in tasks.shown.attributes:
        values = tasks.shown.columns[attribute.name]
        if attribute.kind == "real":
            columns[attribute.name] = as_round_as(group_means(tasks.design, values, lately), values)
        else:
            columns[attribute.name] = values[latest]
    table = Table(tasks.shown.attributes, columns, len(ids))
    return Designs.of(table, ids, cost=group_means(tasks.design, tasks.cost, lately))


def _designs_shown(tasks: Tasks, rows: np.ndarray, ids: Sequence[str]) -> tuple[Designs, np.ndarray]:
    """Return the distinct designs among these offers, and each offer's."""
    values = np.column_stack(
        [np.nan_to_num(each[rows], nan=-np.inf) for each in tasks.shown.columns.values()]
    )
    _, firsts, offered = np.unique(values, axis=0, return_index=True, return_inverse=True)
    names = [ids[each] for each in tasks.design[rows[firsts]]] if ids else []
    names = names or [f"shown-{number + 1}" for number in range(len(firsts))]
    return Designs.of(tasks.shown.take(rows[firsts]), names, cost=tasks.cost[rows[firsts]]), offered.reshape(
        -1
    )
