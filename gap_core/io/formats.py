"""The table formats, told apart by extension, and the paths and globs that name them."""

import glob
from pathlib import Path

from gap_core.errors import InputError, suggestion

WRITABLE = (".csv", ".tsv", ".csv.gz", ".tsv.gz", ".xlsx", ".parquet")
WORKBOOKS = (".xlsx", ".xlsm", ".xls")
PARQUET = (".parquet", ".pq")
LABELLED = (".sav", ".zsav", ".dta")
READABLE = tuple(dict.fromkeys((*WRITABLE, ".txt", ".txt.gz", *WORKBOOKS, *PARQUET, *LABELLED)))


def extension(path: Path, known: tuple[str, ...]) -> str:
    found = next((each for each in known if path.name.lower().endswith(each)), None)
    if found is None:
        raise InputError(f"{path} is not named like a table. Use one of: {', '.join(known)}.")
    return found


def split_sheet(path: Path) -> tuple[Path, str | None]:
    """Return the workbook and the sheet of `sales.xlsx#2024`. Any other path names no sheet."""
    for kind in WORKBOOKS:
        if (start := path.name.lower().find(f"{kind}#")) >= 0:
            end = start + len(kind)
            return path.with_name(path.name[:end]), path.name[end + 1 :]
    return path, None


def split_pattern(pattern: str) -> tuple[Path, str | None]:
    """Return the path or glob, and the sheet, of a pattern as a market file gives it."""
    return split_sheet(Path(pattern.replace("\\", "/")).expanduser())


def find_files(patterns: tuple[str, ...], folder: Path, context: str = "") -> list[Path]:
    """Return the files that paths or globs name, in order, without hidden files and Excel's lock files."""
    found: set[Path] = set()
    for pattern, sheet in map(split_pattern, patterns):
        wanted = folder / pattern
        if wanted.is_file():
            matches = [wanted]
        else:
            paths = (folder / each for each in glob.glob(str(pattern), root_dir=folder, recursive=True))  # noqa: PTH207
            matches = [path for path in paths if path.is_file() and not path.name.startswith("~$")]
        if not matches:
            beside = [path.name for path in wanted.parent.glob("*.*")]
            hint = suggestion(wanted.name, beside) if beside else "Check the path."
            if wanted.is_dir():
                hint = f"That is a folder: name its files, as in '{pattern}/*.csv'."
            raise InputError(f"{context}There is no file {wanted}. {hint}")
        found.update(Path(f"{path.resolve()}#{sheet}") if sheet else path.resolve() for path in matches)
    return sorted(found)
