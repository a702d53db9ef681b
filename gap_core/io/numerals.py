"""Numbers as people write them: `$23,500`, `1 234,5`, `12%`, `(40)`."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from math import nan

from gap_core.io.text import PLACEHOLDERS

_CURRENCY = r"(?:us|ca|au|nz|hk|[acr])?\$|[€£¥₹₩₽₺]|usd|eur|gbp|chf|jpy|cny|cad|aud|inr|sek|nok|dkk|pln|kr"
_DRESSED = re.compile(
    rf"(?P<open>\()?(?P<sign>[-+\u2212])? ?(?P<before>{_CURRENCY})? ?(?P<late_sign>[-\u2212])?"
    r"(?P<digits>[.,]?[0-9](?:[0-9., '\u2019]*[0-9])?\.?)(?P<exponent>e[-+]?[0-9]{1,3})?"
    rf" ?(?P<after>%|{_CURRENCY})?(?(open)\))"
)
_INFINITE = re.compile(r"([-+]?)(?:inf|infinity|∞)")
_GROUPED = r"(?:[0-9]*|[1-9][0-9]{0,2}(?:[%s '\u2019][0-9]{3})+|[1-9][0-9]?(?:%s[0-9]{2})+%s[0-9]{3})"
_DIGITS = {
    ".": re.compile(_GROUPED % (",", ",", ",") + r"(?:\.[0-9]*)?"),
    ",": re.compile(_GROUPED % (".", " ", " ") + r"(?:,[0-9]+)?"),
}


class CellError(Exception):
    """A text that cannot be read. Whoever knows its file and row turns this into an `InputError`."""

    def __init__(self, position: int, problem: str) -> None:
        self.position, self.problem = position, problem


@dataclass(frozen=True)
class NumberStyle:
    """How a file writes `1,234` or `1.234` where the column alone cannot tell."""

    decimal: str = "."
    doubtful: str = ""  # marks on which the file gives no evidence either


@dataclass(frozen=True)
class _Numeral:
    readings: dict[str, float]  # by decimal mark
    unit: str = ""


def _read(key: str) -> _Numeral | None:
    if infinite := _INFINITE.fullmatch(key):
        return _Numeral(dict.fromkeys(".,", float(f"{infinite[1]}inf")))
    if not (match := _DRESSED.fullmatch(key)):
        return None
    negative = match["open"] or match["late_sign"] or match["sign"] not in (None, "+")
    readings = {}
    for mark, pattern in _DIGITS.items():
        if pattern.fullmatch(match["digits"]):
            digits = re.sub(f"[^0-9{mark}]", "", match["digits"]).replace(",", ".")
            text = f"{'-' if negative else ''}{digits}{match['exponent'] or ''}"
            readings[mark] = float(Decimal(text).scaleb(-2) if match["after"] == "%" else text)
    return _Numeral(readings, match["before"] or match["after"] or "") if readings else None


def is_number(key: str) -> bool:
    return _read(key) is not None


def number_style(keys: Iterable[str], delimiter: str = ",") -> NumberStyle:
    """The style that a sample of a file's cells shows, else the one that goes with its delimiter."""
    numerals = filter(None, map(_read, keys))
    marks = {mark for numeral in numerals if len(numeral.readings) == 1 for mark in numeral.readings}
    if len(marks) == 1:
        return NumberStyle(marks.pop())
    return NumberStyle(".", {",": "," if marks else "", ";": ".,"}.get(delimiter, ","))


def parse_numbers(keys: Sequence[str], style: NumberStyle) -> list[float]:
    """The values of one column's folded texts, NaN for a blank. All must share a decimal mark and a unit."""
    numerals: dict[int, _Numeral] = {}
    for position, key in enumerate(keys):
        if key not in PLACEHOLDERS:
            if (numeral := _read(key)) is None:
                raise CellError(position, "is not a number")
            numerals[position] = numeral
    mark = _decimal_mark(keys, numerals, style)
    units = {numeral.unit: position for position, numeral in numerals.items() if numeral.unit}
    if len(units) > 1:
        raise CellError(max(units.values()), f"is in a column that mixes {' and '.join(sorted(units))}")
    values = [nan] * len(keys)
    for position, numeral in numerals.items():
        values[position] = numeral.readings[mark]
        if "%" in units and not numeral.unit and abs(values[position]) > 1:
            raise CellError(position, "lacks the % that other cells of its column have")
    return values


def _decimal_mark(keys: Sequence[str], numerals: dict[int, _Numeral], style: NumberStyle) -> str:
    proofs: dict[str, list[int]] = {".": [], ",": []}
    for position, numeral in numerals.items():
        if len(numeral.readings) == 1:
            proofs[next(iter(numeral.readings))].append(position)
    if all(proofs.values()):
        rarer = min(proofs.values(), key=len)
        raise CellError(rarer[0], "is in a column that mixes decimal points and decimal commas")
    if any(proofs.values()):
        mark = "." if proofs["."] else ","
        # One mistyped '1,5' must not turn every '1.250' of its column into thousands.
        overruled = sum(len(set(numeral.readings.values())) > 1 for numeral in numerals.values())
        if mark != style.decimal and not style.doubtful and overruled > len(proofs[mark]):
            raise CellError(proofs[mark][0], "has another decimal mark than the rest of its file")
        return mark
    if any(numeral.unit in ("$", "£") for numeral in numerals.values()) and style.doubtful:
        return "."
    for position, numeral in numerals.items():
        point, comma = numeral.readings["."], numeral.readings[","]
        if point != comma and any(mark in keys[position] for mark in style.doubtful):
            raise CellError(position, f"could mean {point:g} or {comma:g}, and its file does not show which")
    return style.decimal
