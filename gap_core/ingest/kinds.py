"""Each column's type, and whether it is fit to be an attribute at all."""

import re
from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np

from gap_core.data.tables import BOOLEAN_LEVELS, MISSING_CODE, Attribute, Kind
from gap_core.ingest.amounts import holds_amounts, is_scale, may_be_names, read_amounts
from gap_core.ingest.column import Column, ColumnError, recode
from gap_core.ingest.notes import CONSTANT, EMPTY, FREE_TEXT, OPTIONS, ROW_ID, SCALE, Notes, Remark
from gap_core.ingest.options import listed_options, read_option, tick_box
from gap_core.io.limits import MAX_LEVELS, require_at_most
from gap_core.io.text import BLANKS, PLACEHOLDERS, TRUTHS, counted, fold, listed, spoken, words

_POSTCODE_WORDS = frozenset(["zip", "zipcode", "postcode", "postal", "plz", "insee", "fips", "tract"])
_PLACE = re.compile(
    r"(\w+ ){0,2}(district|ward|precinct|county|region|zone|state|province|department|municipality|city|town"
    r"|neighbou?rhood|block group|puma|store|dealer|branch|outlet)( (id|code|name|no|nr|number))?"
)
_AMOUNT_WORDS = frozenset(
    "to in per from at of with since years months days miles km mpg distance visits trips spend".split()  # noqa: SIM905
)
_ID_WORDS = frozenset(["id", "uuid", "guid", "vin", "serial"])
_COUNTER_WORDS = frozenset(["no", "nr", "number", "key", "row", "index", "unnamed", "column"])
_WORLD_REGIONS = frozenset(["eu", "emea", "apac", "latam"])
_FEWEST_TO_JUDGE = 10  # rows, below which all-different values say nothing
_PROBE_ROWS = 200_000
_AMOUNT_CURE = (
    "Write a plain number there, such as 1234.5, or empty the cell. Or say in the market file that it is "
    '[missing], or that the column\'s type is "categorical".'
)


@dataclass(frozen=True)
class Typed:
    attribute: Attribute
    values: np.ndarray
    set_aside: str | None = None  # why it is no attribute
    remarks: tuple[Remark, ...] = ()

    @classmethod
    def aside(cls, name: str, reason: str) -> Typed:
        return cls(Attribute(name, "categorical"), np.empty(0, np.int8), reason)

    def admitted(self, notes: Notes, table: str, subjective: Collection[str]) -> Attribute | None:
        """Return the attribute, unless it is set aside. Either way, what was done to its column is noted."""
        column = self.attribute.column
        if self.set_aside:
            if not self.attribute.listed_in:
                notes.leave_out(column, table, self.set_aside)
            return None
        notes.remark(column, self.remarks)
        return replace(self.attribute, subjective=fold(column) in subjective)


def named_as_id(name: str) -> bool:
    parts = words(name) or [""]
    return parts[0] in _ID_WORDS or parts[-1] in _ID_WORDS


def named_as_place(name: str) -> bool:
    """Return whether a name is a place's, as 'Voting District' and 'zip' are and 'miles to store' is not."""
    parts = words(name)
    is_place = _POSTCODE_WORDS.intersection(parts[-2:]) or _PLACE.fullmatch(spoken(name))
    return bool(is_place) and _AMOUNT_WORDS.isdisjoint(parts)


