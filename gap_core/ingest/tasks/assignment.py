"""The market file's names, found in a table of tasks and in the tables beside it."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass

from gap_core.config.market_file import Layout
from gap_core.data.tasks import TaskRoles
from gap_core.errors import InputError
from gap_core.ingest.assignment import Assignment, apply_lists, declared_types, require_somewhere
from gap_core.ingest.source import Source, Sources
from gap_core.io.text import fold, spell


@dataclass(frozen=True, kw_only=True)
class TaskAssignment(Assignment):
    """`purchase_key` is the design's id in the choices, if they have it. `cost` and `weight` may stand elsewhere."""

    task_id: list[str]
    chosen: str
    none: Mapping[str, list[str]]
    free: list[str]  # the columns of the choices that may describe an alternative or a buyer
    of_designs: set[str]  # folded: those that are known to describe an alternative

    def remembered(self, allows_no_pick: bool) -> TaskRoles:
        return TaskRoles(tuple(self.buyer_id), tuple(self.task_id), self.chosen, self.none, allows_no_pick)

    def is_vouched(self, name: str) -> bool:
        """Return whether the market file says that a column is an attribute, whatever it looks like."""
        return fold(name) in (*self.keep, *self.types, *self.of_designs)


def assign_task_roles(layout: Layout, sources: Sources, known: Collection[str] = ()) -> TaskAssignment:
    """`known` names the attributes of the designs that have purchases."""
    choices, tables = sources.choices, sources.given()
    assert choices and layout.chosen
    ignore, keep, subjective = apply_lists(layout, tables)
    of_designs = set(map(fold, filter(None, [*known, layout.price, layout.brand])))

    def many(source: Source, setting: str) -> list[str]:
        return list(
            dict.fromkeys(source.require(each, f"`{setting}` names") for each in getattr(layout, setting))
        )

    def found(setting: str, names: Iterable[str | None], *homes: Source | None) -> list[str]:
        """Find columns in the first of these tables that has them. Beside purchases, they may be only theirs."""
        wanted, places = list(filter(None, names)), list(filter(None, homes))
        require_somewhere(setting, wanted, tables if sources.purchases else places)
        spelled = (next(filter(None, (each.find(name) for each in places)), None) for name in wanted)
        return list(dict.fromkeys(filter(None, spelled)))

    def one(setting: str, *homes: Source | None) -> str | None:
        name = next(iter(found(setting, [getattr(layout, setting)], choices, *homes)), None)
        # A survey that shows each design's weight or year does not mean the purchases' column of that name.
        return None if name and setting in ("weight", "period") and name in known else name

    today = None if sources.purchases else sources.designs
    has_ids = not (today or sources.purchases) or all(map(choices.find, layout.design_id))
    key = many(choices, "design_id") if has_ids else []
    buyer_id = many(choices, "respondent_id" if layout.respondent_id else "buyer_id")
    task_id, chosen = many(choices, "task_id"), choices.require(layout.chosen, "`chosen` names")
    weight, period, region = one("weight", sources.buyers), one("period"), one("region", sources.buyers)
    price, brand, cost = (one(setting, today) for setting in ("price", "brand", "cost"))
    conditions = found("conditions", layout.conditions, choices)
    # A trip may well be known by its date.
    taken = [*buyer_id, *task_id, chosen, weight, None if period in task_id else period, cost, *conditions]
    claims = list(filter(None, [*taken, price, *dict.fromkeys([brand, *key])]))
    if twice := next((name for name in claims if claims.count(name) > 1), None):
        raise InputError(f"The column '{twice}' has two roles in the market file. Give it one.")
    types = declared_types(layout, price, brand)
    if region:
        types.setdefault(fold(region), "categorical")
    ids = set(map(fold, layout.design_id if key or sources.purchases else ())) - of_designs
    return TaskAssignment(
        purchase_key=key,
        design_key=many(today, "design_id") if today else key,
        buyer_id=buyer_id,
        weight=weight,
        period=period,
        price=price,
        brand=brand,
        conditions=conditions,
        cost=cost,
        types=types,
        ignore=ignore,
        keep=keep,
        subjective=subjective,
        task_id=task_id,
        chosen=chosen,
        none={
            choices.require(name, "`none` names"): list(map(spell, each))
            for name, each in layout.none.items()
        },
        free=[name for name in choices.names if name not in taken and fold(name) not in ignore | ids],
        of_designs=of_designs,
    )
