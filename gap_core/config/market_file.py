"""The market file: where a market's tables are, what their columns mean, and how to study it."""

import re
import tomllib
from collections.abc import Collection, Mapping
from dataclasses import asdict, dataclass, fields
from datetime import date
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from gap_core.config.settings import ModelSettings, SearchSettings, SplitRule, Value, usual_objective
from gap_core.data.splits import is_built_in
from gap_core.data.tables import Kind
from gap_core.errors import InputError, suggestion
from gap_core.io.dates import days
from gap_core.io.formats import find_files, split_sheet
from gap_core.io.text import spell
from gap_core.io.text_files import open_text

_RESERVED_ON_WINDOWS = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?", re.IGNORECASE)
_TASK_KEYS = ("task_id", "chosen", "none", "respondent_id")
_OF_PURCHASES = (
    "design_columns",
    "quantity",
    "second_choice",
    "instruments",
    "potential_buyers",
    "available_from",
    "available_until",
)
TABLES = ("purchases", "designs", "choices", "buyers")
_HISTORY_KEYS = ("quantity", "region", "conditions", "potential_buyers", "instruments")
# Fingerprints leave these out where they are unset, since the release that stored a study may not have had them.
_LATER_KEYS = {"second_choice", "better", "cost", "margin", "choices", "buyers", *_HISTORY_KEYS, *_TASK_KEYS}
_LATER_SETTINGS = {"price_elasticity", "hidden_tastes"}


def check_name(text: str, what: str) -> None:
    """Refuse a name that could not be a folder's, or one half of `MARKET--SPLIT`."""
    safe = re.fullmatch(r"\w([\w.-]*\w)?", text) and len(text.encode()) <= 80
    if not safe or "--" in text or _RESERVED_ON_WINDOWS.fullmatch(text):
        raise InputError(
            f"The {what} {text!r} is not safe as the name of a folder. Use up to 80 letters, digits, "
            "underscores, dots and single hyphens, with a letter or digit at each end, such as 'cars-2024'."
        )


