"""Choice tasks, against bayesm and xlogit, and at scale: `python -m benchmarks.tasks`.

Each person's last two tasks are held out. bayesm runs where R has it, and xlogit is installed under .peers/ on first
use. No fit is timed on its imports or on reading the rows.
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from benchmarks.common import DESIGNGAP, command_cost, print_table, real_market_file
from benchmarks.peers.running import python_of

if TYPE_CHECKING:
    import polars as pl

    from gap_core.config.market_file import MarketSpec
    from gap_core.data.market import Market

MARKETS, HELD_OUT = ("cameras", "electricity", "yogurt"), 2
LARGE_PEOPLE, LARGE_TASKS = 10_000, 20


class Outcome(NamedTuple):
    seconds: float
    log_loss: float
    hit_rate: float


def fit_seconds(market: "Market", device: str = "cpu") -> float:
    import numpy as np

    from gap_core.config.settings import ModelSettings
    from gap_core.data.splits import split_choices
    from gap_core.encoding import Encoders
    from gap_core.model.fitting import fit_model

    split, began = split_choices(market, "all", np.zeros(market.designs.rows, np.int8)), time.perf_counter()
    fit_model(market, split, Encoders.fit(market, split), ModelSettings(), device)
    return time.perf_counter() - began


def ours(spec: "MarketSpec", rows: "pl.DataFrame") -> Outcome:
    """Fit the earlier tasks and predict the last, through the Python API."""
    import polars as pl

    import gap_core
    from gap_core.config.market_file import Layout

    keys = spec.model_dump(include=set(Layout.model_fields), exclude_defaults=True)
    market = gap_core.market_from_tables(choices=rows.filter(~pl.col("is_test")).drop("is_test"), **keys)
    seconds, tested = fit_seconds(market), rows.filter("is_test")
    chances = gap_core.run_study(market).study.predict(tested.drop("is_test", spec.chosen))["probability"]
    is_best = pl.col("probability") == pl.col("probability").max().over(*spec.buyer_id, *spec.task_id)
    picks = tested.with_columns(chances).with_columns(hit=is_best).filter(pl.col(spec.chosen) == 1)
    return Outcome(seconds, -picks["probability"].log().mean(), picks["hit"].mean())


def write_regressors(spec: "MarketSpec", rows: "pl.DataFrame", path: Path) -> None:
    """Each brand but one has a dummy, and each number is divided by twice its spread."""
    import polars as pl

    keys = {"person": spec.buyer_id[0], "task": spec.task_id[0], "is_test": "is_test", "chosen": spec.chosen}
    values = rows.drop(*keys.values())
    if spec.brand:
        base = "none" if spec.none else values[spec.brand].min()
        values = values.to_dummies(spec.brand).drop(f"{spec.brand}_{base}")
    scaled = (each / (2 * each.std()) if each.n_unique() > 2 else each for each in values)
    rows.select(*(pl.col(old).cast(int).alias(new) for new, old in keys.items()), *scaled).write_csv(path)


def peers(path: Path) -> Iterator[tuple[str, Outcome]]:
    if (
        shutil.which("Rscript")
        and not subprocess.run(["Rscript", "-e", "library(bayesm)"], capture_output=True).returncode
    ):
        script = Path(__file__).with_name("peers") / "with_bayesm.R"
        yield "bayesm", Outcome(*map(float, subprocess.check_output(["Rscript", script, path]).split()))
    else:
        print("Skipped bayesm: R does not have it. On Debian, install r-cran-bayesm.\n")
    command_cost(python_of("xlogit"), "-m", "benchmarks.peers.with_xlogit_tasks", path)
    yield "xlogit", Outcome(*map(float, path.with_suffix(".txt").read_text().split()))


def compare(market_file: Path, folder: Path) -> Iterator[list[object]]:
    import polars as pl

    import gap_core

    spec = gap_core.read_market_file(market_file)
    from_last = pl.col(spec.task_id[0]).rank("dense", descending=True).over(spec.buyer_id)
    rows = pl.read_parquet(spec.table_files("choices")[0]).with_columns(is_test=from_last <= HELD_OUT)
    write_regressors(spec, rows, folder / "tasks.csv")
    own = ours(spec, rows)
    for name, each in (("designgap", own), *peers(folder / "tasks.csv")):
        yield [
            spec.name,
            name,
            f"{each.log_loss:.3f}",
            f"{each.hit_rate:.3f}",
            f"{each.seconds:.1f}",
            f"{each.seconds / own.seconds:.1f}",
        ]


def write_large_survey(folder: Path) -> None:
    from gap_core.simulator.conjoint import simulate_survey
    from gap_core.simulator.files import write_survey_market

    write_survey_market(simulate_survey(LARGE_PEOPLE, LARGE_TASKS, today=10), folder)


def commands(market_file: Path, name: str, home: Path) -> list[object]:
    study, out = f"{name}--all", home.with_name("answer.parquet")
    words = (
        ["run", market_file, "--split", "all"],
        ["predict", study, market_file.with_name("choices.parquet"), "--out", out],
        ["search", study, "--out", out],
        ["tastes", study, "--out", out],
        ["survey", study, "--out", out],
    )
    return [name, *(command_cost(DESIGNGAP, *each, "--home", home) for each in words)]


def main() -> None:
    files = {name: path for name in MARKETS if (path := real_market_file(name))}
    with tempfile.TemporaryDirectory() as scratch:
        # The commands go first, because they would inherit the peak memory of a fit in this process.
        large = Path(scratch, "large")
        command_cost(sys.executable, "-m", "benchmarks.tasks", "--write", large)
        rows = [
            commands(path, name, Path(scratch, "home"))
            for name, path in (files | {"coffee": large / "market.toml"}).items()
        ]
        print_table(
            f"Commands on tasks. coffee is simulated: {LARGE_PEOPLE:,} people with {LARGE_TASKS} tasks each",
            ["Market", "`run`", "`predict`", "`search`", "`tastes`", "`survey`"],
            rows,
        )
        rows = [row for path in files.values() for row in compare(path, Path(scratch))]
        print_table(
            "Each person's last two tasks",
            ["Market", "Model", "Log-loss", "Hit rate", "Seconds", "Times ours"],
            rows,
        )


def large_fit(device: str) -> None:
    from gap_core.simulator.conjoint import simulate_survey

    fit_seconds(simulate_survey(50, 4).market, device)
    seconds = fit_seconds(simulate_survey(LARGE_PEOPLE, LARGE_TASKS).market, device)
    print(
        f"{LARGE_PEOPLE:,} simulated people with {LARGE_TASKS} tasks each fit in {seconds:.1f} s on {device}."
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--device", help="only time the large fit, on this device; it needs no more than torch"
    )
    parser.add_argument("--write", type=Path, help="only write the large survey into this folder")
    options = parser.parse_args()
    if options.write:
        write_large_survey(options.write)
    elif options.device:
        large_fit(options.device)
    else:
        main()
