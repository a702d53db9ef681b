import hashlib
import os
import shutil
import sys

import pytest

import gap_core
from gap_assets import markets, plan, sources
from gap_assets.steps import STEPS


@pytest.fixture
def project(unrun):
    unrun.append('\n[splits.big]\nhold_out = { price = "40000:" }\n')
    unrun.register()
    return unrun


def changed_steps(before, after):
    return [step for step in STEPS if before.fingerprints[step] != after.fingerprints[step]]


def steps_from(first):
    return list(STEPS)[list(STEPS).index(first) :]


@pytest.mark.parametrize(
    ("old", "new", "first"),
    [
        ('subjective = ["sportiness"]', "subjective = []", "raw_purchases"),
        ("40000:", "50000:", "typed_splits"),
        ("epochs = 3", "epochs = 4", "trained_model"),
        ("gaps = 3", "gaps = 4", "sampled_concepts"),
        ("500_000", "600_000", "msqe_report"),
        ("A simulated", "One simulated", "msqe_report"),
    ],
)
def test_a_setting_changes_its_own_step_and_those_after_it(project, old, new, first):
    before = project.plan("big")
    project.edit(old, new)
    assert changed_steps(before, project.plan("big")) == steps_from(first)


def test_comments_touches_and_other_splits_change_nothing(project):
    before = project.plan("all")
    project.append('# A comment\n[splits.small]\nhold_out = { price = ":15000" }\n')
    (project.sales / "1.csv").touch()
    assert changed_steps(before, project.plan("all")) == []


def test_an_edit_that_keeps_size_and_mtime_is_seen(project):
    before, path = project.plan("all"), project.sales / "1.csv"
    status = path.stat()
    path.write_bytes(path.read_bytes().replace(b"1", b"2", 1))
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert changed_steps(before, project.plan("all")) == list(STEPS)


def test_only_new_files_are_hashed(project, monkeypatch):
    project.plan("all")
    hashed, file_digest = [], hashlib.file_digest
    monkeypatch.setattr(
        hashlib, "file_digest", lambda file, name: hashed.append(file.name) or file_digest(file, name)
    )
    project.plan("random-3")
    project.add_sales()
    hashes = project.plan("random-4").snapshot.hashes
    assert hashed == [str(project.sales / "2.csv")]
    assert hashes["sales/1.csv"] == hashlib.sha256((project.sales / "1.csv").read_bytes()).hexdigest()


def test_the_code_version_follows_the_source_of_gap_core(project, tmp_path, monkeypatch):
    copy = shutil.copytree(gap_core.__path__[0], tmp_path / "gap_core")
    monkeypatch.setattr(gap_core, "__file__", str(copy / "__init__.py"))
    assert plan.code_on_disk() == plan.running_code()
    (copy / "splits.py").write_text("")
    edited = markets.snapshot(project.home, project.name, code=plan.code_on_disk())
    assert changed_steps(project.plan("all"), edited.plan("all")) == list(STEPS)


def test_a_file_changed_within_the_quiet_time_is_not_read(project, monkeypatch):
    monkeypatch.setenv("DESIGNGAP_QUIET_SECONDS", "600")
    with pytest.raises(sources.StillBeingWrittenError):
        markets.snapshot(project.home, project.name, unattended=True, wait=False)


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux shows who has a file open")
def test_a_stalled_writer_is_waited_for_and_then_named(project, monkeypatch):
    monkeypatch.setattr(plan, "PATIENCE_SECONDS", 0.5)
    with (project.sales / "2.csv").open("w") as file:
        file.write(project.later_sales()[:500])
        file.flush()
        with pytest.raises(sources.StillBeingWrittenError, match=r"2\.csv is still being written"):
            project.plan("all")
    assert "sales/2.csv" in project.plan("all").snapshot.hashes
