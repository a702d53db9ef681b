"""Homes that a release wrote still open whole, and answer as they did. `write_homes.py` made the archives."""

import json
import shutil
import tarfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner
from polars.testing import assert_frame_equal

from gap_assets import markets, store, summary
from gap_assets.cli import main
from gap_assets.home import Home
from gap_assets.launch import open_instance
from gap_core import Study
from gap_core.data.splits import Side
from gap_core.demand.choice_data import ChoiceData
from gap_core.demand.protocol import predictor
from gap_core.evaluation.feasibility import measure_feasibility
from gap_core.evaluation.verdict import verdict
from gap_core.ingest.conform import conform
from gap_core.model.fitted_market import FittedMarket
from gap_core.report.page import render
from gap_core.storage.concepts import load_concepts
from gap_core.storage.encoders import load_encoders
from gap_core.storage.feasibility import load_feasibility_scores
from gap_core.storage.market import load_market, load_split
from gap_core.storage.model import load_model
from gap_core.storage.results_folder import read_metrics
from tests.released.write_homes import DESIGNS, HOMES, QUESTIONS, ROWS


@pytest.fixture(scope="module", params=sorted(Path(__file__).parent.glob("*.tar.xz")), ids=lambda x: x.name)
def unpacked(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("released")
    with tarfile.open(request.param) as archive:
        archive.extractall(folder, filter="data")
    return folder


@pytest.fixture(params=HOMES)
def home(request, unpacked, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(unpacked / request.param, tmp_path / "home"))
    return Home(Path.cwd())


def designgap(line):
    done = CliRunner().invoke(main, [*line.split(), "--home", ".", "--device", "cpu"], catch_exceptions=False)
    assert done.exit_code == 0, done.stderr
    return done


def as_released(home):
    """The release let each buyer face the market of their own period."""
    return " --period all" * bool(Study.load(home.results("kites--all"), "cpu").fitted.roles.period)


def near_copies(home, key):
    """Name the new designs that the changed rule for copies applies to, and their originals."""
    fitted = Study.load(home.results(key), "cpu").fitted
    new = conform(Path("files/new.csv"), fitted.designs.attributes, fitted.roles, "designs")
    valued = fitted.model.value(new.table)
    rows = valued.likeness.nonzero()[:, 0].tolist()
    assert len(rows) <= 1
    return [name for row in rows for name in (new.ids[row], fitted.designs.ids[valued.original[row]])]


def assert_as_released(name, moved=()):
    # A claim now means more, and a scenario's draws now treat an edit as a successor, which changes their order.
    released = pl.read_csv(f"answers/{name}").drop("beats_ordinary", *moved, strict=False)
    redrawn = [each for each in released.columns if each in ("share_after_low", "share_after_high")]
    now, kept = pl.read_csv(name).select(released.columns), ~released[:, 0].cast(str).is_in(list(moved))
    now, released = now.filter(kept), released.filter(kept)
    tolerance = 1e-2 if moved and name == "predict.csv" else 1e-3  # What a near-copy wins, the others lose.
    assert_frame_equal(now.drop(redrawn), released.drop(redrawn), rel_tol=tolerance, abs_tol=1e-6)
    assert_frame_equal(now.select(redrawn), released.select(redrawn), rel_tol=0.06, abs_tol=1e-6)


def test_predict_score_and_simulate_answer_as_they_did(home):
    for name, question in QUESTIONS.items():
        question += as_released(home) * (not question.startswith("predict"))
        designgap(f"{question} --out {name}" + " --sources sources.csv" * question.startswith("simulate"))
        assert_as_released(name, near_copies(home, question.split()[1]) if "new.csv" in question else ())
    assert_as_released("sources.csv")


def test_a_stored_study_is_out_of_date_only_once_its_data_changes(home):
    assert "out of date" not in designgap("explain kites--all").stderr
    pl.read_csv("files/purchases.csv")[1:].write_csv("files/purchases.csv")
    assert "out of date: the data in 'designs.csv', 'purchases.csv'" in designgap("explain kites--all").stderr


def test_the_stored_gaps_are_explained_as_they_were_published(home):
    cards = json.loads(designgap("explain kites--all --json" + as_released(home)).stdout)
    published = read_metrics(home.results("kites--all"))["gaps"]
    assert len(published) == 4
    for card, then in zip(cards, published, strict=True):
        assert card["specification"] == then["specification"]
        assert card["predicted_share"] == pytest.approx(then["predicted_share"], rel=1e-3)
        assert card["buyers"][0]["attribute"] == then["buyers"][0]["attribute"]


def test_a_stored_study_can_be_searched(home):
    found = Study.load(home.results("kites--all"), "cpu").search(fix={"shape": "Foil"}, gaps=2, samples=400)
    assert found["shape"].to_list() == ["Foil"] * 2


def test_the_typed_market_and_the_history_open(home):
    market = load_market(home.work("kites") / "raw_purchases")
    assert (market.buyers.rows, market.designs.rows) == (ROWS, DESIGNS)
    assert market.buyers.columns["age"].tolist() == pl.read_csv("files/purchases.csv")["age"].to_list()
    with open_instance(home) as instance:
        assert [run.is_success for run in instance.get_runs()] == [True, True]


def test_every_step_of_a_stored_backtest_opens_and_agrees_with_the_others(home):
    work, market = home.work("kites--random-0"), load_market(home.work("kites") / "raw_purchases")
    split, model = load_split(work / "typed_splits"), load_model(work / "trained_model", "cpu")
    published = read_metrics(home.results("kites--random-0"))
    assert split.summary(market) == published["data"]["split"]
    assert market.roles.better == {}
    assert load_encoders(work / "normalization_stats") == model.encoders

    scores = load_feasibility_scores(work / "feasibility_scores")
    assert scores.figures == published["feasibility"]
    assert measure_feasibility(model, market, split).nll == pytest.approx(scores.nll, rel=1e-3)
    shares = replace(FittedMarket.of(model, market, split), period=None).score(
        load_concepts(work / "sampled_concepts").gaps
    )["predicted_share"]
    assert shares == pytest.approx([gap["predicted_share"] for gap in published["gaps"]], rel=1e-3)

    # This needs the migrated choice sets to be those that the release built from the dates.
    rows = split.rows(Side.TEST)
    test = ChoiceData.of(market, rows, split.designs(Side.FIT), model.encoders.buyers, model.device)
    loss = test.fit_of(predictor(model.demand), np.arange(len(rows))).log_loss
    assert loss == pytest.approx(published["backtest"]["choice"]["models"]["model"]["log_loss"], rel=1e-4)


def test_the_homes_records_open_and_its_metrics_can_be_drawn_again(home):
    assert markets.registered(home, "kites") == home.root / "files/market.toml"
    assert summary.stored(home, "kites")["splits"] == ["random-0"]
    for key in ("kites--all", "kites--random-0"):
        assert store.verified_stamp(home.results(key), home.published_stamp(key).fingerprint)
        metrics = read_metrics(home.results(key))
        assert "Kite" in render(metrics)
        assert metrics["gaps"][0]["summary"] in verdict(metrics)[0]["text"]
        assert metrics["gaps"][0]["lift"] is None


def test_reading_changes_no_file_and_a_study_saved_again_answers_alike(home, tmp_path):
    before = {path: path.read_bytes() for path in home.results("kites--all").rglob("*.*")}
    study = Study.load(home.results("kites--all"), "cpu")
    study.save(tmp_path / "again")
    assert_frame_equal(
        Study.load(tmp_path / "again", "cpu").score("files/new.csv"), study.score("files/new.csv")
    )
    assert before == {path: path.read_bytes() for path in home.results("kites--all").rglob("*.*")}


def test_a_new_run_follows_on_from_the_stored_result(home):
    market_file = Path("files/market.toml")
    market_file.write_text(market_file.read_text().replace("gaps = 4", "gaps = 3"))
    designgap("run files/market.toml --split all")
    movement = read_metrics(home.results("kites--all"))["movement"]
    earlier_ranks = {gap["previous_rank"] for gap in movement["gaps"] + movement["gone"]}
    assert earlier_ranks - {None} == {1, 2, 3, 4}
