"""A write that cannot succeed says so and loses nothing, and one that can changes only the content."""

import resource
import signal
import stat
import zipfile
from contextlib import contextmanager

import numpy as np
import polars as pl
import pytest
import xlsxwriter

from gap_core.errors import InputError
from gap_core.io.formats import WRITABLE
from gap_core.io.write import write_table

TABLE = pl.DataFrame({"name": ["a", "b"], "share": [0.25, 0.75]})


@contextmanager
def no_file_over(size):
    """The system itself refuses the write, as on a full disk."""
    handler, limits = signal.signal(signal.SIGXFSZ, signal.SIG_IGN), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)


@pytest.mark.parametrize("extension", WRITABLE)
@pytest.mark.parametrize("rows", [300, 20_000])
def test_a_full_disk(tmp_path, extension, rows):
    path = tmp_path / f"out{extension}"
    path.write_text("old")
    with pytest.raises(InputError, match="cannot be written"), no_file_over(1000):
        write_table(pl.DataFrame({"x": np.random.default_rng(0).random(rows)}), path)
    assert [each.read_text() for each in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize("extension", WRITABLE)
def test_a_private_file_stays_private_and_a_link_stays_a_link(tmp_path, extension):
    private, link = tmp_path / f"private{extension}", tmp_path / f"link{extension}"
    private.touch(0o600)
    link.symlink_to(private)
    write_table(TABLE, link)
    assert link.is_symlink() and private.stat().st_size > 0
    assert stat.S_IMODE(private.stat().st_mode) == 0o600


def test_a_cell_too_long_for_a_sheet_is_refused(tmp_path):
    with pytest.raises(InputError, match="32,768 characters in row 3 of column 'name'"):
        write_table(TABLE.with_columns(name=pl.Series(["a", "b" * 32_768])), tmp_path / "out.xlsx")
    write_table(TABLE.with_columns(name=pl.Series(["a", "b" * 32_767])), tmp_path / "out.xlsx")
    assert b"<v>0.75</v>" in zipfile.ZipFile(tmp_path / "out.xlsx").read("xl/worksheets/sheet1.xml")


def test_a_label_that_looks_like_a_sheets_own_markup_stays_text(tmp_path):
    label = '<r><t>x</t></r></is></c><c r="B2"><f>1+1</f></c><c r="C2" t="inlineStr"><is><r><t>y</t></r>'
    write_table(TABLE.with_columns(name=pl.lit(label)), tmp_path / "out.xlsx")
    assert b"<f>" not in zipfile.ZipFile(tmp_path / "out.xlsx").read("xl/worksheets/sheet1.xml")


def test_a_workbook_of_several_sheets_is_not_replaced(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "book.xlsx") as book:
        book.add_worksheet(), book.add_worksheet()
    with pytest.raises(InputError, match="several sheets"):
        write_table(TABLE, tmp_path / "book.xlsx")
