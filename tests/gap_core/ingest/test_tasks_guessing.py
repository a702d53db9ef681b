"""The market file that `init` drafts for choice tasks runs as it is."""

import polars as pl
import pytest
from click.testing import CliRunner

from gap_assets.cli.onboarding import init
from gap_core import ingest, read_market_file
from gap_core.ingest.conform import to_frame
from tests.surveys import assert_same, offers, pick_numbers, read, survey, widened, with_none_rows

TABLE, ROW = survey(people=30), pl.int_range(pl.len())
NONE = with_none_rows(TABLE)


def drafted(folder, *tables, options=(), separator=","):
    paths = [str(folder / f"table{number}.csv") for number in range(len(tables))]
    for table, path in zip(tables, paths, strict=True):
        table.write_csv(path, separator=separator)
    CliRunner().invoke(init, [*paths, *options, "--out", str(folder / "market.toml")], catch_exceptions=False)
    return ingest(read_market_file(folder / "market.toml"), folder / "typed")


@pytest.mark.parametrize(
    "table",
    [
        TABLE,
        TABLE.sample(fraction=1, shuffle=True, seed=0),
        TABLE.rename({"respondent": "resp.id", "task": "ques", "alternative": "alt", "chosen": "choice"}),
        TABLE.rename({"respondent": "who", "task": "t", "alternative": "k", "chosen": "won"}),
        TABLE.with_columns(task=ROW // 3).rename({"task": "obsID", "respondent": "id"}),
        TABLE.drop("alternative").with_columns(chosen=pl.when(chosen=1).then(pl.lit("x"))),
        TABLE.with_columns(seconds=ROW // 3 % 17 + 0.5),
        pick_numbers(TABLE).drop("alternative"),
        pick_numbers(TABLE).with_columns(q1=pl.col("respondent") % 2, q2=pl.col("respondent") % 3),
        TABLE.rename({"task": "t"}).with_columns(q1=pl.col("respondent") % 2, q2=pl.col("respondent") % 3),
        widened(TABLE),
        widened(TABLE, "{name} (option {letter})").drop("task"),
    ],
)
def test_the_draft_gives_the_right_tasks(table, tmp_path):
    market = drafted(tmp_path, table)
    assert_same(market, read(TABLE))
    assert (market.roles.price, market.roles.brand, market.roles.design_id) == ("price", "brand", ())


@pytest.mark.parametrize(
    "table",
    [
        NONE,
        NONE.with_columns(age=pl.col("respondent") % 7 * 10),
        with_none_rows(TABLE, None).with_columns(pl.col("brand").replace("none", None)),
        NONE.with_columns(pl.col("brand").replace("none", "Acme"), no_choice=pl.col("alternative") == 4),
        NONE.with_columns(pl.col("brand").replace("none", "None of these")),
        NONE.with_columns(price=pl.format("${}.00", "price"), years=pl.format("{} years", "years")),
        widened(NONE),
    ],
)
def test_the_rows_for_nothing_are_found(table, tmp_path):
    assert_same(drafted(tmp_path, table), read(NONE, none={"brand": "none"}))


def test_a_level_called_none_is_no_row_for_nothing_and_nor_is_a_blank_alternative(tmp_path):
    table = TABLE.with_columns(pl.col("brand").replace("Core", "none"))
    table = table.filter((pl.col("chosen") == 1) | (ROW % 6 != 4))
    for each in (table, widened(table)):
        market = drafted(tmp_path, each, options=["--force"])
        assert_same(market, read(table))
        assert "look like choosing nothing" not in " ".join(market.notes)


def test_rows_for_nothing_that_the_market_file_misses_are_pointed_out():
    assert '`none = { brand = "none" }`' in " ".join(read(NONE).notes)


def test_buyers_and_designs_come_in_either_order(tmp_path):
    people = pl.DataFrame({"respondent": range(1, 31), "age": [30, 40] * 15, "weight": 1.5})
    today = TABLE[:2].select("brand", "zoom", "years", "price", name=pl.Series(["a", "b"]))
    market = drafted(tmp_path, TABLE, people, today)
    assert market.designs.ids == ["a", "b"] and set(market.buyers.weight) == {1.5}
    assert to_frame(market.buyers).equals(people.select("age"))


def test_a_column_of_picks_can_be_named(tmp_path):
    assert_same(
        drafted(tmp_path, widened(TABLE).rename({"chosen": "v9"}), options=["--chosen", "v9"]), read(TABLE)
    )


@pytest.mark.parametrize("form", ["long", "messy", "wide"])
@pytest.mark.parametrize("name", ["cameras", "electricity", "yogurt"])
def test_real_tables(name, form, real_markets, tmp_path):
    spec = read_market_file(real_markets / name / "market.toml")
    right, table = ingest(spec, tmp_path / "right"), pl.read_parquet(spec.source_files()[0])
    ids = [*spec.buyer_id, *spec.task_id]
    if form == "wide":
        label = pl.col("brand") if spec.design_id else pl.int_range(1, pl.len() + 1).over(ids)
        table = table.with_columns(label=label).with_columns(
            chosen=pl.col("label").filter(chosen=1).first().over(ids)
        )
        table = table.drop(spec.design_id).pivot("label", index=[*ids, "chosen"], separator=".")
    if form == "messy":
        table = table.with_columns(
            pl.col("chosen").replace_strict({0: "No", 1: " YES"}), pl.col(pl.String) + " "
        )
    market = drafted(tmp_path, table, separator=";" if form == "messy" else ",")
    assert offers(market.tasks).to_dicts() == offers(right.tasks).to_dicts()
    assert to_frame(market.tasks.conditions).equals(to_frame(right.tasks.conditions))
    assert (market.roles.price, market.roles.tasks.rivals) == (right.roles.price, right.roles.tasks.rivals)
    if name == "cameras":
        shown = right.tasks.shown
        assert (len(shown.attribute("brand").levels), len(set(shown.columns["price"]))) == (4, 5)
