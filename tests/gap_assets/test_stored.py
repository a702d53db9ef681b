"""The home's own records, and results that cannot be read."""

import json
import shutil

import pytest

from gap_assets import markets
from gap_core import InputError, Study
from tests.pinned import assert_pinned


def with_version(version):
    return lambda path: path.write_text(
        json.dumps(json.loads(path.read_text()) | {"format_version": version})
    )


def without_facts(path):
    path.write_text(json.dumps(json.loads(path.read_text()) | {"facts": {}}))


def as_folder(path):
    path.unlink()
    path.mkdir()
    (path / "mine.txt").write_text("Keep this.")


def as_file(path):
    shutil.rmtree(path)
    path.write_text("Keep this.")


def test_the_keys_of_the_homes_records_are_pinned(studied):
    assert_pinned("stamp", studied.results("all") / "stamp.json")
    assert_pinned("registration", studied.home.markets / "tiny.json")
    assert_pinned("summary", studied.home.summary("tiny"))
    assert_pinned("hashes", studied.home.work("tiny") / "hashes.json")


@pytest.mark.parametrize(
    ("pattern", "damage"),
    [
        ("**/*.json", with_version(99)),
        ("model/*.json", with_version(99)),
        ("model/*.json", with_version(1)),
        ("**/*.*", lambda path: path.write_bytes(b"\xff\x00")),
        ("model/study.json", as_folder),
        ("stamp.json", as_folder),
        ("model", as_file),
    ],
)
def test_a_previous_result_that_cannot_be_read_never_blocks_a_run_and_is_kept(studied, pattern, damage):
    for path in list(studied.results("all").glob(pattern)):
        damage(path)
    before = studied.published("all")
    studied.edit("500_000", "600_000")
    studied.run("all")
    assert Study.load(studied.results("all"), "cpu").market_size == 600_000
    kept = {path.read_bytes() for path in (studied.root / "replaced").rglob("*") if path.is_file()}
    assert kept and kept <= set(before.values())


def test_a_stamp_that_lost_its_facts_is_made_again(studied):
    without_facts(studied.results("all") / "stamp.json")
    studied.run("all")
    assert studied.home.published_stamp("tiny--all").facts["inputs"] == studied.plan("all").inputs


def test_a_run_says_why_it_did_not_compare_the_gaps(studied, caplog):
    with_version(99)(studied.results("all") / "model" / "model.json")
    studied.edit("500_000", "600_000")
    studied.run("all")
    assert studied.metrics("all")["movement"] is None
    assert "not compared with the previous result" in caplog.text and "Upgrade designgap" in caplog.text


def test_a_command_refuses_a_newer_study_in_plain_words(studied):
    with_version(99)(studied.results("all") / "model" / "study.json")
    done = studied.command("explain", "tiny--all")
    assert done.exit_code == 2
    assert "study.json has format version 99" in done.stderr


def test_a_newer_registration_is_named_and_a_run_sets_it_aside(studied):
    with_version(99)(studied.home.markets / "tiny.json")
    with pytest.raises(InputError, match=r"tiny\.json has format version 99"):
        markets.snapshot(studied.home, "tiny")
    studied.run("all")
    assert len(list(studied.home.markets.glob("tiny.json.replaced-*"))) == 1
