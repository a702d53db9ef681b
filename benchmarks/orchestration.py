"""What the command line and Dagster cost, on a simulated market: `python -m benchmarks.orchestration`.

Commands are timed as whole processes, start-up included. The market is fitted briefly, so that noise in
the fitting does not drown the overhead.
"""

import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from benchmarks.common import DESIGNGAP, command_cost, print_table, seconds
from gap_assets.assets import PARTITIONS_NAME
from gap_assets.automation import offered_partitions, survey
from gap_assets.home import Home
from gap_assets.launch import open_instance
from gap_assets.sources import quiet_seconds
from gap_core.simulator.cars import simulate_market
from gap_core.simulator.files import write_market

REPEATS = 5
BACKFILLED = 10
BRIEF_FIT = '\n[model]\nmethod = "paper"\nepochs = 3\n\n[search]\nsamples = 300\n'

WITHOUT_DAGSTER = """
import sys
from pathlib import Path
from gap_core.pipeline import run_study
from gap_core.ingest.purchases import ingest
from gap_core.config.market_file import read_market_file

spec, folder = read_market_file(sys.argv[1]), Path(sys.argv[2])
folder.mkdir()
market = ingest(spec, folder)
for split in sys.argv[3:]:
    results = run_study(market, split, spec.model, spec.search, market_size=spec.market_size)
    (folder / split).mkdir()
    results.write(folder / split)
"""


def command_seconds(*words: object) -> float:
    return command_cost(*words).seconds


def median(measure: Callable[[], float], repeats: int = REPEATS) -> float:
    return statistics.median(measure() for _ in range(repeats))


def overhead(market_file: Path, splits: list[str], repeats: int = REPEATS) -> float:
    """Seconds a study that `designgap run`, in a new home, takes beyond the same work in `gap_core`."""

    def difference() -> float:
        with tempfile.TemporaryDirectory() as scratch:
            direct = command_seconds(
                sys.executable, "-c", WITHOUT_DAGSTER, market_file, f"{scratch}/direct", *splits
            )
            options = [f"--split={split}" for split in splits]
            return command_seconds(DESIGNGAP, "run", market_file, *options, f"--home={scratch}/home") - direct

    return median(difference, repeats) / len(splits)


def tick_seconds(home: Home, market_file: Path) -> float:
    """The sensor's work when nothing is due, once the files have lain quiet."""
    time.sleep(max(0, market_file.stat().st_ctime + quiet_seconds(unattended=True) - time.time()))
    with open_instance(home) as instance:

        def tick() -> None:
            instance.add_dynamic_partitions(PARTITIONS_NAME, offered_partitions(home))
            found = survey(home, instance, retry_failed=False)
            if found.studies or found.summaries or found.problems:
                raise RuntimeError(f"The home should be up to date: {found}")

        return median(lambda: seconds(tick))


def main() -> None:
    rows = []

    def row(measure: str, value: float, target: str = "") -> None:
        rows.append((measure, f"{value:.2f}", target))

    with tempfile.TemporaryDirectory() as scratch:
        market_file = write_market(simulate_market(rows=20_000, designs=150, seed=0), Path(scratch, "market"))
        market_file.write_text(market_file.read_text(encoding="utf-8") + BRIEF_FIT, encoding="utf-8")
        home = Home(Path(scratch, "home").resolve())
        run = (DESIGNGAP, "run", market_file, "--home", home.root)
        random_splits = [f"random-{seed}" for seed in range(BACKFILLED)]
        command_seconds(*run, "--split=all", *(f"--split={split}" for split in random_splits))

        row("`designgap --help`", median(lambda: command_seconds(DESIGNGAP, "--help")), "< 0.3")
        row("`designgap run`, up to date", median(lambda: command_seconds(*run)), "< 3")
        row("Added to a lone study by Dagster", overhead(market_file, ["all"]), "< 3")
        row("Added to each of the two default studies", overhead(market_file, ["random-0", "all"]), "< 3")
        row(
            f"Added to each of {BACKFILLED} random splits",
            overhead(market_file, random_splits, repeats=1),
            "< 3",
        )
        row(f"The sensor's tick, {BACKFILLED + 1} studies up to date", tick_seconds(home, market_file))
    print_table("The command line and Dagster", ("Measure", "Seconds", "Target"), rows)


if __name__ == "__main__":
    main()
