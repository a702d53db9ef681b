"""Categories are matched by label, so that a table may list other levels than training saw."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from gap_core.data.tables import MISSING_CODE, Attribute, Table

UNSEEN_CODE = -2


def match_levels(table: Table, known: Attribute, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
    """Return a column as indices into `known.levels`, with `MISSING_CODE` and `UNSEEN_CODE`."""
    position = {level: code for code, level in enumerate(known.levels)}
    lookup = [position.get(level, UNSEEN_CODE) for level in table.attribute(known.name).levels]
    return np.array([*lookup, MISSING_CODE], np.int32).take(table.columns[known.name][rows])


def with_levels(attribute: Attribute, codes: Sequence[int] | np.ndarray) -> Attribute:
    """Return the attribute with only these of its levels, in an order that no other level can change."""
    return replace(attribute, levels=tuple(sorted(attribute.levels[code] for code in codes)))
