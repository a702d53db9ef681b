"""Files as people really save them give the market that the clean tables give."""

import gzip

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xlsxwriter

from gap_core.errors import InputError
from gap_core.ingest import source
from gap_core.ingest.conform import to_frame
from gap_core.io import delimited
from tests.samples import as_text, contents, ingested, market_of, sample_tables

PURCHASES, DESIGNS = sample_tables()
CLEAN = contents(market_of(PURCHASES, DESIGNS))


def european(name, value):
    if name in ("income", "price"):
        return f"{value:,.2f} €".translate(str.maketrans(",.", ".,"))
    return str(value).replace(".", ",") if isinstance(value, float) else value


def american(name, value):
    if name in ("income", "price"):
        return f"${value:,}"
    if name == "saves":
        return f"{round(100 * value)}%"
    return {True: "Yes", False: "no"}[value] if isinstance(value, bool) else "N/A" if value is None else value


def padded(_, value):
    return "" if value is None else f" {value}\u00a0 "


def with_header(text, change):
    header, _, body = text.partition("\n")
    return f"{change(header)}\n{body}"


TEXT_FORMS = {
    "plain": as_text,
    "tabs": lambda frame: as_text(frame, "\t"),
    "pipes": lambda frame: as_text(frame, "|"),
    "semicolons and decimal commas": lambda frame: as_text(frame, ";", european),
    "quoted decimal commas": lambda frame: as_text(frame, ",", european),
    "dollars, percent, yes and N/A": lambda frame: as_text(frame, ",", american),
    "ones and zeros": lambda frame: as_text(frame, cell=lambda _, x: int(x) if isinstance(x, bool) else x),
    "whole numbers with a point": lambda f: as_text(
        f, cell=lambda _, x: float(x) if isinstance(x, int) else x
    ),
    "NA as R writes it": lambda frame: as_text(frame, cell=lambda _, x: "NA" if x is None else x),
    "padded cells": lambda frame: as_text(frame, cell=padded),
    "all quoted": lambda frame: as_text(frame, quoting=1),
    "space after the comma": lambda frame: as_text(frame, "\x01", quoting=1).replace("\x01", ", "),
    "Windows line ends": lambda frame: as_text(frame, lineterminator="\r\n"),
    "old Mac line ends": lambda frame: as_text(frame, lineterminator="\r"),
    "title": lambda frame: "Sales, 2024\nExported,yesterday\n\n" + as_text(frame),
    "separator hint": lambda frame: "sep=;\n" + as_text(frame, ";", european),
    "empty rows": lambda frame: as_text(frame).replace("\n", "\n\n  \n,,,,,\n", 3) + ",,,,,\n\n",
    "trailing separator": lambda frame: as_text(frame).replace("\n", ",\n"),
    "padded capital headers": lambda f: with_header(as_text(f), lambda x: x.upper().replace(",", " , ")),
    "reversed columns": lambda frame: as_text(frame.select(frame.columns[::-1])),
    "footnotes": lambda f: (
        as_text(f) + "* Estimated, in part\nSource: dealers\nExported by the sales office today\n"
    ),
    "legend": lambda frame: as_text(frame) + ",,,,,\nWhat it means,,,,,\nVan,with no rear windows,,,,\n",
    "a row that describes each column": lambda f: with_header(
        as_text(f), lambda x: x + "\n" + ",".join(f'"What is\nthe {name}?"' for name in f.columns)
    ),
    "index of pandas": lambda frame: frame.to_pandas().to_csv(),
    "totals": lambda frame: (
        as_text(frame) + as_text(frame.sum().with_columns(model=pl.lit("Total"))).split("\n")[1]
    ),
}


def save(folder, form, encoding="utf-8", suffix=".csv"):
    for name, frame in (("purchases", PURCHASES), ("designs", DESIGNS)):
        content = form(frame).encode(encoding)
        (folder / f"{name}{suffix}").write_bytes(gzip.compress(content) if ".gz" in suffix else content)
    return ingested(folder, purchases=f"purchases{suffix}", designs=f"designs{suffix}")


def test_the_clean_market_holds_the_tables_own_values():
    market = market_of(PURCHASES, DESIGNS)
    assert to_frame(market.designs).equals(DESIGNS.drop("model"))
    assert to_frame(market.buyers).equals(PURCHASES.select("age", "income", "region", "saves", "urban"))
    assert [market.designs.ids[design] for design in market.choices.design] == PURCHASES["model"].to_list()