def _holds_codes(column: Column, of_buyers: bool) -> bool:
    """Return whether any numbers in the column only name things. A design's 'city' is its mileage, not a place."""
    last, values = (words(column.name) or [""])[-1], column.plain_numbers
    named = named_as_id(column.name) or last == "code" or last in _POSTCODE_WORDS
    if named or (of_buyers and named_as_place(column.name)):
        return values is None or not (values % 1 > 0).any()
    start = np.zeros(0) if values is None else values[:1000][values[:1000] > 0].astype(float)
    if not (start.size and 1e9 <= start.min() <= start.max() < 1e15):
        return False
    # Ten digits or more, always as many and never rounded, make a telephone or account number.
    return bool(np.ptp(np.log10(start) // 1) == 0 and not (start % 1).any() and (start % 10 > 0).mean() > 0.5)


def holds_labels(column: Column, of_buyers: bool = True) -> bool:
    return _holds_codes(column, of_buyers) or not holds_amounts(column)


def type_attributes(column: Column, kind: Kind | None = None, of_buyers: bool = True) -> list[Typed]:
    """Type the column as one attribute or, where its cells list answers, as a yes or no for each answer."""
    typed = type_column(column, kind, of_buyers)
    is_text = (
        typed.attribute.kind == "categorical" and typed.attribute.levels and column.plain_numbers is None
    )
    if kind or not is_text or not (options := listed_options(column)):
        return [typed]
    remarks = ((OPTIONS, counted(len(options), "answer")),)
    answers = [(each, read_option(column, each)) for each in options]
    return [Typed(each, values, _lacks_variety(values), remarks) for each, values in answers]


def type_column(column: Column, kind: Kind | None = None, of_buyers: bool = True) -> Typed:
    """Type a column as declared, or else as its values suggest. A declared one is never a row id."""
    if kind == "real":
        return _real(column, of_buyers)
    if kind == "categorical":
        return _labelled(column, kind)
    if kind is None and (reason := _probe(column)):
        return Typed.aside(column.name, reason)
    if (truths := read_truths(column)) is not None:
        return Typed(Attribute(column.name, "binary", BOOLEAN_LEVELS), truths, _lacks_variety(truths))
    if column.plain_numbers is None and (box := tick_box(column)):
        ticks = read_option(column, box)
        return Typed(box, ticks, _lacks_variety(ticks))
    if kind is None and not holds_labels(column, of_buyers):
        if is_scale(column):
            return replace(_labelled(column, kind), remarks=((SCALE, ""),))
        try:
            typed = _real(column, of_buyers)
        except ColumnError:
            if not may_be_names(column):
                raise
            return replace(_labelled(column, kind), remarks=((SCALE, ""),))
        numbered = not column.holds_dates and _numbers_the_rows(column.name, typed.values)
        return replace(typed, set_aside=ROW_ID) if numbered else typed
    typed = _labelled(column, kind)
    if kind is None and (reason := too_varied(column.name, typed)):
        return replace(typed, set_aside=reason)
    return typed


def read_truths(column: Column) -> np.ndarray | None:
    """Return codes into `BOOLEAN_LEVELS`, if every filled cell says yes or no in some way."""
    if (values := column.plain_numbers) is not None:
        for stretch in (values[:1000], values):
            ones, blank = stretch == 1, stretch != stretch
            if not (ones | blank | (stretch == 0)).all():
                return None
        return ones.view(np.int8) - blank.view(np.int8)
    keys = column.texts.keys
    filled = set(keys) - PLACEHOLDERS
    # 'F' alone, or beside 'N', is more likely female or far than false.
    if not filled <= TRUTHS.keys() or ("f" in filled and "t" not in filled and len(filled) < 3):
        return None
    return recode(column.texts.codes, [int(TRUTHS.get(key, MISSING_CODE)) for key in keys])


def _real(column: Column, of_buyers: bool) -> Typed:
    amounts = read_amounts(column, _AMOUNT_CURE, is_private=of_buyers)
    low, high = np.fmin.reduce(amounts.values), np.fmax.reduce(amounts.values)
    reason = EMPTY if low != low else CONSTANT if low == high else None
    return Typed(Attribute(column.name, "real", unit=amounts.unit), amounts.values, reason, amounts.remarks)


def label_blanks(column: Column) -> frozenset[str]:
    """Return the keys that mean a blank. Beside EU or APAC, NA is North America."""
    return BLANKS if _WORLD_REGIONS.isdisjoint(column.texts.keys) else BLANKS - {"na"}


def _labelled(column: Column, kind: Kind | None) -> Typed:
    codes, labels = column.labels(label_blanks(column))
    cure = "Group its values, or name it under `ignore`."
    require_at_most(
        len(labels), MAX_LEVELS, "levels", f"{column.locate(0)}: the column '{column.name}'", cure
    )
    if kind == "binary" and len(labels) > 2:
        rarest = int(np.bincount(codes[codes >= 0]).argmin())
        problem = f"is one value too many for a binary column, which holds {listed(labels)}."
        column.refuse(
            int((codes == rarest).argmax()), f'{problem} Correct it, or make the type "categorical".'
        )
    kind = "binary" if len(labels) == 2 and kind != "categorical" else "categorical"
    return Typed(Attribute(column.name, kind, tuple(labels)), codes, _lacks_variety(codes))


def _lacks_variety(codes: np.ndarray) -> str | None:
    """Return whether a column never varies.

    One value among blanks does vary, since that is how a ticked box is exported.
    """
    low, high = codes.min(), codes.max()
    return EMPTY if high == MISSING_CODE else CONSTANT if low == high else None


def _numbers_the_rows(name: str, values: np.ndarray) -> bool:
    """Return whether the values are whole numbers, all different, that count the rows, fill their range or are
    named like `order_no`.
    """
    rows, start = len(values), values[:100]
    if rows < _FEWEST_TO_JUDGE or (start % 1 != 0).any() or len(set(start.tolist())) < len(start):
        return False
    low, span = values.min(), float(values.max()) - float(values.min()) + 1
    dense = (span == rows and low in (0, 1)) or (rows >= 1000 and span <= 2 * rows)
    named = not _COUNTER_WORDS.isdisjoint(words(name))
    return bool((dense or named) and np.diff(np.sort(values)).all())


def too_varied(name: str, typed: Typed) -> str | None:
    levels, filled = typed.attribute.levels, int((typed.values >= 0).sum())
    if filled < _FEWEST_TO_JUDGE or _POSTCODE_WORDS.intersection(words(name)):
        return None
    share, sample = len(levels) / filled, levels[:: len(levels) // 1000 + 1]
    if sum(label.count(" ") + 1 for label in sample) >= 4 * len(sample) and (
        share > 0.5 or len(levels) > 1000
    ):
        return FREE_TEXT
    return ROW_ID if share > (0.5 if named_as_id(name) else 0.95) else None


def _probe(column: Column) -> str | None:
    """Spot a long column of ids or prose from its first rows, before millions of texts are sorted."""
    is_short = len(column.pieces[0].array) <= _PROBE_ROWS
    if is_short or (column.plain_numbers is not None and not named_as_id(column.name)):
        return None
    start = column.head(_PROBE_ROWS)
    if len(start.texts.keys) < _PROBE_ROWS / 2 or not holds_labels(start):
        return None
    return too_varied(column.name, _labelled(start, None))
