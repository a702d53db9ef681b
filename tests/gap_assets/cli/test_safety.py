"""Commands lose no file, and say when their study is out of date."""

import errno
import os
import shutil
import stat
from pathlib import Path

import polars as pl
import pytest

from gap_assets import freshness, store
from gap_core import InputError, Study, ingest, read_market_file, simulate_market
from gap_core.simulator.files import write_tables

STUDY = "tiny--all"


@pytest.fixture
def project(studied, monkeypatch):
    monkeypatch.chdir(studied.folder)
    Path("plan.toml").write_text('[add.Nova]\nbased_on = "gap-1"\n')
    new = pl.read_csv("designs.csv").head(3).drop("model")
    new.write_csv("new.csv")
    new.write_excel("book.xlsx", "2025")
    return studied


def every_file(project):
    return {path: path.read_bytes() for path in project.root.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("simulate plan.toml --out designs.csv", "is a source of"),
        ("simulate plan.toml --sources sales/1.csv", "is a source of"),
        ("score new.csv --out link.csv", "is a source of"),
        ("score new.csv --out sales/scores.csv", "would be read as a source"),
        ("score book.xlsx#2025 --out book.xlsx", "also this command's input"),
        ("simulate plan.toml --out a.csv --sources ./A.csv", "two outputs"),
        ("search --out ../studies/tiny--random-0/gaps.csv", "results"),
        ("score new.csv --out ../studies/tiny--all/mine.csv", "results"),
        ("score new.csv --out copied/concepts.parquet", "results"),
    ],
)
def test_an_output_replaces_no_source_and_no_result(project, line, message):
    Path("link.csv").symlink_to("designs.csv")
    shutil.copytree(project.results("all"), "copied")
    before, (command, *words) = every_file(project), line.split()
    done = project.command(command, STUDY, *words)
    assert (done.exit_code, message in done.stderr) == (2, True), done.stderr
    assert every_file(project) == before


def test_sources_stay_safe_when_their_market_file_is_gone(project):
    project.market_file.unlink()
    assert "is a source of" in project.command("score", STUDY, "new.csv", "--out", "sales/1.csv").stderr


def test_an_earlier_output_is_replaced(project):
    Path("out.csv").write_text("old")
    assert project.command("score", STUDY, "new.csv", "--out", "out.csv").exit_code == 0
    assert pl.read_csv("out.csv").height == 3


def test_python_writes_over_nothing_that_it_did_not_make(project, results_all):
    Path("buyers").mkdir()
    for name in ("buyers/list.csv", "gaps.csv"):
        Path(name).write_text("mine")
    before, spec = every_file(project), read_market_file(project.market_file)
    for write in (
        lambda: ingest(spec, Path()),
        lambda: results_all.write("."),
        lambda: results_all.write(project.results("all")),
        lambda: write_tables(simulate_market(500, 20), Path()),
    ):
        with pytest.raises(InputError, match=r"already there|published"):
            write()
    assert every_file(project) == before


def test_python_replaces_its_own_files_and_no_others(project, results_all):
    spec = read_market_file(project.market_file)
    ingest(spec, Path())
    results_all.write(".")
    Path("buyers/list.csv").write_text("mine")
    assert ingest(spec, Path()).buyers.rows == 2400
    results_all.write(".")
    assert Path("buyers/list.csv").read_text() == "mine"
    assert Study.load(".").gaps.rows == results_all.gaps.height


def test_a_run_keeps_the_users_files_and_permissions_in_a_studys_folder(project):
    folder = project.results("all")
    (folder / "slides").mkdir()
    (folder / "slides/board.txt").write_text("mine")
    (folder / "gaps.csv").write_text("my remarks")
    (folder / "report.html").chmod(0o600)
    folder.chmod(0o700)
    project.add_sales()
    project.run("all")
    assert (folder / "slides/board.txt").read_text() == "mine"
    assert [path.read_text() for path in project.root.glob("replaced/*/*")] == ["my remarks"]
    assert [stat.S_IMODE(each.stat().st_mode) for each in (folder, folder / "report.html")] == [0o700, 0o600]
    assert "up to date" in project.run("all").stderr


def test_a_users_file_where_the_home_keeps_a_record_is_set_aside(unrun):
    unrun.home.markets.mkdir()
    (unrun.home.markets / "tiny.json").write_text('{"mine": 1}')
    unrun.register()
    assert [path.read_text() for path in unrun.home.markets.glob("tiny.json.*")] == ['{"mine": 1}']


def test_a_name_that_differs_only_in_case_is_taken(project):
    Path("other.toml").write_text(project.market_file.read_text().replace('"tiny"', '"Tiny"'))
    done = project.command("run", "other.toml", "--split", "all")
    assert (done.exit_code, "cannot tell from 'Tiny'" in done.stderr) == (2, True)
    assert project.command("run", "other.toml", "--split", "all", "--replace").exit_code == 0
    assert project.home.published_keys() == ["Tiny--all"]
    assert len(list(project.root.glob("replaced/*/tiny--*/gaps.csv"))) == 2


def test_a_read_only_home_answers(project, monkeypatch, tmp_path):
    """Root ignores a file's mode, so the disk's refusal is imitated."""
    shutil.rmtree(project.root / "locks")
    before, make = every_file(project), os.mkdir

    def refusing(path, *rest):
        if Path(path).is_relative_to(project.root):
            raise OSError(errno.EROFS, "Read-only file system")
        make(path, *rest)

    monkeypatch.setattr(store.os, "mkdir", refusing)
    done = project.command("score", STUDY, "new.csv", "--out", tmp_path / "out.csv")
    assert (done.exit_code, done.stderr.startswith("Wrote 3 rows")) == (0, True), done.stderr
    assert every_file(project) == before


CHANGES = {
    "a new file": (lambda project: project.add_sales(), "out of date: 'sales/2.csv' was added"),
    "an edit": (
        lambda _: pl.read_csv("designs.csv").with_columns(pl.col("price") + 1).write_csv("designs.csv"),
        "out of date: 'designs.csv' changed",
    ),
    "a setting": (
        lambda project: project.edit("gaps = 3", "gaps = 4"),
        "out of date: the settings in market.toml",
    ),
    "a lost file": (
        lambda _: Path("designs.csv").unlink(),
        "may be out of date, since its market cannot be read",
    ),
}


@pytest.mark.parametrize("change", CHANGES)
def test_every_command_says_that_its_study_is_out_of_date_and_why(project, change):
    make, message = CHANGES[change]
    make(project)
    for line in (
        "score new.csv --out out.csv",
        "predict sales/1.csv --out out.csv",
        "simulate plan.toml",
        "search --out out.csv",
        "explain --json",
    ):
        done = project.command(line.split()[0], STUDY, *line.split()[1:])
        assert (done.exit_code, message in done.stderr, message in done.stdout) == (0, True, False), (
            done.stderr
        )


def test_nothing_is_said_of_a_study_that_is_current(project, monkeypatch):
    project.add_sales()
    project.run("all")
    Path("designs.csv").touch()
    project.append("# a comment\n")
    assert project.command("explain", STUDY).stderr == ""
    monkeypatch.setattr(freshness, "running_code", lambda: "newer")
    assert "another version" in project.command("explain", STUDY).stderr
