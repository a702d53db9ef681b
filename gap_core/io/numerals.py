"""Numbers as people write them: `$23,500`, `1 234,5`, `12%`, `(40)`, `150 hp`.

Babel reads the digits. What is ours is deciding between two readings, or refusing to.
"""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, lru_cache
from math import nan
from typing import NamedTuple

from babel import Locale
from babel.numbers import NumberFormatError, list_currencies, parse_decimal

from gap_core.io.text import PLACEHOLDERS, fold

# By decimal mark. The first of each pair reads the value; India groups digits in its own way.
_LOCALES = {".": (Locale("en"), Locale("en", "IN")), ",": (Locale("de"),)}
_GROUP_MARKS = {".": str.maketrans(" '\u2019", ",,,"), ",": str.maketrans(" '\u2019", "...")}
_ALL_ONES = str.maketrans("023456789", "1" * 9)
_SYMBOL = r"[a-z]{0,2}[$€£¥₹₩₽₺₪₫₱₦฿]|rs\.?|rp\.?|kr\.?|zł"
_LETTER = r"[^\W\d_]"
_NUMERAL = re.compile(
    rf"(?P<open>\()?(?P<sign>[-+\u2212])? ?(?P<before>{_SYMBOL}|[a-z]{{3}})? ?(?P<late_sign>[-\u2212])?"
    rf"(?P<digits>[.,]?[0-9](?:[0-9., '\u2019]*[0-9])?)(?:(?P<no_cents>[.,])--?|\.(?! ?{_LETTER}))?"
    r"(?:e(?P<exponent>[-+]?[0-9]{1,3}))?"
    rf"(?:[ -]?(?P<size>thousand|million|billion|lakh|crore|mio|mn|bn)s?\b\.?)?"
    rf'(?:[ -]?(?P<after>%|{_SYMBOL}|(?:{_LETTER}|[°"\u2032])(?:{_LETTER}|[ ./\u2032]|/100|(?<=m)[23]){{0,15}}))?'
    r"(?(open)\))",
    re.IGNORECASE,
)
_POWERS = {"thousand": 3, "lakh": 5, "million": 6, "mio": 6, "mn": 6, "crore": 7, "billion": 9, "bn": 9}
_MONEY_POWERS = {"k": 3, "m": 6}  # Only after a currency: alone they may be kelvins or metres.
_NO_UNIT = re.compile(r"(st|nd|rd|th|[ap]m|plus|or|and|to)\b.*", re.IGNORECASE)
_FOOTNOTE = re.compile(r"(?<=[0-9])[¹²³⁴⁵⁶⁷⁸⁹]$| ?(?:[*†‡]+|\[\w{1,2}\])$")
_INFINITE = re.compile(r"([-+]?)(?:inf|infinity|∞)", re.IGNORECASE)


class CellError(Exception):
    """A text that cannot be read. Whoever knows its file and row turns this into an `InputError`."""

    def __init__(self, position: int, problem: str) -> None:
        self.position, self.problem = position, problem


@dataclass(frozen=True)
class NumberStyle:
    """How a file writes `1,234` or `1.234` where the column alone cannot tell."""

    decimal: str = "."
    doubtful: str = ""  # marks on which the file gives no evidence either


class Numeral(NamedTuple):
    digits: str
    marks: str  # the decimal marks under which the digits are well formed
    negative: bool = False
    power: int = 0  # of ten
    unit: str = ""

    @property
    def is_ambiguous(self) -> bool:
        return len(self.marks) > 1 and ("." in self.digits or "," in self.digits)

    def value(self, mark: str) -> float:
        number = parse_decimal(self.digits.translate(_GROUP_MARKS[mark]), _LOCALES[mark][0])
        return float((-number if self.negative else number).scaleb(self.power))


@lru_cache(4096)
def _marks(shape: str) -> str:
    marks = ""
    for mark, locales in _LOCALES.items():
        for locale in locales:
            with suppress(NumberFormatError, ArithmeticError):  # The second is for over 28 grouped digits.
                parse_decimal(shape.translate(_GROUP_MARKS[mark]), locale, strict=True)
                marks += mark
                break
    return marks


@cache
def _currency_codes() -> frozenset[str]:
    return frozenset(spelling for code in list_currencies() for spelling in (code, code.lower()))