@pytest.mark.parametrize("form", TEXT_FORMS)
def test_text_forms(tmp_path, form):
    assert contents(save(tmp_path, TEXT_FORMS[form])) == CLEAN


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("suffix", [".CSV", ".tsv.gz"])
def test_encodings(tmp_path, encoding, suffix):
    assert contents(save(tmp_path, TEXT_FORMS["semicolons and decimal commas"], encoding, suffix)) == CLEAN


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_a_first_accent_deep_in_the_file(tmp_path, encoding):
    purchases = pl.concat(
        [PURCHASES.with_columns(region=pl.lit("North"))] * 30
        + [PURCHASES.tail(3).with_columns(region=pl.lit("Rhône"))]
    )
    (tmp_path / "purchases.csv").write_bytes(as_text(purchases).encode(encoding))
    assert contents(market_of(tmp_path / "purchases.csv", DESIGNS)) == contents(market_of(purchases, DESIGNS))


@pytest.mark.parametrize("label", ["Škoda", "Лада", "比亚迪", "87 ℃ № 5 ㎡", "👩‍🔬 ✅", "Ã©", "é"])
def test_utf8_is_never_taken_for_another_encoding(tmp_path, label):
    DESIGNS.with_columns(pl.col("make").replace("Citroën", label), body=pl.col("hybrid")).write_csv(
        tmp_path / "d.csv"
    )
    assert label in market_of(PURCHASES, tmp_path / "d.csv").designs.attributes[0].levels


@pytest.mark.parametrize("cell", [None, american, european])
def test_workbook_with_a_notes_sheet_a_title_and_a_margin(tmp_path, cell):
    for name, frame in (("purchases", PURCHASES), ("designs", DESIGNS)):
        with xlsxwriter.Workbook(tmp_path / f"{name}.xlsx") as book:
            book.add_worksheet("Notes").write_row(0, 0, ["About", "this file"])
            sheet = book.add_worksheet("Data")
            sheet.write(0, 0, "A title")
            sheet.write_row(2, 1, frame.columns)
            for number, row in enumerate(frame.iter_rows(named=True)):
                values = [cell(*item) if cell else item[1] for item in row.items()]
                sheet.write_row(3 + number + (number > 4), 1, values)
    assert contents(ingested(tmp_path, purchases="purchases.xlsx", designs="designs.xlsx")) == CLEAN


def test_both_tables_in_one_workbook_with_merged_cells(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "book.xlsx") as book:
        PURCHASES[:100].write_excel(book, "2023")
        PURCHASES[100:].write_excel(book, "2024")
        sheet = book.add_worksheet("Models")
        for number, row in enumerate([DESIGNS.columns, *DESIGNS.rows()]):
            sheet.write_row(number, 0, [*row[:-1], row[-1] if not 2 <= number <= 5 else None])
        sheet.merge_range(2, 5, 5, 5, "no")
    with pytest.raises(InputError, match=r"several sheets.*book\.xlsx#2023"):
        ingested(tmp_path, purchases="book.xlsx", designs="book.xlsx#models")
    market = ingested(tmp_path, purchases=["book.xlsx#2023", "book.xlsx#2024"], designs="book.xlsx#models")
    assert contents(market) == CLEAN


