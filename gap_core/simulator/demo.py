"""The demos: simulated car markets, written on first use."""

from collections.abc import Callable, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

DEMO_FILES = ("purchases.parquet", "designs.csv", "market.toml")
SALES_DEMO_FILES = ("sales.csv", "market.toml")


def write_demo(folder: Path) -> Path:
    """Write whichever of the demo's files `folder` lacks, and return the market file's path."""

    def write(staging: Path) -> None:
        from gap_core.simulator.cars import simulate_market
        from gap_core.simulator.files import write_market

        write_market(simulate_market(rows=20_000, designs=150, seed=1), staging, name="demo")

    return _fill(folder, DEMO_FILES, write)


def write_sales_demo(folder: Path) -> Path:
    """Do the same for the demo of sales totals, which has prices that move, costs and an instrument."""

    def write(staging: Path) -> None:
        from gap_core.simulator.files import write_sales_market
        from gap_core.simulator.priced import simulate_priced_market

        world = simulate_priced_market(4, form="random tastes", inflation=0.003)
        write_sales_market(world, staging, name="sales-demo")

    return _fill(folder, SALES_DEMO_FILES, write)


def _fill(folder: Path, names: Sequence[str], write: Callable[[Path], None]) -> Path:
    if missing := [name for name in names if not (folder / name).exists()]:
        folder.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=folder) as staging:
            write(Path(staging))
            for name in missing:
                (Path(staging) / name).replace(folder / name)
    return folder / "market.toml"
