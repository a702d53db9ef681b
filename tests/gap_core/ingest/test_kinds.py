"""Types, and the columns that are set aside."""

from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest

from gap_core.errors import InputError
from gap_core.ingest import kinds, notes
from gap_core.ingest.conform import to_frame
from tests.samples import market_of, names, sample_tables

PURCHASES, DESIGNS = sample_tables()


def with_column(values, name="x", **keys):
    column = pl.Series(name, (list(values) * len(PURCHASES))[: len(PURCHASES)], strict=False)
    return market_of(PURCHASES.with_columns(column), DESIGNS, **keys)


@pytest.mark.parametrize(
    ("values", "kind", "read"),
    [
        (["Y", "n", "TRUE", "0", "-"], "binary", [True, False, True, False, None]),
        (["F", "M", "NA"], "binary", ["F", "M", None]),
        (["Van", "van.", "Van", "SUV"], "binary", ["Van", "Van", "Van", "SUV"]),
        ([timedelta(hours=36), timedelta(days=3)], "real", [1.5, 3]),
        ([b"van", b"\xff"], "binary", ["van", "\\xff"]),
        (["Yes", None], "binary", [True, None]),
        (["yes", "no", "maybe"], "categorical", ["yes", "no", "maybe"]),
        (["None", "Glass", "Steel"], "categorical", ["None", "Glass", "Steel"]),
        (["NA", "EU", "APAC", "n/a"], "categorical", ["NA", "EU", "APAC", None]),
        (["01234", "20095", "2A004"], "categorical", ["01234", "20095", "2A004"]),
        (["2WD", "4WD", "AWD"], "categorical", ["2WD", "4WD", "AWD"]),
        (["18-24", "25-34", "65+"], "categorical", ["18-24", "25-34", "65+"]),
        ([2, 4], "real", [2, 4]),
        (["1.5", "#DIV/0!", "?", " 2 "], "real", [1.5, None, None, 2]),
        ([date(2024, 7, 2), date(2020, 1, 1)], "real", [2024.5, 2020]),
    ],
)
def test_inferred(values, kind, read):
    buyers = with_column(values).buyers
    assert buyers.attribute("x").kind == kind
    assert to_frame(buyers)["x"].head(len(read)).to_list() == read


def test_numbers_become_labels_when_declared_or_named_as_codes():
    assert with_column([10, 9, 2.0], types={" X": "categorical"}).buyers.attribute("x").levels == (
        "2",
        "9",
        "10",
    )
    assert with_column([10115, 20095, 80331], "zip").buyers.attribute("zip").kind == "categorical"


@pytest.mark.parametrize(
    ("values", "shown"),
    [
        ([*map(str, range(20, 40)), "3o"], "row 21, column 'x': '3o'"),
        (["0", "1", "0", "1", "2", "two"], "row 6, column 'x': 'two'"),
        ([*map(str, range(20, 40)), *["not asked"] * 80], "row 21, column 'x': 'not asked'"),
        ([*(f"{power} hp" for power in range(90, 120)), "electric"], "row 31, column 'x': 'electric'"),
        (["08", "12", "15", "20", "9", "abc", "11", "30"] + ["14"] * 40, "row 6, column 'x': 'abc'"),
    ],
)
def test_a_word_among_numbers_is_refused_with_both_cures(values, shown):
    with pytest.raises(InputError, match=rf"{shown} is not a number.*\[missing\].*categorical"):
        with_column(values)


def test_declared_missing_values():
    for values in (["5", "-99", "Refused", "-99.0", "7"], [5, -99, None, -99, 7]):
        market = with_column(values, missing={"x": [-99, "refused"]})
        assert to_frame(market.buyers)["x"].head(5).to_list() == [5, None, None, None, 7]


@pytest.mark.parametrize(
    ("values", "name", "reason"),
    [
        (range(300), "n", notes.ROW_ID),
        (range(5, 3005, 10), "__index_level_0__", notes.ROW_ID),
        (range(10**9, 10**9 + 300 * 977, 977), "OrderID", notes.ROW_ID),
        ([f"R-{n:05x}" for n in range(300)], "ref", notes.ROW_ID),
        ([f"Liked the test drive, {n % 200} of 200" for n in range(300)], "remark", notes.FREE_TEXT),
        (["2024"], "wave", notes.CONSTANT),
        (["", "N/A"], "blank", notes.EMPTY),
    ],
)
def test_set_aside_and_said_so(values, name, reason):
    market = with_column(values, name)
    assert name not in names(market.buyers)
    assert any(reason in note and f"'{name}'" in note for note in market.notes)


def test_distinct_amounts_are_no_row_ids():
    assert "x" in names(with_column(range(20_000, 20_000 + 300 * 97, 97)).buyers)


def test_ids_in_a_long_table_are_spotted_from_its_first_rows(monkeypatch):
    monkeypatch.setattr(kinds, "_PROBE_ROWS", 100)
    assert "x" not in names(with_column([f"R{n}" for n in range(300)]).buyers)
    assert "x" in names(with_column([f"${n},250" for n in range(1, 301)]).buyers)


def test_a_postcode_of_50_000_levels_stays_one_column_of_codes():
    rng = np.random.default_rng(0)
    purchases, designs = sample_tables(60_000)
    codes = np.append(np.arange(50_000), rng.integers(0, 50_000, 10_000))
    buyers = market_of(purchases.with_columns(area=pl.Series(codes).cast(str).str.zfill(5)), designs).buyers
    assert len(buyers.attribute("area").levels) == 50_000
    assert buyers.columns["area"].dtype == np.int32
    np.testing.assert_array_equal(buyers.columns["area"], codes)
