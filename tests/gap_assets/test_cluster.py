"""`designgap cluster`: real Redis and PostgreSQL, and two Celery workers."""

from importlib.util import find_spec
from urllib.parse import urlparse

import dagster as dg
import pytest

from gap_assets import summary
from gap_assets.cluster.local import find_program
from gap_assets.launch import open_instance
from gap_assets.serving import is_listening
from tests.browser import unavailable
from tests.gap_assets.server import DESIGNGAP, serving

SPLITS = ("random-0", "random-1")


@pytest.fixture
def celery_extra():
    if not find_spec("dagster_celery"):
        unavailable("The `celery` extra is not installed")


def queues_by_step(instance, runs):
    events = [
        entry.dagster_event
        for run in runs
        for entry in instance.all_logs(run.run_id, dg.DagsterEventType.ENGINE_EVENT)
    ]
    workers = [(event.step_key, event.engine_event_data.metadata.get("Celery worker")) for event in events]
    return {(step, worker.value.partition("-")[0]) for step, worker in workers if worker}


def test_a_backfill_on_two_workers_gives_the_local_figures(
    celery_extra, unrun, unrun_template, tmp_path, monkeypatch
):
    for program in ("redis-server", "initdb"):
        if not find_program(program):
            unavailable(f"{program} is not installed")
    assert unrun.command("backfill", unrun.market_file, "--random", len(SPLITS)).exit_code == 0
    shared = unrun_template.copy_to(tmp_path / "shared")
    shared.register()

    with serving([*DESIGNGAP, "cluster", "--home", shared.root]) as server:
        server.add_partition("tiny--random-1")
        launched = server.backfill([shared.key(split) for split in SPLITS])
        addresses = dict(
            line.removeprefix("export ").split("=")
            for line in (shared.root / "cluster/env.sh").read_text().splitlines()
        )
        monkeypatch.setenv("DESIGNGAP_POSTGRES_URL", addresses["DESIGNGAP_POSTGRES_URL"])
        with open_instance(shared.home) as instance:
            queues = queues_by_step(instance, instance.get_runs(launched))

    on_gpu = {"trained_model", "feasibility_scores", "sampled_concepts", "msqe_report"}
    on_cpu = {"study_spec", "raw_purchases", "typed_splits", "normalization_stats", "backtest_summary"}
    assert queues == {(step, "gpu") for step in on_gpu} | {(step, "cpu") for step in on_cpu}
    for split in SPLITS:
        assert shared.metrics(split) == unrun.metrics(split)
        assert shared.published(split)["gaps.csv"] == unrun.published(split)["gaps.csv"]
    assert summary.stored(shared.home, "tiny") == summary.stored(unrun.home, "tiny")
    assert not (shared.root / "dagster").exists(), "The history is in PostgreSQL alone"
    assert not any(is_listening(urlparse(url).port) for url in addresses.values())


def test_a_worker_without_a_broker_says_what_it_needs(celery_extra, unrun, monkeypatch):
    monkeypatch.delenv("DESIGNGAP_BROKER_URL", raising=False)
    result = unrun.command("worker")
    assert result.exit_code == 2
    assert "DESIGNGAP_BROKER_URL is not set" in result.stderr
