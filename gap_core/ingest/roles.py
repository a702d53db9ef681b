"""What a typed market remembers of its columns' parts."""

from gap_core.config.market_file import Layout
from gap_core.data.market import Roles
from gap_core.data.tables import Table
from gap_core.ingest.assignment import Assignment
from gap_core.ingest.better import read_better
from gap_core.ingest.guessing import named_for
from gap_core.ingest.notes import Notes
from gap_core.ingest.source import Source


def market_roles(
    layout: Layout,
    roles: Assignment,
    purchases: Source,
    listing: Source,
    designs: Table,
    is_date: bool,
    notes: Notes,
) -> Roles:
    return Roles(
        roles.design_key,
        roles.price,
        roles.brand or evident_brand(designs),
        roles.period,
        is_date,
        {**purchases.unknown, **listing.unknown},
        read_better(layout.better, roles, listing, designs, notes),
        roles.quantity,
        roles.region,
        roles.cost,
        layout.margin,
    )


def evident_brand(designs: Table) -> str | None:
    """Return the one category that is named like a brand. Left as a plain attribute, it would decide the gaps."""
    names = named_for("brand", [each.name for each in designs.attributes if each.kind == "categorical"])
    return names[0] if len(names) == 1 else None
