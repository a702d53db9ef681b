"""A scenario as the user writes it."""

import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, Self

import numpy as np

from gap_core.config.settings import Value
from gap_core.errors import InputError, suggestion
from gap_core.io.text import spell
from gap_core.io.text_files import open_text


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
