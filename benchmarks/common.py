"""What the benchmarks share: timing, the real markets, and markdown tables."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from multiprocessing import get_context
from pathlib import Path

DESIGNGAP = Path(sys.executable).with_name("designgap")
REAL_MARKETS = ("philadelphia", "france")


def real_market_file(name: str) -> Path | None:
    folder = os.environ.get("DESIGNGAP_TEST_MARKETS")
    if not folder:
        print(f"Skipped {name}: DESIGNGAP_TEST_MARKETS does not name the folder of real markets.\n")
        return None
    return Path(folder).resolve() / name / "market.toml"


def seconds(action: Callable[[], object]) -> float:
    began = time.perf_counter()
    action()
    return time.perf_counter() - began


@dataclass(frozen=True)
class Cost:
    seconds: float
    gigabytes: float  # peak resident memory

    def __str__(self) -> str:
        return f"{self.seconds:.1f} s, {self.gigabytes:.1f} GB"


def command_cost(*words: object) -> Cost:
    """Run a command as its own process, start-up included."""
    with tempfile.TemporaryFile() as output:
        began = time.perf_counter()
        process = subprocess.Popen(list(map(str, words)), stdout=output, stderr=output)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            output.seek(0)
            raise RuntimeError(f"{words} failed:\n{output.read().decode()}")
    return Cost(
        time.perf_counter() - began, usage.ru_maxrss / (1e9 if sys.platform == "darwin" else 1e9 / 1024)
    )


def side_by_side[Trial, Result](
    measure: Callable[[Trial], Result], trials: Iterable[Trial]
) -> dict[Trial, Result]:
    """Small studies gain little from a second thread, so two run at once on one each."""
    import torch

    trials = list(trials)
    with ProcessPoolExecutor(2, get_context("spawn"), torch.set_num_threads, (1,)) as pool:
        return dict(zip(trials, pool.map(measure, trials), strict=True))


def mean_and_spread(values: Iterable[float | None], digits: int = 3) -> str:
    known = [float(value) for value in values if value is not None]
    if len(known) < 2:
        return f"{known[0]:.{digits}f}" if known else "-"
    return f"{statistics.fmean(known):.{digits}f} ± {statistics.stdev(known):.{digits}f}"


def print_table(title: str, header: Sequence[object], rows: Iterable[Sequence[object]]) -> None:
    print(f"### {title}\n")
    for row in (header, ["---"] * len(header), *rows):
        print(f"| {' | '.join(map(str, row))} |")
    print(flush=True)
