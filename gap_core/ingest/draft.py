"""A first market file for a user's tables: guessed, tried out, and written with comments."""

import glob
import json
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from gap_core.config.market_file import Layout, check_name
from gap_core.data.market import Market
from gap_core.data.tables import Attribute
from gap_core.errors import InputError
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
from gap_core.ingest.other_kinds import refuse_other_kinds, sign_of_tasks
from gap_core.ingest.purchases import build_market
from gap_core.ingest.source import Source, Sources
from gap_core.io.formats import find_files, split_sheet
from gap_core.io.text import counted, fold, listed
from gap_core.storage.market import StoredColumns

_ROLES: dict[str, tuple[Any, str]] = {
    "quantity": ("units", "how many purchases a row counts; zero means on offer and unsold"),
    "second_choice": ("runner_up", "what they would otherwise have bought: measures who switches to what"),
    "buyer_id": ("household", "a buyer's rows never straddle training and test"),
    "weight": ("survey_weight", "how much each purchase counts"),
    "period": ("year", "when the purchase was made: a number or a date"),
    "available_from": ("first_year", "with `period`: when each design came on offer"),
    "available_until": ("last_year", "and when it left"),
    "price": ("msrp", "enables revenue"),
    "brand": ("make", "enables cannibalisation"),
    "region": ("country", "a country or store, with its own line-up, prices and tastes"),
    "cost": ("unit_cost", "of one unit: enables profit"),
    "margin": (0.25, "in place of `cost`: the usual fraction of the price that is left after it"),
    "conditions": (["coupon"], "they move sales but are no part of a design"),
    "potential_buyers": (
        "households",
        "a column or a number: how many could have bought in a period and region",
    ),
    "instruments": (["exchange_rate"], "they move price but not demand"),
}
_OF_ONE_BUYER = ("second_choice", "buyer_id", "weight")


@dataclass(frozen=True)
class Draft:
    name: str
    purchases: str  # an absolute path or glob
    designs: str | None
    keys: dict[str, Any]  # those of `Layout`
    market: Market | None  # for its attributes and counts; its buyers' values are gone
    notes: Notes
    problem: str | None  # why the market cannot be read as drafted
    doubtful: Mapping[str, list[str]]  # further columns that may play a role

    def findings(self) -> list[str]:
        """List what was guessed and what was left out, in a sentence each."""
        found = []
        if market := self.market:
            sold = "units" if market.roles.quantity else "purchases"
            found.append(
                f"{market.purchase_count():,} {sold} of {market.designs.rows:,} designs, with "
                f"{counted(len(market.buyers.attributes), 'attribute')} of the buyer and "
                f"{len(market.designs.attributes):,} of the design."
            )
            if history := market.history:
                found.append(
                    f"{counted(len(market.offers.design), 'offer')} in {counted(len(set(history.period)), 'period')} "
                    f"and {counted(len(history.regions), 'region')}."
                )
        for role, names in self.keys.items():
            found.append(f"{role}: {listed([names] if isinstance(names, str) else names, 20)}")
        found += [f"{role}, perhaps: {listed(names)}" for role, names in self.doubtful.items() if names]
        return found + self.notes.sentences()

    def text(self, folder: Path) -> str:
        """Return the market file, for saving in `folder`."""
        lines = [
            "# Check the guesses below, then give this file to `designgap run`. Paths are relative to it."
        ]
        lines += [_setting("name", self.name), _setting("purchases", _relative(self.purchases, folder))]
        if self.designs:
            lines.append(_setting("designs", _relative(self.designs, folder)))
        lines.append(_setting("design_id", self.keys["design_id"], "a list of columns is a composite key"))
        if not self.designs:
            lines.append(
                "# They may differ by period and region. Other rows that disagree are joined into one value."
            )
            lines.append(_setting("design_columns", self.keys["design_columns"]))
        lines.append("")
        for role, (example, meaning) in _ROLES.items():
            if role in self.keys:
                lines.append(_setting(role, self.keys[role], meaning))
            if names := self.doubtful.get(role):
                value = names[0] if isinstance(example, str) else [*self.keys.get(role, ()), *names]
                lines.append(f"# {_setting(role, value, 'doubtful' if role in self.keys else meaning)}")
            elif role not in (*self.keys, *(_OF_ONE_BUYER if "quantity" in self.keys else ["quantity"])):
                lines.append(f"# {_setting(role, example, meaning)}")
        if "quantity" not in self.keys:
            lines.append("# market_size = 500_000  # purchases a year, to turn shares into units")
        return "\n".join([*lines, "", *self._left_out(), "", *self._types(), "", *_FURTHER, ""])

    def _left_out(self) -> Iterable[str]:
        used = {fold(each.name) for each in self._attributes()} | set(
            map(fold, self.keys.get("design_columns", ()))
        )
        aside = {name: reason for (_, reason), names in self.notes.set_aside.items() for name in names}
        yield "ignore = [  # columns to leave out"
        yield from (f"    {_toml(name)},  # {why}" for name, why in aside.items() if fold(name) not in used)
        yield "]"
        yield "keep = [  # columns to keep though they seem to give away the design that was bought"
        yield from (f"    # {_toml(name)},  # left out: {why}" for name, why in self.notes.leaks.items())
        yield "]"
        yield "subjective = []  # ratings and opinions; all else counts as objective"

    def _attributes(self) -> list[Attribute]:
        return [*self.market.designs.attributes, *self.market.buyers.attributes] if self.market else []

    def _types(self) -> Iterable[str]:
        yield '[types]  # "real", "binary" or "categorical"'
        if not self.market:
            yield '# postcode = "categorical"'
            return
        both = {fold(each.name) for each in self.market.designs.attributes}
        both &= {fold(each.name) for each in self.market.buyers.attributes}
        for title, table in (("The design", self.market.designs), ("The buyer", self.market.buyers)):
            yield f"# {title}"
            for each in table.attributes:
                if each.listed_in:
                    yield f"# {_toml(each.name)} is a yes or no"
                elif fold(each.name) in both:
                    yield f"# {_setting(each.name, each.kind, 'in both tables, so each infers its own')}"
                else:
                    yield _setting(each.name, each.kind, listed((x[:30] for x in each.levels), 3))


