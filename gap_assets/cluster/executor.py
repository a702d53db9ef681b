"""The executor that hands each step of a run to a Celery worker."""

import os
from collections.abc import Iterator
from typing import Any

import dagster as dg
from dagster._core.execution.retries import RetryMode
from dagster_celery.executor import CeleryExecutor

from gap_assets.instance import BROKER_VARIABLE
from gap_assets.resources import home_from_environment
from gap_assets.runs import alive

CELERY_SETTINGS = {
    "task_default_queue": "cpu",
    # A step is safe to repeat, so one that was lost with its machine is handed out again.
    "task_acks_late": True,
    "broker_connection_retry_on_startup": True,
}


class WorkerExecutor(CeleryExecutor):
    def __init__(self) -> None:
        url = os.environ[BROKER_VARIABLE]
        super().__init__(RetryMode.DISABLED, broker=url, backend=url, config_source=CELERY_SETTINGS)

    def execute(self, plan_context: Any, execution_plan: Any) -> Iterator[dg.DagsterEvent]:
        with alive(home_from_environment(), plan_context.run_id):
            yield from super().execute(plan_context, execution_plan)


@dg.executor(name="celery", requirements=dg.multiple_process_executor_requirements())
def worker_executor(_context: dg.InitExecutorContext) -> dg.Executor:
    """Sends the steps that use the device to the `gpu` queue, and the others to `cpu`."""
    return WorkerExecutor()
