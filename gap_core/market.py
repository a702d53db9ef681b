"""A market after typing: who bought which design, and what each of them is like."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Self

import numpy as np

from gap_core.errors import InputError
from gap_core.schema import Attribute, Table
from gap_core.storage import is_bundle, load_bundle, save_bundle


class StoredColumns(Mapping[str, np.ndarray]):
    """Columns kept one to a file and read on access, so that a table need not fit in memory."""

    def __init__(self, folder: Path, names: Sequence[str] = ()) -> None:
        self.folder = folder
        self._positions = {name: position for position, name in enumerate(names)}

    def __getitem__(self, name: str) -> np.ndarray:
        return np.load(self.folder / f"{self._positions[name]}.npy")

    def __setitem__(self, name: str, values: np.ndarray) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        np.save(self.folder / f"{self._positions.setdefault(name, len(self._positions))}.npy", values)

    def __iter__(self) -> Iterator[str]:
        return iter(self._positions)

    def __len__(self) -> int:
        return len(self._positions)


@dataclass(frozen=True)
class Roles:
    """The names, as the user's tables spell them, of the columns that later commands look for."""

    design_id: Sequence[str]
    price: str | None = None
    brand: str | None = None
    period: str | None = None
    period_is_date: bool = False
    missing: Mapping[str, Sequence[str]] = field(
        default_factory=dict
    )  # by attribute: what stands for "unknown"


@dataclass(frozen=True)
class Market:
    """N purchases of D designs. Periods are numbers; a date counts days since 1970."""

    name: str
    roles: Roles
    buyers: Table  # a row per purchase; float32 reals
    designs: Table  # a row per design; float64 reals
    design_ids: Sequence[str]
    choice: np.ndarray  # int32 [N]: the row of `designs` that was bought
    weight: np.ndarray  # float32 [N]
    buyer_key: np.ndarray  # uint64 [N]: a hash of the buyer that stays the same as rows are added
    period: np.ndarray  # float64 [N]: zeros where the market has no periods
    available_from: np.ndarray  # float64 [D]: -inf where not stated
    available_until: np.ndarray  # float64 [D]: +inf where not stated
    notes: Sequence[str] = ()  # what was set aside or repaired while reading, a sentence each

    _ARRAYS = ("choice", "weight", "buyer_key", "period", "available_from", "available_until")

    def save(self, folder: Path) -> None:
        """Write the market. Buyer columns that already stand in `folder / "buyers"` stay as they are."""
        columns = self.buyers.columns
        if not (
            isinstance(columns, StoredColumns) and columns.folder.resolve() == (folder / "buyers").resolve()
        ):
            check_market_folder(folder)
            columns = StoredColumns(folder / "buyers")
            for attribute in self.buyers.attributes:
                columns[attribute.name] = self.buyers.columns[attribute.name]
        fields = {
            "name": self.name,
            "roles": asdict(self.roles),
            "buyer_attributes": [asdict(each) for each in self.buyers.attributes],
            "buyer_files": list(columns),
            "design_attributes": [asdict(each) for each in self.designs.attributes],
            "design_ids": list(self.design_ids),
            "notes": list(self.notes),
        }
        arrays = {name: getattr(self, name) for name in self._ARRAYS}
        arrays |= {f"designs/{name}": values for name, values in self.designs.columns.items()}
        save_bundle(folder, "market", fields, arrays)

    @classmethod
    def load(cls, folder: Path) -> Self:
        fields, arrays = load_bundle(folder, "market")
        buyer_attributes = tuple(map(Attribute.from_fields, fields["buyer_attributes"]))
        design_attributes = tuple(map(Attribute.from_fields, fields["design_attributes"]))
        buyer_columns = StoredColumns(folder / "buyers", fields["buyer_files"])
        design_columns = {each.name: arrays[f"designs/{each.name}"] for each in design_attributes}
        return cls(
            name=fields["name"],
            roles=Roles(**fields["roles"]),
            buyers=Table(buyer_attributes, buyer_columns, len(arrays["choice"])),
            designs=Table(design_attributes, design_columns, len(fields["design_ids"])),
            design_ids=fields["design_ids"],
            notes=fields["notes"],
            **{name: arrays[name] for name in cls._ARRAYS},
        )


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
