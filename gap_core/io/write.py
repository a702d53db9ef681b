"""Result tables, written so that a spreadsheet shows text as text and never runs it."""

import gzip
import os
import traceback
import zipfile
from contextlib import suppress
from datetime import datetime
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

from gap_core.errors import InputError
from gap_core.io.files import replacing
from gap_core.io.formats import WRITABLE, extension

_SHEET_ROWS, _SHEET_COLUMNS, _CELL_CHARACTERS = 1_048_575, 16_384, 32_767
_TEXT_TYPES = (pl.String, pl.Categorical, pl.Enum)
_FORMULA = r"^\s*[=+\-@]"
_NEGATIVE_NUMBER = r"^-[0-9]+(\.[0-9]+)?$"


def check_output_path(path: Path) -> None:
    """Refuse a path that `write_table` could not write, before any work is spent."""
    extension(path, WRITABLE)
    if not path.parent.is_dir():
        raise InputError(f"The folder {path.parent} does not exist. Create it, or write somewhere else.")
    if path.is_dir():
        raise InputError(f"{path} is a folder. Give the name of a file.")
    if path.exists() and not os.access(path, os.W_OK):
        raise InputError(f"{path} is read-only. Write to another file.")
    with suppress(OSError, zipfile.BadZipFile), zipfile.ZipFile(path) as book:
        if sum(name.startswith("xl/worksheets/sheet") for name in book.namelist()) > 1:
            raise InputError(
                f"{path} is a workbook with several sheets, which would be lost. Write to another file."
            )


def write_table(frame: pl.DataFrame, path: Path) -> None:
    """Write in the format that the extension names. The file appears whole or not at all."""
    check_output_path(path)
    kind = extension(path, WRITABLE)
    if kind == ".xlsx" and (excess := _too_much_for_a_sheet(frame)):
        raise InputError(
            f"{path} would have {excess}, more than a sheet holds. Write .parquet or .csv instead."
        )
    try:
        with replacing(path) as draft:
            if kind == ".parquet":
                frame.write_parquet(draft)
            elif kind == ".xlsx":
                _write_sheet(frame, draft)
            else:
                _write_delimited(frame, draft, "\t" if ".tsv" in kind else ",", kind.endswith(".gz"))
    except (OSError, pl.exceptions.ComputeError) as error:
        if not (isinstance(error, OSError) or "os error" in str(error)):  # Polars wraps what the disk says.
            raise
        reason = getattr(error, "strerror", None) or error
        raise InputError(
            f"{path} cannot be written: {reason}. Close it, make room, or write somewhere else."
        ) from None


def _too_much_for_a_sheet(frame: pl.DataFrame) -> str | None:
    if frame.height > _SHEET_ROWS or frame.width > _SHEET_COLUMNS:
        return f"{frame.height:,} rows and {frame.width:,} columns"
    for each in frame:
        texts = each.alias("").cast(pl.String) if each.dtype in _TEXT_TYPES else pl.Series(dtype=pl.String)
        lengths = [len(each.name), *texts.str.len_chars().fill_null(0)]
        if max(lengths) > _CELL_CHARACTERS:
            row = lengths.index(max(lengths)) + 1
            return f"{max(lengths):,} characters in row {row:,} of column '{each.name[:60]}'"
    return None


def _disarmed(texts: pl.Series) -> pl.Series:
    """Put an apostrophe before what a spreadsheet would run. The reader takes it off again."""
    plain = texts.alias("")  # Polars would take a name such as `^a$` for a pattern
    runs = plain.str.contains(_FORMULA) & ~plain.str.contains(_NEGATIVE_NUMBER)
    return ("'" + plain).zip_with(runs.fill_null(False), plain).alias(texts.name)


def _write_delimited(frame: pl.DataFrame, path: Path, separator: str, zipped: bool) -> None:
    header = _disarmed(pl.Series(frame.columns, dtype=pl.String))
    texts = [_disarmed(each.cast(pl.String)) for each in frame if each.dtype in _TEXT_TYPES]
    frame = frame.with_columns(texts)
    frame.columns = header.to_list()
    # Without the mark Excel garbles accents; plain ASCII needs none, which spares scripts from it.
    bom = any(each.alias("").str.contains(r"[^\x00-\x7f]").any() for each in [header, *texts])
    with path.open("wb") as file, gzip.GzipFile("", "wb", 3, file, mtime=0) if zipped else file as stream:
        frame.write_csv(stream, separator=separator, include_bom=bom)  # type: ignore[arg-type]


def _write_sheet(frame: pl.DataFrame, path: Path) -> None:
    from xlsxwriter import Workbook
    from xlsxwriter.exceptions import FileCreateError

    options = {
        "constant_memory": True,
        "nan_inf_to_errors": True,
        "use_zip64": True,
        "default_date_format": "yyyy-mm-dd",
    }
    # A zip file that is left half written prints a traceback when it is collected, unless it can still be closed.
    content = BytesIO()
    try:
        # XlsxWriter leaves its own temporary files behind when it fails.
        with TemporaryDirectory() as scratch, Workbook(content, options | {"tmpdir": scratch}) as book:
            book.set_properties({"created": datetime(2000, 1, 1)})  # so that equal tables give equal files
            sheet = book.add_worksheet()
            sheet.add_write_handler(str, type(sheet).write_string)
            sheet.freeze_panes(1, 0)
            for position, name in enumerate(frame.columns):
                sheet.set_column(position, position, min(40, max(12, len(name) + 2)))
            sheet.write_row(0, 0, frame.columns, book.add_format({"bold": True}))
            for number, row in enumerate(frame.fill_nan(None).iter_rows(), 1):
                sheet.write_row(number, 0, row)
    except FileCreateError as error:
        traceback.clear_frames(error.args[0].__traceback__)
        raise error.args[0] from None  # the `OSError` that it wraps
    path.write_bytes(content.getbuffer())
