"""Polars and pandas tables."""

from typing import Any

import polars as pl
import pyarrow as pa

from gap_core.errors import InputError
from gap_core.io.limits import check_size
from gap_core.io.part import Part, in_memory
from gap_core.io.text import spell


def _is_loose(column: Any) -> bool:
    """Return whether a pandas column holds objects, which may be of mixed types or of none that Arrow knows."""
    return str(column.dtype).startswith(("object", "category", "period", "interval", "Sparse"))


def frame_part(frame: Any, label: str) -> Part:
    """Read a Polars or pandas table."""
    if hasattr(frame, "collect_schema"):
        table = frame.lazy().cast({pl.Int128: pl.String, pl.UInt128: pl.String}).collect().to_arrow()
    elif hasattr(frame, "iloc"):
        if any(name is not None and name not in frame.columns for name in frame.index.names):
            frame = frame.reset_index()
        arrays = [
            pa.array(column.astype(object).map(spell, na_action="ignore") if _is_loose(column) else column)
            for _, column in frame.items()
        ]
        table = pa.table(arrays, names=list(map(str, frame.columns)))
    else:
        raise InputError(
            f"{label} is a {type(frame).__name__}. Give a Polars or pandas DataFrame, or a path."
        )
    check_size(label, table.num_rows, table.num_columns)
    return Part(label, table.column_names, table.num_rows, in_memory(table))
