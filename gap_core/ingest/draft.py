"""A first market file for a user's tables: guessed, and tried out."""

import glob
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from gap_core.config.market_file import Layout, check_name
from gap_core.errors import InputError
from gap_core.ingest.draft_file import Draft
from gap_core.ingest.guessing import (
    buyer_id,
    flat_design_columns,
    flat_key,
    guess_roles,
    named_for,
    second_choices,
    shared_key,
)
from gap_core.ingest.guessing_totals import guess_totals
from gap_core.ingest.notes import Notes
from gap_core.ingest.other_kinds import refuse_other_kinds
from gap_core.ingest.purchases import build_market
from gap_core.ingest.source import Source, Sources
from gap_core.ingest.tasks.guessing import guess_structure, guess_task_roles
from gap_core.io.formats import find_files, split_sheet
from gap_core.storage.market import StoredColumns


def _absolute(pattern: str) -> str:
    path = Path(pattern).expanduser()
    return str(
        path.resolve() if split_sheet(path)[0].is_file() else Path(glob.escape(str(Path.cwd()))) / path
    )


def default_name(purchases: str) -> str:
    """Name a market after its file or, if that name says nothing, after its folder."""
    path = Path(purchases).absolute()
    stem = path.name.split(".")[0]
    if glob.has_magic(stem) or stem.casefold() in (
        "purchases",
        "sales",
        "data",
        "buyers",
        "choices",
        "tasks",
    ):
        stem = path.parent.name
    name = "-".join(re.findall(r"\w+", stem.casefold())).encode()[:60].decode(errors="ignore").strip("-")
    try:
        check_name(name, "market name")
    except InputError:
        return "market"
    return name


def _guess(
    purchases: Source, designs: Source | None, design_id: Sequence[str], design_columns: Sequence[str]
) -> dict[str, Any]:
    """Guess the keys of the market file that the user has not given."""
    key = [(designs or purchases).require(each, "--design-id names") for each in design_id]
    key = key or (shared_key(purchases, designs) if designs else flat_key(purchases))
    runners_up = second_choices(purchases, designs, key)
    taken = [name for names in runners_up for name in names]
    buyer = buyer_id(purchases, key, taken)
    keys: dict[str, Any] = {"design_id": key} | ({"second_choice": runners_up[0]} if runners_up else {})
    if designs:
        described = designs.names
    else:
        described = [purchases.require(each, "--design-columns names") for each in design_columns]
        keys["design_columns"] = described = described or flat_design_columns(purchases, key, buyer, taken)
    return keys | ({"buyer_id": buyer} if buyer else {}) | guess_roles(purchases, designs, key, described)


def draft_market(
    name: str,
    purchases: str,
    designs: str | None = None,
    design_id: Sequence[str] = (),
    design_columns: Sequence[str] = (),
    quantity: str | None = None,
    chosen: str | None = None,
    third: str | None = None,
) -> Draft:
    """Guess what is not given, and read the market as `ingest` would.

    If `purchases` holds choice tasks, `designs` and `third` are its buyers and today's designs, in either order.
    """
    check_name(name, "market name")
    if designs and design_columns:
        raise InputError("Give a table of designs or --design-columns, not both.")
    design_files = find_files((designs,), Path()) if designs else []
    third_files = find_files((third,), Path()) if third else []
    matched = find_files((purchases,), Path())
    with TemporaryDirectory() as folder:
        scratch = Path(folder)
        files = [path for path in matched if path not in (*design_files, *third_files)] or matched
        bought = Source.open(files, "purchases", scratch, design_id)
        listing = Source.open(design_files, "designs", scratch, design_id) if designs else None
        if not quantity and (structure := guess_structure(bought, chosen)):
            others = {designs: listing} if designs and listing else {}
            others |= {third: Source.open(third_files, "designs", scratch)} if third else {}
            tables = _tables_of_tasks({purchases: bought} | others, structure.get("buyer_id"))
            sources = Sources(**{table: source for table, (_, source) in tables.items()})
            paths = {table: path for table, (path, _) in tables.items()}
            return _tried(name, paths, sources, guess_task_roles(sources, structure, design_id), {}, scratch)
        if third:
            raise InputError(
                f"{bought.label} holds no choice tasks, so it takes one further table: its designs."
            )
        guess = guess_totals(bought, listing, design_id, design_columns, quantity)
        try:
            keys = guess.keys if guess else _guess(bought, listing, design_id, design_columns)
        except InputError:
            # If the table holds no purchases at all, that is the better news.
            for key in ((), named_for("design_id", bought.names)[:1]):
                refuse_other_kinds(bought, key)
            raise
        paths = {"purchases": purchases} | ({"designs": designs} if designs else {})
        return _tried(name, paths, Sources(bought, listing), keys, guess.doubtful if guess else {}, scratch)


def _tables_of_tasks(given: Mapping[str, Source], buyer: str | None) -> dict[str, tuple[str, Source]]:
    """Say which table each path holds. The choices come first, and the buyers are those with their id."""
    first, *others = given.items()
    tables = {"choices": first}
    for path, source in others:
        table = "buyers" if buyer and source.find(buyer) else "designs"
        if table in tables:
            raise InputError(
                f"{tables[table][0]} and {path} both seem to list {table}. Give the column of buyers' ids the same "
                "name in the choices and in the table of buyers, and in no other."
            )
        tables[table] = path, source
    return tables


def _tried(
    name: str,
    paths: Mapping[str, str],
    sources: Sources,
    keys: dict[str, Any],
    doubtful: Mapping[str, list[str]],
    scratch: Path,
) -> Draft:
    notes, market, problem = Notes(), None, None
    try:
        layout = Layout.checked(keys, "The drafted market file")
        layout.check_tables(paths)
        market = build_market(name, layout, sources, StoredColumns(scratch / "buyers"), notes)
    except InputError as error:
        problem = str(error)
    tables = {table: _absolute(path) for table, path in paths.items()}
    return Draft(name, tables, keys, market, notes, problem, doubtful)
