"""The commands that keep running: `ui`, `cluster` and `worker`."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import click

from gap_assets.cli.options import device_option, home_option

_port_option = click.option(
    "--port",
    type=click.IntRange(1, 65535),
    default=3000,
    show_default=True,
    help="The UI's port, on 127.0.0.1.",
)


@click.command()
@_port_option
@device_option
@home_option
def ui(port: int, device: str, home: Path) -> None:
    """Serve the Dagster UI, and re-run studies as data arrives."""
    from gap_assets import serving
    from gap_assets.home import Home

    with suppress(KeyboardInterrupt), serving.sole_server(Home(home), port), serving.Services() as services:
        click.echo(
            f"Serving {home} at {serving.start_ui(services, Home(home), port, device)}. Ctrl-C stops it."
        )
        services.watch()


@click.command()
@_port_option
@device_option
@home_option
def cluster(port: int, device: str, home: Path) -> None:
    """Serve the UI on two local Celery workers.

    Starts Redis, PostgreSQL, a worker for the `gpu` queue, a worker for the other steps, and the UI.
    """
    from gap_assets import serving
    from gap_assets.cluster import local, workers
    from gap_assets.home import Home

    layout = Home(home)
    workers.require_extra()
    with suppress(KeyboardInterrupt), serving.sole_server(layout, port), serving.Services() as services:
        settings_file = local.start_databases(services, layout)
        for queue in workers.QUEUES:
            workers.start(services, layout, [queue], device)
        click.echo(f"Serving {home} at {serving.start_ui(services, layout, port, device)}. Ctrl-C stops it.")
        click.echo(f"To record `designgap run` in the same history: . {settings_file}")
        services.watch()


@click.command()
@click.option(
    "--queue",
    "queues",
    type=click.Choice(["cpu", "gpu"]),
    multiple=True,
    default=["cpu", "gpu"],
    show_default=True,
    help="The steps to take: `gpu` is fitting, search and the backtest.",
)
@device_option
@home_option
def worker(queues: Sequence[str], device: str, home: Path) -> None:
    """Join a cluster as a Celery worker.

    Needs DESIGNGAP_BROKER_URL and DESIGNGAP_POSTGRES_URL, and the cluster's home at the same path.
    """
    from gap_assets import serving
    from gap_assets.cluster import workers
    from gap_assets.home import Home

    workers.require_extra()
    with suppress(KeyboardInterrupt), serving.Services() as services:
        workers.start(services, Home(home), queues, device)
        services.watch()
