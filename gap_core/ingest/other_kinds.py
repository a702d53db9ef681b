"""Tables whose rows are not purchases. Read as if they were, they would give every design the same share."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import combinations

import numpy as np

from gap_core.errors import InputError
from gap_core.ingest.column import Column
from gap_core.ingest.keys import same_pairs
from gap_core.ingest.kinds import read_truths
from gap_core.ingest.source import Source
from gap_core.io.text import fold, listed, spoken

_ID = r"( (id|no|nr|num|number|index))?"
_COUNT = re.compile(
    r"((total|net|annual|monthly|weekly|order|sales?) )?(units|quantity|qty|registrations|menge|st[üu]ckzahl)( sold)?"
    r"|(number|items|cases|total|volume) sold|unit sales|sales (volume|count)"
    r"|(number|no|n) (of )?(sales|purchases|buyers|units)"
)
_MAYBE_COUNT = re.compile(
    r"(\w+ )?(sales|sold|volume|cases|cartons|count|freq|frequency|share|shares|orders|revenue)( \w+)?|n|total"
)
_TIME = re.compile(
    r"(\w+ )?(year|quarter|month|week|day|date|period|jahr|monat|woche)( (no|number|id|start|end|ending))?"
)
_CHOSEN = re.compile(r"(is )?(chosen|choice|selected|picked|chose)")
_TASK = re.compile(rf"(choice )?(task|set|scenario|situation|trip|occasion|screen|chid){_ID}|obs ?id")
_ALTERNATIVE = re.compile(rf"(alt|alternative|concept|profile){_ID}")
_NAMED = (_COUNT, _MAYBE_COUNT, _TIME, _CHOSEN, _TASK, _ALTERNATIVE)
_FIRST_COLUMNS, _MOST_GROUPING_COLUMNS = 16, 8
_MANY_UNITS = 4  # a row's usual count; below it the rows are orders, in which someone may take two
_LEAST_EXPECTED = 10  # pairs of alike rows that chance would give, for their absence to mean anything


def refuse_other_kinds(
    table: Source, design_key: Sequence[str], weight: str | None = None, keep: Collection[str] = ()
) -> None:
    """Refuse sales totals and choice tasks. A column in `keep` is vouched for, and counts as no sign of them."""
    if sign := sign_of_tasks(table, design_key, keep):
        raise InputError(
            f"{table.label} holds choice tasks, not purchases: {sign}. Name it as `choices` in the market file, "
            "with `task_id` and `chosen`. If each row is a purchase, name the misleading column under `keep`."
        )
    unvouched = [name for name in table.names if name != weight and fold(name) not in keep]
    if (not weight or _named(_COUNT, unvouched)) and (sign := sign_of_totals(table, design_key, keep)):
        counts = [*named_as_count(unvouched), "COLUMN"]
        raise InputError(
            f"{table.label} holds sales totals, not purchases: {sign}. Name the column that counts the sales, with "
            f'`quantity = "{counts[0]}"` in the market file or --quantity for `init`, and give any `period` and '
            "`region`. If each row is one buyer's purchase, name the misleading column under `keep`."
        )


def sign_of_tasks(table: Source, design_key: Sequence[str], keep: Collection[str] = ()) -> str | None:
    if not (columns := _telling_columns(table, design_key, keep)):
        return None
    others = {name: column for name, column in columns.items() if name not in design_key}
    return _wide_tasks(columns, design_key, table.names) or _long_tasks(others)


def sign_of_totals(table: Source, design_key: Sequence[str], keep: Collection[str] = ()) -> str | None:
    if not (columns := _telling_columns(table, design_key, keep)):
        return None
    others = {name: column for name, column in columns.items() if name not in design_key}
    return _totals(others, _joint(columns, design_key) if design_key else None)


def _telling_columns(table: Source, design_key: Sequence[str], keep: Collection[str]) -> dict[str, Column]:
    named = [name for name in table.names if any(each.fullmatch(spoken(name)) for each in _NAMED)]
    names = dict.fromkeys([*design_key, *named[:_FIRST_COLUMNS], *table.names[:_FIRST_COLUMNS]])
    columns = table.preview([name for name in names if name in design_key or fold(name) not in keep])
    return columns if all(name in columns for name in design_key) else {}


def named_as_count(names: Collection[str]) -> list[str]:
    """Return the names that suggest a count of sales, likeliest first."""
    likely = [name for name in _named(_MAYBE_COUNT, names) if not named_as_time(name)]
    return list(dict.fromkeys([*_named(_COUNT, names), *likely]))


def named_as_units(name: str) -> bool:
    return bool(_COUNT.fullmatch(spoken(name)))


def named_as_time(name: str) -> bool:
    return bool(_TIME.fullmatch(spoken(name)))


def _named(pattern: re.Pattern[str], names: Collection[str]) -> list[str]:
    return [name for name in names if pattern.fullmatch(spoken(name))]


def _joint(columns: Mapping[str, Column], names: Sequence[str]) -> np.ndarray:
    """Return a number for each combination of these columns' values."""
    joint = np.zeros(len(next(iter(columns.values())).codes), np.int64)
    for name in names:
        joint = joint * (columns[name].codes.max() + 1) + columns[name].codes
    return joint


