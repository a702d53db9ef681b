"""Starting Celery workers."""

import os
import signal
import sys
from collections.abc import Sequence
from importlib.util import find_spec

from gap_assets.home import Home
from gap_assets.instance import BROKER_VARIABLE, POSTGRES_VARIABLE, environment
from gap_assets.serving import Services
from gap_core.errors import InputError

QUEUES = ("cpu", "gpu")
RESTART_ABOVE_KILOBYTES = 1_500_000


def require_extra() -> None:
    if not all(map(find_spec, ("dagster_celery", "dagster_postgres", "redis"))):
        raise InputError(
            "The cluster needs the `celery` extra. Install it with: pip install 'designgap[celery]'"
        )


def start(services: Services, home: Home, queues: Sequence[str], device: str) -> None:
    """Start a worker that takes one step at a time, and gives its memory back after a large one."""
    for variable in (BROKER_VARIABLE, POSTGRES_VARIABLE):
        if not os.environ.get(variable):
            raise InputError(f"{variable} is not set. Give it the value that the cluster's UI has.")
    name = "-".join(queues)
    command = [
        *(sys.executable, "-m", "celery", "--app=gap_assets.cluster.app", "--quiet", "worker"),
        f"--queues={','.join(queues)}",
        f"--hostname={name}-{os.urandom(3).hex()}@%h",
        f"--max-memory-per-child={RESTART_ABOVE_KILOBYTES}",
        *("--concurrency=1", "--loglevel=warning", "--without-mingle", "--without-gossip"),
    ]
    variables = environment(home, device)
    services.start(
        f"The {name} worker", command, signal.SIGTERM, env=variables, cwd=variables["DAGSTER_HOME"]
    )
