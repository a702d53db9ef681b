"""`init` and `example`, as a new user runs them."""

import threading
from contextlib import contextmanager
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner

from gap_assets.cli import main
from gap_core.config.market_file import read_market_file
from gap_core.examples import french_cars
from gap_core.ingest.purchases import ingest
from tests.samples import market_of, names, sample_tables, with_cell

PURCHASES, DESIGNS = sample_tables(600)
FLAT = PURCHASES.join(DESIGNS, on="model", maintain_order="left")
BUYER_COLUMNS = ["age", "income", "region", "saves", "urban"]


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("DESIGNGAP_HOME", raising=False)


def designgap(*arguments, status=0):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.output


def written(name):
    spec = read_market_file(f"data/markets/{name}/market.toml")
    return spec, ingest(spec, Path("typed"))


def test_init_on_two_tables_guesses_roles_and_says_what_it_leaves_out():
    row = pl.int_range(pl.len())
    PURCHASES.with_columns(
        **{"Household ID": row // 2, "survey_weight": 1 + row % 3, "Year": 2000 + row % 4, "row": row},
        price_paid=FLAT["price"] - row,
        country=pl.lit("FR"),
        comment=pl.format("Would buy it again, call {}", row),
    ).rename({"saves": 'saves "net" \\ %'}).write_excel("Q3 sales.xlsx")
    DESIGNS.with_columns(first_year=2000).write_csv("models.csv", separator=";")
    output = designgap("init", "Q3 sales.xlsx", "models.csv")
    spec, market = written("q3-sales")
    assert (spec.design_id, spec.buyer_id, spec.weight) == (("model",), ("Household ID",), "survey_weight")
    assert (spec.period, spec.available_from, spec.price, spec.brand) == (
        "Year",
        "first_year",
        "price",
        "make",
    )
    assert sorted(spec.ignore) == ["comment", "country", "row"]
    assert (spec.types["age"], spec.types["urban"], spec.types["body"]) == ("real", "binary", "categorical")
    assert names(market.buyers) == ["age", "income", "region", 'saves "net" \\ %', "urban"]
    assert all(f"'{name}'" in output for name in ("comment", "country", "row", "price_paid"))
    assert output.endswith("Next: designgap run data/markets/q3-sales/market.toml\n")


@pytest.mark.parametrize("key", ["model", "q1"])
def test_init_on_a_flat_table_finds_the_key_by_name_or_by_what_it_fixes(key):
    FLAT.rename({"model": key, "price": "q2"}).write_csv("flat.csv")
    designgap("init", "flat.csv")
    spec, market = written("flat")
    assert spec.design_id == (key,)
    assert names(market.designs) == ["make", "body", "q2", "litres", "hybrid"]
    assert names(market.buyers) == BUYER_COLUMNS


def test_init_finds_a_composite_key_and_takes_a_glob():
    number = (pl.col("model").str.slice(-3).cast(int) // 3).alias("model")
    FLAT[:300].select(*BUYER_COLUMNS, "make", number).write_csv("part 1.csv")
    FLAT[300:].select(number, "make", *BUYER_COLUMNS).write_csv("part 2.csv")
    DESIGNS.with_columns(number).write_parquet("models.parquet")
    designgap("init", "part*.csv", "models.parquet", "--name", "cars")
    spec, market = written("cars")
    assert (spec.design_id, market.designs.rows, market.buyers.rows) == (("make", "model"), 12, 600)


def test_init_obeys_its_options_and_overwrites_only_when_told():
    FLAT.write_csv("flat.csv")
    arguments = [
        "init",
        "flat.csv",
        "--design-id",
        "MAKE,model",
        "--design-columns",
        "price",
        "--out",
        "m.toml",
    ]
    assert "'body' (" in designgap(*arguments)
    spec = read_market_file("m.toml")
    assert (spec.purchases, spec.design_id, spec.design_columns) == (
        ("flat.csv",),
        ("make", "model"),
        ("price",),
    )
    Path("m.toml").write_text("edited")
    assert "--force" in designgap(*arguments, status=2)
    assert Path("m.toml").read_text() == "edited"
    designgap(*arguments, "--force")
    assert read_market_file("m.toml") == spec


def test_init_still_writes_the_file_in_which_a_fault_can_be_cured():
    with_cell(PURCHASES, "age", 5, "Refused").write_csv("survey.csv")
    DESIGNS.write_csv("models.csv")
    assert "survey.csv, row 7, column 'age': 'Refused'" in designgap(
        "init", "survey.csv", "models.csv", status=2
    )
    path = Path("data/markets/survey/market.toml")
    path.write_text(path.read_text().replace("# income = [", 'age = "Refused"  # '))
    assert np.isnan(written("survey")[1].buyers.columns["age"][5])


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["sale.csv"], "Did you mean 'sales.csv'"),
        (["sales.csv"], "--design-columns"),
        (["sales.csv", "models.csv"], "share no column"),
        (["sales.csv", "--design-id", "modl"], "Did you mean 'model'"),
        (["sales.csv", "--name", "../up"], "not safe"),
        (["sales.csv", "--out", "models.csv", "--force"], ".toml"),
    ],
)
def test_init_refusals_write_nothing(arguments, expected):
    PURCHASES.write_csv("sales.csv")
    DESIGNS.rename({"model": "name"}).write_csv("models.csv")
    assert expected in designgap("init", *arguments, status=2)
    assert sorted(path.name for path in Path().iterdir()) == ["models.csv", "sales.csv"]


