"""SPSS and Stata files, whose numbers may stand for labels."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import polars as pl
import pyarrow as pa
import pyreadstat

from gap_core.errors import InputError
from gap_core.io.limits import check_size
from gap_core.io.part import Part, in_memory
from gap_core.io.text import NON_ANSWER, PLACEHOLDERS, fold, spell


def labelled_part(path: Path) -> Part:
    """Read an SPSS or Stata file. Values that the file declares missing are blanks."""
    read: Any = pyreadstat.read_dta if path.suffix.lower() == ".dta" else pyreadstat.read_sav
    try:
        metadata = read(path, metadataonly=True, output_format="dict")[1]
        check_size(str(path), metadata.number_rows or 0, metadata.number_columns)
        frame = read(path, output_format="polars")[0]
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError) as error:
        raise InputError(f"{path} is not a readable SPSS or Stata file ({error}). Export it again.") from None
    labels = metadata.variable_value_labels
    columns = [_with_labels(each, labels[each.name]) if each.name in labels else each for each in frame]
    table = pa.table([each.to_arrow() for each in columns], names=frame.columns)
    return Part(str(path), frame.columns, frame.height, in_memory(table))


def _with_labels(column: pl.Series, labels: Mapping[Any, str]) -> pl.Series:
    codes = column.drop_nulls().unique().to_list()
    amounts = [code for code in codes if code not in labels and not isinstance(code, str)]
    texts = [_text(code, labels.get(code), amounts) for code in codes]
    return column.replace_strict(codes, texts, default=None, return_dtype=pl.String)


def _text(code: Any, label: str | None, amounts: Sequence[float]) -> str | None:
    """Return a labelled column as text.

    Where most answers are bare numbers, a label at their edge names an end of the scale, and stays a number.
    """
    if label is None:
        return spell(code)
    if not amounts:
        return label
    if fold(label) in PLACEHOLDERS or NON_ANSWER.fullmatch(fold(label)):
        return None
    return spell(code) if code >= 0 and min(amounts) - 1 <= code <= max(amounts) + 1 else label
