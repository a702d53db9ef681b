"""Spreadsheets. Cells keep their own types, so one word among numbers costs no precision."""

from collections.abc import Sequence
from decimal import Decimal
from pathlib import Path
from typing import Any

import polars as pl
import pyarrow as pa
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from gap_core.errors import InputError
from gap_core.io.limits import MIN_DESIGNS, check_size
from gap_core.io.margins import HEAD_ROWS, TAIL_ROWS, find_footer, find_header, footer_notes
from gap_core.io.numerals import number_style, read_numeral
from gap_core.io.part import Part, in_memory
from gap_core.io.text import clean, find_name, fold, listed, spell


def workbook_part(path: Path, sheet_name: str | None, needed: Sequence[str]) -> Part:
    """Read the sheet of that name, or else the one visible sheet that has most of the `needed` columns."""
    try:
        with CalamineWorkbook.from_path(path) as book:
            names = [
                each.name
                for each in book.sheets_metadata
                if each.visible == SheetVisibleEnum.Visible and each.typ == SheetTypeEnum.WorkSheet
            ]
            if sheet_name:
                names = [find_name(sheet_name, book.sheet_names, f"{path} has no sheet '{sheet_name}'.")]
            sheets = [book.get_sheet_by_name(name, load_merged_cells=True) for name in names]
    except (CalamineError, OSError) as error:
        raise InputError(f"{path} is not a readable workbook ({error}). Save it again as xlsx.") from None
    sheet = _choose(path, sheets, needed)
    label = f"{path}, sheet '{sheet.name}'" if len(sheets) > 1 or sheet_name else str(path)
    check_size(label, sheet.height, sheet.width)
    head = _head(sheet)
    header = find_header(head, label)
    top, cells = header.rows.stop, sheet.to_python(skip_empty_area=False)
    # A cell merged down several rows, such as a brand beside its models, speaks for each of them.
    for (first, column), (last, _) in sheet.merged_cell_ranges or ():
        if first >= top and column < len(header.names):
            for row in cells[first + 1 : last + 1]:
                row[column] = cells[first][column]
    rows, skipped = {}, []
    for number, row in enumerate(cells[top:], top + 1):
        if all(isinstance(cell, str) and not cell.strip() for cell in row):
            skipped.append(number)
        else:
            rows[number] = row
    tail = {number: list(map(spell, rows[number])) for number in list(rows)[-TAIL_ROWS:]}
    footer = find_footer(head[top:], tail)
    body = [row for number, row in rows.items() if not footer or number < footer]
    columns = [_column(column) for column in zip(*body, strict=True)]
    return Part(
        label,
        header.names,
        len(body),
        in_memory(pa.table(columns, names=list(map(str, range(len(columns)))))),
        number_style({clean(cell) for row in body[:HEAD_ROWS] for cell in row if isinstance(cell, str)}),
        top + 1,
        [number for number in skipped if not footer or number < footer],
        header.notes(path.name) + footer_notes(path.name, footer),
    )


def _head(sheet: CalamineSheet) -> list[list[str]]:
    return [list(map(spell, row)) for row in sheet.to_python(skip_empty_area=False, nrows=HEAD_ROWS)]


def _choose(path: Path, sheets: Sequence[CalamineSheet], needed: Sequence[str]) -> CalamineSheet:
    wanted = set(map(fold, needed))

    def fitness(sheet: CalamineSheet) -> tuple[int, bool, bool]:
        head = _head(sheet)
        if not any(cell.strip() for row in head for cell in row):
            return 0, False, False
        header = set(map(fold, find_header(head, str(path)).names)) - {""}
        return len(wanted & header), not wanted and len(header) > 1 and sheet.height > MIN_DESIGNS, True

    if not sheets:
        raise InputError(f"{path} has no visible sheet. Save it again with one.")
    scores = list(map(fitness, sheets))
    best = [sheet for sheet, score in zip(sheets, scores, strict=True) if score == max(scores)]
    if len(best) > 1 and any(max(scores)[:2]):
        raise InputError(
            f"{path} has several sheets that could be the table: {listed(each.name for each in best)}. "
            f"Name the one to read, as in '{path.name}#{best[0].name}'."
        )
    return best[0]


def _column(cells: Sequence[Any]) -> pa.ChunkedArray:
    cells = [None if cell == "" else cell for cell in cells]
    if set(map(type, cells)) <= {float, int, type(None)}:
        return pa.chunked_array([pl.Series(cells, dtype=pl.Float64).to_arrow()])
    numerals = filter(None, (read_numeral(clean(cell)) for cell in set(cells) if isinstance(cell, str)))
    if any(numeral.is_ambiguous or "," in numeral.digits for numeral in numerals):
        cells = [_without_decimal_mark(cell) if type(cell) is float else cell for cell in cells]
    return pa.chunked_array([pl.Series([spell(cell) or None for cell in cells], dtype=pl.String).to_arrow()])


def _without_decimal_mark(number: float) -> str:
    """Write 2.5 as '25e-1', which means the same whichever mark the text cells around it use."""
    sign, digits, exponent = Decimal(repr(number)).as_tuple()
    return f"{'-' * sign}{''.join(map(str, digits))}e{exponent}"
