"""The markets that a home knows: each name stands for exactly one market file."""

import unicodedata
from contextlib import suppress
from pathlib import Path

from gap_assets import store
from gap_assets.home import SEPARATOR, Home, study_key
from gap_assets.plan import Snapshot, running_code
from gap_core.config.market_file import MarketSpec, check_name
from gap_core.errors import InputError, suggestion
from gap_core.storage.documents import read_document

DEMO = "demo"
DEFAULT_SPLITS = ("all", "random-0")


def names(home: Home) -> list[str]:
    return sorted(path.stem for path in home.markets.glob("[!.]*.json"))


def study_keys(market: str, *declared_splits: str) -> list[str]:
    """Return the partitions that are offered without being asked for."""
    return [study_key(market, split) for split in dict.fromkeys((*DEFAULT_SPLITS, *declared_splits))]


def parse_key(key: str) -> tuple[str, str]:
    """Return the market and split of a partition key, which anyone can type into the UI."""
    market, separator, split = key.partition(SEPARATOR)
    if not separator:
        raise InputError(f"The study '{key}' names no split. Write MARKET--SPLIT, as in demo--random-7.")
    check_name(market, "market name")
    check_name(split, "split name")
    return market, split


def market_file(home: Home, name: str) -> Path:
    """Return the file that a name stands for. The demo is written, and registered, on first use."""
    path = registered(home, name)
    if name == DEMO and (path is None or path.parent == home.demo):
        from gap_core.simulator.demo import write_demo

        with home.lock("demo"):
            demo_file = write_demo(home.demo)
            if path is None:
                _record(home, DEMO, path := demo_file)
    if path is None and name in names(home):
        read_document(home.markets / f"{name}.json", "registration")  # It cannot be read, and this says why.
    if path is None:
        hint = suggestion(name, known) + " Or add" if (known := names(home)) else "Add"
        raise InputError(
            f"There is no market '{name}' in {home.root}. {hint} it with `designgap run MARKET_FILE`."
        )
    if not path.exists():
        raise InputError(
            f"{path}, the file of market '{name}', is gone. Give its new place to `designgap run`."
        )
    return path


def snapshot(
    home: Home,
    name: str,
    *,
    code: str | None = None,
    unattended: bool = False,
    wait: bool = True,
) -> Snapshot:
    """Return a registered market as it is now."""
    taken = Snapshot.take(
        home, market_file(home, name), code or running_code(), unattended=unattended, wait=wait
    )
    if taken.spec.name != name:
        raise InputError(
            f"{taken.spec.path} now calls its market '{taken.spec.name}', not '{name}'. "
            f"Change it back, or delete {home.markets / name}.json to retire the old name."
        )
    return taken


def register(home: Home, spec: MarketSpec, *, replace: bool = False) -> None:
    """Let the market's name stand for this file, unless it holds the results of a different one."""
    with home.lock("markets"):
        holder = _holder(home, spec.name)
        held_by = registered(home, holder)
        if holder == spec.name and held_by == spec.path:
            return
        if holder != spec.name or (held_by and not _may_inherit(home, spec)):
            if not replace:
                alike = "" if holder == spec.name else f", which some disks cannot tell from '{spec.name}',"
                raise InputError(
                    f"{spec.path}: in {home.root}, the name '{holder}'{alike} belongs to {held_by or 'a study'}. Give "
                    "this market another name or another --home, or pass --replace to set the old results aside."
                )
            home.set_aside(holder)
            (home.markets / f"{holder}.json").unlink(missing_ok=True)
        _record(home, spec.name, spec.path)


def _holder(home: Home, name: str) -> str:
    """Return the name as the home already spells it. Many disks ignore letter case and the form of accents."""

    def on_disk(text: str) -> str:
        return unicodedata.normalize("NFC", text).casefold()

    taken = [*names(home), *(key.partition(SEPARATOR)[0] for key in home.published_keys())]
    return name if name in taken else next((each for each in taken if on_disk(each) == on_disk(name)), name)


def _may_inherit(home: Home, spec: MarketSpec) -> bool:
    """Return whether the name has no results, or some that came from exactly this data and these settings."""
    published = home.published_splits(spec.name)
    taken = Snapshot.take(home, spec.path, running_code())
    for split in published:
        stamp = home.published_stamp(study_key(spec.name, split))
        with suppress(InputError):  # This file does not declare that split.
            if stamp and stamp.facts["inputs"] == taken.plan(split).inputs:
                return True
    return not published


def registered(home: Home, name: str) -> Path | None:
    record = store.read_record(home.markets / f"{name}.json", "registration")
    return home.root / record["market_file"] if record else None


def _record(home: Home, name: str, path: Path) -> None:
    portable = path.relative_to(home.root) if path.is_relative_to(home.root) else path
    store.write_record(home.markets / f"{name}.json", "registration", {"market_file": str(portable)})
