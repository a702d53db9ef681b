"""A simulated market as the files that a user would have."""

import filecmp
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

from gap_core.data.market import Market
from gap_core.errors import InputError
from gap_core.ingest.conform import to_frame
from gap_core.io.write import write_table
from gap_core.simulator.cars import SimulatedMarket
from gap_core.simulator.lifelike import LifelikeMarket


def _purchases(market: Market, ids: pl.Series) -> pl.DataFrame:
    choices, is_purchase = market.choices, market.choices.rank == 1
    table = to_frame(market.buyers).insert_column(0, ids.gather(choices.design[is_purchase]))
    if is_purchase.all():
        return table
    rows = np.flatnonzero(choices.rank == 2)
    blank = pl.Series("second_choice", dtype=pl.String).extend_constant(None, table.height)
    return table.insert_column(1, blank.scatter(choices.buyer[rows], ids.gather(choices.design[rows])))


def write_tables(simulated: SimulatedMarket | LifelikeMarket, folder: Path) -> None:
    """Write `purchases.parquet` and `designs.csv`. Other tables of those names may be real, and are refused."""
    market = simulated.market
    ids = pl.Series("model", market.designs.ids)
    tables = {
        "designs.csv": to_frame(market.designs).insert_column(0, ids),
        "purchases.parquet": _purchases(market, ids),
    }
    folder.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=folder) as scratch:
        for name, table in tables.items():
            write_table(table, Path(scratch) / name)
            if (folder / name).exists() and not filecmp.cmp(
                Path(scratch) / name, folder / name, shallow=False
            ):
                raise InputError(f"{folder / name} is already there. Delete it, or give another folder.")
        for name in tables:
            if not (folder / name).exists():
                (Path(scratch) / name).replace(folder / name)


def write_market(simulated: SimulatedMarket | LifelikeMarket, folder: Path, name: str = "simulated") -> Path:
    """Write both tables and a market file, and return the market file's path."""
    write_tables(simulated, folder)
    path = folder / "market.toml"
    second_choice = 'second_choice = "second_choice"\n' if (simulated.market.choices.rank == 2).any() else ""
    path.write_text(
        f'name = "{name}"\n'
        'description = "A simulated car market: no real buyer, car or brand is in it."\n'
        'purchases = "purchases.parquet"\n'
        'designs = "designs.csv"\n'
        'design_id = "model"\n'
        f"{second_choice}"
        'price = "price"\n'
        'brand = "brand"\n'
        'subjective = ["sportiness"]\n'
        "market_size = 500_000\n",
        encoding="utf-8",
    )
    return path
