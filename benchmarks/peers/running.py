"""Runs each contender as its own process, and each peer in its own virtual environment."""

import json
import subprocess
import sys
import tempfile
import venv
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path

from benchmarks.common import Cost, command_cost
from benchmarks.peers.job import Job, Record, Size

REQUIREMENTS = Path(__file__).with_name("requirements")
ENVIRONMENTS = Path(__file__).parents[2] / ".peers"


def python_of(contender: str) -> Path:
    """One with no requirements file shares our interpreter. An environment is rebuilt when its pins change."""
    files = sorted(REQUIREMENTS.glob(f"{contender}.*txt"))
    if not files:
        return Path(sys.executable)
    folder, pins = ENVIRONMENTS / contender, "".join(file.read_text() for file in files)
    python, installed = folder / "bin" / "python", folder / "installed.txt"
    if not (python.exists() and installed.exists() and installed.read_text() == pins):
        print(f"Installing {contender} in {folder}", file=sys.stderr)
        venv.create(folder, clear=True, symlinks=True, with_pip=True)
        for file in files:
            alone = file.name.endswith(".no-deps.txt")
            options = ["--no-deps", "--ignore-requires-python"] if alone else ["--no-warn-conflicts"]
            subprocess.run(
                [python, "-m", "pip", "install", "-q", *options, "-r", file], check=True, stdout=sys.stderr
            )
        installed.write_text(pins)
    return python


@contextmanager
def market_folder(size: Size) -> Iterator[str]:
    """A child simulates the market, since this process's peak memory would count towards every contender's."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "size.json").write_text(json.dumps(size))
        command_cost(sys.executable, "-m", "benchmarks.peers.markets", folder)
        yield folder


def run_program(contender: str, *arguments: object) -> Cost:
    module = f"benchmarks.peers.with_{contender.lower().replace('-', '_')}"
    return command_cost(python_of(contender), "-m", module, *arguments)


def run(contender: str, *jobs: Job) -> tuple[list[Record], float]:
    """The jobs' records, and the process's peak memory in gigabytes."""
    path = Path(jobs[0].folder, "jobs.json")
    path.write_text(json.dumps([asdict(job) for job in jobs]))
    cost = run_program(contender, path)
    return [Record(**each) for each in json.loads(path.read_text())], cost.gigabytes
