"""The table formats, told apart by extension."""

from pathlib import Path

from gap_core.errors import InputError

WRITABLE = (".csv", ".tsv", ".csv.gz", ".tsv.gz", ".xlsx", ".parquet")
WORKBOOKS = (".xlsx", ".xlsm", ".xls")
PARQUET = (".parquet", ".pq")
READABLE = (*WRITABLE, ".txt", ".txt.gz", *WORKBOOKS, *PARQUET)


def extension(path: Path, known: tuple[str, ...]) -> str:
    found = next((each for each in known if path.name.lower().endswith(each)), None)
    if found is None:
        raise InputError(f"{path} is not named like a table. Use one of: {', '.join(WRITABLE)}.")
    return found


def split_sheet(path: Path) -> tuple[Path, str | None]:
    """The workbook and the sheet of `sales.xlsx#2024`. Any other path names no sheet."""
    for kind in WORKBOOKS:
        if (start := path.name.lower().find(f"{kind}#")) >= 0:
            end = start + len(kind)
            return path.with_name(path.name[:end]), path.name[end + 1 :]
    return path, None
