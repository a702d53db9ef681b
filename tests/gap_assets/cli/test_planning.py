import json
from dataclasses import replace

import polars as pl
import pytest
from click.testing import CliRunner
from polars.testing import assert_frame_equal

from gap_assets.cli import main
from gap_core.ingest.conform import to_frame


@pytest.fixture(scope="module")
def home(results_all, tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    results_all.write(home / "studies" / "cars--all")
    study = results_all.study
    costed = replace(study.fitted, roles=replace(study.fitted.roles, margin=0.25))
    results_all.write(home / "studies" / "costed--all")
    replace(study, fitted=costed).save(home / "studies" / "costed--all")
    return home


@pytest.fixture
def designgap(home, simulated, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    to_frame(simulated.market.buyers)[:40].write_csv("buyers.csv")
    to_frame(simulated.segment_designs(3)).with_columns(model=pl.Series(["A", "=1+1", "007"])).write_csv(
        "new.csv"
    )
    return lambda line: CliRunner().invoke(main, [*line.split(), "--home", str(home)])


def test_predict_and_score_write_what_the_python_api_gives(designgap, results_all):
    assert designgap("predict cars--all buyers.csv --add new.csv --out chances.parquet").exit_code == 0
    chances = pl.read_parquet("chances.parquet")
    assert chances.columns[-3:] == ["A", "=1+1", "007"]
    assert_frame_equal(chances, results_all.study.predict("buyers.csv", "new.csv"))
    assert (
        designgap(
            "score cars--all new.csv --segment area=city --segment AREA=suburb --out scores.parquet"
        ).exit_code
        == 0
    )
    assert_frame_equal(
        pl.read_parquet("scores.parquet"), results_all.study.score("new.csv", {"area": ["City", "Suburb"]})
    )


def test_search_writes_the_columns_of_gaps_csv(designgap, results_all):
    done = designgap(
        "search cars--all --fix Body=suv --range price=$20,000:28000 --range seats=5: --lineup 2 --out found.csv"
    )
    found = pl.read_csv("found.csv")
    assert found.columns == [*results_all.gaps.columns, "share_in_lineup"]
    assert (
        found.filter(
            (pl.col("body") == "SUV") & pl.col("price").is_between(20_000, 28_000) & (pl.col("seats") >= 5)
        ).height
        == 2
    )
    assert (found["share_in_lineup"] < found["predicted_share"]).all()
    assert f"{found['predicted_share'][0]:.2%}" in done.stdout
    assert f"{found['lift'][0]:.1f} times an ordinary design" in done.stdout


def test_simulate_prints_and_writes_shares_and_sources(designgap, tmp_path, results_all):
    (tmp_path / "plan.toml").write_text('[add.Nova]\nbased_on = "gap-1"\n')
    done = designgap(
        "simulate cars--all plan.toml --out shares.csv --sources sources.csv --brands brands.csv"
    )
    share = results_all.gaps["predicted_share"][0]
    assert f"Nova wins {share:.2%}" in done.stdout
    assert pl.read_csv("shares.csv")["share_after"][-1] == pytest.approx(share, rel=1e-4)
    assert pl.read_csv("sources.csv")["loss"].sum() == pytest.approx(share, rel=1e-4)
    assert pl.read_csv("brands.csv")["share_after"].sum() == pytest.approx(1)
    refused = designgap("simulate cars--all plan.toml --period 2020")
    assert refused.exit_code == 2 and "the market has none" in refused.stderr


def test_explain_gives_the_reports_cards(designgap, results_all):
    assert json.loads(designgap("explain cars--all --json").stdout) == results_all.metrics["gaps"]
    assert designgap("explain cars--all new.csv").stdout.count("Takes from brands") == 3


def test_the_questions_of_price_print_and_write_their_answers(designgap):
    done = designgap("price costed--all --design gap-1 --out prices.csv --curve curve.csv")
    best = pl.read_csv("prices.csv")["supported_price"][0]
    assert f"{best:,.0f}" in done.stdout and "follows from the assumptions" in done.stdout
    assert pl.read_csv("curve.csv").sort("brand_profit")["price"][-1] == pytest.approx(best)
    for line, column in (
        ("retire costed--all --brand alder --segment area=city", "design"),
        ("elasticities cars--all --brand alder", "design"),
        ("worth cars--all --step power_hp=25", "attribute"),
    ):
        done = designgap(f"{line} --out answer.csv")
        assert done.stdout.splitlines()[1].startswith(pl.read_csv("answer.csv")[column][0])
    assert "+25" in done.stdout


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("score cars--al new.csv --out out.csv", "cars--all"),
        ("score cars--all new.csv --out new.csv", "would be overwritten"),
        ("score cars--all buyers.csv --out out.csv", "brand"),
        ("score cars--all new.csv --out out.pdf", ".xlsx"),
        ("predict cars--all nothing.csv --out out.csv", "nothing.csv"),
        ("simulate cars--all nothing.toml", "nothing.toml"),
        ("search cars--all --out out.csv --fix body", "COL=VALUE"),
        ("search cars--all --out out.csv --range price=9", "COL=LOW:HIGH"),
        ("search cars--all --out out.csv --range price=9:1", "lower end first"),
        ("search cars--all --out out.csv --range price=:900", "binds is price"),
        ("search cars--all --out out.csv --objective brand_gain", "needs a brand"),
        ("search cars--all --out out.csv --objective profit", "`margin`"),
        ("price cars--all --brand Alder --out out.csv", "`margin`"),
        ("price costed--all --out out.csv", "either a brand"),
        ("price costed--all --brand Aldr", "Did you mean 'Alder'"),
        ("price costed--all --brand Alder --out out.csv --curve out.csv", "out.csv"),
        ("worth cars--all --step price=5", "takes no step"),
    ],
)
def test_bad_input_exits_2_and_writes_nothing(designgap, tmp_path, line, message):
    done = designgap(line)
    assert (done.exit_code, message in done.stderr) == (2, True), done.stderr
    assert sorted(path.name for path in tmp_path.iterdir()) == ["buyers.csv", "new.csv"]
