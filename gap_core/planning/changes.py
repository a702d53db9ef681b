"""A scenario checked against a study: which designs it drops, and what the edited and added ones are."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from typing import Self

import numpy as np

from gap_core.config.scenario_file import Scenario
from gap_core.config.settings import Value
from gap_core.data.tables import MISSING_CODE, Attribute, Table
from gap_core.errors import InputError, suggestion
from gap_core.ingest.conform import refuse_slipped_prices
from gap_core.ingest.segments import find_attribute, parse_value
from gap_core.io.text import fold, spell
from gap_core.model.fitted_market import FittedMarket
from gap_core.planning.sales import cost_attribute, cost_names, required_costs

BASED_ON = "based_on"


@dataclass(frozen=True)
class Changes:
    ids: list[str]  # the existing designs, then the added ones
    existing: int
    designs: dict[int, Table]  # by place in `ids`: each edited or added design, as a table of one row
    dropped: list[int]
    # for each edited design, and each that is `based_on` an existing one: that design
    originals: dict[int, int]
    costs: dict[int, float]  # the unit costs that the scenario states

    @classmethod
    def of(cls, scenario: Scenario, fitted: FittedMarket, gaps: Table) -> Self:
        ids = list(fitted.designs.ids)
        designs: dict[int, Table] = {}
        originals: dict[int, int] = {}
        dropped, costs = [find_design(ids, name) for name in scenario.drop], {}
        for name, values in scenario.edit.items():
            if (index := find_design(ids, name)) in (*designs, *dropped):
                raise InputError(f"'{ids[index]}' is changed twice. Edit it once, or drop it.")
            designs[index], costs[index] = _named(
                name, fitted.designs.take(np.array([index])), values, fitted
            )
            originals[index] = index
        for name, values in scenario.add.items():
            if fold(name) in map(fold, ids):
                raise InputError(
                    f"'{name}' is added, but a design has that id already. Give it another, or use [edit]."
                )
            own = {key: value for key, value in values.items() if key != BASED_ON}
            base, original = design_or_gap(values.get(BASED_ON), fitted, gaps)
            designs[len(ids)], costs[len(ids)] = _named(name, base, own, fitted)
            if original is not None:
                originals[len(ids)] = original
            ids.append(name)
        stated = {index: cost for index, cost in costs.items() if cost is not None}
        return cls(ids, len(fitted.designs.ids), designs, dropped, originals, stated)

    def kind(self, index: int) -> str:
        if index in self.designs:
            return "edited" if index < self.existing else "added"
        return "dropped" if index in self.dropped else "none"


def design_or_gap(based_on: Value | None, fitted: FittedMarket, gaps: Table) -> tuple[Table, int | None]:
    """Return what an added design starts from, and which existing design that is, if any."""
    if based_on is None:
        return _blank_design(fitted.designs.attributes), None
    index = find_design(
        [*fitted.designs.ids, *(f"gap-{rank + 1}" for rank in range(gaps.rows))], spell(based_on)
    )
    count = fitted.designs.rows
    if index < count:
        return fitted.designs.take(np.array([index])), index
    return gaps.take(np.array([index - count])), None


def _named(
    name: str, design: Table, values: Mapping[str, Value], fitted: FittedMarket
) -> tuple[Table, float | None]:
    """Return the design with these values, and the cost that they state, if any."""
    names = set(map(fold, cost_names(fitted)))
    stated = {key: value for key, value in values.items() if fold(key) in names}
    try:
        _refuse_conditions(values, fitted)
        changed = _changed(
            design, {key: values[key] for key in values if key not in stated}, fitted.roles.price
        )
        refuse_slipped_prices(changed, fitted.designs, fitted.roles.price)
        return changed, _stated_cost(stated, fitted)
    except InputError as error:
        raise InputError(f"'{name}': {error}") from None


def _refuse_conditions(values: Mapping[str, Value], fitted: FittedMarket) -> None:
    conditions = fitted.model.encoders.conditions
    for each in conditions.attributes if conditions else ():
        if fold(each.name) in map(fold, values):
            raise InputError(
                f"'{each.name}' is a condition, and a scenario changes only designs. Conditions stay as they were "
                "in the period, so give a `--period` that had the one you want."
            )


def _stated_cost(stated: Mapping[str, Value], fitted: FittedMarket) -> float | None:
    if not stated:
        return None
    required_costs(fitted, "Profit")
    (name, value), *others = stated.items()
    if others or not isinstance(value, Value):
        raise InputError(f"Give one number for its cost, as '{name}'.")
    if (cost := parse_value(cost_attribute(fitted, name), value)) < 0:
        raise InputError(f"'{name}' is {cost:g}. Give the new cost itself, not the change.")
    return cost


def find_design(design_ids: Sequence[str], wanted: str) -> int:
    for same in (str, fold):
        if matches := [index for index, each in enumerate(design_ids) if same(each) == same(wanted)]:
            return matches[0]
    raise InputError(f"The study has no design '{wanted}'. {suggestion(wanted, design_ids)}")


def _blank_design(attributes: Sequence[Attribute]) -> Table:
    columns = {each.name: np.array([np.nan if each.kind == "real" else MISSING_CODE]) for each in attributes}
    return Table(tuple(attributes), columns, 1)


def _changed(design: Table, changes: Mapping[str, Value], price: str | None) -> Table:
    """Return a one-row table with these values. A category may take a new level, unless that looks like a slip."""
    attributes, columns = {each.name: each for each in design.attributes}, dict(design.columns)
    for name, value in changes.items():
        attribute = find_attribute(design.attributes, name)
        if not isinstance(value, Value):
            raise InputError(f"'{name}' is {value!r}. Give one number, yes or no, or text.")
        try:
            number = parse_value(attribute, value)
        except InputError:
            if attribute.kind != "categorical" or get_close_matches(
                fold(spell(value)), list(map(fold, attribute.levels)), cutoff=0.75
            ):
                raise
            number = len(attribute.levels)
            attributes[attribute.name] = replace(attribute, levels=(*attribute.levels, spell(value)))
        if attribute.name == price and number < 0:
            raise InputError(f"'{price}' is {number:g}. Give the new price itself, not the change.")
        columns[attribute.name] = np.array([number if attribute.kind == "real" else int(number)])
    return Table(tuple(attributes.values()), columns, 1)
