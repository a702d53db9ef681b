"""A column's numbers in one unit. Pint converts between units; currencies are never converted."""

from collections import Counter
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
from babel.numbers import get_currency_symbol

from gap_core.io.numerals import CellError, is_currency

_SYNONYMS = {'"': "in", "\u2032\u2032": "in", "bhp": "hp", "ltr": "l", "kgs": "kg", "lbs": "lb"}
_BARE_REACH = 10  # a number with no unit shares its column's unless it is this many times out of its range


@cache
def _registry() -> Any:
    import pint

    return pint.UnitRegistry()


def _spelling(unit: str) -> str:
    return _SYNONYMS.get(unit.lower(), unit)


def _converted(values: np.ndarray, unit: str, wanted: str) -> np.ndarray | None:
    """Convert between two units, or return None where one cannot be expressed in the other."""
    one, other = sorted((_spelling(each).lower() for each in (unit, wanted)), key=len)
    if other in (one, f"{one}s", f"{one}es") and (len(one) > 1 or one == other):
        return values
    if is_currency(unit) or is_currency(wanted):
        one, other = sorted((get_currency_symbol(each.upper(), "en") for each in (unit, wanted)), key=len)
        return values if other.endswith(one) else None
    units = _registry()
    try:
        # Exports write 'Kg' and 'KM', which Pint knows only in lower case.
        unit, wanted = (each if each in units else each.lower() for each in map(_spelling, (unit, wanted)))
        exact = units.Quantity(values, unit).m_as(wanted)
    except Exception:  # Pint's parser raises errors of many types at text that is no unit.
        return None
    return np.array([float(f"{value:.12g}") for value in exact])


def in_one_unit(values: np.ndarray, units: Sequence[str], wanted: str = "") -> tuple[np.ndarray, str]:
    """Return the values in the unit `wanted`, or else in the commonest of theirs, together with that unit."""
    units = [unit if value == value else "" for unit, value in zip(units, values.tolist(), strict=True)]
    found = Counter(filter(None, units))
    if not found:
        return values, wanted
    first = next(iter(found))
    if (
        found.total() == 1
        and len(first) == 1
        and first.isalpha()
        and not wanted
        and np.isfinite(values).sum() > 1
    ):
        raise CellError(units.index(first), "is not a number")  # a slip of the finger, as in '3o'
    wanted, values, own = wanted or found.most_common(1)[0][0], values.copy(), np.array(units)
    for unit in found:
        if (converted := _converted(values[own == unit], unit, wanted)) is None:
            raise CellError(units.index(unit), f"is in {unit}, where its column is in {wanted}")
        values[own == unit] = converted
    if not is_currency(wanted):
        sizes, bare = np.abs(values), own == ""
        low, high = sizes[~bare].min() / _BARE_REACH, sizes[~bare].max() * _BARE_REACH
        stray = bare & (sizes > 1 if wanted == "%" else (sizes > high) | ((sizes > 0) & (sizes < low)))
        if stray.any():
            raise CellError(int(stray.argmax()), f"lacks the {wanted} that other cells of its column have")
    return values, wanted
