"""The real market europe, against PyBLP and as a whole study: `python -m benchmarks.totals [--peer-only]`.

PyBLP is installed under .peers/ on first use. Neither side's fit is timed on its imports or on reading the rows.
"""

import argparse
import json
import tempfile
import time
from pathlib import Path
from typing import Any

import gap_core
from benchmarks.common import DESIGNGAP, command_cost, print_table, real_market_file
from benchmarks.peers.running import run_program


def pyblp_fit(market_file: Path, folder: Path) -> dict[str, Any]:
    import numpy as np
    import polars as pl

    sales = pl.read_parquet(market_file.with_name("sales.parquet"))
    columns = {each.name: each.to_numpy().astype(str if each.dtype == pl.String else float) for each in sales}
    np.savez(folder / "sales.npz", **columns)
    run_program("pyblp", folder)
    return json.loads((folder / "fit.json").read_text())


def our_fit(market_file: Path, folder: Path) -> tuple[float, float]:
    """The seconds that the default model takes, and its mean own-price elasticity."""
    from gap_core.encoding import Encoders
    from gap_core.model.fitting import fit_model

    spec = gap_core.read_market_file(market_file)
    market = gap_core.ingest(spec, folder / "market")
    split = gap_core.make_split(market, "all")
    began = time.perf_counter()
    model = fit_model(market, split, Encoders.fit(market, split), spec.model, "cpu")
    return time.perf_counter() - began, model.figures["price_elasticity"]


def compare(market_file: Path, folder: Path, peer_only: bool) -> None:
    peer = pyblp_fit(market_file, folder)
    outcome = "converged" if peer["converged"] else "did not converge"
    outcome += f": {peer['evaluations']} evaluations, gradient norm {peer['gradient_norm']:.0e}"
    rows = [["PyBLP", f"{peer['seconds']:.2f}", f"{peer['elasticity']:.2f}", outcome]]
    if not peer_only:
        seconds, elasticity = our_fit(market_file, folder)
        rows.append(
            [
                "designgap",
                f"{seconds:.2f}",
                f"{elasticity:.2f}",
                f"{peer['seconds'] / seconds:.1f} times as fast",
            ]
        )
    header = ["Contender", "Seconds", "Mean own-price elasticity", "Outcome"]
    print_table("Fitting all of europe, against PyBLP's random-coefficients logit", header, rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer-only", action="store_true", help="run only PyBLP")
    peer_only = parser.parse_args().peer_only
    if (market_file := real_market_file("europe")) is None:
        return
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        # The command goes first, because it would inherit the peak memory of a fit in this process.
        if not peer_only:
            cost = command_cost(DESIGNGAP, "run", market_file, "--split", "all", "--home", folder / "home")
            print_table(
                "`designgap run --split all` on sales totals", ["Market", "Time, peak"], [["europe", cost]]
            )
        compare(market_file, folder, peer_only)


if __name__ == "__main__":
    main()
