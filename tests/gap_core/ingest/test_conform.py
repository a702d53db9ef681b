"""New rows typed like a fitted market's, and result tables that are fed back in."""

import csv
import zipfile

import numpy as np
import polars as pl
import pytest

from gap_core.errors import InputError
from gap_core.ingest.conform import conform, to_frame
from gap_core.io.formats import WRITABLE
from gap_core.io.write import write_table
from tests.samples import market_of, sample_tables, with_cell

PURCHASES, DESIGNS = sample_tables()
MARKET = market_of(PURCHASES.with_columns(year=2020), DESIGNS, period="year", missing={"age": -99})
FORMULAS = [
    "=1+1",
    "+SUM(A1)",
    "-2+3",
    "@cmd",
    "{=A1}",
    "<b>x</b>",
    "http://example.com",
    'a "b", c',
    "-5",
    "007",
    "é",
]


def as_designs(table, market=MARKET):
    return conform(table, market.designs.attributes, market.roles, "designs")


def test_some_levels_new_levels_blanks_and_extra_columns():
    table = pl.DataFrame(
        {
            "note": ["a", "b", "c"],
            "MODEL": ["z", "a", None],
            "Hybrid ": ["yes", "YES", ""],
            "body": ["suv", "Pickup", "N/A"],
            "make": ["Opel"] * 3,
            "price": ["$23,500", "n/a", "1"],
            "litres": [None] * 3,
        }
    )
    result = as_designs(table)
    assert result.ids == ["z", "a", ""]
    assert to_frame(result.table).rows() == [
        ("Opel", "SUV", 23500, None, True),
        ("Opel", "Pickup", None, None, True),
        ("Opel", None, 1, None, None),
    ]
    assert result.table.attribute("body").levels == (*MARKET.designs.attribute("body").levels, "Pickup")
    for note, expected in zip(result.notes, ["in 1 row: 'Pickup'", "6 cells", "'note'"], strict=True):
        assert expected in note


def test_buyers_keep_their_order_their_period_and_the_markets_unknowns():
    buyers = PURCHASES.head(3).with_columns(year=pl.Series([2021, None, 2019]), age=pl.Series([30, -99, 50]))
    result = conform(buyers.to_pandas(), MARKET.buyers.attributes, MARKET.roles, "buyers")
    np.testing.assert_equal(result.period, [2021, np.nan, 2019])
    np.testing.assert_equal(result.table.columns["age"], [30, np.nan, 50])
    np.testing.assert_equal(result.table.columns["region"], MARKET.buyers.columns["region"][:3])


@pytest.mark.parametrize(
    ("table", "expected"),
    [
        (DESIGNS.rename({"litres": "liters"}), "no column 'litres'.*Did you mean 'liters'"),
        (with_cell(DESIGNS, "price", 1, "cheap"), "row 2, column 'price': 'cheap' is not a number"),
        (with_cell(DESIGNS, "hybrid", 1, "mild"), "row 2, column 'hybrid': 'mild' is neither yes nor no"),
        (DESIGNS.head(0), "no rows"),
    ],
)
def test_refusal(table, expected):
    with pytest.raises(InputError, match=expected):
        as_designs(table)


def test_one_row_with_blanks_in_a_file(tmp_path):
    (tmp_path / "new.csv").write_text("make;body;price;litres;hybrid\nFiat;;;1,5;\n")
    assert to_frame(as_designs(tmp_path / "new.csv").table).rows() == [("Fiat", None, None, 1.5, None)]


def awkward_designs():
    labels = pl.Series([*FORMULAS, "=1+1"])
    return DESIGNS.with_columns(body=labels, litres=-pl.col("litres") / 3).rename(
        {"litres": "=litres", "make": "^m$"}
    )


@pytest.mark.parametrize("extension", WRITABLE)
def test_what_is_written_is_read_back(tmp_path, extension):
    market = market_of(PURCHASES, awkward_designs(), types={"body": "categorical"})
    write_table(to_frame(market.designs), tmp_path / f"gaps{extension}")
    result = as_designs(tmp_path / f"gaps{extension}", market)
    assert result.notes == [] and result.ids is None
    assert to_frame(result.table)["body"].equals(awkward_designs()["body"])
    np.testing.assert_allclose(result.table.columns["=litres"], awkward_designs()["=litres"], rtol=1e-15)
    assert [path.name for path in tmp_path.iterdir()] == [f"gaps{extension}"]


def test_csv_disarms_formulas_and_leaves_numbers(tmp_path):
    write_table(awkward_designs().cast({"body": pl.Categorical}), tmp_path / "gaps.csv")
    rows = list(csv.DictReader((tmp_path / "gaps.csv").read_text(encoding="utf-8-sig").splitlines()))
    assert [row["body"] for row in rows[:11]] == ["'=1+1", "'+SUM(A1)", "'-2+3", "'@cmd", *FORMULAS[4:]]
    assert float(rows[0]["'=litres"]) < 0


def test_a_sheet_holds_no_formula_and_no_link(tmp_path):
    write_table(awkward_designs().with_columns(x=float("nan")), tmp_path / "gaps.xlsx")
    sheet = zipfile.ZipFile(tmp_path / "gaps.xlsx").read("xl/worksheets/sheet1.xml").decode()
    assert "<t>=1+1</t>" in sheet and "<f" not in sheet and "hyperlink" not in sheet


@pytest.mark.parametrize(
    ("name", "expected"), [("gaps.doc", "Use one of"), ("no/gaps.csv", "does not exist")]
)
def test_bad_output_paths(tmp_path, name, expected):
    with pytest.raises(InputError, match=expected):
        write_table(DESIGNS, tmp_path / name)


def test_a_failed_write_leaves_the_old_file(tmp_path):
    write_table(DESIGNS, tmp_path / "gaps.csv")
    with pytest.raises(pl.exceptions.PolarsError):
        write_table(DESIGNS.with_columns(nested=[1, 2]), tmp_path / "gaps.csv")
    assert pl.read_csv(tmp_path / "gaps.csv").equals(DESIGNS)
    assert len(list(tmp_path.iterdir())) == 1
