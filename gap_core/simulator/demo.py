"""The demo: a simulated car market, written on first use."""

from pathlib import Path
from tempfile import TemporaryDirectory

DEMO_FILES = ("purchases.parquet", "designs.csv", "market.toml")


def write_demo(folder: Path) -> Path:
    """Write whichever of the demo's files `folder` lacks, and return the market file's path."""
    if missing := [name for name in DEMO_FILES if not (folder / name).exists()]:
        from gap_core.simulator.cars import simulate_market
        from gap_core.simulator.files import write_market

        folder.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=folder) as staging:
            write_market(simulate_market(rows=20_000, designs=150, seed=1), Path(staging), name="demo")
            for name in missing:
                (Path(staging) / name).replace(folder / name)
    return folder / "market.toml"
