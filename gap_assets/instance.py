"""Where Dagster keeps a home's history: in SQLite, or in PostgreSQL where the environment names one."""

import os
from importlib.resources import files
from pathlib import Path

import yaml

from gap_assets import store
from gap_assets.home import Home

BROKER_VARIABLE = "DESIGNGAP_BROKER_URL"
POSTGRES_VARIABLE = "DESIGNGAP_POSTGRES_URL"
CLUSTER_RUNS = 4


def dagster_home(home: Home) -> Path:
    """Return the folder to give Dagster as DAGSTER_HOME, with its settings written if they are missing."""
    on_postgres = bool(os.environ.get(POSTGRES_VARIABLE))
    folder = home.root / ("dagster-cluster" if on_postgres else "dagster")
    if not (folder / "dagster.yaml").exists():
        text = files("gap_assets").joinpath("dagster.yaml").read_text(encoding="utf-8")
        if on_postgres:
            settings = yaml.safe_load(text)
            settings["storage"] = {"postgres": {"postgres_url": {"env": POSTGRES_VARIABLE}}}
            settings["concurrency"]["runs"]["max_concurrent_runs"] = CLUSTER_RUNS
            text = yaml.safe_dump(settings)
        store.write_text(folder / "dagster.yaml", text)
    return folder


def environment(home: Home, device: str) -> dict[str, str]:
    """Return the environment variables for a process that loads the definitions."""
    return {
        **os.environ,
        "DAGSTER_HOME": str(dagster_home(home)),
        "DAGSTER_DISABLE_TELEMETRY": "1",
        "DESIGNGAP_HOME": str(home.root),
        "DESIGNGAP_DEVICE": device,
    }
