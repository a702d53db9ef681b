"""Dagster runs in the calling process, recorded in the home's history."""

import sqlite3
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass

import dagster as dg
from dagster._core.storage.event_log.sqlite.sqlite_event_log import INDEX_SHARD_NAME, SqliteEventLogStorage
from sqlalchemy.exc import OperationalError

from gap_assets import runs
from gap_assets.assets import CHAIN, PARTITIONS_NAME, backtest_summary
from gap_assets.home import Home
from gap_assets.instance import dagster_home
from gap_assets.plan import Plan
from gap_assets.resources import ComputeResource, HomeResource
from gap_core.errors import DesignGapError

_NO_CONSOLE_LOG = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}


@contextmanager
def open_instance(home: Home) -> Iterator[dg.DagsterInstance]:
    try:
        with home.lock("history"):  # Two first runs must not both create the tables.
            instance = dg.DagsterInstance.from_config(str(dagster_home(home)))
            instance.get_dynamic_partitions(PARTITIONS_NAME)
        with instance:
            yield instance
    except (OperationalError, sqlite3.OperationalError) as error:
        cause = error.__cause__ or error
        raise DesignGapError(f"Dagster cannot keep the history of {home.root}: {cause}") from error


@contextmanager
def _kept_open(instance: dg.DagsterInstance, run_id: str) -> Iterator[None]:
    """Dagster connects anew for each event, and SQLite checkpoints whenever its last connection closes."""
    events = instance.event_log_storage
    with ExitStack() as stack:
        if isinstance(events, SqliteEventLogStorage):
            events.get_logs_for_run(run_id)  # Creates the run's file.
            for shard in (INDEX_SHARD_NAME, run_id):
                connection = stack.enter_context(
                    closing(sqlite3.connect(events.path_for_shard(shard), timeout=30))
                )
                connection.execute("SELECT count(*) FROM sqlite_master").fetchall()
        yield


@dataclass(frozen=True)
class Launcher:
    """A step that fails raises the error that caused it."""

    home: Home
    instance: dg.DagsterInstance
    device: str = "auto"
    on_wait: Callable[[], None] | None = None

    def offer(self, keys: Sequence[str]) -> None:
        self.instance.add_dynamic_partitions(PARTITIONS_NAME, keys)

    def study(self, plan: Plan, *, summarize: bool) -> dg.ExecuteInProcessResult:
        self.offer([plan.key])
        assets = [*CHAIN, backtest_summary] if summarize else CHAIN
        return self.materialize("study", assets, plan.key, runs.plan_tags(plan))

    def summary(self, market: str) -> dg.ExecuteInProcessResult:
        return self.materialize("summary", [backtest_summary], None, {runs.MARKET_TAG: market})

    def materialize(
        self, job_name: str, assets: Sequence[dg.AssetsDefinition], key: str | None, tags: Mapping[str, str]
    ) -> dg.ExecuteInProcessResult:
        resources = {
            "home": HomeResource(path=str(self.home.root)),
            "compute": ComputeResource(device=self.device),
        }
        definitions = dg.Definitions(
            assets, jobs=[dg.define_asset_job(job_name, assets)], resources=resources
        )
        run_id = str(uuid.uuid4())
        with (
            runs.local_turn(self.home, self.instance, run_id, self.on_wait),
            _kept_open(self.instance, run_id),
        ):
            try:
                return definitions.resolve_job_def(job_name).execute_in_process(
                    _NO_CONSOLE_LOG, self.instance, partition_key=key, run_id=run_id, tags=tags
                )
            except dg.Failure as failure:
                raise failure.__cause__ or failure from None
            except dg.DagsterExecutionInterruptedError:
                raise KeyboardInterrupt from None
