"""The market file's [better]: the attributes of which every buyer wants more, or less."""

from collections.abc import Mapping

from gap_core.data.tables import BOOLEAN_LEVELS, Attribute, Table
from gap_core.errors import InputError, suggestion
from gap_core.ingest.assignment import Assignment
from gap_core.ingest.notes import CONSTANT, EMPTY, Notes
from gap_core.ingest.source import Source
from gap_core.io.text import fold, listed, natural_order

_SIGNS = {"higher": 1, "lower": -1}


def read_better(
    directions: Mapping[str, str], roles: Assignment, source: Source, designs: Table, notes: Notes
) -> dict[str, int]:
    """Return 1 or -1 for each attribute named. A column that lists answers stands for all of them."""
    unvarying = [
        name
        for (table, why), names in notes.set_aside.items()
        if table in ("designs", "choices") and why in (CONSTANT, EMPTY)
        for name in names
    ]
    signs: dict[str, int] = {}
    for name, direction in directions.items():
        key, sign = fold(name), _SIGNS[direction]
        named = [each for each in designs.attributes if key in (fold(each.name), fold(each.column))]
        if roles.price and (key == fold(roles.price) or (key == "price" and not source.find(name))):
            if sign > 0:
                raise InputError(
                    f"[better] says that a higher '{roles.price}' is better, but that is the price, and a "
                    "lower price is always better. Take it out."
                )
        elif not named and key not in map(fold, unvarying):
            raise InputError(f"[better] names '{name}', {_why_absent(name, roles, source, designs)}")
        else:
            for attribute in named:
                _require_order(attribute)
                if signs.setdefault(attribute.name, sign) != sign:
                    raise InputError(f"[better] gives '{attribute.name}' both directions. Take one out.")
    return signs


def _why_absent(name: str, roles: Assignment, source: Source, designs: Table) -> str:
    if fold(name) in roles.ignore:
        return "which is also under `ignore`. Take it out of one."
    if fold(name) in map(fold, roles.buyer_attributes):
        return "which describes the buyers. Name only attributes of the designs."
    if source.find(name):
        return "which is not one of the designs' attributes. Take it out."
    hint = suggestion(name, [each.name for each in designs.attributes])
    return f"which is no column of {source.label}. {hint}"


def _require_order(attribute: Attribute) -> None:
    """Refuse labels, since their order is only the alphabet's."""
    if attribute.kind == "real" or attribute.levels == BOOLEAN_LEVELS:
        return
    has_words = any(natural_order(fold(level))[0] for level in attribute.levels)
    if attribute.kind == "categorical" or has_words:
        raise InputError(
            f"[better] names '{attribute.name}', a category whose labels have no higher or lower: "
            f"{listed(attribute.levels, 3)}. Take it out, or make it a number or a yes or no."
        )
