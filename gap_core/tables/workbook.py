"""Spreadsheets. Cells keep their own types, so one word among numbers costs no precision."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import polars as pl
import pyarrow as pa
from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from gap_core.errors import InputError
from gap_core.tables.limits import check_size
from gap_core.tables.numerals import number_style
from gap_core.tables.parts import HEAD_ROWS, Part, find_header
from gap_core.tables.text import fold, spell


def _column(cells: Sequence[Any]) -> pa.ChunkedArray:
    cells = [None if cell == "" else cell for cell in cells]
    if set(map(type, cells)) <= {float, int, type(None)}:
        return pa.chunked_array([pl.Series(cells, dtype=pl.Float64).to_arrow()])
    # The exponent keeps a true number such as 1.234 from being taken for thousands.
    texts = [f"{cell}e0" if type(cell) is float and _like_thousands(cell) else spell(cell) for cell in cells]
    if not any(isinstance(cell, str) and "," in cell for cell in cells):
        texts = list(map(spell, cells))
    return pa.chunked_array([pl.Series([text or None for text in texts], dtype=pl.String).to_arrow()])


def _like_thousands(number: float) -> bool:
    return str(number)[-4:-3] == "."


def workbook_part(path: Path, needed: Sequence[str]) -> Part:
    """The first visible sheet that has the `needed` columns; failing that, the one with most of them."""
    try:
        with CalamineWorkbook.from_path(path) as book:
            sheets = {
                each.name: book.get_sheet_by_name(each.name).to_python(skip_empty_area=False)
                for each in book.sheets_metadata
                if each.visible == SheetVisibleEnum.Visible and each.typ == SheetTypeEnum.WorkSheet
            }
    except (CalamineError, OSError) as error:
        raise InputError(f"{path} is not a readable workbook ({error}). Save it again as xlsx.") from None
    heads = {name: [list(map(spell, row)) for row in rows[:HEAD_ROWS]] for name, rows in sheets.items()}
    tops = {
        name: find_header(head, str(path))
        for name, head in heads.items()
        if "".join(map("".join, head)).strip()
    }
    if not tops:
        raise InputError(f"{path} is empty. Export it again, with a header row and the data below it.")
    wanted = set(map(fold, needed))

    def fitness(name: str) -> tuple[int, bool]:
        header = set(map(fold, heads[name][tops[name]])) - {""}
        return len(wanted & header), len(header) > 1

    name = max(tops, key=fitness)
    top, label = tops[name], f"{path}, sheet '{name}'" if len(tops) > 1 else str(path)
    numbered = list(enumerate(sheets[name][top + 1 :], top + 2))
    skipped = [number for number, row in numbered if all(isinstance(x, str) and not x.strip() for x in row)]
    empty = set(skipped)
    rows = [row for number, row in numbered if number not in empty]
    header = heads[name][top]
    check_size(label, len(rows), len(header))
    columns = [_column(cells) for cells in zip(*rows, strict=True)]
    typed = {fold(cell) for row in rows[:HEAD_ROWS] for cell in row if isinstance(cell, str)}
    return Part(
        label,
        header,
        len(rows),
        lambda positions: [columns[position] for position in positions],
        number_style(typed),
        top + 2,
        skipped,
        [f"{path.name} has several sheets; '{name}' was read."] if len(tops) > 1 else (),
    )