@lru_cache(256)
def is_currency(unit: str) -> bool:
    return bool(re.fullmatch(_SYMBOL, unit, re.IGNORECASE)) or (len(unit) == 3 and unit in _currency_codes())


def read_numeral(text: str) -> Numeral | None:
    """Return a cell's sign, digits and unit, or None if it is no number."""
    # A footnote's raised digit would become an ordinary one, so it goes first.
    text = unicodedata.normalize("NFKC", _FOOTNOTE.sub("", text))
    if not (match := _NUMERAL.fullmatch(text)):
        infinite = _INFINITE.fullmatch(text)
        return Numeral("inf", ".,", infinite[1] == "-") if infinite else None
    digits, before, after = match["digits"], match["before"] or "", (match["after"] or "").rstrip(". ")
    power = int(match["exponent"] or 0) + _POWERS.get((match["size"] or "").lower(), 0) - 2 * (after == "%")
    if before and after.lower() in _MONEY_POWERS:
        power, after = power + _MONEY_POWERS[after.lower()], ""
    if (before and (after or not is_currency(before))) or _NO_UNIT.fullmatch(after):
        return None
    # Which marks fit depends only on where the digits stand, and on a leading zero.
    marks = _marks(digits[0] + digits[1:].translate(_ALL_ONES))
    if match["no_cents"]:  # as in '1.234,-'
        marks = match["no_cents"] if match["no_cents"] in marks else ""
    negative = bool(match["open"] or match["late_sign"] or match["sign"] not in (None, "+"))
    return Numeral(digits, marks, negative, power, before.rstrip(".") or after) if marks else None


def number_style(texts: Iterable[str], delimiter: str = ",") -> NumberStyle:
    """Return the style that a sample of a file's cells shows, else the one that goes with its delimiter."""
    numerals = filter(None, map(read_numeral, texts))
    marks = {numeral.marks for numeral in numerals if len(numeral.marks) == 1}
    if len(marks) == 1:
        return NumberStyle(marks.pop())
    return NumberStyle(".", {",": "," if marks else "", ";": ".,"}.get(delimiter, ","))


def parse_numbers(texts: Sequence[str], style: NumberStyle) -> tuple[list[float], list[str]]:
    """Return the value and the unit of each of one column's texts, with NaN for a blank."""
    numerals: dict[int, Numeral] = {}
    for position, text in enumerate(texts):
        if numeral := read_numeral(text):
            numerals[position] = numeral
        elif fold(text) not in PLACEHOLDERS:
            raise CellError(position, "is not a number")
    mark = _decimal_mark(numerals, style)
    values, units = [nan] * len(texts), [""] * len(texts)
    for position, numeral in numerals.items():
        values[position], units[position] = numeral.value(mark), numeral.unit
    return values, units


def _decimal_mark(numerals: dict[int, Numeral], style: NumberStyle) -> str:
    """Choose one mark for the whole column: the one that its cells prove, else the one that its file shows."""
    proofs = {mark: [at for at, each in numerals.items() if each.marks == mark] for mark in _LOCALES}
    ambiguous = {at: each for at, each in numerals.items() if each.is_ambiguous}
    if all(proofs.values()):
        rarer = min(proofs.values(), key=len)
        raise CellError(rarer[0], "is in a column that mixes decimal points and decimal commas")
    if any(proofs.values()):
        mark = "." if proofs["."] else ","
        # One mistyped '1,5' must not turn every '1.250' of its column into thousands.
        if mark != style.decimal and not style.doubtful and len(ambiguous) > len(proofs[mark]):
            raise CellError(proofs[mark][0], "has another decimal mark than the rest of its file")
        return mark
    if style.doubtful and any(each.unit in ("$", "£") for each in numerals.values()):
        return "."
    has_whole_numbers = len(ambiguous) < len(numerals)
    for position, each in ambiguous.items():
        # Three decimals are suspect on money, or padded with zeros beside numbers that have none.
        suspect = (is_currency(each.unit) and each.unit not in ("$", "£")) or (
            has_whole_numbers and each.digits.endswith("0")
        )
        if any(mark in each.digits for mark in style.doubtful + style.decimal * suspect):
            readings = f"{each.value('.'):g} or {each.value(','):g}"
            raise CellError(position, f"could mean {readings}, and its file does not show which")
    return style.decimal
