"""Whole studies of simulated markets, up to the paper's size: `python -m benchmarks.scale [SIZE]...`.

Each size is run twice: through `designgap run`, then stage by stage in Python. Stage memory needs Linux.
"""

import argparse
import json
import re
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from multiprocessing import get_context
from pathlib import Path
from typing import Any, NamedTuple

import gap_core
from benchmarks.common import DESIGNGAP, Cost, command_cost, print_table

SEED, FRESH_BUYERS = 1000, 20_000


class Size(NamedTuple):
    rows: int
    buyer_attributes: int
    designs: int
    design_attributes: int

    def world(self, extra_rows: int = 0) -> Any:
        widths = {"buyer_attributes": self.buyer_attributes, "design_attributes": self.design_attributes}
        return gap_core.simulate_market(self.rows + extra_rows, self.designs, SEED, **widths)


SIZES = {
    "small": Size(20_000, 30, 150, 14),
    "paper": Size(1_000_000, 1574, 297, 2428),
    "1m": Size(1_000_000, 100, 300, 30),
    "10m": Size(10_000_000, 100, 300, 30),
    "3000-designs": Size(1_000_000, 100, 3000, 30),
}


def in_child(function: Callable[..., Any], *arguments: object) -> Any:
    """A process inherits its parent's peak memory, so whatever is large happens in a child."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def write_files(size: Size, folder: Path) -> Path:
    """The market's files, and beside them further buyers, who are in no study."""
    import numpy as np
    import polars as pl

    from gap_core.simulator.files import write_market

    world = size.world(FRESH_BUYERS)
    path = write_market(world, folder)
    (folder / "purchases.parquet").rename(folder / "everyone.parquet")
    everyone = pl.scan_parquet(folder / "everyone.parquet")
    everyone.head(size.rows).sink_parquet(folder / "purchases.parquet")
    everyone.tail(FRESH_BUYERS).sink_parquet(folder / "fresh.parquet")
    (folder / "everyone.parquet").unlink()
    truth = world.true_log_loss(size.rows + np.arange(FRESH_BUYERS))
    (folder / "truth.json").write_text(json.dumps(truth))
    return path


def quality(size: Size, folder: Path) -> list[str]:
    import numpy as np
    import polars as pl

    study, fresh = (
        gap_core.Study.load(folder / "home/studies/simulated--all"),
        pl.read_parquet(folder / "fresh.parquet"),
    )
    chances = study.predict(fresh.drop("model"))
    bought = [chances.get_column_index(name) for name in fresh["model"]]
    loss = -np.log(chances.to_numpy()[np.arange(FRESH_BUYERS), bought]).mean()
    excess = loss - json.loads((folder / "truth.json").read_text())
    world, gaps = size.world(FRESH_BUYERS), study.gaps
    return [
        f"{excess:.3f}",
        "yes" if world.in_missing_segment(gaps)[0] else "no",
        f"{study.gap_shares[0] / world.true_shares(gaps)[0]:.2f}",
        f"{world.is_buildable(gaps).sum()} of {gaps.rows}",
    ]


def stages(market_file: Path) -> dict[str, Cost]:
    from gap_core.encoding import Encoders
    from gap_core.evaluation.feasibility import measure_feasibility
    from gap_core.model.fitted_market import FittedMarket
    from gap_core.model.fitting import fit_model
    from gap_core.planning.request import search_gaps

    costs, spec = {}, gap_core.read_market_file(market_file)

    @contextmanager
    def stage(name: str) -> Iterator[None]:
        Path("/proc/self/clear_refs").write_text("5")  # resets the peak
        began = time.perf_counter()
        yield
        peak = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]
        costs[name] = Cost(time.perf_counter() - began, int(peak) * 1024 / 1e9)

    with tempfile.TemporaryDirectory() as scratch:
        with stage("Read"):
            market = gap_core.ingest(spec, Path(scratch))
        with stage("Split, statistics"):
            split = gap_core.make_split(market, "all")
            encoders = Encoders.fit(market, split)
        with stage("Encode, fit"):
            model = fit_model(market, split, encoders, spec.model)
        with stage("Search"):
            fitted = FittedMarket.of(model, market, split)
            concepts = search_gaps(fitted, spec.search)
        with stage("Evaluate, report"):
            feasibility = measure_feasibility(model, market, split)
            gap_core.Results.gather(fitted, market, split, feasibility, concepts, spec.search).write(
                Path(scratch) / "out"
            )
    return costs


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", nargs="*", metavar="SIZE", help=f"any of {', '.join(SIZES)}; all by default")
    parser.add_argument("--no-stages", action="store_true", help="run only the command")
    options, runs, staged = parser.parse_args(), [], {}
    for name in options.sizes or SIZES:
        size = SIZES[name]
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch)
            market_file = in_child(write_files, size, folder)
            cost = command_cost(DESIGNGAP, "run", market_file, "--split", "all", "--home", folder / "home")
            runs.append(
                [name, "{:,} x {:,}; {:,} x {:,}".format(*size), cost, *in_child(quality, size, folder)]
            )
            if not options.no_stages:
                staged[name] = in_child(stages, market_file)
    header = [
        "Size",
        "Purchases; designs",
        "Time, peak",
        "Log-loss above the truth",
        "Top gap is the planted one",
        "Its predicted over its true share",
        "Gaps that can be built",
    ]
    print_table("`designgap run --split all`, from Parquet to the report", header, runs)
    if staged:
        print_table(
            "Stages", ["Size", *staged[name]], ([name, *costs.values()] for name, costs in staged.items())
        )
