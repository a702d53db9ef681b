"""A drafted market file: what was found, and its text with comments."""

import json
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gap_core.data.market import Market
from gap_core.data.tables import Attribute
from gap_core.ingest.notes import Notes
from gap_core.io.text import counted, fold, listed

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
_TASK_ROLES: dict[str, tuple[Any, str]] = {
    "buyers": ("people.csv", "a row for each `buyer_id`, with their attributes"),
    "designs": ("today.csv", "with `design_id`: today's market, against which gaps are judged"),
    "buyer_id": ("respondent", "enables each person's own tastes"),
    "task_id": ("task", "with `buyer_id`, it tells the tasks apart; not needed if each row is a task"),
    "chosen": ("chosen", "marks each task's pick, or names it"),
    "none": ({"brand": "none"}, "the rows that stand for choosing nothing"),
    "design_id": (["product"], "the products on a panel's shelves, or today's designs"),
    "weight": ("survey_weight", "how much each person counts"),
    "period": ("date", "puts each person's tasks in order"),
    **{role: _ROLES[role] for role in ("price", "brand", "cost", "margin", "conditions")},
    "market_size": (500_000, "purchases a year, to turn shares into units"),
}
_OF_ONE_BUYER = ("second_choice", "buyer_id", "weight")


@dataclass(frozen=True)
class Draft:
    name: str
    tables: Mapping[str, str]  # an absolute path or glob for each of those that there are
    keys: dict[str, Any]  # those of `Layout`
    market: Market | None  # for its attributes and counts; its buyers' values are gone
    notes: Notes
    problem: str | None  # why the market cannot be read as drafted
    doubtful: Mapping[str, list[str]]  # further columns that may play a role

    def findings(self) -> list[str]:
        """List what was guessed and what was left out, in a sentence each."""
        found = []
        if (market := self.market) and (tasks := market.tasks):
            found.append(
                f"{counted(len(tasks), 'task')} of {counted(tasks.buyers.rows, 'buyer')}, with "
                f"{counted(len(tasks.buyers.attributes), 'attribute')} of the buyer and "
                f"{len(tasks.shown.attributes):,} of the design."
            )
        elif market:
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
            shown = (
                _toml(names) if role == "none" else listed([names] if isinstance(names, str) else names, 20)
            )
            found.append(f"{role}: {shown}")
        found += [f"{role}, perhaps: {listed(names)}" for role, names in self.doubtful.items() if names]
        return found + self.notes.sentences()

    def text(self, folder: Path) -> str:
        """Return the market file, for saving in `folder`."""
        lines = [
            "# Check the guesses below, then give this file to `designgap run`. Paths are relative to it."
        ]
        lines.append(_setting("name", self.name))
        lines += [_setting(table, _relative(path, folder)) for table, path in self.tables.items()]
        of_tasks = "choices" in self.tables
        lines += self._task_roles() if of_tasks else self._purchase_roles()
        further = _FURTHER if of_tasks else [*_FURTHER, "", *_SPLITS]
        return "\n".join([*lines, "", *self._left_out(), "", *self._types(), "", *further, ""])

    def _task_roles(self) -> list[str]:
        return [
            ("" if role in self.keys else "# ") + _setting(role, self.keys.get(role, example), meaning)
            for role, (example, meaning) in _TASK_ROLES.items()
            if role not in self.tables
        ]

    def _purchase_roles(self) -> list[str]:
        lines = [_setting("design_id", self.keys["design_id"], "a list of columns is a composite key")]
        if "designs" not in self.tables:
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
        return lines

    def _left_out(self) -> Iterable[str]:
        used = {fold(each.name) for each in self._attributes()} | set(
            map(fold, self.keys.get("design_columns", ()))
        )
        aside = {name: reason for (_, reason), names in self.notes.set_aside.items() for name in names}
        aside |= dict.fromkeys(self.keys.get("ignore", ()), "never differs within a task")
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
]
_SPLITS = [
    "# [splits.minivans]  # hold out a segment, to test whether it is found again",
    '# hold_out = { body = "Minivan" }',
]


def _toml(value: float | str | Sequence[str] | Mapping[str, str]) -> str:
    """Write a value as TOML. JSON's strings, and its lists of them, are valid TOML too."""
    if isinstance(value, Mapping):
        return f"{{ {', '.join(_setting(key, each) for key, each in value.items())} }}"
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
