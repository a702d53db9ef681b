"""Commands on real sales totals, and our fit against PyBLP's: `python -m benchmarks.totals`.

PyBLP is installed under .peers/ on first use. Neither side's fit is timed on its imports or on reading the rows.
"""

import json
import os
import tempfile
import time
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from typing import Any
from unittest.mock import patch

import gap_core
from benchmarks.common import DESIGNGAP, Cost, command_cost, print_table, real_market_file
from benchmarks.peers.running import run_program

BRANDS = {"europe": "Renault", "orange-juice": "Tropicana"}  # each market, and a brand to ask about


def pyblp_fit(market_file: Path, folder: Path, threads: int) -> dict[str, Any]:
    import numpy as np
    import polars as pl

    sales = pl.read_parquet(market_file.with_name("sales.parquet"))
    columns = {each.name: each.to_numpy().astype(str if each.dtype == pl.String else float) for each in sales}
    np.savez(folder / "sales.npz", **columns)
    with patch.dict(os.environ, OMP_NUM_THREADS=str(threads)):
        run_program("pyblp", folder)
    return json.loads((folder / "fit.json").read_text())


def our_fits(market_file: Path, folder: Path) -> Iterator[tuple[str, float, float]]:
    """Yield a name, the seconds and the mean own-price elasticity. Each fit includes the test of feasibility."""
    from gap_core.encoding import Encoders
    from gap_core.model.fitting import fit_model

    import_module("torch._dynamo")  # The first optimizer would load it on the clock.
    market = gap_core.ingest(gap_core.read_market_file(market_file), folder / "market")
    split = gap_core.make_split(market, "all")
    for name, hidden_tastes in (("designgap", True), ("designgap, hidden tastes off", False)):
        began, settings = time.perf_counter(), gap_core.ModelSettings(hidden_tastes=hidden_tastes)
        model = fit_model(market, split, Encoders.fit(market, split), settings, "cpu")
        yield name, time.perf_counter() - began, model.figures["price_elasticity"]


def compare(market_file: Path, folder: Path) -> None:
    # Its matrices are small, so a second thread may only slow it. It gets the quicker of the two.
    peer = min(
        (pyblp_fit(market_file, folder, threads) for threads in (1, 2)), key=lambda each: each["seconds"]
    )
    outcome = "converged" if peer["converged"] else "did not converge"
    outcome += f": {peer['evaluations']} evaluations, gradient norm {peer['gradient_norm']:.0e}"
    rows = [["PyBLP", f"{peer['seconds']:.2f}", f"{peer['elasticity']:.2f}", outcome]]
    rows += [
        [name, f"{seconds:.2f}", f"{elasticity:.2f}", f"{peer['seconds'] / seconds:.1f} times as fast"]
        for name, seconds, elasticity in our_fits(market_file, folder)
    ]
    header = ["Contender", "Seconds", "Mean own-price elasticity", "Outcome"]
    print_table("Fitting all of europe, against PyBLP's random-coefficients logit", header, rows)


def commands(market_file: Path, brand: str, home: Path) -> dict[str, Cost]:
    asked = f"{market_file.parent.name}--all", "--out", home.with_name("answer.csv")
    words = {
        "run --split all": ["run", market_file, "--split", "all"],
        "search": ["search", *asked],
        "elasticities": ["elasticities", *asked],
        "worth": ["worth", *asked],
        "retire": ["retire", *asked, "--brand", brand],
    }
    return {name: command_cost(DESIGNGAP, *each, "--home", home) for name, each in words.items()}


def main() -> None:
    files = {name: path for name in BRANDS if (path := real_market_file(name))}
    if not files:
        return
    with tempfile.TemporaryDirectory() as scratch:
        # The commands go first, because they would inherit the peak memory of a fit in this process.
        columns = [commands(path, BRANDS[name], Path(scratch, "home")) for name, path in files.items()]
        rows = ([f"`{name}`", *(each[name] for each in columns)] for name in columns[0])
        print_table("Commands on sales totals", ["Command", *files], rows)
        compare(files["europe"], Path(scratch))


if __name__ == "__main__":
    main()
