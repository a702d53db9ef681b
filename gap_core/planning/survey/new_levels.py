"""The levels that a user wants a survey to try, checked against the market's attributes."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from difflib import get_close_matches
from typing import NamedTuple

import numpy as np

from gap_core.config.settings import Value
from gap_core.data.tables import BOOLEAN_LEVELS, Attribute
from gap_core.errors import InputError
from gap_core.ingest.segments import find_attribute, parse_value
from gap_core.io.text import TRUTHS, clean, fold, spell

_SLIP = 0.75  # a name as like a known one as this is more likely misspelt than new
_TODAY = "none"


class NewLevels(NamedTuple):
    attribute: Attribute  # with any new level after the market's own
    values: np.ndarray  # numbers or codes
    today: float | None  # what every design has now, where the attribute itself is new


def new_levels(
    attributes: Sequence[Attribute], wanted: Mapping[str, Value | Sequence[Value]]
) -> list[NewLevels]:
    names, found = {fold(each.name): each.name for each in attributes}, []
    for name, values in wanted.items():
        texts = [clean(spell(each)) for each in ([values] if isinstance(values, Value) else values)]
        if not (clean(name) and texts and all(texts)):
            raise InputError(f"A new level needs a column and a value, and '{name}' lacks one.")
        if fold(name) in names:
            found.append(_of_known(find_attribute(attributes, name), texts))
        elif alike := get_close_matches(fold(name), names, cutoff=_SLIP):
            raise InputError(
                f"'{name}' is not an attribute. Did you mean '{names[alike[0]]}'? If it is new, rename it."
            )
        else:
            found.append(_of_new(clean(name), list({fold(each): each for each in texts}.values())))
    if len({fold(each.attribute.name) for each in found}) < len(found):
        raise InputError("One column's new levels are given under two spellings. Use one.")
    return found


def _of_known(attribute: Attribute, texts: list[str]) -> NewLevels:
    values = []
    for text in texts:
        try:
            values.append(parse_value(attribute, text))
        except InputError:
            is_slip = get_close_matches(fold(text), list(map(fold, attribute.levels)), cutoff=_SLIP)
            if attribute.kind == "real" or attribute.levels == BOOLEAN_LEVELS or is_slip:
                raise
            values.append(len(attribute.levels))
            attribute = replace(attribute, kind="categorical", levels=(*attribute.levels, text))
    return NewLevels(attribute, np.unique(values), None)


def _of_new(name: str, texts: list[str]) -> NewLevels:
    """Of several values, the first is today's. A single one is set against no, zero or 'none'."""
    if all(fold(text) in TRUTHS for text in texts):
        return NewLevels(Attribute(name, "binary", BOOLEAN_LEVELS), np.ones(1), 0)
    number = Attribute(name, "real")
    try:
        today, *values = [0.0] * (len(texts) == 1) + [parse_value(number, text) for text in texts]
    except InputError:
        levels = (_TODAY,) * (len(texts) == 1) + tuple(texts)
        return NewLevels(Attribute(name, "categorical", levels), np.arange(1, len(levels)), 0)
    return NewLevels(number, np.array(values), today)
