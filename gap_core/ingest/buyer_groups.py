"""The columns of sales totals that part an offer's sales among groups of buyers, such as channels or age bands."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from gap_core.data.tables import Table
from gap_core.errors import InputError
from gap_core.ingest.assignment import Assignment
from gap_core.ingest.column import Column
from gap_core.ingest.keys import joint_codes
from gap_core.ingest.kinds import Typed, type_column
from gap_core.ingest.leaks import LeakFinder, about_the_buyer
from gap_core.ingest.lineups import Lineups
from gap_core.ingest.notes import Notes
from gap_core.ingest.other_kinds import named_as_time
from gap_core.ingest.personal import is_personal
from gap_core.ingest.source import Source
from gap_core.io.text import fold, listed

_LEAST_PARTED = 0.05  # of the offers; a column that parts fewer only marks odd rows, such as corrections
_MOST_NUMBERED_GROUPS = 12  # more different numbers are a measure, unless their name speaks of the buyer


def buyer_groups(
    sales: Source,
    lineups: Lineups,
    quantity: np.ndarray,
    designs: Table,
    roles: Assignment,
    times: list[str],
    notes: Notes,
) -> list[Typed]:
    """Return the buyers' attributes, row by row. Any other column is a figure of the offer, and is left out."""
    kept = [name for name in roles.buyer_attributes if fold(name) in roles.keep]
    groups = list(sales.each(kept, lambda column: type_column(column, roles.types.get(fold(column.name)))))
    groups = [each for each in groups if each.admitted(notes, "purchases", ())]
    sold, offers = quantity >= 0, len(lineups.design)
    if np.bincount(lineups.taken[sold]).max() > 1:
        finder = LeakFinder(lineups.design[lineups.taken], designs, [], roles.brand)
        others = [name for name in roles.buyer_attributes if name not in kept]
        candidates = list(filter(None, sales.each(others, lambda column: _candidate(column, roles))))
        group = joint_codes([lineups.taken[sold]])
        for each in sorted(
            candidates, key=lambda each: (each.attribute.kind == "real", len(each.attribute.levels))
        ):
            finer = joint_codes([group, each.values[sold]])
            # A figure such as the stock also differs between rows, but groups that are numbered leave no row twice.
            is_group = each.attribute.kind != "real" or about_the_buyer(each.attribute.name)
            is_group |= finer.max() + 1 == len(finer)
            parts = finer.max() - group.max() >= _LEAST_PARTED * offers
            if parts and is_group and not finder.measure(each.attribute, each.values).evidence:
                groups, group = [*groups, each], finer
    names = [each.attribute.name for each in groups]
    if names:
        notes.add(
            f"Read as groups of buyers: {listed(names)}. If one describes the design, add it to `design_id`."
        )
    if left_out := [name for name in roles.buyer_attributes if name not in (*names, *kept, *times)]:
        notes.add(
            f"Left out for parting no offer among groups of buyers, so that they could give its sales away: "
            f"{listed(left_out, 20)}. If one describes the design, name it under `design_columns` or put it in the "
            "designs table. If it moves sales, name it under `conditions`; if it describes the buyers, under `keep`."
        )
    return [
        _as_stored(each, roles, notes) for each in sorted(groups, key=lambda each: fold(each.attribute.name))
    ]


def _candidate(column: Column, roles: Assignment) -> Typed | None:
    with suppress(InputError):  # A column that is left out need not be readable.
        typed, name = type_column(column, roles.types.get(fold(column.name))), column.name
        if typed.set_aside or column.holds_dates or named_as_time(name):
            return None
        if typed.attribute.kind == "real":
            return typed if about_the_buyer(name) or column.codes.max() < _MOST_NUMBERED_GROUPS else None
        return None if is_personal(name, typed.attribute.levels) else typed
    return None


def _as_stored(typed: Typed, roles: Assignment, notes: Notes) -> Typed:
    attribute = typed.admitted(notes, "purchases", roles.subjective) or typed.attribute
    values = typed.values.astype(np.float32) if attribute.kind == "real" else typed.values
    return replace(typed, attribute=attribute, values=values)