def test_a_sheets_true_numbers_keep_their_value_beside_text_with_decimal_commas(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "designs.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_column(0, 0, ["model", *DESIGNS["model"]])
        sheet.write_column(0, 1, ["litres", 1.234, 2.5, 1e-12, "3,5", "n/a", *[2] * 7])
    litres = to_frame(market_of(PURCHASES, tmp_path / "designs.xlsx").designs)["litres"]
    assert litres.head(6).to_list() == [1.234, 2.5, 1e-12, 3.5, None, 2]


@pytest.mark.parametrize(
    "casts",
    [
        {},
        {pl.Float64: pl.Float32, pl.Int64: pl.UInt32, pl.Boolean: pl.Int8, pl.String: pl.Categorical},
        {pl.Float64: pl.Decimal(12, 2), pl.Int64: pl.Float64},
        {pl.Float64: pl.String, pl.Int64: pl.String, pl.Boolean: pl.String},
    ],
)
def test_parquet_of_any_types(tmp_path, casts):
    PURCHASES.cast(casts).write_parquet(tmp_path / "purchases.parquet", row_group_size=70)
    DESIGNS.cast(casts).write_parquet(tmp_path / "designs [1].parquet")
    assert contents(ingested(tmp_path, purchases="purchases.parquet", designs="designs [1].parquet")) == CLEAN


def test_pandas_with_an_index_categories_and_mixed_objects():
    purchases = PURCHASES.to_pandas().astype({"age": object, "urban": "boolean"})
    purchases.loc[purchases["age"].isna(), "age"] = "n/a"
    purchases["region"] = pd.Categorical(purchases["region"], ["Unused", *purchases["region"].unique()])
    assert contents(market_of(purchases, DESIGNS.to_pandas().set_index("model"))) == CLEAN


def test_a_glob_of_mixed_forms_and_column_orders(tmp_path):
    (tmp_path / "sales").mkdir()
    (tmp_path / "sales/1.csv").write_text(
        as_text(PURCHASES[:100].select(PURCHASES.columns[::-1]), ";", european)
    )
    PURCHASES[100:200].rename(str.upper).write_parquet(tmp_path / "sales/2.parquet")
    PURCHASES[200:].write_excel(tmp_path / "sales/3.xlsx")
    PURCHASES[:0].write_csv(tmp_path / "sales/4.csv")
    (tmp_path / "sales/~$3.xlsx").write_text("Excel's lock")
    DESIGNS.reverse().write_csv(tmp_path / "sales/designs.csv")
    assert contents(ingested(tmp_path, purchases="sales/*", designs="sales/designs.csv")) == CLEAN


def test_a_file_that_spills_to_disk_is_read_like_one_in_memory(tmp_path, monkeypatch):
    purchases = pl.concat([PURCHASES] * 12).with_columns(age=pl.int_range(3600) / 7)
    (tmp_path / "purchases.csv").write_text(as_text(purchases, cell=american), encoding="utf-8")
    DESIGNS.write_csv(tmp_path / "designs.csv")
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 2**14)
    monkeypatch.setattr(delimited, "SPILL_BYTES", 2**15)
    monkeypatch.setattr(source, "GROUP_CELLS", 8000)
    assert contents(ingested(tmp_path)) == contents(market_of(purchases, DESIGNS))
    assert sorted(path.name for path in tmp_path.iterdir()) == [
        "designs.csv",
        "market.toml",
        "purchases.csv",
        "typed",
    ]


def test_labels_and_ids_match_whatever_their_case_padding_or_accent_form():
    rare = pl.int_range(pl.len()) % 9 == 0
    purchases = PURCHASES.with_columns(
        pl.when(rare)
        .then(" " + pl.col(name).str.to_uppercase().str.normalize("NFD"))
        .otherwise(name)
        .alias(name)
        for name in ("model", "region")
    )
    assert contents(market_of(purchases, DESIGNS)) == CLEAN


@pytest.mark.parametrize("stored", [pl.Int64, pl.Float64, pl.String])
def test_ids_with_leading_zeros_match_ids_stored_as_numbers(stored):
    number = pl.col("model").str.slice(-3)
    market = market_of(
        PURCHASES.with_columns(number.cast(pl.Int64).cast(stored)), DESIGNS.with_columns(number)
    )
    assert market.designs.ids[:2] == ["000", "001"]
    assert market.choices.design.tolist() == CLEAN["(bought)"]


def test_ids_that_only_look_alike_stay_apart():
    ids = ["07", "7", "1.1", "1.10", "NA", "9007199254740992", "9007199254740993"]
    designs = DESIGNS.head(7).with_columns(model=pl.Series(ids))
    market = market_of(PURCHASES.head(70).with_columns(model=pl.Series(ids * 10)), designs)
    assert [market.designs.ids[design] for design in market.choices.design] == ids * 10


@pytest.mark.parametrize("seed", range(25))
def test_random_tables_in_random_forms_are_read_back(tmp_path, seed):
    rng = np.random.default_rng(seed)
    purchases, designs = sample_tables(int(rng.integers(40, 120)), int(rng.integers(6, 30)), seed)
    extra = (rng.normal(size=len(purchases)) * 10.0 ** rng.integers(-3, 7)).round(int(rng.integers(4, 8)))
    purchases = purchases.with_columns(extra=pl.Series(extra).scatter(rng.choice(len(extra), 5), None))
    for name, frame in (("purchases", purchases), ("designs", designs)):
        frame = frame.select(rng.permutation(frame.columns).tolist())
        cell = [None, european, american, padded][rng.integers(4)]
        text = as_text(frame, rng.choice(list(",;\t")), cell, lineterminator=rng.choice(["\n", "\r\n"]))
        title = rng.choice(["", "Q3 export\n\n"])
        (tmp_path / f"{name}.csv").write_bytes(
            (title + text).encode(rng.choice(["utf-8", "utf-8-sig", "utf-16", "cp1252"]))
        )
    assert contents(ingested(tmp_path)) == contents(market_of(purchases, designs))
