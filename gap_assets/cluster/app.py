"""The Celery application that a worker loads."""

from dagster_celery.make_app import make_app
from dagster_celery.tasks import create_task

from gap_assets.cluster.executor import WorkerExecutor

app = make_app(WorkerExecutor().app_args())
execute_plan = create_task(app)
