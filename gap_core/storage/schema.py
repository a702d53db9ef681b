"""The means to state a schema: which key each field of a class is stored under, and as what.

A record is a dictionary of JSON values, arrays and further records.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

Record = dict[str, Any]
Migration = Callable[[Record], Record]


@dataclass(frozen=True)
class Stored:
    """How one kind of value is written into a record, and read back."""

    write: Callable[[Any], Any]
    read: Callable[[Any], Any]


def schema(kind: Callable[..., Any], /, **fields: tuple[str, Stored]) -> Stored:
    """Store an object as a record. Each keyword is both an attribute of `kind` and an argument that builds it.

    To rename a field, change its keyword and leave its key alone.
    """
    return Stored(
        lambda part: {key: stored.write(getattr(part, name)) for name, (key, stored) in fields.items()},
        lambda record: kind(**{name: stored.read(record[key]) for name, (key, stored) in fields.items()}),
    )


def optional(stored: Stored) -> Stored:
    return Stored(
        lambda value: None if value is None else stored.write(value),
        lambda value: None if value is None else stored.read(value),
    )


def sequence(stored: Stored) -> Stored:
    """The items go into JSON, so they may hold no array."""
    return Stored(lambda items: list(map(stored.write, items)), lambda items: tuple(map(stored.read, items)))


def one_of(**kinds: tuple[type, Stored]) -> Stored:
    """Store one of several implementations of a protocol, with its keyword under the key `kind`."""

    def write(part: Any) -> Record:
        name, stored = next(
            (name, stored) for name, (kind, stored) in kinds.items() if isinstance(part, kind)
        )
        return {"kind": name, **stored.write(part)}

    return Stored(write, lambda record: kinds[record["kind"]][1].read(record))


def _array(values: Any) -> np.ndarray:
    if not isinstance(values, np.ndarray):
        raise TypeError(f"An array was expected, not {type(values).__name__}.")
    return values


def _packed(column: np.ndarray) -> Record:
    is_constant = (
        len(column) > 1
        and (column.view(f"u{column.itemsize}") == column[:1].view(f"u{column.itemsize}")).all()
    )
    return {"rows": len(column), "values": column[:1] if is_constant else column}


def _unpacked(record: Record) -> np.ndarray:
    values = _array(record["values"])
    return values if len(values) == record["rows"] else np.broadcast_to(values, record["rows"])


TEXT, INTEGER, NUMBER, FLAG = (Stored(kind, kind) for kind in (str, int, float, bool))
FIGURES = Stored(dict, dict)  # a dictionary of JSON values, whose keys are those of `metrics.json`
ARRAY = Stored(_array, _array)
COLUMN = Stored(_packed, _unpacked)  # a long array, of which only one value is kept if all are the same
