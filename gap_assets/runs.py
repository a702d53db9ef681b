"""The life of a run: what it is pinned to, how it shows that it is alive, and what follows its death."""

import os
import platform
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import dagster as dg
from dagster._core.execution.backfill import BulkActionsFilter, BulkActionStatus
from dagster._core.execution.retries import RetryMode
from dagster._core.executor.in_process import InProcessExecutor
from dagster._core.storage.dagster_run import NOT_FINISHED_STATUSES

from gap_assets.home import Home, study_key
from gap_assets.plan import Plan
from gap_assets.resources import home_from_environment
from gap_core.errors import DesignGapError

PARTITION_TAG = "dagster/partition"
FINGERPRINT_TAG = "designgap/fingerprint"
CODE_TAG = "designgap/code"
MARKET_FILE_TAG = "designgap/market_file"
MARKET_TAG = "designgap/market"
UNATTENDED_TAG = "designgap/unattended"

_CHANGED = {
    CODE_TAG: "This step has another version of designgap than the run began with. Install one version "
    "everywhere, restart any workers, and run again.",
    MARKET_FILE_TAG: "Another market file took this market's name during the run. Give each its own name.",
}


def plan_tags(plan: Plan) -> dict[str, str]:
    return {
        FINGERPRINT_TAG: plan.fingerprint,
        CODE_TAG: plan.snapshot.code,
        MARKET_FILE_TAG: str(plan.spec.path),
    }


def pin(instance: dg.DagsterInstance, run_id: str, plan: Plan) -> None:
    """Record on the run what it works on. Its data may move on between steps; its code and market may not."""
    run = instance.get_run_by_id(run_id)
    tags, wanted = run.tags if run else {}, plan_tags(plan)
    for tag, message in _CHANGED.items():
        if tags.get(tag, wanted[tag]) != wanted[tag]:
            raise DesignGapError(message)
    if not wanted.items() <= tags.items():
        instance.add_run_tags(run_id, wanted)


def market_is_busy(instance: dg.DagsterInstance, market: str) -> bool:
    """Return whether one of the market's studies is under way, or any backfill, which may yet launch one."""
    if instance.get_backfills(BulkActionsFilter(statuses=[BulkActionStatus.REQUESTED]), limit=1):
        return True
    unfinished = instance.get_runs(dg.RunsFilter(statuses=NOT_FINISHED_STATUSES))
    return any(run.tags.get(PARTITION_TAG, "").startswith(study_key(market, "")) for run in unfinished)


@contextmanager
def alive(home: Home, run_id: str) -> Iterator[None]:
    """Hold the run's lock while it lasts. A kill leaves the lock's file behind, unlocked."""
    starting = f"starting/{run_id}"
    with home.lock(starting):
        mark = home.lock_file(f"runs/{run_id}")
        mark.parent.mkdir(exist_ok=True)
        home.lock_file(starting).write_text(f"Process {os.getpid()} on {platform.node()}", encoding="utf-8")
        home.lock_file(starting).rename(mark)  # So that it is never seen before it is locked.
        try:
            yield
        finally:
            mark.unlink(missing_ok=True)


def bury_killed_runs(home: Home, instance: dg.DagsterInstance) -> None:
    """Fail the runs whose process died, and free the pool slots of all that have ended."""
    for mark in home.lock_file("runs").glob("*"):
        with suppress(BlockingIOError, FileNotFoundError), home.lock(f"runs/{mark.name}", wait=False):
            # A run that ends just now takes its mark away, and what we locked is then new and empty.
            process = mark.read_text(encoding="utf-8")
            if run := instance.get_run_by_id(mark.name):
                if process and not run.is_finished:
                    instance.report_run_failed(run, f"{process} was killed before the run ended.")
                mark.unlink()
    events = instance.event_log_storage
    if events.supports_global_concurrency_limits:
        for run_id in events.get_concurrency_run_ids():
            run = instance.get_run_by_id(run_id)
            if run is None or run.is_finished:
                events.free_concurrency_slots_for_run(run_id)


@contextmanager
def local_turn(
    home: Home, instance: dg.DagsterInstance, run_id: str, on_wait: Callable[[], None] | None = None
) -> Iterator[None]:
    """Let one in-process run go at a time. Dagster would spin a core while it waited for the pool."""
    with ExitStack() as stack:
        stack.enter_context(alive(home, run_id))
        try:
            stack.enter_context(home.lock("turn", wait=False))
        except BlockingIOError:
            if on_wait:
                on_wait()
            stack.enter_context(home.lock("turn"))
        bury_killed_runs(home, instance)
        yield


class _LocalExecutor(InProcessExecutor):
    def execute(self, plan_context: Any, execution_plan: Any) -> Iterator[dg.DagsterEvent]:
        with local_turn(home_from_environment(), plan_context.instance, plan_context.run_id):
            yield from super().execute(plan_context, execution_plan)


@dg.executor(name="local")
def local_executor(_context: dg.InitExecutorContext) -> dg.Executor:
    """Runs every step in the run's own process: a process for each would cost seconds a step."""
    return _LocalExecutor(retries=RetryMode.DISABLED)
