"""A scenario as the user writes it, and the designs that it describes."""

import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from difflib import get_close_matches
from pathlib import Path
from typing import Any, Self

import numpy as np

from gap_core.errors import InputError, suggestion
from gap_core.schema import MISSING_CODE, Attribute, Table
from gap_core.settings import Value
from gap_core.tables.decoding import open_text
from gap_core.tables.segments import find_attribute, parse_value
from gap_core.tables.text import fold, spell

BASED_ON = "based_on"


@dataclass(frozen=True)
class Scenario:
    """`add` and `edit` map a design's id to attribute values. One that is added may be `based_on` another."""

    add: Mapping[str, Mapping[str, Value]] = field(default_factory=dict)
    edit: Mapping[str, Mapping[str, Value]] = field(default_factory=dict)
    drop: Sequence[str] = ()
    segment: Mapping[str, Value | list[Value]] = field(default_factory=dict)
    market_size: float | None = None

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            with open_text(path) as file:
                return cls.from_keys(tomllib.loads(file.read()))
        except FileNotFoundError:
            raise InputError("There is no such scenario file. Check the path.") from None
        except tomllib.TOMLDecodeError as error:
            raise InputError(
                f"This is not valid TOML: {error}. Text, and ids with spaces, go in quotes."
            ) from None

    @classmethod
    def from_keys(cls, keys: Mapping[str, Any]) -> Self:
        known = [each.name for each in fields(cls)]
        for key in keys.keys() - known:
            raise InputError(f"A scenario has no key '{key}'. {suggestion(key, known)}")
        for action in ("add", "edit"):
            designs = keys.get(action, {})
            if not isinstance(designs, Mapping) or not all(
                isinstance(each, Mapping) for each in designs.values()
            ):
                raise InputError(f'Give each design to {action} its own table, as in [{action}."Its id"].')
        size, drop = keys.get("market_size"), keys.get("drop", ())
        if size is not None and not (isinstance(size, int | float) and 0 < size < np.inf):
            raise InputError(f"`market_size` is {size!r}. Give a number above 0.")
        if not isinstance(keys.get("segment", {}), Mapping):
            raise InputError("`segment` must be a table of buyer attributes and their values.")
        scenario = cls(
            **{**keys, "drop": [spell(each) for each in (drop if isinstance(drop, list | tuple) else [drop])]}
        )
        if not (scenario.add or scenario.edit or scenario.drop):
            raise InputError("The scenario changes nothing. Add, edit or drop a design.")
        return scenario


def find_design(design_ids: Sequence[str], wanted: str) -> int:
    for same in (str, fold):
        if matches := [index for index, each in enumerate(design_ids) if same(each) == same(wanted)]:
            return matches[0]
    raise InputError(f"The study has no design '{wanted}'. {suggestion(wanted, design_ids)}")


def blank_design(attributes: Sequence[Attribute]) -> Table:
    columns = {each.name: np.array([np.nan if each.kind == "real" else MISSING_CODE]) for each in attributes}
    return Table(tuple(attributes), columns, 1)


def changed(design: Table, changes: Mapping[str, Value], price: str | None) -> Table:
    """A one-row table with these values. A category may take a new level, unless that looks like a slip."""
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
