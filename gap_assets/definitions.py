"""Everything that Dagster loads. Loading touches no file of the home, and imports no torch or Polars."""

import os

import dagster as dg

from gap_assets.assets import CHAIN, backtest_summary
from gap_assets.automation import new_data, nightly, study_job, summary_job
from gap_assets.instance import BROKER_VARIABLE
from gap_assets.resources import ComputeResource, HomeResource, home_from_environment
from gap_assets.runs import local_executor


def _executor() -> dg.ExecutorDefinition:
    if not os.environ.get(BROKER_VARIABLE):
        return local_executor
    from gap_assets.cluster.executor import worker_executor

    return worker_executor


defs = dg.Definitions(
    assets=[*CHAIN, backtest_summary],
    jobs=[study_job, summary_job],
    sensors=[new_data],
    schedules=[nightly],
    resources={
        "home": HomeResource(path=str(home_from_environment().root)),
        "compute": ComputeResource(device=os.environ.get("DESIGNGAP_DEVICE") or "auto"),
    },
    executor=_executor(),
)
