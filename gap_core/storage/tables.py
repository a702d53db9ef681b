"""How the typed tables that several artefacts hold are stored."""

from gap_core.data.designs import Designs
from gap_core.data.market import Roles
from gap_core.data.tables import Attribute, Table
from gap_core.data.tasks import TaskRoles
from gap_core.storage.schema import (
    ARRAY,
    FLAG,
    INTEGER,
    NUMBER,
    TEXT,
    Record,
    Stored,
    optional,
    schema,
    sequence,
)

ATTRIBUTE = schema(
    Attribute,
    name=("name", TEXT),
    kind=("kind", TEXT),
    levels=("levels", sequence(TEXT)),
    subjective=("subjective", FLAG),
    unit=("unit", TEXT),
    option=("option", TEXT),
    listed_in=("listed_in", TEXT),
)
ATTRIBUTES = sequence(ATTRIBUTE)

TASK_ROLES = schema(
    TaskRoles,
    buyer_id=("buyer_id", sequence(TEXT)),
    task_id=("task_id", sequence(TEXT)),
    chosen=("chosen", TEXT),
    none=("none", Stored(dict, dict)),
    allows_no_pick=("allows_no_pick", FLAG),
    rivals=("rivals", TEXT),
)
ROLES = schema(
    Roles,
    design_id=("design_id", sequence(TEXT)),
    price=("price", optional(TEXT)),
    brand=("brand", optional(TEXT)),
    period=("period", optional(TEXT)),
    period_is_date=("period_is_date", FLAG),
    missing=("missing", Stored(dict, dict)),
    better=("better", Stored(dict, dict)),
    quantity=("quantity", optional(TEXT)),
    region=("region", optional(TEXT)),
    cost=("cost", optional(TEXT)),
    margin=("margin", optional(NUMBER)),
    tasks=("tasks", optional(TASK_ROLES)),
)


def _write_table(table: Table) -> Record:
    """A column is stored under its position, so that a user's name never becomes a key."""
    columns = {str(place): table.columns[each.name] for place, each in enumerate(table.attributes)}
    return {"attributes": ATTRIBUTES.write(table.attributes), "rows": table.rows, "columns": columns}


def _read_table(record: Record) -> Table:
    attributes = ATTRIBUTES.read(record["attributes"])
    columns = {each.name: ARRAY.read(record["columns"][str(place)]) for place, each in enumerate(attributes)}
    return Table(attributes, columns, INTEGER.read(record["rows"]))


def _write_designs(designs: Designs) -> Record:
    dates = {"available_from": designs.available_from, "available_until": designs.available_until}
    return _write_table(designs) | {"ids": list(designs.ids), "costs": designs.cost} | dates


def _read_designs(record: Record) -> Designs:
    dates = record["available_from"], record["available_until"]
    return Designs.of(_read_table(record), record["ids"], dates, record["costs"])


TABLE = Stored(_write_table, _read_table)
DESIGNS = Stored(_write_designs, _read_designs)
