"""A simulated market as the files that a user would have."""

from pathlib import Path

import polars as pl

from gap_core.ingest.conform import to_frame
from gap_core.simulator.cars import SimulatedMarket


def write_tables(simulated: SimulatedMarket, folder: Path) -> None:
    """Write `purchases.parquet` and `designs.csv`."""
    market = simulated.market
    ids = pl.Series("model", market.design_ids)
    folder.mkdir(parents=True, exist_ok=True)
    to_frame(market.designs).insert_column(0, ids).write_csv(folder / "designs.csv")
    to_frame(market.buyers).insert_column(0, ids.gather(market.choice)).write_parquet(
        folder / "purchases.parquet"
    )


def write_market(simulated: SimulatedMarket, folder: Path, name: str = "simulated") -> Path:
    """Write both tables and a market file, and return the market file's path."""
    write_tables(simulated, folder)
    path = folder / "market.toml"
    path.write_text(
        f'name = "{name}"\n'
        'description = "A simulated car market: no real buyer, car or brand is in it."\n'
        'purchases = "purchases.parquet"\n'
        'designs = "designs.csv"\n'
        'design_id = "model"\n'
        'price = "price"\n'
        'brand = "brand"\n'
        'subjective = ["sportiness"]\n'
        "market_size = 500_000\n",
        encoding="utf-8",
    )
    return path
