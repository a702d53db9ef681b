"""A simulated market as the files that a user would have."""

import filecmp
import json
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

from gap_core.data.history import History
from gap_core.data.market import Market
from gap_core.errors import InputError
from gap_core.ingest.conform import to_frame
from gap_core.io.write import write_table
from gap_core.simulator.cars import SimulatedMarket
from gap_core.simulator.conjoint import SimulatedSurvey
from gap_core.simulator.lifelike import LifelikeMarket
from gap_core.simulator.priced_truth import PricedMarket

DESCRIPTION = "A simulated car market: no real buyer, car or brand is in it."


def _purchases(market: Market, ids: pl.Series) -> pl.DataFrame:
    choices, is_purchase = market.choices, market.choices.rank == 1
    table = to_frame(market.buyers).insert_column(0, ids.gather(choices.design[is_purchase]))
    if is_purchase.all():
        return table
    rows = np.flatnonzero(choices.rank == 2)
    blank = pl.Series("second_choice", dtype=pl.String).extend_constant(None, table.height)
    return table.insert_column(1, blank.scatter(choices.buyer[rows], ids.gather(choices.design[rows])))


def _sales(market: Market, history: History) -> pl.DataFrame:
    sets, every = market.offers.choice_set, np.arange(len(market.offers.design))
    keys = pl.DataFrame({"period": history.period[sets].astype(int)})
    amounts = {
        "units": market.offer_sales(),
        "cost": history.cost,
        "potential_buyers": history.potential_buyers[sets],
    }
    tables = (market.offered_designs(every), history.conditions, history.instruments)
    return keys.with_columns(
        *to_frame(market.buyers),
        pl.Series("model", market.designs.ids).gather(market.offers.design),
        *(column for table in tables for column in to_frame(table)),
        *(pl.Series(name, values.astype(int)) for name, values in amounts.items()),
    )


def _write_new(tables: dict[str, pl.DataFrame], folder: Path) -> None:
    """Other tables of these names may be real, and are refused."""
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


def write_tables(simulated: SimulatedMarket | LifelikeMarket, folder: Path) -> None:
    """Write `purchases.parquet` and `designs.csv`, unless other tables have those names."""
    market = simulated.market
    ids = pl.Series("model", market.designs.ids)
    designs = to_frame(market.designs).insert_column(0, ids)
    _write_new({"designs.csv": designs, "purchases.parquet": _purchases(market, ids)}, folder)


def write_market(simulated: SimulatedMarket | LifelikeMarket, folder: Path, name: str = "simulated") -> Path:
    """Write both tables and a market file, and return the market file's path."""
    write_tables(simulated, folder)
    keys = {
        "purchases": "purchases.parquet",
        "designs": "designs.csv",
        "design_id": "model",
        "second_choice": "second_choice" if (simulated.market.choices.rank == 2).any() else None,
        "price": "price",
        "brand": "brand",
        "subjective": ["sportiness"],
        "market_size": 500_000,
    }
    return _write_market_file(folder, name, keys)


def write_sales_market(simulated: PricedMarket, folder: Path, name: str = "simulated-sales") -> Path:
    """Write one long table, `sales.csv`, and a market file, and return the market file's path."""
    market, roles, history = simulated.market, simulated.market.roles, simulated.market.history
    assert history is not None
    _write_new({"sales.csv": _sales(market, history)}, folder)
    keys = {
        "purchases": "sales.csv",
        "design_id": "model",
        "design_columns": list(market.designs.columns),
        "quantity": roles.quantity,
        "period": roles.period,
        "region": roles.region,
        "potential_buyers": "potential_buyers",
        "conditions": list(history.conditions.columns),
        "instruments": list(history.instruments.columns),
        "price": roles.price,
        "cost": roles.cost,
        "brand": roles.brand,
    }
    return _write_market_file(folder, name, keys)


def write_survey_market(simulated: SimulatedSurvey, folder: Path, name: str = "coffee") -> Path:
    """Write the tasks, the people, any designs on sale and a market file, and return the market file's path."""
    market, tasks = simulated.market, simulated.market.tasks
    assert tasks is not None
    choices = to_frame(tasks.shown).with_columns(
        respondent=tasks.buyer[tasks.task],
        task=tasks.earlier[tasks.task] + 1,
        chosen=(tasks.places == tasks.chosen[tasks.task]).astype(np.int8),
    )
    tables = {"choices.parquet": choices, "buyers.csv": to_frame(tasks.buyers).with_row_index("respondent")}
    keys = {"description": "A simulated survey: no real person, machine or brand is in it."}
    keys |= {
        "choices": "choices.parquet",
        "buyers": "buyers.csv",
        "buyer_id": "respondent",
        "task_id": "task",
    }
    keys |= {"chosen": "chosen", "price": "price", "brand": "brand"}
    if market.roles.design_id:
        tables["designs.csv"] = to_frame(market.designs).with_columns(
            model=pl.Series(market.designs.ids), cost=market.designs.cost
        )
        keys |= {"designs": "designs.csv", "design_id": "model", "cost": "cost"}
    _write_new(tables, folder)
    return _write_market_file(folder, name, keys)


def _write_market_file(folder: Path, name: str, keys: Mapping[str, object]) -> Path:
    """Leave out the keys that are None. JSON spells text and lists as TOML does."""
    lines = [
        f"{key} = {f'{value:_}' if isinstance(value, int) else json.dumps(value, ensure_ascii=False)}\n"
        for key, value in {"name": name, "description": DESCRIPTION, **keys}.items()
        if value is not None
    ]
    path = folder / "market.toml"
    path.write_text("".join(lines), encoding="utf-8")
    return path
