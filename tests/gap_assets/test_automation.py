import shutil
import time

import dagster as dg
import pytest

from gap_assets import assets, automation, runs, sources
from gap_assets.definitions import defs
from gap_assets.launch import Launcher, open_instance
from gap_assets.resources import HomeResource
from gap_core.errors import DesignGapError
from tests.gap_assets.project import Project

BOTH = ["tiny--random-0", "tiny--all"]


def settle(project):
    newest = max(path.stat().st_ctime for path in project.root.glob("*-files/**/*"))
    time.sleep(max(0, newest + 2 * sources.MINIMUM_QUIET_SECONDS - time.time()))


def evaluate(project, definition, build_context):
    with open_instance(project.home) as instance:
        resources = {"home": HomeResource(path=str(project.root))}
        with (
            build_context(
                instance=instance, resources=resources, repository_def=defs.get_repository_def()
            ) as context,
            dg.partition_loading_context(dynamic_partitions_store=instance),
        ):
            return definition.evaluate_tick(context)


def tick(project):
    settle(project)
    return evaluate(project, automation.new_data, dg.build_sensor_context)


def requested(project):
    return [request.partition_key or request.job_name for request in tick(project).run_requests]


def requested_at_night(project):
    return [
        each.partition_key
        for each in evaluate(project, automation.nightly, dg.build_schedule_context).run_requests
    ]


def partitions(project):
    with open_instance(project.home) as instance:
        return instance.get_dynamic_partitions("studies")


def test_an_empty_home_offers_the_demo_and_runs_nothing(tmp_path):
    empty = Project(tmp_path)
    assert evaluate(empty, automation.new_data, dg.build_sensor_context).run_requests == []
    assert partitions(empty) == ["demo--all", "demo--random-0"]
    assert not empty.home.demo.exists()


def test_sensor_and_schedule_agree_on_what_is_out_of_date(studied):
    (studied.sales / "1.csv").touch()
    assert requested(studied) == requested_at_night(studied) == []
    studied.add_sales()
    assert requested(studied) == requested_at_night(studied) == BOTH
    (studied.sales / "2.csv").unlink()
    assert requested(studied) == []
    studied.edit("gaps = 3", "gaps = 4")
    assert requested(studied) == requested_at_night(studied) == BOTH


def test_new_code_puts_every_study_out_of_date(studied, monkeypatch):
    monkeypatch.setattr(automation, "code_on_disk", lambda: "a later version")
    request = tick(studied).run_requests[0]
    assert requested(studied) == BOTH
    with open_instance(studied.home) as instance, pytest.raises(DesignGapError, match="another version"):
        Launcher(studied.home, instance).materialize(
            "study", assets.CHAIN, request.partition_key, request.tags
        )
    assert requested(studied) == ["tiny--all"]


def test_a_declared_split_is_offered_but_not_run_until_asked_for(studied):
    studied.append('\n[splits.dear]\nhold_out = { price = "40000:" }\n')
    assert requested(studied) == ["summary"], "the verdict must say that it has not been run"
    studied.run()
    assert requested(studied) == requested_at_night(studied) == []
    assert "tiny--dear" in partitions(studied)
    studied.materialize([assets.typed_splits], "dear")
    assert requested(studied) == []


def test_deleted_results_and_a_cancelled_launch_are_left_alone(studied):
    shutil.rmtree(studied.results("all"))
    with open_instance(studied.home) as instance:
        Launcher(studied.home, instance).offer(["tiny--random-1"])
        job = defs.resolve_job_def("study")
        instance.report_run_canceled(
            instance.create_run_for_job(job, tags={runs.PARTITION_TAG: "tiny--random-1"})
        )
    studied.add_sales()
    assert requested(studied) == requested_at_night(studied) == ["tiny--random-0"]


def test_a_failed_study_waits_for_a_change_or_for_the_night(studied):
    (studied.sales / "2.csv").write_text("model\nNo such car\n")
    assert [studied.try_run(split).exit_code for split in ("all", "random-0", "random-1")] == [2, 2, 2]
    assert requested(studied) == []
    assert sorted(requested_at_night(studied)) == sorted([*BOTH, "tiny--random-1"])
    studied.add_sales()
    assert sorted(requested(studied)) == sorted([*BOTH, "tiny--random-1"])


def test_a_file_being_written_holds_back_its_market(studied, monkeypatch):
    monkeypatch.setenv("DESIGNGAP_QUIET_SECONDS", "600")
    studied.add_sales()
    assert requested(studied) == []
    assert "still being written" in tick(studied).skip_message


def test_markets_are_independent(studied):
    broken = Project(studied.root, "broken").write()
    broken.register()
    assert broken.materialize([assets.study_spec], "all").success
    broken.add_sales()
    assert requested(studied) == []
    broken.append("not toml")
    assert tick(studied).skip_message.startswith("broken:")
    studied.add_sales()
    assert requested(studied) == BOTH


def test_a_study_under_way_is_not_started_twice_unless_its_process_died(studied):
    with open_instance(studied.home) as instance:
        tags = {runs.PARTITION_TAG: "tiny--all"}
        run = instance.add_run(dg.DagsterRun("study", tags=tags, status=dg.DagsterRunStatus.STARTED))
    studied.add_sales()
    mark = studied.home.lock_file(f"runs/{run.run_id}")
    with runs.alive(studied.home, run.run_id):
        assert requested(studied) == ["tiny--random-0"]
        left_by_a_kill = mark.read_text()
    mark.write_text(left_by_a_kill)
    assert requested(studied) == BOTH


def test_a_missing_summary_is_requested(studied):
    studied.home.summary("tiny").unlink()
    assert requested(studied) == ["summary"]
    studied.run()
    assert requested(studied) == []
