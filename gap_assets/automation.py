"""Re-runs that nobody starts by hand. The sensor and the nightly schedule share one test of what is due."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import dagster as dg

from gap_assets import launches, markets, runs, sources, summary
from gap_assets.assets import CHAIN, PARTITIONS_NAME, backtest_summary, msqe_report
from gap_assets.home import SEPARATOR, Home, study_key
from gap_assets.plan import Plan, Snapshot, code_on_disk
from gap_assets.resources import HomeResource
from gap_core.config.market_file import read_market_file
from gap_core.errors import DesignGapError, InputError

study_job = dg.define_asset_job(
    "study",
    [*CHAIN, backtest_summary],
    description="One study from files to report, then its market's summary.",
)
summary_job = dg.define_asset_job(
    "summary", [backtest_summary], description="The summary across splits alone."
)

RECENT_RUNS = 20


@dataclass
class Survey:
    """What one look at a home found."""

    studies: list[dg.RunRequest] = field(default_factory=list)
    summaries: list[dg.RunRequest] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)


def survey(home: Home, instance: dg.DagsterInstance, *, retry_failed: bool) -> Survey:
    """Compare each market's files, settings and code with what its published results were made from."""
    runs.bury_killed_runs(home, instance)
    found, code = Survey(), code_on_disk()
    partitions = instance.get_dynamic_partitions(PARTITIONS_NAME)
    for name in markets.names(home):
        try:
            snapshot = markets.snapshot(home, name, code=code, unattended=True, wait=False)
            stale = [plan for plan in _plans(snapshot, partitions, found) if not plan.is_published(home)]
            due = [plan for plan in stale if _is_due(home, instance, plan, retry_failed)]
            found.studies += [_request(plan) for plan in due]
            if not due:
                found.summaries += _summary_requests(home, instance, snapshot)
        except (DesignGapError, OSError) as error:
            found.problems.append(f"{name}: {error}")
    return found


def offered_partitions(home: Home) -> list[str]:
    """List every market's default, declared, launch and published studies. An empty home offers the demo's."""
    keys = home.published_keys()
    for name in markets.names(home):
        try:
            declared = read_market_file(markets.market_file(home, name)).splits
            keys += markets.study_keys(name, *declared, *launches.offered(home, name))
        except DesignGapError, OSError:
            continue  # The survey reports it.
    return list(dict.fromkeys(keys or markets.study_keys(markets.DEMO)))


def _plans(snapshot: Snapshot, partitions: Sequence[str], found: Survey) -> Iterator[Plan]:
    """The `all` study comes last, so that its report can cite the others."""
    splits = [
        key.partition(SEPARATOR)[2] for key in partitions if key.startswith(study_key(snapshot.spec.name, ""))
    ]
    for split in sorted(splits, key=lambda name: name == "all"):
        try:
            yield snapshot.plan(split)
        except InputError as error:
            found.problems.append(f"{study_key(snapshot.spec.name, split)}: {error}")


def _recent_runs(instance: dg.DagsterInstance, tag: str, value: str) -> list[dg.DagsterRun]:
    return list(instance.get_runs(dg.RunsFilter(tags={tag: value}), limit=RECENT_RUNS))


def _is_due(home: Home, instance: dg.DagsterInstance, plan: Plan, retry_failed: bool) -> bool:
    """A study is kept current if it has results, or if the last run was meant to make them and failed."""
    history = _recent_runs(instance, runs.PARTITION_TAG, plan.key)
    if not home.results(plan.key).exists():
        if not history or history[0].status != dg.DagsterRunStatus.FAILURE:
            return False
        planned = instance.get_latest_planned_materialization_info(msqe_report.key, plan.key)
        if planned is None or planned.run_id != history[0].run_id:
            return False
    # A run that ended since the caller looked has published by now.
    return _is_open(history, plan.fingerprint, retry_failed) and not plan.is_published(home)


def _is_open(history: list[dg.DagsterRun], fingerprint: str, retry_failed: bool) -> bool:
    """Return whether a run may start.

    None may while one is under way, or if the last failed or was cancelled on these very inputs.
    """
    if not all(run.is_finished for run in history):
        return False
    if retry_failed or not history or history[0].is_success:
        return True
    return history[0].tags.get(runs.FINGERPRINT_TAG) != fingerprint


def _request(plan: Plan) -> dg.RunRequest:
    tags = {**runs.plan_tags(plan), runs.UNATTENDED_TAG: "true"}
    return dg.RunRequest(job_name=study_job.name, partition_key=plan.key, tags=tags)


def _summary_requests(home: Home, instance: dg.DagsterInstance, snapshot: Snapshot) -> list[dg.RunRequest]:
    """Request a summary where studies were materialized without one."""
    market = snapshot.spec.name
    if summary.is_current(home, snapshot) or runs.market_is_busy(instance, market):
        return []
    wanted = summary.fingerprint(snapshot, summary.current_backtests(home, snapshot))
    if not _is_open(_recent_runs(instance, runs.MARKET_TAG, market), wanted, retry_failed=False):
        return []
    return [
        dg.RunRequest(job_name=summary_job.name, tags={runs.MARKET_TAG: market, runs.FINGERPRINT_TAG: wanted})
    ]


@dg.sensor(
    jobs=[study_job, summary_job],
    minimum_interval_seconds=math.ceil(min(30, sources.quiet_seconds(unattended=True))),
    default_status=dg.DefaultSensorStatus.RUNNING,
)
def new_data(context: dg.SensorEvaluationContext, home: HomeResource) -> dg.SensorResult:
    """Re-runs the studies whose data, settings or code changed, and offers newly declared splits."""
    context.instance.add_dynamic_partitions(PARTITIONS_NAME, offered_partitions(home.layout))
    found = survey(home.layout, context.instance, retry_failed=False)
    for problem in found.problems:
        context.log.warning(problem)
    if requests := found.studies + found.summaries:
        return dg.SensorResult(requests)
    return dg.SensorResult(skip_reason=" ".join(found.problems) or "Nothing is due.")


@dg.schedule(job=study_job, cron_schedule="0 2 * * *", default_status=dg.DefaultScheduleStatus.RUNNING)
def nightly(context: dg.ScheduleEvaluationContext, home: HomeResource) -> list[dg.RunRequest] | dg.SkipReason:
    """Re-runs whatever is still out of date at 02:00 UTC, studies that failed included."""
    found = survey(home.layout, context.instance, retry_failed=True)
    # A schedule's run keys count within one tick only. A sensor's would last, and block a second re-run.
    requests = [request.with_replaced_attrs(run_key=request.partition_key) for request in found.studies]
    return requests or dg.SkipReason(" ".join(found.problems) or "Nothing is due.")
