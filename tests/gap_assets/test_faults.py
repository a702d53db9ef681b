import errno
import signal
import subprocess
import sys

import pytest

from gap_assets import steps, store
from gap_assets.launch import open_instance

# Runs the command line, and dies once the named step has written its files, or has just swapped them in.
KILLED_RUN = """
import os, signal, sys
from gap_assets import steps, store
from gap_assets.cli import main

def then_die(function, applies=lambda *arguments: True):
    def dying(*arguments):
        result = function(*arguments)
        if applies(*arguments):
            os.kill(os.getpid(), signal.SIGKILL)
        return result
    return dying

step = sys.argv.pop(1)
if step == "study_spec":
    from gap_assets import runs
    runs.pin = then_die(runs.pin)
elif step == "swap":
    store.swap_in = then_die(store.swap_in, lambda draft, folder: folder.parent.name == "studies")
elif step == "backtest_summary":
    from gap_core import report
    report.cite_summary = then_die(report.cite_summary)
else:
    steps.STEPS[step] = then_die(steps.STEPS[step])
main()
"""
REPRODUCIBLE = ("gaps.csv", "concepts.parquet", "metrics.json")


def start(project, *program):
    words = ["run", project.market_file, "--split=all", "--home", project.root]
    return subprocess.Popen([sys.executable, *program, *words], stdout=subprocess.DEVNULL)


def change(project):
    project.add_sales()
    project.use_default_method()


def figures(project, split):
    return {name: project.published(split)[name] for name in REPRODUCIBLE}


@pytest.fixture(scope="module")
def undisturbed(studied_template, tmp_path_factory):
    project = studied_template.copy_to(tmp_path_factory.mktemp("undisturbed") / "home")
    change(project)
    project.run("all")
    return project


def test_a_kill_in_each_step_leaves_the_old_results_whole_and_the_next_run_recovers(studied, undisturbed):
    before = studied.published("all")
    change(studied)
    for step in ("study_spec", *steps.STEPS):
        assert start(studied, "-c", KILLED_RUN, step).wait(300) == -signal.SIGKILL, step
        assert studied.published("all") == before, step

    assert start(studied, "-c", KILLED_RUN, "swap").wait(300) == -signal.SIGKILL
    assert studied.plan("all").whole_results(studied.home)
    studied.run("all")
    assert figures(studied, "all") == figures(undisturbed, "all")
    assert studied.stored_paths() == undisturbed.stored_paths()
    with open_instance(studied.home) as instance:
        assert all(run.is_finished for run in instance.get_runs())
        assert not instance.event_log_storage.get_concurrency_run_ids()


def test_a_kill_while_the_summary_is_cited_leaves_the_report_whole(studied):
    cited = figures(studied, "all")
    stamp = studied.home.published_stamp("tiny--all")
    store.seal(studied.results("all"), stamp.fingerprint, {**stamp.facts, "cites": "an earlier summary"})
    before = studied.published("all")
    assert start(studied, "-c", KILLED_RUN, "backtest_summary").wait(300) == -signal.SIGKILL
    assert studied.published("all") == before
    studied.run()
    assert figures(studied, "all") == cited
    assert studied.home.published_stamp("tiny--all").facts == stamp.facts


def test_two_runs_at_once_give_one_whole_result(studied, undisturbed):
    change(studied)
    # Without their turns, as two workers of a cluster would be.
    unqueued = (
        "import contextlib; from gap_assets import runs, cli;"
        "runs.local_turn = lambda *_: contextlib.nullcontext(); cli.main()"
    )
    both = [start(studied, "-c", unqueued) for _ in range(2)]
    assert [process.wait(300) for process in both] == [0, 0]
    assert figures(studied, "all") == figures(undisturbed, "all")
    assert studied.stored_paths() == undisturbed.stored_paths()


def test_a_full_disk_is_a_short_error_and_the_next_run_recovers(studied, monkeypatch):
    before, paths = studied.published("all"), studied.stored_paths()
    studied.edit("500_000", "600_000")

    def fill_the_disk(_inputs, draft):
        (draft / "report.html").write_text("<html")
        raise OSError(errno.ENOSPC, "No space left on device", str(draft / "report.html"))

    with monkeypatch.context() as patch:
        patch.setitem(steps.STEPS, "msqe_report", fill_the_disk)
        result = studied.try_run("all")
    assert result.exit_code == 1
    assert "No space left on device" in result.stderr
    assert (studied.published("all"), studied.stored_paths()) == (before, paths)
    studied.run("all")
    assert studied.plan("all").whole_results(studied.home)
