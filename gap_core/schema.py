"""Typed attributes, and tables of them held as one compact array a column."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np

Kind = Literal["real", "binary", "categorical"]
MISSING_CODE = -1
BOOLEAN_LEVELS = ("false", "true")


@dataclass(frozen=True)
class Attribute:
    """One column. `levels` holds the labels that a binary or categorical column's codes index."""

    name: str
    kind: Kind
    levels: tuple[str, ...] = ()
    subjective: bool = False

    @classmethod
    def from_fields(cls, fields: Mapping[str, Any]) -> Self:
        return cls(fields["name"], fields["kind"], tuple(fields["levels"]), fields["subjective"])


@dataclass(frozen=True)
class Table:
    """Rows of typed attributes.

    A real column is a float array with NaN for missing. Any other is a signed integer array of
    codes, with `MISSING_CODE` for missing. `columns` may read each array from disk on access.
    """

    attributes: tuple[Attribute, ...]
    columns: Mapping[str, np.ndarray]
    rows: int

    def take(self, rows: np.ndarray, attributes: Iterable[Attribute] | None = None) -> "Table":
        """The rows at these indices, in memory."""
        kept = self.attributes if attributes is None else tuple(attributes)
        return Table(kept, {each.name: self.columns[each.name][rows] for each in kept}, len(rows))