_FURTHER = [
    "[missing]  # values that stand for unknown",
    '# income = [-99, "Prefer not to say"]',
    "",
    "# [better]  # directions that hold for every buyer",
    '# power_hp = "higher"',
    "",
    "# [splits.minivans]  # hold out a segment, to test whether it is found again",
    '# hold_out = { body = "Minivan" }',
]


def _toml(value: float | str | Sequence[str]) -> str:
    """Write a value as TOML. JSON's strings, and its lists of them, are valid TOML too."""
    return json.dumps(value, ensure_ascii=False)


def _setting(key: str, value: Any, comment: str = "") -> str:
    name = key if re.fullmatch(r"[A-Za-z0-9_-]+", key) else _toml(key)
    shown = _toml(value[0] if key in ("design_id", "second_choice") and len(value) == 1 else value)
    return f"{name} = {shown}" + (f"  # {comment}" if comment else "")


def _relative(pattern: str, folder: Path) -> str:
    """Make a path relative where the two share a folder below the root, so that a project can be moved."""
    folder = folder.resolve()
    near = Path(pattern).parts[:2] == folder.parts[:2]
    return Path(os.path.relpath(pattern, folder) if near else pattern).as_posix()


def _absolute(pattern: str) -> str:
    path = Path(pattern).expanduser()
    return str(
        path.resolve() if split_sheet(path)[0].is_file() else Path(glob.escape(str(Path.cwd()))) / path
    )


def default_name(purchases: str) -> str:
    """Name a market after its file or, if that name says nothing, after its folder."""
    path = Path(purchases).absolute()
    stem = path.name.split(".")[0]
    if glob.has_magic(stem) or stem.casefold() in ("purchases", "sales", "data", "buyers"):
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
) -> Draft:
    """Guess what is not given, and read the market as `ingest` would."""
    check_name(name, "market name")
    if designs and design_columns:
        raise InputError("Give a table of designs or --design-columns, not both.")
    design_files = find_files((designs,), Path()) if designs else []
    matched = find_files((purchases,), Path())
    with TemporaryDirectory() as folder:
        scratch = Path(folder)
        files = [path for path in matched if path not in design_files] or matched
        bought = Source.open(files, "purchases", scratch, design_id)
        listing = Source.open(design_files, "designs", scratch, design_id) if designs else None
        try:
            guess = guess_totals(bought, listing, design_id, design_columns, quantity)
        except InputError:
            if quantity or not sign_of_tasks(bought, ()):
                raise
            guess = None
        try:
            keys = guess.keys if guess else _guess(bought, listing, design_id, design_columns)
        except InputError:
            # If the table holds no purchases at all, that is the better news.
            for key in ((), named_for("design_id", bought.names)[:1]):
                refuse_other_kinds(bought, key)
            raise
        notes, market, problem = Notes(), None, None
        try:
            layout = Layout.checked(keys, "The drafted market file")
            market = build_market(
                name, layout, Sources(bought, listing), StoredColumns(scratch / "buyers"), notes
            )
        except InputError as error:
            problem = str(error)
    paths = _absolute(purchases), designs and _absolute(designs)
    return Draft(name, *paths, keys, market, notes, problem, guess.doubtful if guess else {})
