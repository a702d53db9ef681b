"""`init` on tables of sales totals, long and wide."""

from datetime import date

import polars as pl
import pytest
import xlsxwriter

from gap_core.config.market_file import read_market_file
from gap_core.errors import InputError
from gap_core.ingest.draft import draft_market
from tests.samples import drafted, names, offers_of, sample_sales, with_cell

SALES = sample_sales()
ROW, UNITS = pl.int_range(pl.len()), pl.col("units")
FIXED = ["country", "model", "make", "litres"]


def test_a_long_table(tmp_path):
    sales = SALES.with_columns(
        revenue=UNITS * pl.col("price"),
        unit_cost=pl.col("price") * 0.8,
        promo=ROW % 5 == 0,
        discount=ROW % 7 / 100,
        households=9000,
        exchange_rate=pl.col("year") / 2000,
    )
    market, spec = drafted(tmp_path, sales)
    assert (spec.quantity, spec.period, spec.region, spec.cost) == ("units", "year", "country", "unit_cost")
    assert (spec.conditions, spec.instruments, spec.potential_buyers) == (
        ("promo",),
        ("exchange_rate",),
        "households",
    )
    assert names(market.designs) == ["make", "price", "litres"] and names(market.buyers) == ["country"]
    assert '# conditions = ["promo", "discount"]' in spec.path.read_text()


@pytest.mark.parametrize("name", ["price", "litres", "units"])
def test_a_faulty_cell_is_named_and_its_column_not_dropped(tmp_path, name):
    with pytest.raises(InputError, match=f"row 5, column '{name}'"):
        drafted(tmp_path, with_cell(SALES, name, 3, "inf"))


def test_the_quantity_can_be_named(tmp_path):
    SALES.rename({"units": "moved"}).write_csv(tmp_path / "sales.csv")
    draft = draft_market("m", str(tmp_path / "sales.csv"), quantity="Moved")
    assert draft.market.purchase_count() == SALES["units"].sum()


@pytest.mark.parametrize(
    ("periods", "header"),
    [
        ([2021, 2022, 2023, 2024], "{measure}_{period}"),
        (["Nov-23", "Dec-23", "Jan-24", "Feb-24"], "{period} {measure}"),
        (["2023Q3", "2023Q4", "2024Q1", "2024Q2"], "{measure} ({period})"),
        (["2023 11", "2023 12", "2024 01", "2024 02"], "{measure} {period}"),
    ],
)
def test_a_column_for_each_period_and_measure(tmp_path, periods, header):
    wide = sample_sales(periods).pivot("year", index=FIXED, values=["units", "price"])
    headers = {f"{x}_{y}": header.format(measure=x, period=y) for x in ("units", "price") for y in periods}
    offers = offers_of(drafted(tmp_path, wide.rename(headers))[0])
    assert offers.select(SALES.columns[1:]).rows() == SALES.drop("year").rows()


def test_a_sheet_with_dates_for_headers_and_sums_beside_them(tmp_path):
    wide = SALES.with_columns(units=UNITS * (ROW > 0)).pivot("year", index=FIXED, values="units")
    with xlsxwriter.Workbook(tmp_path / "sales.xlsx", {"default_date_format": "mmm-yy"}) as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["Units by month"])
        sheet.write_row(2, 0, [*FIXED, *(date(2024, month, 1) for month in range(1, 5)), "Q1 2024", "Total"])
        for number, row in enumerate(wide.rows(), 3):
            sheet.write_row(number, 0, [*row, sum(row[4:7]), sum(row[4:])])
    market, _ = drafted(tmp_path, tmp_path / "sales.xlsx")
    assert offers_of(market)["units"].to_list() == SALES["units"][1:].to_list()
    assert names(market.designs) == ["make", "litres"] and market.roles.period_is_date


@pytest.mark.parametrize("name", ["europe", "orange-juice"])
def test_real_ones(real_markets, tmp_path, name):
    market, spec = drafted(tmp_path, real_markets / name / "sales.parquet")
    right = read_market_file(real_markets / name / "market.toml").data_settings()
    drafts = {
        key: value for key, value in spec.data_settings().items() if key not in ("name", "purchases", "types")
    }
    assert drafts.items() <= right.items() and len(drafts) == len(right) - 3
    sales = pl.read_parquet(real_markets / name / "sales.parquet")
    assert (len(market.offers.design), market.purchase_count()) == (len(sales), sales[spec.quantity].sum())
