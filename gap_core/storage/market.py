"""How a typed market is stored: a bundle, and beside it a file for each of the buyers' columns."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from gap_core.data.buyers import Buyers
from gap_core.data.choices import Choices
from gap_core.data.history import History
from gap_core.data.market import Market
from gap_core.data.offers import Offers
from gap_core.data.splits import Split
from gap_core.data.tasks import Tasks
from gap_core.errors import InputError
from gap_core.storage.bundle import is_bundle, load_bundle, save_bundle
from gap_core.storage.schema import (
    ARRAY,
    COLUMN,
    INTEGER,
    NUMBER,
    TEXT,
    Record,
    Stored,
    optional,
    schema,
    sequence,
)
from gap_core.storage.tables import ATTRIBUTES, DESIGNS, ROLES, TABLE
from gap_core.storage.versions import reading

OFFERS = schema(Offers, choice_set=("choice_set", COLUMN), design=("design", COLUMN), price=("price", COLUMN))
CHOICES = schema(
    Choices,
    buyer=("buyer", COLUMN),
    choice_set=("choice_set", COLUMN),
    design=("design", COLUMN),
    count=("count", COLUMN),
    rank=("rank", COLUMN),
    period=("period", COLUMN),
)
HISTORY = schema(
    History,
    period=("periods", ARRAY),
    region=("regions", ARRAY),
    regions=("region_names", sequence(TEXT)),
    potential_buyers=("potential_buyers", ARRAY),
    specifications=("specifications", TABLE),
    conditions=("conditions", TABLE),
    instruments=("instruments", TABLE),
    cost=("costs", COLUMN),
)
RESPONDENTS = Stored(
    lambda buyers: TABLE.write(buyers) | {"weight": buyers.weight, "key": buyers.key},
    lambda record: Buyers.of(TABLE.read(record), record["weight"], record["key"]),
)
TASKS = schema(
    Tasks,
    buyers=("buyers", optional(RESPONDENTS)),  # None where they are the market's own
    buyer_ids=("buyer_ids", sequence(TEXT)),
    buyer=("buyer", ARRAY),
    chosen=("chosen", ARRAY),
    offers_nothing=("offers_nothing", ARRAY),
    task=("task", ARRAY),
    design=("design", ARRAY),
    shown=("shown", TABLE),
    conditions=("conditions", TABLE),
    cost=("costs", ARRAY),
)
SPLIT = schema(
    Split,
    name=("name", TEXT),
    design_side=("design_side", ARRAY),
    row_side=("row_side", ARRAY),
    launched_from=("launched_from", optional(NUMBER)),
    task_side=("task_side", ARRAY),
)


class StoredColumns(Mapping[str, np.ndarray]):
    """Columns that are kept one to a file and read on access, so that a table need not fit in memory."""

    def __init__(self, folder: Path, names: Sequence[str] = ()) -> None:
        self.folder = folder
        self._positions = {name: position for position, name in enumerate(names)}

    def __getitem__(self, name: str) -> np.ndarray:
        path = self.folder / f"{self._positions[name]}.npy"
        with reading(path):
            return np.load(path)

    def __setitem__(self, name: str, values: np.ndarray) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        np.save(self.folder / f"{self._positions.setdefault(name, len(self._positions))}.npy", values)

    def __iter__(self) -> Iterator[str]:
        return iter(self._positions)

    def __len__(self) -> int:
        return len(self._positions)


def _market_in(folder: Path) -> Stored:
    buyers = schema(
        Buyers,
        attributes=("attributes", ATTRIBUTES),
        columns=("files", Stored(list, lambda names: StoredColumns(folder / "buyers", names))),
        rows=("rows", INTEGER),
        weight=("weight", COLUMN),
        key=("key", COLUMN),
    )
    whole = schema(
        Market,
        name=("name", TEXT),
        roles=("roles", ROLES),
        designs=("designs", DESIGNS),
        offers=("offers", OFFERS),
        buyers=("buyers", buyers),
        choices=("choices", CHOICES),
        notes=("notes", sequence(TEXT)),
        history=("history", optional(HISTORY)),
        tasks=("tasks", optional(TASKS)),
    )

    def read(record: Record) -> Market:
        market = whole.read(record)
        return _with_respondents(market, market.buyers)

    return Stored(lambda market: whole.write(_with_respondents(market, None)), read)


def _with_respondents(market: Market, buyers: Any) -> Market:
    """A market with no purchases has one table of buyers, which is stored once."""
    if market.tasks is None or len(market.choices):
        return market
    return replace(market, tasks=replace(market.tasks, buyers=buyers))


def save_market(market: Market, folder: Path) -> None:
    """Write the market. Buyers' columns that already stand in `folder / "buyers"` stay as they are."""
    columns = market.buyers.columns
    if not (isinstance(columns, StoredColumns) and columns.folder.resolve() == (folder / "buyers").resolve()):
        check_market_folder(folder)
        columns = StoredColumns(folder / "buyers")
        for attribute in market.buyers.attributes:
            columns[attribute.name] = market.buyers.columns[attribute.name]
    save_bundle(
        folder, "market", _market_in(folder), replace(market, buyers=replace(market.buyers, columns=columns))
    )


def load_market(folder: str | PathLike[str]) -> Market:
    """Open the typed market that `ingest` kept in this folder."""
    folder = Path(folder).absolute()
    return load_bundle(folder, "market", _market_in(folder))


def save_split(split: Split, folder: Path) -> None:
    save_bundle(folder, "split", SPLIT, split)


def load_split(folder: Path) -> Split:
    return load_bundle(folder, "split", SPLIT)


def check_market_folder(folder: Path) -> None:
    """Refuse a folder in which a market would take the place of something that is not an earlier market."""
    names = ("market.json", "market.safetensors", "buyers")
    if not is_bundle(folder, "market") and (taken := [name for name in names if (folder / name).exists()]):
        raise InputError(
            f"{folder / taken[0]} is already there, and designgap did not make it. Give the typed market a "
            "folder of its own."
        )


def move_market(staged: Path, folder: Path) -> None:
    """Put a saved market in place of the one in `folder`. Other files there stay as they are."""
    (folder / "buyers").mkdir(parents=True, exist_ok=True)
    for path in (folder / "buyers").glob("*.npy"):
        if path.stem.isdigit():
            path.unlink()
    for path in (*staged.glob("buyers/*"), *staged.glob("market.*")):
        path.replace(folder / path.relative_to(staged))
