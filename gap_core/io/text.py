"""What a piece of text means, however it was typed: names, labels, ids, blanks, yes and no."""

import re
import unicodedata
from collections.abc import Iterable, Sequence

from gap_core.errors import InputError, suggestion

BLANKS = frozenset(
    ["", "na", "n/a", "n.a", "nan", "null", "<na>", "(blank)", "\\n"]
    + [f"#{error}" for error in ("n/a", "div/0!", "value!", "ref!", "name?", "num!", "null!")]
)
# Among labels these may be labels; among numbers, dates or yes and no they can only be blanks.
PLACEHOLDERS = BLANKS | {
    "-",
    "--",
    "\u2013",
    "\u2014",
    ".",
    "..",
    "?",
    "unknown",
    "missing",
    "tbd",
    "tba",
    "tbc",
}
NON_ANSWER = re.compile(
    r"(i )?(don.?t|do not) know|dk|refus(ed|al)|no (answer|response|opinion)|(i )?prefer not to (say|answer)"
    r"|not (sure|asked|applicable|stated|answered|ascertained)|skipped"
)
TRUTHS = {
    **dict.fromkeys(["true", "yes", "y", "t", "1", "oui", "vrai", "ja", "wahr"], True),
    **dict.fromkeys(["false", "no", "n", "f", "0", "non", "faux", "nein", "falsch"], False),
}

_INVISIBLE = re.compile(r"\x1b\[[0-9;]*m|[\x00-\x08\x0e-\x1b\x7f\u200b\u200e\u200f\ufeff]")
_FORMULA_GUARD = re.compile(r"'+ ?(?=[=+\-@])")
_MAYBE_THOUSANDS = r"-?[1-9][0-9]{0,2}\.[0-9]{3}$"  # '18.000' is not 18 to half of the world
_WHOLE = re.compile(rf"(?!{_MAYBE_THOUSANDS})(-?[0-9]+)\.0+")
_DECIMAL = re.compile(rf"(?!{_MAYBE_THOUSANDS})(-?)0*([0-9]+)(?:(\.[0-9]*[1-9])0*|\.0*)?")
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\d_A-Z]+|[0-9]+")


def clean(text: str) -> str:
    """Return the text without padding, invisible characters or the apostrophe that disarms a formula."""
    if not (text.isascii() and text.isprintable()):
        text = unicodedata.normalize("NFC", _INVISIBLE.sub("", text))
    text = " ".join(text.split())
    guard = text.startswith("'") and _FORMULA_GUARD.match(text)
    return text[guard.end() :] if guard else text


def fold(text: str) -> str:
    """Return the key under which two spellings are the same name or label: ' Suv.' and 'SUV', '7.0' and '7'.

    It loses information, so numbers are read from the text and never from the key.
    """
    key = unicodedata.normalize("NFKC", clean(text)).casefold()
    if key.endswith(".") and key[-2:-1].isalpha():
        return key[:-1]
    whole = key.endswith("0") and _WHOLE.fullmatch(key)
    return whole[1] if whole else key


def as_stored_number(key: str) -> str:
    """Return what is left of a key once some program has stored it as a number: '007' gives '7'."""
    number = _DECIMAL.fullmatch(key)
    return f"{number[1]}{number[2]}{number[3] or ''}" if number else key


def natural_order(key: str) -> tuple[bool, float, str]:
    """Return a key that sorts numbers by value, and then the rest by spelling."""
    return (False, float(key), key) if _DECIMAL.fullmatch(key) else (True, 0.0, key)


def spell(value: object) -> str:
    """Return a cell or a setting as text, the same whichever type carried it."""
    if isinstance(value, str):
        return value
    if value is None or value != value:
        return ""
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e18:
        return str(int(value))
    return str(value)


def words(name: str) -> list[str]:
    """Return the words of a column's name: 'vhSale_begin2' gives vh, sale, begin, 2."""
    return [word.casefold() for word in _WORD.findall(name)]


def spoken(name: str) -> str:
    """Return a column's name as plain words, less any remark in brackets: 'List_Price (in $)' gives 'list price'."""
    return " ".join(words(re.sub(r"\(.*?\)|\[.*?\]", " ", name)) or words(name))


def listed(names: Iterable[str], most: int = 8) -> str:
    quoted = [f"'{name}'" for name in names]
    return ", ".join(quoted[:most]) + (f" and {len(quoted) - most:,} more" if len(quoted) > most else "")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


class Lookup:
    """Finds a label among known ones: by its key, else as a number that has lost or gained zeros."""

    def __init__(self, labels: Sequence[str]) -> None:
        self._by_key = {fold(label): position for position, label in enumerate(labels)}
        self._by_number: dict[str, int | None] = {}
        for key, position in self._by_key.items():
            number = as_stored_number(key)
            self._by_number[number] = None if number in self._by_number else position

    def find(self, label: str) -> int | None:
        key = fold(label)
        return self._by_key[key] if key in self._by_key else self._by_number.get(as_stored_number(key))


def find_name(name: str, known: Sequence[str], problem: str) -> str:
    """Return the known name that `name` spells, or a refusal that starts with `problem`."""
    key = fold(name)
    if (found := next((each for each in known if fold(each) == key), None)) is None:
        raise InputError(f"{problem} {suggestion(name, known)}")
    return found