def _as_list(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


def _lower_case(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


Text = Annotated[str, Field(min_length=1)]
Names = Annotated[tuple[Text, ...], BeforeValidator(_as_list)]
Values = Annotated[tuple[Value, ...], BeforeValidator(_as_list)]
Direction = Annotated[Literal["higher", "lower"], BeforeValidator(_lower_case)]


class _Strict(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    @classmethod
    def checked(cls, keys: Mapping[str, Any], where: str) -> Self:
        """Build from the keys that a user wrote, or refuse them in plain words."""
        try:
            return cls.model_validate(keys)
        except ValidationError as error:
            # A misspelt key is also a missing one, and the spelling is the better news.
            first = min(error.errors(), key=lambda each: each["type"] == "missing")
            raise InputError(f"{where}: {_explain(first, cls)}") from None
        except InputError as error:
            raise InputError(f"{where}: {error}") from None


class Layout(_Strict):
    """What the columns of a market's tables mean."""

    design_id: Names = ()
    design_columns: Names = ()
    second_choice: Names = ()
    buyer_id: Names = ()
    respondent_id: Names = ()
    task_id: Names = ()
    chosen: Text | None = None
    none: dict[str, Values] = {}
    weight: Text | None = None
    period: Text | None = None
    available_from: Text | None = None
    available_until: Text | None = None
    price: Text | None = None
    brand: Text | None = None
    quantity: Text | None = None
    region: Text | None = None
    conditions: Names = ()
    potential_buyers: Annotated[float, Field(gt=0, allow_inf_nan=False, strict=True)] | Text | None = None
    instruments: Names = ()
    cost: Text | None = None
    margin: float | None = None
    ignore: Names = ()
    keep: Names = ()
    subjective: Names = ()
    types: dict[str, Kind] = {}
    missing: dict[str, Values] = {}
    better: dict[str, Direction] = {}

    @model_validator(mode="after")
    def _second_choice_spells_an_id(self) -> Self:
        if self.design_id and len(self.second_choice) not in (0, 1, len(self.design_id)):
            raise InputError(
                f"`second_choice` names {len(self.second_choice)} columns, and `design_id` {len(self.design_id)}. "
                "Name one for each part of the id, in the same order, or one that holds the whole id."
            )
        return self

    @model_validator(mode="after")
    def _totals_have_no_single_buyers(self) -> Self:
        # Beside a survey, the first two may be its own.
        keys = ("second_choice",) if self.chosen else ("weight", "buyer_id", "second_choice")
        for key in keys if self.quantity else ():
            if getattr(self, key):
                raise InputError(
                    f"`{key}` belongs to one buyer's purchase, but with `quantity` a row is a total of sales. "
                    "Take one of the two out."
                )
        return self

    @model_validator(mode="after")
    def _costs_have_a_price(self) -> Self:
        if self.margin is not None and not 0 < self.margin < 1:
            example = (
                f"{self.margin / 100:g} for {self.margin:g}%" if 1 < self.margin < 100 else "0.25 for 25%"
            )
            raise InputError(
                f"`margin` is {self.margin:g}. Give a fraction between 0 and 1, such as {example}."
            )
        if self.cost and self.margin:
            raise InputError("`margin` stands in for `cost`. Give one of the two.")
        for key in ("cost", "margin", "instruments"):
            if getattr(self, key) and not self.price:
                raise InputError(f"`{key}` needs `price`. Name the column that holds it.")
        return self

    def check_tables(self, given: Collection[str]) -> None:
        """Refuse keys that these of the `TABLES` lack, or have no use for."""
        if "choices" in given:
            self._check_choices(given)
        elif "purchases" not in given:
            raise InputError(
                "`purchases` is missing. Add it above the first [table], or `choices` for choice tasks."
            )
        elif key := next(
            (key for key in (*_TASK_KEYS, "buyers") if key in given or getattr(self, key, None)), None
        ):
            raise InputError(
                f"`{key}` belongs to choice tasks. Name their table as `choices`, or take it out."
            )
        if not self.design_id and ("purchases" in given or "designs" in given):
            raise InputError(
                "`design_id` is missing. Add it above the first [table], to name the designs' ids."
            )
        if "purchases" in given and ("designs" in given) == bool(self.design_columns):
            raise InputError(
                "Give either `designs`, the table that lists the designs, or `design_columns`, the columns "
                "of the purchases that describe them."
            )
        if (self.available_from or self.available_until) and not self.period:
            raise InputError("Availability needs `period`. Name the purchases' column that says when.")

    def _check_choices(self, given: Collection[str]) -> None:
        if not self.chosen:
            raise InputError("`choices` needs `chosen`. Name the column that marks each task's pick.")
        if "buyers" in given and not (self.buyer_id or self.respondent_id):
            raise InputError("`buyers` needs `buyer_id`. Name the column that it shares with the choices.")
        for key in () if "purchases" in given else _OF_PURCHASES:
            if getattr(self, key):
                raise InputError(
                    f"`{key}` describes purchases, and this market has only choice tasks. Take it out, or add "
                    "`purchases`."
                )

    def asks_for_history(self) -> bool:
        """Return whether a key is given that only a market with a history can honour."""
        return any(getattr(self, key) for key in _HISTORY_KEYS)


@dataclass(frozen=True)
class DatedSplitRule(SplitRule):
    """A rule whose `launched_from` was given as a date, and so counts days since 1970."""


class DeclaredSplit(_Strict):
    hold_out: dict[str, Value | list[Value]] | None = None
    launched_from: Annotated[float, Field(allow_inf_nan=False)] | date | None = None

    def in_words(self) -> str:
        """Say which designs it holds out: 'where body is Van or MPV', or 'launched from 2008 on'."""
        if not self.hold_out:
            return f"launched from {spell(self.launched_from)} on"
        conditions = (
            f"{name} is {' or '.join(map(spell, _as_list(values)))}" for name, values in self.hold_out.items()
        )
        return f"where {' and '.join(conditions)}"


class MarketSpec(Layout):
    """A market file that has been read and checked."""

    path: Path
    name: str
    purchases: Names = ()
    designs: Names = ()
    choices: Names = ()
    buyers: Names = ()
    description: str | None = None
    market_size: Annotated[float, Field(gt=0, allow_inf_nan=False)] | None = None
    model: ModelSettings = ModelSettings()
    search: SearchSettings = SearchSettings()
    splits: dict[str, DeclaredSplit] = {}

    @model_validator(mode="before")
    @classmethod
    def _with_usual_objective(cls, keys: Any) -> Any:
        if not isinstance(search := keys.get("search", {}), dict):
            return keys
        has_costs = bool(keys.get("cost") or keys.get("margin"))
        return {
            **keys,
            "search": {"objective": usual_objective(not keys.get("purchases"), has_costs)} | search,
        }

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        check_name(self.name, "market name")
        self.check_tables([key for key in TABLES if getattr(self, key)])
        if self.splits and not self.purchases:
            raise InputError(
                "[splits] hold out designs that have purchases, and this market has only choice tasks. Take them "
                "out: the random splits hold out tasks and people."
            )
        if len({name.casefold() for name in self.splits}) < len(self.splits):
            raise InputError("Two splits' names differ only in letter case. Rename one.")
        for name, split in self.splits.items():
            check_name(name, "split name")
            if is_built_in(name.casefold()):
                raise InputError(f"The split '{name}' is built in. Give yours another name.")
            if bool(split.hold_out) == (split.launched_from is not None):
                raise InputError(f"[splits.{name}] needs either `hold_out` or `launched_from`. Give one.")
            if split.launched_from is not None and not self.period:
                raise InputError(
                    f"[splits.{name}] needs `period`. Name the purchases' column that says when."
                )
        return self

    def files(self, patterns: tuple[str, ...]) -> list[Path]:
        return find_files(patterns, self.path.parent, f"{self.path}: ")

    def table_files(self, table: str) -> list[Path]:
        """Return the files of one of the `TABLES`, less any of a later table's that its glob also matches."""
        order = ("purchases", "choices", "buyers", "designs")
        others = [path for key in order[order.index(table) + 1 :] for path in self.files(getattr(self, key))]
        matched = self.files(getattr(self, table))
        return [path for path in matched if path not in others] or matched

    def source_files(self) -> list[Path]:
        """Return every file that ingest would read."""
        return sorted({split_sheet(path)[0] for key in TABLES for path in self.files(getattr(self, key))})

    def data_settings(self) -> dict[str, Any]:
        """Return all the settings that affect ingest, and no others."""
        keys = {"name", *TABLES, *Layout.model_fields}
        unset = {key for key in _LATER_KEYS if not getattr(self, key)}
        return self.model_dump(mode="json", include=keys - unset)

    def model_settings(self) -> dict[str, Any]:
        """Return the settings that affect the fit."""
        usual = asdict(ModelSettings())
        return {
            key: value
            for key, value in asdict(self.model).items()
            if key not in _LATER_SETTINGS or value != usual[key]
        }

    def split_rule(self, name: str) -> SplitRule | None:
        """Return the rule of a declared split, or None for one that is built in."""
        if is_built_in(name):
            return None
        if name not in self.splits:
            hint = suggestion(name, ["all", "random-0", *self.splits])
            raise InputError(f"{self.path} has no split '{name}'. {hint}")
        split = self.splits[name]
        if isinstance(split.launched_from, date):
            return DatedSplitRule(launched_from=days(split.launched_from))
        return SplitRule(split.hold_out, split.launched_from)


def _explain(error: Mapping[str, Any], model: type[BaseModel]) -> str:
    place = [str(part) for part in error["loc"] if isinstance(part, str)]
    top_level = [name for name in model.model_fields if name != "path"]
    if error["type"] == "missing" and len(place) == 1:
        return f"`{place[0]}` is missing. Add it above the first [table]."
    if error["type"] in ("extra_forbidden", "unexpected_keyword_argument"):
        *table, key = place
        tables = {
            "model": [each.name for each in fields(ModelSettings)],
            "search": [each.name for each in fields(SearchSettings)],
            "splits": list(DeclaredSplit.model_fields),
        }
        if table and key in top_level:
            return f"`{key}` stands under [{'.'.join(table)}]. Move it above the first [table]."
        if home := next((name for name, keys in tables.items() if key in keys), None):
            return f"`{key}` belongs under [{'splits.NAME' if home == 'splits' else home}]. Move it there."
        known = tables[table[0]] if table else top_level
        return f"`{'.'.join(place)}` is not a setting. {suggestion(key, known)}"
    # Pydantic ends the place of a failed union with the member's type, which is not the user's word.
    setting = ".".join(part for part in place if part not in ("bool", "float", "constrained-float", "[key]"))
    if (
        place[0] == "types"
        and place[-1] in top_level
        and not get_close_matches(str(error["input"]), get_args(Kind))
    ):
        return f"`{place[-1]}` stands under [types] but is no type. Move it above the first [table]."
    if place[0] == "better" and error["type"] == "literal_error":
        misplaced = f" Or, for the key `{place[-1]}`, move it above the first [table]." * (
            place[-1] in top_level
        )
        return f'`{setting}` cannot be {error["input"]!r}. Write "higher" or "lower".{misplaced}'
    if error["type"] == "literal_error":
        choices = re.findall(r"'([^']+)'", error["ctx"]["expected"])
        return f"`{setting}` cannot be {error['input']!r}. {suggestion(str(error['input']), choices)}"
    wanted = re.sub(r"a (valid )?dictionary.*", "a table of keys", error["msg"]).replace("tuple", "list")
    return f"`{setting}` cannot be {error['input']!r}. {wanted}."


def read_market_file(path: Path | str) -> MarketSpec:
    path = Path(path).resolve()
    with open_text(path) as stream:
        text = stream.read()
    try:
        keys = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        line = re.search(r"line (\d+)", str(error))
        shown = f": {text.split(chr(10))[int(line[1]) - 1][:80]!r}" if line else ""
        raise InputError(
            f'{path} is not valid TOML. {error}{shown}. Write settings as key = "text", with straight '
            "quotes, plain spaces and forward slashes in paths."
        ) from None
    if "path" in keys:
        raise InputError(f"{path}: `path` is not a setting. Did you mean 'purchases'?")
    return MarketSpec.checked(keys | {"path": path}, str(path))
