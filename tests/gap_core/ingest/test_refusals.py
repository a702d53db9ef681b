"""Bad tables are refused with the file, the place and the cure."""

import gzip

import polars as pl
import pytest

from gap_core.errors import InputError
from gap_core.ingest import designs as designs_module
from gap_core.ingest import kinds
from gap_core.io import limits
from gap_core.storage.market import load_market
from tests.samples import as_text, contents, ingested, market_of, sample_tables, with_cell

PURCHASES, DESIGNS = sample_tables()
ROW = pl.int_range(pl.len())
TEXT = as_text(PURCHASES)
AVAILABLE = {"period": "year", "available_from": "first", "available_until": "last"}


def refusal(folder, purchases=PURCHASES, designs=DESIGNS, **keys):
    for name, table in (("purchases", purchases), ("designs", designs)):
        text = table if isinstance(table, str) else as_text(table)
        (folder / f"{name}.csv").write_text(text, encoding="utf-8")
    with pytest.raises(InputError) as error:
        ingested(folder, **keys)
    return str(error.value)


CASES = {
    "design twice": (
        {"designs": pl.concat([DESIGNS, DESIGNS.head(1).with_columns(litres=9.5)])},
        ["designs.csv, row 14, column 'litres'", "row 2", "Model A000", "Delete"],
    ),
    "unknown design": (
        {"purchases": with_cell(PURCHASES, "model", 40, "Model B01")},
        ["purchases.csv, row 42", "'Model B01'", "designs.csv", "Did you mean 'Model B001'?"],
    ),
    "rounded id": ({"designs": with_cell(DESIGNS, "model", 2, "4.00638E+12")}, ["row 4", "rounded"]),
    "design without id": ({"designs": with_cell(DESIGNS, "model", 2, "")}, ["designs.csv, row 4", "an id"]),
    "missing key": (
        {"designs": DESIGNS.rename({"model": "models"})},
        ["designs.csv", "Did you mean 'models'?"],
    ),
    "missing role": ({"weight": "incom"}, ["purchases.csv", "`weight`", "Did you mean 'income'?"]),
    "unknown ignore": ({"ignore": ["regoin"]}, ["`ignore`", "Did you mean 'region'?"]),
    "unknown subjective": ({"subjective": ["bodi"]}, ["`subjective`", "Did you mean 'body'?"]),
    "unknown type": ({"types.ag": "real"}, ["`types`", "Did you mean 'age'?"]),
    "unknown keep": ({"keep": ["nothing"]}, ["`keep`", "Choose from"]),
    "empty file": ({"purchases": ""}, ["purchases.csv is empty"]),
    "header only": ({"designs": DESIGNS.head(0)}, ["designs.csv has no rows"]),
    "two columns alike": ({"purchases": PURCHASES.with_columns(AGE="age")}, ["two columns named 'age'"]),
    "negative weight": (
        {"purchases": with_cell(PURCHASES, "saves", 9, "-1"), "weight": "saves"},
        ["purchases.csv, row 11, column 'saves'", "negative weight"],
    ),
    "blank weight": ({"weight": "age"}, ["row 5, column 'age'", "no weight"]),
    "zero weights": ({"purchases": PURCHASES.with_columns(w=0), "weight": "w"}, ["every weight is 0"]),
    "blank period": ({"period": "age"}, ["row 5, column 'age'", "no period"]),
    "infinite": (
        {"purchases": with_cell(PURCHASES, "income", 7, "-inf")},
        ["row 9, column 'income'", "infinite"],
    ),
    "too large": (
        {"designs": with_cell(DESIGNS, "price", 7, "1e300")},
        ["row 9, column 'price'", "too large"],
    ),
    "negative price": (
        {"designs": with_cell(DESIGNS, "price", 0, "-5"), "price": "price"},
        ["row 2", "negative"],
    ),
    "price of words": ({"price": "body"}, ["designs.csv", "column 'body'", "not a number"]),
    "price as category": ({"price": "price", "types.price": "categorical"}, ["must be real"]),
    "three in a binary": ({"types.region": "binary"}, ["column 'region'", "binary", "categorical"]),
    "few designs": ({"designs": DESIGNS.head(4)}, ["designs.csv has 4 designs", "at least 5"]),
    "no choice": ({"purchases": PURCHASES.with_columns(model=pl.lit("Model A000"))}, ["no choice"]),
    "no buyer columns": ({"purchases": PURCHASES.select("model")}, ["purchases.csv describes the buyers"]),
    "no design columns": (
        {"designs": DESIGNS.select("model", x=1)},
        ["designs.csv describes the designs", "'x'"],
    ),
    "short row": ({"purchases": TEXT + "Model A000,33\n"}, ["purchases.csv, row 302 has 2 cells"]),
    "long row": ({"purchases": TEXT + "Model A000,33,1,5,0.1,true,North\n"}, ["row 302 has 7 cells"]),
    "open quote": (
        {"purchases": TEXT + 'Model A000,33,1,0.1,true,"North\nModel A000,33,1,0.1,true,North\n'},
        ["row 302 opens a quote"],
    ),
    "rows count as a spreadsheet shows them": (
        {
            "purchases": "Title\n\n"
            + as_text(with_cell(PURCHASES, "age", 9, "old")).replace("\n", "\n\n \n", 2)
        },
        ["purchases.csv, row 17, column 'age': 'old'"],
    ),
    "rows count those left out": (
        {"purchases": with_cell(with_cell(PURCHASES, "model", 0, ""), "age", 9, "old")},
        ["purchases.csv, row 11, column 'age': 'old'"],
    ),
    "thousands or decimals": (
        {"designs": as_text(DESIGNS.select("model", price=pl.format("2{}.500", ROW)), ";")},
        ["designs.csv, row 2, column 'price'", "could mean 20.5 or 20500"],
    ),
    "day or month first": (
        {"purchases": PURCHASES.with_columns(sold=pl.lit("01/02/2024")), "period": "sold"},
        ["row 2, column 'sold'", "2024-02-01 or 2024-01-02"],
    ),
    "ends before it starts": (
        {
            "purchases": PURCHASES.with_columns(year=2005),
            "designs": DESIGNS.with_columns(first=2000 + ROW, last=2010),
        }
        | AVAILABLE,
        ["designs.csv, row 13, column 'last'", "before"],
    ),
    "periods in another unit": (
        {
            "purchases": PURCHASES.with_columns(year=43904),
            "designs": DESIGNS.with_columns(first=2000, last=2021),
        }
        | AVAILABLE,
        ["column 'year'", "same unit"],
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_refusal(tmp_path, case):
    given, expected = CASES[case]
    message = refusal(tmp_path, **given)
    assert [part for part in expected if part not in message] == [], message


def test_a_file_of_a_glob_that_lacks_a_column_is_named(tmp_path):
    PURCHASES.drop("age").write_csv(tmp_path / "a.csv")
    PURCHASES.write_csv(tmp_path / "b.csv")
    DESIGNS.write_csv(tmp_path / "designs.csv")
    with pytest.raises(InputError, match=r"a\.csv lacks the column 'age'"):
        ingested(tmp_path, purchases="*.csv")
    assert ingested(tmp_path, purchases="*.csv", ignore="age").buyers.rows == 600


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("p.parquet", b"PAR1 cut short"),
        ("p.xlsx", b"model,age"),
        ("p.csv.gz", gzip.compress(TEXT.encode())[:-400]),
        ("p.csv.gz", b"model,age"),
        ("p.csv", bytes(range(256)) * 9),
        ("p.csv", TEXT.encode() * 30 + "Model A000,3,1,0,true,Rhône\n".encode("cp1252")),
        ("p.csv", ("модель;возраст\n" + "Лада Веста;5\n" * 20).encode("cp1251")),
        ("p.csv", bytes(100)),
        ("p.pdf", b"model,age"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_damaged_files(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=name):
        market_of(tmp_path / name, DESIGNS)


def test_lists_in_cells():
    with pytest.raises(InputError, match="column 'tags' holds lists"):
        market_of(PURCHASES.with_columns(tags=[1, 2]), DESIGNS)


@pytest.mark.parametrize(
    ("module", "limit", "value", "things"),
    [
        (limits, "MAX_ROWS", 299, "299 rows"),
        (limits, "MAX_COLUMNS", 5, "5 columns"),
        (designs_module, "MAX_DESIGNS", 11, "11 designs"),
        (kinds, "MAX_LEVELS", 3, "3 levels"),
    ],
)
def test_limits(tmp_path, monkeypatch, module, limit, value, things):
    monkeypatch.setattr(module, limit, value)
    assert f"more than {things}" in refusal(tmp_path)


def test_a_refusal_touches_nothing_that_is_stored(tmp_path):
    PURCHASES.write_csv(tmp_path / "purchases.csv")
    DESIGNS.write_csv(tmp_path / "designs.csv")
    before = contents(ingested(tmp_path))
    refusal(tmp_path, with_cell(PURCHASES.reverse(), "saves", 299, "inf"))
    assert contents(load_market(tmp_path / "typed")) == before
    assert not list(tmp_path.glob(".*"))
