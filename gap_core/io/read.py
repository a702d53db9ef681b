"""Any table that a user gives, opened by the reader of its format. Each reader loads only when needed."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from gap_core.errors import InputError
from gap_core.io.formats import LABELLED, PARQUET, READABLE, WORKBOOKS, extension, split_sheet
from gap_core.io.frames import frame_part
from gap_core.io.part import Part


def open_part(table: Any, label: str, scratch: Path, needed: Sequence[str] = ()) -> Part:
    """Open a path or a data frame. `needed` names columns by which to know a workbook's right sheet."""
    if not isinstance(table, str | Path):
        return frame_part(table, label)
    path, sheet = split_sheet(Path(table))
    if not path.is_file():
        raise InputError(f"There is no file {path}. Check the path.")
    kind = extension(path, READABLE)
    if kind in PARQUET:
        from gap_core.io.parquet import parquet_part

        return parquet_part(path)
    if kind in WORKBOOKS:
        from gap_core.io.workbook import workbook_part

        return workbook_part(path, sheet, needed)
    if kind in LABELLED:
        from gap_core.io.labelled import labelled_part

        return labelled_part(path)
    from gap_core.io.delimited import delimited_part

    return delimited_part(path, scratch)


def simplified(array: pa.ChunkedArray) -> pa.ChunkedArray:
    """Return the column in one of the few Arrow types that both Polars and the typing know."""
    kind = array.type
    if isinstance(kind, pa.BaseExtensionType):  # such as a UUID
        return simplified(array.cast(kind.storage_type))
    if pa.types.is_dictionary(kind) and "string" not in str(kind.value_type):
        return simplified(array.cast(kind.value_type))
    if pa.types.is_timestamp(kind):  # the day on the local clock
        return pc.local_timestamp(array).cast(pa.date32(), safe=False)
    if pa.types.is_decimal256(kind) or kind in (pa.string_view(), pa.null()):
        return array.cast(pa.large_string())
    return array
