"""Each column's type, and whether it is fit to be an attribute at all."""

import re
from dataclasses import dataclass

import numpy as np

from gap_core.ingest.column import Column, Piece, recode
from gap_core.io.dates import in_years
from gap_core.io.limits import MAX_LEVELS, require_at_most
from gap_core.io.numerals import is_number
from gap_core.io.text import BLANKS, PLACEHOLDERS, TRUTHS, listed, words
from gap_core.schema import BOOLEAN_LEVELS, MISSING_CODE, Attribute, Kind

ROW_ID, FREE_TEXT, CONSTANT, EMPTY = "ids", "free text", "constant", "empty"
_AREA_WORDS = frozenset(["zip", "zipcode", "postcode", "postal", "plz", "insee", "fips"])
_ID_WORDS = frozenset(["id", "uuid", "guid", "vin", "serial"])
_COUNTER_WORDS = frozenset(["no", "nr", "number", "key", "row", "index", "unnamed", "column"])
_WORLD_REGIONS = frozenset(["eu", "emea", "apac", "latam"])
_MEASURED = re.compile(r"[-+]?[0-9]+(?:[.,][0-9]+)* ?([^\W\d]|°)[^\d]{0,11}")
_FEWEST_TO_JUDGE = 10  # rows, below which all-different values say nothing
_PROBE_ROWS = 200_000


@dataclass(frozen=True)
class Typed:
    attribute: Attribute
    values: np.ndarray
    set_aside: str | None = None  # why it is no attribute
    from_dates: bool = False


def named_as_id(name: str) -> bool:
    parts = words(name) or [""]
    return parts[0] in _ID_WORDS or parts[-1] in _ID_WORDS


def _named_as_code(name: str) -> bool:
    parts = words(name) or [""]
    return named_as_id(name) or parts[-1] == "code" or (parts[-1] in _AREA_WORDS)


def type_column(column: Column, kind: Kind | None = None) -> Typed:
    """Type a column as declared, or else as its values suggest. A declared one is never a row id."""
    if kind == "real":
        return _real(column)
    if kind == "categorical":
        return _labelled(column, kind)
    if kind is None and (reason := _probe(column)):
        return Typed(Attribute(column.name, "categorical"), np.empty(0, np.int8), reason)
    if (truths := read_truths(column)) is not None:
        attribute = Attribute(column.name, "binary", BOOLEAN_LEVELS)
        return Typed(attribute, truths, _lacks_variety(truths))
    if kind is None and _holds_amounts(column):
        typed = _real(column)
        numbered = not typed.from_dates and _numbers_the_rows(column.name, typed.values)
        return Typed(typed.attribute, typed.values, ROW_ID) if numbered else typed
    typed = _labelled(column, kind)
    if kind is None and (reason := too_varied(column.name, typed)):
        return Typed(typed.attribute, typed.values, reason)
    return typed


def read_truths(column: Column) -> np.ndarray | None:
    """Codes into `BOOLEAN_LEVELS`, if every filled cell says yes or no in some way."""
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


def read_amounts(column: Column, declarable: bool = True) -> np.ndarray:
    """A real attribute's values. Dates become years with a fraction."""
    if column.holds_dates:
        return in_years(column.days())
    cure = "Write a plain number there, such as 1234.5, or empty the cell."
    if declarable:
        cure += (
            ' Or say in the market file that it is [missing], or that the column\'s type is "categorical".'
        )
    return column.numbers(cure)


def _real(column: Column) -> Typed:
    values = read_amounts(column)
    low, high = np.fmin.reduce(values), np.fmax.reduce(values)
    reason = EMPTY if low != low else CONSTANT if low == high else None
    return Typed(Attribute(column.name, "real"), values, reason, column.holds_dates)


def _holds_amounts(column: Column) -> bool:
    """Whether the column is meant as numbers or dates, even if some cell will then be refused."""
    if _named_as_code(column.name):
        values = column.plain_numbers
        return values is not None and bool((values % 1 > 0).any())
    if column.plain_numbers is not None or column.holds_dates:
        return True
    keys = list(dict.fromkeys(key for key in column.texts.keys if key not in PLACEHOLDERS))
    if not any(character.isdigit() for key in keys[:1000] for character in key):
        return False
    padded = [key for key in keys if key[0] == "0" and len(key) > 1 and key.isdigit()]
    if padded and sum(len(key) == len(padded[0]) for key in keys) >= 0.8 * len(keys):
        return False  # codes of one width, such as postcodes
    sample = keys[:1000]
    numbers = sum(map(is_number, sample))
    measured = [key for key in sample if _MEASURED.fullmatch(key)]
    return (
        column.looks_like(is_number)
        or (numbers >= 10 and numbers >= 0.75 * len(sample))  # one word fills most rows: 'not asked'
        or (len(measured) > 8 and len(measured) + numbers == len(sample) and _few_units(measured))
    )


def _few_units(measured: list[str]) -> bool:
    """True of '150 hp' and '95 hp', which want cleaning; false of codes such as '12A' and '7K'."""
    return len({key.lstrip("-+0123456789., ") for key in measured}) <= 2


def _label_blanks(column: Column) -> frozenset[str]:
    """The keys that mean a blank. Beside EU or APAC, NA is North America."""
    return BLANKS if _WORLD_REGIONS.isdisjoint(column.texts.keys) else BLANKS - {"na"}


def _labelled(column: Column, kind: Kind | None) -> Typed:
    codes, labels = column.labels(_label_blanks(column))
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
    """One value among blanks is variety: it is how a ticked box is exported."""
    low, high = codes.min(), codes.max()
    return EMPTY if high == MISSING_CODE else CONSTANT if low == high else None


def _numbers_the_rows(name: str, values: np.ndarray) -> bool:
    """Whole numbers, all different, that count the rows, fill their range or are named like `order_no`."""
    rows, start = len(values), values[:100]
    if rows < _FEWEST_TO_JUDGE or (start % 1 != 0).any() or len(set(start.tolist())) < len(start):
        return False
    low, span = values.min(), float(values.max()) - float(values.min()) + 1
    dense = (span == rows and low in (0, 1)) or (rows >= 1000 and span <= 2 * rows)
    named = not _COUNTER_WORDS.isdisjoint(words(name))
    return bool((dense or named) and np.diff(np.sort(values)).all())


def too_varied(name: str, typed: Typed) -> str | None:
    levels, filled = typed.attribute.levels, int((typed.values >= 0).sum())
    if filled < _FEWEST_TO_JUDGE or _AREA_WORDS.intersection(words(name)):
        return None
    share, sample = len(levels) / filled, levels[:: len(levels) // 1000 + 1]
    if sum(label.count(" ") + 1 for label in sample) >= 4 * len(sample) and (
        share > 0.5 or len(levels) > 1000
    ):
        return FREE_TEXT
    return ROW_ID if share > (0.5 if named_as_id(name) else 0.95) else None


def _probe(column: Column) -> str | None:
    """Spot a long column of ids or prose from its first rows, before millions of texts are sorted."""
    first = column.pieces[0]
    if len(first.array) <= _PROBE_ROWS or (column.plain_numbers is not None and not named_as_id(column.name)):
        return None
    start = Column(column.name, [Piece(first.array[:_PROBE_ROWS], first.style)], column.locate)
    if len(start.texts.keys) < _PROBE_ROWS / 2 or _holds_amounts(start):
        return None
    return too_varied(column.name, _labelled(start, None))