def _groupings(columns: Mapping[str, Column], most: int) -> Iterator[tuple[tuple[str, ...], np.ndarray]]:
    """List ways to group the rows by a few columns that repeat, such as store and week, with the simplest first."""
    repeating = [name for name, each in columns.items() if 0 < each.codes.max() < len(each.codes) / 2]
    for size in range(1, most + 1):
        for names in combinations(repeating[:_MOST_GROUPING_COLUMNS], size):
            yield names, _joint(columns, names)


def _never_twice(groups: np.ndarray, keys: np.ndarray, chance: float) -> bool:
    """Return whether `keys` all but never repeat, though two rows of a group would share one with this chance."""
    if same_pairs(keys[:500]) > 10:
        return False
    expected = same_pairs(groups) * chance
    return expected >= _LEAST_EXPECTED and same_pairs(keys) <= 0.02 * expected


def _long_tasks(columns: Mapping[str, Column]) -> str | None:
    flags = {name: read_truths(each) for name, each in columns.items() if 0 < each.codes.max() < 3}
    picks = {name: truths == 1 for name, truths in flags.items() if truths is not None}
    for name in _named(_CHOSEN, picks):
        return f"'{name}' marks which rows were chosen"
    if (tasks := _named(_TASK, columns)) and (alternatives := _named(_ALTERNATIVE, columns)):
        return f"each '{tasks[0]}' has a row for each '{alternatives[0]}'"
    picks = {name: picked for name, picked in picks.items() if picked.mean() < 0.55}
    for names, groups in _groupings(columns, 2) if picks else ():
        for name, picked in picks.items():
            if name in names or not _never_twice(groups, groups[picked], picked.mean() ** 2):
                continue
            if _named(_TASK, names) or _are_tasks(groups, picked):
                return f"'{name}' marks one row for each {listed(names)}"
    return None


def _are_tasks(groups: np.ndarray, picked: np.ndarray) -> bool:
    """A household's main car is also one of several, but households differ in size and list it first."""
    order = np.argsort(groups, kind="stable")
    _, starts, sizes = np.unique(groups[order], return_index=True, return_counts=True)
    places = (np.arange(len(groups)) - starts.repeat(sizes))[picked[order]]
    is_even = np.median(sizes) > 1 and (sizes == np.median(sizes)).mean() > 0.95
    return bool(is_even and np.bincount(places).max() < 0.95 * len(places))


def _wide_tasks(columns: Mapping[str, Column], design_key: Sequence[str], names: Sequence[str]) -> str | None:
    """Look for a row for each task, with columns such as `price1` and `price2` for the values of one such as
    `choice`.
    """
    for name in dict.fromkeys([*design_key[-1:], *_named(_CHOSEN, columns)]):
        if not 0 < columns[name].codes.max() < 12:
            continue
        stems: dict[str, list[str]] = {}
        for label in (
            labels := [spoken(each).removeprefix(f"{spoken(name)} ") for each in columns[name].labels()[1]]
        ):
            for other in names:
                stem, removed = re.subn(rf"^{re.escape(label)} | {re.escape(label)}$", "", spoken(other))
                stems.setdefault(stem, []).extend([other] * removed)
        # Choosing nothing has no columns of its own.
        shown = {stem: found for stem, found in stems.items() if len(found) >= max(2, len(labels) - 1)}
        if "price" in shown or "cost" in shown or (len(shown) > 1 and _named(_CHOSEN, [name])):
            return f"'{name}' picks among columns such as {listed(next(iter(shown.values())), 3)}"
    return None


def _amounts(column: Column) -> np.ndarray:
    with suppress(InputError):
        values = column.amounts()[0]
        return values[values == values]
    return np.zeros(0)


def _totals(columns: Mapping[str, Column], designs: np.ndarray | None) -> str | None:
    if designs is not None:
        _, designs, sizes = np.unique(designs, return_inverse=True, return_counts=True)
    counts = []
    for name in [*_named(_COUNT, columns), *_named(_MAYBE_COUNT, columns)]:
        values = _amounts(columns[name])
        if not len(values) or (values.mean() < _MANY_UNITS and not (values % 1).any()):
            continue
        # The units in a pack are the same in every row of a design.
        same = designs is not None and 0 < same_pairs(designs) == same_pairs(
            designs * len(designs) + columns[name].codes
        )
        if _named(_COUNT, [name]) and not same:
            return f"'{name}' counts many sales in a row"
        counts += [] if same else [name]
    if designs is None:
        return None
    if sizes.max() == 1:
        return "it lists each design once"
    chance = float(((sizes / sizes.sum()) ** 2).sum())
    for names, groups in _groupings({k: v for k, v in columns.items() if k not in counts}, 3):
        if _never_twice(groups, groups * len(sizes) + designs, chance):
            # One buyer may never buy a design twice either, but takes few of them.
            usual = len(groups) / len(np.unique(groups))
            if counts or usual >= len(sizes) / 2 or (usual >= 10 and _named(_TIME, names)):
                return f"it lists a design once for each {listed(names)}"
    return None