@pytest.fixture(scope="module")
def raw_french_table(real_markets):
    return french_cars.read_r_table((real_markets / "france-raw/pg17trainpol.rda").read_bytes())


def test_init_on_the_raw_french_table_needs_no_editing(raw_french_table):
    raw_french_table.write_csv("policies.csv")
    designgap("init", "policies.csv")
    spec, market = written("policies")
    assert (spec.design_id, spec.buyer_id) == (("vh_make", "vh_model"), ("id_client",))
    assert (market.buyers.rows, market.designs.rows) == (100_000, 1_076)
    assert set(names(market.designs)) == {name for name in raw_french_table.columns if "vh_" in name} - {
        "vh_model"
    }
    assert not [name for name in names(market.buyers) if "vh_" in name]
    assert all(np.nanmin(market.designs.columns[name]) > 0 for name in ("vh_weight", "vh_value", "vh_cyl"))


def test_french_vehicle_columns_that_were_not_named_are_caught_as_leaks(raw_french_table):
    market = market_of(raw_french_table, design_id=["vh_make", "vh_model"], design_columns=["vh_value"])
    unnamed = {name for name in raw_french_table.columns if "vh_" in name} - {
        "vh_make",
        "vh_model",
        "vh_value",
    }
    assert all(f"'{name}'" in market.notes[0] for name in unnamed)
    honest = {name for name in raw_french_table.columns if name.startswith(("drv_", "pol_"))}
    assert set(names(market.buyers)) == honest | {"id_vehicle"}


@contextmanager
def serving(folder, monkeypatch):
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(french_cars, "URL", f"http://127.0.0.1:{server.server_port}/pg17trainpol.rda")
        try:
            yield
        finally:
            server.shutdown()


def test_example_downloads_a_ready_market_and_keeps_edits(real_markets, raw_french_table, monkeypatch):
    monkeypatch.setattr(french_cars, "read_r_table", lambda _: raw_french_table)  # parsed once, for speed
    with serving(real_markets / "france-raw", monkeypatch):
        assert "CASdatasets" in designgap("example", "french-cars")
    spec, market = written("french-cars")
    assert "Dutang" in spec.description and "GPL" in spec.description
    assert (market.buyers.rows, market.designs.rows, len(market.buyers.attributes)) == (80_723, 291, 13)
    assert np.nanmin(market.designs.columns["weight_kg"]) > 500

    spec.path.write_text("edited")
    spec.source_files()[0].unlink()
    designgap("example", "french-cars", "--from", real_markets / "france-raw")
    assert spec.path.read_text() == "edited"
    assert pl.read_parquet(spec.source_files()[0]).height == 80_723


def test_example_refuses_a_failed_or_altered_download(tmp_path, monkeypatch):
    with serving(tmp_path, monkeypatch):
        assert "--from" in designgap("example", "french-cars", status=1)
        Path("pg17trainpol.rda").write_text("something else")
        assert "SHA-256" in designgap("example", "french-cars", status=2)
    assert "SHA-256" in designgap("example", "french-cars", "--from", "pg17trainpol.rda", status=2)
    assert "cannot be read" in designgap("example", "french-cars", "--from", "none.rda", status=2)
    assert not Path("data").exists()
